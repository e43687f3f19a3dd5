//! Signals straight from logs, on all cores and with no server.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use whorl_ingest::{Block, Report, admit_skew};
use whorl_schemas::span::{Minute, Span};
use whorl_schemas::{Ja4, Timestamp};
use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::{Rows, Stamp};

use crate::core::{Activity, ByJa4, Context, Digest, Digester, Dimension, HashKey, LAST_MINUTE, Sighting, Table};
pub use crate::lookback::Window;

/// An event with no time counts, wherever the window turns out to be.
const UNTIMED: Minute = LAST_MINUTE;

pub struct Analysis {
    key: HashKey,
    /// The end of the window, if it is not to be the newest event.
    at: Option<Timestamp>,
    window: Window,
    threads: usize,
    /// Each key belongs to one shard, so no state is held twice and none has to be merged at the end.
    shards: Vec<Mutex<Shard>>,
    times: Mutex<Times>,
    /// With the oldest minute that it holds. Only a snapshot needs it.
    context: Option<Mutex<(Context, Minute)>>,
}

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
        let shards = (0..4 * threads).map(|_| Mutex::new(Shard { table: Table::roomy(), oldest: Minute(0) })).collect();
        Self { key, at, window, threads, shards, times: Mutex::default(), context: None }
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
        let mut rows = Rows::with_capacity(self.shards.iter().map(|shard| lock(shard).table.keys()).sum());
        for shard in self.shards {
            let mut table = shard.into_inner().unwrap_or_else(PoisonError::into_inner).table;
            if times.events.keys().next() < Some(&span.oldest) {
                table.expire(span.oldest);
            }
            table.into_rows().for_each(|(ja4, totals)| rows.fingerprint(ja4, &totals));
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
        context.changes(&mut rows);
        Ok(Outcome {
            snapshot: Snapshot::of_part(rows.into_part(stamp, None, None)?)?,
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
    /// Sightings that wait for their shard.
    sorted: Vec<Vec<(Ja4, Sighting)>>,
    for_context: Vec<Digest>,
}

impl<'a> Worker<'a> {
    const BATCH: usize = 128;

    fn new(analysis: &'a Analysis) -> Self {
        Self {
            analysis,
            digester: Digester::new(analysis.key.clone()),
            sorted: vec![Vec::new(); analysis.shards.len()],
            for_context: Vec::new(),
        }
    }

    fn add(&mut self, block: &Block) -> Report {
        let analysis = self.analysis;
        let now = Timestamp::now();
        let mut report = Report::default();
        let mut times = Times::default();
        let last = analysis.at.map_or(UNTIMED, Minute::of);
        let mut run = (UNTIMED, 0);
        block.decode(&mut report, |event| {
            event.ts.map_or(Ok(()), |time| admit_skew(time, now))?;
            let minute = event.ts.map_or(UNTIMED, Minute::of);
            times.newest = times.newest.max(event.ts);
            times.simulated |= event.edge.as_ref().is_some_and(|edge| edge.starts_with(Activity::SIMULATED));
            if minute != run.0 {
                times.count(std::mem::replace(&mut run, (minute, 0)));
            }
            run.1 += 1;
            // Where nothing expires, one minute holds it all in less memory.
            let is_timeless = analysis.window == Window::All && minute <= last;
            self.digester.push(event, if is_timeless { UNTIMED } else { minute });
            if self.digester.is_full() {
                self.sort();
            }
            Ok(())
        });
        self.sort();
        times.count(run);
        lock(&analysis.times).merge(times);
        self.hand_over(Self::BATCH);
        if let Some(context) = &analysis.context {
            let span = analysis.span(lock(&analysis.times).newest);
            self.for_context.retain(|digest| counts(span, digest.minute));
            let (context, oldest) = &mut *lock(context);
            if span.oldest.0 > oldest.0 + Span::MINUTES / 4 {
                context.expire(span.oldest);
                *oldest = span.oldest;
            }
            context.add(&self.for_context, &analysis.key);
            self.for_context.clear();
        }
        report
    }

    fn sort(&mut self) {
        self.digester.drain(|digests, key| {
            if self.analysis.context.is_some() {
                self.for_context.extend_from_slice(digests);
            }
            for digest in digests {
                let shard = ((digest.fingerprint.bits() >> 32) * self.sorted.len() as u64) >> 32;
                self.sorted[shard as usize].extend(ByJa4::observe(digest, key));
            }
        });
    }

    /// Adds the sightings of each shard that has `at_least` of them.
    fn hand_over(&mut self, at_least: usize) {
        let span = self.analysis.span(lock(&self.analysis.times).newest);
        let window = self.analysis.window;
        let waiting = self.analysis.shards.iter().zip(&mut self.sorted);
        for (shard, sightings) in waiting.filter(|(_, sightings)| sightings.len() >= at_least) {
            sightings.retain(|(_, sighting)| counts(span, sighting.minute()));
            let mut shard = lock(shard);
            // Expiry visits every key, so it waits until there is a good part of a window to free.
            if span.oldest.0 > shard.oldest.0 + window.minutes() / 4 {
                shard.table.expire(span.oldest);
                shard.oldest = span.oldest;
            }
            shard.table.add(sightings);
            sightings.clear();
        }
    }
}

fn counts(span: Span, minute: Minute) -> bool {
    span.contains(minute) || minute == UNTIMED
}

impl Times {
    fn count(&mut self, (minute, events): (Minute, u64)) {
        if events > 0 {
            *self.events.entry(minute).or_default() += events;
        }
    }

    fn merge(&mut self, other: Self) {
        other.events.into_iter().for_each(|run| self.count(run));
        self.simulated |= other.simulated;
        self.newest = self.newest.max(other.newest);
    }
}

/// A thread that panics ends the whole run, so a poisoned lock needs no handling of its own.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
