//! What each client does over the whole log, in a count-min sketch of fixed size.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

use crate::record::Record;

/// In each of two rows. With 10 bytes a slot, they take 40 MiB once all are touched.
const SLOTS: usize = 1 << 21;
/// With a tenth of the slots taken, one key in a hundred shares both of its own.
const CROWDED_SLOTS: usize = SLOTS / 10;
/// A browser loads an asset for every so many other requests at least. So one asset does not excuse a flood.
const MAX_REQUESTS_PER_ASSET: u32 = 20;
/// A scanner asks for so many different paths that are not there.
const MIN_PROBES: u16 = 8;

/// The counters of a slot.
const ASSETS: usize = 0;
/// All else but redirects, which only lead to another request.
const OTHERS: usize = 1;
const POSTS: usize = 2;
/// Answers with the status 404, and the different paths among them.
const MISSES: usize = 3;
const PROBES: usize = 4;

pub(crate) struct Conduct {
    is_proxied: bool,
    slots: Vec<[u16; 5]>,
    taken_slots: usize,
}

/// What is counted. Behind a proxy one client has many addresses, so it is known by its agent and the hour.
#[derive(Clone, Copy, Hash)]
enum Key {
    /// An address with an agent.
    Client,
    /// An address with any agent, since scanners change theirs.
    Sender,
    /// A path that the site has.
    Path,
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl Conduct {
    pub(crate) fn new(is_proxied: bool) -> Self {
        Self { is_proxied, slots: vec![[0; 5]; 2 * SLOTS], taken_slots: 0 }
    }

    pub(crate) fn add(&mut self, record: &Record<'_>) {
        let client = self.key(Key::Client, record);
        let sender = self.key(Key::Sender, record);
        if record.loads_asset() {
            return self.count(client, ASSETS, record.weight);
        }
        if record.is_asset || matches!(record.status, Some(301 | 302 | 307 | 308)) && !record.is_post() {
            return;
        }
        self.count(client, OTHERS, record.weight);
        self.count(sender, OTHERS, 1);
        if record.is_post() {
            self.count(client, POSTS, record.weight);
        }
        if record.is_missing() {
            let probe = hash((sender, record.path));
            if self.get(probe, PROBES) == 0 {
                self.count(probe, PROBES, 1);
                self.count(sender, PROBES, 1);
            }
            self.count(sender, MISSES, 1);
        } else if record.status.is_some_and(|status| status < 400) {
            self.count(self.key(Key::Path, record), OTHERS, 1);
        }
    }

    /// Whether its client loads styles, scripts or images, as a browser does.
    pub(crate) fn loads_assets(&self, record: &Record<'_>) -> bool {
        let client = self.key(Key::Client, record);
        let assets = u32::from(self.get(client, ASSETS));
        assets > 0 && assets * MAX_REQUESTS_PER_ASSET >= self.get(client, OTHERS).into()
    }

    /// Whether at least half of its client's requests are POSTs.
    pub(crate) fn mostly_posts(&self, record: &Record<'_>) -> bool {
        let client = self.key(Key::Client, record);
        self.get(client, POSTS) >= self.get(client, OTHERS) / 2
    }

    /// Whether its sender tries many different paths, of which most are not there.
    pub(crate) fn scans(&self, record: &Record<'_>) -> bool {
        let sender = self.key(Key::Sender, record);
        self.get(sender, PROBES) >= MIN_PROBES && self.get(sender, MISSES) >= self.get(sender, OTHERS) / 2
    }

    /// Whether anybody was served its path.
    pub(crate) fn path_exists(&self, record: &Record<'_>) -> bool {
        self.get(self.key(Key::Path, record), OTHERS) > 0
    }

    /// Whether there are so many clients that some are taken for each other.
    pub(crate) fn is_crowded(&self) -> bool {
        self.taken_slots > 2 * CROWDED_SLOTS
    }

    fn key(&self, key: Key, record: &Record<'_>) -> u64 {
        match key {
            Key::Path => hash((key, record.normal_path())),
            _ if self.is_proxied || record.ip.is_none() => hash((key, record.ua, record.minute().map(|it| it.0 / 60))),
            Key::Client => hash((key, record.source(), record.ua)),
            Key::Sender => hash((key, record.source())),
        }
    }

    fn count(&mut self, key: u64, counter: usize, weight: u64) {
        for slot in slots_of(key) {
            let counters = &mut self.slots[slot];
            self.taken_slots += usize::from(*counters == [0; 5]);
            counters[counter] = counters[counter].saturating_add(weight.try_into().unwrap_or(u16::MAX));
        }
    }

    fn get(&self, key: u64, counter: usize) -> u16 {
        let [first, second] = slots_of(key).map(|slot| self.slots[slot][counter]);
        first.min(second)
    }
}

fn slots_of(key: u64) -> [usize; 2] {
    [key as usize % SLOTS, SLOTS + (key >> 32) as usize % SLOTS]
}
