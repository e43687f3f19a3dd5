//! Signals straight from logs, on all cores and with no server.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::{fmt, io};

use whorl_ingest::{Block, Report, admit_skew};
use whorl_schemas::span::{Minute, Span};
use whorl_schemas::{Ja4, Timestamp};
use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::Stamp;

use crate::core::{Activity, ByJa4, Digester, Dimension, HashKey, Observation, Table};
use crate::deployment::random;

/// An event with no time counts, wherever the window turns out to be.
const UNTIMED: Minute = Minute(u32::MAX);

/// How far back an analysis looks. Shown as the end of its signals' names: `1h`, `7d`, `all`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Minutes(u32),
    All,
}

impl Window {
    pub const HOUR: Self = Self::Minutes(Span::MINUTES);

    fn minutes(self) -> u32 {
        if let Self::Minutes(minutes) = self { minutes } else { u32::MAX }
    }
}

impl FromStr for Window {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_ascii_lowercase();
        let minutes = [('m', 1), ('h', 60), ('d', 1440)].into_iter().find_map(|(unit, minutes)| {
            text.strip_suffix(unit)?.parse::<u32>().ok().filter(|count| *count > 0)?.checked_mul(minutes)
        });
        minutes.map(Self::Minutes).or((text == "all").then_some(Self::All)).ok_or("expected 30m, 24h, 7d or all")
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::All => f.write_str("all"),
            Self::Minutes(minutes) if minutes > 2880 && minutes % 1440 == 0 => write!(f, "{}d", minutes / 1440),
            Self::Minutes(minutes) if minutes % 60 == 0 => write!(f, "{}h", minutes / 60),
            Self::Minutes(minutes) => write!(f, "{minutes}m"),
        }
    }
}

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
        Self { key, at, window, threads, shards, sharder: Default::default(), times: Mutex::default() }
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
        Ok(Outcome {
            snapshot: Snapshot::build(stamp, &rows, random())?,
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
        block.decode(&mut report, |event| {
            event.ts.map_or(Ok(()), |time| admit_skew(time, now))?;
            let minute = event.ts.map_or(UNTIMED, Minute::of);
            times.newest = times.newest.max(event.ts);
            times.simulated |= event.edge.as_ref().is_some_and(|edge| edge.starts_with(Activity::SIMULATED));
            *times.events.entry(minute).or_default() += 1;
            if let Some((key, observation)) = ByJa4::observe(event, &self.digester.digest(event)) {
                let shard = ((analysis.sharder.hash_one(key) >> 32) * self.sorted.len() as u64) >> 32;
                self.sorted[shard as usize].push((key, minute, observation));
            }
            Ok(())
        });
        lock(&analysis.times).merge(times);
        self.hand_over(Self::BATCH);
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
