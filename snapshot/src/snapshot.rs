use std::cmp::Reverse;
use std::fmt;
use std::fs::File;
use std::net::IpAddr;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use memmap2::Mmap;
use rkyv::util::AlignedVec;
use whorl_schemas::{Ja4, Signals, Timestamp};

use crate::container::{self, Stamp};
use crate::context::{self, Conduct, ContextRows, Pairing, Source};
use crate::table::{self, ArchivedTable};
use crate::{Error, folder::Folder, row::Row};

/// One generation of signals, checked and ready for lookups.
pub struct Snapshot {
    bytes: Bytes,
    stamp: Stamp,
    /// Where in `bytes` the table is. It has passed `rkyv`'s validation, or was written by this process.
    table: Range<usize>,
    /// The sections of [`context::NAMES`]; empty where the file has none.
    context: [Range<usize>; 3],
}

/// A snapshot's bytes, aligned as `rkyv` needs them.
#[derive(Debug)]
enum Bytes {
    /// A file.
    Mapped(Mmap),
    /// Memory.
    Owned(AlignedVec),
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Mapped(bytes) => bytes,
            Self::Owned(bytes) => bytes,
        }
    }
}

impl Snapshot {
    /// Maps and checks a snapshot file, or the newest valid one in a folder that `whorl pull` fills.
    ///
    /// The file must not be changed in place while the snapshot lives. Whorl never does that; deleting it, or renaming
    /// another over it, is safe.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if path.is_dir() { Folder::new(path).open_newest(|_, _| {}) } else { Self::map(&File::open(path)?) }
    }

    pub(crate) fn map(file: &File) -> Result<Self, Error> {
        // SAFETY: the mapping is read-only, and a snapshot file is complete before it gets its name and is never
        // written again, as `open` documents.
        #[allow(unsafe_code)]
        let mapped = unsafe { Mmap::map(file)? };
        Self::check(Bytes::Mapped(mapped))
    }

    /// Copies and checks a snapshot that is already in memory.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let mut aligned = AlignedVec::with_capacity(bytes.len());
        aligned.extend_from_slice(bytes);
        Self::check(Bytes::Owned(aligned))
    }

    fn check(bytes: Bytes) -> Result<Self, Error> {
        let stamp = container::verify(bytes.as_ref())?;
        let table = container::section(bytes.as_ref(), table::NAME, table::VERSION)?;
        rkyv::access::<ArchivedTable, rkyv::rancor::Failure>(&bytes.as_ref()[table.clone()])
            .map_err(|_| Error::Malformed("its table of signals is invalid"))?;
        Ok(Self::new(bytes, stamp, table))
    }

    fn new(bytes: Bytes, stamp: Stamp, table: Range<usize>) -> Self {
        let context =
            context::NAMES.map(|name| container::section(bytes.as_ref(), name, context::VERSION).unwrap_or_default());
        Self { bytes, stamp, table, context }
    }

    /// Ranks the rows, whose keys are distinct, and lays them out as a file. `seed` must be unknown to clients.
    #[doc(hidden)]
    pub fn build(stamp: Stamp, rows: &[Row], seed: u64) -> Result<Self, Error> {
        Self::build_with(stamp, rows, ContextRows::default(), seed)
    }

    #[doc(hidden)]
    pub fn build_with(stamp: Stamp, rows: &[Row], context: ContextRows<'_>, seed: u64) -> Result<Self, Error> {
        let write_table = |file: &mut AlignedVec| table::write(rows, seed, file);
        let write_context = [0, 1, 2].map(|section| {
            move |file: &mut AlignedVec| {
                match section {
                    0 => context::write_pairings(context.pairings, file),
                    1 => context::write_sources(context.addresses, file),
                    _ => context::write_sources(context.networks, file),
                }
                Ok(())
            }
        });
        let mut sections: Vec<(_, _, container::WriteSection)> = vec![(table::NAME, table::VERSION, &write_table)];
        sections
            .extend(context::NAMES.into_iter().zip(&write_context).map(|(name, it)| (name, context::VERSION, it as _)));
        let others =
            context.pairings.len() + (context.addresses.len() + context.networks.len()).min(2 * context::MAX_SOURCES);
        let file = container::write(stamp, table::size_hint(rows.len()) + 32 * others, &sections)?;
        let table = container::section(&file, table::NAME, table::VERSION)?;
        Ok(Self::new(Bytes::Owned(file), stamp, table))
    }

    /// Only one that was built here can be signed.
    #[doc(hidden)]
    pub fn sign(&mut self, sign: impl FnOnce(&[u8]) -> [u8; 64]) {
        if let Bytes::Owned(file) = &mut self.bytes {
            container::sign(file, sign);
        }
    }

    /// The bytes that vouch for the whole file, and their signature if it has one.
    #[doc(hidden)]
    pub fn signed(&self) -> (&[u8], Option<&[u8]>) {
        container::signed(self.as_bytes())
    }

    fn table(&self) -> &ArchivedTable<'_> {
        // SAFETY: both constructors establish that this range holds a valid table, and the bytes never change.
        #[allow(unsafe_code)]
        unsafe {
            rkyv::access_unchecked(&self.as_bytes()[self.table.clone()])
        }
    }

    /// The signals of a fingerprint, or `None` if the window did not see it.
    pub fn get(&self, ja4: &Ja4) -> Option<Signals> {
        self.table().get(ja4)
    }

    /// The signals of every fingerprint, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = Signals> + '_ {
        let table = self.table();
        self.rows().filter_map(|(ja4, totals)| table.signals(ja4, &totals))
    }

    /// Each fingerprint's own values, which is quicker than [`Self::iter`].
    #[doc(hidden)]
    pub fn rows(&self) -> impl Iterator<Item = Row> + '_ {
        let table = self.table();
        (0..table.len()).filter_map(|number| table.row(number))
    }

    /// A range of the fingerprints, by `reqs_rank_1h` and then by JA4.
    #[doc(hidden)]
    pub fn ranked(&self, range: Range<usize>) -> impl Iterator<Item = Signals> + '_ {
        let table = self.table();
        let key = |number| table.row(number).map(|(ja4, totals)| (Reverse(totals.reqs), ja4, number));
        let mut keys = Vec::with_capacity(table.len());
        keys.extend((0..table.len()).filter_map(key));
        if range.end < keys.len() {
            keys.select_nth_unstable(range.end);
            keys.truncate(range.end);
        }
        keys.sort_unstable();
        keys.into_iter().skip(range.start).filter_map(|(_, ja4, number)| table.signals(ja4, &table.row(number)?.1))
    }

    /// The networks that a pairing came from, if there were several.
    #[doc(hidden)]
    pub fn networks_of(&self, pairing: Pairing) -> Option<u32> {
        context::networks_of(&self.as_bytes()[self.context[0].clone()], pairing)
    }

    /// What a client's address did, and what its network did, if they are among the busiest.
    #[doc(hidden)]
    pub fn conduct_of(&self, ip: IpAddr) -> [Option<Conduct>; 2] {
        let find =
            |section: usize, source| context::conduct_of(&self.as_bytes()[self.context[section].clone()], source);
        [find(1, Source::address(ip)), find(2, Source::network(ip))]
    }

    /// How many fingerprints the window saw.
    pub fn len(&self) -> usize {
        self.table().len()
    }

    /// Whether the window saw no traffic.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The generation's number: the Unix milliseconds at which it was made.
    pub fn generation(&self) -> u64 {
        self.stamp.generation
    }

    /// How long ago the generation was made, by this machine's clock.
    pub fn age(&self) -> Duration {
        Timestamp::now().since(Timestamp::from_millis(self.stamp.generation))
    }

    /// The moment whose window it describes: that minute and the 59 before it.
    pub fn window_end(&self) -> Timestamp {
        self.stamp.window_end
    }

    /// Whether the window holds simulated traffic, from a demo.
    pub fn is_simulated(&self) -> bool {
        self.stamp.simulated
    }

    /// The whole file.
    pub fn as_bytes(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("stamp", &self.stamp).field("len", &self.len()).finish_non_exhaustive()
    }
}
