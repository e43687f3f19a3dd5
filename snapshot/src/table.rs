//! The rows of one dimension, found by their keys: those of a whole file, under those of the changes since.

use std::hash::{BuildHasher, Hasher};
use std::hint::black_box;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use whorl_index::Index;

/// A row's place is its layer over its number there.
const ROW_BITS: u32 = 25;
pub(crate) const MAX_ROWS: usize = 1 << ROW_BITS;
pub(crate) const MAX_LAYERS: usize = 127;

/// Rows of `ROW` bytes, of which the first `KEY` are the key. A row with only zeros after its key removes that key.
///
/// The rows stay in their files. The index is this process's own, so a lookup costs the same under any number of layers.
#[derive(Clone, Default)]
pub(crate) struct Table<const KEY: usize, const ROW: usize> {
    layers: Vec<Layer>,
    index: Index,
    /// Seeded at random: clients choose their keys, and must not be able to tell which ones collide.
    hasher: foldhash::quality::RandomState,
    /// The sum of the hashes of the rows in force, which does not depend on how they came.
    digest: u64,
}

#[derive(Clone)]
struct Layer {
    rows: Bytes,
    /// A bit for each row that is in force.
    in_force: Vec<u64>,
}

impl<const KEY: usize, const ROW: usize> Table<KEY, ROW> {
    #[inline(always)]
    pub(crate) fn get(&self, key: &[u8; KEY]) -> Option<&[u8; ROW]> {
        let matches = |place| self.row(place).filter(|row| row.first_chunk() == Some(key));
        self.index.find(self.hash(key), matches).ok().map(|(_, row)| row)
    }

    /// Lays at most [`MAX_ROWS`] rows over the others. `note` hears of each row that comes into force, or goes out of it.
    pub(crate) fn add(&mut self, bytes: &Bytes, mut note: impl FnMut(&[u8; ROW], bool)) {
        const BATCH: usize = 32;
        let rows = bytes.as_chunks::<ROW>().0;
        if rows.is_empty() {
            return;
        }
        if self.layers.is_empty() {
            self.index = Index::with_capacity(rows.len());
        }
        let mut place = (self.layers.len() as u32) << ROW_BITS;
        self.layers.push(Layer { rows: bytes.clone(), in_force: vec![0; rows.len().div_ceil(64)] });
        for batch in rows.chunks(BATCH) {
            let mut hashes = [0; BATCH];
            hashes.iter_mut().zip(batch).for_each(|(hash, row)| *hash = self.hash(&row[..KEY]));
            // No load here waits for another, so their cache misses overlap.
            let older = hashes.map(|hash| self.index.peek(hash));
            black_box(older.map(|place| self.row(place).map(|row| row[0])));
            for (row, hash) in batch.iter().zip(hashes) {
                self.replace(row, hash, place, &mut note);
                place += 1;
            }
        }
    }

    #[inline]
    fn replace(&mut self, row: &[u8; ROW], hash: u32, place: u32, note: &mut impl FnMut(&[u8; ROW], bool)) {
        let matches = |place| self.row(place).filter(|old| old[..KEY] == row[..KEY]).map(|old| (place, *old));
        let found = self.index.find(hash, matches);
        if let Ok((_, (place, old))) = &found {
            self.flip(*place);
            self.digest = self.digest.wrapping_sub(xxh3_64(old));
            note(old, false);
        }
        match found {
            Ok((slot, _)) if row[KEY..] == [0; ROW][KEY..] => self.index.remove(slot),
            Err(_) if row[KEY..] == [0; ROW][KEY..] => {}
            Ok((slot, _)) | Err(slot) => {
                self.index.put(slot, hash, place);
                self.flip(place);
                self.digest = self.digest.wrapping_add(xxh3_64(row));
                note(row, true);
            }
        }
    }

    /// The rows in force, in the order of the files.
    pub(crate) fn rows(&self) -> impl Iterator<Item = &[u8; ROW]> + Clone {
        self.layers.iter().flat_map(|layer| {
            let rows = layer.rows.as_chunks().0.iter().enumerate();
            rows.filter(|(number, _)| layer.in_force[number / 64] >> (number % 64) & 1 == 1).map(|(_, row)| row)
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.index.keys()
    }

    pub(crate) fn digest(&self) -> u64 {
        self.digest
    }

    #[inline(always)]
    fn row(&self, place: u32) -> Option<&[u8; ROW]> {
        let layer = self.layers.get((place >> ROW_BITS) as usize)?;
        layer.rows.as_chunks().0.get(place as usize % MAX_ROWS)
    }

    #[inline]
    fn flip(&mut self, place: u32) {
        self.layers[(place >> ROW_BITS) as usize].in_force[place as usize % MAX_ROWS / 64] ^= 1 << (place % 64);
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
