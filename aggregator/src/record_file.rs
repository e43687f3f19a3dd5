//! A file of records, each after its length and CRC-32: the form of journal segments and checkpoints.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

pub(crate) const HEADER_BYTES: usize = 8;

/// Returns the number of bytes written.
pub(crate) fn write(file: &mut impl Write, record: &[u8]) -> io::Result<u64> {
    let length = u32::try_from(record.len()).map_err(io::Error::other)?;
    file.write_all([length.to_le_bytes(), crc32fast::hash(record).to_le_bytes()].as_flattened())?;
    file.write_all(record)?;
    Ok((HEADER_BYTES + record.len()) as u64)
}

#[derive(Clone, Copy)]
pub(crate) struct Header {
    length: u32,
    pub(crate) checksum: u32,
}

impl Header {
    /// With the bytes that follow it.
    pub(crate) fn split(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (length, bytes) = bytes.split_first_chunk()?;
        let (checksum, bytes) = bytes.split_first_chunk()?;
        Some((Self { length: u32::from_le_bytes(*length), checksum: u32::from_le_bytes(*checksum) }, bytes))
    }

    /// Unchecked. No record is empty, though zeros would pass for one.
    pub(crate) fn record_in(self, following: &[u8]) -> Option<&[u8]> {
        following.get(..self.length as usize).filter(|record| !record.is_empty())
    }
}

/// For a file that is of use only if it is whole.
pub(crate) struct Reader(BufReader<File>);

impl Reader {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(BufReader::with_capacity(1 << 20, File::open(path)?)))
    }

    /// `None` at the end, and at any damage.
    pub(crate) fn next(&mut self) -> io::Result<Option<Vec<u8>>> {
        let head = self.take(HEADER_BYTES as u64)?;
        let Some((header, _)) = Header::split(&head) else { return Ok(None) };
        let record = self.take(header.length.into())?;
        let is_whole = header.record_in(&record).is_some_and(|record| crc32fast::hash(record) == header.checksum);
        Ok(is_whole.then_some(record))
    }

    fn take(&mut self, at_most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(at_most.min(1 << 20) as usize);
        self.0.by_ref().take(at_most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
