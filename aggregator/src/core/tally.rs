//! One key's part of the window. Most keys are rare, so its form follows how much it has seen.

use whorl_schemas::span::Minute;
use whorl_snapshot::internal::Totals;

use super::distinct::Distinct;
use super::slice::{EXACT_UP_TO, Slice, Summed};
use super::{Counters, Load, Observation, ValueHash};

pub(super) enum Tally {
    Once(Sighting),
    /// At most [`EXACT_UP_TO`], so their values never need a sketch.
    Rare(Vec<Sighting>),
    Busy(Box<Busy>),
}

/// An [`Observation`] and its minute, laid out flat to fit in 40 bytes.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    minute: Minute,
    values: [Option<ValueHash>; 3],
    facts: [Option<bool>; 6],
    weight: u32,
}

#[derive(Default)]
pub(super) struct Busy {
    /// Not yet in the fields below. Those are a dozen cache misses away, which a batch shares and overlaps.
    waiting: Vec<Sighting>,
    /// By minute. Every minute that `distinct` knows is here.
    counters: Vec<(Minute, Counters)>,
    distinct: [Distinct; 3],
}

const _: () = assert!(size_of::<Tally>() <= 40);

impl Default for Tally {
    fn default() -> Self {
        Self::Rare(Vec::new())
    }
}

impl Tally {
    #[inline]
    pub(super) fn add(&mut self, minute: Minute, observation: &Observation) {
        let Observation { values, facts, weight } = *observation;
        let sighting = Sighting { minute, values, facts, weight };
        match self {
            Self::Once(first) => *self = Self::Rare(vec![*first, sighting]),
            Self::Rare(sightings) if sightings.is_empty() => *self = Self::Once(sighting),
            Self::Rare(sightings) if sightings.len() < EXACT_UP_TO => {
                // Doubling would leave a third of the window's largest part empty.
                if sightings.len() == sightings.capacity() {
                    sightings.reserve_exact(2 + sightings.len() / 4);
                }
                sightings.push(sighting);
            }
            _ => self.busy().add(sighting),
        }
    }

    pub(super) fn merge(&mut self, minute: Minute, slice: &Slice) {
        match slice {
            Slice::One(observation) => self.add(minute, observation),
            Slice::Listed(listed) => listed.iter().for_each(|observation| self.add(minute, observation)),
            Slice::Summed(summed) => {
                let busy = self.busy();
                busy.counters_mut(minute).merge(&summed.counters);
                busy.distinct.iter_mut().zip(&summed.sets).for_each(|(distinct, set)| distinct.merge(minute, set));
            }
        }
    }

    #[inline]
    fn busy(&mut self) -> &mut Busy {
        if !matches!(self, Self::Busy(_)) {
            *self = Self::Busy(Box::new(Busy { waiting: self.sightings().into(), ..Busy::default() }));
        }
        let Self::Busy(busy) = self else { unreachable!("it was made busy above") };
        busy
    }

    fn sightings(&self) -> &[Sighting] {
        match self {
            Self::Once(sighting) => std::slice::from_ref(sighting),
            Self::Rare(sightings) => sightings,
            Self::Busy(busy) => &busy.waiting,
        }
    }

    /// Forgets the minutes before `oldest`, and says whether there were any.
    pub(super) fn expire(&mut self, oldest: Minute) -> bool {
        let is_stale = self.sightings().iter().any(|sighting| sighting.minute < oldest)
            || matches!(self, Self::Busy(busy) if busy.counters.first().is_some_and(|(minute, _)| *minute < oldest));
        match self {
            _ if !is_stale => {}
            Self::Once(_) => *self = Self::default(),
            Self::Rare(sightings) => sightings.retain(|sighting| sighting.minute >= oldest),
            Self::Busy(busy) => {
                busy.settle();
                busy.counters.retain(|(minute, _)| *minute >= oldest);
                busy.distinct.iter_mut().for_each(|distinct| distinct.expire(oldest));
            }
        }
        is_stale
    }

    pub(super) fn is_empty(&self) -> bool {
        self.sightings().is_empty() && !matches!(self, Self::Busy(busy) if !busy.counters.is_empty())
    }

