//! Sends a log's events to a hub.

use std::time::Duration;

use whorl_client::{Error, Hub, Receipt, new_batch_key};
use whorl_schemas::Timestamp;
use whorl_schemas::span::Minute;
use whorl_schemas::wire::SkipCounts;

use crate::{Block, Report};

pub(crate) const BATCH_BYTES: usize = 4 << 20;

/// Reads records here, where a bad one's line is known, and sends the good ones as Whorl's own events.
pub struct Shipper {
    hub: Hub,
    patience: Duration,
    shift_millis: u64,
    batch: Vec<u8>,
    /// Since the last batch.
    skipped: SkipCounts,
    receipt: Receipt,
}

impl Shipper {
    /// A batch is tried again for up to `patience`.
    pub fn new(hub: Hub, patience: Duration) -> Self {
        Self {
            hub,
            patience,
            shift_millis: 0,
            batch: Vec::new(),
            skipped: SkipCounts::default(),
            receipt: Receipt::default(),
        }
    }

    /// Moves all times so that `newest` falls in the minute of `now`. Whole minutes keep each slice's events together.
    pub fn shift(&mut self, newest: Timestamp, now: Timestamp) {
        self.shift_millis = Minute::of(now).start().since(Minute::of(newest).start()).as_millis() as u64;
    }

    /// Adds a block's events to the batch, and sends that if it is full.
    pub fn push(&mut self, block: &Block, report: &mut Report) -> Result<(), Error> {
        let of_block = encode(block, self.shift_millis, &mut self.batch);
        self.skipped.merge(&of_block.skipped);
        self.receipt.add(0, &of_block.skipped);
        report.merge(of_block);
        if self.batch.len() >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    /// Returns once the hub has stored all that was pushed.
    pub fn flush(&mut self) -> Result<(), Error> {
        let skipped = std::mem::take(&mut self.skipped);
        if !self.batch.is_empty() || skipped.total() > 0 {
            let receipt = self.hub.send_log(&self.batch, &skipped, &new_batch_key(), self.patience)?;
            self.receipt.add(receipt.accepted, &receipt.reasons);
            self.batch.clear();
        }
        Ok(())
    }

    /// What the hub has accepted so far, and what either side skipped.
    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }
}

/// Appends a block's events to `batch`, as JSON lines.
pub(crate) fn encode(block: &Block, shift_millis: u64, batch: &mut Vec<u8>) -> Report {
    let mut report = Report::default();
    block.decode(&mut report, |event| {
        event.ts = event.ts.map(|time| Timestamp::from_millis(time.as_millis() + shift_millis));
        serde_json::to_writer(&mut *batch, event).expect("an event is valid JSON, and a vector takes any bytes");
        batch.push(b'\n');
        Ok(())
    });
    report
}
