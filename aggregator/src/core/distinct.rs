//! A count of distinct values from which old minutes can be taken away.

use std::collections::BTreeMap;

use datasketches::hll::{HllType, HllUnion};
use foldhash::HashMap;
use whorl_schemas::span::Minute;

use super::ValueHash;
use super::slice::{EXACT_UP_TO, LG_K, Set};

/// Sixty sketches for every busy key would take gigabytes, so a value is kept once, with the last minute in which it
/// was seen, and only a minute with many values gets a sketch.
///
/// The count depends on the set of values alone. A sketch exists only for a minute with more than [`EXACT_UP_TO`]
/// values, so a count up to that is always exact, and any greater one is always the estimate of the same union.
#[derive(Default)]
pub(super) struct Distinct {
    last_seen: HashMap<ValueHash, Minute>,
    /// The size of `last_seen` at which it is next searched for crowded minutes.
    next_spill: usize,
    sketches: BTreeMap<Minute, HllUnion>,
    /// Of all the above. Kept up to date until a minute expires, so that a tick does not merge the whole hour.
    union: Option<Box<HllUnion>>,
}

/// A set that recurs minute after minute is cheaper as values than as sixty sketches, up to about this size.
const FIRST_SPILL: usize = 1024;

impl Distinct {
    #[inline]
    pub(super) fn extend(&mut self, minute: Minute, values: impl Iterator<Item = ValueHash> + Clone) {
        if let Some(union) = &mut self.union {
            values.clone().for_each(|value| union.update_value(value.bits()));
        }
        if let Some(sketch) = self.sketches.get_mut(&minute) {
            return values.for_each(|value| sketch.update_value(value.bits()));
        }
        for value in values {
            let last_seen = self.last_seen.entry(value).or_insert(minute);
            *last_seen = minute.max(*last_seen);
        }
        if self.last_seen.len() > self.next_spill.max(FIRST_SPILL) {
            self.spill();
        }
    }

    pub(super) fn merge(&mut self, minute: Minute, set: &Set) {
        match set {
            Set::Exact(values) => self.extend(minute, values.iter().copied()),
            Set::Sketch(sketch) => {
                self.sketches.entry(minute).or_insert_with(new_union).update(sketch);
                if let Some(union) = &mut self.union {
                    union.update(sketch);
                }
            }
        }
    }

    /// Moves the values of each crowded minute into a sketch.
    #[cold]
    fn spill(&mut self) {
        let mut crowds = HashMap::<Minute, usize>::default();
        self.last_seen.values().for_each(|minute| *crowds.entry(*minute).or_default() += 1);
        for (minute, _) in crowds.into_iter().filter(|(_, values)| *values > EXACT_UP_TO) {
            self.sketches.entry(minute).or_insert_with(new_union);
        }
        self.last_seen.retain(|value, minute| {
            self.sketches.get_mut(minute).map(|sketch| sketch.update_value(value.bits())).is_none()
        });
        self.next_spill = self.last_seen.len() * 3 / 2;
    }

    /// Forgets the minutes before `oldest`.
    pub(super) fn expire(&mut self, oldest: Minute) {
        self.last_seen.retain(|_, minute| *minute >= oldest);
        self.last_seen.shrink_to(2 * self.last_seen.len());
        self.next_spill = self.last_seen.len() * 3 / 2;
        self.sketches.retain(|minute, _| *minute >= oldest);
        self.union = None;
    }

    pub(super) fn count(&mut self) -> u32 {
        if self.sketches.is_empty() && self.last_seen.len() <= EXACT_UP_TO {
            return self.last_seen.len() as u32;
        }
        let union = self.union.get_or_insert_with(|| {
            let mut union = Box::new(new_union());
            self.sketches.values().for_each(|sketch| union.update(&sketch.to_sketch(HllType::Hll8)));
            self.last_seen.keys().for_each(|value| union.update_value(value.bits()));
            union
        });
        // `estimate` is a little more accurate, but depends on the order of the values.
        (union.composite_estimate().round() as u32).max(EXACT_UP_TO as u32 + 1)
    }

    /// Sets that merge back into an equal count.
    pub(super) fn sets(&self) -> impl Iterator<Item = (Minute, Set)> {
        let mut exact = BTreeMap::<Minute, Vec<ValueHash>>::new();
        self.last_seen.iter().for_each(|(value, minute)| exact.entry(*minute).or_default().push(*value));
        let sketches =
            self.sketches.iter().map(|(minute, sketch)| (*minute, Set::Sketch(sketch.to_sketch(HllType::Hll8))));
        sketches.chain(exact.into_iter().map(|(minute, values)| (minute, Set::Exact(values))))
    }
}

fn new_union() -> HllUnion {
    HllUnion::new(LG_K).expect("LG_K is in range")
}
