//! A key's requests by minute and facts, summed in place.

use whorl_schemas::span::Minute;

use super::{First, STAMP_SHIFT, drop_front, make_room};
use crate::habits::Pace;
use crate::sighting::{Count, minute_of};
use crate::{Counters, Facts};

const DIGIT_BITS: u32 = 7;
const BASE: u32 = 1 << DIGIT_BITS;
const PLACES: u32 = 8;
const FACTS_SHIFT: u32 = DIGIT_BITS + PLACES.ilog2();

#[derive(Default)]
pub(crate) struct Counts {
    /// A word is a stamp, the facts, a place, and the weight's digit in that place. Most weights have one digit.
    words: Vec<u32>,
    pub(crate) total: Counters,
    pace: Pace,
}

impl Counts {
    pub(crate) fn pace(&self) -> Pace {
        self.pace
    }

    /// Whether every weight would still have places for its digits.
    #[inline]
    pub(super) fn has_room_for(&self, counts: &[u64]) -> bool {
        let reqs = counts.iter().fold(self.total.reqs, |reqs, word| reqs.saturating_add(Count::of_word(*word).weight));
        reqs < 1 << (PLACES * DIGIT_BITS)
    }

    pub(super) fn add(&mut self, first: First, counts: &[u64]) {
        if self.words.is_empty() {
            make_room(&mut self.words, counts.len());
        }
        for counts in counts.chunk_by(|a, b| minute_of(*a) == minute_of(*b)) {
            let minute = minute_of(counts[0]);
            // The minute is nearly always the last, which spares a search's cache misses.
            let is_due = |word: &u32| first.minute_of(*word) <= minute;
            let end = if self.words.last().is_none_or(is_due) {
                self.words.len()
            } else {
                self.words.partition_point(is_due)
            };
            let later = self.words.len() - end;
            let start =
                end - self.words[..end].iter().rev().take_while(|word| first.minute_of(**word) == minute).count();
            let old: u64 = self.words[start..end].iter().copied().map(weight_of).sum();
            let before = self.total.reqs;
            counts.iter().for_each(|word| self.add_one(Count::of_word(*word), start, later));
            self.pace.change(old, old + self.total.reqs - before);
        }
    }

    /// The words of its minute are those from `start` on, but for the `later` ones.
    #[inline]
    fn add_one(&mut self, count: Count, start: usize, later: usize) {
        self.total.add(count);
        let mut head = count.minute.0 << STAMP_SHIFT | (count.facts.kind() as u32) << FACTS_SHIFT;
        let mut carry = count.weight;
        while carry > 0 {
            let end = self.words.len() - later;
            let at = self.words[start..end].iter().position(|word| word / BASE == head / BASE).map(|at| start + at);
            carry += at.map_or(0, |at| u64::from(self.words[at] % BASE));
            let word = head | (carry as u32 % BASE);
            match at {
                Some(at) => self.words[at] = word,
                None => {
                    make_room(&mut self.words, 1);
                    self.words.insert(end, word);
                }
            }
            carry >>= DIGIT_BITS;
            head = head.wrapping_add(BASE);
        }
    }

    #[inline]
    pub(super) fn last_word(&self) -> u32 {
        self.words.last().copied().unwrap_or(0)
    }

    #[inline]
    pub(super) fn iter(&self, first: First) -> impl Iterator<Item = Count> {
        self.words.iter().map(move |word| count_of(first, *word)).filter(|count| count.weight > 0)
    }

    /// Forgets the minutes before `oldest`, and returns the oldest that is left.
    pub(super) fn expire(&mut self, first: First, oldest: Minute) -> Option<Minute> {
        let stale = self.words.iter().take_while(|word| first.minute_of(**word) < oldest).count();
        for words in self.words[..stale].chunk_by(|a, b| a >> STAMP_SHIFT == b >> STAMP_SHIFT) {
            let before = self.total.reqs;
            words.iter().for_each(|word| self.total.subtract(count_of(first, *word)));
            self.pace.change(before - self.total.reqs, 0);
        }
        drop_front(&mut self.words, stale);
        self.words.first().map(|word| first.minute_of(*word))
    }
}

#[inline(always)]
fn count_of(first: First, word: u32) -> Count {
    let facts = Facts::of_kind((word >> FACTS_SHIFT) as usize);
    Count { minute: first.minute_of(word), facts, weight: weight_of(word) }
}

#[inline(always)]
fn weight_of(word: u32) -> u64 {
    u64::from(word % BASE) << (word / BASE % PLACES * DIGIT_BITS)
}
