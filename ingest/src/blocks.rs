//! Cuts a stream into blocks of whole records.

use std::io::{self, Read};

use whorl_schemas::Event;
use whorl_schemas::wire::Reason;

use crate::{Report, Skip, json};

pub const MAX_RECORD_BYTES: usize = 1 << 20;
/// Small enough to stay in a core's own cache from reading to decoding.
const BLOCK_BYTES: usize = 96 << 10;

/// Some whole records.
#[derive(Debug)]
pub struct Block {
    /// `None` stands for one record that is past the limit.
    bytes: Option<Vec<u8>>,
    first_line: u64,
}

impl Block {
    /// All of a text, such as a Kafka message.
    pub fn whole(bytes: Vec<u8>) -> Self {
        Self { bytes: Some(bytes), first_line: 1 }
    }

    /// Hands each event to `take`, which may still refuse it, and notes in `report` what became of every record.
    pub fn decode(&self, report: &mut Report, mut take: impl FnMut(&mut Event<'_>) -> Result<(), Skip>) {
        let Some(bytes) = &self.bytes else {
            let cause = format!("a record may have {MAX_RECORD_BYTES} bytes; the rest of this line was passed over");
            return report.skip(Skip::new(Reason::TooLong, cause), || self.first_line);
        };
        let (text, _) = encoding_rs::UTF_8.decode_without_bom_handling(bytes);
        json::decode(&text, |start, fields| match fields.and_then(|fields| fields.with_event(&mut take)) {
            Ok(()) => report.accepted += 1,
            Err(skip) => report.skip(skip, || self.first_line + count_lines(&text.as_bytes()[..start])),
        });
    }
}

/// When a block is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// When it is full, so that the cuts depend on the bytes alone and not on how they arrive.
    Full,
    /// As soon as there is a whole record, for a source that may pause.
    Prompt,
}

/// The blocks of a stream. After a read error, the whole records before it still come, and then the error.
pub struct Blocks<R> {
    source: R,
    pace: Pace,
    buffer: Vec<u8>,
    next_line: u64,
    /// Inside a line that is past the limit.
    discarding: bool,
    end: Option<End>,
}

enum End {
    Clean,
    Failed(io::Error),
}

impl<R: Read> Blocks<R> {
    pub fn new(source: R, pace: Pace) -> Self {
        Self { source, pace, buffer: Vec::new(), next_line: 1, discarding: false, end: None }
    }

    fn fill(&mut self) {
        let room = BLOCK_BYTES.min(MAX_RECORD_BYTES + 1 - self.buffer.len());
        let before = self.buffer.len();
        self.buffer.reserve(room);
        let read = match self.pace {
            Pace::Full => self.source.by_ref().take(room as u64).read_to_end(&mut self.buffer),
            Pace::Prompt => {
                self.buffer.resize(before + room, 0);
                let read = self.source.read(&mut self.buffer[before..]);
                self.buffer.truncate(before + read.as_ref().map_or(0, |count| *count));
                read
            }
        };
        match read {
            Ok(0) => self.end = Some(End::Clean),
            Err(error) if error.kind() != io::ErrorKind::Interrupted => self.end = Some(End::Failed(error)),
            _ => {}
        }
    }

    fn cut(&mut self, length: usize) -> Block {
        let rest = self.buffer.split_off(length);
        let bytes = std::mem::replace(&mut self.buffer, rest);
        let first_line = self.next_line;
        self.next_line += count_lines(&bytes);
        Block { bytes: Some(bytes), first_line }
    }

    fn discard_line(&mut self) {
        let newline = memchr::memchr(b'\n', &self.buffer);
        self.buffer.drain(..newline.unwrap_or(self.buffer.len()));
        self.discarding = newline.is_none();
    }
}

impl<R: Read> Iterator for Blocks<R> {
    type Item = io::Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.end.is_none() {
            self.fill();
            if self.discarding {
                self.discard_line();
            }
            let whole = json::whole_records(&self.buffer);
            if whole > 0 {
                return Some(Ok(self.cut(whole)));
            }
            if self.buffer.len() > MAX_RECORD_BYTES {
                self.discard_line();
                return Some(Ok(Block { bytes: None, first_line: self.next_line }));
            }
        }
        match self.end.replace(End::Clean) {
            Some(End::Failed(error)) => {
                self.buffer.clear();
                Some(Err(error))
            }
            _ => (!self.buffer.is_empty()).then(|| Ok(self.cut(self.buffer.len()))),
        }
    }
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
