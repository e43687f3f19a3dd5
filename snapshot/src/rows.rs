//! The rows of a file to be.

use foldhash::HashMap;
use whorl_schemas::Ja4;

use crate::container::{Section, Stamp};
use crate::context::{self, PAIRING_BYTES, PAIRING_KEY_BYTES, Pairing, SOURCE_BYTES, SOURCE_KEY_BYTES, Source};
use crate::habits::{HABITS_BYTES, Habits};
use crate::part::{FOLLOWS, NAMES, Part, Signer, section};
use crate::row::{self, KEY_BYTES, ROW_BYTES, Totals};
use crate::{Error, Snapshot};

/// The places of the sections in [`NAMES`].
const FINGERPRINTS: usize = 0;
const PAIRINGS: usize = 1;
const ADDRESSES: usize = 2;
const NETWORKS: usize = 3;
const AGENTS: usize = 4;
const ADDRESS_HABITS: usize = 5;
const NETWORK_HABITS: usize = 6;

/// The length of a key and of a row, in each section.
const LAYOUTS: [(usize, usize); NAMES.len()] = [
    (KEY_BYTES, ROW_BYTES),
    (PAIRING_KEY_BYTES, PAIRING_BYTES),
    (SOURCE_KEY_BYTES, SOURCE_BYTES),
    (SOURCE_KEY_BYTES, SOURCE_BYTES),
    (KEY_BYTES, ROW_BYTES),
    (SOURCE_KEY_BYTES, HABITS_BYTES),
    (SOURCE_KEY_BYTES, HABITS_BYTES),
];

/// A key with the default totals is removed, and of two rows with one key the later holds.
#[derive(Default)]
pub struct Rows([Vec<u8>; NAMES.len()]);

#[allow(missing_docs)]
impl Rows {
    pub fn with_capacity(fingerprints: usize) -> Self {
        let mut rows = Self::default();
        rows.0[FINGERPRINTS].reserve(fingerprints * ROW_BYTES);
        rows
    }

    #[inline]
    pub fn fingerprint(&mut self, ja4: Ja4, totals: &Totals) {
        self.0[if ja4.is_stand_in() { AGENTS } else { FINGERPRINTS }].extend_from_slice(&row::encode(ja4, totals));
    }

    pub fn pairing(&mut self, pairing: Pairing, totals: &Totals) {
        self.0[PAIRINGS].extend_from_slice(&context::encode_pairing(pairing, totals));
    }

    pub fn address(&mut self, source: Source, totals: &Totals) {
        self.0[ADDRESSES].extend_from_slice(&context::encode_source(source, totals));
    }

    pub fn network(&mut self, source: Source, totals: &Totals) {
        self.0[NETWORKS].extend_from_slice(&context::encode_source(source, totals));
    }

    pub fn address_habits(&mut self, source: Source, habits: &Habits) {
        self.0[ADDRESS_HABITS].extend_from_slice(&habits.encode(source));
    }

    pub fn network_habits(&mut self, source: Source, habits: &Habits) {
        self.0[NETWORK_HABITS].extend_from_slice(&habits.encode(source));
    }

    pub fn append(&mut self, later: &Self) {
        self.0.iter_mut().zip(&later.0).for_each(|(ours, theirs)| ours.extend_from_slice(theirs));
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Vec::is_empty)
    }

    pub fn sections(&self) -> [&[u8]; NAMES.len()] {
        self.0.each_ref().map(Vec::as_slice)
    }

    /// The reverse of [`Self::sections`]. `None` if a row is cut off.
    pub fn of_sections(sections: [&[u8]; NAMES.len()]) -> Option<Self> {
        let are_whole = sections.iter().zip(LAYOUTS).all(|(rows, (_, row_bytes))| rows.len().is_multiple_of(row_bytes));
        are_whole.then(|| Self(sections.map(Vec::from)))
    }

    /// As a whole file, or as the changes to the snapshot that it `follows`.
    pub fn into_part(self, stamp: Stamp, follows: Option<&Snapshot>, signer: Signer<'_>) -> Result<Part, Error> {
        Self::join(vec![self], stamp, follows, signer)
    }

    /// The same of several in a row.
    pub fn join(all: Vec<Self>, stamp: Stamp, follows: Option<&Snapshot>, signer: Signer<'_>) -> Result<Part, Error> {
        let follows = follows.map(|snapshot| snapshot.identity().map(u64::to_le_bytes));
        let mut sections = vec![
            joined::<ROW_BYTES>(&all, FINGERPRINTS),
            joined::<PAIRING_BYTES>(&all, PAIRINGS),
            joined::<SOURCE_BYTES>(&all, ADDRESSES),
            joined::<SOURCE_BYTES>(&all, NETWORKS),
            joined::<ROW_BYTES>(&all, AGENTS),
            joined::<HABITS_BYTES>(&all, ADDRESS_HABITS),
            joined::<HABITS_BYTES>(&all, NETWORK_HABITS),
        ];
        sections.extend(follows.iter().map(|it| section::<16>(FOLLOWS, 1, it.as_flattened().as_chunks().0.iter())));
        Part::write(stamp, sections, signer)
    }
}

fn joined<const ROW: usize>(all: &[Rows], number: usize) -> Section<'_> {
    let pieces = all.iter().map(move |rows| rows.0[number].as_chunks::<ROW>().0);
    section(NAMES[number], pieces.clone().map(<[_]>::len).sum(), pieces.flatten())
}

#[doc(hidden)]
impl Snapshot {
    /// Each of `shards` that is there has all rows of that shard, and is left with those that turn this snapshot's into
    /// them. `shard_of` is given the key of the fingerprint or the network that a row belongs to.
    pub fn reduce_to_changes(&self, shards: &mut [Option<&mut Rows>], shard_of: impl Fn(&[u8]) -> usize) {
        for (number, old_rows) in self.tables.rows_by_section().into_iter().enumerate() {
            let (key_bytes, row_bytes) = LAYOUTS[number];
            let whole: Vec<_> =
                shards.iter_mut().map(|rows| rows.as_mut().map(|rows| std::mem::take(&mut rows.0[number]))).collect();
            let rows = whole.iter().flatten().flat_map(|rows| rows.chunks(row_bytes));
            let mut new_rows: HashMap<_, _> = rows.map(|row| (&row[..key_bytes], row)).collect();
            let shard_of = |key: &[u8]| match key.try_into() {
                Ok(source) => shard_of(&Source(u64::from_le_bytes(source)).network().0.to_le_bytes()),
                Err(_) => shard_of(&key[..KEY_BYTES]),
            };
            for old in old_rows {
                let key = &old[..key_bytes];
                let Some(changes) = &mut shards[shard_of(key)] else { continue };
                match new_rows.remove(key) {
                    Some(new) if new == old => {}
                    Some(new) => changes.0[number].extend_from_slice(new),
                    None => changes.0[number].extend(key.iter().chain(&[0; ROW_BYTES][key_bytes..row_bytes])),
                }
            }
            for (key, new) in new_rows {
                shards[shard_of(key)].iter_mut().for_each(|changes| changes.0[number].extend_from_slice(new));
            }
        }
    }
}
