//! The messages that carry slices from combiners to the window: in Kafka, in the journal and in checkpoints.

use std::sync::Arc;

use whorl_schemas::span::Minute;
use whorl_schemas::wire::{Format, Message, WireError, WireEvent, decode};
use whorl_schemas::{Event, Ja4};
use whorl_snapshot::internal::{Pairing, Source};

use super::sample::Candidate;
use super::slice::Slice;
use super::{Activity, ByAddress, ByJa4, ByNetwork, ByPairing, Dimension, KeyId};

const SLICES: Format = Format { name: "a message of slices", magic: *b"\xf7WSL", version: 1 };
/// Comes first.
const KEY_ID: u8 = 1;
const SAMPLE: u8 = 2;
const ACTIVITY: u8 = 3;
/// Only checkpoints have these.
const GAP: u8 = 4;

/// With the largest record on top, this stays under the 1 MB that a stock broker takes.
const FULL_BYTES: usize = 512 << 10;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum MessageError {
    #[error(transparent)]
    Wire(#[from] WireError),
    #[error("it was made with hash key {found}, but this deployment's is {expected}")]
    OtherKey { found: KeyId, expected: KeyId },
}

/// Writes records into as many messages as they need.
pub(super) struct Writer<F> {
    key: KeyId,
    open: Option<Message>,
    emit: F,
}

impl<F: FnMut(Vec<u8>)> Writer<F> {
    pub(super) fn new(key: KeyId, emit: F) -> Self {
        Self { key, open: None, emit }
    }

    pub(super) fn slice<D: Dimension>(&mut self, key: D::Key, minute: Minute, slice: &Slice) {
        self.push(D::TAG, &(key, minute, slice));
    }

    pub(super) fn sample(&mut self, candidate: &Candidate) {
        self.push(SAMPLE, &(candidate.priority, candidate.importance, WireEvent::from(&*candidate.event)));
    }

    pub(super) fn gap(&mut self, gap: (Option<Ja4>, Minute)) {
        self.push(GAP, &gap);
    }

    /// Ends the last message with `activity`.
    pub(super) fn finish(mut self, activity: &Activity) {
        if !activity.is_empty() {
            self.push(ACTIVITY, activity);
        }
        self.emit_open();
    }

    fn push(&mut self, tag: u8, record: &impl serde::Serialize) {
        let message = self.open.get_or_insert_with(|| {
            let mut message = SLICES.begin();
            message.push(KEY_ID, &self.key);
            message
        });
        message.push(tag, record);
        if message.size() >= FULL_BYTES {
            self.emit_open();
        }
    }

    fn emit_open(&mut self) {
        if let Some(message) = self.open.take() {
            (self.emit)(message.finish());
        }
    }
}

/// A whole message, read before any of it is used, so that a damaged one changes nothing.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) by_ja4: Vec<(Ja4, Minute, Slice)>,
    pub(super) context: ContextSlices,
    pub(super) candidates: Vec<Candidate>,
    pub(super) gaps: Vec<(Option<Ja4>, Minute)>,
    pub(super) activity: Activity,
}

#[derive(Default)]
pub(super) struct ContextSlices {
    pub(super) pairings: Vec<(Pairing, Minute, Slice)>,
    pub(super) addresses: Vec<(Source, Minute, Slice)>,
    pub(super) networks: Vec<(Source, Minute, Slice)>,
}

impl Contents {
    pub(super) fn read(bytes: &[u8], expected: KeyId) -> Result<Self, MessageError> {
        let mut records = SLICES.open(bytes)?;
        let Some((KEY_ID, record)) = records.next().transpose()? else { return Err(WireError::Damaged.into()) };
        let found = decode(record)?;
        if found != expected {
            return Err(MessageError::OtherKey { found, expected });
        }
        let mut contents = Self::default();
        for record in records {
            match record? {
                (ByJa4::TAG, record) => contents.by_ja4.push(decode(record)?),
                (ByPairing::TAG, record) => contents.context.pairings.push(decode(record)?),
                (ByAddress::TAG, record) => contents.context.addresses.push(decode(record)?),
                (ByNetwork::TAG, record) => contents.context.networks.push(decode(record)?),
                (GAP, record) => contents.gaps.push(decode(record)?),
                (ACTIVITY, record) => contents.activity = decode(record)?,
                (SAMPLE, record) => {
                    let (priority, importance, event): (_, _, WireEvent) = decode(record)?;
                    let event = Arc::new(Event::from(event).into_owned());
                    contents.candidates.push(Candidate { priority, importance, event });
                }
                _ => {}
            }
        }
        Ok(contents)
    }
}
