//! Signals straight from logs, on all cores and with no server.

use std::cmp::Reverse;
use std::io;
use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;

use foldhash::HashMap;
use whorl_aggregator_core::{Activity, Batch, BatchWriter, HashKey, NamedBatch, NamedWriter};
use whorl_ingest::{Block, Detail, Report, admit_skew};
use whorl_schemas::span::{Minute, Span};
use whorl_schemas::{Ja4, Signals, Timestamp};
use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::Stamp;

pub use crate::grouping::By;
use crate::lock;
pub use crate::lookback::Window;
use crate::times::{Count, Times};

pub struct Analysis {
    key: HashKey,
    /// The end of the window, if it is not to be the newest event.
    at: Option<Timestamp>,
    window: Window,
    /// With `None`, events are counted by agent too until the first JA4 comes. So no input has to be read twice.
    by: Option<By>,
    is_for_snapshot: bool,
    threads: usize,
    batch: Batch,
    /// For any key but the JA4.
    named: OnceLock<NamedBatch>,
    has_ja4: AtomicBool,
    times: Mutex<Times>,
    addresses_by_asn: Mutex<HashMap<u32, IpAddr>>,
}

/// One thread's.
struct Writers<'a> {
    by_ja4: BatchWriter<'a>,
    by_name: Option<NamedWriter<'a>>,
}

/// What the logs came to.
pub struct Outcome {
    /// The fingerprints. It is filled only for [`By::Ja4`], or after [`Analysis::keep_context`].
    pub snapshot: Snapshot,
    pub by: By,
    /// The rows of any other key, and the text that each stands for.
    named: Option<(Snapshot, HashMap<Ja4, Box<str>>)>,
    /// `None` if no event had a time and none was given.
    pub span: Option<Span>,
    /// The minutes of the first and the last event that had a time.
    pub extent: Option<Span>,
    pub inside: u64,
    pub outside: u64,
    /// Of those inside, the ones that had no time.
    pub untimed: u64,
    /// Of those inside, the ones that lack the key, and so are in no row.
    pub keyless: u64,
    /// For [`By::Asn`], an address in each network, by which a database can be asked for its name.
    pub addresses_by_asn: HashMap<u32, IpAddr>,
}

/// One key's signals.
pub struct Row<'a> {
    /// The key, unless that is the JA4 of the signals. With one, their JA4 means nothing.
    pub text: Option<&'a str>,
    pub signals: Signals,
}

impl Analysis {
    /// With no `by`, the key is the JA4 if any event has one, and otherwise the agent.
    pub fn new(key: HashKey, at: Option<Timestamp>, window: Window, by: Option<By>) -> Self {
        let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self {
            batch: Batch::new(key.clone(), window.minutes(), threads),
            key,
            at,
            window,
            by,
            is_for_snapshot: false,
            threads,
            named: OnceLock::new(),
            has_ja4: AtomicBool::new(false),
            times: Mutex::default(),
            addresses_by_asn: Mutex::default(),
        }
    }

    /// Also works out what scorers want to know of clients with no JA4, pairings, addresses and networks.
    pub fn keep_context(&mut self) {
        self.is_for_snapshot = true;
        self.batch.keep_context();
    }

