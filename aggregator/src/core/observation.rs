use serde::{Deserialize, Serialize};

use super::ValueHash;

/// What one event adds to one key. Its dimension says what each place means.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// The values whose distinct numbers are counted.
    pub values: [Option<ValueHash>; 3],
    /// What the ratios are made of.
    pub facts: [Option<bool>; 6],
    pub weight: u32,
}

/// The exact part of a slice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    pub reqs: u64,
    /// For each fact, the weight where it held.
    pub held: [u64; 6],
    /// For each fact, the weight where it was known.
    pub known: [u64; 6],
}

impl Counters {
    #[inline]
    pub fn add(&mut self, observation: &Observation) {
        let weight = u64::from(observation.weight);
        self.reqs = self.reqs.saturating_add(weight);
        for (index, fact) in observation.facts.into_iter().enumerate() {
            self.held[index] = self.held[index].saturating_add(weight * u64::from(fact == Some(true)));
            self.known[index] = self.known[index].saturating_add(weight * u64::from(fact.is_some()));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.reqs = self.reqs.saturating_add(other.reqs);
        for index in 0..self.held.len() {
            self.held[index] = self.held[index].saturating_add(other.held[index]);
            self.known[index] = self.known[index].saturating_add(other.known[index]);
        }
    }
}

/// Requests, and those of them that were answered with an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    pub reqs: u64,
    pub errors: u64,
}

impl Load {
    /// The last of a fingerprint's facts.
    const ERROR: usize = 5;

    #[inline]
    pub(super) fn of_one(weight: u32, facts: &[Option<bool>; 6]) -> Self {
        Self { reqs: weight.into(), errors: u64::from(weight) * u64::from(facts[Self::ERROR] == Some(true)) }
    }

    #[inline]
    pub(super) fn of_sum(counters: &Counters) -> Self {
        Self { reqs: counters.reqs, errors: counters.held[Self::ERROR] }
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        *self = Self { reqs: self.reqs.saturating_add(other.reqs), errors: self.errors.saturating_add(other.errors) };
    }
}
