//! The combiner of `whorl up`: takes chunks, and acknowledges them once their slices are in the journal.

use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, select_biased};
use prometheus::IntCounter;
use tokio::sync::oneshot;
use whorl_ingest::Unavailable;
use whorl_schemas::Timestamp;
use whorl_schemas::span::Clock;
use whorl_schemas::wire::{Chunk, ChunkId, Format, WireError, decode};
use whorl_service::clock;
use whorl_service::health::Health;
use whorl_service::metrics::{self, CONSUMER_LAG};

use super::Error;
use super::scan::{Found, Scan};
use super::segments::{Offset, Segments};
use crate::deployment::random;
use crate::lock;
use whorl_aggregator_core::{Combiner, HashKey, Seen};

/// One record of the journal. Its chunks' ids and their slices are stored together or not at all.
pub(super) const COMMIT: Format = Format { name: "a journal record", magic: *b"\xf7WJN", version: 1 };
pub(super) const CHUNK_IDS: u8 = 1;
pub(super) const SLICES: u8 = 2;

/// Chunks that wait together share one sync.
const MAX_CHUNKS_PER_COMMIT: usize = 64;
const PRUNE_INTERVAL: Duration = Duration::from_secs(60);
/// In `/readyz`, apart from the journal's failures to write.
const DAMAGE: &str = "journal-damage";

static DAMAGED: LazyLock<IntCounter> = LazyLock::new(|| {
    metrics::counter("whorl_journal_damaged_records_total", "Damaged records that were met in replaying the journal.")
});

pub(super) type Request = (Vec<u8>, oneshot::Sender<Result<(), Unavailable>>);

/// What the ranker hears from the journal.
pub(super) enum Entry {
    /// One record's messages, and where it ends.
    Record(Vec<Vec<u8>>, Offset),
    CaughtUp,
    Failed(Error),
}

pub(super) struct Writer {
    pub(super) segments: Segments,
    pub(super) key: HashKey,
    pub(super) anonymize: bool,
    pub(super) clock: Clock,
    pub(super) health: Health,
    /// While it is not locked, it holds only chunks that are in the journal.
    pub(super) seen: Arc<Mutex<Seen>>,
    pub(super) ranker: Sender<Entry>,
}

/// Notes a record's chunks, and returns its messages of slices.
pub fn read_record<'a>(record: &'a [u8], seen: &mut Seen) -> Result<Vec<&'a [u8]>, WireError> {
    let mut messages = Vec::new();
    for part in COMMIT.open(record)? {
        match part? {
            (CHUNK_IDS, part) => {
                let (time, ids): (Timestamp, Vec<ChunkId>) = decode(part)?;
                ids.into_iter().for_each(|id| _ = seen.insert(id, time));
            }
            (SLICES, message) => messages.push(message),
            _ => {}
        }
    }
    Ok(messages)
}

impl Writer {
    /// Replays what the journal holds after `checkpoint`, and then serves `requests` until it is `dismissed` or nobody
    /// can send any.
    pub(super) fn run(
        mut self,
        checkpoint: Offset,
        requests: &Receiver<Request>,
        mut dismissed: Receiver<()>,
    ) -> Segments {
        LazyLock::force(&DAMAGED);
        self.segments.continue_after(checkpoint);
        if let Err(error) = self.replay(checkpoint) {
            self.send(Entry::Failed(error));
            return self.segments;
        }
        self.send(Entry::CaughtUp);
        let mut combiner = self.new_combiner();
        let mut pruned = Instant::now();
        loop {
            select_biased! {
                recv(dismissed) -> word => match word {
                    Ok(()) => return self.segments,
                    // In a shutdown, the batches under way are still stored.
                    Err(_) => dismissed = crossbeam_channel::never(),
                },
                recv(requests) -> first => {
                    let Ok(first) = first else { return self.segments };
                    let group: Vec<_> =
                        [first].into_iter().chain(requests.try_iter()).take(MAX_CHUNKS_PER_COMMIT).collect();
                    let outcome = self.commit(&mut combiner, &group);
                    group.into_iter().for_each(|(_, reply)| drop(reply.send(outcome.clone())));
                }
                default(PRUNE_INTERVAL) => {}
            }
            CONSUMER_LAG.set((requests.len() + self.ranker.len()) as i64);
            if pruned.elapsed() >= PRUNE_INTERVAL {
                self.prune();
                pruned = Instant::now();
            }
        }
    }

