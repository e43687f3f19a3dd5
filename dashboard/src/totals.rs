//! What is added up of any set of requests.

use std::ops::{AddAssign, Index};

use serde::{Serialize, Serializer};
use whorl_aggregator_core::Load;
use whorl_schemas::Action;

use crate::scored::Scored;
use crate::visitor::Kind;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Totals(pub(crate) [f64; Totals::NAMES.len()]);

/// The places in [`Totals`] that follow those of the kinds.
#[derive(Clone, Copy)]
pub(crate) enum Total {
    Requests = Kind::ALL.len() as isize,
    /// With a status of 400 or above.
    Errors,
    Blocked,
    Challenged,
    Limited,
    /// Those that passed, and whose status is known.
    Answered,
    /// With a status of 500 or above.
    Failed,
    /// Those of which the origin's time is known.
    Timed,
    OriginMillis,
}

impl Totals {
    /// These are also the columns of the file of totals.
    #[rustfmt::skip]
    pub(crate) const NAMES: [&str; 14] = [
        "people", "verified", "declared", "disguised", "unknown",
        "requests", "errors", "blocked", "challenged", "limited", "answered", "failed", "timed", "origin_ms",
    ];

    pub(crate) fn of<'a>(samples: impl IntoIterator<Item = &'a Scored>) -> Self {
        let mut totals = Self::default();
        samples.into_iter().for_each(|it| totals.add_sample(it));
        totals
    }

    pub(crate) fn add_sample(&mut self, sample: &Scored) {
        let event = sample.event();
        let action = sample.outcome.action;
        let status = event.status.filter(|_| !action.is_refusal());
        let counts = [
            (Total::Requests, true),
            (Total::Errors, event.status >= Some(400)),
            (Total::Blocked, sample.outcome.is_blocked()),
            (Total::Challenged, action == Action::Challenge),
            (Total::Limited, action == Action::RateLimit),
            (Total::Answered, status.is_some()),
            (Total::Failed, status >= Some(500)),
            (Total::Timed, event.origin_ms.is_some()),
        ];
        for (total, _) in counts.into_iter().filter(|(_, holds)| *holds) {
            self.0[total as usize] += sample.weight();
        }
        self.0[sample.kind as usize] += sample.weight();
        self.0[Total::OriginMillis as usize] += sample.weight() * f64::from(event.origin_ms.unwrap_or(0));
    }

    /// With counted requests and errors in place of the estimates.
    pub(crate) fn with_exact(mut self, load: Load) -> Self {
        self.0[Total::Requests as usize] = load.reqs as f64;
        self.0[Total::Errors as usize] = load.errors as f64;
        self
    }

    pub(crate) fn load(&self) -> Load {
        Load { reqs: self[Total::Requests].round() as u64, errors: self[Total::Errors].round() as u64 }
    }

    pub(crate) fn kinds(&self) -> &[f64] {
        &self.0[..Kind::ALL.len()]
    }

    /// The requests as the samples estimate them.
    pub(crate) fn sampled(&self) -> f64 {
        self.kinds().iter().sum()
    }

    pub(crate) fn per(self, minutes: f64) -> Self {
        Self(self.0.map(|total| total / minutes))
    }
}

impl Index<Total> for Totals {
    type Output = f64;

    fn index(&self, total: Total) -> &f64 {
        &self.0[total as usize]
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, more)| *sum += more);
    }
}

impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Self::NAMES.into_iter().zip(self.0))
    }
}
