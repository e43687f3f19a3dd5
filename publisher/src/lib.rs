//! Serves generations of signals over HTTP and keeps them as files. Internal: not a stable API.
//! May depend on the aggregator and what that depends on.

#![forbid(unsafe_code)]

mod bodies;
mod rankers;
mod signals;
mod snapshots;
mod status;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use tokio_util::sync::CancellationToken;
use whorl_aggregator::ranker::Generations;
use whorl_aggregator::shards::{ANSWERS_ROUTE, HEARTBEAT_ROUTE, Rankers};
use whorl_aggregator_core::Generation;
use whorl_service::metrics;
use whorl_snapshot::internal::Folder;

use crate::bodies::Bodies;
use whorl_service::api::ApiError;

pub struct Publisher {
    generations: Generations,
    rankers: Option<Arc<Rankers>>,
    bodies: Bodies,
    stop: CancellationToken,
}

impl Publisher {
    /// `stop` ends the requests that wait for a newer snapshot.
    pub fn new(generations: Generations, rankers: Option<Arc<Rankers>>, stop: CancellationToken) -> Self {
        Self { generations, rankers, bodies: Bodies::default(), stop }
    }

    pub fn routes(self) -> Router {
        let generations = self.generations.clone();
        metrics::computed_gauge("whorl_generation_age_seconds", "Age of the generation being served.", move || {
            generations.borrow().as_ref().map_or(f64::INFINITY, |newest| newest.snapshot.age().as_secs_f64())
        });
        Router::new()
            .route("/v1/status", get(status::status))
            .route("/v1/signals", get(signals::page))
            .route("/v1/signals/{ja4}", get(signals::one))
            .route("/v1/snapshots/latest", get(snapshots::latest))
            .route(HEARTBEAT_ROUTE, post(rankers::heartbeat))
            .route(ANSWERS_ROUTE, post(rankers::answers))
            .with_state(Arc::new(self))
    }

    fn newest(&self) -> Result<Arc<Generation>, ApiError> {
        self.generations.borrow().clone().ok_or(ApiError::CatchingUp)
    }
}

/// Keeps the newest generations in a folder that a reader on this machine can follow, until the ranker ends. They are
/// served from memory, so a slow or full disk does not keep them from the edges.
pub async fn keep_files(mut generations: Generations, folder: Folder) {
    let failures = metrics::counter("whorl_snapshot_write_failures_total", "Snapshots that could not be put on disk.");
    // What the folder has for sure.
    let mut saved = None;
    while generations.changed().await.is_ok() {
        let Some(generation) = generations.borrow_and_update().clone() else { continue };
        let target = folder.clone();
        let since = saved.take();
        let save = move || {
            match since.and_then(|since| generation.changes_since(since)) {
                Some(changes) => changes.iter().try_for_each(|part| target.save_changes(part))?,
                None => target.save(&generation.snapshot)?,
            }
            target.tidy(&generation.snapshot).map(|_| generation.snapshot.generation())
        };
        match tokio::task::spawn_blocking(save).await.unwrap_or_else(|error| Err(error.into())) {
            Ok(generation) => saved = Some(generation),
            Err(error) => {
                failures.inc();
                tracing::warn!("{}: {error}", folder.path().display());
            }
        }
    }
}
