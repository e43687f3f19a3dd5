use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, Seek, Write};
use std::net::IpAddr;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use whorl_schemas::{Ja4, Signals, Timestamp};

use crate::Error;
use crate::container::{self, Stamp};
use crate::context::{self, Pairing, Source, SourceStats};
use crate::folder::Folder;
use crate::habits::Habits;
use crate::part::{Part, Signer};
use crate::row::{self, Row};
use crate::rows::Rows;
use crate::tables::Tables;

/// One generation of signals, checked and ready for lookups.
pub struct Snapshot {
    stamp: Stamp,
    /// The file that it is, unless changes have come since.
    whole: Option<Part>,
    /// How many files of changes have.
    changes: usize,
    pub(crate) tables: Tables,
}

impl Snapshot {
    /// Maps and checks a snapshot file, or the newest valid generation in a folder that `whorl pull` fills.
    ///
    /// The files must not be changed in place while the snapshot lives. Whorl never does that; deleting one, or renaming
    /// another over it, is safe.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if path.is_dir() {
            Folder::new(path).open_newest(|_, _| {})
        } else {
            Self::of_part(Part::map(&File::open(path)?)?)
        }
    }

    /// Copies and checks a snapshot that is already in memory.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::of_part(Part::check(Bytes::copy_from_slice(bytes))?)
    }

    /// The signals of a fingerprint, or `None` if the window did not see it.
    #[inline(always)]
    pub fn get(&self, ja4: &Ja4) -> Option<Signals> {
        if ja4.is_stand_in() { &self.tables.agents } else { &self.tables.fingerprints }.get(ja4)
    }

    /// The signals of every fingerprint, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = Signals> + '_ {
        self.rows().map(|(ja4, totals)| self.tables.fingerprints.signals(ja4, &totals))
    }

    /// How many fingerprints the window saw.
    pub fn len(&self) -> usize {
        self.tables.fingerprints.table.len()
    }

    /// Whether the window saw no fingerprint.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The generation's number: the Unix milliseconds at which it was made.
    pub fn generation(&self) -> u64 {
        self.stamp.generation
    }

    /// How long ago the generation was made, by this machine's clock.
    pub fn age(&self) -> Duration {
        let now = Timestamp::now();
        let numbered = Timestamp::from_millis(self.generation());
        // A hub whose clock was ahead numbers on from there, and only its window says when that was.
        now.since(if numbered.since(now) > MAX_SKEW { self.window_end() } else { numbered })
    }

    /// The moment whose window it describes: that minute and the 59 before it.
    pub fn window_end(&self) -> Timestamp {
        self.stamp.window_end
    }

    /// Whether the window holds simulated traffic, from a demo.
    pub fn is_simulated(&self) -> bool {
        self.stamp.simulated
    }

    /// The generation as one file. That is made anew, with no signature, if it came as changes to an earlier one.
    pub fn to_bytes(&self) -> Result<Cow<'_, [u8]>, Error> {
        match &self.whole {
            Some(whole) => Ok(Cow::Borrowed(whole.bytes())),
            None => Ok(Cow::Owned(self.whole_file(None)?)),
        }
    }
}

/// Reading, for Whorl's own crates.
#[doc(hidden)]
impl Snapshot {
    /// Each fingerprint's own values, which is quicker than [`Self::iter`].
    pub fn rows(&self) -> impl Iterator<Item = Row> + '_ {
        self.tables.fingerprints.table.rows().filter_map(row::decode)
    }

    /// The same of each stand-in. [`Self::get`] takes those too.
    pub fn agent_rows(&self) -> impl Iterator<Item = Row> + '_ {
        self.tables.agents.table.rows().filter_map(row::decode)
    }

    /// The signals of every stand-in.
    pub fn agents(&self) -> impl Iterator<Item = Signals> + '_ {
        self.agent_rows().map(|(ja4, totals)| self.tables.agents.signals(ja4, &totals))
    }

    pub fn agent_count(&self) -> usize {
        self.tables.agents.table.len()
    }

    /// A range of the fingerprints, by `reqs_rank_1h` and then by JA4.
    pub fn ranked(&self, range: Range<usize>) -> impl Iterator<Item = Signals> + '_ {
        let key = |row| row::decode(row).map(|(ja4, totals)| ((Reverse(totals.reqs), ja4), row));
        let mut keys = Vec::with_capacity(self.len());
        keys.extend(self.tables.fingerprints.table.rows().filter_map(key));
        if range.end < keys.len() {
            keys.select_nth_unstable_by_key(range.end, |(key, _)| *key);
            keys.truncate(range.end);
        }
        keys.sort_unstable_by_key(|(key, _)| *key);
        keys.into_iter()
            .skip(range.start)
            .map(|((_, ja4), row)| self.tables.fingerprints.signals(ja4, &row::totals_of(row)))
    }

    /// The networks that a pairing came from, if there were several.
    pub fn networks_of(&self, pairing: Pairing) -> Option<u32> {
        self.tables.pairings.get(&context::pairing_key(pairing)).map(context::networks_of)
    }

    /// What a client's address did, and what its network did, if they are among the busiest.
    pub fn stats_of(&self, ip: IpAddr) -> [Option<SourceStats>; 2] {
        let find =
            |table: usize, key: Source| self.tables.sources[table].get(&key.0.to_le_bytes()).map(context::stats_of);
        [find(0, Source::address(ip)), find(1, Source::address(ip).network())]
    }

    /// How they browsed. An older hub's snapshot does not say.
    pub fn habits_of(&self, ip: IpAddr) -> [Option<Habits>; 2] {
        let find = |table: usize, key: Source| self.tables.habits[table].get(&key.0.to_le_bytes()).map(Habits::decode);
        [find(0, Source::address(ip)), find(1, Source::address(ip).network())]
    }

    /// About how long it is as one file.
    pub fn file_bytes(&self) -> usize {
        self.tables.sections().iter().map(|section| section.length).sum()
    }
}

