//! Keeps ClickHouse up to date, and fills it in after an outage. Writing the same data again changes nothing, so
//! after any failure it is simply written again.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{fs, io};

use clickhouse::{RowOwned, RowWrite};
use prometheus::{IntCounter, IntGauge};
use whorl_schemas::Timestamp;
use whorl_schemas::span::Minute;
use whorl_service::metrics::{self, Latency};
use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::Folder;

use super::rows::{GenerationRow, SampleRow, SignalsRow, TrafficRow};
use super::{ClickHouse, Error};
use crate::ranker::{Generations, SharedWindow};
use whorl_aggregator_core::Generation;
use whorl_aggregator_core::MinuteRecord;

/// Rounds are spaced so that they take about a tenth of the time, within these bounds.
const MIN_INTERVAL: Duration = Duration::from_secs(3);
const MAX_INTERVAL: Duration = Duration::from_secs(30);
const SPOOL_INTERVAL_MILLIS: u64 = 5 * 60_000;
/// Six hours of snapshots wait on disk while ClickHouse is away.
const MAX_SPOOLED: usize = 72;
const ROWS_PER_INSERT: usize = 100_000;

static FAILURES: LazyLock<IntCounter> = LazyLock::new(|| {
    metrics::counter("whorl_clickhouse_failures_total", "Rounds of writing to ClickHouse that failed.")
});
static LOST: LazyLock<IntGauge> = LazyLock::new(|| {
    metrics::gauge("whorl_history_lost_minutes", "Minutes of history dropped because ClickHouse was away too long.")
});
static ROUND: LazyLock<Latency> =
    LazyLock::new(|| Latency::new("whorl_clickhouse_seconds", "Time to bring ClickHouse up to date."));

pub struct HistoryWriter {
    clickhouse: ClickHouse,
    generations: Generations,
    window: SharedWindow,
    /// The generations that are due in `signals_history`.
    spool: Folder,
    migrated: bool,
    /// The revision in `signals`, and when it was written.
    current: Option<(u64, Instant)>,
    /// Taken from the window and not yet stored. A failed insert discards its rows, so they are kept here.
    minutes: Vec<MinuteRecord>,
}

impl HistoryWriter {
    pub fn new(clickhouse: ClickHouse, generations: Generations, window: SharedWindow, spool: Folder) -> Self {
        Self { clickhouse, generations, window, spool, migrated: false, current: None, minutes: Vec::new() }
    }

    /// Runs until the ranker ends. It does blocking work, so it needs a thread of its own.
    pub async fn run(mut self) {
        let spool_snapshots = spool_snapshots(self.generations.clone(), self.spool.clone());
        let keep_writing = async {
            LazyLock::force(&FAILURES);
            while self.generations.changed().await.is_ok() {
                let Some(generation) = self.generations.borrow_and_update().clone() else { continue };
                let started = Instant::now();
                let pause = match self.round(generation).await {
                    Ok(()) => {
                        ROUND.record(started.elapsed());
                        (10 * started.elapsed()).clamp(MIN_INTERVAL, MAX_INTERVAL)
                    }
                    Err(error) => {
                        FAILURES.inc();
                        tracing::warn!("history will be filled in later: {error}");
                        // It may come back empty.
                        self.migrated = false;
                        MIN_INTERVAL
                    }
                };
                LOST.set(self.window.read().lost_minutes() as i64);
                tokio::time::sleep(pause).await;
            }
        };
        tokio::select! {
            () = spool_snapshots => {}
            () = keep_writing => {}
        }
    }

    async fn round(&mut self, generation: Arc<Generation>) -> Result<(), Error> {
        if !self.migrated {
            self.clickhouse.migrate().await?;
            self.migrated = true;
        }
        if self.current.is_none_or(|(revision, at)| revision != generation.revision || at.elapsed() >= MAX_INTERVAL / 2)
        {
            self.clickhouse.write_generation(&generation.snapshot, false).await?;
            self.current = Some((generation.revision, Instant::now()));
        }
        drop(generation);
        self.write_minutes().await?;
        self.write_spooled().await
    }

