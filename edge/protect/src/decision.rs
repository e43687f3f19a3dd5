//! What is done with one request, once the owner's rules have let it pass.

use std::sync::Arc;
use std::time::Duration;

use whorl_schemas::{Action, Level, ProtectMode, Request};
use whorl_scorer::Verdict;

use crate::raid::Cause;
use crate::shape::{OTHER_PAGES, is_always_spared};
use crate::visit::{Audience, Forwarded, Mitigation, Traffic, Visit};
use crate::{Protection, Subject};

/// How old a pass may be.
const PASS_LIFETIME: Duration = Duration::from_secs(86_400);
/// The protected pages that all tools together may have from a site: at once, and then each second.
const ALLOWANCE: f64 = 10.0;
const ALLOWANCE_PER_SECOND: f64 = 1.0 / 20.0;
/// After this long in the queue, a visitor is ahead of all who came later.
const FULL_SENIORITY: Duration = Duration::from_secs(12);

impl Protection {
    /// The mode for one request.
    pub fn mode_for(&self, verdict: &Verdict<'_>) -> ProtectMode {
        self.mode(verdict.decision().protect, verdict.protect_switch())
    }

    /// Counts the request, and puts any refusal into the verdict. In a dry run the mitigation is always to forward.
    pub fn decide(&mut self, visit: &mut Visit, request: &Request<'_>, verdict: &mut Verdict<'_>) -> Mitigation {
        match verdict.action() {
            Action::Allow | Action::Log => {}
            Action::Challenge => {
                self.rules.challenged(verdict.rule().unwrap_or_default(), &self.sites, visit.now);
                return Mitigation::Forward;
            }
            _ => return Mitigation::Forward,
        }
        let is_allowed = verdict.action() == Action::Allow && verdict.rule().is_some();
        let is_exempt = is_allowed
            || verdict.is_verified_bot()
            || request.method == Some("OPTIONS")
            || request.path.is_some_and(is_always_spared);
        let is_visitors = visit.is_browser && (visit.pass.is_some() || self.is_follower(visit));
        let traffic = match visit.audience {
            _ if is_exempt => Traffic::Exempt,
            Audience::Browser if visit.is_page => Traffic::Page,
            _ if is_visitors && !visit.is_page => Traffic::Exempt,
            _ => Traffic::Spared,
        };
        let is_rare = visit.is_page && self.clients.is_rare(visit.url, visit.now);
        let mut forwarded = Forwarded { traffic, is_rare, took_allowance: false, is_alone: self.at_origin == 0 };
        if traffic == Traffic::Spared && visit.is_page && is_rare && !is_visitors {
            self.count_tool_page(visit);
        }

        let mode = self.mode_for(verdict);
        if mode != ProtectMode::Off && visit.evidence.level.is_some() {
            self.enforced_at = visit.now;
        }
        let is_left_alone = traffic == Traffic::Exempt || mode == ProtectMode::Off || verdict.withheld().is_some();
        let mitigation =
            if is_left_alone { Mitigation::Forward } else { self.choose_mitigation(visit, mode, &mut forwarded) };
        match mitigation {
            Mitigation::Forward => {}
            Mitigation::Challenge(_) => verdict.overrule(Action::Challenge, None),
            _ => verdict.overrule(Action::RateLimit, mitigation.retry_after_seconds()),
        }
        if mitigation != Mitigation::Forward && !verdict.is_dry_run() {
            self.count_refusal(visit, mitigation);
            return mitigation;
        }
        if let Some(shown) =
            visit.shown.filter(|_| visit.is_page || visit.audience == Audience::Browser && !visit.is_static)
        {
            self.clients.spend_page(shown.id);
        }
        self.at_origin += 1;
        visit.forwarded = Some(forwarded);
        // One with no group of its own is counted when the answer has shown where it belongs.
        if visit.ungrouped.is_none() || visit.evidence.level.is_some() {
            self.count_forwarded(visit, forwarded);
        }
        Mitigation::Forward
    }

    /// What a challenge that has just been decided on is counted for.
    pub fn subject(visit: &Visit, verdict: &Verdict<'_>) -> Subject {
        match verdict.decision().challenge {
            Some(_) => Subject::of_rule(verdict.rule().unwrap_or_default()),
            None => Subject::of_group(&visit.host, visit.shape.as_deref().unwrap_or_default()),
        }
    }

    fn is_follower(&self, visit: &Visit) -> bool {
        self.clients.follower_since(visit.client, visit.now).is_some()
            || visit.is_static && self.clients.since_view(visit.client, visit.now).is_some()
    }

