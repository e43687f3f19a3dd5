//! The rows of one dimension, found by their keys: those of a whole file, under those of the changes since.

use std::hash::{BuildHasher, Hasher};
use std::hint::black_box;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use crate::shared_index::{MAX_PAGES, PAGE_ROWS, SharedIndex};

/// In one section of a file.
pub(crate) const MAX_ROWS: usize = 1 << 25;
/// Compaction leaves a table a third more pages than its keys would fill, and this many.
const SLACK_PAGES: usize = 8;

/// Rows of `ROW` bytes, of which the first `KEY` are the key. A row with only zeros after its key removes that key.
///
/// The index is this process's own, so a lookup costs the same under any number of files. A clone shares the rows and the
/// index, and copies a bit for each row.
#[derive(Clone, Default)]
pub(crate) struct Table<const KEY: usize, const ROW: usize> {
    /// One with no row in force is emptied, and keeps its number until the index is rebuilt.
    pages: Vec<Page>,
    index: SharedIndex,
    len: usize,
    /// Seeded at random: clients choose their keys, and must not be able to tell which ones collide.
    hasher: foldhash::quality::RandomState,
    /// The sum of the hashes of the rows in force, which does not depend on how they came.
    digest: u64,
}

/// Up to [`PAGE_ROWS`] rows.
#[derive(Clone, Default)]
struct Page {
    rows: Bytes,
    /// A bit for each row that is in force.
    in_force: Box<[u64]>,
    /// How many are.
    len: usize,
    /// Whether the rows are a part of something larger, all of which they keep in memory.
    is_borrowed: bool,
}

impl Page {
    fn rows<const ROW: usize>(&self) -> impl Iterator<Item = &[u8; ROW]> + Clone {
        let rows = self.rows.as_chunks().0.iter().enumerate();
        rows.filter(|(number, _)| self.in_force[number / 64] >> (number % 64) & 1 == 1).map(|(_, row)| row)
    }
}

/// What a generation does with each of its tables, whatever their rows.
pub(crate) trait Layered: Send {
    /// Whether it can take a section's rows.
    fn has_room(&self) -> bool;

    /// Lays at most [`MAX_ROWS`] rows over the others. They stay in their file.
    fn add(&mut self, rows: &Bytes);

    /// Lets go of the files, and of the pages with the fewest rows in force. If it follows each [`Self::add`], its work is
    /// in proportion to the rows added.
    fn compact(&mut self);
}

impl<const KEY: usize, const ROW: usize> Layered for Table<KEY, ROW> {
    fn has_room(&self) -> bool {
        self.pages.len() < MAX_PAGES / 4
    }

    fn add(&mut self, rows: &Bytes) {
        self.add_noting(rows, |_, _| {});
    }

    fn compact(&mut self) {
        let limit = (self.len + self.len / 3) / PAGE_ROWS + SLACK_PAGES;
        let mut kept: Vec<_> = self.pages.iter().filter(|page| page.len > 0).collect();
        kept.sort_by_key(|page| std::cmp::Reverse(page.len));
        let mut moved: Vec<[u8; ROW]> = Vec::new();
        while kept.len() + moved.len().div_ceil(PAGE_ROWS) > limit
            && let Some(emptiest) = kept.pop()
        {
            moved.extend(emptiest.rows());
        }
        self.add(&moved.into_flattened().into());
        for page in self.pages.iter_mut().filter(|page| page.is_borrowed) {
            page.rows = Bytes::copy_from_slice(&page.rows);
            page.is_borrowed = false;
        }
    }
}

impl<const KEY: usize, const ROW: usize> Table<KEY, ROW> {
    #[inline(always)]
    pub(crate) fn get(&self, key: &[u8; KEY]) -> Option<&[u8; ROW]> {
        let hash = self.hash(key);
        match self.row(self.index.peek(hash)) {
            Some(row) if row.first_chunk() == Some(key) => Some(row),
            _ => self.search(hash, *key),
        }
    }

    #[inline(never)]
    fn search(&self, hash: u32, key: [u8; KEY]) -> Option<&[u8; ROW]> {
        let matches = |place| self.row(place).filter(|row| row.first_chunk() == Some(&key));
        self.index.find(hash, matches).ok().map(|(_, row)| row)
    }

