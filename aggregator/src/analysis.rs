//! Signals straight from logs, on all cores and with no server.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::io;
use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use whorl_ingest::{Block, Report, admit_skew};
use whorl_schemas::span::{Minute, Span};
use whorl_schemas::{Ja4, Timestamp};
use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::Stamp;

use crate::core::{Activity, ByJa4, Context, Digester, Dimension, HashKey, Observation, Table};
use crate::deployment::random;
pub use crate::lookback::Window;

/// An event with no time counts, wherever the window turns out to be.
const UNTIMED: Minute = Minute(u32::MAX);

pub struct Analysis {
    key: HashKey,
    /// The end of the window, if it is not to be the newest event.
    at: Option<Timestamp>,
    window: Window,
    threads: usize,
    /// Each key belongs to one shard, so no state is held twice and none has to be merged at the end.
    shards: Vec<Mutex<Shard>>,
    sharder: foldhash::quality::RandomState,
    times: Mutex<Times>,
    /// With the oldest minute that it holds. Only a snapshot needs it.
    context: Option<Mutex<(Context, Minute)>>,
}

#[derive(Default)]
struct Shard {
    table: Table<ByJa4>,
    oldest: Minute,
}

#[derive(Default)]
struct Times {
    newest: Option<Timestamp>,
    events: BTreeMap<Minute, u64>,
    simulated: bool,
}

/// What the logs came to.
pub struct Outcome {
    pub snapshot: Snapshot,
    /// `None` if no event had a time and none was given.
    pub span: Option<Span>,
    /// The minutes of the first and the last event that had a time.
    pub extent: Option<Span>,
    pub inside: u64,
    pub outside: u64,
    /// Of those inside, the ones that had no time.
    pub untimed: u64,
}

impl Analysis {
    pub fn new(key: HashKey, at: Option<Timestamp>, window: Window) -> Self {
        let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let shards = (0..4 * threads).map(|_| Mutex::default()).collect();
        Self { key, at, window, threads, shards, sharder: Default::default(), times: Mutex::default(), context: None }
    }

    /// Also works out what scorers want to know of pairings, addresses and networks.
    pub fn keep_context(&mut self) {
        self.context = Some(Mutex::default());
    }

    /// Adds one input. The records before a read error count.
    pub fn add(&self, blocks: impl Iterator<Item = io::Result<Block>> + Send) -> (Report, io::Result<()>) {
        let blocks = Mutex::new(blocks);
        let outcome = Mutex::new((Report::default(), Ok(())));
        thread::scope(|scope| {
            for _ in 0..self.threads {
                scope.spawn(|| {
                    let mut worker = Worker::new(self);
                    let next = || lock(&blocks).next();
                    while let Some(block) = next() {
                        match block.map(|block| worker.add(&block)) {
                            Ok(report) => lock(&outcome).0.merge(report),
                            Err(error) => lock(&outcome).1 = Err(error),
                        }
                    }
                    worker.hand_over(1);
                });
            }
        });
        outcome.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn finish(self, now: Timestamp) -> Result<Outcome, whorl_snapshot::Error> {
        let mut times = std::mem::take(&mut *lock(&self.times));
        let span = self.span(times.newest);
        let mut rows = Vec::with_capacity(self.shards.iter().map(|shard| lock(shard).table.keys()).sum());
        for shard in self.shards {
            let mut table = shard.into_inner().unwrap_or_else(PoisonError::into_inner).table;
            if times.events.keys().next() < Some(&span.oldest) {
                table.expire(span.oldest);
            }
            rows.extend(table.into_rows());
        }
        let untimed = times.events.remove(&UNTIMED).unwrap_or(0);
        let timed_inside: u64 = times.events.range(span.oldest..=span.newest).map(|(_, events)| events).sum();
        let extent = times.events.keys().next().zip(times.events.keys().next_back());
        let window_end = self.at.or(times.newest);
        let stamp =
            Stamp { generation: now.as_millis(), window_end: window_end.unwrap_or(now), simulated: times.simulated };
        let (mut context, _) =
            self.context.as_ref().map(|context| std::mem::take(&mut *lock(context))).unwrap_or_default();
        context.expire(span.oldest);
        context.refresh();
        Ok(Outcome {
            snapshot: Snapshot::build_with(stamp, &rows, context.last_rows(), random())?,
            span: window_end.map(|_| match extent.filter(|_| self.window == Window::All) {
                Some((oldest, _)) => Span { oldest: span.newest.min(*oldest), ..span },
                None => span,
            }),
            extent: extent.map(|(oldest, newest)| Span { oldest: *oldest, newest: *newest }),
            inside: timed_inside + untimed,
            outside: times.events.values().sum::<u64>() - timed_inside,
            untimed,
        })
    }

    fn span(&self, newest: Option<Timestamp>) -> Span {
        Span::ending(Minute::of(self.at.or(newest).unwrap_or_default()), self.window.minutes())
    }
}

struct Worker<'a> {
    analysis: &'a Analysis,
    digester: Digester,
    /// Observations that wait for their shard.
    sorted: Vec<Vec<(Ja4, Minute, Observation)>>,
}

