//! The journal's files. Each is named for the Unix milliseconds at which it was begun, and only ever appended to.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use whorl_schemas::Timestamp;

use crate::record_file;

const SUFFIX: &str = ".journal";
const MAX_BYTES: u64 = 128 << 20;
const MAX_AGE: Duration = Duration::from_secs(300);

/// A segment's name, and the offset in it at which a record ends.
pub(super) type Offset = (u64, u64);

pub(super) struct Segments {
    folder: PathBuf,
    newest: u64,
    /// A start or a failed write always begins a new segment, so nothing is ever written after a torn record.
    open: Option<(File, u64)>,
}

impl Segments {
    pub(super) fn open(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        File::open(folder.join(".."))?.sync_all()?;
        let mut segments = Self { folder: folder.into(), newest: 0, open: None };
        segments.newest = segments.list()?.last().map_or(0, |(name, _)| *name);
        Ok(segments)
    }

    /// Oldest first.
    pub(super) fn list(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        let mut segments = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let name = entry.file_name().to_str().and_then(|name| name.strip_suffix(SUFFIX)?.parse().ok());
            segments.extend(name.map(|name| (name, entry.path())));
        }
        segments.sort_unstable();
        Ok(segments)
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
        let is_fresh = now.since(Timestamp::from_millis(self.newest)) < MAX_AGE;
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
        File::open(&self.folder)?.sync_all()?;
        Ok(file)
    }

    /// Deletes the segments whose last write is more than `age` ago.
    pub(super) fn prune(&mut self, age: Duration, now: Timestamp) -> io::Result<()> {
        for (name, path) in self.list()? {
            if now.since(Timestamp::from_millis(name)) > age + MAX_AGE {
                self.open.take_if(|_| name == self.newest);
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    fn path(&self, name: u64) -> PathBuf {
        self.folder.join(format!("{name:016}{SUFFIX}"))
    }
}
