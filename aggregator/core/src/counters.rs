//! The exact part of a tally.

use serde::{Deserialize, Serialize};

use crate::sighting::{Count, Facts};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    pub reqs: u64,
    /// For each fact, the weight where it held.
    pub held: [u64; 6],
    /// For each fact, the weight where it was known.
    pub known: [u64; 6],
}

impl Counters {
    /// Intake's limit on a weight keeps the sums far from wrapping.
    #[inline(always)]
    pub(crate) fn add(&mut self, Count { facts, weight, .. }: Count) {
        self.reqs = self.reqs.wrapping_add(weight);
        for fact in 0..self.held.len() {
            self.held[fact] = self.held[fact].wrapping_add(weight & facts.held(fact).wrapping_neg());
            self.known[fact] = self.known[fact].wrapping_add(weight & facts.known(fact).wrapping_neg());
        }
    }

    #[inline]
    pub(crate) fn subtract(&mut self, count: Count) {
        self.add(Count { weight: count.weight.wrapping_neg(), ..count });
    }
}

/// Requests, and those of them that were answered with an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Load {
    pub reqs: u64,
    pub errors: u64,
}

impl Load {
    #[inline]
    pub(crate) fn of(count: Count) -> Self {
        Self { reqs: count.weight, errors: count.weight * count.facts.held(Facts::ERROR) }
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        *self = Self { reqs: self.reqs.saturating_add(other.reqs), errors: self.errors.saturating_add(other.errors) };
    }
}
