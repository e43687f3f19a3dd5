//! Makes a hub's steps of those of its shards.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use whorl_aggregator_core::{Generation, ShardStep, Step};
use whorl_schemas::Timestamp;
use whorl_schemas::span::Span;
use whorl_service::health::Health;

use super::EXPIRY_DELAY;
use super::protocol::{Answer, Question};
use super::rankers::{Missing, Rankers};
use crate::ranker::SharedWindow;

const PART: &str = "shards";
/// A shard that is missing for less, as at a handover, is not worth a report.
const PATIENCE: Duration = Duration::from_secs(2);
/// The steps that are kept for a shard while others fail. Past that, it is asked for all its rows again.
const MAX_UNUSED_STEPS: usize = 8;

pub(crate) struct Joiner {
    rankers: Arc<Rankers>,
    health: Health,
    shards: Vec<Received>,
    failing_since: Option<Instant>,
}

#[derive(Default)]
struct Received {
    /// The number of the last step, if that has come.
    last: Option<u64>,
    /// Those that have gone into no generation yet, as one.
    unused: Option<ShardStep>,
    unused_count: usize,
}

impl Joiner {
    pub(crate) fn new(rankers: Arc<Rankers>, health: Health) -> Self {
        Self { rankers, health, shards: Vec::new(), failing_since: None }
    }

    /// For a generation that follows no other.
    pub(crate) fn start_again(&mut self) {
        self.shards.clear();
    }

    /// `None` unless every shard has answered, for the same hour.
    pub(crate) fn step(
        &mut self,
        window: &SharedWindow,
        last: Option<&Generation>,
        number: u64,
        now: Timestamp,
    ) -> Option<Step> {
        let started = Instant::now();
        let joined = self.rankers.check().and_then(|terms| {
            self.shards.resize_with(terms.sharding.count() as usize, Received::default);
            let steps = self.collect(window, Span::at(now))?;
            let last = last.map(|last| &last.snapshot);
            Ok(Step::of_shards(&mut window.write(), steps, terms.sharding, last, (number, now)))
        });
        if joined.is_err() {
            // Samples must expire all the same. By now the shards have forgotten these minutes too.
            window.write().advance(Span::at(now.minus(EXPIRY_DELAY)));
        }
        self.report(joined.as_ref().err(), started);
        joined.ok()
    }

    fn collect(&mut self, window: &SharedWindow, span: Span) -> Result<Vec<ShardStep>, Missing> {
        self.advance(window, span)?;
        let newest = window.read().span().newest;
        let answers = self.rankers.ask(|shard| Question::Step { newest, after: self.shards[shard as usize].last })?;
        let mut outcome = Ok(());
        for ((shard, received), answer) in (0..).zip(&mut self.shards).zip(answers) {
            let Some((number, Answer::Step(step))) = answer else {
                outcome = Err(Missing::Answer(shard));
                continue;
            };
            received.last = Some(number);
            received.unused = Some(step.following(received.unused.take()));
            received.unused_count += 1;
        }
        if let Err(missing) = outcome {
            let overfull = self.shards.iter_mut().filter(|received| received.unused_count > MAX_UNUSED_STEPS);
            overfull.for_each(|received| *received = Received::default());
            return Err(missing);
        }
        self.shards.iter_mut().for_each(|received| received.unused_count = 0);
        Ok(self.shards.iter_mut().filter_map(|received| received.unused.take()).collect())
    }

    /// The shards forget a minute at their next step, so what history still lacks of it is fetched first.
    fn advance(&self, window: &SharedWindow, span: Span) -> Result<(), Missing> {
        let mut leaving = BTreeMap::new();
        let minutes = window.read().unsaved_before(span);
        for minute in minutes {
            match self.rankers.traffic(minute) {
                Err(Missing::Expired) => {}
                traffic => _ = leaving.insert(minute, traffic?),
            }
        }
        window.write().advance_with(span, leaving);
        Ok(())
    }

    fn report(&mut self, missing: Option<&Missing>, asked: Instant) {
        self.failing_since = missing.map(|_| self.failing_since.unwrap_or(asked));
        let lasting = missing.filter(|_| self.failing_since.is_some_and(|since| since.elapsed() > PATIENCE));
        match lasting {
            Some(missing) => self.health.set_degraded(PART, format!("no generation can be made: {missing}")),
            None => self.health.set_ready(PART),
        }
        self.rankers.set_trouble(lasting.cloned());
    }
}
