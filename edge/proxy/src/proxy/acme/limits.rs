//! When the next order may be placed, within Let's Encrypt's limits. It does no I/O and is told the time.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use whorl_schemas::Timestamp;

use super::{AcmeChallenge, after};

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(86_400);
const WEEK: Duration = Duration::from_secs(7 * 86_400);

/// An order is given up after this long. Until then no other process places the same one.
pub(super) const ORDER_TIMEOUT: Duration = MINUTE.saturating_mul(3);
/// After each failure in a row. A name may fail 5 times at once, and then once in 12 minutes. It is paused after 1,152
/// failures in a row, of which one is forgiven each day. The first pause is short, since the other challenge comes next.
const PAUSES: [Duration; 8] = [
    Duration::from_secs(5),
    MINUTE.saturating_mul(5),
    AWAITED_PAUSE,
    HOUR,
    HOUR.saturating_mul(2),
    HOUR.saturating_mul(4),
    HOUR.saturating_mul(8),
    DAY,
];
/// A visitor who finds no certificate shows that the name now leads here, so a longer pause is cut to this.
const AWAITED_PAUSE: Duration = MINUTE.saturating_mul(20);
/// Anyone can be such a visitor, so after this many failures the pauses are no longer cut.
const MAX_HURRIED_FAILURES: u32 = 500;
/// The same set of names gets 5 certificates in a week. One is left for the operator.
const MAX_DUPLICATES: usize = 4;
/// An account may place 300 orders at once, and then one in 36 s.
const ORDER_BURST: u32 = 250;
const ORDER_INTERVAL: Duration = Duration::from_secs(40);
const FIRST_OUTAGE_PAUSE: Duration = Duration::from_secs(5);
const MAX_OUTAGE_PAUSE: Duration = MINUTE.saturating_mul(15);
/// No limit takes longer than this to refill.
pub(super) const MAX_RETRY_AFTER: Duration = WEEK;

/// The orders for one set of names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Attempts {
    /// Of two copies, the one that changed later holds.
    pub(super) changed: Timestamp,
    /// In a row. An order counts from its start, so one that a crash cut off counts too.
    pub(super) failures: u32,
    /// In a row, of the orders that have ended, with those that never reached the authority.
    pub(super) errors: u32,
    pub(super) trouble: Option<String>,
    /// The one to use next.
    pub(super) challenge: Option<AcmeChallenge>,
    last: Timestamp,
    held_until: Timestamp,
    issued: Vec<Timestamp>,
}

/// The orders of one account.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Budget {
    /// When the whole burst will be available again.
    refilled_at: Timestamp,
    held_until: Timestamp,
    /// In a row.
    outages: u32,
}

impl Attempts {
    pub(super) fn allowed_at(&self, is_awaited: bool) -> Timestamp {
        let step = (self.failures as usize).min(PAUSES.len()).checked_sub(1);
        let mut pause = step.map_or(Duration::ZERO, |step| PAUSES[step]);
        if is_awaited && self.failures < MAX_HURRIED_FAILURES {
            pause = pause.min(AWAITED_PAUSE);
        }
        after(self.last, pause).max(self.held_until)
    }

    pub(super) fn begin(&mut self, now: Timestamp) {
        self.failures = self.failures.saturating_add(1);
        self.last = now;
        self.hold(ORDER_TIMEOUT, now);
    }

    pub(super) fn fail(&mut self, cause: String, retry_after: Duration, now: Timestamp) {
        self.last = now;
        self.note_error(cause, retry_after, now);
    }

    /// For an order that the authority never judged. `before` is from before [`Self::begin`].
    pub(super) fn call_off(&mut self, before: &Self, cause: String, retry_after: Duration, now: Timestamp) {
        self.failures = before.failures;
        self.last = before.last;
        self.note_error(cause, retry_after, now);
    }

    /// A private authority's certificates may last only hours. Their duplicates are counted over a lifetime, not a week.
    pub(super) fn succeed(&mut self, lifetime: Duration, now: Timestamp) {
        self.failures = 0;
        self.errors = 0;
        self.trouble = None;
        self.issued.insert(0, now);
        self.issued.truncate(MAX_DUPLICATES);
        let oldest = self.issued.get(MAX_DUPLICATES - 1);
        self.hold(oldest.map_or(Duration::ZERO, |oldest| after(*oldest, lifetime.min(WEEK)).since(now)), now);
    }

    fn note_error(&mut self, cause: String, pause: Duration, now: Timestamp) {
        self.errors = self.errors.saturating_add(1);
        self.trouble = Some(cause);
        self.hold(pause, now);
    }

    fn hold(&mut self, pause: Duration, now: Timestamp) {
        self.held_until = after(now, pause);
        // Another edge's clock may be ahead of this one's.
        self.changed = now.max(after(self.changed, Duration::from_millis(1)));
    }
}