impl<'a> Worker<'a> {
    const BATCH: usize = 128;

    fn new(analysis: &'a Analysis) -> Self {
        Self {
            analysis,
            digester: Digester::new(analysis.key.clone()),
            sorted: vec![Vec::new(); analysis.shards.len()],
        }
    }

    fn add(&mut self, block: &Block) -> Report {
        let (analysis, now) = (self.analysis, Timestamp::now());
        let (mut report, mut times) = (Report::default(), Times::default());
        let mut for_context = Vec::new();
        block.decode(&mut report, |event| {
            event.ts.map_or(Ok(()), |time| admit_skew(time, now))?;
            let minute = event.ts.map_or(UNTIMED, Minute::of);
            times.newest = times.newest.max(event.ts);
            times.simulated |= event.edge.as_ref().is_some_and(|edge| edge.starts_with(Activity::SIMULATED));
            *times.events.entry(minute).or_default() += 1;
            let digest = self.digester.digest(event);
            if analysis.context.is_some() {
                for_context.push((minute, Context::observe(event, &digest, &analysis.key)));
            }
            if let Some((key, observation)) = ByJa4::observe(event, &digest, &analysis.key) {
                let shard = ((analysis.sharder.hash_one(key) >> 32) * self.sorted.len() as u64) >> 32;
                self.sorted[shard as usize].push((key, minute, observation));
            }
            Ok(())
        });
        lock(&analysis.times).merge(times);
        self.hand_over(Self::BATCH);
        if let Some(context) = &analysis.context {
            let span = analysis.span(lock(&analysis.times).newest);
            for_context.retain(|(minute, _)| span.contains(*minute) || *minute == UNTIMED);
            let (context, oldest) = &mut *lock(context);
            if span.oldest.0 > oldest.0 + Span::MINUTES / 4 {
                context.expire(span.oldest);
                *oldest = span.oldest;
            }
            context.add(&for_context);
        }
        report
    }

    /// Adds the observations of each shard that has `at_least` of them.
    fn hand_over(&mut self, at_least: usize) {
        let (span, window) = (self.analysis.span(lock(&self.analysis.times).newest), self.analysis.window);
        let waiting = self.analysis.shards.iter().zip(&mut self.sorted);
        for (shard, observations) in waiting.filter(|(_, observations)| observations.len() >= at_least) {
            let mut shard = lock(shard);
            // Expiry visits every key, so it waits until there is a good part of a window to free.
            if span.oldest.0 > shard.oldest.0 + window.minutes() / 4 {
                shard.table.expire(span.oldest);
                shard.oldest = span.oldest;
            }
            shard.table.warm(observations.iter().map(|(key, ..)| *key));
            for (key, minute, observation) in observations.iter() {
                if span.contains(*minute) || *minute == UNTIMED {
                    // Where nothing expires, one minute holds it all in less memory.
                    shard.table.add(*key, if window == Window::All { UNTIMED } else { *minute }, observation);
                }
            }
            observations.clear();
        }
    }
}

impl Times {
    fn merge(&mut self, other: Self) {
        other.events.into_iter().for_each(|(minute, events)| *self.events.entry(minute).or_default() += events);
        self.simulated |= other.simulated;
        self.newest = self.newest.max(other.newest);
    }
}

/// A thread that panics ends the whole run, so a poisoned lock needs no handling of its own.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