/// Writing, for Whorl's own crates.
#[doc(hidden)]
impl Snapshot {
    pub fn build(stamp: Stamp, fingerprints: &[Row]) -> Result<Self, Error> {
        let mut rows = Rows::with_capacity(fingerprints.len());
        fingerprints.iter().for_each(|(ja4, totals)| rows.fingerprint(*ja4, totals));
        Self::of_part(rows.into_part(stamp, None, None)?)
    }

    pub fn of_part(whole: Part) -> Result<Self, Error> {
        if let Some(since) = whole.since() {
            return Err(Error::OnlyChanges { since });
        }
        let mut tables = Tables::default();
        tables.add(&whole);
        tables.rank();
        Ok(Self { stamp: whole.stamp, whole: Some(whole), changes: 0, tables })
    }

    /// The next generation, which shares this one's index and most of its rows. It keeps no file in memory, so the first
    /// after a whole file copies that one's rows. Large changes take several cores.
    pub fn with_changes(&self, changes: &Part) -> Result<Self, Error> {
        let mut next = self.copy();
        next.advance(changes)?;
        next.tables.add_and_compact(changes);
        next.rank();
        Ok(next)
    }

    pub fn whole_file(&self, signer: Signer<'_>) -> io::Result<Vec<u8>> {
        let mut file = Vec::with_capacity(self.file_bytes() + 1024);
        self.write(&mut Cursor::new(&mut file), signer).map(|()| file)
    }

    pub(crate) fn write(&self, out: &mut (impl Write + Seek), signer: Signer<'_>) -> io::Result<()> {
        container::write(out, self.stamp, self.tables.sections(), signer)
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.whole.is_some()
    }

    pub(crate) fn copy(&self) -> Self {
        Self { whole: self.whole.clone(), tables: self.tables.clone(), ..*self }
    }

    /// The generation and the digest of its rows. Agents and habits are left out, or a reader that passes over their
    /// sections could apply no changes.
    pub(crate) fn identity(&self) -> [u64; 2] {
        let Tables { fingerprints, pairings, sources: [addresses, networks], .. } = &self.tables;
        let digest =
            fingerprints.table.digest() ^ pairings.digest() ^ addresses.digest() ^ networks.digest().rotate_left(1);
        [self.generation(), digest]
    }

    /// Applies all of the changes or none. [`Self::rank`] must follow before the next lookup.
    pub(crate) fn extend(&mut self, changes: &Part) -> Result<(), Error> {
        self.advance(changes)?;
        self.tables.add(changes);
        if self.changes > MAX_MAPPED_FILES {
            self.tables.compact();
        }
        Ok(())
    }

    pub(crate) fn rank(&mut self) {
        self.tables.rank();
    }

    /// All of a step to the next generation but its rows.
    fn advance(&mut self, changes: &Part) -> Result<(), Error> {
        changes.must_follow(Some(self))?;
        if !self.tables.has_room() {
            return Err(Error::Malformed("it and the files before it have too many rows"));
        }
        self.stamp = changes.stamp;
        self.whole = None;
        self.changes += 1;
        Ok(())
    }
}

/// A reader leaves rows in their files, which processes share. A whole file comes before there are this many of changes,
/// and if none does, it takes the rows into its own memory.
const MAX_MAPPED_FILES: usize = 127;

/// How far two clocks may differ and both be taken for right.
const MAX_SKEW: Duration = Duration::from_secs(60);

/// Whether the generation `current` was numbered by a clock that was ahead, and `found` has just been made by a right
/// one. An old file that is played back never passes for that.
pub(crate) fn corrects(found: u64, current: u64) -> bool {
    let now = Timestamp::now().as_millis();
    let skew = MAX_SKEW.as_millis() as u64;
    found.abs_diff(now) <= skew && current > now + 2 * skew
}

pub(crate) fn must_be_newer(found: u64, current: Option<&Snapshot>) -> Result<(), Error> {
    let current = current.map(Snapshot::generation).filter(|current| found <= *current && !corrects(found, *current));
    current.map_or(Ok(()), |current| Err(Error::Older { found, current }))
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("stamp", &self.stamp).field("len", &self.len()).finish_non_exhaustive()
    }
}
