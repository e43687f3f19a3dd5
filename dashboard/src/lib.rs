//! The hub's web page, and the queries behind it. Internal: not a stable API, and neither are its routes under `/ui/`.
//! May depend on the aggregator, `whorl-control` and what those depend on.
//!
//! Counts come from the snapshot and the window, and are exact. Whatever names a path, an agent or an address comes
//! from the samples, and is an estimate.

#![forbid(unsafe_code)]

mod advice;
mod agents;
mod assets;
mod changes;
mod chart;
mod crawlers;
mod draft;
mod fingerprint;
mod fingerprints;
mod handshake;
mod history;
mod networks;
mod rules;
mod samples;
mod scored;
mod search;
mod status;
mod suggestion;
mod traffic;
mod verdicts;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use whorl_aggregator::history::ClickHouse;
use whorl_aggregator::ranker::{Generations, SharedWindow};
use whorl_aggregator_core::Generation;
use whorl_control::Control;
use whorl_networks::Locator;
use whorl_schemas::span::Clock;
use whorl_service::api::ApiError;

use crate::history::History;

pub struct Dashboard {
    generations: Generations,
    window: SharedWindow,
    clock: Clock,
    history: Arc<History>,
    control: Arc<Control>,
    locator: Locator,
    changes: changes::Cache,
    scored: scored::Cache,
    robots: crawlers::Robots,
}

impl Dashboard {
    pub fn new(
        generations: Generations,
        window: SharedWindow,
        clock: Clock,
        clickhouse: Option<ClickHouse>,
        control: Arc<Control>,
        locator: Locator,
    ) -> Arc<Self> {
        let history = Arc::new(History::new(clickhouse));
        Arc::new(Self {
            generations,
            window,
            clock,
            history,
            control,
            locator,
            changes: Default::default(),
            scored: Default::default(),
            robots: Default::default(),
        })
    }

    /// Keeps a copy of the `robots.txt` at a URL or in a file. It never ends.
    pub async fn follow_robots(self: Arc<Self>, source: String) {
        self.robots.follow(source).await;
    }

    /// Finds out whether ClickHouse is there, so that no page has to wait to learn that it is not. It never ends.
    pub fn watch_history(&self) -> impl Future<Output = ()> + use<> {
        Arc::clone(&self.history).watch()
    }

    pub fn routes(self: Arc<Self>) -> Router {
        Router::new()
            .route("/", get(assets::page))
            .route("/v1/openapi.json", get(assets::openapi))
            .route("/ui/files/{name}", get(assets::file))
            .route("/ui/status", get(status::status))
            .route("/ui/traffic", get(traffic::traffic))
            .route("/ui/fingerprints", get(fingerprints::page))
            .route("/ui/fingerprints.csv", get(fingerprints::csv))
            .route("/ui/fingerprints/{ja4}", get(fingerprint::fingerprint))
            .route("/ui/agents", get(agents::agents))
            .route("/ui/changes", get(changes::changes))
            .route("/ui/search", get(search::search))
            .route("/ui/verdicts", get(verdicts::verdicts))
            .route("/ui/crawlers", get(crawlers::crawlers))
            .route("/ui/draft", post(draft::draft))
            .layer(axum::middleware::map_response(assets::confine))
            .with_state(self)
    }

    fn newest(&self) -> Result<Arc<Generation>, ApiError> {
        self.generations.borrow().clone().ok_or(ApiError::CatchingUp)
    }

    /// Runs work that reads the window or walks the snapshot, away from the threads that serve requests.
    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        let dashboard = Arc::clone(self);
        Ok(tokio::task::spawn_blocking(move || work(&dashboard)).await?)
    }
}
