//! Reads one file as it grows.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::cutter::{Cutter, ResumePoint};
use crate::{Block, MAX_RECORD_BYTES, Reading};

const CHECKSUM_BYTES: u64 = 1024;
/// Enough to reach past a header, to lines that no other file has.
pub(super) const HEAD_BYTES: u64 = 4096;

/// How far a file has been read. Inodes are reused and files are truncated, so what identifies it is `checksum`: a hash
/// of the bytes before `offset`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursor {
    pub(super) inode: u64,
    pub(super) offset: u64,
    #[serde(rename = "mark")]
    checksum: String,
    #[serde(rename = "place")]
    pub(super) resume_point: ResumePoint,
}

pub(super) struct Tail {
    pub(super) file: File,
    pub(super) cursor: Cursor,
    cutter: Cutter,
    /// The file's length, and when it was first seen to have it.
    last_growth: (u64, Instant),
}

impl Tail {
    /// A table that is rotated may go on without its `header`.
    pub(super) fn from_start(file: File, header: Option<String>, reading: &Reading) -> io::Result<Self> {
        let cursor = Cursor {
            inode: 0,
            offset: 0,
            checksum: checksum(b""),
            resume_point: ResumePoint { header, ..ResumePoint::default() },
        };
        Self::new(file, cursor, reading)
    }

    /// `None` if `file` is not the one that the cursor is in, nor a copy of it.
    pub(super) fn resume(file: File, cursor: &Cursor, reading: &Reading) -> io::Result<Option<Self>> {
        let tail = Self::new(file, cursor.clone(), reading)?;
        let is_it = if cursor.offset == 0 { tail.cursor.inode == cursor.inode } else { tail.fetch(0)?.is_some() };
        Ok(is_it.then_some(tail))
    }

    fn new(file: File, cursor: Cursor, reading: &Reading) -> io::Result<Self> {
        let cutter = Cutter::new(reading, &cursor.resume_point);
        let cursor = Cursor { inode: file.metadata()?.ino(), ..cursor };
        Ok(Self { file, cursor, cutter, last_growth: (0, Instant::now()) })
    }

    /// The covered bytes, their length, and up to `more` after them; `None` if they have changed.
    fn fetch(&self, more: u64) -> io::Result<Option<(Vec<u8>, usize)>> {
        let covered = self.cursor.offset.min(CHECKSUM_BYTES);
        let start = self.cursor.offset - covered;
        // With room for all of it, this is one read, and a truncation cannot come between the checksum and the rest.
        let length = (covered + more).min(self.file.metadata()?.len().saturating_sub(start));
        let mut bytes = vec![0; length as usize];
        let read = self.file.read_at(&mut bytes, start)?;
        bytes.truncate(read);
        let is_same = bytes.get(..covered as usize).is_some_and(|covered| checksum(covered) == self.cursor.checksum);
        Ok(is_same.then_some((bytes, covered as usize)))
    }

    /// The whole records that have been added; `None` if the file was truncated. Once it `is_finished`, a last line
    /// needs no line end.
    pub(super) fn read(&mut self, is_finished: bool) -> io::Result<Option<Vec<Block>>> {
        let Some((bytes, covered)) = self.fetch(MAX_RECORD_BYTES as u64 + 1)? else { return Ok(None) };
        let length = self.cursor.offset + (bytes.len() - covered) as u64;
        if length != self.last_growth.0 {
            self.last_growth = (length, Instant::now());
        }
        let at_end = is_finished && bytes.len() - covered <= MAX_RECORD_BYTES;
        // After a truncation, a writer that does not append leaves a hole where its old lines were.
        let mut position = covered + bytes[covered..].iter().take_while(|byte| **byte == 0).count();
        let mut blocks = Vec::new();
        while let Some(cut) = self.cutter.cut(&bytes[position..], at_end) {
            let end = position + cut.length;
            blocks.extend(self.cutter.block(cut, bytes[position..end].into()));
            position = end;
        }
        self.cursor.offset += (position - covered) as u64;
        self.cursor.checksum = checksum(&bytes[position.saturating_sub(CHECKSUM_BYTES as usize)..position]);
        self.cursor.resume_point = self.cutter.resume_point();
        Ok(Some(blocks))
    }

    pub(super) fn has_been_still_for(&self, duration: Duration) -> io::Result<bool> {
        Ok(self.last_growth.1.elapsed() >= duration && self.file.metadata()?.len() == self.last_growth.0)
    }
}

pub(super) fn head(mut file: &File) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    file.rewind()?;
    file.take(HEAD_BYTES).read_to_end(&mut head)?;
    file.rewind()?;
    Ok(head)
}

pub(super) fn checksum(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].into()
}
