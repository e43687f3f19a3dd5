//! The costly things about an event, worked out once for all dimensions.

use std::hint::black_box;
use std::net::IpAddr;

use whorl_schemas::span::Minute;
use whorl_schemas::{Event, Ja4, Protocol};
use whorl_snapshot::internal::Source;

use crate::keyed::WARM_BATCH;
use crate::{Facts, HashKey, Sighting, ValueHash, habits};

#[derive(Clone, Copy, Debug)]
pub struct Digest {
    pub minute: Minute,
    pub ja4: Ja4,
    pub address: Option<Source>,
    pub fingerprint: ValueHash,
    pub ip: Option<ValueHash>,
    pub ua: Option<ValueHash>,
    pub path: Option<ValueHash>,
    /// The number of the browser that the agent claims to be.
    pub family: Option<u8>,
    pub facts: Facts,
    pub weight: u32,
    /// Its second within the minute. This and the next are for addresses alone.
    pub second: Option<ValueHash>,
    pub habits: Facts,
}

/// Works in batches, so that their cache misses can be taken together.
pub struct Digester {
    key: HashKey,
    /// The hashes of a minute's seconds.
    seconds: [ValueHash; 60],
    families: Families,
    /// Their families are still to be found.
    waiting: Vec<Digest>,
    /// Their agents end to end, and where each ends.
    texts: String,
    ends: Vec<usize>,
}

/// Classifying an agent costs more than all the rest, and most agents recur.
/// An entry is an agent's hash, with its lowest byte, which the entry's set tells anyway, replaced by its family.
/// Each set has several, so that common agents do not keep evicting each other.
struct Families(Vec<CacheSet>);

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct CacheSet([u64; 4]);

impl Digester {
    pub fn new(key: HashKey) -> Self {
        Self {
            seconds: std::array::from_fn(|second| key.hash(&[second as u8])),
            key,
            families: Families(vec![CacheSet::default(); Families::SETS]),
            waiting: Default::default(),
            texts: Default::default(),
            ends: Default::default(),
        }
    }

    pub fn key(&self) -> &HashKey {
        &self.key
    }

    /// Whether it is time for [`Self::drain`].
    #[inline]
    pub fn is_full(&self) -> bool {
        self.waiting.len() >= WARM_BATCH
    }

    /// Returns the hash of its fingerprint.
    #[inline(always)]
    pub fn push(&mut self, event: &Event<'_>, minute: Minute) -> ValueHash {
        let [ip, ua, path] = self.hashes_of(event);
        let facts = facts_of(event);
        let ja4 = event.ja4;
        let address = event.ip.map(Source::address);
        let weight = event.weight.get();
        let fingerprint = self.key.hash(&ja4.to_key());
        let seconds = address.map(|_| &self.seconds);
        let second = seconds.zip(event.ts).map(|(seconds, time)| seconds[(time.as_millis() / 1000 % 60) as usize]);
        let habits = seconds.map_or(Facts::default(), |_| habits::facts_of(event));
        let family = None;
        self.waiting.push(Digest {
            minute,
            ja4,
            address,
            fingerprint,
            ip,
            ua,
            path,
            family,
            facts,
            weight,
            second,
            habits,
        });
        self.texts.push_str(event.ua.as_deref().unwrap_or_default());
        self.ends.push(self.texts.len());
        fingerprint
    }

    /// What [`crate::ByJa4`] would make of the event's digest, without the work that only other dimensions need.
    #[inline(always)]
    pub(crate) fn sighting(&mut self, event: &Event<'_>, minute: Minute) -> Sighting {
        let hashes @ [_, ua, _] = self.hashes_of(event);
        let family = ua.zip(event.ua.as_deref()).and_then(|(hash, agent)| self.families.of(hash, agent));
        Sighting::new(minute, hashes, facts_of(event).with_held(Facts::BROWSER, family.is_some()), event.weight.get())
    }

    /// Hands over the events since the last call.
    #[inline]
    pub fn drain(&mut self, take: impl FnOnce(&[Digest], &HashKey)) {
        self.find_families();
        take(&self.waiting, &self.key);
        self.waiting.clear();
        self.texts.clear();
        self.ends.clear();
    }

    /// Of its address, agent and path.
    #[inline(always)]
    fn hashes_of(&self, event: &Event<'_>) -> [Option<ValueHash>; 3] {
        let ip = event.ip.map(|ip| match ip {
            IpAddr::V4(ip) => self.key.hash(&ip.to_ipv6_mapped().octets()),
            IpAddr::V6(ip) => self.key.hash(&ip.octets()),
        });
        let ua = event.ua.as_ref().map(|ua| self.key.hash(ua.as_bytes()));
        let path = event.path.as_ref().map(|path| self.key.hash(path.as_bytes()));
        [ip, ua, path]
    }

    fn find_families(&mut self) {
        self.families.warm(self.waiting.iter().filter_map(|digest| digest.ua));
        let mut start = 0;
        for (digest, end) in self.waiting.iter_mut().zip(&self.ends) {
            let text = std::mem::replace(&mut start, *end)..*end;
            let Some(ua) = digest.ua else { continue };
            digest.family = self.families.of(ua, &self.texts[text]);
            digest.facts = digest.facts.with_held(Facts::BROWSER, digest.family.is_some());
        }
    }
}

impl Families {
    const SETS: usize = 1 << 13;

    #[inline(always)]
    fn warm(&self, hashes: impl Iterator<Item = ValueHash>) {
        black_box(hashes.fold(0, |any, hash| any | self.0[hash.bits() as usize % Self::SETS].0[0]));
    }

    #[inline(always)]
    fn of(&mut self, hash: ValueHash, agent: &str) -> Option<u8> {
        let CacheSet(entries) = &mut self.0[hash.bits() as usize % Self::SETS];
        let hash = hash.bits() & !0xff;
        let mut family = entries.iter().fold(u64::MAX, |least, entry| least.min(entry ^ hash));
        if family > 0xff {
            family = whorl_agents::classify(agent).family().map_or(0, |family| family as u64 + 1);
            *entries = [hash | family, entries[0], entries[1], entries[2]];
        }
        (family as u8).checked_sub(1)
    }
}

/// Any agent is taken for no browser, until its family has been found.
#[inline(always)]
fn facts_of(event: &Event<'_>) -> Facts {
    Facts::new([
        event.protocol.map(|protocol| matches!(protocol, Protocol::Http2 | Protocol::Http3)),
        event.ua.as_ref().map(|_| false),
        event.cacheable,
        event.heuristic,
        event.method.as_ref().map(|method| method.trim_ascii().eq_ignore_ascii_case("POST")),
        event.status.map(|status| status >= 400),
    ])
}
