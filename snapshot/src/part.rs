//! One file: a whole snapshot, or the changes from one generation to the next. Both are sections of rows.

use std::fs::File;
use std::io::{self, Cursor, Write};

use bytes::Bytes;
use memmap2::Mmap;
use rkyv::rancor::{BoxedError, Failure};
use rkyv::ser::writer::IoWriter;
use rkyv::vec::{ArchivedVec, VecResolver};
use rkyv::{Archive, Place, Serialize};

use crate::container::{self, Section, Stamp};
use crate::context::{PAIRING_BYTES, SOURCE_BYTES};
use crate::habits::HABITS_BYTES;
use crate::row::ROW_BYTES;
use crate::snapshot::must_be_newer;
use crate::table::MAX_ROWS;
use crate::{Error, Snapshot};

pub(crate) const NAMES: [&str; 7] =
    ["ja4", "pairings", "addresses", "networks", "agents", "address_habits", "network_habits"];
/// Makes a file one of changes. Its one row has the generation that they apply to, and the digest of that one's rows.
pub(crate) const FOLLOWS: &str = "follows";
const VERSION: u32 = 1;

/// What signs a header, if anything does.
pub type Signer<'a> = Option<&'a dyn Fn(&[u8]) -> [u8; 64]>;

/// A file that has been checked.
#[derive(Clone)]
pub struct Part {
    bytes: Bytes,
    pub(crate) stamp: Stamp,
    follows: Option<[u64; 2]>,
    /// The rows of the sections in [`NAMES`].
    pub(crate) rows: [Bytes; NAMES.len()],
}

impl Part {
    pub(crate) fn map(file: &File) -> Result<Self, Error> {
        // SAFETY: the mapping is read-only, and a snapshot file is complete before it gets its name and is never
        // written again, as `Snapshot::open` documents.
        #[allow(unsafe_code)]
        let mapped = unsafe { Mmap::map(file)? };
        Self::check(Bytes::from_owner(mapped))
    }

    pub(crate) fn check(bytes: Bytes) -> Result<Self, Error> {
        let stamp = container::verify(&bytes)?;
        Self::new(bytes, stamp)
    }

    pub(crate) fn write(stamp: Stamp, sections: Vec<Section<'_>>, signer: Signer<'_>) -> Result<Self, Error> {
        let mut file = Vec::with_capacity(sections.iter().map(|section| section.length + 256).sum());
        container::write(&mut Cursor::new(&mut file), stamp, sections, signer)?;
        Self::new(file.into(), stamp)
    }

    fn new(bytes: Bytes, stamp: Stamp) -> Result<Self, Error> {
        let rows = [
            read_rows::<ROW_BYTES>(&bytes, NAMES[0])?.ok_or(Error::Malformed("it has no section of signals"))?,
            read_rows::<PAIRING_BYTES>(&bytes, NAMES[1])?.unwrap_or_default(),
            read_rows::<SOURCE_BYTES>(&bytes, NAMES[2])?.unwrap_or_default(),
            read_rows::<SOURCE_BYTES>(&bytes, NAMES[3])?.unwrap_or_default(),
            read_rows::<ROW_BYTES>(&bytes, NAMES[4])?.unwrap_or_default(),
            read_rows::<HABITS_BYTES>(&bytes, NAMES[5])?.unwrap_or_default(),
            read_rows::<HABITS_BYTES>(&bytes, NAMES[6])?.unwrap_or_default(),
        ];
        let follows = match read_rows::<16>(&bytes, FOLLOWS)?.as_ref().map(|row| row.as_chunks().0) {
            None => None,
            Some(&[generation, digest]) => Some([generation, digest].map(u64::from_le_bytes)),
            Some(_) => return Err(Error::Malformed("it does not say what it follows")),
        };
        Ok(Self { bytes, stamp, follows, rows })
    }

    /// The whole file.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The generation that it is, or leads to.
    pub fn generation(&self) -> u64 {
        self.stamp.generation
    }

    /// The generation that it changes. `None` if it is whole.
    pub fn since(&self) -> Option<u64> {
        self.follows.map(|[generation, _]| generation)
    }

    /// The digest makes sure of the same answers as the whole file, even if two hubs gave one number to a generation.
    pub(crate) fn must_follow(&self, snapshot: Option<&Snapshot>) -> Result<(), Error> {
        match self.follows {
            None => Err(Error::Malformed("it is whole, where changes were expected")),
            Some([since, _]) if self.follows != snapshot.map(Snapshot::identity) => Err(Error::OnlyChanges { since }),
            Some(_) => must_be_newer(self.generation(), snapshot),
        }
    }
}

fn read_rows<const ROW: usize>(file: &Bytes, name: &str) -> Result<Option<Bytes>, Error> {
    let Some(range) = container::section(file, name, VERSION)? else { return Ok(None) };
    let rows = rkyv::access::<ArchivedVec<[u8; ROW]>, Failure>(&file[range]).ok().filter(|it| it.len() < MAX_ROWS);
    Ok(Some(file.slice_ref(rows.ok_or(Error::Malformed("a section is invalid"))?.as_flattened())))
}

/// `rows` must have `count` items.
pub(crate) fn section<'a, const ROW: usize>(
    name: &'static str,
    count: usize,
    rows: impl Iterator<Item = &'a [u8; ROW]> + Clone + 'a,
) -> Section<'a> {
    let write = move |out: &mut dyn Write| {
        if count >= MAX_ROWS {
            return Err(io::Error::other(format!("a snapshot holds fewer than {MAX_ROWS} keys, not {count}")));
        }
        let written = rkyv::api::high::to_bytes_in::<_, BoxedError>(&Streamed(count, rows), IoWriter::new(out));
        written.map(drop).map_err(io::Error::other)
    };
    Section { name, version: VERSION, length: count * ROW + size_of::<ArchivedVec<u8>>(), write: Box::new(write) }
}

/// Archives rows as a vector, without first collecting them.
struct Streamed<I>(usize, I);

impl<'a, const ROW: usize, I: Iterator<Item = &'a [u8; ROW]>> Archive for Streamed<I> {
    type Archived = ArchivedVec<[u8; ROW]>;
    type Resolver = VecResolver;

    fn resolve(&self, resolver: VecResolver, out: Place<Self::Archived>) {
        ArchivedVec::resolve_from_len(self.0, resolver, out);
    }
}

impl<'a, const ROW: usize, I, S> Serialize<S> for Streamed<I>
where
    I: Iterator<Item = &'a [u8; ROW]> + Clone,
    S: rkyv::rancor::Fallible + rkyv::ser::Writer + ?Sized,
{
    fn serialize(&self, serializer: &mut S) -> Result<VecResolver, S::Error> {
        let start = serializer.pos();
        self.1.clone().try_for_each(|row| serializer.write(row))?;
        Ok(VecResolver::from_pos(start))
    }
}
