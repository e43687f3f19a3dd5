//! Finds the records in a segment's bytes, and tells damage from a write that a crash cut short.

use memchr::memmem;
use whorl_aggregator_core::{KeyId, is_made_with};

use super::writer::{CHUNK_IDS, COMMIT, SLICES};
use crate::record_file::{HEADER_BYTES, Header};

/// A disk writes so much whole or not at all.
const SECTOR_BYTES: usize = 512;
/// CRC-32's, with its bits reversed.
const POLYNOMIAL: u32 = 0xedb8_8320;

#[derive(Debug, PartialEq)]
pub(super) enum Found<'a> {
    Record(&'a [u8]),
    /// A record whose length is wrong, and whose checksum shows the rest to be right.
    Mended(&'a [u8]),
    Damaged,
    /// The last write, which was never acknowledged.
    Unfinished,
}

pub(super) struct Scan<'a> {
    rest: &'a [u8],
    /// Of `rest` in the segment.
    offset: u64,
    key: KeyId,
}

impl<'a> Scan<'a> {
    /// `bytes` are a segment's from `offset` on, which is where some record ended.
    pub(super) fn new(bytes: &'a [u8], offset: u64, key: KeyId) -> Self {
        Self { rest: bytes, offset, key }
    }

    /// What comes first, and how many bytes it takes.
    fn first(&self) -> (Found<'a>, usize) {
        let Some((header, body)) = Header::split(self.rest) else { return (Found::Unfinished, self.rest.len()) };
        if let Some(record) = header.record_in(body).filter(|record| crc32fast::hash(record) == header.checksum) {
            return (Found::Record(record), HEADER_BYTES + record.len());
        }
        if let Some(record) = by_its_parts(body, header.checksum) {
            return (Found::Mended(record), HEADER_BYTES + record.len());
        }
        if let Some(record) = header.record_in(body).filter(|record| is_one_bit_off(record, header.checksum)) {
            return (Found::Damaged, HEADER_BYTES + record.len());
        }
        match self.next_record() {
            Some(start) => (Found::Damaged, start),
            None if header.record_in(body).is_none() || self.has_blank_sector() => (Found::Unfinished, self.rest.len()),
            None => (Found::Damaged, self.rest.len()),
        }
    }

    /// The last resort, after wider damage. A client can put the magic and a checksum in an event, but not the id of the
    /// hash key. Looking at that first also keeps it from having long stretches summed again and again.
    fn next_record(&self) -> Option<usize> {
        let mut starts = memmem::find_iter(self.rest, &COMMIT.magic).filter_map(|at| at.checked_sub(HEADER_BYTES));
        starts.find(|start| {
            let Some((header, body)) = Header::split(&self.rest[*start..]).filter(|_| *start > 0) else { return false };
            header.record_in(body).is_some_and(|it| self.is_ours(it) && crc32fast::hash(it) == header.checksum)
        })
    }

    fn is_ours(&self, record: &[u8]) -> bool {
        let Ok(mut parts) = COMMIT.open(record) else { return false };
        matches!(parts.next(), Some(Ok((CHUNK_IDS, _))))
            && matches!(parts.next(), Some(Ok((SLICES, message))) if is_made_with(message, self.key))
    }

    /// After a crash, a file system may show zeros where a write was under way.
    fn has_blank_sector(&self) -> bool {
        let in_first = SECTOR_BYTES - self.offset as usize % SECTOR_BYTES;
        let (first, others) = self.rest.split_at(in_first.min(self.rest.len()));
        others.chunks(SECTOR_BYTES).chain([first]).any(|sector| sector.iter().all(|byte| *byte == 0))
    }
}

impl<'a> Iterator for Scan<'a> {
    /// With the offset at which it ends.
    type Item = (Found<'a>, u64);

    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() {
            return None;
        }
        let (found, length) = self.first();
        self.rest = &self.rest[length..];
        self.offset += length as u64;
        Some((found, self.offset))
    }
}

/// A record's parts have lengths of their own, so it ends after the part with which its checksum comes right.
fn by_its_parts(body: &[u8], checksum: u32) -> Option<&[u8]> {
    let mut hasher = crc32fast::Hasher::new();
    let mut summed = 0;
    for part in COMMIT.open(body).ok()? {
        let Ok((CHUNK_IDS | SLICES, part)) = part else { break };
        let end = part.as_ptr_range().end.addr() - body.as_ptr().addr();
        hasher.update(&body[summed..end]);
        summed = end;
        if hasher.clone().finalize() == checksum {
            return Some(&body[..end]);
        }
    }
    None
}

/// A CRC is linear, so each bit of the record changes it by a value that depends only on the bit's distance from the
/// end. The bit is not put right, since wider damage to a large record can look the same by chance.
fn is_one_bit_off(record: &[u8], checksum: u32) -> bool {
    let difference = crc32fast::hash(record) ^ checksum;
    let further = |change: &u32| Some((change >> 1) ^ ((change & 1) * POLYNOMIAL));
    difference.is_power_of_two()
        || std::iter::successors(Some(POLYNOMIAL), further).take(8 * record.len()).any(|change| change == difference)
}

#[cfg(test)]
mod tests;
