//! A hash index from keys that are kept elsewhere to their numbers. Internal: not a stable API. The aggregator's
//! tables use it. It depends on nothing.

#![forbid(unsafe_code)]

/// Open addressing, in one array: a hit costs one cache miss here, where a library's map has two, and a batch's misses
/// can be under way together. A slot has 32 bits of the key's hash over its number plus one, or is 0.
#[derive(Clone)]
pub struct Index {
    slots: Vec<u64>,
    len: usize,
}

impl Default for Index {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl Index {
    /// One that will be half full with so many keys.
    pub fn with_capacity(keys: usize) -> Self {
        Self { slots: vec![0; 2 * keys + 16], len: 0 }
    }

    /// How many keys it has.
    #[inline]
    pub fn keys(&self) -> usize {
        self.len
    }

    /// The slot of the first number with this hash of which `matches` makes something, or else the empty slot where
    /// such a key belongs.
    #[inline(always)]
    pub fn find<T>(&self, hash: u32, matches: impl Fn(u32) -> Option<T>) -> Result<(usize, T), usize> {
        let mut slot = self.home(hash);
        loop {
            let held = self.slots[slot];
            if held == 0 {
                return Err(slot);
            }
            if (held >> 32) as u32 == hash
                && let Some(found) = matches(held as u32 - 1)
            {
                return Ok((slot, found));
            }
            slot = self.after(slot);
        }
    }

    /// The number where a search for this hash starts, which is mostly that of its key, or `u32::MAX`.
    #[inline(always)]
    pub fn peek(&self, hash: u32) -> u32 {
        (self.slots[self.home(hash)] as u32).wrapping_sub(1)
    }

    /// Writes to the slot that [`Self::find`] has just given. `number` is below `u32::MAX`.
    #[inline]
    pub fn put(&mut self, slot: usize, hash: u32, number: u32) {
        self.len += usize::from(self.slots[slot] == 0);
        self.slots[slot] = u64::from(hash) << 32 | u64::from(number + 1);
        if 3 * self.len > 2 * self.slots.len() {
            self.resize(self.len + self.len / 4);
        }
    }

    /// Empties a slot that is in use, and moves up the keys that had to pass it.
    pub fn remove(&mut self, mut hole: usize) {
        let distance = |from: usize, to: usize, slots: usize| if to < from { to + slots - from } else { to - from };
        let mut slot = self.after(hole);
        let slots = self.slots.len();
        while let held @ 1.. = self.slots[slot] {
            if distance(self.home((held >> 32) as u32), slot, slots) >= distance(hole, slot, slots) {
                self.slots[hole] = held;
                hole = slot;
            }
            slot = self.after(slot);
        }
        self.slots[hole] = 0;
        self.len -= 1;
    }

    /// Gives each key the number that `renumbered` makes of its own, or removes it.
    pub fn renumber(&mut self, renumbered: impl Fn(u32) -> Option<u32>) {
        let old = std::mem::replace(self, Self { slots: vec![0; self.slots.len()], len: 0 });
        for held in old.slots.into_iter().filter(|held| *held != 0) {
            if let Some(number) = renumbered(held as u32 - 1) {
                self.place(held >> 32 << 32 | u64::from(number + 1));
            }
        }
    }

    /// Keeps its room.
    pub fn clear(&mut self) {
        self.slots.fill(0);
        self.len = 0;
    }

    /// Homes ascend with the hash, so this reads and writes in order.
    #[cold]
    fn resize(&mut self, keys: usize) {
        let old = std::mem::replace(self, Self::with_capacity(keys));
        old.slots.into_iter().filter(|held| *held != 0).for_each(|held| self.place(held));
    }

    #[inline]
    fn place(&mut self, held: u64) {
        let mut slot = self.home((held >> 32) as u32);
        while self.slots[slot] != 0 {
            slot = self.after(slot);
        }
        self.slots[slot] = held;
        self.len += 1;
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn after(&self, slot: usize) -> usize {
        if slot + 1 == self.slots.len() { 0 } else { slot + 1 }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_holds_what_a_set_would_even_where_hashes_crowd_around_its_end() {
        let hash = |key: u32| (key / 2).wrapping_mul(0x9e37_79b9) | if key.is_multiple_of(3) { 0xff << 24 } else { 0 };
        let find = |index: &Index, key| index.find(hash(key), |number| (number == key).then_some(()));
        let mut index = Index::default();
        let mut plain = BTreeSet::new();
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..5000 {
            let key = random.u32(..300);
            match find(&index, key) {
                Ok((slot, ())) => index.remove(slot),
                Err(slot) => index.put(slot, hash(key), key),
            }
            _ = plain.remove(&key) || plain.insert(key);
            if round % 500 == 0 {
                index.renumber(|key| (key % 7 != 0).then_some(key));
                plain.retain(|key| key % 7 != 0);
            }
            assert_eq!(index.keys(), plain.len());
            assert!((0..300).all(|key| find(&index, key).is_ok() == plain.contains(&key)));
        }
    }
}
