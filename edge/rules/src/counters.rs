//! Counts by key in a table of fixed size. Unlike in a sketch, no two keys share a count: a full table forgets its
//! quietest keys, so a flood can make a count too low but never too high.

use std::fmt;
use std::hash::{BuildHasher, DefaultHasher, RandomState};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

pub(crate) type Key = [u64; 2];

pub(crate) struct Counters {
    /// Secret, so that nobody can aim a key at another's count or bucket.
    hash_key: RandomState,
    period_ms: u64,
    /// Sets the names of this table's periods apart from those of other edges.
    nonce: u32,
    shards: Box<[OnceLock<Box<Shard>>]>,
}

/// A key's period so far.
pub(crate) struct Tally {
    pub(crate) count: u32,
    pub(crate) left_ms: u64,
}

/// A key's period, as an edge and a hub tell each other of it.
#[derive(Clone, Copy)]
pub(crate) struct Period {
    pub(crate) key: Key,
    pub(crate) name: u32,
    pub(crate) end_ms: u64,
    pub(crate) own: u32,
    pub(crate) others: u32,
}

struct Shard {
    /// Has each bit that a slot's `unsent` has, so that a quiet shard is not searched.
    unsent: AtomicU32,
    buckets: [Mutex<Bucket>; Counters::BUCKETS_PER_SHARD],
}

type Bucket = [Slot; 8];

/// A period starts with a key's first event. A count of 0 marks a free slot.
#[derive(Clone, Copy, Default)]
struct Slot {
    key: Key,
    start_ms: u64,
    own: u32,
    /// What the fleet's other edges have counted.
    others: u32,
    /// The same on each edge that has heard of this period, whatever its clock says.
    name: u32,
    /// A bit for each hub that has yet to hear of `own`.
    unsent: u32,
}

impl Slot {
    fn count(&self) -> u32 {
        self.own.saturating_add(self.others)
    }
}

impl Counters {
    const SHARDS: usize = 128;
    const BUCKETS_PER_SHARD: usize = 64;
    /// A log is written as responses end, so its times step back a little. A longer step is a clock that was reset.
    const MAX_DISORDER_MS: u64 = 60_000;

    /// Each shard is allocated when a key first falls into it.
    pub(crate) fn new(period_ms: u64) -> Self {
        let hash_key = RandomState::new();
        let nonce = hash_key.hash_one("nonce") as u32;
        Self { hash_key, period_ms, nonce, shards: (0..Self::SHARDS).map(|_| OnceLock::new()).collect() }
    }

    pub(crate) fn allocate(&self) {
        self.shards.iter().for_each(|shard| _ = shard.get_or_init(Shard::new));
    }

    pub(crate) fn hasher(&self) -> DefaultHasher {
        self.hash_key.build_hasher()
    }

    pub(crate) fn get(&self, key: Key, now_ms: u64) -> Option<Tally> {
        let (shard, bucket) = self.place(key);
        let bucket = lock(&shard.get()?.buckets[bucket]);
        self.tally(bucket.iter().find(|slot| slot.key == key && self.is_live(slot, now_ms))?, now_ms)
    }

    /// Counts one event, and returns the tally from before it.
    pub(crate) fn add(&self, key: Key, now_ms: u64) -> Option<Tally> {
        self.change(key, now_ms, |slot| {
            if slot.key != key || !self.is_live(slot, now_ms) {
                *slot = Slot { key, start_ms: now_ms, name: self.nonce ^ now_ms as u32, ..Slot::default() };
            }
            let before = self.tally(slot, now_ms)?;
            slot.own = slot.own.saturating_add(1);
            slot.unsent = u32::MAX;
            Some(before)
        })
    }

    /// Takes in what a hub knows. Two periods that are both running become the earlier one, which holds the events of
    /// both. Hearing the same twice changes nothing.
    pub(crate) fn merge(&self, heard: Period, now_ms: u64) {
        if heard.end_ms <= now_ms {
            return;
        }
        let start_ms = heard.end_ms.saturating_sub(self.period_ms).min(now_ms);
        let Period { key, name, own, others, .. } = heard;
        let heard = Slot { key, start_ms, own, others, name, unsent: 0 };
        self.change(key, now_ms, |slot| {
            let is_live = self.is_live(slot, now_ms);
            if is_live && slot.key == key {
                // An end moves a little with each journey, so one's own period is known by its name.
                if slot.name != name && start_ms < slot.start_ms {
                    *slot = Slot { start_ms, name, unsent: u32::MAX, ..*slot };
                }
                slot.own = slot.own.max(own);
                slot.others = slot.others.max(others);
            } else if !is_live || slot.count() < heard.count() {
                *slot = heard;
            }
            Some(())
        });
    }

