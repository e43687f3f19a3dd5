//! Whether the origin suffers, and how much it can carry.

use std::time::Duration;

use whorl_schemas::Timestamp;

use crate::bucket::Bucket;
use crate::counts::{Counts, Spans};
use crate::group::Group;

const MIN_BAD_ANSWERS: u64 = 5;
/// The share of its capacity that the origin is given, and the share while it works off its backlog.
const UTILISATION: f64 = 0.6;
const UTILISATION_WHILE_SUFFERING: f64 = 0.25;
const MIN_PER_SECOND: f64 = 0.5;
/// Long enough for the short span to show what the last change did.
const SETTLING: Duration = Duration::from_secs(15);
/// Spared requests must overload the origin for this long, so that a raid on pages is dealt with first.
const THROTTLE_DELAY: Duration = Duration::from_secs(10);
const THROTTLE_HOLD: Duration = Duration::from_secs(30);

/// One origin, as all edges see it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin {
    pub(crate) all: Spans,
    pub(crate) suffers: bool,
    /// In requests a second, if the owner has stated it.
    pub(crate) stated_capacity: Option<f64>,
}

impl Origin {
    pub(crate) fn of(groups: &[&mut Group], stated_capacity: Option<f64>) -> Self {
        let all: Spans = groups.iter().map(|group| group.spans()).sum();
        // Quick assets must not hide slow pages, and one slow page in thousands is no overload.
        let ailing = groups.iter().map(|group| group.spans()).filter(|spans| spans.short.is_slow_or_failing());
        let ailing = ailing.sum::<Spans>().short;
        let is_slow = ailing.slow >= MIN_BAD_ANSWERS && ailing.answer_ms * 2 >= all.short.answer_ms;
        let is_failing = ailing.errors >= MIN_BAD_ANSWERS && ailing.errors * 10 >= all.short.answers;
        let is_over_capacity = stated_capacity.is_some_and(|it| Spans::per_second(all.short.requests) > it);
        Self { all, suffers: is_slow || is_failing || is_over_capacity, stated_capacity }
    }

    pub(crate) fn suffers_from_pages(&self) -> bool {
        self.suffers && self.all.short.spared_work_ms * 3 < self.all.short.work_ms * 2
    }

    fn suffers_from_spared(&self) -> bool {
        self.suffers && self.all.short.spared_work_ms * 2 > self.all.short.work_ms
    }
}

/// Lets requests through at a rate that the origin can carry.
#[derive(Debug)]
pub(crate) struct Pacer {
    /// In requests a second. An origin that is overloaded serves at its capacity, so that is measured as this starts.
    pub(crate) capacity: f64,
    adjusted: Timestamp,
    /// This edge's part.
    per_second: f64,
    bucket: Bucket,
}

/// What a pacer is told each second, in requests of the short span.
pub(crate) struct Flow {
    pub(crate) sent: u64,
    pub(crate) served: u64,
    pub(crate) refused: u64,
    /// This edge's share of those that were sent or refused.
    pub(crate) own_share: f64,
    /// This edge's requests a second that go first, and take no token.
    pub(crate) reserved_per_second: f64,
}

impl Pacer {
    pub(crate) fn new(origin: &Origin, served: u64, now: Timestamp) -> Self {
        let capacity = origin.stated_capacity.unwrap_or(Spans::per_second(served)).max(MIN_PER_SECOND);
        Self { capacity, adjusted: now, per_second: MIN_PER_SECOND, bucket: Bucket::default() }
    }

    pub(crate) fn adjust(&mut self, origin: &Origin, flow: &Flow, now: Timestamp) {
        let short = &origin.all.short;
        let has_backlog = flow.served * 10 > flow.sent * 13;
        let is_near_usual = short.answer_ms * 10 <= short.usual_ms * 13 + short.answers * 100;
        if origin.stated_capacity.is_some() {
            // The owner knows best.
        } else if origin.suffers && !has_backlog && now.since(self.adjusted) >= SETTLING {
            self.capacity = (self.capacity * 0.6).max(MIN_PER_SECOND);
            self.adjusted = now;
        } else if has_backlog {
            self.adjusted = now;
        } else if !origin.suffers && flow.refused > 0 {
            // The measurement may have been low, so look for more, slowly, and back off as answers begin to lag.
            self.capacity *= if is_near_usual && short.errors == 0 { 1.001 } else { 0.995 };
        }
        let utilisation = if origin.suffers { UTILISATION_WHILE_SUFFERING } else { UTILISATION };
        let rate = self.capacity * utilisation * flow.own_share - flow.reserved_per_second;
        self.per_second = rate.max(MIN_PER_SECOND * flow.own_share);
    }

    /// The more `seniority`, from 0 to 1, the further into the bucket a request may reach.
    pub(crate) fn admit(&mut self, seniority: f64, now: Timestamp) -> bool {
        let size = 1.0 + (self.per_second / 10.0).max(0.5) * (1.0 + 4.0 * seniority);
        self.bucket.take(self.per_second, size, now)
    }
}

/// Holds back spared requests while they overload the origin.
#[derive(Debug, Default)]
pub(crate) struct Throttle {
    overloaded_since: Option<Timestamp>,
    last_needed: Timestamp,
    pub(crate) pacer: Option<Pacer>,
}

impl Throttle {
    pub(crate) fn advance(&mut self, groups: &mut [&mut Group], origin: &Origin, now: Timestamp) {
        let all = origin.all.short;
        self.overloaded_since = origin.suffers_from_spared().then(|| self.overloaded_since.unwrap_or(now));
        let is_overloaded = self.overloaded_since.is_some_and(|since| now.since(since) >= THROTTLE_DELAY);
        if is_overloaded || all.throttled > 0 {
            self.last_needed = now;
        }
        if is_overloaded {
            self.pacer.get_or_insert_with(|| Pacer::new(origin, all.served_spared, now));
            let heaviest = groups.iter().map(|group| group.spans().short.spared_work_ms).max().unwrap_or(0);
            for group in groups.iter_mut() {
                group.is_overloading |= group.spans().short.spared_work_ms * 4 > heaviest;
            }
        } else if now.since(self.last_needed) >= THROTTLE_HOLD {
            self.pacer = None;
            groups.iter_mut().for_each(|group| group.is_overloading = false);
        }
        if let Some(pacer) = &mut self.pacer {
            let overloading = || groups.iter().filter(|group| group.is_overloading);
            let held = overloading().map(|group| group.spans()).sum::<Spans>().short;
            let own = overloading().map(|group| group.own).sum::<Spans>().short;
            let own_share = share_of(&own, &held, |counts| counts.requests + counts.throttled);
            let flow = Flow {
                sent: held.requests,
                served: held.served_spared,
                refused: held.throttled,
                own_share,
                reserved_per_second: 0.0,
            };
            pacer.adjust(origin, &flow, now);
        }
    }
}

/// An edge that has seen none of the demand still needs a little room.
pub(crate) fn share_of(own: &Counts, all: &Counts, demand: impl Fn(&Counts) -> u64) -> f64 {
    (demand(own) + 1) as f64 / (demand(all) + 1) as f64
}
