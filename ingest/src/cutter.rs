//! Finds a log's layout, and where its records end.

use std::sync::Arc;

use memchr::{memchr, memrchr};
use serde::{Deserialize, Serialize};

use crate::address::parse_ip;
use crate::blocks::Content;
use crate::decode::text_of;
use crate::table::Table;
use crate::text::{ConsoleEntry, holds_ja4};
use crate::{Block, MAX_RECORD_BYTES, Reading, json};

/// A header is looked for below this many lines of titles and notes.
const MAX_TITLE_LINES: usize = 32;

pub(crate) struct Cutter {
    reading: Reading,
    layout: Layout,
    next_line: u64,
    /// Inside a line that is past the limit.
    discarding: bool,
}

#[derive(Clone)]
enum Layout {
    Undecided,
    Records,
    Table(Arc<Table>),
}

/// What a cutter needs to go on in the middle of a log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ResumePoint {
    pub(crate) lines: u64,
    pub(crate) header: Option<String>,
    pub(crate) discarding: bool,
}

/// Some bytes at the start of a buffer that are dealt with.
pub(crate) struct Cut {
    pub(crate) length: usize,
    first_line: u64,
    kind: Kind,
}

enum Kind {
    Records(Option<Arc<Table>>),
    TooLong,
    /// Titles, a header, a hole, or more of a line that is past the limit.
    Nothing,
}

impl Cutter {
    pub(crate) fn new(reading: &Reading, resume_point: &ResumePoint) -> Self {
        let table =
            resume_point.header.as_deref().and_then(|header| Table::from_header(header, &reading.rules.formats));
        let layout = match table {
            Some(table) => Layout::Table(Arc::new(table)),
            None if resume_point.lines > 0 || reading.pattern().is_some() || reading.is_only_native() => {
                Layout::Records
            }
            None => Layout::Undecided,
        };
        Self {
            reading: reading.clone(),
            layout,
            next_line: resume_point.lines + 1,
            discarding: resume_point.discarding,
        }
    }

    pub(crate) fn resume_point(&self) -> ResumePoint {
        let header = if let Layout::Table(table) = &self.layout { Some(table.header.clone()) } else { None };
        ResumePoint { lines: self.next_line - 1, header, discarding: self.discarding }
    }

    /// `None` if more bytes are needed. `bytes` must have at most one byte more than a record may.
    pub(crate) fn cut(&mut self, bytes: &[u8], at_end: bool) -> Option<Cut> {
        let is_full = bytes.len() > MAX_RECORD_BYTES;
        let (length, kind) = match self.layout.clone() {
            _ if bytes.is_empty() => return None,
            _ if self.discarding => (self.discard_line(bytes), Kind::Nothing),
            // A hole may be far longer than a record.
            _ if bytes[0] == 0 => (bytes.iter().take_while(|byte| **byte == 0).count(), Kind::Nothing),
            Layout::Undecided => match self.decide(bytes, at_end || is_full)? {
                0 => return self.cut(bytes, at_end),
                // Rows above a header cannot be read, and are reported.
                length if holds_ja4(&bytes[..length]) => (length, Kind::Records(None)),
                length => (length, Kind::Nothing),
            },
            Layout::Records if at_end => (bytes.len(), Kind::Records(None)),
            Layout::Records
                if self.reading.pattern().is_some()
                    && let Some(newline) = memrchr(b'\n', bytes) =>
            {
                (newline + 1, Kind::Records(None))
            }
            Layout::Records if self.reading.pattern().is_some() && !is_full => return None,
            Layout::Records => (json::whole_records(bytes), Kind::Records(None)),
            Layout::Table(table) => self.whole_rows(table, bytes, at_end),
        };
        let (length, kind) = match length {
            0 if is_full => (self.discard_line(bytes), Kind::TooLong),
            0 => return None,
            _ => (length, kind),
        };
        let first_line = self.next_line;
        self.next_line += json::count_lines(&bytes[..length]);
        Some(Cut { length, first_line, kind })
    }

