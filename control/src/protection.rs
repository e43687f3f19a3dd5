//! Pools the edges' evidence of raids, and shows it as JSON and as metrics.

use std::sync::{Arc, MutexGuard, PoisonError, RwLock};

use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{Gauge, GaugeVec, Opts};
use whorl_protect::{Challenges, OriginLoad, Pool, Report, View};
use whorl_schemas::Timestamp;
use whorl_service::api::{ApiError, JsonBody};

use crate::Control;
use crate::http::signed_json;

impl Control {
    pub fn protection(&self) -> View {
        let mut view = self.pool().view(Timestamp::now());
        self.add_own_certificate(&mut view.certificates);
        view
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) async fn exchange(
    State(hub): State<Arc<Control>>,
    JsonBody(report): JsonBody<Report>,
) -> Result<Response, ApiError> {
    let pooled = hub.pool().exchange(report, Timestamp::now());
    let mut pooled = pooled.map_err(|error| ApiError::TooLarge(error.to_string()))?;
    pooled.mode = hub.protect;
    signed_json(&hub, &pooled)
}

/// For a hub, and for an edge that shows its own part.
pub fn protection_route(view: impl Fn() -> View + Clone + Send + Sync + 'static) -> Router {
    Router::new().route("/v1/protection", get(move || std::future::ready(Json(view()))))
}

/// Adds the view to the process's metrics. In a process with a hub and an edge, the last call holds, which is the
/// hub's.
pub fn show_protection(view: impl Fn() -> View + Send + Sync + 'static) {
    static VIEW: RwLock<Option<Box<dyn Fn() -> View + Send + Sync>>> = RwLock::new(None);
    *VIEW.write().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(view));
    let view = || VIEW.read().unwrap_or_else(PoisonError::into_inner).as_ref().expect("it was set above")();
    let raids = Gauge::new("whorl_raids", "Raids that are on.").expect("its name is a constant");
    _ = prometheus::register(Box::new(Metrics { raids, view }));
}

struct Metrics<F> {
    raids: Gauge,
    view: F,
}

impl<F: Fn() -> View + Send + Sync> Collector for Metrics<F> {
    fn desc(&self) -> Vec<&Desc> {
        self.raids.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let gauges =
            |name, help, labels: &[&str]| GaugeVec::new(Opts::new(name, help), labels).expect("they are constants");
        let level = gauges("whorl_raid_level", "1 for ration, 2 check, 3 proof and 4 queue.", &["host", "enforced"]);
        let newcomers =
            gauges("whorl_raid_newcomers", "Page views by newcomers in the last minute.", &["host", "shape"]);
        let followed =
            gauges("whorl_raid_follow_ratio", "The share of those that were followed through.", &["host", "shape"]);
        let challenges =
            gauges("whorl_challenges", "Of a rule or a raided group, so far.", &["rule", "host", "shape", "outcome"]);
        let seconds = gauges("whorl_challenge_seconds", "The mean time to pass.", &["rule", "host", "shape"]);
        let help = "Requests a second at the origin, before the challenges and now.";
        let load = gauges("whorl_challenge_origin_rate", help, &["rule", "host", "shape", "when"]);

        let set = |[rule, host, shape]: [&str; 3],
                   counts: &Challenges,
                   before: Option<&OriginLoad>,
                   now: &OriginLoad| {
            for (outcome, count) in [("set", counts.set), ("passed", counts.passed), ("abandoned", counts.abandoned)] {
                challenges.with_label_values(&[rule, host, shape, outcome]).set(count as f64);
            }
            if let Some(mean) = counts.mean_seconds_to_pass {
                seconds.with_label_values(&[rule, host, shape]).set(mean);
            }
            for (when, it) in before.map(|before| ("before", before)).into_iter().chain([("now", now)]) {
                load.with_label_values(&[rule, host, shape, when]).set(it.requests_per_second);
            }
        };
        let view = (self.view)();
        let raids: Vec<_> = view.raids.iter().filter(|raid| raid.ended.is_none()).collect();
        self.raids.set(raids.len() as f64);
        for raid in raids {
            level.with_label_values(&[&raid.host, &raid.enforced.to_string()]).set(f64::from(raid.level as u8 + 1));
            for page in &raid.pages {
                newcomers.with_label_values(&[&page.host, &page.shape]).set(page.evidence.newcomers as f64);
                if let Some(ratio) = page.evidence.follow_ratio {
                    followed.with_label_values(&[&page.host, &page.shape]).set(ratio);
                }
                set(["", &page.host, &page.shape], &page.challenges, page.origin_before.as_ref(), &page.origin_now);
            }
        }
        for rule in &view.rules {
            set([&rule.name, "", ""], &rule.challenges, Some(&rule.origin_before), &rule.origin_now);
        }
        let labelled = [level, newcomers, followed, challenges, seconds, load];
        let unlabelled = self.raids.collect().into_iter();
        unlabelled
            .chain(crate::certificates::metrics(&view))
            .chain(labelled.iter().flat_map(Collector::collect))
            .collect()
    }
}
