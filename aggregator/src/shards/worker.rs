//! One shard at a ranker: a thread merges its slices, and another answers the hub.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use whorl_aggregator_core::{Holding, ShardStep, Window};
use whorl_schemas::Timestamp;
use whorl_schemas::span::{Clock, Span};
use whorl_service::health::Health;

use super::member::RankConfig;
use super::protocol::{self, ANSWERS_ROUTE, Answer, Numbered, Poll, Question, Terms};
use crate::deployment::Deployment;
use crate::kafka::{Error, KafkaFeed, Reading};
use crate::lock;
use crate::merger::{Merger, POLL, STALL};
use crate::ranker::SharedWindow;

/// A shard that has had slices waiting for this long is falling behind.
const MAX_BACKLOG: Duration = Duration::from_secs(10);

pub(super) struct Worker {
    shard: Arc<Shard>,
    merging: JoinHandle<Result<(), Error>>,
}

struct Shard {
    config: Arc<RankConfig>,
    index: u32,
    terms: Terms,
    window: SharedWindow,
    progress: Mutex<Progress>,
    stop: CancellationToken,
}

struct Progress {
    /// By the hub's last word.
    now: Timestamp,
    /// When the merging thread last found the window up to date. `None` while it is catching up.
    checked: Option<Instant>,
}

impl Worker {
    pub(super) fn start(
        config: Arc<RankConfig>,
        deployment: Deployment,
        (terms, index): (Terms, u32),
        now: Timestamp,
        checkpoint: PathBuf,
    ) -> Self {
        let window = Window::with_holding(Holding::Shard(terms.sharding, index), Span::at(now), false);
        let window = SharedWindow::new(window.limited_to(terms.max_keys), None);
        let progress = Mutex::new(Progress { now, checked: None });
        let shard = Arc::new(Shard { config, index, terms, window, progress, stop: CancellationToken::new() });
        let answering = Arc::clone(&shard);
        // It has nothing to finish, so nobody waits for it.
        thread::spawn(move || answering.keep_answering());
        let merging = Arc::clone(&shard);
        Self { shard, merging: thread::spawn(move || merging.keep_merging(deployment, checkpoint)) }
    }

    pub(super) fn is_ready(&self) -> bool {
        !self.shard.stop.is_cancelled() && lock(&self.shard.progress).checked.is_some()
    }

    /// It stops if it was started on other terms, or the hub's clock has been set back.
    pub(super) fn follow(&self, terms: Terms, now: Timestamp) {
        let mut progress = lock(&self.shard.progress);
        if terms != self.shard.terms || progress.now.since(now) > Duration::from_secs(60) {
            self.stop();
        }
        progress.now = now;
    }

    pub(super) fn stop(&self) {
        self.shard.stop.cancel();
    }

    pub(super) fn has_ended(&self) -> bool {
        self.merging.is_finished()
    }

    /// Waits for its last checkpoint.
    pub(super) fn end(self) -> Result<(), Error> {
        self.stop();
        self.merging.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Shard {
    fn keep_merging(&self, deployment: Deployment, checkpoint: PathBuf) -> Result<(), Error> {
        let _span = tracing::info_span!("shard", number = self.index).entered();
        tracing::info!("taking it on");
        let mut merger = Merger::new(self.window.clone(), checkpoint);
        let reading = Reading {
            settings: &self.config.kafka,
            holding: self.window.read().holding(),
            clock: self.terms.pinned.map_or(Clock::Wall, Clock::Pinned),
            now: lock(&self.progress).now,
            // The ranker's own says which shards are not ready, and the log says why.
            health: &Health::default(),
            stop: &self.stop,
        };
        let opened = KafkaFeed::open(reading, Some(deployment), |fits| merger.restore(fits))?;
        let Some(mut feed) = opened else { return Ok(()) };
        let mut last_drained = Instant::now();
        let mut expired_at = Span::at(Timestamp::default());
        while !self.stop.is_cancelled() {
            if !merger.round(&mut feed, POLL)? {
                last_drained = Instant::now();
            }
            let mut progress = lock(&self.progress);
            let was_ready = progress.checked.is_some();
            progress.checked = (merger.is_caught_up() && last_drained.elapsed() < MAX_BACKLOG).then(Instant::now);
            if was_ready != progress.checked.is_some() {
                tracing::info!("{}", if was_ready { "it has fallen behind" } else { "it has caught up" });
            }
            // For a shard that is not asked for steps. It stays behind the hub, which may still want the oldest minute.
            let behind_hub = Span::at(progress.now.minus(Duration::from_secs(60)));
            drop(progress);
            if std::mem::replace(&mut expired_at, behind_hub) != behind_hub {
                self.window.write().advance(behind_hub);
            }
            merger.work_on_checkpoint(&feed);
        }
        tracing::info!("letting it go");
        merger.stop(&feed);
        Ok(())
    }

    fn keep_answering(&self) {
        let mut answer = None;
        let mut last_step = None;
        while self.wait_until_current() {
            let poll = Poll { ranker: self.config.name.clone(), shard: self.index, answer: answer.take() };
            let reply = (self.config.call)(ANSWERS_ROUTE, protocol::encode(&poll));
            drop(poll);
            match reply.ok().and_then(|reply| protocol::decode::<Option<Numbered<Question>>>(&reply).ok()) {
                Some(Some((number, question))) if self.wait_until_current() => {
                    answer = self.answer((number, question), &mut last_step).map(|answer| (number, answer));
                }
                Some(_) => {}
                // The heartbeat reports what is wrong.
                None => thread::sleep(POLL),
            }
        }
    }

    /// Says whether that came before the stop. A process that was frozen is not current until it has merged again.
    fn wait_until_current(&self) -> bool {
        while !self.stop.is_cancelled() {
            if lock(&self.progress).checked.is_some_and(|checked| checked.elapsed() < STALL) {
                return true;
            }
            thread::sleep(POLL / 5);
        }
        false
    }

    fn answer(&self, (number, question): Numbered<Question>, last_step: &mut Option<u64>) -> Option<Answer> {
        Some(match question {
            Question::Step { newest, after } => {
                let mut window = self.window.write();
                if window.span().newest > newest {
                    tracing::warn!("shard {} is counted again, since the hub's clock was set back", self.index);
                    self.stop.cancel();
                    return None;
                }
                let is_whole = last_step.replace(number) != after || after.is_none();
                Answer::Step(Box::new(ShardStep::of(&mut window, Span::ending(newest, Span::MINUTES), is_whole)))
            }
            Question::Traffic(minute) => Answer::Traffic(self.window.read().traffic(minute)),
            Question::Loads(ja4) => Answer::Loads(self.window.read().loads_of(ja4)),
            Question::Survey { split, among } => {
                let among = among.map(|among| among.into_iter().collect());
                Answer::Survey(self.window.survey(split, among.as_ref()).ok()?)
            }
        })
    }
}
