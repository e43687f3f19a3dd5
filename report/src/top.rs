//! The commonest keys, in bounded memory.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::HashMap;

/// Exact up to `MAX` keys. Past that it forgets the rarer half, so its counts may be too low, but never too high.
pub(crate) struct Top<K, const MAX: usize> {
    counts: HashMap<K, u64>,
    has_forgotten: bool,
}

impl<K, const MAX: usize> Default for Top<K, MAX> {
    fn default() -> Self {
        Self { counts: HashMap::default(), has_forgotten: false }
    }
}

impl<K: Hash + Ord, const MAX: usize> Top<K, MAX> {
    /// Returns the key's count.
    pub(crate) fn add<Q>(&mut self, key: &Q, weight: u64) -> u64
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        if let Some(count) = self.counts.get_mut(key) {
            *count += weight;
            return *count;
        }
        if self.counts.len() >= MAX {
            let mut all: Vec<_> = self.counts.drain().map(|(key, count)| (Reverse(count), key)).collect();
            all.select_nth_unstable(MAX / 2);
            self.counts.extend(all.into_iter().take(MAX / 2).map(|(Reverse(count), key)| (key, count)));
            self.has_forgotten = true;
        }
        self.counts.insert(key.to_owned(), weight);
        weight
    }

    pub(crate) fn get(&self, key: &K) -> u64 {
        self.counts.get(key).copied().unwrap_or(0)
    }

    /// The commonest first.
    pub(crate) fn ranked(&self) -> Vec<(&K, u64)> {
        let mut all: Vec<_> = self.counts.iter().map(|(key, count)| (key, *count)).collect();
        all.sort_unstable_by_key(|&(key, count)| (Reverse(count), key));
        all
    }

    /// The number of keys, or a number that it is above if this is not exact.
    pub(crate) fn distinct(&self) -> u64 {
        (if self.has_forgotten { MAX } else { self.counts.len() }) as u64
    }

    pub(crate) fn is_exact(&self) -> bool {
        !self.has_forgotten
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_key_outlasts_a_flood_of_rare_ones() {
        let mut top = Top::<u32, 8>::default();
        for rare in 1..1000 {
            top.add(&0, 1);
            top.add(&rare, 1);
        }
        assert_eq!(top.ranked()[0], (&0, 999));
        assert!(top.counts.len() <= 8 && !top.is_exact());
    }
}
