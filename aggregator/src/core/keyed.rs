//! A hash map whose entries are numbered, and whose cache misses can be taken together.

use std::hash::{BuildHasher, Hash};
use std::hint::black_box;

/// With a million keys, most of a lookup's time is two cache misses in a row. A library map has to wait for each;
/// [`Self::warm`] has a whole batch's under way at once.
pub(super) struct Keyed<K, V> {
    pub(super) entries: Vec<(K, V)>,
    /// Open addressing. A slot has 32 bits of the key's hash over the entry's number plus one, or is 0.
    slots: Vec<u64>,
    /// Seeded at random, since clients choose the keys.
    hasher: foldhash::quality::RandomState,
}

impl<K, V> Default for Keyed<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), slots: vec![0; 16], hasher: Default::default() }
    }
}

impl<K: Copy + Eq + Hash, V: Default> Keyed<K, V> {
    /// The number of the key's entry, which is made if it is new.
    #[inline]
    pub(super) fn number(&mut self, key: K) -> usize {
        let hash = self.hash(&key);
        let slot = match self.find(&key, hash) {
            Ok(number) => return number,
            Err(slot) => slot,
        };
        self.entries.push((key, V::default()));
        self.slots[slot] = hash << 32 | self.entries.len() as u64;
        if 3 * self.entries.len() > 2 * self.slots.len() {
            self.reindex();
        }
        self.entries.len() - 1
    }

    pub(super) fn get(&self, key: &K) -> Option<&V> {
        self.find_number(key).map(|number| &self.entries[number].1)
    }

    pub(super) fn find_number(&self, key: &K) -> Option<usize> {
        self.find(key, self.hash(key)).ok()
    }

    /// The entry's number, or the empty slot where it belongs.
    #[inline]
    fn find(&self, key: &K, hash: u64) -> Result<usize, usize> {
        let mut slot = self.home(hash);
        loop {
            let held = self.slots[slot];
            let Some(number) = (held as u32 as usize).checked_sub(1) else { return Err(slot) };
            if held >> 32 == hash && self.entries[number].0 == *key {
                return Ok(number);
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }

    /// Brings these keys' slots and entries into the cache. No load here decides a branch, so none waits for another.
    #[inline]
    pub(super) fn warm(&self, keys: impl Iterator<Item = K> + Clone) {
        let Some(last) = self.entries.len().checked_sub(1) else { return };
        let homes = keys.map(|key| self.slots[self.home(self.hash(&key))]);
        black_box(homes.clone().fold(0, |all, held| all ^ held));
        for held in homes {
            black_box(self.entries[(held as u32 as usize).wrapping_sub(1).min(last)].0);
        }
    }

    /// To be called after entries have been removed.
    #[cold]
    pub(super) fn reindex(&mut self) {
        self.slots = vec![0; (2 * self.entries.len()).next_power_of_two().max(16)];
        for (number, (key, _)) in (1..).zip(&self.entries) {
            let hash = self.hash(key);
            if let Err(slot) = self.find(key, hash) {
                self.slots[slot] = hash << 32 | number;
            }
        }
    }

    #[inline]
    fn hash(&self, key: &K) -> u64 {
        self.hasher.hash_one(key) >> 32
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        hash as usize & (self.slots.len() - 1)
    }
}