    /// `bytes` are the cut's.
    pub(crate) fn block(&self, cut: Cut, bytes: Vec<u8>) -> Option<Block> {
        let content = match cut.kind {
            Kind::Records(table) => Content::Records { bytes, table },
            Kind::TooLong => Content::TooLong,
            Kind::Nothing => return None,
        };
        Some(Block { content, first_line: cut.first_line, reading: self.reading.clone() })
    }

    fn discard_line(&mut self, bytes: &[u8]) -> usize {
        let newline = memchr(b'\n', bytes);
        self.discarding = newline.is_none();
        newline.unwrap_or(bytes.len())
    }

    /// Sets the layout, and returns the length of what stands above the header.
    fn decide(&mut self, bytes: &[u8], is_all: bool) -> Option<usize> {
        let mut start = 0;
        let mut found = None;
        let mut is_settled = is_all;
        for (index, line) in bytes.split_inclusive(|byte| *byte == b'\n').enumerate() {
            if index == MAX_TITLE_LINES || json::starts_with_object(&bytes[start..]) {
                is_settled = true;
                break;
            }
            if !line.ends_with(b"\n") && !is_all {
                break;
            }
            let text = text_of(line);
            let is_record = self.reading.read_line(text.trim_ascii_end(), &mut Vec::new()).is_some()
                || json::after_prefix(line).is_some()
                || ConsoleEntry::of(&text).is_some_and(|entry| entry.access_fields().is_some());
            let table = Table::from_header(&text, &self.reading.rules.formats).filter(|_| !is_record);
            // Notes and group titles can look like a header too, but they name no JA4, or nothing else.
            let merit =
                |table: &Table| (table.has_ja4 && table.known_columns() > 1 || table.is_declared(), table.has_ja4);
            let is_sure = table.as_ref().is_some_and(|table| merit(table).0);
            if let Some(table) =
                table.filter(|table| found.as_ref().is_none_or(|(_, best)| merit(table) >= merit(best)))
            {
                found = Some((start, table));
            }
            if is_record || is_sure || found.is_some() && holds_value(&text) {
                found = found.filter(|_| !is_record);
                is_settled = true;
                break;
            }
            start += line.len();
        }
        is_settled.then(|| match found {
            Some((start, table)) => {
                self.layout = Layout::Table(Arc::new(table));
                start
            }
            None => {
                self.layout = Layout::Records;
                0
            }
        })
    }

    /// The rows up to the next header, since joined files repeat theirs; or that header.
    fn whole_rows(&mut self, table: Arc<Table>, bytes: &[u8], at_end: bool) -> (usize, Kind) {
        let mut length = 0;
        while let Some(row_length @ 1..) = table.row_length(&bytes[length..], at_end) {
            if let Some(next) = self.next_header(&table, &bytes[length..length + row_length]) {
                if length == 0 {
                    self.layout = Layout::Table(Arc::new(next));
                    return (row_length, Kind::Nothing);
                }
                break;
            }
            length += row_length;
        }
        (length, Kind::Records(Some(table)))
    }

    fn next_header(&self, table: &Table, row: &[u8]) -> Option<Table> {
        let is_same = row.trim_ascii().ends_with(table.header.trim_ascii().as_bytes());
        let names_ja4 =
            || memchr::memchr2_iter(b'j', b'J', row).any(|at| matches!(row[at + 1..], [b'a' | b'A', b'4', ..]));
        let is_comment = row.trim_ascii_start().strip_prefix("\u{feff}".as_bytes()).unwrap_or(row).starts_with(b"#");
        let has_no_digit = || !row.iter().any(u8::is_ascii_digit);
        let may_be = is_same || is_comment || !table.is_declared() && (names_ja4() || has_no_digit());
        let next = Table::from_header(&text_of(may_be.then_some(row)?), &self.reading.rules.formats)?;
        let is_sure = !table.is_declared() && next.known_columns() > if next.has_ja4 { 1 } else { 2 };
        (next.header == table.header || next.is_declared() || is_sure).then_some(next)
    }
}

/// Whether a line has a JA4, an address or a path, as a row does and a title does not.
fn holds_value(line: &str) -> bool {
    let mut cells = line.split([',', ';', '\t', '|']).map(|cell| cell.trim_ascii().trim_matches('"'));
    holds_ja4(line.as_bytes()) || cells.any(|cell| cell.starts_with('/') || parse_ip(cell).is_some())
}
