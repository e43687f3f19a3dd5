//! The journal's files. Each is named for the Unix milliseconds at which it was begun, and only ever appended to.
//!
//! They are closed and deleted by the monotonic clock, so that a wrong wall clock neither destroys nor hoards them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use whorl_aggregator_core::Seen;
use whorl_schemas::Timestamp;
use whorl_service::clock;

use crate::record_file;

const SUFFIX: &str = ".journal";
const MAX_BYTES: u64 = 128 << 20;
const MAX_AGE: Duration = Duration::from_secs(300);
/// From when a segment is begun.
const RETENTION: Duration = Seen::MEMORY.saturating_add(MAX_AGE);
/// The least that is kept after a start, when the clock may not have been set yet.
const GRACE: Duration = Duration::from_secs(300);

/// A segment's name, and the offset in it at which a record ends.
pub(super) type Offset = (u64, u64);

pub(super) struct Segments {
    folder: PathBuf,
    /// When each is to be deleted, by name.
    deadlines: BTreeMap<u64, Instant>,
    newest: u64,
    begun: Instant,
    /// A start or a failed write always begins a new segment, so nothing is ever written after a torn record.
    open: Option<(File, u64)>,
    /// The newest in which damage was found. It is reported until it is deleted.
    pub(super) damaged: Option<PathBuf>,
}

impl Segments {
    pub(super) fn open(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        File::open(folder.join(".."))?.sync_all()?;
        let now = clock::believed();
        let mut deadlines = BTreeMap::new();
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name().to_str().and_then(|name| name.strip_suffix(SUFFIX)?.parse().ok());
            deadlines.extend(name.map(|name| (name, Instant::now() + time_left(name, now).max(GRACE))));
        }
        let newest = deadlines.keys().next_back().copied().unwrap_or(0);
        Ok(Self { folder: folder.into(), deadlines, newest, begun: Instant::now(), open: None, damaged: None })
    }

    /// A checkpoint may name a segment that is gone, and whose name is later than the clock. A new segment with an
    /// earlier name would be left out of the next replay.
    pub(super) fn continue_after(&mut self, (name, _): Offset) {
        self.open = None;
        self.newest = self.newest.max(name);
    }

    /// Oldest first. Without `now`, all of them.
    pub(super) fn still_of_use(&self, now: Option<Timestamp>) -> Vec<(u64, PathBuf)> {
        let names = self.deadlines.keys().filter(|name| now.is_none_or(|now| !time_left(**name, now).is_zero()));
        names.map(|name| (*name, self.path(*name))).filter(|(_, path)| path.exists()).collect()
    }

    pub(super) fn read_from(path: &Path, offset: u64) -> io::Result<Vec<u8>> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(offset))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Returns once the record is on the disk.
    pub(super) fn append(&mut self, record: &[u8], now: Timestamp) -> io::Result<Offset> {
        let is_fresh = self.begun.elapsed() < MAX_AGE && now.since(Timestamp::from_millis(self.newest)) < MAX_AGE;
        let (mut file, length) = match self.open.take() {
            Some((file, length)) if is_fresh && length < MAX_BYTES => (file, length),
            _ => (self.begin(now)?, 0),
        };
        match record_file::write(&mut file, record).and_then(|written| file.sync_data().map(|()| length + written)) {
            Ok(length) => {
                self.open = Some((file, length));
                Ok((self.newest, length))
            }
            Err(error) => {
                // Its senders will repeat it, so no restart may find it.
                let undone = if length == 0 { fs::remove_file(self.path(self.newest)) } else { file.set_len(length) };
                undone.unwrap_or_else(|error| tracing::error!("a failed write stays in the journal: {error}"));
                Err(error)
            }
        }
    }

    fn begin(&mut self, now: Timestamp) -> io::Result<File> {
        self.newest = now.as_millis().max(self.newest + 1);
        let file = File::create_new(self.path(self.newest))?;
        self.begun = Instant::now();
        self.deadlines.insert(self.newest, self.begun + RETENTION);
        File::open(&self.folder)?.sync_all()?;
        Ok(file)
    }

    /// Deletes the segments whose time has come.
    pub(super) fn prune(&mut self, now: Instant) -> io::Result<()> {
        let due = self.deadlines.iter().filter(|(_, deadline)| **deadline <= now);
        for name in due.map(|(name, _)| *name).collect::<Vec<_>>() {
            self.open.take_if(|_| name == self.newest);
            match fs::remove_file(self.path(name)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => self.deadlines.remove(&name),
            };
        }
        Ok(())
    }

    fn path(&self, name: u64) -> PathBuf {
        self.folder.join(format!("{name:016}{SUFFIX}"))
    }
}

fn time_left(name: u64, now: Timestamp) -> Duration {
    RETENTION.saturating_sub(now.since(Timestamp::from_millis(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_are_deleted_in_their_time_whatever_the_wall_clock_said() {
        let folder = tempfile::tempdir().unwrap();
        let files = || fs::read_dir(folder.path()).unwrap().count();
        let mut segments = Segments::open(folder.path()).unwrap();
        for year in [1, 1000] {
            segments.append(b"record", Timestamp::from_millis(year * 365 * 86_400_000)).unwrap();
        }
        segments.prune(Instant::now() + Seen::MEMORY).unwrap();
        assert_eq!(files(), 2);

        let mut segments = Segments::open(folder.path()).unwrap();
        assert_eq!(segments.still_of_use(Some(Timestamp::now())).len(), 1);
        for (wait, left) in [(Duration::ZERO, 2), (GRACE, 1), (RETENTION, 0)] {
            segments.prune(Instant::now() + wait).unwrap();
            assert_eq!(files(), left);
        }
    }
}
