//! Signals straight from logs, on all cores and with no server.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};
use std::thread;

use whorl_aggregator_core::{Activity, Batch, BatchWriter, HashKey};
use whorl_ingest::{Block, Report, admit_skew};
use whorl_schemas::Timestamp;
use whorl_schemas::span::{Minute, Span};
use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::Stamp;

use crate::lock;
pub use crate::lookback::Window;

pub struct Analysis {
    /// The end of the window, if it is not to be the newest event.
    at: Option<Timestamp>,
    window: Window,
    threads: usize,
    batch: Batch,
    times: Mutex<Times>,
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
        Self { at, window, threads, batch: Batch::new(key, window.minutes(), threads), times: Mutex::default() }
    }

    /// Also works out what scorers want to know of pairings, addresses and networks.
    pub fn keep_context(&mut self) {
        self.batch.keep_context();
    }

    /// Adds one input. The records before a read error count.
    pub fn add(&self, blocks: impl Iterator<Item = io::Result<Block>> + Send) -> (Report, io::Result<()>) {
        let blocks = Mutex::new(blocks);
        let outcome = Mutex::new((Report::default(), Ok(())));
        thread::scope(|scope| {
            for _ in 0..self.threads {
                scope.spawn(|| {
                    let mut writer = self.batch.writer();
                    let next = || lock(&blocks).next();
                    while let Some(block) = next() {
                        match block.map(|block| self.add_block(&block, &mut writer)) {
                            Ok(report) => lock(&outcome).0.merge(report),
                            Err(error) => lock(&outcome).1 = Err(error),
                        }
                    }
                    writer.finish(self.span());
                });
            }
        });
        outcome.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn finish(self, now: Timestamp) -> Result<Outcome, whorl_snapshot::Error> {
        let span = self.span();
        let mut times = std::mem::take(&mut *lock(&self.times));
        let rows = self.batch.into_rows(span, times.events.keys().next().copied());
        let untimed = times.events.remove(&Batch::UNTIMED).unwrap_or(0);
        let timed_inside: u64 = times.events.range(span.oldest..=span.newest).map(|(_, events)| events).sum();
        let extent = times.events.keys().next().zip(times.events.keys().next_back());
        let window_end = self.at.or(times.newest);
        let stamp =
            Stamp { generation: now.as_millis(), window_end: window_end.unwrap_or(now), simulated: times.simulated };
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

    /// The window, as far as the events so far tell.
    fn span(&self) -> Span {
        let end = self.at.or(lock(&self.times).newest);
        Span::ending(Minute::of(end.unwrap_or_default()), self.window.minutes())
    }

    fn add_block(&self, block: &Block, writer: &mut BatchWriter<'_>) -> Report {
        let now = Timestamp::now();
        let mut report = Report::default();
        let mut times = Times::default();
        let last = self.at.map_or(Batch::UNTIMED, Minute::of);
        // A minute, and how many events in a row have been in it.
        let mut run = (Batch::UNTIMED, 0);
        block.decode(&mut report, |event| {
            event.ts.map_or(Ok(()), |time| admit_skew(time, now))?;
            let minute = event.ts.map_or(Batch::UNTIMED, Minute::of);
            times.newest = times.newest.max(event.ts);
            times.simulated |= event.edge.as_ref().is_some_and(|edge| edge.starts_with(Activity::SIMULATED));
            if minute != run.0 {
                times.count(std::mem::replace(&mut run, (minute, 0)));
            }
            run.1 += 1;
            // Where nothing expires, one minute holds it all in less memory.
            let is_timeless = self.window == Window::All && minute <= last;
            writer.add(event, if is_timeless { Batch::UNTIMED } else { minute });
            Ok(())
        });
        times.count(run);
        lock(&self.times).merge(times);
        writer.merge(self.span());
        report
    }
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
