//! What one event adds to one key, and the words in which sums of those are kept.
//!
//! Every word starts with its minute, so a list of them sorts by time and expires from its front.

use whorl_schemas::span::Minute;

use crate::ValueHash;

const MINUTE_SHIFT: u32 = ValueHash::BITS;
const BELOW_MINUTE: u64 = (1 << MINUTE_SHIFT) - 1;
/// In the year 2097. Later minutes are taken for this one.
pub const LAST_MINUTE: Minute = Minute((1 << (64 - MINUTE_SHIFT)) - 1);

#[inline(always)]
pub(crate) fn minute_of(word: u64) -> Minute {
    Minute((word >> MINUTE_SHIFT) as u32)
}

#[inline(always)]
pub(crate) fn value_of(word: u64) -> u64 {
    word & BELOW_MINUTE
}

/// `value` under its minute.
#[inline(always)]
pub(crate) fn word_of(minute: Minute, value: u64) -> u64 {
    u64::from(minute.0) << MINUTE_SHIFT | value
}

/// Six things that are true, false or unknown of a request: what the ratios are made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Facts(u16);

impl Facts {
    pub(crate) const KINDS: usize = 1 << 12;
    /// Their places, in the order of the signals.
    pub(crate) const BROWSER: usize = 1;
    pub(crate) const CACHEABLE: usize = 2;
    pub(crate) const POST: usize = 4;
    pub(crate) const ERROR: usize = 5;
    /// An address has these in the other three places.
    pub(crate) const ASSET: usize = 0;
    pub(crate) const REFERER: usize = 1;
    pub(crate) const SAME_SITE: usize = 3;

    #[inline(always)]
    pub fn new(facts: [Option<bool>; 6]) -> Self {
        let bits = |fact: &Option<bool>| u16::from(fact.is_some()) << 6 | u16::from(*fact == Some(true));
        Self(facts.iter().rev().fold(0, |all, fact| all << 1 | bits(fact)))
    }

    /// The others become unknown.
    #[inline(always)]
    pub(crate) fn only<const N: usize>(self, facts: [usize; N]) -> Self {
        Self(self.0 & facts.iter().fold(0, |mask, fact| mask | (1 << 6 | 1) << fact))
    }

    /// Each fact must be unknown in one of the two.
    #[inline(always)]
    pub(crate) fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline(always)]
    pub(crate) fn with_held(self, fact: usize, holds: bool) -> Self {
        Self(self.0 | u16::from(holds) << fact)
    }

    #[inline(always)]
    pub(crate) fn kind(self) -> usize {
        usize::from(self.0) % Self::KINDS
    }

    /// The reverse of [`Self::kind`].
    #[inline(always)]
    pub(crate) fn of_kind(kind: usize) -> Self {
        Self((kind % Self::KINDS) as u16)
    }

    #[inline(always)]
    pub(crate) fn held(self, fact: usize) -> u64 {
        u64::from(self.0 >> fact & 1)
    }

    #[inline(always)]
    pub(crate) fn known(self, fact: usize) -> u64 {
        self.held(6 + fact)
    }
}

/// So many requests of one minute, of which the same facts hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Count {
    pub(crate) minute: Minute,
    pub(crate) facts: Facts,
    pub(crate) weight: u64,
}

impl Count {
    const WEIGHT_BITS: u32 = 25;
    const MAX_WEIGHT: u64 = (1 << Self::WEIGHT_BITS) - 1;

    /// A word is the minute, the facts, a bit that multiplies the weight by 2^25, and the weight.
    #[inline(always)]
    pub(crate) fn of_word(word: u64) -> Self {
        let weight = (word & Self::MAX_WEIGHT) << ((word >> Self::WEIGHT_BITS & 1) as u32 * Self::WEIGHT_BITS);
        Self { minute: minute_of(word), facts: Facts((value_of(word) >> (Self::WEIGHT_BITS + 1)) as u16), weight }
    }

    #[inline]
    pub(crate) fn write(self, words: &mut Vec<u64>) {
        let head = u64::from(self.minute.0) << MINUTE_SHIFT | u64::from(self.facts.0) << (Self::WEIGHT_BITS + 1);
        words.push(head | self.weight & Self::MAX_WEIGHT);
        let mut high = self.weight >> Self::WEIGHT_BITS;
        while high > 0 {
            words.push(head | 1 << Self::WEIGHT_BITS | high.min(Self::MAX_WEIGHT));
            high -= high.min(Self::MAX_WEIGHT);
        }
    }
}

/// One event of one key. Its dimension says what each of the three values means.
///
/// Each word has a value, or 0 for none. Over them are the minute; the facts and the top of the weight; and its rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sighting(pub(crate) [u64; 3]);

impl Sighting {
    #[inline(always)]
    pub fn new(minute: Minute, values: [Option<ValueHash>; 3], facts: Facts, weight: u32) -> Self {
        let tops = [minute.min(LAST_MINUTE).0, u32::from(facts.0) << 6 | weight >> 26, weight & ((1 << 26) - 1)];
        Self(std::array::from_fn(|at| u64::from(tops[at]) << MINUTE_SHIFT | values[at].map_or(0, ValueHash::kept)))
    }

    #[inline(always)]
    pub fn minute(&self) -> Minute {
        minute_of(self.0[0])
    }

    #[inline(always)]
    pub(crate) fn count(&self) -> Count {
        let [minute, middle, low] = self.0.map(minute_of);
        let facts = Facts(((middle.0 >> 6) as usize % Facts::KINDS) as u16);
        Count { minute, facts, weight: u64::from((middle.0 & 63) << 26 | low.0) }
    }

    /// One of its values under its minute, if it has that one.
    #[inline(always)]
    pub(crate) fn mark(&self, index: usize) -> Option<u64> {
        Some(value_of(self.0[index])).filter(|value| *value != 0).map(|value| self.0[0] & !BELOW_MINUTE | value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_of_every_size_come_back_whole() {
        let minute = Minute(29_000_000);
        let facts = Facts::new([Some(true), None, Some(false), None, None, Some(true)]);
        for weight in [1, (1 << 25) - 1, 1 << 25, (1 << 26) + 1, u32::MAX.into(), (5 << 50) + 7] {
            let count = Count { minute, facts, weight };
            let mut words = Vec::new();
            count.write(&mut words);
            assert!(words.iter().all(|word| Count { weight, ..Count::of_word(*word) } == count));
            assert_eq!(words.iter().map(|word| Count::of_word(*word).weight).sum::<u64>(), weight);
            if let Ok(weight) = weight.try_into() {
                assert_eq!(Sighting::new(minute, [None; 3], facts, weight).count(), count);
            }
        }
    }
}
