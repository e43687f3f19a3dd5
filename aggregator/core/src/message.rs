//! The messages that carry slices from combiners to the window: in Kafka, in the journal and in checkpoints.

use std::sync::Arc;

use whorl_schemas::span::Minute;
use whorl_schemas::wire::{Format, Message, WireError, WireEvent, decode, decode_with_event};
use whorl_schemas::{Event, Ja4};
use whorl_snapshot::internal::{Pairing, Source};

use crate::dimension::Key;
use crate::sample::Candidate;
use crate::sharding::Router;
use crate::slice::{Kind, Slice};
use crate::tally::Tally;
use crate::{Activity, Holding, KeyId, Sharding};

const SLICES: Format = Format { name: "a message of slices", magic: *b"\xf7WSL", version: 1 };
/// For combiners that write each shard's slices apart. It stops an older hub, which would see only some of them.
const SHARDED_SLICES: Format = Format { version: 2, ..SLICES };
/// Comes first.
const KEY_ID: u8 = 1;
const SAMPLE: u8 = 2;
const ACTIVITY: u8 = 3;
/// Only checkpoints have these.
const GAP: u8 = 4;
const REFUSAL: u8 = 6;
/// The newest minute whose addresses were cut to their networks.
const ANONYMIZED: u8 = 7;
/// How many shards there are. It comes second, in version 2.
const SHARD_COUNT: u8 = 8;
/// Each of these is a run of slices, each after its key.
pub(crate) const FINGERPRINTS: u8 = 16;
pub(crate) const PAIRINGS: u8 = 17;
pub(crate) const ADDRESSES: u8 = 18;
pub(crate) const NETWORKS: u8 = 19;
/// By address, and to be counted for the address's network too, which spares a third of the bytes.
pub(crate) const CLIENTS: u8 = 20;
/// These two take the place of `FINGERPRINTS` and `SAMPLE` for a stand-in. A reader that knows no stand-ins passes over
/// them, and keeps the rest of the message.
const AGENTS: u8 = 21;
const SAMPLE_WITHOUT_JA4: u8 = 5;