    fn replay(&mut self, checkpoint: Offset) -> Result<(), Error> {
        let now = (self.clock == Clock::Wall).then(clock::believed);
        for (name, path) in self.segments.still_of_use(now).into_iter().filter(|(name, _)| *name >= checkpoint.0) {
            let start = if name == checkpoint.0 { checkpoint.1 } else { 0 };
            let bytes = Segments::read_from(&path, start).map_err(Error::at(&path))?;
            for (found, end) in Scan::new(&bytes, start, self.key.id()) {
                match found {
                    Found::Record(_) => {}
                    Found::Mended(_) => {
                        self.report_damage(&path, end, "only its length was wrong, so its events count")
                    }
                    Found::Damaged => self.report_damage(&path, end, "its events are lost"),
                    Found::Unfinished => {
                        tracing::info!("{} ends in an unfinished write, which is passed over", path.display());
                    }
                }
                if let Found::Record(record) | Found::Mended(record) = found {
                    let messages = read_record(record, &mut lock(&self.seen));
                    let messages = messages.map_err(|cause| Error::Unreadable { path: path.clone(), cause })?;
                    self.send(Entry::Record(messages.into_iter().map(Into::into).collect(), (name, end)));
                }
            }
        }
        Ok(())
    }

    fn report_damage(&mut self, path: &Path, end: u64, outcome: &str) {
        tracing::error!("{} has a damaged record before byte {end}: {outcome}", path.display());
        DAMAGED.inc();
        let help = "counts may be too low; check the disk, and see the log";
        self.health.set_degraded(DAMAGE, format!("{} has a damaged record: {help}", path.display()));
        self.segments.damaged = Some(path.into());
    }

    fn commit(&mut self, combiner: &mut Combiner, group: &[Request]) -> Result<(), Unavailable> {
        let now = clock::believed();
        let chunks: Result<Vec<_>, _> = group.iter().map(|(bytes, _)| Chunk::decode(bytes)).collect();
        let mut ids = Vec::new();
        let mut seen = lock(&self.seen);
        for chunk in chunks.map_err(|error| Unavailable(format!("a chunk cannot be read: {error}")))? {
            if chunk.id.is_none_or(|id| seen.insert(id, now)) {
                ids.extend(chunk.id);
                combiner.add_chunk(&chunk, self.clock);
            }
        }
        let messages = combiner.drain();
        if messages.is_empty() {
            return Ok(());
        }
        let mut record = COMMIT.begin();
        record.push(CHUNK_IDS, &(now, &ids));
        messages.iter().for_each(|message| record.push_bytes(SLICES, message));
        match self.segments.append(&record.finish(), now) {
            Ok(offset) => {
                drop(seen);
                self.health.set_ready("journal");
                self.send(Entry::Record(messages, offset));
                Ok(())
            }
            Err(error) => {
                seen.take_back(ids.len());
                // Its sampler counts on the candidates that were just lost.
                *combiner = self.new_combiner();
                self.health.set_unready("journal", &error);
                Err(Unavailable(format!("the journal cannot be written: {error}")))
            }
        }
    }

    fn prune(&mut self) {
        // A pinned window never moves, so nothing leaves it.
        if self.clock == Clock::Wall
            && let Err(error) = self.segments.prune(Instant::now())
        {
            tracing::warn!("old parts of the journal were not deleted: {error}");
        }
        if self.segments.damaged.take_if(|path| !path.exists()).is_some() {
            self.health.set_ready(DAMAGE);
        }
    }

    fn new_combiner(&self) -> Combiner {
        Combiner::new(self.key.clone(), random(), self.anonymize)
    }

    /// The ranker is gone only in a shutdown or a rewind, and then the next replay has what it missed.
    fn send(&self, entry: Entry) {
        let _ = self.ranker.send(entry);
    }
}
