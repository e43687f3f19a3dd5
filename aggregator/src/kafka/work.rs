//! What a combiner makes of the messages in the events topic: chunks from intake, or JSON from any client.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::message::BorrowedMessage;
use whorl_ingest::{Block, Report, Skip, admit};
use whorl_schemas::Timestamp;
use whorl_schemas::span::Clock;
use whorl_schemas::wire::{CHUNK, Chunk, ChunkId, Reason, SkipCounts, WireError};
use whorl_service::kafka::EVENTS;

use super::Error;
use whorl_aggregator_core::{Combiner, Drained, Seen, Sharding};

/// How long events wait for company. It adds to every signal's age, and divides the number of slices.
const COMMIT_INTERVAL: Duration = Duration::from_millis(400);
/// Either of these ends the wait early, which bounds memory and the size of a list of ids.
const MAX_SLICES: usize = 200_000;
const MAX_CHUNKS: usize = 20_000;
const LOG_INTERVAL: Duration = Duration::from_secs(1);

/// What a combiner knows for as long as its partitions stay the same.
pub(super) struct Work {
    combiner: Combiner,
    seen: Seen,
    open: Option<Uncommitted>,
    last_logged: Option<Instant>,
}

pub(super) struct Uncommitted {
    since: Instant,
    /// By partition.
    pub(super) offsets: BTreeMap<i32, i64>,
    pub(super) ids: BTreeMap<i32, Vec<ChunkId>>,
    chunks: usize,
    pub(super) accepted: u64,
    pub(super) skipped: SkipCounts,
}

impl Work {
    pub(super) fn new(combiner: Combiner, seen: Seen) -> Self {
        Self { combiner, seen, open: None, last_logged: None }
    }

    /// What has been added since the last call, if anything, with its messages of slices.
    pub(super) fn take(&mut self, sharding: Option<Sharding>) -> Option<(Uncommitted, Drained)> {
        Some((self.open.take()?, self.combiner.drain_by(sharding)))
    }

    /// After an error, nothing of this work may be committed.
    pub(super) fn add(&mut self, message: &BorrowedMessage<'_>, clock: Clock) -> Result<(), Error> {
        let open = self.open.get_or_insert_with(|| Uncommitted {
            since: Instant::now(),
            offsets: BTreeMap::new(),
            ids: BTreeMap::new(),
            chunks: 0,
            accepted: 0,
            skipped: SkipCounts::default(),
        });
        open.offsets.insert(message.partition(), message.offset() + 1);
        let payload = message.payload().unwrap_or_default();
        let wall = whorl_service::clock::believed();
        let mut report = Report::default();
        if payload.starts_with(&CHUNK.magic) {
            match Chunk::decode(payload) {
                Ok(chunk) if chunk.id.is_some_and(|id| !self.seen.insert(id, wall)) => {}
                Ok(chunk) => {
                    if let Some(id) = chunk.id {
                        open.ids.entry(message.partition()).or_default().push(id);
                    }
                    open.chunks += 1;
                    report.accepted = chunk.events.len() as u64;
                    self.combiner.add_chunk(&chunk, clock);
                }
                Err(error @ WireError::Newer { .. }) => return Err(Error::Newer(error)),
                Err(error) => report.skip(Skip::new(Reason::BadMessage, error.to_string()), || 1),
            }
        } else {
            let written = message.timestamp().to_millis().and_then(|millis| millis.try_into().ok());
            let received = written.map_or(wall, Timestamp::from_millis).min(wall);
            Block::whole(payload.into()).decode(&mut report, |event| {
                event.ts = Some(admit(event.ts, clock.at(received))?);
                self.combiner.add(event, received);
                Ok(())
            });
        }
        open.accepted += report.accepted;
        if report.skipped.total() > 0 {
            open.skipped.merge(&report.skipped);
            self.combiner.skip(clock.at(wall), &report.skipped);
            if self.last_logged.is_none_or(|last| last.elapsed() > LOG_INTERVAL) {
                self.last_logged = Some(Instant::now());
                let partition = message.partition();
                let offset = message.offset();
                tracing::warn!("{EVENTS}, partition {partition}, offset {offset}: {}", report.findings().join("; "));
            }
        }
        Ok(())
    }

    pub(super) fn is_due(&self) -> bool {
        self.open.as_ref().is_some_and(|open| {
            open.since.elapsed() >= COMMIT_INTERVAL || open.chunks >= MAX_CHUNKS || self.combiner.slices() >= MAX_SLICES
        })
    }
}
