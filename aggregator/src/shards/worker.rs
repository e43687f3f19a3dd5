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

use super::EXPIRY_DELAY;
use super::member::RankConfig;
use super::protocol::{self, ANSWERS_ROUTE, Answer, Numbered, Poll, Question, Terms};
use crate::deployment::Deployment;
use crate::kafka::{Error, Freshness, KafkaFeed, Reading};
use crate::lock;
use crate::merger::{Merger, POLL};
use crate::ranker::SharedWindow;

/// A shard is not ready while it may lack slices that are older than this.
const MAX_LAG: Duration = Duration::from_secs(15);
/// For a poll, on top of the time to send its answer at [`LEAST_BYTES_A_SECOND`].
const POLL_TIMEOUT: Duration = Duration::from_secs(5);
const LEAST_BYTES_A_SECOND: f64 = 2e6;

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
    /// The window has all slices that were committed by then. `None` while it is catching up.
    as_of: Option<Instant>,
    /// When Kafka last answered. `None` while a checkpoint is being loaded.
    contact: Option<Instant>,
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
        let progress = Mutex::new(Progress { now, as_of: None, contact: Some(Instant::now()) });
        let shard = Arc::new(Shard { config, index, terms, window, progress, stop: CancellationToken::new() });
        let answering = Arc::clone(&shard);
        // It has nothing to finish, so nobody waits for it.
        thread::spawn(move || answering.keep_answering());
        let merging = Arc::clone(&shard);
        Self { shard, merging: thread::spawn(move || merging.keep_merging(deployment, checkpoint)) }
    }

    pub(super) fn is_ready(&self) -> bool {
        self.shard.is_ready()
    }

    pub(super) fn is_cut_off(&self) -> bool {
        let contact = lock(&self.shard.progress).contact;
        !self.shard.stop.is_cancelled() && contact.is_some_and(|contact| contact.elapsed() > MAX_LAG)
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
        let opened = KafkaFeed::open(reading, Some(deployment), |fits| {
            lock(&self.progress).contact = None;
            let restored = merger.restore(fits);
            lock(&self.progress).contact = Some(Instant::now());
            restored
        })?;
        let Some(mut feed) = opened else { return Ok(()) };
        let mut freshness = Freshness::default();
        let mut was_ready = false;
        let mut expired_at = Span::at(Timestamp::default());
        while !self.stop.is_cancelled() {
            merger.round(&mut feed, POLL)?;
            freshness.update(&feed);
            let mut progress = lock(&self.progress);
            progress.as_of = freshness.as_of.filter(|_| merger.is_caught_up());
            progress.contact = freshness.contact.or(progress.contact);
            let behind_hub = Span::at(progress.now.minus(EXPIRY_DELAY));
            drop(progress);
            if self.is_ready() != was_ready {
                was_ready = !was_ready;
                tracing::info!("{}", if was_ready { "it has caught up" } else { "it has fallen behind" });
            }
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
        while self.wait_until_ready() {
            let poll = Poll { ranker: self.config.name.clone(), shard: self.index, answer: answer.take() };
            let body = protocol::encode(&poll);
            drop(poll);
            let timeout = POLL_TIMEOUT + Duration::from_secs_f64(body.len() as f64 / LEAST_BYTES_A_SECOND);
            let reply = (self.config.call)(ANSWERS_ROUTE, &body, timeout);
            match reply.ok().and_then(|reply| protocol::decode::<Option<Numbered<Question>>>(&reply).ok()) {
                Some(Some((number, question))) if self.is_ready() => {
                    answer = self.answer((number, question), &mut last_step).map(|answer| (number, answer));
                }
                Some(_) => {}
                // The heartbeat reports what is wrong.
                None => thread::sleep(POLL),
            }
        }
    }

    fn is_ready(&self) -> bool {
        !self.stop.is_cancelled() && lock(&self.progress).as_of.is_some_and(|as_of| as_of.elapsed() < MAX_LAG)
    }

    /// Says whether that came before the stop.
    fn wait_until_ready(&self) -> bool {
        while !self.is_ready() && !self.stop.is_cancelled() {
            thread::sleep(POLL);
        }
        !self.stop.is_cancelled()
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
            Question::Traffic(minute) => {
                let window = self.window.read();
                Answer::Traffic((minute >= window.span().oldest).then(|| window.traffic(minute)))
            }
            Question::Loads(ja4) => Answer::Loads(self.window.read().loads_of(ja4)),
            Question::Survey { split, among } => {
                let among = among.map(|among| among.into_iter().collect());
                Answer::Survey(self.window.survey(split, among.as_ref()).ok()?)
            }
        })
    }
}
