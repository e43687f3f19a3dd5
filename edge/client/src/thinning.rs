//! Picks the events that carry their verdict. A hub reads verdicts only in its sample, of 2,000 events a minute.
//!
//! In each minute, the first events of a kind all carry theirs. A kind is a fingerprint, and whether a rule acted. After
//! those, the chance halves whenever the count doubles, and an event that is picked stands for those that are not.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use whorl_schemas::span::Minute;
use whorl_schemas::{Ja4, Timestamp};

/// So one kind alone can fill a minute's sample.
const ALWAYS_PICKED: u32 = 2048;
/// Kinds that share a counter are only thinned sooner.
const COUNTERS: usize = 4096;

#[derive(Default)]
pub(crate) struct Thinning {
    minute: Option<Minute>,
    counts: Vec<u32>,
    hasher: RandomState,
}

impl Thinning {
    /// The event's `sample_weight`.
    pub(crate) fn pick(&mut self, ja4: Ja4, is_acted_on: bool, now: Timestamp) -> u32 {
        let minute = Some(Minute::of(now));
        if std::mem::replace(&mut self.minute, minute) != minute {
            self.counts = vec![0; COUNTERS];
        }
        let count = &mut self.counts[self.hasher.hash_one((ja4, is_acted_on)) as usize % COUNTERS];
        *count = count.saturating_add(1);
        let weight = count.div_ceil(ALWAYS_PICKED).next_power_of_two();
        if fastrand::u32(..weight) == 0 { weight } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_of_a_busy_fingerprints_events_are_picked_and_they_stand_for_all() {
        fastrand::seed(1);
        let ja4 = "t13d1516h2_8daaf6152771_e5627efa2ab1".parse().unwrap();
        let mut thinning = Thinning::default();
        let weights: Vec<_> = (0..500_000).map(|_| thinning.pick(ja4, false, Timestamp::default())).collect();
        assert!(weights[..2048].iter().all(|weight| *weight == 1));
        assert!(weights.iter().filter(|weight| **weight > 0).count() < 11_000);
        assert!(weights.iter().sum::<u32>().abs_diff(500_000) < 25_000);
        assert_eq!(thinning.pick(ja4, false, Timestamp::from_millis(60_000)), 1);
    }
}
