//! A window as messages that merge back into an equal one, written a part at a time while the window goes on.
//!
//! Keys are written by shard. Slices merge in any order, so a shard that has been written is kept up to date by adding
//! the slices that have come for it since.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use crate::dimension::Key;
use crate::message::{ADDRESSES, Contents, FINGERPRINTS, NETWORKS, PAIRINGS, Writer};
use crate::slice::Slice;
use crate::{Activity, KeyId, Window};

const SHARDS: u64 = 64;

pub struct Dump {
    key: KeyId,
    written: Shards,
}

/// Some of the keys.
#[derive(Clone)]
pub(crate) struct Shards {
    range: Range<u64>,
    hasher: foldhash::quality::RandomState,
}

impl Shards {
    #[inline]
    pub(crate) fn contains(&self, key: &impl Hash) -> bool {
        self.range.contains(&(self.hasher.hash_one(key) % SHARDS))
    }
}

impl Dump {
    pub fn new(key: KeyId) -> Self {
        Self { key, written: Shards { range: 0..0, hasher: Default::default() } }
    }

    pub fn has_all_keys(&self) -> bool {
        self.written.range.end == SHARDS
    }

    /// Writes one more shard.
    pub fn step(&mut self, window: &Window, emit: impl FnMut(Vec<u8>)) {
        let mut writer = Writer::new(self.key, emit);
        window.dump_keys(&self.advance_to(SHARDS.min(self.written.range.end + 1)), &mut writer);
        writer.finish(&Activity::default());
    }

    /// To be called with each message that the window has merged since the first step.
    pub fn follow(&self, message: &[u8], emit: impl FnMut(Vec<u8>)) {
        let Ok(Contents { by_ja4, context, .. }) = Contents::read(message, self.key) else { return };
        let mut writer = Writer::new(self.key, emit);
        self.copy(FINGERPRINTS, &by_ja4, &mut writer);
        self.copy(PAIRINGS, &context.pairings, &mut writer);
        self.copy(ADDRESSES, &context.addresses, &mut writer);
        self.copy(NETWORKS, &context.networks, &mut writer);
        writer.finish(&Activity::default());
    }

    /// Writes all that is left.
    pub fn finish(mut self, window: &Window, emit: impl FnMut(Vec<u8>)) {
        let mut writer = Writer::new(self.key, emit);
        window.dump_keys(&self.advance_to(SHARDS), &mut writer);
        window.dump_rest(writer);
    }

    /// Returns the shards in between.
    fn advance_to(&mut self, end: u64) -> Shards {
        Shards { range: std::mem::replace(&mut self.written.range.end, end)..end, ..self.written.clone() }
    }

    fn copy(&self, tag: u8, slices: &[(impl Key, Slice<'_>)], writer: &mut Writer<impl FnMut(Vec<u8>)>) {
        for (key, slice) in slices.iter().filter(|(key, _)| self.written.contains(key)) {
            writer.slice(tag, *key, slice.kind, slice.words());
        }
    }
}
