//! Sums in the form that a window keeps: half the size of logs, with figures that are kept up to date.
//!
//! Its lists are in the order of their minutes, so a minute expires from their fronts.

mod counts;
mod older;
mod values;

use std::hint::black_box;

use whorl_schemas::span::Minute;

use self::counts::Counts;
use self::values::Values;
use crate::LAST_MINUTE;
use crate::log::Scratch;
use crate::sighting::{Count, minute_of};
use crate::slice::Kind;

/// A stamp is so many of a minute's lowest bits. They last for 17 hours.
const STAMP_BITS: u32 = 10;
const STAMPS: u32 = 1 << STAMP_BITS;
/// A word of 32 bits starts with its stamp.
const STAMP_SHIFT: u32 = u32::BITS - STAMP_BITS;

pub(crate) struct Packed {
    first: First,
    last: Minute,
    pub(super) counts: Counts,
    pub(super) values: [Values; 3],
}

/// The oldest minute, from which stamps are read.
#[derive(Clone, Copy)]
struct First(Minute);

impl First {
    #[inline(always)]
    fn minute(self, stamp: u32) -> Minute {
        Minute(self.0.0 + stamp.wrapping_sub(self.0.0) % STAMPS)
    }

    #[inline(always)]
    fn minute_of(self, word: u32) -> Minute {
        self.minute(word >> STAMP_SHIFT)
    }
}

impl Default for Packed {
    fn default() -> Self {
        Self { first: First(LAST_MINUTE), last: Minute(0), counts: Counts::default(), values: Default::default() }
    }
}

impl Packed {
    /// Adds the counts or marks in `scratch.words`, unless they cannot be packed. Nothing has changed then.
    pub(super) fn try_add(&mut self, kind: Kind, scratch: &mut Scratch) -> bool {
        let Some((least, most)) = bounds(&scratch.words) else { return true };
        let first = self.first.0.min(minute_of(least));
        let last = self.last.max(minute_of(most));
        // The last minute stands for events with no time, which the pace must leave out.
        let has_stamps = last.0 - first.0 < STAMPS && last != LAST_MINUTE;
        if !has_stamps || kind == Kind::Counts && !self.counts.has_room_for(&scratch.words) {
            return false;
        }
        self.first = First(first);
        self.last = last;
        match kind {
            Kind::Marks(index) => self.values[usize::from(index)].add(self.first, scratch),
            _ => self.counts.add(self.first, &scratch.words),
        }
        true
    }

    /// Takes the cache misses of adding a sighting together.
    #[inline]
    pub(super) fn warm(&self, sighting: [u64; 3]) {
        let of_values = self.values.iter().zip(sighting).map(|(values, mark)| values.some_words(mark));
        black_box(of_values.fold(self.counts.last_word(), |any, words| any | words));
    }

    #[inline]
    pub(super) fn each_count(&self) -> impl Iterator<Item = Count> {
        self.counts.iter(self.first)
    }

    pub(super) fn lists(&self, mut each: impl FnMut(Kind, &[u64])) {
        let mut words = Vec::with_capacity(512);
        self.each_count().for_each(|count| count.write(&mut words));
        each(Kind::Counts, &words);
        for (index, values) in (0..).zip(&self.values) {
            words.clear();
            values.write(self.first, &mut words);
            each(Kind::Marks(index), &words);
        }
    }

    pub(super) fn expire(&mut self, oldest: Minute) -> Option<Minute> {
        let first = self.first;
        self.warm([0; 3]);
        let of_counts = self.counts.expire(first, oldest);
        let left = self.values.iter_mut().filter_map(|values| values.expire(first, oldest)).chain(of_counts).min()?;
        self.first = First(left);
        Some(left)
    }
}

#[inline]
fn bounds(words: &[u64]) -> Option<(u64, u64)> {
    words.iter().map(|word| (*word, *word)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// Doubling would leave a third of a window's memory empty.
#[inline]
fn make_room<T>(list: &mut Vec<T>, more: usize) {
    if list.len() + more > list.capacity() {
        list.reserve_exact(more + list.len() / 8 + 2);
    }
}

/// Drops the first `count`, and gives back the room of a list that has dwindled.
#[inline]
fn drop_front<T: Copy>(list: &mut Vec<T>, count: usize) {
    list.drain(..count);
    if list.capacity() > list.len() + list.len() / 2 + 8 {
        // An allocator may leave a block that shrinks where it is.
        *list = list.to_vec();
    }
}
