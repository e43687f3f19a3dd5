//! The sums of a busy key, in one of two forms that give the same figures.

use whorl_schemas::span::Minute;

use super::logged::{Logged, write_sums};
use super::packed::Packed;
use crate::Counters;
use crate::log::Scratch;
use crate::sighting::{Count, Sighting};
use crate::slice::Kind;

pub(crate) enum Sums {
    /// For sums that are soon gone, and for those that cannot be packed.
    Logged(Logged),
    Packed(Packed),
}

impl Sums {
    pub(super) fn new(scratch: &Scratch) -> Box<Self> {
        Box::new(if scratch.is_roomy() { Self::Logged(Logged::default()) } else { Self::Packed(Packed::default()) })
    }

    /// Adds the sightings, and empties their list.
    pub(super) fn take(&mut self, waiting: &mut Vec<[u64; 3]>, scratch: &mut Scratch) {
        if waiting.is_empty() {
            return;
        }
        if let Self::Packed(packed) = self {
            packed.warm(waiting[0]);
        }
        let sightings = waiting.iter().copied().map(Sighting);
        scratch.words.clear();
        write_sums(sightings.clone().map(|sighting| sighting.count()), scratch);
        self.add(Kind::Counts, scratch);
        for index in 0..3 {
            scratch.words.clear();
            scratch.words.extend(sightings.clone().filter_map(|sighting| sighting.mark(index.into())));
            self.add(Kind::Marks(index), scratch);
        }
        waiting.clear();
    }

    /// Adds the counts or marks in `scratch.words`.
    #[inline]
    pub(super) fn add(&mut self, kind: Kind, scratch: &mut Scratch) {
        match self {
            Self::Logged(logged) => logged.add(kind, scratch),
            Self::Packed(packed) => {
                if !packed.try_add(kind, scratch) {
                    *self = Self::Logged(unpack_and_add(packed, kind, scratch));
                }
            }
        }
    }

    pub(super) fn lists(&self, each: impl FnMut(Kind, &[u64])) {
        match self {
            Self::Logged(logged) => logged.lists(each),
            Self::Packed(packed) => packed.lists(each),
        }
    }

    #[inline]
    pub(super) fn counts(&self, each: impl FnMut(Count)) {
        match self {
            Self::Logged(logged) => logged.counts.words().iter().copied().map(Count::of_word).for_each(each),
            Self::Packed(packed) => packed.each_count().for_each(each),
        }
    }

    #[inline]
    pub(super) fn total(&self) -> &Counters {
        match self {
            Self::Logged(logged) => &logged.total,
            Self::Packed(packed) => &packed.counts.total,
        }
    }

    /// With `will_change`, it prepares for the next time.
    #[inline]
    pub(super) fn distinct(&mut self, scratch: &mut Scratch, will_change: bool) -> [u32; 3] {
        match self {
            Self::Logged(logged) => logged.distinct.each_mut().map(|distinct| distinct.count(scratch, will_change)),
            Self::Packed(packed) => packed.values.each_mut().map(|values| values.count(scratch, will_change)),
        }
    }

    pub(super) fn compact(&mut self, scratch: &mut Scratch) {
        if let Self::Logged(logged) = self {
            logged.compact(scratch);
        }
    }

    /// Forgets the minutes before `oldest`, and returns the oldest that is left.
    pub(super) fn expire(&mut self, oldest: Minute) -> Option<Minute> {
        match self {
            Self::Logged(logged) => logged.expire(oldest),
            Self::Packed(packed) => packed.expire(oldest),
        }
    }
}

#[cold]
fn unpack_and_add(packed: &Packed, kind: Kind, scratch: &mut Scratch) -> Logged {
    let added = std::mem::take(&mut scratch.words);
    let mut logged = Logged::default();
    packed.lists(|kind, words| {
        words.clone_into(&mut scratch.words);
        logged.add(kind, scratch);
    });
    scratch.words = added;
    logged.add(kind, scratch);
    logged
}