/// With the largest record on top, this stays under the 1 MB that a stock broker takes.
const FULL_BYTES: usize = 512 << 10;
const FULL_RUN_BYTES: usize = 64 << 10;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum MessageError {
    #[error(transparent)]
    Wire(#[from] WireError),
    #[error("it was made with hash key {found}, but this deployment's is {expected}")]
    OtherKey { found: KeyId, expected: KeyId },
    #[error("it was cut into {found} shards, but the rankers have {expected}")]
    OtherShards { found: u32, expected: u32 },
}

/// Whether `message` starts as one of slices that were made with `key`.
pub fn is_made_with(message: &[u8], key: KeyId) -> bool {
    let first = SHARDED_SLICES.open(message).ok().and_then(|mut records| records.next());
    matches!(first, Some(Ok((KEY_ID, record))) if decode(record) == Ok(key))
}

/// The number of shards into which its combiner cut its slices, if it did.
pub fn shard_count_in(message: &[u8]) -> Option<u32> {
    match SHARDED_SLICES.open(message).ok()?.nth(1)? {
        Ok((SHARD_COUNT, record)) => decode(record).ok().filter(|count| (1..=i32::MAX as u32).contains(count)),
        _ => None,
    }
}

/// Writes records into as many messages as they need.
pub(crate) struct Writer<F> {
    key: KeyId,
    sharding: Option<Sharding>,
    open: Option<Message>,
    /// The tag and the slices of the next record.
    run: (u8, Vec<u8>),
    emit: F,
}

impl<F: FnMut(Vec<u8>)> Writer<F> {
    pub(crate) fn new(key: KeyId, emit: F) -> Self {
        Self { key, sharding: None, open: None, run: (0, Vec::new()), emit }
    }

    /// For one of the writers among which a combiner shares out its slices, if it does.
    pub(crate) fn sharded(self, sharding: Option<Sharding>) -> Self {
        Self { sharding, ..self }
    }

    #[inline]
    pub(crate) fn tally(&mut self, tag: u8, key: impl Key, tally: &Tally) {
        tally.lists(|kind, words| {
            Slice::pieces(words).for_each(|piece| self.slice(tag, key, kind, piece.iter().copied()));
        });
    }

    #[inline(always)]
    pub(crate) fn slice(&mut self, tag: u8, key: impl Key, kind: Kind, words: impl ExactSizeIterator<Item = u64>) {
        let tag = if key.is_stand_in() { AGENTS } else { tag };
        if self.run.0 != tag || self.run.1.len() >= FULL_RUN_BYTES {
            self.end_run();
            self.run.0 = tag;
        }
        key.write(&mut self.run.1);
        Slice::write(kind, words, &mut self.run.1);
    }

    pub(crate) fn sample(&mut self, candidate: &Candidate) {
        let tag = if candidate.event.ja4.is_stand_in() { SAMPLE_WITHOUT_JA4 } else { SAMPLE };
        self.push(tag, &(candidate.priority, candidate.importance, WireEvent(&candidate.event)));
    }

    pub(crate) fn refusal(&mut self, event: &Event<'_>) {
        self.push(REFUSAL, &WireEvent(event));
    }

    pub(crate) fn anonymized(&mut self, through: Minute) {
        self.push(ANONYMIZED, &through);
    }

    pub(crate) fn gap(&mut self, gap: (Option<Ja4>, Minute)) {
        self.push(GAP, &gap);
    }

    /// Ends the last message with `activity`.
    pub(crate) fn finish(mut self, activity: &Activity) {
        self.end_run();
        if !activity.is_empty() {
            self.push(ACTIVITY, activity);
        }
        self.emit_open();
    }

    fn end_run(&mut self) {
        let (tag, mut run) = std::mem::take(&mut self.run);
        if !run.is_empty() {
            self.write(|message| message.push_bytes(tag, &run));
        }
        run.clear();
        self.run.1 = run;
    }

    fn push(&mut self, tag: u8, record: &impl serde::Serialize) {
        self.end_run();
        self.write(|message| message.push(tag, record));
    }

    fn write(&mut self, push: impl FnOnce(&mut Message)) {
        let message = self.open.get_or_insert_with(|| {
            let mut message = if self.sharding.is_some() { SHARDED_SLICES.begin() } else { SLICES.begin() };
            message.push(KEY_ID, &self.key);
            self.sharding.iter().for_each(|sharding| message.push(SHARD_COUNT, &sharding.count()));
            message
        });
        push(message);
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

/// What one window wants of a message. It is read before any of it is used, so that a damaged one changes nothing.
#[derive(Default)]
pub(crate) struct Contents<'a> {
    pub(crate) by_stripe: Vec<Slices<'a>>,
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) refusals: Vec<Event<'a>>,
    pub(crate) anonymized: Option<Minute>,
    pub(crate) activity: Activity,
}

#[derive(Clone, Default)]
pub(crate) struct Slices<'a> {
    pub(crate) by_ja4: Vec<(Ja4, Slice<'a>)>,
    pub(crate) pairings: Vec<(Pairing, Slice<'a>)>,
    pub(crate) addresses: Vec<(Source, Slice<'a>)>,
    pub(crate) networks: Vec<(Source, Slice<'a>)>,
    pub(crate) gaps: Vec<(Option<Ja4>, Minute)>,
}

impl Slices<'_> {
    pub(crate) fn len(&self) -> usize {
        self.by_ja4.len() + self.pairings.len() + self.addresses.len() + self.networks.len() + self.gaps.len()
    }
}

impl<'a> Contents<'a> {
    pub(crate) fn read(bytes: &'a [u8], expected: KeyId, router: &Router) -> Result<Self, MessageError> {
        let mut records = SHARDED_SLICES.open(bytes)?;
        let Some((KEY_ID, record)) = records.next().transpose()? else { return Err(WireError::Damaged.into()) };
        let found = decode(record)?;
        if found != expected {
            return Err(MessageError::OtherKey { found, expected });
        }
        let mut contents = Self { by_stripe: vec![Slices::default(); router.stripes()], ..Self::default() };
        let has_samples = router.holding.has_samples();
        for record in records {
            match record? {
                (FINGERPRINTS | AGENTS, run) => contents.read_run(run, router, |to, it| to.by_ja4.push(it))?,
                (PAIRINGS, run) => contents.read_run(run, router, |to, it| to.pairings.push(it))?,
                (ADDRESSES, run) => contents.read_run(run, router, |to, it| to.addresses.push(it))?,
                (NETWORKS, run) => contents.read_run(run, router, |to, it| to.networks.push(it))?,
                (CLIENTS, run) => contents.read_run(run, router, |to, (address, slice)| {
                    to.addresses.push((address, slice));
                    to.networks.push((address.network(), slice));
                })?,
                (SHARD_COUNT, record) => check_shards(decode(record)?, router.holding)?,
                (GAP, record) => contents.add_gap(decode(record)?, router),
                (ACTIVITY, record) => contents.activity = decode(record)?,
                (SAMPLE | SAMPLE_WITHOUT_JA4, record) if has_samples => {
                    let ((priority, importance), event) = decode_with_event(record)?;
                    contents.candidates.push(Candidate { priority, importance, event: Arc::new(event.into_owned()) });
                }
                (REFUSAL, record) if has_samples => contents.refusals.push(decode_with_event::<()>(record)?.1),
                (ANONYMIZED, record) => contents.anonymized = Some(decode(record)?),
                _ => {}
            }
        }
        Ok(contents)
    }

    #[inline]
    fn read_run<K: Key>(
        &mut self,
        mut run: &'a [u8],
        router: &Router,
        keep: impl Fn(&mut Slices<'a>, (K, Slice<'a>)),
    ) -> Result<(), WireError> {
        while !run.is_empty() && router.stripes() > 0 {
            let key = K::read(&mut run).ok_or(WireError::Damaged)?;
            let slice = Slice::read(&mut run)?;
            if let Some(stripe) = router.stripe_of(key) {
                keep(&mut self.by_stripe[stripe], (key, slice));
            }
        }
        Ok(())
    }

    fn add_gap(&mut self, gap: (Option<Ja4>, Minute), router: &Router) {
        match gap.0.map(|ja4| router.stripe_of(ja4)) {
            Some(stripe) => stripe.into_iter().for_each(|stripe| self.by_stripe[stripe].gaps.push(gap)),
            // A key that is still to come may be of any stripe.
            None => self.by_stripe.iter_mut().for_each(|slices| slices.gaps.push(gap)),
        }
    }
}

/// With another count, some of a shard's keys are in partitions that its ranker does not read.
fn check_shards(found: u32, holding: Holding) -> Result<(), MessageError> {
    match holding {
        Holding::Shard(ours, _) if ours.count() != found => {
            Err(MessageError::OtherShards { found, expected: ours.count() })
        }
        _ => Ok(()),
    }
}