impl Budget {
    pub(super) fn allowed_at(&self) -> Timestamp {
        self.refilled_at.minus(ORDER_INTERVAL * (ORDER_BURST - 1)).max(self.held_until)
    }

    /// Whether the authority is to be left alone altogether.
    pub(super) fn is_held(&self, now: Timestamp) -> bool {
        now < self.held_until
    }

    /// Says whether an order may be placed.
    pub(super) fn spend(&mut self, now: Timestamp) -> bool {
        let is_allowed = self.allowed_at() <= now;
        if is_allowed {
            self.refilled_at = after(self.refilled_at.max(now), ORDER_INTERVAL);
        }
        is_allowed
    }

    pub(super) fn refund(&mut self) {
        self.refilled_at = self.refilled_at.minus(ORDER_INTERVAL);
    }

    /// All certificates wait together, or a thousand sites would each find out for themselves.
    pub(super) fn note_outage(&mut self, retry_after: Duration, now: Timestamp) {
        // Orders that were under way together met the same outage.
        if !self.is_held(now) {
            let pause = FIRST_OUTAGE_PAUSE.saturating_mul(2u32.saturating_pow(self.outages));
            self.held_until = after(now, pause.min(MAX_OUTAGE_PAUSE));
            self.outages = self.outages.saturating_add(1);
        }
        self.held_until = self.held_until.max(after(now, retry_after));
    }

    pub(super) fn note_answer(&mut self) {
        self.outages = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times of the orders in some days, if each is placed as soon as `order` allows. It returns the next time.
    fn orders(days: u32, mut order: impl FnMut(Timestamp) -> Timestamp) -> Vec<Timestamp> {
        let start = Timestamp::from_millis(1_800_000_000_000);
        let times = std::iter::successors(Some(start), |now| Some(order(*now).max(*now)));
        times.take_while(|now| now.since(start) < DAY * days).collect()
    }

    /// The authority's limits are token buckets.
    fn fits(times: &[Timestamp], capacity: u32, refill: Duration) -> bool {
        let mut full_at = Timestamp::default();
        times.iter().all(|now| {
            full_at = after(full_at.max(*now), refill);
            full_at.since(*now) <= refill * capacity
        })
    }

    #[test]
    fn a_name_that_fails_for_ten_years_is_never_limited_or_paused_even_with_visitors_and_crashes() {
        for (is_awaited, crashes) in [(false, false), (true, false), (false, true), (true, true)] {
            let mut stored = serde_json::to_vec(&Attempts::default()).unwrap();
            let times = orders(3650, |now| {
                let mut attempts: Attempts = serde_json::from_slice(&stored).unwrap();
                attempts.begin(now);
                if !crashes {
                    attempts.fail("refused".into(), Duration::ZERO, now);
                }
                stored = serde_json::to_vec(&attempts).unwrap();
                attempts.allowed_at(is_awaited)
            });
            assert!(times.len() > 3650 && fits(&times, 4, 12 * MINUTE) && fits(&times, 600, DAY));
            assert!(times.windows(6).all(|six| six[5].since(six[0]) > HOUR));
            assert_eq!(times[20].since(times[19]), if is_awaited { AWAITED_PAUSE } else { DAY });
        }
    }

    #[test]
    fn endless_renewals_stay_within_the_limit_on_duplicates_but_short_lives_are_still_renewed() {
        let renewals = |lifetime| {
            let mut attempts = Attempts::default();
            orders(70, |now| {
                attempts.begin(now);
                attempts.succeed(lifetime, now);
                attempts.allowed_at(true)
            })
        };
        assert!(fits(&renewals(90 * DAY), 5, 34 * HOUR) && fits(&renewals(160 * HOUR), 5, 34 * HOUR));
        assert!(renewals(DAY).windows(2).all(|pair| pair[1].since(pair[0]) <= DAY));
    }

    #[test]
    fn a_thousand_sites_stay_within_the_accounts_orders() {
        let mut budget = Budget::default();
        let times = orders(1, |now| {
            assert!(budget.spend(now));
            budget.allowed_at()
        });
        assert!(fits(&times, 300, Duration::from_secs(36)));
        assert!(times[249] == times[0] && times[999].since(times[0]) < 9 * HOUR);
        assert!(!budget.spend(times[times.len() - 1]));
    }

    #[test]
    fn a_visitor_does_not_shorten_the_wait_that_the_authority_asked_for() {
        let now = Timestamp::now();
        let mut attempts = Attempts::default();
        attempts.begin(now);
        attempts.fail("too many".into(), 30 * HOUR, now);
        assert_eq!(attempts.allowed_at(true).since(now), 30 * HOUR);
    }
}
