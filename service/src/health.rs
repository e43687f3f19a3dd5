//! `/healthz`, `/readyz` and `/metrics`, which every service answers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::routing::get;

use crate::metrics;

/// What is wrong with a process, by the part that says so.
#[derive(Clone, Debug, Default)]
pub struct Health(Arc<Mutex<BTreeMap<&'static str, Problem>>>);

#[derive(Debug)]
struct Problem {
    why: String,
    is_still_ready: bool,
}

impl Health {
    pub fn set_unready(&self, part: &'static str, why: impl ToString) {
        self.problems().insert(part, Problem { why: why.to_string(), is_still_ready: false });
    }

    /// For a fault that needs an operator, but is no reason for a load balancer to send the visitors elsewhere.
    pub fn set_degraded(&self, part: &'static str, why: impl ToString) {
        self.problems().insert(part, Problem { why: why.to_string(), is_still_ready: true });
    }

    pub fn set_ready(&self, part: &'static str) {
        self.problems().remove(part);
    }

    pub fn degraded_parts(&self) -> usize {
        self.problems().values().filter(|problem| problem.is_still_ready).count()
    }

    fn problems(&self) -> MutexGuard<'_, BTreeMap<&'static str, Problem>> {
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
    let problems = health.problems();
    let lines: String = problems.iter().map(|(part, problem)| format!("{part}: {}\n", problem.why)).collect();
    if problems.values().all(|problem| problem.is_still_ready) {
        (StatusCode::OK, format!("ready\n{lines}"))
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, lines)
    }
}
