//! What the events of one key add up to. Most keys are rare, so its form follows how much it has seen.

mod logged;
mod packed;
mod sums;

use whorl_schemas::span::Minute;
use whorl_snapshot::internal::Totals;

use self::sums::Sums;
use crate::Counters;
use crate::habits::Pace;
use crate::log::Scratch;
use crate::sighting::{Count, Sighting, minute_of};
use crate::slice::{Kind, Slice};

/// Sightings wait until there are so many. The sums are a dozen cache misses away, which they then share.
const BATCH: usize = 48;
/// From here on, packed sums are smaller than their sightings.
const PACKED_BATCH: usize = 32;

pub(crate) enum Tally {
    Once(Sighting),
    Many { waiting: Vec<[u64; 3]>, sums: Option<Box<Sums>> },
}

const _: () = assert!(size_of::<Tally>() <= 32);

impl Default for Tally {
    fn default() -> Self {
        Self::Many { waiting: Vec::new(), sums: None }
    }
}

impl Tally {
    #[inline]
    pub(crate) fn add(&mut self, sighting: Sighting, scratch: &mut Scratch) {
        match self {
            Self::Many { waiting, .. } if waiting.len() < waiting.capacity() => waiting.push(sighting.0),
            Self::Many { waiting, sums: None } if waiting.is_empty() => *self = Self::Once(sighting),
            _ => self.make_room_for(sighting, scratch),
        }
    }

    #[inline(never)]
    fn make_room_for(&mut self, sighting: Sighting, scratch: &mut Scratch) {
        match self {
            Self::Once(first) => *self = Self::Many { waiting: vec![first.0, sighting.0], sums: None },
            Self::Many { waiting, sums } => {
                let batch = if scratch.is_roomy() { BATCH } else { PACKED_BATCH };
                if waiting.len() >= batch {
                    sums.get_or_insert_with(|| Sums::new(scratch)).take(waiting, scratch);
                } else {
                    // Beside sums, the list lasts only until the next tick, so spare room costs little.
                    let more = if sums.is_some() { 2 + 3 * waiting.len() } else { 2 + waiting.len() / 2 };
                    waiting.reserve_exact(more.min(batch - waiting.len()));
                }
                waiting.push(sighting.0);
            }
        }
    }

    #[inline]
    pub(crate) fn merge(&mut self, slice: Slice<'_>, scratch: &mut Scratch) {
        if slice.kind == Kind::Sightings {
            return slice.sightings().for_each(|sighting| self.add(sighting, scratch));
        }
        scratch.words.clear();
        scratch.words.extend(slice.words());
        self.add_words(slice.kind, scratch);
    }

    pub(crate) fn merge_tally(&mut self, other: &Self, scratch: &mut Scratch) {
        other.sightings().for_each(|sighting| self.add(sighting, scratch));
        if let Some(sums) = other.parts().1 {
            sums.lists(|kind, words| {
                scratch.words.clear();
                scratch.words.extend_from_slice(words);
                self.add_words(kind, scratch);
            });
        }
    }

    /// Adds the counts or marks in `scratch.words`.
    fn add_words(&mut self, kind: Kind, scratch: &mut Scratch) {
        if let Self::Once(first) = self {
            *self = Self::Many { waiting: vec![first.0], sums: None };
        }
        let Self::Many { sums, .. } = self else { unreachable!("it was made so above") };
        sums.get_or_insert_with(|| Sums::new(scratch)).add(kind, scratch);
    }

    #[inline]
    fn parts(&self) -> (&[[u64; 3]], Option<&Sums>) {
        match self {
            Self::Once(sighting) => (std::slice::from_ref(&sighting.0), None),
            Self::Many { waiting, sums } => (waiting, sums.as_deref()),
        }
    }

    /// Reading it brings the place of the next sighting into the cache.
    #[inline(always)]
    pub(crate) fn last_word(&self) -> u64 {
        self.parts().0.last().map_or(0, |words| words[2])
    }

    #[inline]
    fn sightings(&self) -> impl Iterator<Item = Sighting> {
        self.parts().0.iter().copied().map(Sighting)
    }

    /// Hands over the words of slices that merge back into an equal tally. A list may be empty.
    #[inline]
    pub(crate) fn lists(&self, mut each: impl FnMut(Kind, &[u64])) {
        let (sightings, sums) = self.parts();
        each(Kind::Sightings, sightings.as_flattened());
        if let Some(sums) = sums {
            sums.lists(each);
        }
    }

    /// Hands over parts that add up to each minute's requests.
    #[inline]
    pub(crate) fn counts(&self, mut each: impl FnMut(Count)) {
        if let Some(sums) = self.parts().1 {
            sums.counts(&mut each);
        }
        self.sightings().for_each(|sighting| each(sighting.count()));
    }

    /// `None` unless it is at hand, without going through [`Self::counts`].
    #[inline]
    pub(crate) fn pace(&self) -> Option<Pace> {
        match self.parts() {
            ([], Some(Sums::Packed(sums))) => Some(sums.counts.pace()),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn reqs(&self) -> u64 {
        let summed = self.parts().1.map_or(0, |sums| sums.total().reqs);
        self.sightings().fold(summed, |reqs, sighting| reqs.wrapping_add(sighting.count().weight))
    }

    /// Makes [`Self::lists`] as short as they can be.
    #[inline]
    pub(crate) fn compact(&mut self, scratch: &mut Scratch) {
        if let Self::Many { waiting, sums: Some(sums) } = self {
            sums.take(waiting, scratch);
            sums.compact(scratch);
        }
    }

    /// Forgets the minutes before `oldest`, and returns the oldest that is left.
    pub(crate) fn expire(&mut self, oldest: Minute) -> Option<Minute> {
        let mut of_sums = None;
        match self {
            Self::Once(sighting) if sighting.minute() < oldest => *self = Self::default(),
            Self::Once(_) => {}
            Self::Many { waiting, sums } => {
                waiting.retain(|words| minute_of(words[0]) >= oldest);
                if waiting.capacity() > 2 * waiting.len() + 2 {
                    waiting.shrink_to_fit();
                }
                of_sums = sums.as_mut().and_then(|sums| sums.expire(oldest));
                sums.take_if(|_| of_sums.is_none());
            }
        }
        self.sightings().map(|sighting| sighting.minute()).chain(of_sums).min()
    }

    /// With `will_change`, it prepares for the next time.
    #[inline]
    pub(crate) fn totals(&mut self, scratch: &mut Scratch, will_change: bool) -> Totals {
        let mut total = Counters::default();
        let distinct = match self {
            Self::Many { waiting, sums: Some(sums) } => {
                sums.take(&mut std::mem::take(waiting), scratch);
                total = *sums.total();
                sums.distinct(scratch, will_change)
            }
            _ => {
                self.sightings().for_each(|sighting| total.add(sighting.count()));
                [0, 1, 2].map(|index| {
                    scratch.seen.clear();
                    let marks = self.sightings().filter_map(|sighting| sighting.mark(index));
                    marks.map(|mark| u32::from(scratch.seen.insert(mark))).sum()
                })
            }
        };
        let ratios = std::array::from_fn(|fact| Totals::ratio(total.held[fact], total.known[fact]));
        Totals { reqs: total.reqs, distinct, ratios, partial: false }
    }
}

#[cfg(test)]
mod tests;
