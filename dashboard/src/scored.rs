//! A request with its verdict.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Deserialize;
use whorl_aggregator_core::Weighted;
use whorl_rules::Facts;
use whorl_schemas::{Action, Event, Request, Signals};
use whorl_scorer::{Scorer, Verdict};
use whorl_snapshot::Snapshot;

use crate::visitor::{self, Kind};

/// The detection of an agent that names a known bot, from another address.
pub(crate) const IMPOSTOR: u32 = 4;
/// The lowest score of a likely human.
pub(crate) const HUMAN_SCORE: u8 = 30;

#[derive(Clone)]
pub(crate) struct Scored {
    pub(crate) sample: Weighted,
    pub(crate) outcome: Arc<Outcome>,
    pub(crate) kind: Kind,
    /// It was scored by a snapshot that did not have it yet, and will be scored once more.
    pub(crate) is_provisional: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Outcome {
    pub(crate) score: Option<u8>,
    /// An older edge does not say.
    pub(crate) evidence: Option<bool>,
    pub(crate) attack_score: Option<u8>,
    pub(crate) attack_flagged: Option<Box<Flagged>>,
    pub(crate) action: Action,
    pub(crate) withheld: Option<Action>,
    /// `redirect` or `respond`, if a block is by such a rule.
    pub(crate) reply: Option<String>,
    pub(crate) reply_status: Option<u16>,
    pub(crate) rule: Option<String>,
    pub(crate) detections: Vec<u32>,
    pub(crate) verified_bot: bool,
    pub(crate) bot_category: Option<Cow<'static, str>>,
    pub(crate) bot_name: Option<String>,
    pub(crate) solved_challenge: bool,
    pub(crate) shadows: Vec<(String, u8)>,
    /// Otherwise the request came from a log, and was scored here.
    #[serde(skip)]
    pub(crate) is_from_edge: bool,
    /// Such as "Chrome".
    #[serde(skip)]
    pub(crate) client: String,
    /// As far as this request alone tells.
    #[serde(skip)]
    pub(crate) kind: Kind,
}

/// The value that gave the attack score.
#[derive(Deserialize)]
pub(crate) struct Flagged {
    pub(crate) place: String,
    pub(crate) name: Option<String>,
}

impl Scored {
    pub(crate) fn event(&self) -> &Event<'static> {
        &self.sample.0
    }

    pub(crate) fn weight(&self) -> f64 {
        self.sample.1
    }

    pub(crate) fn looks_human(&self) -> bool {
        self.outcome.score >= Some(HUMAN_SCORE)
    }

    pub(crate) fn lacks_evidence(&self) -> bool {
        self.outcome.evidence == Some(false)
    }

    pub(crate) fn facts<'a>(&'a self, signals: Option<&'a Signals>) -> Facts<'a> {
        let request = Request::from(self.event());
        let it = &self.outcome;
        Facts {
            request,
            score: it.score,
            verified_bot: it.verified_bot,
            bot_category: it.bot_category.as_deref().filter(|_| it.verified_bot),
            claimed_category: it.bot_category.as_deref(),
            bot_name: it.bot_name.as_deref(),
            static_resource: request.is_for_static_resource(),
            detection_ids: &it.detections,
            signals,
            ..Facts::default()
        }
    }
}

impl Outcome {
    /// A redirect, or a response that is no error, turns nobody away.
    pub(crate) fn is_blocked(&self) -> bool {
        self.action == Action::Block && self.reply_status.is_none_or(|status| status >= 400)
    }

    /// The edge's verdict, or else the scorer's.
    pub(crate) fn of(event: &Event<'_>, scorer: &mut Scorer, snapshot: &Snapshot) -> Self {
        let recorded = event.verdict.as_deref().and_then(|json| serde_json::from_str(json).ok());
        let mut outcome = recorded.map(|it| Self { is_from_edge: true, ..it }).unwrap_or_else(|| {
            let mut request = Request::from(event);
            request.ts = None;
            scorer.score_by(&request, Some(snapshot)).into()
        });
        outcome.client = visitor::client_name(event, &outcome);
        outcome.kind = Kind::of(event, &outcome);
        outcome
    }
}

impl From<Verdict<'_>> for Outcome {
    fn from(verdict: Verdict<'_>) -> Self {
        Self {
            score: verdict.score(),
            evidence: Some(verdict.has_evidence()),
            detections: verdict.detections().collect(),
            verified_bot: verdict.is_verified_bot(),
            bot_category: verdict.bot_category().map(Into::into),
            bot_name: verdict.bot_name().map(Into::into),
            ..Self::default()
        }
    }
}

pub(crate) fn requests<'a>(scored: impl IntoIterator<Item = &'a Scored>) -> f64 {
    scored.into_iter().fold(0.0, |sum, it| sum + it.weight())
}