    /// Adds one input. The records before a read error count.
    pub fn add(&self, blocks: impl Iterator<Item = io::Result<Block>> + Send) -> (Report, io::Result<()>) {
        let blocks = Mutex::new(blocks);
        let outcome = Mutex::new((Report::default(), Ok(())));
        thread::scope(|scope| {
            for _ in 0..self.threads {
                scope.spawn(|| {
                    let mut writers = Writers { by_ja4: self.batch.writer(), by_name: None };
                    let next = || lock(&blocks).next();
                    while let Some(block) = next() {
                        match block.map(|block| self.add_block(&block, &mut writers)) {
                            Ok(report) => lock(&outcome).0.merge(report),
                            Err(error) => lock(&outcome).1 = Err(error),
                        }
                    }
                    writers.by_ja4.finish(self.span());
                    writers.by_name.into_iter().for_each(|writer| writer.finish(self.span()));
                });
            }
        });
        outcome.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn finish(self, now: Timestamp) -> Result<Outcome, whorl_snapshot::Error> {
        let span = self.span();
        let by = self.by.unwrap_or(if self.has_ja4.into_inner() { By::Ja4 } else { By::Agent });
        let times = std::mem::take(&mut *lock(&self.times));
        let extent = times.extent();
        let earliest = extent.map(|extent| extent.oldest).or(Some(Batch::UNTIMED));
        let window_end = self.at.or(times.newest);
        let stamp =
            Stamp { generation: now.as_millis(), window_end: window_end.unwrap_or(now), simulated: times.simulated };
        let mut named = None;
        if let Some(batch) = self.named.into_inner().filter(|_| by != By::Ja4) {
            let (rows, texts) = batch.into_rows(span, earliest);
            named = Some((Snapshot::of_part(rows.into_part(stamp, None, None)?)?, texts));
        }
        let inside = times.sum(|minute| span.contains(minute) || minute == Batch::UNTIMED);
        Ok(Outcome {
            snapshot: Snapshot::of_part(self.batch.into_rows(span, earliest).into_part(stamp, None, None)?)?,
            by,
            named,
            span: window_end.map(|_| match extent.filter(|_| self.window == Window::All) {
                Some(extent) => Span { oldest: span.newest.min(extent.oldest), ..span },
                None => span,
            }),
            extent,
            addresses_by_asn: std::mem::take(&mut *lock(&self.addresses_by_asn)),
            inside: inside.events,
            outside: times.sum(|_| true).events - inside.events,
            untimed: times.sum(|minute| minute == Batch::UNTIMED).events,
            keyless: if by == By::Ja4 { inside.without_ja4 } else { inside.without_text },
        })
    }

    /// The window, as far as the events so far tell.
    fn span(&self) -> Span {
        let end = self.at.or(lock(&self.times).newest);
        Span::ending(Minute::of(end.unwrap_or_default()), self.window.minutes())
    }

    fn add_block<'a>(&'a self, block: &Block, writers: &mut Writers<'a>) -> Report {
        let now = Timestamp::now();
        let mut report = Report::default();
        let mut times = Times::default();
        let last = self.at.map_or(Batch::UNTIMED, Minute::of);
        let wants_ja4 = matches!(self.by, None | Some(By::Ja4));
        let mut has_ja4 = self.has_ja4.load(Relaxed);
        let mut buffer = String::new();
        let mut addresses_by_asn = HashMap::default();
        // A minute, and the events in a row that have been in it.
        let mut run = (Batch::UNTIMED, Count::default());
        let detail = if self.is_for_snapshot { Detail::Whole } else { self.by.map_or(Detail::Signals, By::detail) };
        block.decode_in_detail(detail, &mut report, |event| {
            event.ts.map_or(Ok(()), |time| admit_skew(time, now))?;
            let minute = event.ts.map_or(Batch::UNTIMED, Minute::of);
            times.newest = times.newest.max(event.ts);
            times.simulated |= event.edge.as_ref().is_some_and(|edge| edge.starts_with(Activity::SIMULATED));
            if minute != run.0 {
                times.count(std::mem::replace(&mut run, (minute, Count::default())));
            }
            let is_real = !event.ja4.is_stand_in();
            has_ja4 |= is_real;
            run.1.events += 1;
            run.1.without_ja4 += u64::from(!is_real);
            // Where nothing expires, one minute holds it all in less memory.
            let minute = if self.window == Window::All && minute <= last { Batch::UNTIMED } else { minute };
            if is_real && wants_ja4 || self.is_for_snapshot {
                writers.by_ja4.add(event, minute);
            }
            match self.by.unwrap_or(if has_ja4 { By::Ja4 } else { By::Agent }) {
                By::Ja4 => {}
                by if let Some(text) = by.key_of(event, &mut buffer) => {
                    writers.by_name.get_or_insert_with(|| self.named().writer()).add(text, event, minute);
                    if let (By::Asn, Some(asn), Some(ip)) = (by, event.asn, event.ip) {
                        addresses_by_asn.insert(asn, ip);
                    }
                }
                _ => run.1.without_text += 1,
            }
            Ok(())
        });
        times.count(run);
        lock(&self.times).merge(times);
        lock(&self.addresses_by_asn).extend(addresses_by_asn);
        self.has_ja4.fetch_or(has_ja4, Relaxed);
        let span = self.span();
        writers.by_ja4.merge(span);
        writers.by_name.iter_mut().for_each(|writer| writer.merge(span));
        report
    }

    fn named(&self) -> &NamedBatch {
        self.named.get_or_init(|| NamedBatch::new(self.key.clone(), self.window.minutes(), self.threads))
    }
}

impl Outcome {
    /// The number of rows.
    pub fn keys(&self) -> usize {
        match &self.named {
            Some((rows, _)) => rows.len(),
            None if self.by == By::Ja4 => self.snapshot.len(),
            None => 0,
        }
    }

    /// The first rows, by their requests and then by their keys.
    pub fn ranked(&self, limit: usize) -> Box<dyn Iterator<Item = Row<'_>> + '_> {
        let Some((rows, texts)) = &self.named else {
            return Box::new(self.snapshot.ranked(0..limit.min(self.keys())).map(Row::from));
        };
        let order =
            |(ja4, totals): whorl_snapshot::internal::Row| Some((Reverse(totals.reqs), &**texts.get(&ja4)?, ja4));
        let mut keys: Vec<_> = rows.rows().filter_map(order).collect();
        keys.sort_unstable();
        let row = |(_, text, ja4)| Some(Row { text: Some(text), signals: rows.get(&ja4)? });
        Box::new(keys.into_iter().take(limit).filter_map(row))
    }
}

impl From<Signals> for Row<'_> {
    fn from(signals: Signals) -> Self {
        Self { text: None, signals }
    }
}
