//! The signals of logs that end, added up by several threads at once.
//!
//! A batch uses the same digests, tallies and tables as a [`Combiner`](crate::Combiner) and a [`Window`](crate::Window).
//! It leaves out the slices between them, which only pay where events cross a network.

use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};

use foldhash::fast::RandomState;
use whorl_schemas::span::{Minute, Span};
use whorl_schemas::{Event, Ja4};
use whorl_snapshot::internal::Rows;

use crate::sighting::LAST_MINUTE;
use crate::{ByJa4, Context, Digest, Digester, Dimension, HashKey, Sighting, Table, lock};

/// So that two threads seldom want the same one.
const SHARDS_PER_THREAD: usize = 4;
/// Fewer are not worth taking a shard's lock for, until the input ends.
const MIN_SIGHTINGS: usize = 128;

pub struct Batch {
    key: HashKey,
    window_minutes: u32,
    /// Each key belongs to one shard, so no state is held twice and none has to be merged at the end.
    shards: Vec<Mutex<Expiring<Table<ByJa4>>>>,
    hasher: RandomState,
    /// Only a snapshot for scorers needs it.
    context: Option<Mutex<Expiring<Context>>>,
}

pub(crate) struct Expiring<T> {
    pub(crate) state: T,
    /// The minutes before this one have been expired.
    oldest: Minute,
}

/// One thread's way into a [`Batch`].
pub struct BatchWriter<'a> {
    batch: &'a Batch,
    digester: Digester,
    /// Sightings that wait for their shard.
    by_shard: Vec<Vec<(Ja4, Sighting)>>,
    for_context: Vec<Digest>,
}

impl Batch {
    /// An event in this minute counts, wherever the window turns out to be.
    pub const UNTIMED: Minute = LAST_MINUTE;

    pub fn new(key: HashKey, window_minutes: u32, threads: usize) -> Self {
        let shards = (0..SHARDS_PER_THREAD * threads).map(|_| Expiring::shared(Table::roomy())).collect();
        Self { key, window_minutes, shards, hasher: RandomState::default(), context: None }
    }

    /// Also works out what scorers want to know of pairings, addresses and networks.
    pub fn keep_context(&mut self) {
        self.context = Some(Expiring::shared(Context::default()));
    }

    pub fn writer(&self) -> BatchWriter<'_> {
        BatchWriter {
            batch: self,
            digester: Digester::new(self.key.clone()),
            by_shard: vec![Vec::new(); self.shards.len()],
            for_context: Vec::new(),
        }
    }

    /// The rows of `span`. The minute of the `earliest` event tells whether anything is left to expire.
    pub fn into_rows(self, span: Span, earliest: Option<Minute>) -> Rows {
        let mut rows = Rows::with_capacity(self.shards.iter().map(|shard| lock(shard).state.keys()).sum());
        for shard in self.shards {
            let mut table = Expiring::unshared(shard);
            if earliest < Some(span.oldest) {
                table.expire(span.oldest);
            }
            table.into_rows().for_each(|(ja4, totals)| rows.fingerprint(ja4, &totals));
        }
        let mut context = self.context.map(Expiring::unshared).unwrap_or_default();
        context.expire(span.oldest);
        context.changes(&mut rows);
        rows
    }

    #[inline(always)]
    fn shard_of(&self, key: Ja4) -> usize {
        (((self.hasher.hash_one(key) >> 32) * self.shards.len() as u64) >> 32) as usize
    }
}

impl BatchWriter<'_> {
    #[inline]
    pub fn add(&mut self, event: &Event<'_>, minute: Minute) {
        if self.batch.context.is_none() {
            return self.add_under(event.ja4, event, minute);
        }
        self.digester.push(event, minute);
        if self.digester.is_full() {
            self.sort_into_shards();
        }
    }

    /// Counts the event under `key`, and in no context.
    #[inline]
    pub(crate) fn add_under(&mut self, key: Ja4, event: &Event<'_>, minute: Minute) {
        let sighting = self.digester.sighting(event, minute);
        self.by_shard[self.batch.shard_of(key)].push((key, sighting));
    }

    /// Passes most of what was added on to the batch. `span` is the window, as far as the events so far tell.
    pub fn merge(&mut self, span: Span) {
        self.merge_shards_with(MIN_SIGHTINGS, span);
    }

    /// Passes all the rest on.
    pub fn finish(mut self, span: Span) {
        self.merge_shards_with(1, span);
    }

    fn sort_into_shards(&mut self) {
        self.digester.drain(|digests, key| {
            self.for_context.extend_from_slice(digests);
            for digest in digests {
                self.by_shard[self.batch.shard_of(digest.ja4)].extend(ByJa4::observe(digest, key));
            }
        });
    }

    fn merge_shards_with(&mut self, min_sightings: usize, span: Span) {
        self.sort_into_shards();
        let counts = |minute: Minute| span.contains(minute) || minute == Batch::UNTIMED;
        let waiting = self.batch.shards.iter().zip(&mut self.by_shard);
        for (shard, sightings) in waiting.filter(|(_, sightings)| sightings.len() >= min_sightings) {
            sightings.retain(|(_, sighting)| counts(sighting.minute()));
            let mut shard = lock(shard);
            shard.expire_if_due(span, self.batch.window_minutes, Table::expire);
            shard.state.add(sightings);
            sightings.clear();
        }
        if let Some(context) = &self.batch.context {
            self.for_context.retain(|digest| counts(digest.minute));
            let mut context = lock(context);
            context.expire_if_due(span, Span::MINUTES, Context::expire);
            context.state.add(&self.for_context, &self.batch.key);
            self.for_context.clear();
        }
    }
}

impl<T> Expiring<T> {
    pub(crate) fn shared(state: T) -> Mutex<Self> {
        Mutex::new(Self { state, oldest: Minute(0) })
    }

    pub(crate) fn unshared(shared: Mutex<Self>) -> T {
        shared.into_inner().unwrap_or_else(PoisonError::into_inner).state
    }

    /// Expiry visits every key, so it waits until there is a quarter of a window to free.
    pub(crate) fn expire_if_due(&mut self, span: Span, window_minutes: u32, expire: fn(&mut T, Minute)) {
        if span.oldest.0 > self.oldest.0 + window_minutes / 4 {
            expire(&mut self.state, span.oldest);
            self.oldest = span.oldest;
        }
    }
}
