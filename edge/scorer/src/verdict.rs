use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};
use whorl_attack::Attack;
use whorl_rules::{Decision, Facts, PendingLimits, Reply};
use whorl_schemas::{Action, Event, ProtectMode, Request, Signals, Timestamp};

use crate::bots::Bot;
use crate::detection::{Finding, Findings};
use crate::features::Features;
use crate::model::MAX_SHADOWS;
use crate::setup::Setup;
use crate::{BotCategory, Source};

/// What a [`Scorer`](crate::Scorer) makes of a request. It serializes to the JSON that `whorl score` prints.
#[derive(Clone, Copy)]
pub struct Verdict<'a> {
    pub(crate) score: Option<u8>,
    pub(crate) attack: Attack,
    pub(crate) findings: Findings,
    pub(crate) bot: Option<&'a Bot>,
    pub(crate) category: Option<BotCategory>,
    pub(crate) signals: Option<Signals>,
    pub(crate) features: Features,
    pub(crate) shadow_scores: [Option<u8>; MAX_SHADOWS],
    pub(crate) setup: &'a Setup,
    /// The setup's, or those of the request's site.
    pub(crate) rules: &'a whorl_rules::Rules,
    pub(crate) sites_protect: Option<ProtectMode>,
    pub(crate) decision: Decision,
    pub(crate) solved_challenge: bool,
    pub(crate) is_dry_run: bool,
    pub(crate) is_by_protection: bool,
}

/// Stands for a rule's name where protection against swarms decided.
pub const PROTECTION_RULE: &str = "protection";

impl<'a> Verdict<'a> {
    /// 1 if a heuristic is certain, 2–29 for likely automated, 30–50 for not clear, and 51–99 for likely human. `None`
    /// if it was not computed.
    pub fn score(&self) -> Option<u8> {
        self.score
    }

