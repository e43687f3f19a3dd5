//! The window's samples, each with its verdict.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use tokio::sync::Mutex;
use whorl_rules::Facts;
use whorl_schemas::{Action, Event, Request, Signals};
use whorl_scorer::{Options, Scorer, Verdict};
use whorl_service::api::ApiError;

use crate::Dashboard;

/// Of the time, at most a tenth goes into scoring samples.
const REST: u32 = 10;

/// With the window's revision, and the moment until which they serve even if that changes.
pub(crate) type Cache = Mutex<Option<(u64, Instant, Arc<Vec<Scored>>)>>;

pub(crate) struct Scored {
    pub(crate) event: Arc<Event<'static>>,
    pub(crate) weight: f64,
    /// Otherwise the request came from a log, and was scored here.
    pub(crate) is_from_edge: bool,
    pub(crate) outcome: Outcome,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Outcome {
    pub(crate) score: Option<u8>,
    pub(crate) action: Action,
    pub(crate) withheld: Option<Action>,
    pub(crate) rule: Option<String>,
    pub(crate) detections: Vec<u32>,
    pub(crate) verified_bot: bool,
    pub(crate) bot_category: Option<Cow<'static, str>>,
    pub(crate) bot_name: Option<String>,
    pub(crate) solved_challenge: bool,
    pub(crate) shadows: Vec<(String, u8)>,
}

impl Scored {
    pub(crate) fn looks_human(&self) -> bool {
        self.outcome.score >= Some(30)
    }

    pub(crate) fn facts<'a>(&'a self, signals: Option<&'a Signals>) -> Facts<'a> {
        let request = Request::from(&*self.event);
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

impl From<Verdict<'_>> for Outcome {
    fn from(verdict: Verdict<'_>) -> Self {
        Self {
            score: verdict.score(),
            detections: verdict.detections().collect(),
            verified_bot: verdict.is_verified_bot(),
            bot_category: verdict.bot_category().map(Into::into),
            bot_name: verdict.bot_name().map(Into::into),
            ..Self::default()
        }
    }
}

pub(crate) async fn all(dashboard: &Arc<Dashboard>) -> Result<Arc<Vec<Scored>>, ApiError> {
    let mut cache = dashboard.scored.lock().await;
    let newest = dashboard.newest()?;
    let started = Instant::now();
    let revision = newest.revision;
    if let Some((.., all)) = cache.as_ref().filter(|(known, until, _)| *known == revision || started < *until) {
        return Ok(Arc::clone(all));
    }
    let mut bundle = dashboard.control.read(|ledger| ledger.bundle()).unwrap_or_default();
    bundle.rules = String::new();
    bundle.shadow_model = None;
    let score_samples = move |dashboard: &Dashboard| {
        let mut scorer = Scorer::open(Options::default())?;
        scorer.apply_bundle(&serde_json::to_vec(&bundle).unwrap_or_default())?;
        let samples = dashboard.window.read().samples_where(|_| true);
        let scored = samples.into_iter().map(|(event, weight)| {
            let recorded: Option<Outcome> = event.verdict.as_deref().and_then(|json| serde_json::from_str(json).ok());
            let is_from_edge = recorded.is_some();
            let mut request = Request::from(&*event);
            request.ts = None;
            let outcome = recorded.unwrap_or_else(|| scorer.score_by(&request, Some(&newest.snapshot)).into());
            Scored { event, weight, is_from_edge, outcome }
        });
        Ok::<_, whorl_scorer::Error>(Arc::new(scored.collect::<Vec<_>>()))
    };
    let all = dashboard.blocking(score_samples).await?.map_err(|error| ApiError::Internal(error.to_string()))?;
    let rest = (REST * started.elapsed()).min(Duration::from_secs(15));
    *cache = Some((revision, Instant::now() + rest, Arc::clone(&all)));
    Ok(all)
}

pub(crate) fn requests<'a>(scored: impl IntoIterator<Item = &'a Scored>) -> f64 {
    scored.into_iter().fold(0.0, |sum, it| sum + it.weight)
}
