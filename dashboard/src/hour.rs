//! A copy of the window's samples and refusals, each with its verdict. All queries share it, and bringing it up to date
//! costs only as much as what is new.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use whorl_aggregator_core::{Generation, Load, Weighted};
use whorl_protect::PageGroups;
use whorl_schemas::span::{Minute, Span};
use whorl_scorer::{Options, Scorer};
use whorl_service::api::ApiError;

use crate::Dashboard;
use crate::advice::is_asset;
use crate::scored::{Outcome, Scored};
use crate::totals::Totals;
use crate::visitor::{Raided, doubt_people};

pub(crate) struct Hour {
    pub(crate) span: Span,
    pub(crate) loads: BTreeMap<Minute, Load>,
    /// The newest first. They reach back further than the hour.
    pub(crate) refusals: Arc<Vec<Scored>>,
    pub(crate) groups: PageGroups,
    pub(crate) is_anonymized: bool,
    minutes: BTreeMap<Minute, Arc<SampledMinute>>,
    /// Of the generation and of the refusals.
    revisions: (u64, u64),
    raided: Vec<Raided>,
}

struct SampledMinute {
    revision: u64,
    /// The newest first.
    samples: Vec<Scored>,
    totals: Totals,
    /// The sampled requests that were for assets.
    assets: f64,
    has_provisional: bool,
    raided: Vec<Raided>,
}

impl Hour {
    /// The newest first.
    pub(crate) fn samples(&self) -> impl Iterator<Item = &Scored> + Clone {
        self.minutes.values().rev().flat_map(|minute| &minute.samples)
    }

    pub(crate) fn totals(&self) -> impl Iterator<Item = (Minute, Totals)> {
        self.minutes.iter().map(|(minute, it)| (*minute, it.totals))
    }

    /// The share of all requests that are for assets.
    pub(crate) fn asset_share(&self) -> f64 {
        let sum = |of: fn(&SampledMinute) -> f64| self.minutes.values().map(|it| of(it)).sum::<f64>();
        sum(|it| it.assets) / sum(|it| it.totals.sampled()).max(1.0)
    }
}

#[derive(Default)]
pub(crate) struct Keeper {
    hour: Option<Arc<Hour>>,
    /// With the moment at which its policy bundle was issued.
    scorer: Option<(Scorer, u64)>,
}

impl Dashboard {
    /// It has all that the newest generation has.
    pub(crate) async fn hour(self: &Arc<Self>) -> Result<Arc<Hour>, ApiError> {
        let mut keeper = Arc::clone(&self.hour).lock_owned().await;
        let newest = self.newest()?;
        let raided = Raided::all_in(self.control.protection());
        if let Some(hour) = keeper.hour.as_ref().filter(|it| it.revisions.0 == newest.revision && it.raided == raided) {
            return Ok(Arc::clone(hour));
        }
        let dashboard = Arc::clone(self);
        let update = tokio::task::spawn_blocking(move || keeper.update(&dashboard, &newest, raided));
        update.await?.map_err(|error| ApiError::Internal(error.to_string()))
    }

    /// One that scores as the hub does.
    pub(crate) async fn scorer(&self) -> Result<Scorer, ApiError> {
        let mut keeper = self.hour.lock().await;
        keeper.scorer(self).cloned().map_err(|error| ApiError::Internal(error.to_string()))
    }
}

