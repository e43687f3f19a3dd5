//! When the events of an analysis were.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use whorl_aggregator_core::Batch;
use whorl_schemas::Timestamp;
use whorl_schemas::span::{Minute, Span};

#[derive(Default)]
pub(crate) struct Times {
    pub(crate) newest: Option<Timestamp>,
    pub(crate) simulated: bool,
    minutes: BTreeMap<Minute, Count>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Count {
    pub(crate) events: u64,
    pub(crate) without_ja4: u64,
    /// Those that lack the key, where that is not the JA4.
    pub(crate) without_text: u64,
}

impl Times {
    pub(crate) fn count(&mut self, (minute, count): (Minute, Count)) {
        if count.events > 0 {
            *self.minutes.entry(minute).or_default() += count;
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        other.minutes.into_iter().for_each(|run| self.count(run));
        self.simulated |= other.simulated;
        self.newest = self.newest.max(other.newest);
    }

    /// The minutes of the first and the last event that had a time.
    pub(crate) fn extent(&self) -> Option<Span> {
        let mut timed = self.minutes.range(..Batch::UNTIMED).map(|(minute, _)| *minute);
        let oldest = timed.next()?;
        Some(Span { oldest, newest: timed.next_back().unwrap_or(oldest) })
    }

    pub(crate) fn sum(&self, is_wanted: impl Fn(Minute) -> bool) -> Count {
        let mut sum = Count::default();
        self.minutes.iter().filter(|(minute, _)| is_wanted(**minute)).for_each(|(_, count)| sum += *count);
        sum
    }
}

impl AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        self.events += other.events;
        self.without_ja4 += other.without_ja4;
        self.without_text += other.without_text;
    }
}
