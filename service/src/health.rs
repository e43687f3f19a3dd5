//! `/healthz`, `/readyz` and `/metrics`, which every service answers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::routing::get;

use crate::metrics;

/// What keeps a process from doing its job, by the part that says so. It is ready when nothing does.
#[derive(Clone, Debug, Default)]
pub struct Health(Arc<Mutex<BTreeMap<&'static str, String>>>);

impl Health {
    pub fn set_unready(&self, part: &'static str, why: impl ToString) {
        self.problems().insert(part, why.to_string());
    }

    pub fn set_ready(&self, part: &'static str) {
        self.problems().remove(part);
    }

    fn problems(&self) -> MutexGuard<'_, BTreeMap<&'static str, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn routes(&self) -> Router {
        let metrics = || async { ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], metrics::render()) };
        Router::new()
            .route("/healthz", get(|| async { "ok\n" }))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .with_state(self.clone())
    }
}

async fn readiness(State(health): State<Health>) -> (StatusCode, String) {
    let problems: String = health.problems().iter().map(|(part, why)| format!("{part}: {why}\n")).collect();
    if problems.is_empty() { (StatusCode::OK, "ready\n".into()) } else { (StatusCode::SERVICE_UNAVAILABLE, problems) }
}
