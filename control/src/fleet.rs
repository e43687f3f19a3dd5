//! Pools the edges' counts for the rate limits that are the fleet's.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use axum::Router;
use axum::extract::State;
use axum::response::Response;
use axum::routing::post;
use whorl_rules::fleet::{Pool, Report};
use whorl_service::api::{ApiError, JsonBody};

use crate::Control;
use crate::http::signed_json;

struct Counts {
    control: Arc<Control>,
    pool: Mutex<Pool>,
    started: Instant,
}

pub(crate) fn route(control: Arc<Control>) -> Router {
    let counts = Counts { control, pool: Pool::new(fastrand::u64(..)).into(), started: Instant::now() };
    Router::new().route("/v1/limits/counts", post(exchange)).with_state(Arc::new(counts))
}

async fn exchange(State(counts): State<Arc<Counts>>, JsonBody(report): JsonBody<Report>) -> Result<Response, ApiError> {
    // Under a flood of keys this takes milliseconds, and the edges take turns.
    let work = move || {
        let mut pool = counts.pool.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = pool.exchange(&report, counts.started.elapsed().as_millis() as u64);
        drop(pool);
        signed_json(&counts.control, &answer.map_err(ApiError::TooLarge)?)
    };
    tokio::task::spawn_blocking(work).await?
}