    /// Hands over the periods that the hub with this bit has yet to hear of, or with `all` each that this edge has
    /// counted in. They are then taken to be sent.
    pub(crate) fn take_unsent(&self, hub: u32, all: bool, now_ms: u64, mut take: impl FnMut(Period)) {
        let shards = self.shards.iter().filter_map(OnceLock::get);
        for shard in shards.filter(|shard| all || shard.unsent.load(Relaxed) & hub != 0) {
            shard.unsent.fetch_and(!hub, Relaxed);
            for bucket in &shard.buckets {
                // A copy, so that no request waits while `take` allocates.
                let slots = {
                    let mut bucket = lock(bucket);
                    let slots = *bucket;
                    bucket.iter_mut().for_each(|slot| slot.unsent &= !hub);
                    slots
                };
                let is_due =
                    |slot: &Slot| (all || slot.unsent & hub != 0) && slot.own > 0 && self.is_live(slot, now_ms);
                for Slot { key, start_ms, own, others, name, .. } in slots.into_iter().filter(is_due) {
                    take(Period { key, name, end_ms: start_ms.min(now_ms) + self.period_ms, own, others });
                }
            }
        }
    }

    /// For a period that was taken, and for which the message had no room.
    pub(crate) fn put_back(&self, key: Key, hub: u32, now_ms: u64) {
        self.change(key, now_ms, |slot| (slot.key == key).then(|| slot.unsent |= hub));
    }

    /// Of the key's slot, or else of the one that it would displace.
    fn change<T>(&self, key: Key, now_ms: u64, change: impl FnOnce(&mut Slot) -> Option<T>) -> Option<T> {
        let (shard, bucket) = self.place(key);
        let shard = shard.get_or_init(Shard::new);
        let mut bucket = lock(&shard.buckets[bucket]);
        let slot = match bucket.iter().position(|slot| slot.key == key) {
            Some(own) => &mut bucket[own],
            None => bucket.iter_mut().min_by_key(|slot| (self.is_live(slot, now_ms), slot.count(), slot.start_ms))?,
        };
        let was_unsent = slot.unsent;
        let outcome = change(slot);
        if slot.unsent != was_unsent {
            shard.unsent.fetch_or(slot.unsent, Relaxed);
        }
        outcome
    }

    /// Anyone can work out a fleet's keys, so they are hashed once more.
    fn place(&self, key: Key) -> (&OnceLock<Box<Shard>>, usize) {
        let hash = self.hash_key.hash_one(key[1]) as usize;
        (&self.shards[hash % Self::SHARDS], hash / Self::SHARDS % Self::BUCKETS_PER_SHARD)
    }

    fn is_live(&self, slot: &Slot, now_ms: u64) -> bool {
        slot.count() > 0
            && now_ms.saturating_sub(slot.start_ms) < self.period_ms
            && slot.start_ms.saturating_sub(now_ms) <= Self::MAX_DISORDER_MS
    }

    /// None for a straggler from so long before the period that it has no part in it.
    fn tally(&self, slot: &Slot, now_ms: u64) -> Option<Tally> {
        (slot.start_ms.saturating_sub(now_ms) < self.period_ms)
            .then(|| Tally { count: slot.count(), left_ms: self.period_ms - now_ms.saturating_sub(slot.start_ms) })
    }
}

impl Shard {
    // Apart, so that a request does not pay for its room on the stack.
    #[cold]
    #[inline(never)]
    fn new() -> Box<Self> {
        Box::new(Self { unsent: AtomicU32::new(0), buckets: std::array::from_fn(|_| Mutex::default()) })
    }
}

fn lock(bucket: &Mutex<Bucket>) -> MutexGuard<'_, Bucket> {
    bucket.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Counters {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Counters").field("period_ms", &self.period_ms).finish_non_exhaustive()
    }
}
