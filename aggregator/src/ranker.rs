//! Merges slices into the window and, each tick, makes a generation of signals.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use prometheus::{IntCounter, IntGauge};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use whorl_schemas::Timestamp;
use whorl_schemas::span::{Clock, Minute, Span};
use whorl_schemas::wire::{Reason, SkipCounts, WireError};
use whorl_service::clock;
use whorl_service::health::Health;
use whorl_service::metrics::{self, Latency};
use whorl_service::signing::SigningKey;

use crate::checkpoint::{self, Position, Unfinished};
use whorl_aggregator_core::{Generation, KeyId, MessageError, Sign, Step, Window};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(300);
/// The longest that a feed may keep the ranker from noticing a shutdown.
const POLL: Duration = Duration::from_millis(100);
/// A round that takes this long has let the feed run ahead.
const STALL: Duration = Duration::from_secs(3);

static KEYS: LazyLock<IntGauge> = LazyLock::new(|| metrics::gauge("whorl_keys", "Fingerprints in the window."));
static LATE: LazyLock<IntCounter> = LazyLock::new(|| {
    metrics::counter("whorl_late_requests_total", "Accepted requests that reached the ranker after their window.")
});
static SHED: LazyLock<[IntCounter; 3]> = LazyLock::new(|| {
    [
        metrics::counter("whorl_shed_fingerprints_total", "Fingerprints that were forgotten to stay under --max-keys."),
        metrics::counter("whorl_shed_requests_total", "The requests of those fingerprints."),
        metrics::counter("whorl_shed_other_keys_total", "Pairings, addresses and networks that were forgotten."),
    ]
});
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
}

/// The newest generation; `None` until the ranker has caught up.
pub type Generations = watch::Receiver<Option<Arc<Generation>>>;

/// The window, for those who read it beside the ranker. Whoever holds it holds up the tick.
#[derive(Clone)]
pub struct SharedWindow(Arc<RwLock<Window>>);

impl SharedWindow {
    pub fn read(&self) -> RwLockReadGuard<'_, Window> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Window> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The messages between two positions of a feed.
pub(crate) struct Delivery {
    pub(crate) messages: Vec<Vec<u8>>,
    /// The key that they must have been made with.
    pub(crate) key: KeyId,
}

/// Where the ranker's messages come from.
pub(crate) trait Feed {
    type Error: From<Error>;

    fn next(&mut self, wait: Duration) -> Result<Option<Delivery>, Self::Error>;
    /// Whether all that was there at the start has been handed over.
    fn is_caught_up(&mut self) -> bool;
    /// Takes all that is there now for what must be caught up with, if it can tell.
    fn look_for_end(&mut self) {}
    /// `None` while there is no place to resume from.
    fn position(&self) -> Option<Position>;
    /// What else it needs in order to resume.
    fn state(&self) -> Vec<u8> {
        Vec::new()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a message of slices cannot be read: {0}")]
    Newer(MessageError),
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
    generations: watch::Sender<Option<Arc<Generation>>>,
    health: Health,
    checkpoint: Option<Unfinished>,
    /// Puts the last one in place.
    replacing: Option<JoinHandle<()>>,
}

impl Ranker {
    pub fn new(config: Config, health: Health) -> Self {
        health.set_unready("ranker", "catching up");
        let window =
            Window::new(Span::at(config.clock.at(clock::believed())), config.keeps_history).limited_to(config.max_keys);
        let window = SharedWindow(Arc::new(RwLock::new(window)));
        Self { config, window, generations: watch::Sender::new(None), health, checkpoint: None, replacing: None }
    }

    pub fn generations(&self) -> Generations {
        self.generations.subscribe()
    }

    pub fn window(&self) -> SharedWindow {
        self.window.clone()
    }

    pub(crate) fn clock(&self) -> Clock {
        self.config.clock
    }

    /// Loads the checkpoint if there is one that `fits` the feed, and says where to go on from, with the feed's own state.
    pub(crate) fn restore(&self, fits: impl Fn(&Position) -> bool) -> Option<(Position, Vec<u8>)> {
        let span = self.window.read().span();
        let mut window = self.window.read().successor(span);
        match checkpoint::load(&self.config.checkpoint, &mut window, fits) {
            Ok(resumption) => {
                tracing::info!("going on from the checkpoint");
                *self.window.write() = window;
                return Some(resumption);
            }
            Err(checkpoint::Error::Io(error)) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => tracing::warn!("replaying the whole window, since the checkpoint cannot be used: {error}"),
        }
        None
    }