    /// As [`Layered::add`]. `note` hears of each row that comes into force, or goes out of it.
    pub(crate) fn add_noting(&mut self, bytes: &Bytes, mut note: impl FnMut(&[u8; ROW], bool)) {
        const BATCH: usize = 32;
        // The rows of a whole file all have keys of their own, so its index is made once.
        let least_keys = if self.len == 0 { bytes.len() / ROW } else { 0 };
        for page in bytes.chunks(PAGE_ROWS * ROW) {
            let rows = page.as_chunks::<ROW>().0;
            while !self.index.open_page(rows.len()) {
                self.rebuild_index(least_keys.max(self.len + rows.len()));
            }
            let mut place = (self.pages.len() * PAGE_ROWS) as u32;
            let in_force = vec![0; rows.len().div_ceil(64)].into();
            self.pages.push(Page { rows: bytes.slice_ref(page), in_force, len: 0, is_borrowed: true });
            for batch in rows.chunks(BATCH) {
                let mut hashes = [0; BATCH];
                hashes.iter_mut().zip(batch).for_each(|(hash, row)| *hash = self.hash(&row[..KEY]));
                // No load here waits for another, so their cache misses overlap.
                let mut older = [0; BATCH];
                older.iter_mut().zip(&hashes).for_each(|(place, hash)| *place = self.index.peek(*hash));
                black_box(older.iter().fold(0, |all, place| all ^ self.touch(*place).unwrap_or(0)));
                for (row, hash) in batch.iter().zip(hashes) {
                    self.replace(row, hash, place, &mut note);
                    place += 1;
                }
            }
        }
        self.pages.iter_mut().filter(|page| page.len == 0).for_each(|page| *page = Page::default());
    }

    #[inline]
    fn replace(&mut self, row: &[u8; ROW], hash: u32, place: u32, note: &mut impl FnMut(&[u8; ROW], bool)) {
        let matches = |place| self.row(place).filter(|old| old[..KEY] == row[..KEY]).map(|old| (place, *old));
        let found = self.index.find(hash, matches);
        if let Ok((_, (place, old))) = &found {
            self.set_in_force(*place, false);
            self.digest = self.digest.wrapping_sub(xxh3_64(old));
            note(old, false);
        }
        let is_removal = row[KEY..] == [0; ROW][KEY..];
        match found {
            Err(_) if is_removal => {}
            Ok((slot, _)) | Err(slot) => self.index.put(slot, hash, place, is_removal),
        }
        if !is_removal {
            self.set_in_force(place, true);
            self.digest = self.digest.wrapping_add(xxh3_64(row));
            note(row, true);
        }
    }

    fn rebuild_index(&mut self, keys: usize) {
        let mut starts = Vec::with_capacity(self.pages.len());
        let mut start = 0;
        for page in &self.pages {
            starts.push(start);
            start += if page.len > 0 { PAGE_ROWS as u32 } else { 0 };
        }
        self.pages.retain(|page| page.len > 0);
        let moved = |place: u32| starts[place as usize / PAGE_ROWS] + place % PAGE_ROWS as u32;
        self.index = self.index.rebuilt(keys, self.pages.len(), moved);
    }

    /// The rows in force. Until a compaction, they are in the order of the files.
    pub(crate) fn rows(&self) -> impl Iterator<Item = &[u8; ROW]> + Clone {
        self.pages.iter().flat_map(Page::rows)
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn digest(&self) -> u64 {
        self.digest
    }

    #[inline(always)]
    fn row(&self, place: u32) -> Option<&[u8; ROW]> {
        self.pages.get(place as usize / PAGE_ROWS)?.rows.as_chunks().0.get(place as usize % PAGE_ROWS)
    }

    /// Loads what [`Self::replace`] will need of an older row.
    #[inline(always)]
    fn touch(&self, place: u32) -> Option<u64> {
        let row = self.row(place)?;
        let bits = self.pages[place as usize / PAGE_ROWS].in_force[place as usize % PAGE_ROWS / 64];
        Some(bits ^ u64::from(row[0] ^ row[ROW - 1]))
    }

    #[inline]
    fn set_in_force(&mut self, place: u32, is_in_force: bool) {
        let page = &mut self.pages[place as usize / PAGE_ROWS];
        page.in_force[place as usize % PAGE_ROWS / 64] ^= 1 << (place % 64);
        for len in [&mut page.len, &mut self.len] {
            *len = if is_in_force { *len + 1 } else { *len - 1 };
        }
    }

    #[inline(always)]
    fn hash(&self, key: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        let (words, rest) = key.as_chunks();
        words.iter().for_each(|word| hasher.write_u64(u64::from_le_bytes(*word)));
        rest.first_chunk().into_iter().for_each(|rest| hasher.write_u32(u32::from_le_bytes(*rest)));
        (hasher.finish() >> 32) as u32
    }
}

#[cfg(test)]
mod tests;