    /// The sum of the minutes for which `wanted` holds.
    pub(super) fn counters(&self, wanted: impl Fn(Minute) -> bool) -> Counters {
        let mut sum = Counters::default();
        if let Self::Busy(busy) = self {
            busy.counters.iter().filter(|(minute, _)| wanted(*minute)).for_each(|(_, counters)| sum.merge(counters));
        }
        let sightings = self.sightings().iter().filter(|sighting| wanted(sighting.minute));
        sightings.for_each(|sighting| sum.add(&sighting.observation()));
        sum
    }

    /// Hands over parts that add up to each minute's load.
    #[inline]
    pub(super) fn loads(&self, mut each: impl FnMut(Minute, Load)) {
        if let Self::Busy(busy) = self {
            busy.counters.iter().for_each(|(minute, counters)| each(*minute, Load::of_sum(counters)));
        }
        self.sightings().iter().for_each(|it| each(it.minute, Load::of_one(it.weight, &it.facts)));
    }

    /// `scratch` is only room to work in.
    pub(super) fn totals(&mut self, scratch: &mut Vec<ValueHash>) -> Totals {
        if let Self::Busy(busy) = self {
            busy.settle();
        }
        let Counters { reqs, held, known } = self.counters(|_| true);
        let distinct = std::array::from_fn(|index| match self {
            Self::Busy(busy) => busy.distinct[index].count(),
            Self::Once(sighting) => sighting.values[index].is_some().into(),
            Self::Rare(sightings) => {
                scratch.clear();
                scratch.extend(sightings.iter().filter_map(|sighting| sighting.values[index]));
                scratch.sort_unstable();
                scratch.dedup();
                scratch.len() as u32
            }
        });
        Totals {
            reqs,
            distinct,
            ratios: std::array::from_fn(|index| Totals::ratio(held[index], known[index])),
            partial: false,
        }
    }

    /// Hands over slices that merge back into an equal tally.
    pub(super) fn slices(&self, mut each: impl FnMut(Minute, &Slice)) {
        self.sightings().iter().for_each(|sighting| each(sighting.minute, &Slice::One(sighting.observation())));
        let Self::Busy(busy) = self else { return };
        for (minute, counters) in &busy.counters {
            each(*minute, &Slice::Summed(Box::new(Summed { counters: *counters, ..Summed::default() })));
        }
        for (index, distinct) in busy.distinct.iter().enumerate() {
            for (minute, set) in distinct.sets() {
                let mut summed = Box::<Summed>::default();
                summed.sets[index] = set;
                each(minute, &Slice::Summed(summed));
            }
        }
    }
}

impl Sighting {
    fn observation(&self) -> Observation {
        Observation { values: self.values, facts: self.facts, weight: self.weight }
    }
}

impl Busy {
    const BATCH: usize = 64;

    #[inline]
    fn add(&mut self, sighting: Sighting) {
        if self.waiting.len() >= Self::BATCH {
            self.settle();
        }
        self.waiting.push(sighting);
    }

    fn settle(&mut self) {
        let mut waiting = std::mem::take(&mut self.waiting);
        for run in waiting.chunk_by(|a, b| a.minute == b.minute) {
            let minute = run[0].minute;
            let counters = self.counters_mut(minute);
            run.iter().for_each(|sighting| counters.add(&sighting.observation()));
            for (index, distinct) in self.distinct.iter_mut().enumerate() {
                distinct.extend(minute, run.iter().filter_map(|sighting| sighting.values[index]));
            }
        }
        waiting.clear();
        self.waiting = waiting;
    }

    #[inline]
    fn counters_mut(&mut self, minute: Minute) -> &mut Counters {
        let index = match self.counters.last() {
            Some((newest, _)) if *newest == minute => self.counters.len() - 1,
            _ => self.counters.binary_search_by_key(&minute, |(minute, _)| *minute).unwrap_or_else(|index| {
                self.counters.insert(index, (minute, Counters::default()));
                index
            }),
        };
        &mut self.counters[index].1
    }
}
