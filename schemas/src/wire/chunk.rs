use serde::{Deserialize, Serialize};

use super::{Format, Message, SkipCounts, WireError, WireEvent, decode, decode_with_event};
use crate::{Event, Timestamp};

/// The first byte never occurs in UTF-8, which tells a chunk from the JSON that edges may write to the same topic.
pub const CHUNK: Format = Format { name: "a chunk of events", magic: *b"\xf7WEV", version: 1 };

/// An edge may send a chunk to `POST /v1/events` under this `input-format`, if the hub's `Accept-Post` has the type.
pub const CHUNK_INPUT_FORMAT: &str = "chunk";
pub const CHUNK_MEDIA_TYPE: &str = "application/vnd.whorl.chunk";
/// Of a chunk that is sent so, after decompression.
pub const MAX_POSTED_CHUNK_BYTES: usize = 8 << 20;

const EVENT: u8 = 1;
/// Comes last, so a chunk that was cut between two records is noticed.
const TRAILER: u8 = 2;
/// An event like any other. A reader from before stand-ins passes over this tag, and keeps the rest of the chunk.
const EVENT_WITHOUT_JA4: u8 = 3;

/// Names one part of a batch, so that a repeat of it can be recognised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChunkId {
    /// A hash of the batch's `Idempotency-Key`.
    pub batch: [u8; 16],
    pub index: u32,
}

/// Part of a batch of events: one Kafka message, counted whole or not at all.
#[derive(Debug, PartialEq)]
pub struct Chunk<'a> {
    pub id: Option<ChunkId>,
    /// When intake took it, by the wall clock.
    pub received: Timestamp,
    /// What intake left out, so that the hub can show it.
    pub skipped: SkipCounts,
    pub events: Vec<Event<'a>>,
}

impl<'a> Chunk<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Self, WireError> {
        // Few events are shorter, and growing would copy them all.
        let mut events = Vec::with_capacity(bytes.len() / 128);
        for record in CHUNK.open(bytes)? {
            match record? {
                (EVENT | EVENT_WITHOUT_JA4, record) => events.push(decode_with_event::<()>(record)?.1),
                (TRAILER, record) => {
                    let (id, received, skipped) = decode(record)?;
                    return Ok(Self { id, received, skipped, events });
                }
                _ => {}
            }
        }
        Err(WireError::Damaged)
    }
}

/// A chunk being written.
#[derive(Debug)]
pub struct ChunkWriter(Message);

impl Default for ChunkWriter {
    fn default() -> Self {
        Self(CHUNK.begin())
    }
}

impl ChunkWriter {
    pub fn push(&mut self, event: &Event<'_>) {
        let tag = if event.ja4.is_stand_in() { EVENT_WITHOUT_JA4 } else { EVENT };
        self.0.push(tag, &WireEvent(event));
    }

    pub fn size(&self) -> usize {
        self.0.size()
    }

    pub fn finish(mut self, id: Option<ChunkId>, received: Timestamp, skipped: &SkipCounts) -> Vec<u8> {
        self.0.push(TRAILER, &(id, received, skipped));
        self.0.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Reason;

    #[test]
    fn a_chunk_reads_back_whole_and_no_part_of_it_does() {
        let mut event = Event::new("t13d1516h2_8daaf6152771_e5627efa2ab1".parse().unwrap());
        event.ip = "2001:db8::1".parse().ok();
        event.ua = Some("".into());
        event.path = Some("/café".into());
        event.origin_ms = Some(250);
        let mut unsampled = Event::without_ja4(Some("curl/8.5.0".into()));
        unsampled.sample_weight = 0;
        unsampled.referer = Some("https://shop.example/".into());
        let mut skipped = SkipCounts::default();
        skipped.add(Reason::BadJa4, 3);
        let id = Some(ChunkId { batch: [7; 16], index: 2 });
        let received = Timestamp::from_millis(5);
        let mut writer = ChunkWriter::default();
        writer.push(&event);
        writer.push(&unsampled);
        let bytes = writer.finish(id, received, &skipped);

        assert_eq!(Chunk::decode(&bytes), Ok(Chunk { id, received, skipped, events: vec![event, unsampled] }));
        for length in 0..bytes.len() {
            assert!(Chunk::decode(&bytes[..length]).is_err(), "cut at {length}");
        }
    }
}