impl Keeper {
    fn update(
        &mut self,
        dashboard: &Dashboard,
        newest: &Generation,
        raided: Vec<Raided>,
    ) -> Result<Arc<Hour>, whorl_scorer::Error> {
        let old = self.hour.clone();
        let old = old.as_deref();
        let old_minute = |minute| old.and_then(|hour| hour.minutes.get(&minute));
        let raided_in = |minute| raided.iter().filter(|it| it.was_on_in(minute)).cloned().collect::<Vec<_>>();
        let mut scoring = Scoring {
            scorer: self.scorer(dashboard)?,
            newest,
            groups: old.map(|hour| hour.groups.clone()).unwrap_or_default(),
        };

        let mut minutes = BTreeMap::new();
        let mut changed = Vec::new();
        let window = dashboard.window.read();
        for (minute, revision) in window.revisions() {
            let is_current = |it: &&Arc<SampledMinute>| {
                it.revision == revision && !it.has_provisional && it.raided == raided_in(minute)
            };
            match old_minute(minute).filter(is_current) {
                Some(current) => _ = minutes.insert(minute, Arc::clone(current)),
                None => changed.push((minute, revision, window.samples(minute).collect())),
            }
        }
        let revisions = (newest.revision, window.refusals().revision());
        let same_refusals = old.filter(|hour| hour.revisions.1 == revisions.1).map(|hour| Arc::clone(&hour.refusals));
        let refusals = window.refusals().iter().filter(|_| same_refusals.is_none());
        let refusals = refusals.map(|event| (Arc::clone(event), event.weight.get().into())).collect();
        let span = window.span();
        let loads = window.loads();
        let is_anonymized = newest.is_anonymized;
        drop(window);

        for (minute, revision, samples) in changed {
            let known = old_minute(minute).map_or(&[][..], |it| &it.samples);
            let samples = scoring.score(samples, known, revision > newest.revision);
            let load = loads.get(&minute).copied().unwrap_or_default();
            minutes.insert(minute, Arc::new(SampledMinute::new(revision, samples, load, raided_in(minute))));
        }
        let known = old.map_or(&[][..], |hour| &hour.refusals);
        let refusals = same_refusals.unwrap_or_else(|| Arc::new(scoring.score(refusals, known, false)));
        let hour = Hour { span, loads, refusals, groups: scoring.groups, is_anonymized, minutes, revisions, raided };
        Ok(Arc::clone(self.hour.insert(Arc::new(hour))))
    }

    /// With the hub's model and lists of bots, and none of its rules.
    fn scorer(&mut self, dashboard: &Dashboard) -> Result<&mut Scorer, whorl_scorer::Error> {
        let mut bundle = dashboard.control.read(|ledger| ledger.bundle()).unwrap_or_default();
        let current = match self.scorer.take() {
            Some((scorer, issued)) if issued == bundle.issued => scorer,
            _ => {
                bundle.rules = String::new();
                bundle.shadow_model = None;
                let scorer = Scorer::open(Options::default())?;
                scorer.apply_bundle(&serde_json::to_vec(&bundle).unwrap_or_default())?;
                scorer
            }
        };
        Ok(&mut self.scorer.insert((current, bundle.issued)).0)
    }
}

struct Scoring<'a> {
    scorer: &'a mut Scorer,
    newest: &'a Generation,
    groups: PageGroups,
}

impl Scoring<'_> {
    /// The newest first. Those that are `known` keep their verdicts. `is_ahead` if the snapshot may lack some.
    fn score(&mut self, samples: Vec<Weighted>, known: &[Scored], is_ahead: bool) -> Vec<Scored> {
        let known: HashMap<_, _> = known.iter().map(|it| (Arc::as_ptr(&it.sample.0), it)).collect();
        let score = |sample: Weighted| {
            let event = &sample.0;
            let before = known.get(&Arc::as_ptr(event));
            if let Some(path) = event.path.as_deref().filter(|_| before.is_none() && event.status < Some(400)) {
                self.groups.learn(path);
            }
            let outcome = match before.filter(|it| !it.is_provisional) {
                Some(settled) => Arc::clone(&settled.outcome),
                None => Arc::new(Outcome::of(event, self.scorer, &self.newest.snapshot)),
            };
            let is_provisional = is_ahead && before.is_none() && !outcome.is_from_edge;
            Scored { kind: outcome.kind, sample, outcome, is_provisional }
        };
        let mut scored: Vec<_> = samples.into_iter().rev().map(score).collect();
        scored.sort_by_cached_key(|it| Reverse(it.event().ts));
        scored
    }
}

impl SampledMinute {
    fn new(revision: u64, mut samples: Vec<Scored>, load: Load, raided: Vec<Raided>) -> Self {
        doubt_people(&mut samples, &raided);
        Self {
            revision,
            totals: Totals::of(&samples).with_exact(load),
            assets: crate::scored::requests(samples.iter().filter(|it| is_asset(it.event()))),
            has_provisional: samples.iter().any(|it| it.is_provisional),
            samples,
            raided,
        }
    }
}