    async fn write_minutes(&mut self) -> Result<(), Error> {
        // Each minute is taken once a round, or a busy one would never let the round end.
        let mut from = Minute::default();
        loop {
            while self.minutes.iter().map(MinuteRecord::rows).sum::<usize>() < ROWS_PER_INSERT
                && let Some(record) = self.window.take_unsaved(from)
            {
                from = Minute(record.minute.0 + 1);
                self.minutes.retain(|older| older.minute != record.minute);
                self.minutes.push(record);
            }
            if self.minutes.is_empty() {
                return Ok(());
            }
            self.clickhouse.write_minutes(&self.minutes).await?;
            self.minutes.clear();
        }
    }

    /// Stops in time for the next round to keep `signals` fresh.
    async fn write_spooled(&self) -> Result<(), Error> {
        let started = Instant::now();
        for (_, path) in self.spool.files().unwrap_or_default().into_iter().rev() {
            match Snapshot::open(&path) {
                Ok(snapshot) => self.clickhouse.write_generation(&snapshot, true).await?,
                Err(error) => tracing::warn!("{} is left out of history: {error}", path.display()),
            }
            fs::remove_file(&path).unwrap_or_else(|error| tracing::warn!("{}: {error}", path.display()));
            if started.elapsed() > MAX_INTERVAL / 3 {
                break;
            }
        }
        Ok(())
    }
}

/// Sets the first generation of every five minutes aside on disk, whether or not ClickHouse answers.
async fn spool_snapshots(mut generations: Generations, spool: Folder) {
    // The last spooled snapshot's window end, its revision, and whether it was empty.
    let mut last: Option<(Timestamp, u64, bool)> = None;
    while generations.changed().await.is_ok() {
        let Some(generation) = generations.borrow_and_update().clone() else { continue };
        let snapshot = &generation.snapshot;
        let end = generation.snapshot.window_end();
        // A pinned window, or one that was empty when it was spooled, is better shown by what it has become since.
        let is_due = last.is_none_or(|(last_end, revision, was_empty)| {
            last_end.as_millis() / SPOOL_INTERVAL_MILLIS != end.as_millis() / SPOOL_INTERVAL_MILLIS
                || revision != generation.revision && (was_empty || last_end == end)
        });
        if is_due {
            let save = || -> io::Result<()> {
                spool.save(snapshot)?;
                spool.prune(snapshot.generation(), MAX_SPOOLED)
            };
            save().unwrap_or_else(|error| tracing::warn!("{}: {error}", spool.path().display()));
            last = Some((end, generation.revision, snapshot.is_empty() && snapshot.agent_count() == 0));
        }
    }
}

impl ClickHouse {
    async fn write_generation(&self, snapshot: &Snapshot, history: bool) -> Result<(), Error> {
        let whole = GenerationRow::new(snapshot, history);
        let row = |signals| SignalsRow::new(whole.generation, &signals);
        self.insert(whole.table(), snapshot.iter().map(row)).await?;
        self.insert(whole.agents_table(), snapshot.agents().map(row)).await?;
        self.insert("whorl.generations", [whole].into_iter()).await
    }

    async fn write_minutes(&self, minutes: &[MinuteRecord]) -> Result<(), Error> {
        let now = Timestamp::now();
        for (prefix, of_stand_ins) in [("", false), ("agent_", true)] {
            let traffic = minutes.iter().flat_map(|record| {
                let rows = record.traffic.iter().filter(move |(ja4, _)| ja4.is_stand_in() == of_stand_ins);
                rows.map(move |counters| TrafficRow::new(record.minute, counters, now))
            });
            self.insert(&format!("whorl.{prefix}traffic_1m_rows"), traffic).await?;
            let samples = minutes.iter().flat_map(|record| {
                let rows = record.samples.iter().filter(move |(event, _)| event.ja4.is_stand_in() == of_stand_ins);
                (0..).zip(rows).map(move |(slot, sample)| SampleRow::new(record.minute, slot, sample, now))
            });
            self.insert(&format!("whorl.{prefix}samples_rows"), samples).await?;
        }
        Ok(())
    }

    async fn insert<R: RowOwned + RowWrite>(&self, table: &str, rows: impl Iterator<Item = R>) -> Result<(), Error> {
        let mut rows = rows.peekable();
        if rows.peek().is_none() {
            return Ok(());
        }
        self.exchange(async {
            let mut insert = self.client.insert_unescaped::<R>(table).await?;
            for row in rows {
                insert.write(&row).await?;
            }
            insert.end().await
        })
        .await
    }
}