    fn choose_mitigation(&mut self, visit: &Visit, mode: ProtectMode, forwarded: &mut Forwarded) -> Mitigation {
        // A form cannot come back from a challenge, so only a raid is reason enough to refuse one.
        let least = (mode == ProtectMode::Always && !visit.is_post).then_some(Level::Check);
        match visit.evidence.level.max(least).filter(|_| visit.is_page) {
            Some(level) if self.is_cleared(visit, level) => self.queue(visit, level),
            Some(Level::Ration) if forwarded.traffic == Traffic::Page => Mitigation::Forward,
            // The browser drops a refused prefetch, and asks again if the page is wanted.
            Some(_) if visit.is_prefetch => Mitigation::Ration,
            Some(level) if forwarded.traffic == Traffic::Page => Mitigation::Challenge(level.min(Level::Proof)),
            Some(_) => {
                let site = self.sites.by_host.get_mut(&visit.host);
                forwarded.took_allowance =
                    site.is_some_and(|site| site.allowance.take(ALLOWANCE_PER_SECOND, ALLOWANCE, visit.now));
                if forwarded.took_allowance { Mitigation::Forward } else { Mitigation::Ration }
            }
            None if forwarded.traffic == Traffic::Spared && self.is_throttled(visit) => Mitigation::Throttle,
            None => Mitigation::Forward,
        }
    }

    fn is_cleared(&self, visit: &Visit, level: Level) -> bool {
        if visit
            .pass
            .is_some_and(|pass| pass.level >= level.min(Level::Proof) && visit.now.since(pass.issued) < PASS_LIFETIME)
        {
            return true;
        }
        // Whoever has followed through is no newcomer, unless the swarm follows through as well.
        let raid = self.sites.by_host.get(self.sites.raider(&visit.host)).and_then(|site| site.raid.as_ref());
        let spares_followers = visit.evidence.level.is_some() && raid.is_some_and(|raid| raid.cause <= Cause::Strays);
        level <= Level::Check && spares_followers && self.clients.follower_since(visit.client, visit.now).is_some()
    }

    fn queue(&mut self, visit: &Visit, level: Level) -> Mitigation {
        let raider = self.sites.raider(&visit.host);
        let queue = self.sites.by_host.get_mut(raider).and_then(|site| site.raid.as_mut()?.queue.as_mut());
        let Some((queue, shown)) = queue.zip(visit.shown).filter(|_| level == Level::Queue) else {
            return Mitigation::Forward;
        };
        let follower_since = self.clients.follower_since(visit.client, visit.now);
        if shown.since < queue.known_before || follower_since.is_some_and(|since| since < queue.known_before) {
            queue.known_pages += 1;
            return Mitigation::Forward;
        }
        if !self.clients.may_try_queue(shown.id, visit.now) {
            return Mitigation::Queue;
        }
        let seniority = visit.now.since(shown.since).div_duration_f64(FULL_SENIORITY).min(1.0);
        if queue.pacer.admit(seniority, visit.now) {
            return Mitigation::Forward;
        }
        self.clients.turned_away(shown.id, visit.now);
        Mitigation::Queue
    }

    fn is_throttled(&mut self, visit: &Visit) -> bool {
        let is_overloading = self.group_of(visit).is_some_and(|group| group.is_overloading);
        let pacer = self.sites.by_host.get_mut(&visit.host).and_then(|site| site.throttle.pacer.as_mut());
        is_overloading && pacer.is_some_and(|pacer| !pacer.admit(1.0, visit.now))
    }

    fn count_tool_page(&mut self, visit: &Visit) {
        if self.clients.may_count(visit.client, visit.now)
            && let Some(group) = self.group_of(visit)
        {
            group.fresh.tool_pages += 1;
            group.fresh.rare_strays += 1;
        }
    }

    fn count_refusal(&mut self, visit: &mut Visit, mitigation: Mitigation) {
        if visit.shape.is_none() {
            visit.shape = self.sites.add_group(&visit.host, OTHER_PAGES, visit.now);
        }
        let is_challenge = matches!(mitigation, Mitigation::Challenge(_));
        let is_newcomers = is_challenge && self.clients.may_count(visit.client, visit.now);
        let Some(shape) = &visit.shape else { return };
        let Some(group) = self.sites.group(&visit.host, shape) else { return };
        group.fresh.challenged += u64::from(is_challenge);
        group.fresh.challenged_newcomers += u64::from(is_newcomers);
        group.fresh.queued += u64::from(mitigation == Mitigation::Queue);
        group.fresh.rationed += u64::from(mitigation == Mitigation::Ration);
        group.fresh.throttled += u64::from(mitigation == Mitigation::Throttle);
        if is_challenge {
            let subject = Subject::of_group(&visit.host, shape);
            self.challenged.entry(subject).or_insert_with(|| (Arc::clone(&visit.host), Arc::clone(shape)));
        }
    }

    pub(crate) fn count_forwarded(&mut self, visit: &Visit, forwarded: Forwarded) {
        let is_blind = self.config.is_blind;
        let Some(group) = self.group_of(visit) else { return };
        let is_asset = visit.is_static && !visit.is_page;
        let work_ms = if is_blind && is_asset { 0 } else { group.work_ms() };
        group.fresh.requests += u64::from(!is_asset);
        group.fresh.work_ms += work_ms;
        if forwarded.traffic == Traffic::Page {
            group.fresh.admitted += 1;
            group.fresh.admitted_rare += u64::from(forwarded.is_rare);
        } else if forwarded.traffic == Traffic::Spared {
            group.fresh.spared_work_ms += work_ms;
        }
    }
}
