//! Protection over requests that have already been answered, as in a log.

use std::time::Duration;

use whorl_schemas::{Request, Timestamp};
use whorl_scorer::{Scorer, Verdict};

use crate::{Answer, Mitigation, Protection, RaidReport};

/// Over a gap, each second is played until the minute's counts are gone, and then only one in this many.
const QUIET_STEP_SECONDS: u64 = 60;
const MAX_GAP_SECONDS: u64 = 1800;

#[derive(Debug)]
pub struct Replay {
    pub protection: Protection,
    /// The newest time so far, in seconds. A log's lines may be a little out of order.
    second: Option<u64>,
    ended: Vec<RaidReport>,
}

impl Replay {
    pub fn new(protection: Protection) -> Self {
        Self { protection, second: None, ended: Vec::new() }
    }

    /// The verdict, with what protection would have done. Nobody in a log passes a challenge, so a client that is
    /// challenged is taken to have passed if it goes on to fetch an asset.
    pub fn score<'s>(&mut self, scorer: &'s mut Scorer, request: &Request<'_>, status: Option<u16>) -> Verdict<'s> {
        let now = self.advance(request.ts.unwrap_or_else(Timestamp::now));
        let mut visit = self.protection.arrive(request, None, now);
        let facts = visit.facts();
        let mut request = *request;
        facts.add_to(&mut request);
        let mut verdict = scorer.score(&request);
        let mitigation = self.protection.decide(&mut visit, &request, &mut verdict);
        if matches!(mitigation, Mitigation::Challenge(_)) {
            self.protection.clients.challenged(visit.client, Protection::subject(&visit, &verdict));
            self.protection.clients.viewed(visit.client, now);
        } else if visit.is_static
            && let Some(subject) = self.protection.clients.take_challenge(visit.client)
        {
            self.protection.passed(visit.client ^ now.as_millis(), subject, Duration::ZERO);
        }
        self.protection.answered(visit, Answer { status, ..Answer::default() }, now);
        verdict
    }

    /// All so far, from the earliest.
    pub fn raids(&self) -> Vec<RaidReport> {
        let now = Timestamp::from_millis(1000 * self.second.unwrap_or(0));
        let mut raids = self.ended.clone();
        raids.extend(self.protection.raids(now).into_iter().filter(|raid| raid.ended.is_none()));
        raids.sort_by_key(|raid| raid.since);
        raids
    }

    fn advance(&mut self, time: Timestamp) -> Timestamp {
        let second = time.as_millis() / 1000;
        let last = *self.second.get_or_insert(second);
        if second.abs_diff(last) > MAX_GAP_SECONDS {
            // Another day's log, or one wrong date. Either way the time goes on from there.
            (1..=MAX_GAP_SECONDS / QUIET_STEP_SECONDS).for_each(|step| self.tick(last + step * QUIET_STEP_SECONDS));
            self.tick(second);
        } else {
            let is_played = |next: &u64| {
                next - last <= QUIET_STEP_SECONDS || next.is_multiple_of(QUIET_STEP_SECONDS) || *next == second
            };
            (last + 1..=second).filter(is_played).for_each(|next| self.tick(next));
        }
        time.max(Timestamp::from_millis(1000 * self.second.unwrap_or(second)))
    }

    fn tick(&mut self, second: u64) {
        let now = Timestamp::from_millis(1000 * second);
        self.second = Some(second);
        self.protection.tick(now);
        self.ended.extend(self.protection.sites.ended.iter().filter(|raid| raid.ended == Some(now)).cloned());
    }
}
