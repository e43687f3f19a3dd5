//! Compares the last few minutes with those before them.

use std::collections::BTreeMap;
use std::hash::Hash;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use whorl_schemas::span::{Minute, Span};
use whorl_schemas::{Event, Timestamp};

use crate::{Load, Weighted, Window};

/// A rise is this growth at this many standard deviations. One visit is a burst of requests, so the usual three would
/// show noise.
const RISES: [(f64, f64); 2] = [(2.0, 5.0), (1.1, 10.0)];
/// Minutes with no request are a gap in the data if the site would usually have had this many in them.
const MIN_MISSED_REQUESTS: u64 = 30;

/// The window, cut in two.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Split {
    /// The first of the recent minutes.
    pub at: Minute,
    /// The length of the part before, and of the recent one, without their gaps.
    pub minutes: [f64; 2],
}

impl Split {
    /// A hub that has had traffic for only a while compares the halves of that. `None` until there is a whole minute
    /// on each side: before that, everything would look new.
    pub fn new(window: &Window, now: Timestamp, recent_minutes: u32) -> Option<Self> {
        let span = window.span();
        let loads = window.loads();
        let first = *loads.first_key_value()?.0;
        // Traffic began somewhere in its first minute, which therefore says nothing about its rate.
        let whole_from = if first > span.oldest { first.0 + 1 } else { first.0 };
        let length = (span.newest.0 + 1).checked_sub(whole_from).filter(|length| *length >= 3)?;
        let at = Minute(span.newest.0 + 1 - recent_minutes.min(length.div_ceil(2)).max(2));
        let gaps = gaps(&loads);
        let is_missing = |minute: u32| {
            (span.oldest.0..first.0).contains(&minute) || gaps.iter().any(|gap| gap.contains(Minute(minute)))
        };
        let reqs = |minute: u32| loads.get(&Minute(minute)).map_or(0.0, |load| load.reqs as f64);
        // Data began or ended somewhere in a minute beside a missing one. Its other neighbour tells about where.
        let share_with_data = |minute: u32| match (is_missing(minute.saturating_sub(1)), is_missing(minute + 1)) {
            _ if is_missing(minute) => 0.0,
            (true, _) => (reqs(minute) / reqs(minute + 1).max(1.0)).min(1.0),
            (_, true) => (reqs(minute) / reqs(minute.saturating_sub(1)).max(1.0)).min(1.0),
            _ => 1.0,
        };
        let before: f64 = (first.0..at.0).map(share_with_data).sum();
        let elapsed = (now.since(at.start()).as_secs_f64() / 60.0).min(f64::from(span.newest.0 + 1 - at.0));
        let missed: f64 = (at.0..span.newest.0).map(|minute| 1.0 - share_with_data(minute)).sum();
        (before >= 1.0).then_some(Self { at, minutes: [before, (elapsed - missed).max(1.0)] })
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
                sums.entry(key).or_default()[self.side(event)].add_sample(*weight);
            }
        }
        let mut rises: Vec<_> = sums.into_iter().filter_map(|(key, sums)| Some((key, self.rise(sums)?))).collect();
        rises.sort_by(|a, b| b.1.extra().total_cmp(&a.1.extra()).then(a.0.cmp(&b.0)));
        rises
    }
}

/// The runs of minutes in which a site that is otherwise busy has no request, as when the hub or a shipper was down.
pub fn gaps(loads: &BTreeMap<Minute, Load>) -> Vec<Span> {
    let mut earlier = Vec::new();
    let mut gaps = Vec::new();
    for ((last, load), next) in loads.iter().zip(loads.keys().skip(1)) {
        earlier.insert(earlier.partition_point(|reqs| *reqs < load.reqs), load.reqs);
        let median = earlier[(earlier.len() - 1) / 2];
        if median.saturating_mul((next.0 - last.0 - 1).into()) >= MIN_MISSED_REQUESTS {
            gaps.push(Span { oldest: Minute(last.0 + 1), newest: Minute(next.0 - 1) });
        }
    }
    gaps
}

/// Requests that are taken to arrive independently.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum {
    total: f64,
    variance: f64,
}

impl Sum {
    pub fn add_sample(&mut self, weight: f64) {
        self.total += weight;
        self.variance += weight * weight;
    }
}

impl From<u64> for Sum {
    fn from(count: u64) -> Self {
        Self { total: count as f64, variance: count as f64 }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rise {
    pub before_per_minute: f64,
    pub now_per_minute: f64,
}

impl Rise {
    pub fn extra(&self) -> f64 {
        self.now_per_minute - self.before_per_minute
    }
}
