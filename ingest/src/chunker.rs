//! Cuts a batch into chunks.

use whorl_schemas::span::Clock;
use whorl_schemas::wire::{ChunkId, ChunkWriter, SkipCounts};
use whorl_schemas::{Event, Timestamp};

use crate::fields::apply_limits;
use crate::{Block, Report, Sealed, Skip, admit};

/// Well under the 1 MB that a stock broker takes.
const CHUNK_BYTES: usize = 512 << 10;
/// More than an encoded event needs beside its text.
const EVENT_BYTES: usize = 128;

/// A repeat of a batch must be cut as the original was, or it would be counted in part twice and in part never. So the
/// cuts depend on the batch's bytes alone: an event that the clock refuses takes up its room all the same.
pub struct Chunker {
    batch: Option<[u8; 16]>,
    clock: Clock,
    index: u32,
    open: Open,
    report: Report,
}

#[derive(Default)]
struct Open {
    writer: ChunkWriter,
    size: usize,
    accepted: u64,
    skipped: SkipCounts,
    skipped_by_sender: SkipCounts,
}

impl Chunker {
    pub fn new(idempotency_key: Option<&[u8]>, clock: Clock) -> Self {
        let batch = idempotency_key.and_then(|key| blake3::hash(key).as_bytes().first_chunk().copied());
        Self { batch, clock, index: 0, open: Open::default(), report: Report::default() }
    }

    /// The first chunk passes these on to be shown. They are no part of the reply, since the sender knows them.
    pub(crate) fn with_skipped_by_sender(mut self, skipped: SkipCounts) -> Self {
        self.open.skipped_by_sender = skipped;
        self
    }

    /// Takes a block that arrived at `wall`, and returns the chunks that it completed.
    pub fn push(&mut self, block: &Block, wall: Timestamp) -> Vec<Sealed> {
        let mut sealed = Vec::new();
        let mut report = Report::default();
        block.decode(&mut report, |event| self.add(event, wall, &mut sealed));
        self.count(report);
        sealed
    }

    /// Like [`Self::push`], for the events of a chunk that an edge posted. They are cut just as their JSON would be.
    pub(crate) fn push_events(&mut self, events: Vec<Event<'_>>, wall: Timestamp) -> Vec<Sealed> {
        let mut sealed = Vec::new();
        let mut report = Report::default();
        for (mut event, number) in events.into_iter().zip(1..) {
            match apply_limits(&mut event).and_then(|()| self.add(&mut event, wall, &mut sealed)) {
                Ok(()) => report.accepted += 1,
                Err(skip) => report.skip(skip, || number),
            }
        }
        self.count(report);
        sealed
    }

    /// The last chunk. Call this only when the whole batch has been read: a part of a chunk must never take its id.
    pub fn finish(&mut self, wall: Timestamp) -> Option<Sealed> {
        // With nothing in it that counts, it must not use up the key of a batch that its sender may yet mend.
        if self.open.accepted == 0 {
            self.batch = None;
        }
        let has_skipped = self.open.skipped.total() > 0 || self.open.skipped_by_sender.total() > 0;
        (self.open.accepted > 0 || has_skipped).then(|| self.seal(wall))
    }

    pub fn report(&self) -> &Report {
        &self.report
    }

    #[inline]
    fn add(&mut self, event: &mut Event<'_>, wall: Timestamp, sealed: &mut Vec<Sealed>) -> Result<(), Skip> {
        if self.open.size >= CHUNK_BYTES {
            sealed.push(self.seal(wall));
        }
        self.open.size += size_of(event);
        event.ts = Some(admit(event.ts, self.clock.at(wall))?);
        self.open.writer.push(event);
        self.open.accepted += 1;
        Ok(())
    }

    fn count(&mut self, report: Report) {
        self.open.skipped.merge(&report.skipped);
        self.report.merge(report);
    }

    fn seal(&mut self, wall: Timestamp) -> Sealed {
        let Open { writer, accepted, skipped, skipped_by_sender: mut all_skipped, .. } = std::mem::take(&mut self.open);
        all_skipped.merge(&skipped);
        let id = self.batch.map(|batch| ChunkId { batch, index: self.index });
        self.index += 1;
        Sealed { id, bytes: writer.finish(id, wall, &all_skipped), accepted, skipped }
    }
}

fn size_of(event: &Event<'_>) -> usize {
    EVENT_BYTES + event.text_bytes()
}
