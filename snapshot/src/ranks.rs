//! Ranks and quantiles, from a table with one entry for each value that occurs. No file holds them: a tick changes few
//! values and most ranks.

use foldhash::HashMap;

/// Nearly all keys have small values, which need no hashing.
const COUNTED_BELOW: usize = 1024;

/// How many keys have each value.
#[derive(Clone)]
pub(crate) struct Histogram {
    small: Vec<u32>,
    large: HashMap<u64, u32>,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { small: vec![0; COUNTED_BELOW], large: HashMap::default() }
    }
}

impl Histogram {
    /// Adds a key, or takes away one that was added. 0 stands for unknown, and stays out of the ranking.
    #[inline]
    pub(crate) fn note(&mut self, value: u64, is_added: bool) {
        let keys = match self.small.get_mut(value.min(COUNTED_BELOW as u64) as usize) {
            Some(keys) => keys,
            None => self.large.entry(value).or_default(),
        };
        *keys = if is_added { *keys + 1 } else { *keys - 1 };
    }

    pub(crate) fn ranks(&mut self) -> Ranks {
        self.large.retain(|_, keys| *keys > 0);
        let mut steps: Vec<_> = self.large.iter().map(|(value, keys)| (*value, *keys)).collect();
        steps.extend((0..).zip(self.small.iter().copied()).skip(1).filter(|(_, keys)| *keys > 0));
        steps.sort_unstable_by(|a, b| b.cmp(a));
        let all: u32 = steps.iter().map(|(_, keys)| keys).sum();
        let slots = (4 * steps.len()).next_power_of_two().max(2);
        let mut ranks = Ranks { slots: vec![Entry::default(); slots], shift: 64 - slots.ilog2(), keys: all.into() };
        // The greatest first: most lookups are for those, and find them at once.
        let mut greater = 0;
        for (value, keys) in steps {
            let slot = ranks.slot(value);
            ranks.slots[slot] = Entry { value, rank: 1 + greater, smaller: all - greater - keys };
            greater += keys;
        }
        ranks
    }
}

/// Open addressing. A search of the sorted values took longer than the rest of a lookup.
#[derive(Clone)]
pub(crate) struct Ranks {
    slots: Vec<Entry>,
    shift: u32,
    keys: f64,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    value: u64,
    rank: u32,
    smaller: u32,
}

impl Default for Ranks {
    fn default() -> Self {
        Histogram::default().ranks()
    }
}

impl Ranks {
    /// The rank and the quantile of a value that occurs.
    #[inline(always)]
    pub(crate) fn rank_and_quantile(&self, value: u64) -> (u64, f64) {
        let entry = self.slots[self.slot(value)];
        (entry.rank.into(), f64::from(entry.smaller) / self.keys)
    }

    #[inline(always)]
    fn slot(&self, value: u64) -> usize {
        let mut slot = (value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> self.shift) as usize;
        while self.slots[slot].value != value && self.slots[slot].value != 0 {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        slot
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_agree_with_counting_the_other_keys() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut values: Vec<u64> = (0..4000).map(|_| random.u64(..1 << 12) >> random.u32(..12)).collect();
        let mut histogram = Histogram::default();
        values.iter().for_each(|value| histogram.note(*value, true));
        values.drain(3000..).for_each(|value| histogram.note(value, false));
        let ranks = histogram.ranks();

        values.retain(|value| *value > 0);
        for value in &values {
            let rank = 1 + values.iter().filter(|other| *other > value).count() as u64;
            let quantile = values.iter().filter(|other| *other < value).count() as f64 / values.len() as f64;
            assert_eq!(ranks.rank_and_quantile(*value), (rank, quantile));
        }
    }
}
