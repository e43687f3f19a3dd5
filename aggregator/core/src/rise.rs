//! Compares the last few minutes with those before them.

use std::hash::Hash;

use foldhash::HashMap;
use serde::Serialize;
use whorl_schemas::span::Minute;
use whorl_schemas::{Event, Timestamp};

use crate::{Weighted, Window};

/// A rise is this growth at this many standard deviations. One visit is a burst of requests, so the usual three would
/// show noise.
const RISES: [(f64, f64); 2] = [(2.0, 5.0), (1.1, 10.0)];

/// The window, cut in two.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    /// The first of the recent minutes.
    pub at: Minute,
    /// The length of the part before, and of the recent one.
    pub minutes: [f64; 2],
}

impl Split {
    /// A hub that has had traffic for only a while compares the halves of that. `None` until there is a whole minute
    /// on each side: before that, everything would look new.
    pub fn new(window: &Window, now: Timestamp, recent_minutes: u32) -> Option<Self> {
        let span = window.span();
        let first = *window.loads(None).first_key_value()?.0;
        // Traffic began somewhere in its first minute, which therefore says nothing about its rate.
        let whole_from = if first > span.oldest { first.0 + 1 } else { first.0 };
        let length = (span.newest.0 + 1).checked_sub(whole_from).filter(|length| *length >= 3)?;
        let at = Minute(span.newest.0 + 1 - recent_minutes.min(length.div_ceil(2)).max(2));
        let before = f64::from(at.0 - whole_from) + if first > span.oldest { first_share(window, first) } else { 0.0 };
        let recent = (now.since(at.start()).as_secs_f64() / 60.0).clamp(1.0, f64::from(span.newest.0 + 1 - at.0));
        Some(Self { at, minutes: [before, recent] })
    }

    pub fn side(&self, event: &Event<'_>) -> usize {
        usize::from(event.ts.is_some_and(|time| Minute::of(time) >= self.at))
    }

    /// `None` unless the recent sum is clearly more than the earlier one would lead one to expect.
    pub fn rise(&self, [before, recent]: [Sum; 2]) -> Option<Rise> {
        let scale = self.minutes[1] / self.minutes[0];
        let expected = before.total * scale;
        let extra = recent.total - before.total * scale;
        let deviation = (recent.variance + before.variance * scale * scale).sqrt();
        RISES
            .iter()
            .any(|(growth, deviations)| recent.total > expected * growth && extra >= deviations * deviation)
            .then(|| Rise {
                before_per_minute: before.total / self.minutes[0],
                now_per_minute: recent.total / self.minutes[1],
            })
    }

    /// The values of `key` whose sampled requests rose, the largest rise first.
    pub fn rises<'a, K: Copy + Hash + Ord>(
        &self,
        samples: impl IntoIterator<Item = &'a Weighted>,
        key: impl Fn(&'a Event<'static>) -> Option<K>,
    ) -> Vec<(K, Rise)> {
        let mut sums = HashMap::<K, [Sum; 2]>::default();
        for (event, weight) in samples {
            if let Some(key) = key(event) {
                let sum = &mut sums.entry(key).or_default()[self.side(event)];
                *sum = Sum { total: sum.total + weight, variance: sum.variance + weight * weight };
            }
        }
        let mut rises: Vec<_> = sums.into_iter().filter_map(|(key, sums)| Some((key, self.rise(sums)?))).collect();
        rises.sort_by(|a, b| b.1.extra().total_cmp(&a.1.extra()).then(a.0.cmp(&b.0)));
        rises
    }
}

/// How much of its first minute traffic seems to have run for, going by the next one.
fn first_share(window: &Window, first: Minute) -> f64 {
    let loads = window.loads(None);
    let reqs = |minute| loads.get(&minute).map_or(0.0, |load| load.reqs as f64);
    (reqs(first) / reqs(Minute(first.0 + 1)).max(1.0)).min(1.0)
}

/// Requests that are taken to arrive independently.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum {
    total: f64,
    variance: f64,
}

impl From<u64> for Sum {
    fn from(count: u64) -> Self {
        Self { total: count as f64, variance: count as f64 }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rise {
    pub before_per_minute: f64,
    pub now_per_minute: f64,
}

impl Rise {
    pub fn extra(&self) -> f64 {
        self.now_per_minute - self.before_per_minute
    }
}
