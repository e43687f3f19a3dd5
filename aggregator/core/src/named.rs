//! A batch whose keys are text, such as agents or paths.
//!
//! Each text's hash is dressed as a fingerprint. From there on the keys are counted, expired and ranked by the very code
//! that fingerprints are. The hash has 96 bits, and a secret that is drawn for each batch, so clients cannot pick texts
//! that share one. Among a billion texts, two do by chance once in 100 billion runs.

use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;

use foldhash::HashMap;
use whorl_schemas::span::{Minute, Span};
use whorl_schemas::{Event, Ja4};
use whorl_snapshot::internal::Rows;
use xxhash_rust::xxh3::xxh3_128_with_secret;

use crate::batch::Expiring;
use crate::{Batch, BatchWriter, HashKey, lock};

const SHARDS: usize = 64;
const RECENT_NAMES: usize = 1 << 14;

pub struct NamedBatch {
    batch: Batch,
    window_minutes: u32,
    secret: [u8; 192],
    shards: Vec<Mutex<Expiring<Names>>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct TextHash([u32; 3]);

#[derive(Default)]
struct Names(HashMap<TextHash, Name>);

struct Name {
    text: Box<str>,
    /// It is kept for as long as the window has this minute or an earlier one.
    kept_through: Minute,
}

/// One thread's way into a [`NamedBatch`].
pub struct NamedWriter<'a> {
    named: &'a NamedBatch,
    writer: BatchWriter<'a>,
    /// Names that the batch keeps, and through which minute. Most events find theirs here, and take no lock.
    recent: Vec<(TextHash, Minute)>,
}

impl NamedBatch {
    pub fn new(key: HashKey, window_minutes: u32, threads: usize) -> Self {
        let shards = (0..SHARDS).map(|_| Expiring::shared(Names::default())).collect();
        let random = RandomState::new();
        let secret = std::array::from_fn(|index| random.hash_one(index) as u8);
        Self { batch: Batch::new(key, window_minutes, threads), window_minutes, secret, shards }
    }

    pub fn writer(&self) -> NamedWriter<'_> {
        let recent = vec![(TextHash::default(), Minute(0)); RECENT_NAMES];
        NamedWriter { named: self, writer: self.batch.writer(), recent }
    }

    /// Like [`Batch::into_rows`], with the text that each row's fingerprint stands for.
    pub fn into_rows(self, span: Span, earliest: Option<Minute>) -> (Rows, HashMap<Ja4, Box<str>>) {
        let names = self.shards.into_iter().flat_map(|shard| Expiring::unshared(shard).0);
        let texts = names.map(|(hash, name)| (hash.as_fingerprint(), name.text)).collect();
        (self.batch.into_rows(span, earliest), texts)
    }

    /// Returns the minute through which the name is kept. That is past `minute`, so a busy name seldom comes here.
    #[inline(never)]
    fn keep(&self, hash: TextHash, text: &str, minute: Minute) -> Minute {
        let kept_through = Minute(minute.0.saturating_add(self.window_minutes / 4));
        let Names(names) = &mut lock(&self.shards[hash.0[1] as usize % SHARDS]).state;
        let name = names.entry(hash).or_insert_with(|| Name { text: text.into(), kept_through });
        name.kept_through = name.kept_through.max(kept_through);
        name.kept_through
    }
}

impl NamedWriter<'_> {
    /// Counts the event under `text`, whatever its own fingerprint is.
    #[inline]
    pub fn add(&mut self, text: &str, event: &Event<'_>, minute: Minute) {
        let hash = TextHash::of(text, &self.named.secret);
        self.writer.add_under(hash.as_fingerprint(), event, minute);
        let recent = &mut self.recent[hash.0[0] as usize % RECENT_NAMES];
        if recent.0 != hash || recent.1 < minute {
            *recent = (hash, self.named.keep(hash, text, minute));
        }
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
        self.0.retain(|_, name| name.kept_through >= oldest);
    }
}

impl TextHash {
    #[inline(always)]
    fn of(text: &str, secret: &[u8; 192]) -> Self {
        let bits = xxh3_128_with_secret(text.as_bytes(), secret);
        Self([bits as u32, (bits >> 32) as u32, (bits >> 64) as u32])
    }

    #[inline(always)]
    fn as_fingerprint(self) -> Ja4 {
        const START: [u8; 10] = *b"t00i000000";
        let [low, middle, high] = self.0.map(u128::from);
        let mut packed = [0; 22];
        // In one piece, since words that are read across several writes wait for them all.
        packed[6..].copy_from_slice(&(high << 64 | middle << 32 | low).to_be_bytes());
        packed[..START.len()].copy_from_slice(&START);
        Ja4::from_packed(packed).expect("the start is valid, and so is any hash")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_forgotten_after_its_events_and_is_kept_again_when_it_returns() {
        let named = NamedBatch::new(HashKey::new("test"), 60, 1);
        let mut writer = named.writer();
        let event = Event::without_ja4(None);
        for minute in (1000..1300).map(Minute) {
            let names = match minute.0 {
                1000 => &["steady", "gone", "returns"][..],
                1240 => &["steady", "returns"],
                _ => &["steady"],
            };
            names.iter().for_each(|name| writer.add(name, &event, minute));
            writer.merge(Span::ending(minute, 60));
        }
        let span = Span::ending(Minute(1299), 60);
        writer.finish(span);
        let mut texts: Vec<_> = named.into_rows(span, None).1.into_values().map(String::from).collect();
        texts.sort();
        assert_eq!(texts, ["returns", "steady"]);
    }
}
