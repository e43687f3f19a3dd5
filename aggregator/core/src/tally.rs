//! What the events of one key add up to. Most keys are rare, so its form follows how much it has seen.

use whorl_schemas::span::Minute;
use whorl_snapshot::internal::Totals;

use crate::Counters;
use crate::distinct::Distinct;
use crate::log::{Log, Scratch};
use crate::sighting::{Count, Sighting, minute_of};
use crate::slice::{Kind, Slice};

/// Sightings wait until there are so many. The sums are a dozen cache misses away, which they then share.
const BATCH: usize = 48;

pub(crate) enum Tally {
    Once(Sighting),
    Many { waiting: Vec<[u64; 3]>, sums: Option<Box<Sums>> },
}

#[derive(Default)]
pub(crate) struct Sums {
    counts: Log,
    /// Of all of `counts`.
    total: Counters,
    distinct: [Distinct; 3],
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
                if waiting.len() >= BATCH {
                    sums.get_or_insert_default().take(waiting, scratch);
                } else {
                    waiting.reserve_exact((2 + waiting.len() / 2).min(BATCH - waiting.len()));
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
        for (kind, words) in other.lists().skip(1).filter(|(_, words)| !words.is_empty()) {
            scratch.words.clear();
            scratch.words.extend_from_slice(words);
            self.add_words(kind, scratch);
        }
    }

    /// Adds the counts or marks in `scratch.words`.
    fn add_words(&mut self, kind: Kind, scratch: &mut Scratch) {
        if let Self::Once(first) = self {
            *self = Self::Many { waiting: vec![first.0], sums: None };
        }
        let Self::Many { sums, .. } = self else { unreachable!("it was made so above") };
        match kind {
            Kind::Marks(index) => sums.get_or_insert_default().distinct[usize::from(index)].add(scratch),
            _ => sums.get_or_insert_default().add_counts(scratch),
        }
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

    /// The words of slices that merge back into an equal tally. Its sightings come first.
    #[inline]
    pub(crate) fn lists(&self) -> impl Iterator<Item = (Kind, &[u64])> {
        let (sightings, sums) = self.parts();
        let of_sums = sums.into_iter().flat_map(|sums| {
            let marks = (0..).zip(&sums.distinct).map(|(index, distinct)| (Kind::Marks(index), distinct.marks()));
            [(Kind::Counts, sums.counts.words())].into_iter().chain(marks)
        });
        [(Kind::Sightings, sightings.as_flattened())].into_iter().chain(of_sums)
    }

    /// Hands over parts that add up to each minute's requests.
    #[inline]
    pub(crate) fn counts(&self, mut each: impl FnMut(Count)) {
        self.parts().1.iter().flat_map(|sums| sums.counts.words()).for_each(|word| each(Count::of_word(*word)));
        self.sightings().for_each(|sighting| each(sighting.count()));
    }

    #[inline]
    pub(crate) fn reqs(&self) -> u64 {
        let summed = self.parts().1.map_or(0, |sums| sums.total.reqs);
        self.sightings().fold(summed, |reqs, sighting| reqs.wrapping_add(sighting.count().weight))
    }

    /// Makes [`Self::lists`] as short as they can be.
    #[inline]
    pub(crate) fn compact(&mut self, scratch: &mut Scratch) {
        if let Self::Many { waiting, sums: Some(sums) } = self {
            sums.take(waiting, scratch);
            sums.distinct.iter_mut().for_each(|distinct| distinct.compact(scratch));
            scratch.words.clear();
            sums.counts.compact(scratch, sum_counts);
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
                total = sums.total;
                sums.distinct.each_mut().map(|distinct| distinct.count(scratch, will_change))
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

impl Sums {
    fn take(&mut self, waiting: &mut Vec<[u64; 3]>, scratch: &mut Scratch) {
        if waiting.is_empty() {
            return;
        }
        let sightings = waiting.iter().copied().map(Sighting);
        scratch.words.clear();
        write_sums(sightings.clone().map(|sighting| sighting.count()), scratch);
        self.add_counts(scratch);
        for (index, distinct) in self.distinct.iter_mut().enumerate() {
            scratch.words.clear();
            scratch.words.extend(sightings.clone().filter_map(|sighting| sighting.mark(index)));
            distinct.add(scratch);
        }
        waiting.clear();
    }

    fn add_counts(&mut self, scratch: &mut Scratch) {
        scratch.words.iter().for_each(|word| self.total.add(Count::of_word(*word)));
        self.counts.append(scratch, sum_counts);
    }

    fn expire(&mut self, oldest: Minute) -> Option<Minute> {
        let of_counts = self.counts.expire(oldest, |word| self.total.subtract(Count::of_word(word)));
        self.distinct.iter_mut().filter_map(|distinct| distinct.expire(oldest)).chain(of_counts).min()
    }
}

fn sum_counts(scratch: &mut Scratch) {
    let words = std::mem::replace(&mut scratch.words, std::mem::take(&mut scratch.spare));
    scratch.words.clear();
    write_sums(words.iter().map(|word| Count::of_word(*word)), scratch);
    scratch.spare = words;
}

/// Appends to `scratch.words` one count for each kind of facts in each run of one minute.
#[inline]
fn write_sums(counts: impl Iterator<Item = Count>, Scratch { words, places, sums, .. }: &mut Scratch) {
    for count in counts {
        if sums.last().is_some_and(|last| last.minute != count.minute) {
            sums.drain(..).for_each(|sum| sum.write(words));
        }
        let place = &mut places[count.facts.kind()];
        match sums.get_mut(usize::from(*place)) {
            Some(sum) if sum.facts == count.facts => sum.weight = sum.weight.saturating_add(count.weight),
            _ => {
                *place = sums.len() as u16;
                sums.push(count);
            }
        }
    }
    sums.drain(..).for_each(|sum| sum.write(words));
}