    /// Where the score comes from: `heuristics`, `verified_bot`, `model` or `not_computed`.
    pub fn source(&self) -> &'static str {
        self.source_kind().name()
    }

    /// [`Self::source`] as an enum.
    pub fn source_kind(&self) -> Source {
        match self.score {
            None => Source::NotComputed,
            Some(_) if self.is_verified_bot() => Source::VerifiedBot,
            Some(_) if self.findings.score().is_some() => Source::Heuristics,
            Some(_) => Source::Model,
        }
    }

    /// False if nothing is known of the client: no heuristic fired, it has no pass, and the snapshot has not seen its
    /// address or its network. Its score then does not say that it is a person.
    pub fn has_evidence(&self) -> bool {
        self.score.is_some() && !self.findings.has(Finding::NoEvidence)
    }

    /// How much what it asks for looks like an attack.
    pub fn attack(&self) -> Attack {
        self.attack
    }

    /// The ids of the heuristics that flagged it.
    pub fn detections(&self) -> impl Iterator<Item = u32> + use<> {
        self.findings.ids()
    }

    /// A sentence for each detection, and for whatever the scorer lacked.
    pub fn reasons(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.findings.sentences()
    }

    /// Whether it comes from a known bot's own address, or has its signature.
    pub fn is_verified_bot(&self) -> bool {
        self.findings.has(Finding::Verified)
    }

    /// The kind of crawler that it claims to be, verified or not, such as `ai_crawler`.
    pub fn bot_category(&self) -> Option<&'static str> {
        self.category.map(BotCategory::name)
    }

    /// [`Self::bot_category`] as an enum.
    pub fn category_kind(&self) -> Option<BotCategory> {
        self.category
    }

    /// The known bot that it claims to be, verified or not, such as `GPTBot`.
    pub fn bot_name(&self) -> Option<&'a str> {
        self.bot.map(|bot| &*bot.name)
    }

    /// What the rules say is to be done.
    pub fn action(&self) -> Action {
        self.withheld().map_or(self.decision.action, |_| Action::Log)
    }

    /// The name of [`Self::action`], or `redirect` or `respond` for a block by such a rule.
    #[doc(hidden)]
    pub fn action_name(&self) -> &'static str {
        if self.withheld().is_some() { Action::Log.name() } else { self.decided_name() }
    }

    /// [`Self::action_name`] as it would be if this were no dry run.
    #[doc(hidden)]
    pub fn decided_name(&self) -> &'static str {
        self.reply_kind().map_or(self.decision.action.name(), |(name, _)| name)
    }

    /// What to send in place of a block page, if a `redirect` or a `respond` rule decided. A dry run has none.
    pub fn reply(&self, request: &Request<'_>) -> Option<Reply<'a>> {
        self.reply_kind().filter(|_| !self.is_dry_run)?;
        let now = request.ts.unwrap_or_else(Timestamp::now);
        let rules = &self.rules;
        self.with_facts(request, |facts| rules.reply_with(&self.decision, facts, self.attack.later_scores(), now))
    }

    fn reply_kind(&self) -> Option<(&'static str, u16)> {
        self.rules.reply_kind(&self.decision)
    }

    /// In a dry run, the refusal that `log` stands for.
    pub fn withheld(&self) -> Option<Action> {
        Some(self.decision.action).filter(|action| self.is_dry_run && action.is_refusal())
    }

    /// The name of the rule that says so.
    pub fn rule(&self) -> Option<&'a str> {
        if self.is_by_protection {
            return Some(PROTECTION_RULE);
        }
        self.decision.rule.map(|rule| self.rules.name(rule))
    }

    /// What the rules made of it, whether or not this is a dry run.
    #[doc(hidden)]
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// The hub's switch for protection, if it is set.
    #[doc(hidden)]
    pub fn protect_switch(&self) -> Option<ProtectMode> {
        self.setup.protect
    }

    #[doc(hidden)]
    pub fn is_dry_run(&self) -> bool {
        self.is_dry_run
    }

    /// Takes on what protection decided, after the rules had let the request pass.
    #[doc(hidden)]
    pub fn overrule(&mut self, action: Action, retry_after_seconds: Option<u32>) {
        self.decision.action = action;
        self.decision.retry_after_seconds = retry_after_seconds;
        self.is_by_protection = true;
    }

    /// For a rate limit, the seconds after which the client may try again.
    pub fn retry_after_seconds(&self) -> Option<u32> {
        self.decision.retry_after_seconds
    }

    /// The headers that rules set for the origin. One with no value is to be removed.
    pub fn header_changes(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.rules.header_changes(&self.decision).filter(|_| !self.is_dry_run)
    }

    /// Its fingerprint's signals, if the snapshot has them.
    pub fn signals(&self) -> Option<&Signals> {
        self.signals.as_ref()
    }

    /// The rate limits that are to be told the origin's status. It borrows nothing, so it can wait for the response.
    pub fn pending_limits(&self, request: &Request<'_>) -> PendingLimits {
        let now = request.ts.unwrap_or_else(Timestamp::now);
        self.with_facts(request, |facts| self.rules.pending_limits_with(facts, self.attack.later_scores(), now))
    }

    /// Another name for [`Self::pending_limits`].
    pub fn awaiting(&self, request: &Request<'_>) -> PendingLimits {
        self.pending_limits(request)
    }

    /// Adds itself to the request's event, for the hub. Only the heuristics feed the signals: a model that was fed its
    /// own scores would come to agree with itself.
    pub fn record_in(&self, event: &mut Event<'_>) {
        event.heuristic = Some(self.is_by_heuristics());
        let mut json = Vec::with_capacity(1024);
        let recorded = Recorded { verdict: self, is_for_training: event.sample_weight > 0 };
        let written = serde_json::to_writer(&mut json, &recorded).ok();
        event.verdict = written.and_then(|()| String::from_utf8(json).ok()).map(Into::into);
    }

    /// What an event's `heuristic` says.
    #[doc(hidden)]
    pub fn is_by_heuristics(&self) -> bool {
        self.findings.score().is_some()
    }

    pub(crate) fn with_facts<T>(&self, request: &Request<'_>, read: impl FnOnce(&Facts<'_>) -> T) -> T {
        let mut ids = [0; Findings::MAX_DETECTIONS];
        let count = ids.iter_mut().zip(self.findings.ids()).map(|(place, id)| *place = id).count();
        read(&Facts {
            request: *request,
            score: self.score,
            verified_bot: self.is_verified_bot(),
            bot_category: self.bot_category().filter(|_| self.is_verified_bot()),
            claimed_category: self.bot_category(),
            bot_name: self.bot_name(),
            static_resource: request.is_for_static_resource(),
            detection_ids: &ids[..count],
            attack_scores: Some([self.attack.score(), self.attack.sqli(), self.attack.xss(), self.attack.rce()]),
            attack_class: Some(self.attack.class()),
            is_truncated: self.attack.truncated(),
            signals: self.signals(),
        })
    }

    fn serialize_outcome<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        map.serialize_entry("score", &self.score)?;
        map.serialize_entry("source", self.source())?;
        map.serialize_entry("evidence", &self.has_evidence())?;
        map.serialize_entry("action", &self.action())?;
        map.serialize_entry("rule", &self.rule())?;
        map.serialize_entry("detections", &List(self.findings.ids()))?;
        map.serialize_entry("verified_bot", &self.is_verified_bot())?;
        map.serialize_entry("bot_category", &self.bot_category())?;
        self.bot.iter().try_for_each(|bot| map.serialize_entry("bot_name", &bot.name))?;
        if let Some((name, status)) = self.reply_kind() {
            map.serialize_entry("reply", name)?;
            map.serialize_entry("reply_status", &status)?;
        }
        self.withheld().iter().try_for_each(|action| map.serialize_entry("withheld", action))
    }
}

impl fmt::Debug for Verdict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Serialize for Verdict<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.serialize_outcome(&mut map)?;
        map.serialize_entry("reasons", &List(self.findings.sentences()))?;
        map.serialize_entry("attack", &self.attack)?;
        map.serialize_entry("signals", &self.signals)?;
        map.end()
    }
}

/// A verdict as an event carries it.
struct Recorded<'a> {
    verdict: &'a Verdict<'a>,
    /// Only an event that may be sampled needs the features, which are most of the bytes.
    is_for_training: bool,
}

impl Serialize for Recorded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let verdict = self.verdict;
        let mut map = serializer.serialize_map(None)?;
        verdict.serialize_outcome(&mut map)?;
        map.serialize_entry("attack_score", &verdict.attack.score())?;
        verdict.attack.flagged().iter().try_for_each(|flagged| map.serialize_entry("attack_flagged", flagged))?;
        if verdict.solved_challenge {
            map.serialize_entry("solved_challenge", &true)?;
        }
        if verdict.shadow_scores[0].is_some() {
            let names = verdict.setup.shadows.iter().map(|shadow| &shadow.name);
            map.serialize_entry("shadows", &List(names.zip(verdict.shadow_scores)))?;
        }
        if self.is_for_training {
            map.serialize_entry("features", &verdict.features)?;
        }
        map.end()
    }
}

struct List<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for List<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}
