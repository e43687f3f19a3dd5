//! Cuts a stream into blocks of whole records.

use std::io::{self, Read};
use std::sync::Arc;

use whorl_schemas::Event;
use whorl_schemas::wire::Reason;

use crate::cutter::{Cutter, ResumePoint};
use crate::decode::{Decoder, text_of};
use crate::table::Table;
use crate::{Extras, Reading, Report, Skip};

pub const MAX_RECORD_BYTES: usize = 1 << 20;
/// Small enough to stay in a core's own cache from reading to decoding.
const BLOCK_BYTES: usize = 96 << 10;

/// Some whole records.
#[derive(Debug)]
pub struct Block {
    pub(crate) content: Content,
    pub(crate) first_line: u64,
    pub(crate) reading: Reading,
}

#[derive(Debug)]
pub(crate) enum Content {
    Records {
        bytes: Vec<u8>,
        table: Option<Arc<Table>>,
    },
    /// One record that is past the limit.
    TooLong,
}

/// How much of each event is wanted. The same records count, with the same warnings, whichever it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Whole,
    /// The fields that a fingerprint's signals are made of, and the edge. The others may be left unknown, and clients
    /// with no JA4 may all have the same stand-in.
    Signals,
}

impl Block {
    /// All of a text that is no table, such as a Kafka message.
    pub fn whole(bytes: Vec<u8>) -> Self {
        Self { content: Content::Records { bytes, table: None }, first_line: 1, reading: Reading::default() }
    }

    /// Hands each event to `take`, which may still refuse it, and notes in `report` what became of every record.
    pub fn decode(&self, report: &mut Report, take: impl FnMut(&mut Event<'_>) -> Result<(), Skip>) {
        self.decode_in_detail(Detail::Whole, report, take);
    }

    /// Like [`Self::decode`], but quicker if less is wanted.
    pub fn decode_in_detail(
        &self,
        detail: Detail,
        report: &mut Report,
        mut take: impl FnMut(&mut Event<'_>) -> Result<(), Skip>,
    ) {
        self.decode_with(detail, None, report, |event, _| take(event));
    }

    /// Like [`Self::decode`], for requests that are to be scored.
    pub fn decode_requests(&self, report: &mut Report, mut take: impl FnMut(&mut Event<'_>, &Extras)) {
        self.decode_with(Detail::Whole, Some(Extras::default()), report, |event, extras| {
            extras.into_iter().for_each(|extras| take(event, extras));
            Ok(())
        });
    }

    fn decode_with(
        &self,
        detail: Detail,
        extras: Option<Extras>,
        report: &mut Report,
        take: impl FnMut(&mut Event<'_>, Option<&Extras>) -> Result<(), Skip>,
    ) {
        let Content::Records { bytes, table } = &self.content else {
            let cause = format!("a record may have {MAX_RECORD_BYTES} bytes; the rest of this line was passed over");
            return report.skip(Skip::new(Reason::TooLong, cause), || self.first_line);
        };
        let mut decoder = Decoder::new(&self.reading, self.first_line, report, take);
        decoder.detail = detail;
        decoder.extras = extras;
        match table {
            Some(table) => decoder.rows(&text_of(bytes), table),
            None => decoder.records(&text_of(bytes)),
        }
        decoder.finish();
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
    cutter: Cutter,
    /// Whether lines end in a bare carriage return, as spreadsheets on a Mac may save them. The first line tells.
    has_bare_returns: Option<bool>,
    end: Option<End>,
}

enum End {
    Clean,
    Failed(io::Error),
}

impl<R: Read> Blocks<R> {
    pub fn new(source: R, pace: Pace, reading: &Reading) -> Self {
        let cutter = Cutter::new(reading, &ResumePoint::default());
        Self { source, pace, buffer: Vec::new(), cutter, has_bare_returns: None, end: None }
    }

    fn fill(&mut self) {
        let room = BLOCK_BYTES.min(MAX_RECORD_BYTES + 1 - self.buffer.len());
        let before = self.buffer.len();
        // `read_to_end` would ask for small pieces, which a buffered reader copies once more.
        self.buffer.resize(before + room, 0);
        let mut filled = before;
        while self.end.is_none() && filled < self.buffer.len() && (self.pace == Pace::Full || filled == before) {
            match self.source.read(&mut self.buffer[filled..]) {
                Ok(0) => self.end = Some(End::Clean),
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.end = Some(End::Failed(error)),
            }
        }
        self.buffer.truncate(filled);
        self.has_bare_returns = self.has_bare_returns.or_else(|| {
            let line_end = &self.buffer[memchr::memchr2(b'\r', b'\n', &self.buffer)?..];
            line_end.iter().find(|byte| **byte != b'\r').map(|byte| *byte != b'\n')
        });
        if self.has_bare_returns == Some(true) {
            self.buffer.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
    }
}

impl<R: Read> Iterator for Blocks<R> {
    type Item = io::Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(cut) = self.cutter.cut(&self.buffer, matches!(self.end, Some(End::Clean))) {
                let rest = self.buffer.split_off(cut.length);
                let bytes = std::mem::replace(&mut self.buffer, rest);
                if let Some(block) = self.cutter.block(cut, bytes) {
                    return Some(Ok(block));
                }
            } else if self.end.is_none() {
                self.fill();
            } else {
                self.buffer.clear();
                return match self.end.replace(End::Clean) {
                    Some(End::Failed(error)) => Some(Err(error)),
                    _ => None,
                };
            }
        }
    }
}
