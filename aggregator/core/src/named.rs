//! A batch whose keys are text, such as agents or paths.
//!
//! Each text gets a number, and each number is dressed as a fingerprint. From there on the keys are counted, expired
//! and ranked by the very code that fingerprints are. No two texts share a number, so requests are counted exactly.

use std::sync::Mutex;

use foldhash::HashMap;
use whorl_schemas::span::{Minute, Span};
use whorl_schemas::{Event, Ja4};
use whorl_snapshot::internal::Rows;
use xxhash_rust::xxh3::xxh3_64;

use crate::batch::Expiring;
use crate::{Batch, BatchWriter, HashKey, lock};

const SHARDS: u64 = 64;

pub struct NamedBatch {
    batch: Batch,
    window_minutes: u32,
    shards: Vec<Mutex<Expiring<Names>>>,
}

#[derive(Default)]
struct Names {
    by_text: HashMap<Box<str>, Name>,
    /// Numbers are never used again, since an expired name's events may still be in the batch.
    issued: u64,
}

struct Name {
    number: u64,
    newest: Minute,
}

/// One thread's way into a [`NamedBatch`].
pub struct NamedWriter<'a> {
    named: &'a NamedBatch,
    writer: BatchWriter<'a>,
}

impl NamedBatch {
    pub fn new(key: HashKey, window_minutes: u32, threads: usize) -> Self {
        let shards = (0..SHARDS).map(|_| Expiring::shared(Names::default())).collect();
        Self { batch: Batch::new(key, window_minutes, threads), window_minutes, shards }
    }

    pub fn writer(&self) -> NamedWriter<'_> {
        NamedWriter { named: self, writer: self.batch.writer() }
    }

    /// Like [`Batch::into_rows`], with the text that each row's fingerprint stands for.
    pub fn into_rows(self, span: Span, earliest: Option<Minute>) -> (Rows, HashMap<Ja4, Box<str>>) {
        let names = self.shards.into_iter().flat_map(|shard| Expiring::unshared(shard).by_text);
        let texts = names.map(|(text, name)| (fingerprint_of(name.number), text)).collect();
        (self.batch.into_rows(span, earliest), texts)
    }

    fn number_of(&self, text: &str, minute: Minute) -> u64 {
        let shard = xxh3_64(text.as_bytes()) % SHARDS;
        let names = &mut lock(&self.shards[shard as usize]).state;
        if let Some(name) = names.by_text.get_mut(text) {
            name.newest = name.newest.max(minute);
            return name.number;
        }
        let number = names.issued * SHARDS + shard;
        names.issued += 1;
        names.by_text.insert(text.into(), Name { number, newest: minute });
        number
    }
}

impl NamedWriter<'_> {
    /// Counts the event under `text`. Its own fingerprint is overwritten.
    pub fn add(&mut self, text: &str, event: &mut Event<'_>, minute: Minute) {
        event.ja4 = fingerprint_of(self.named.number_of(text, minute));
        self.writer.add(event, minute);
    }

    /// See [`BatchWriter::merge`].
    pub fn merge(&mut self, span: Span) {
        self.writer.merge(span);
        for shard in &self.named.shards {
            lock(shard).expire_if_due(span, self.named.window_minutes, Names::expire);
        }
    }

    /// See [`BatchWriter::finish`].
    pub fn finish(self, span: Span) {
        self.writer.finish(span);
    }
}

impl Names {
    fn expire(&mut self, oldest: Minute) {
        self.by_text.retain(|_, name| name.newest >= oldest);
    }
}

fn fingerprint_of(number: u64) -> Ja4 {
    let mut packed = *b"t00i000000\0\0\0\0\0\0\0\0\0\0\0\0";
    packed[14..].copy_from_slice(&number.to_be_bytes());
    Ja4::from_packed(packed).expect("the start is valid, and so is any hash")
}
