//! A hash map whose entries are numbered, and whose cache misses can be taken together.

use std::hash::{BuildHasher, Hash};
use std::hint::black_box;

use whorl_index::Index;

pub(crate) struct Keyed<K, V> {
    /// Their values may be changed, and nothing else.
    pub(crate) entries: Vec<(K, V)>,
    index: Index,
    /// Seeded at random, since clients choose the keys.
    hasher: foldhash::quality::RandomState,
}

impl<K, V> Default for Keyed<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), index: Index::default(), hasher: Default::default() }
    }
}

impl<K: Copy + Eq + Hash, V> Keyed<K, V> {
    /// The number of the key's entry, which is made if it is new.
    #[inline]
    pub(crate) fn number(&mut self, key: K, new: impl FnOnce() -> V) -> usize {
        let hash = self.hash(&key);
        match self.find(&key, hash) {
            Ok((_, number)) => number,
            Err(slot) => {
                self.index.put(slot, hash, self.entries.len() as u32);
                if self.entries.len() == self.entries.capacity() {
                    self.grow();
                }
                self.entries.push((key, new()));
                self.entries.len() - 1
            }
        }
    }

    /// A window's stripes all fill up together, so doubling could leave half of their memory empty.
    #[cold]
    fn grow(&mut self) {
        const LARGE: usize = 1 << 15;
        let length = self.entries.len();
        self.entries.reserve_exact(if length < LARGE { length.max(4) } else { length / 4 });
    }

    pub(crate) fn find_number(&self, key: &K) -> Option<usize> {
        self.find(key, self.hash(key)).ok().map(|(_, number)| number)
    }

    /// With a million keys, most of an addition's time is three cache misses in a row. This brings a batch's slots, its
    /// entries and what `touch` reads beyond those into the cache. In each pass no load waits for another.
    #[inline]
    pub(crate) fn warm(&self, keys: impl Iterator<Item = K>, touch: impl Fn(&V) -> u64) {
        let Some(last) = self.entries.len().checked_sub(1) else { return };
        let mut places = [0; WARM_BATCH];
        let count = places.iter_mut().zip(keys).map(|(place, key)| *place = self.hash(&key)).count();
        places[..count].iter_mut().for_each(|place| *place = self.index.peek(*place));
        let entries = places[..count].iter().map(|number| &self.entries[(*number as usize).min(last)]);
        entries.clone().for_each(|(key, _)| _ = black_box(*key));
        black_box(entries.fold(0, |any, (_, value)| any | touch(value)));
    }

    /// The last entry takes its number.
    pub(crate) fn swap_remove(&mut self, number: usize) -> (K, V) {
        let slot_of = |this: &Self, number: usize| {
            let hash = this.hash(&this.entries[number].0);
            let found = this.index.find(hash, |other| (other as usize == number).then_some(()));
            (found.expect("every entry is in the index").0, hash)
        };
        let last = self.entries.len() - 1;
        let (slot, _) = slot_of(self, number);
        self.index.remove(slot);
        if number != last {
            let (slot, hash) = slot_of(self, last);
            self.index.put(slot, hash, number as u32);
        }
        self.entries.swap_remove(number)
    }

    /// Keeps their order.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&K, &V) -> bool) {
        let mut numbers = Vec::with_capacity(self.entries.len());
        let mut kept = 0;
        self.entries.retain(|(key, value)| {
            let stays = keep(key, value);
            numbers.push(if stays { kept } else { u32::MAX });
            kept += u32::from(stays);
            stays
        });
        self.index.renumber(|number| Some(numbers[number as usize]).filter(|new| *new != u32::MAX));
    }

    /// Keeps its room, unless that is far more than it has used.
    pub(crate) fn clear(&mut self) {
        if self.entries.capacity() > 16 * self.entries.len() {
            *self = Self::default();
        }
        self.entries.clear();
        self.index.clear();
    }

    #[inline(always)]
    fn find(&self, key: &K, hash: u32) -> Result<(usize, usize), usize> {
        self.index.find(hash, |number| (self.entries[number as usize].0 == *key).then_some(number as usize))
    }

    #[inline(always)]
    fn hash(&self, key: &K) -> u32 {
        (self.hasher.hash_one(key) >> 32) as u32
    }
}

/// The most keys that are warmed at a time.
pub(crate) const WARM_BATCH: usize = 64;
