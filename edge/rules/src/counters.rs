//! Counts by key in a table of fixed size. Unlike in a sketch, no two keys share a count: a full table forgets its
//! quietest keys, so a flood can make a count too low but never too high.

use std::fmt;
use std::hash::{BuildHasher, DefaultHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) struct Counters {
    /// Secret, so that nobody can aim a key at another's count or bucket.
    hash_key: RandomState,
    period_ms: u64,
    buckets: Box<[Mutex<Bucket>]>,
}

/// A key's period so far.
pub(crate) struct Tally {
    pub(crate) count: u32,
    pub(crate) left_ms: u64,
}

type Bucket = [Slot; 8];

/// A period starts with a key's first event. A count of 0 marks a free slot.
#[derive(Clone, Copy, Default)]
struct Slot {
    key: u64,
    start_ms: u64,
    count: u32,
}

impl Counters {
    const BUCKETS: usize = 8192;
    /// A log is written as responses end, so its times step back a little. A longer step is a clock that was reset.
    const MAX_DISORDER_MS: u64 = 60_000;

    pub(crate) fn new(period_ms: u64) -> Self {
        let buckets = (0..Self::BUCKETS).map(|_| Mutex::default()).collect();
        Self { hash_key: RandomState::new(), period_ms, buckets }
    }

    pub(crate) fn hasher(&self) -> DefaultHasher {
        self.hash_key.build_hasher()
    }

    pub(crate) fn get(&self, key: u64, now_ms: u64) -> Option<Tally> {
        let bucket = self.bucket(key);
        self.tally(bucket.iter().find(|slot| slot.key == key && self.is_live(slot, now_ms))?, now_ms)
    }

    /// Counts one event, and returns the tally from before it.
    pub(crate) fn add(&self, key: u64, now_ms: u64) -> Option<Tally> {
        let mut bucket = self.bucket(key);
        let slot = match bucket.iter().position(|slot| slot.key == key) {
            Some(own) => &mut bucket[own],
            None => bucket.iter_mut().min_by_key(|slot| (self.is_live(slot, now_ms), slot.count, slot.start_ms))?,
        };
        if slot.key != key || !self.is_live(slot, now_ms) {
            *slot = Slot { key, start_ms: now_ms, count: 0 };
        }
        let before = self.tally(slot, now_ms)?;
        slot.count = slot.count.saturating_add(1);
        Some(before)
    }

    fn bucket(&self, key: u64) -> MutexGuard<'_, Bucket> {
        self.buckets[key as usize % Self::BUCKETS].lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_live(&self, slot: &Slot, now_ms: u64) -> bool {
        slot.count > 0
            && now_ms.saturating_sub(slot.start_ms) < self.period_ms
            && slot.start_ms.saturating_sub(now_ms) <= Self::MAX_DISORDER_MS
    }

    /// None for a straggler from so long before the period that it has no part in it.
    fn tally(&self, slot: &Slot, now_ms: u64) -> Option<Tally> {
        (slot.start_ms.saturating_sub(now_ms) < self.period_ms)
            .then(|| Tally { count: slot.count, left_ms: self.period_ms - now_ms.saturating_sub(slot.start_ms) })
    }
}

impl fmt::Debug for Counters {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Counters").field("period_ms", &self.period_ms).finish_non_exhaustive()
    }
}
