//! A folder of snapshots, each named for its generation.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::{Error, Snapshot};

const SUFFIX: &str = ".whorl";
const UNFINISHED_PREFIX: &str = ".unfinished-";
/// An unfinished file that nothing has touched for this long was left by a writer that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

/// A folder that holds the newest few generations.
#[derive(Clone, Debug)]
pub struct Folder(PathBuf);

impl Folder {
    /// Besides the newest, one to fall back on and one that a reader may be about to open.
    pub const KEEP: usize = 3;

    /// Names the folder; it need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Its snapshots' files, newest first.
    pub fn files(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            if let Some(generation) =
                entry.file_name().to_str().and_then(|name| name.strip_suffix(SUFFIX)?.parse().ok())
            {
                files.push((generation, entry.path()));
            }
        }
        files.sort_unstable_by(|a, b| b.cmp(a));
        Ok(files)
    }

    /// The newest valid snapshot. `refused` hears of each newer file.
    pub fn open_newest(&self, mut refused: impl FnMut(&Path, &Error)) -> Result<Snapshot, Error> {
        let mut first_error = None;
        for (_, path) in self.files()? {
            match File::open(&path).map_err(Error::from).and_then(|file| Snapshot::map(&file)) {
                Ok(snapshot) => return Ok(snapshot),
                Err(error) => {
                    refused(&path, &error);
                    first_error.get_or_insert(error);
                }
            }
        }
        Err(first_error.unwrap_or(Error::NoSnapshot))
    }

    /// Adds a snapshot that this process made.
    pub fn save(&self, snapshot: &Snapshot) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        write_atomically(&self.file_of(snapshot.generation()), snapshot.as_bytes())
    }

    /// Adds a snapshot from elsewhere, if it is valid and after the generation `current`.
    pub fn receive(&self, bytes: impl Read, current: Option<u64>) -> Result<Snapshot, Error> {
        self.receive_if(bytes, current, |_| Ok(()))
    }

    /// The same, if it also passes `vouch`, which otherwise says why not.
    pub fn receive_if(
        &self,
        bytes: impl Read,
        current: Option<u64>,
        vouch: impl FnOnce(&Snapshot) -> Result<(), &'static str>,
    ) -> Result<Snapshot, Error> {
        fs::create_dir_all(&self.0)?;
        let mut file = unfinished_in(&self.0)?;
        io::copy(&mut io::BufReader::with_capacity(1 << 20, bytes), &mut file)?;
        let snapshot = Snapshot::map(file.as_file())?;
        vouch(&snapshot).map_err(Error::Untrusted)?;
        if let Some(current) = current.filter(|current| snapshot.generation() <= *current) {
            return Err(Error::Older { found: snapshot.generation(), current });
        }
        finish(file, &self.file_of(snapshot.generation()))?;
        Ok(snapshot)
    }

    /// Deletes all but the `keep` newest generations up to `newest`. Readers that have mapped one keep it.
    pub fn prune(&self, newest: u64, keep: usize) -> io::Result<()> {
        for (_, path) in self.files()?.iter().filter(|(generation, _)| *generation <= newest).skip(keep) {
            fs::remove_file(path)?;
        }
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with(UNFINISHED_PREFIX)
                && entry.metadata()?.modified()?.elapsed().is_ok_and(|idle| idle > ABANDONED_AFTER)
            {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    fn file_of(&self, generation: u64) -> PathBuf {
        self.0.join(format!("{generation:016}{SUFFIX}"))
    }
}

/// Writes a new file, syncs it and renames it to `path`, so that nobody sees a part of it.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = unfinished_in(folder_of(path))?;
    file.write_all(bytes)?;
    finish(file, path)
}

fn unfinished_in(folder: &Path) -> io::Result<NamedTempFile> {
    // Made as any other file is, not for the owner alone: a proxy that runs as another user reads it.
    tempfile::Builder::new().prefix(UNFINISHED_PREFIX).make_in(folder, |path| File::create_new(path))
}

fn finish(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder_of(path))?.sync_all()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