    /// Nothing is published before the feed has caught up, so a restart never shows a partial hour.
    pub(crate) fn run<F: Feed>(&mut self, mut feed: F, stop: &CancellationToken) -> Result<Ended, F::Error> {
        let mut caught_up = false;
        let mut last_round = Instant::now();
        let mut next_step = Instant::now();
        let mut next_tick = Instant::now();
        let mut next_checkpoint = Instant::now() + CHECKPOINT_INTERVAL;
        while !stop.is_cancelled() {
            let wait = if caught_up { next_tick.saturating_duration_since(Instant::now()).min(POLL) } else { POLL };
            if let Some(Delivery { messages, key }) = feed.next(wait)? {
                messages.iter().try_for_each(|message| self.merge(message, key, caught_up))?;
            }
            let started = Instant::now();
            // A process that was frozen must not pass what it knew before off as new.
            if started - std::mem::replace(&mut last_round, started) > STALL {
                feed.look_for_end();
                caught_up = false;
                last_round = Instant::now();
            }
            caught_up = caught_up || feed.is_caught_up();
            if caught_up && started >= next_tick {
                let Some(wall) = clock::check(&self.health) else {
                    next_tick = started + POLL;
                    continue;
                };
                if self.rewind_to(self.config.clock.at(wall)) {
                    return Ok(Ended::SetBack);
                }
                self.tick(wall)?;
                TICK.record(started.elapsed());
                // Merging gets at least half of the time, however long a generation takes.
                next_tick = started + self.config.tick.max(2 * started.elapsed());
                if started >= next_checkpoint && self.begin_checkpoint(&feed) {
                    next_checkpoint = started + CHECKPOINT_INTERVAL;
                }
            } else if started >= next_step {
                if self.checkpoint.as_mut().is_some_and(|checkpoint| checkpoint.step(&self.window.read())) {
                    self.finish_checkpoint(&feed);
                }
                // Likewise.
                next_step = started + 2 * started.elapsed();
            }
        }
        if caught_up && self.begin_checkpoint(&feed) {
            self.finish_checkpoint(&feed);
        }
        self.wait_for_checkpoint();
        Ok(Ended::Stopped)
    }

    /// Says whether the window was ahead of `now`. For one that is a minute ahead, waiting is as quick as a replay.
    fn rewind_to(&mut self, now: Timestamp) -> bool {
        if self.window.read().span().newest.0 <= Minute::of(now).0 + 1 {
            return false;
        }
        tracing::warn!("the clock was set back, so the hour up to {now} is counted again");
        self.health.set_unready("ranker", "catching up, since the clock was set back");
        self.generations.send_replace(None);
        self.checkpoint = None;
        self.wait_for_checkpoint();
        let mut window = self.window.write();
        *window = window.successor(Span::at(now));
        true
    }

    fn merge(&mut self, message: &[u8], key: KeyId, is_live: bool) -> Result<(), Error> {
        match self.window.write().merge(message, key) {
            Ok(left_out) => {
                self.checkpoint.iter_mut().for_each(|checkpoint| checkpoint.follow(message));
                // A replay starts before the window on purpose.
                LATE.inc_by(if is_live { left_out.too_old } else { 0 });
                let counts = [left_out.fingerprints.keys, left_out.fingerprints.requests, left_out.other_keys];
                SHED.iter().zip(counts).for_each(|(counter, count)| counter.inc_by(count));
            }
            // Passing over it would publish counts that are too low, for as long as the versions differ.
            Err(error @ MessageError::Wire(WireError::Newer { .. })) => return Err(Error::Newer(error)),
            Err(error) => {
                tracing::warn!("skipped a message of slices: {error}");
                let mut skipped = SkipCounts::default();
                skipped.add(Reason::BadMessage, 1);
                metrics::count_events(0, &skipped);
            }
        }
        Ok(())
    }

    fn tick(&mut self, wall: Timestamp) -> Result<(), Error> {
        // Older edges and ClickHouse take the highest number for the newest, whatever the clock has done.
        self.config.last_generation = wall.as_millis().max(self.config.last_generation + 1);
        self.report_lead(wall);
        let step = Step::of(&mut self.window.write(), self.config.last_generation, self.config.clock.at(wall));
        let last = self.generations.borrow().clone();
        let sign = self.config.signing_key.clone().map(|key| Arc::new(move |header: &[u8]| key.sign(header)) as Sign);
        let generation = step.after(last.as_deref(), sign)?;
        KEYS.set((generation.snapshot.len() + generation.snapshot.agent_count()) as i64);
        self.generations.send_replace(Some(Arc::new(generation)));
        self.health.set_ready("ranker");
        Ok(())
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

    /// Says whether one is under way, which needs a position in the feed.
    fn begin_checkpoint(&mut self, feed: &impl Feed) -> bool {
        if let Some(position) = feed.position().filter(|_| self.checkpoint.is_none()) {
            self.wait_for_checkpoint();
            self.checkpoint = Some(Unfinished::begin(&self.config.checkpoint, &self.window.read(), &position));
        }
        self.checkpoint.is_some()
    }

    fn finish_checkpoint(&mut self, feed: &impl Feed) {
        let Some((checkpoint, position)) = self.checkpoint.take().zip(feed.position()) else { return };
        let replace = checkpoint.finish(&self.window.read(), &position, &feed.state());
        let path = self.config.checkpoint.clone();
        self.replacing = Some(thread::spawn(move || {
            if let Err(error) = replace() {
                tracing::warn!("{} was not written, so a restart will take longer: {error}", path.display());
            }
        }));
    }

    fn wait_for_checkpoint(&mut self) {
        _ = self.replacing.take().map(JoinHandle::join);
    }
}
