//! A file of records, each after its length and CRC-32: the form of journal segments and checkpoints.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

const HEADER_BYTES: usize = 8;

/// Returns the number of bytes written.
pub(crate) fn write(file: &mut impl Write, record: &[u8]) -> io::Result<u64> {
    let length = u32::try_from(record.len()).map_err(io::Error::other)?;
    file.write_all([length.to_le_bytes(), crc32fast::hash(record).to_le_bytes()].as_flattened())?;
    file.write_all(record)?;
    Ok((HEADER_BYTES + record.len()) as u64)
}

pub(crate) struct Reader {
    file: BufReader<File>,
    length: u64,
    offset: u64,
}

pub(crate) enum Next {
    Record(Vec<u8>),
    /// A record that fails its checksum.
    Damaged,
    /// The end, or bytes that are no record.
    End,
}

impl Reader {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { length: file.metadata()?.len(), file: BufReader::with_capacity(1 << 20, file), offset: 0 })
    }

    pub(crate) fn next(&mut self) -> io::Result<Next> {
        let Some(room) = self.unread().checked_sub(HEADER_BYTES as u64) else { return Ok(Next::End) };
        let mut header = [[0; 4]; 2];
        self.file.read_exact(header.as_flattened_mut())?;
        let [length, checksum] = header.map(u32::from_le_bytes);
        // After a crash, a file system may show zeros where a write was under way.
        if length == 0 || u64::from(length) > room {
            return Ok(Next::End);
        }
        let mut record = vec![0; length as usize];
        self.file.read_exact(&mut record)?;
        self.offset += (HEADER_BYTES + record.len()) as u64;
        Ok(if crc32fast::hash(&record) == checksum { Next::Record(record) } else { Next::Damaged })
    }

    /// `offset` is where some record ended.
    pub(crate) fn skip_to(&mut self, offset: u64) -> io::Result<()> {
        self.offset = self.file.seek(SeekFrom::Start(offset.min(self.length)))?;
        Ok(())
    }

    /// Where the last record ended.
    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    pub(crate) fn unread(&self) -> u64 {
        self.length - self.offset
    }
}
