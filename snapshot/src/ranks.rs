//! Ranks and quantiles, from a table with one step for each value that occurs.

use rkyv::{Archive, Serialize};

#[derive(Archive, Serialize)]
pub(crate) struct Ranks {
    /// The values that occur, ascending.
    values: Vec<u64>,
    /// How many keys have a smaller value than each, and last how many keys there are.
    smaller: Vec<u32>,
}

/// A key's place among those with a known value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Place {
    pub(crate) rank: u64,
    pub(crate) quantile: f64,
}

/// Nearly all keys have small values, which are counted instead of sorted.
const COUNTED_BELOW: usize = 1024;

pub(crate) struct Histogram {
    small: [u32; COUNTED_BELOW],
    large: Vec<u64>,
}

impl Histogram {
    pub(crate) fn new() -> Self {
        Self { small: [0; COUNTED_BELOW], large: Vec::new() }
    }

    /// 0 stands for unknown, and stays out of the ranking.
    pub(crate) fn add(&mut self, value: u64) {
        if value < COUNTED_BELOW as u64 {
            self.small[value as usize] += 1;
        } else {
            self.large.push(value);
        }
    }

    pub(crate) fn into_ranks(mut self) -> Ranks {
        self.large.sort_unstable();
        let small = (0..).zip(self.small).skip(1).filter(|(_, keys)| *keys > 0);
        let large = self.large.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u32));
        let mut ranks = Ranks { values: Vec::new(), smaller: vec![0] };
        let mut total = 0;
        for (value, keys) in small.chain(large) {
            total += keys;
            ranks.values.push(value);
            ranks.smaller.push(total);
        }
        ranks
    }
}

impl ArchivedRanks {
    pub(crate) fn place(&self, value: u64) -> Option<Place> {
        // In a large table every small value occurs, which saves the search.
        let guess = value.checked_sub(1)? as usize;
        let step = match self.values.get(guess) {
            Some(found) if *found == value => guess,
            _ => self.values.binary_search_by_key(&value, |found| found.to_native()).ok()?,
        };
        let keys = self.smaller.last()?.to_native();
        let greater = keys.checked_sub(self.smaller.get(step + 1)?.to_native())?;
        let smaller = self.smaller.get(step)?.to_native();
        Some(Place { rank: 1 + u64::from(greater), quantile: f64::from(smaller) / f64::from(keys.max(1)) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_agree_with_counting_the_other_keys() {
        let mut random = fastrand::Rng::with_seed(1);
        let values: Vec<u64> = (0..3000).map(|_| random.u64(..1 << 12) >> random.u32(..12)).collect();
        let mut histogram = Histogram::new();
        values.iter().for_each(|value| histogram.add(*value));
        let bytes = rkyv::to_bytes::<rkyv::rancor::Failure>(&histogram.into_ranks()).unwrap();
        let ranks = rkyv::access::<ArchivedRanks, rkyv::rancor::Failure>(&bytes).unwrap();

        let known: Vec<u64> = values.into_iter().filter(|value| *value > 0).collect();
        for value in &known {
            let rank = 1 + known.iter().filter(|other| *other > value).count() as u64;
            let quantile = known.iter().filter(|other| *other < value).count() as f64 / known.len() as f64;
            assert_eq!(ranks.place(*value), Some(Place { rank, quantile }));
        }
        assert_eq!(ranks.place(0), None);
    }
}
