//! A hub's loop: it merges slices into the window and, each tick, makes a generation of signals.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use prometheus::IntGauge;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use whorl_aggregator_core::{Generation, Holding, MessageError, Sign, Step, Window};
use whorl_schemas::Timestamp;
use whorl_schemas::span::{Clock, Minute, Span};
use whorl_service::clock;
use whorl_service::health::Health;
use whorl_service::metrics::{self, Latency};
use whorl_service::signing::SigningKey;

use crate::checkpoint::Position;
use crate::merger::{Feed, Merger, POLL};
use crate::shards::{Joiner, Rankers};
pub use crate::shared_window::SharedWindow;

const PART: &str = "ranker";

static KEYS: LazyLock<IntGauge> = LazyLock::new(|| metrics::gauge("whorl_keys", "Fingerprints in the window."));
static TICK: LazyLock<Latency> = LazyLock::new(|| Latency::new("whorl_tick_seconds", "Time to make a generation."));

pub struct Config {
    pub clock: Clock,
    pub tick: Duration,
    pub checkpoint: PathBuf,
    pub keeps_history: bool,
    pub max_keys: usize,
    /// The last generation that was published before this start, or 0.
    pub last_generation: u64,
    pub signing_key: Option<SigningKey>,
    /// If there are any, they hold the keys, and this one joins their rows.
    pub rankers: Option<Arc<Rankers>>,
}

/// The newest generation; `None` until the ranker has caught up.
pub type Generations = watch::Receiver<Option<Arc<Generation>>>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a message of slices cannot be read: {0}")]
    Newer(MessageError),
    #[error(
        "a message of slices cannot be used: {0}\n  help: run publish without --rankers until 70 minutes after the \
         partitions of whorl.shards changed and every combiner was restarted"
    )]
    OtherShards(MessageError),
    #[error("no generation can be made: {0}")]
    Snapshot(#[from] whorl_snapshot::Error),
}

/// Why a run has ended.
#[derive(PartialEq)]
pub(crate) enum Ended {
    Stopped,
    /// The clock was set back, into minutes that had expired. The window is empty again, and wants a feed from the start.
    SetBack,
}

pub struct Ranker {
    config: Config,
    window: SharedWindow,
    merger: Merger,
    joiner: Option<Joiner>,
    generations: watch::Sender<Option<Arc<Generation>>>,
    health: Health,
}

impl Ranker {
    pub fn new(config: Config, health: Health) -> Self {
        health.set_unready(PART, "catching up");
        let holding = if config.rankers.is_some() { Holding::NoKeys } else { Holding::Everything };
        let window = Window::with_holding(holding, Span::at(config.clock.at(clock::believed())), config.keeps_history);
        let window = SharedWindow::new(window.limited_to(config.max_keys), config.rankers.clone());
        let merger = Merger::new(window.clone(), config.checkpoint.clone());
        let joiner = config.rankers.clone().map(|rankers| Joiner::new(rankers, health.clone()));
        Self { config, window, merger, joiner, generations: watch::Sender::new(None), health }
    }

    pub fn generations(&self) -> Generations {
        self.generations.subscribe()
    }

    pub fn window(&self) -> SharedWindow {
        self.window.clone()
    }

    pub(crate) fn config(&self) -> &Config {
        &self.config
    }

    /// [`Merger::restore`].
    pub(crate) fn restore(&self, fits: impl Fn(&Position) -> bool) -> Option<(Position, Vec<u8>)> {
        self.merger.restore(fits)
    }

    /// Nothing is published before the feed has caught up, so a restart never shows a partial hour.
    pub(crate) fn run<F: Feed>(&mut self, mut feed: F, stop: &CancellationToken) -> Result<Ended, F::Error> {
        let mut next_tick = Instant::now();
        while !stop.is_cancelled() {
            let until_tick = next_tick.saturating_duration_since(Instant::now());
            self.merger.round(&mut feed, if self.merger.is_caught_up() { until_tick.min(POLL) } else { POLL })?;
            let started = Instant::now();
            if !self.merger.is_caught_up() || started < next_tick {
                self.merger.work_on_checkpoint(&feed);
                continue;
            }
            next_tick = started + POLL;
            let Some(wall) = clock::check(&self.health) else { continue };
            if self.rewind_to(self.config.clock.at(wall)) {
                return Ok(Ended::SetBack);
            }
            let is_made = self.tick(wall)?;
            if is_made {
                TICK.record(started.elapsed());
            }
            // Merging gets at least half of the time, however long a generation takes.
            next_tick = started + if is_made { self.config.tick } else { POLL }.max(2 * started.elapsed());
        }
        self.merger.stop(&feed);
        Ok(Ended::Stopped)
    }

    /// Says whether the window was ahead of `now`. For one that is a minute ahead, waiting is as quick as a replay.
    fn rewind_to(&mut self, now: Timestamp) -> bool {
        if self.window.read().span().newest.0 <= Minute::of(now).0 + 1 {
            return false;
        }
        tracing::warn!("the clock was set back, so the hour up to {now} is counted again");
        self.health.set_unready(PART, "catching up, since the clock was set back");
        self.generations.send_replace(None);
        self.merger.start_again(Span::at(now));
        self.joiner.iter_mut().for_each(Joiner::start_again);
        true
    }

    /// Says whether it made a generation, which it does not while a shard is missing.
    fn tick(&mut self, wall: Timestamp) -> Result<bool, Error> {
        // Older edges and ClickHouse take the highest number for the newest, whatever the clock has done.
        let number = wall.as_millis().max(self.config.last_generation + 1);
        let now = self.config.clock.at(wall);
        let last = self.generations.borrow().clone();
        let step = match &mut self.joiner {
            Some(joiner) => joiner.step(&self.window, last.as_deref(), number, now),
            None => Some(Step::of(&mut self.window.write(), number, now)),
        };
        let Some(step) = step else { return Ok(false) };
        self.config.last_generation = number;
        self.report_lead(wall);
        let sign = self.config.signing_key.clone().map(|key| Arc::new(move |header: &[u8]| key.sign(header)) as Sign);
        let generation = step.after(last.as_deref(), sign)?;
        KEYS.set((generation.snapshot.len() + generation.snapshot.agent_count()) as i64);
        self.generations.send_replace(Some(Arc::new(generation)));
        self.health.set_ready(PART);
        Ok(true)
    }

    fn report_lead(&self, wall: Timestamp) {
        const PART: &str = "generations";
        let numbered = Timestamp::from_millis(self.config.last_generation);
        if numbered.since(wall) > clock::MAX_STEP {
            let effect = "until then, an edge of an older release cannot tell that its signals are stale";
            self.health.set_degraded(PART, format!("the clock was once at {numbered}; {effect}"));
        } else {
            self.health.set_ready(PART);
        }
    }
}
