//! The hub's web page, and the queries behind it. Internal: not a stable API, and neither are its routes under `/ui/`.
//! May depend on the aggregator, `whorl-control` and what those depend on.
//!
//! Counts come from the snapshot and the window, and are exact. Whatever names a path, an agent or an address comes
//! from the samples, and is an estimate. Queries read those from a shared copy, the [`hour`], and never hold the
//! window for long.

#![forbid(unsafe_code)]

mod advice;
mod assets;
mod breakdown;
mod changes;
mod chart;
mod clients;
mod crawlers;
mod diff;
mod draft;
mod edit;
mod filter;
mod fingerprint;
mod fingerprints;
#[doc(hidden)]
pub mod fuzz;
mod handshake;
mod history;
mod hour;
mod networks;
mod overview;
mod reasons;
mod requests;
mod rules;
mod samples;
mod scope;
mod scored;
mod search;
mod status;
mod suggestion;
mod targets;
mod term;
mod totals;
mod totals_file;
mod traffic;
mod training;
mod verdicts;
mod visitor;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use tokio::sync::{Mutex, Semaphore};
use tokio_util::sync::CancellationToken;
use whorl_aggregator::history::ClickHouse;
use whorl_aggregator::ranker::{Generations, SharedWindow};
use whorl_aggregator_core::Generation;
use whorl_control::Control;
use whorl_networks::Locator;
use whorl_schemas::span::Clock;
use whorl_service::api::ApiError;

use crate::history::History;

/// What the dashboard reads.
pub struct Config {
    pub generations: Generations,
    pub window: SharedWindow,
    pub clock: Clock,
    pub clickhouse: Option<ClickHouse>,
    /// Where it keeps each minute's totals.
    pub totals: PathBuf,
    pub control: Arc<Control>,
    pub locator: Locator,
}

pub struct Dashboard {
    generations: Generations,
    window: SharedWindow,
    clock: Clock,
    history: Arc<History>,
    control: Arc<Control>,
    locator: Locator,
    /// Queries take turns, so that any number of readers leave cores for intake.
    turns: Arc<Semaphore>,
    changes: changes::Cache,
    hour: Arc<Mutex<hour::Keeper>>,
    robots: crawlers::Robots,
}

impl Dashboard {
    pub fn new(Config { generations, window, clock, clickhouse, totals, control, locator }: Config) -> Arc<Self> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Arc::new(Self {
            generations,
            window,
            clock,
            history: Arc::new(History::new(clickhouse, totals)),
            control,
            locator,
            turns: Arc::new(Semaphore::new((cores / 2).max(2))),
            changes: Default::default(),
            hour: Default::default(),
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

    /// Stores the totals of each generation, the last one before `stop` included.
    pub async fn keep_totals(self: Arc<Self>, stop: CancellationToken) {
        let mut generations = self.generations.clone();
        loop {
            let goes_on = matches!(stop.run_until_cancelled(generations.changed()).await, Some(Ok(())));
            if let Ok(hour) = self.hour().await {
                let history = Arc::clone(&self.history);
                _ = tokio::task::spawn_blocking(move || history.totals.save(hour.totals())).await;
            }
            if !goes_on {
                return;
            }
        }
    }

    pub fn routes(self: Arc<Self>) -> Router {
        Router::new()
            .route("/", get(assets::page))
            .route("/v1/openapi.json", get(assets::openapi))
            .route("/v1/requests", get(requests::released))
            .route("/v1/samples", get(training::samples))
            .route("/ui/files/{name}", get(assets::file))
            .route("/ui/status", get(status::status))
            .route("/ui/overview", get(overview::overview))
            .route("/ui/breakdown", get(breakdown::breakdown))
            .route("/ui/requests", get(requests::filtered))
            .route("/ui/traffic", get(traffic::traffic))
            .route("/ui/fingerprints", get(fingerprints::page))
            .route("/ui/fingerprints.csv", get(fingerprints::csv))
            .route("/ui/fingerprints/{ja4}", get(fingerprint::fingerprint))
            .route("/ui/clients", get(clients::clients))
            .route("/ui/changes", get(changes::changes))
            .route("/ui/search", get(search::search))
            .route("/ui/verdicts", get(verdicts::verdicts))
            .route("/ui/crawlers", get(crawlers::crawlers))
            .route("/ui/diff", get(diff::diff))
            .route("/ui/draft", post(draft::draft))
            .layer(axum::middleware::map_response(assets::confine))
            .with_state(self)
    }

    fn newest(&self) -> Result<Arc<Generation>, ApiError> {
        self.generations.borrow().clone().ok_or(ApiError::CatchingUp)
    }

    /// Runs work that walks the samples, the window or the snapshot, away from the threads that serve requests.
    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        let dashboard = Arc::clone(self);
        let turn = Arc::clone(&self.turns).acquire_owned().await;
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&dashboard)
        });
        Ok(task.await?)
    }
}
