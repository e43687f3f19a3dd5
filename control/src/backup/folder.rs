//! What a backup takes from a data folder, and how it gets back there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, lchown};
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;
use whorl_schemas::Timestamp;

use super::file::{MAX_BYTES, too_large};
use super::topics::RecordsAndKey;
use super::{Error, SIGNING_KEY, ledger_of, mended};
use crate::ledger::Ledger;
use crate::store::{file_name, record_files};

pub(super) const HASH_KEY: &str = "hash-key";
const RULES: &str = "rules";
const TOTALS: &str = "totals.sqlite";
/// The files and folders that are copied as they are.
const COPIED: [&str; 5] = ["admin-token", "challenge-secret", SIGNING_KEY, "acme", "lists"];
/// No edge has these.
pub(super) const OF_HUBS: [&str; 3] = ["admin-token", SIGNING_KEY, TOTALS];
/// SQLite would apply these to the restored file.
const BESIDE_TOTALS: [&str; 2] = ["totals.sqlite-wal", "totals.sqlite-shm"];
/// The last hour's counts, which make sense only with the hash key that they were made with.
const HASHED: [&str; 2] = ["journal", "checkpoint"];
/// It ends a loop of links.
const MAX_DEPTH: usize = 16;

/// Whether a backup may have a file of this name. None of them leads out of the folder.
pub(super) fn is_kept(name: &str) -> bool {
    let parts: Vec<_> = name.split('/').collect();
    let is_plain = |part: &&str| !matches!(*part, "" | "." | "..") && !part.contains('\0');
    name == TOTALS || COPIED.contains(&parts[0]) && parts.len() <= MAX_DEPTH && parts.iter().all(is_plain)
}

pub(super) fn read_files(data: &Path) -> Result<BTreeMap<String, Vec<u8>>, Error> {
    fs::read_dir(data).map_err(Error::at(data))?;
    let mut files = BTreeMap::new();
    let mut total_bytes = 0;
    let mut names: Vec<String> = COPIED.map(Into::into).into();
    while let Some(name) = names.pop() {
        let path = data.join(&name);
        let Some(metadata) = if_there(fs::metadata(&path), &path)? else { continue };
        if !is_kept(&name) {
            return Err(Error::Refused(format!("{} is past the limit of {MAX_DEPTH} folders", path.display())));
        } else if metadata.is_dir() {
            for entry in fs::read_dir(&path).map_err(Error::at(&path))? {
                match entry.map_err(Error::at(&path))?.file_name().into_string() {
                    Ok(child) => names.push(format!("{name}/{child}")),
                    Err(child) => tracing::warn!("{name}/{} is left out: its name is not UTF-8", child.display()),
                }
            }
        } else if metadata.is_file() {
            total_bytes += metadata.len();
            if total_bytes > MAX_BYTES {
                return Err(too_large());
            }
            files.extend(if_there(fs::read(&path), &path)?.map(|bytes| (name, bytes)));
        }
    }
    files.extend(read_totals(&data.join(TOTALS))?.map(|bytes| (TOTALS.into(), bytes)));
    Ok(files)
}

/// SQLite makes the copy, since a running hub has the newest minutes in a file beside it.
fn read_totals(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    if if_there(fs::metadata(path), path)?.is_none() {
        return Ok(None);
    }
    let scratch = TempDir::new().map_err(Error::at(&std::env::temp_dir()))?;
    let copy = scratch.path().join(TOTALS);
    // A connection that may only read would leave SQLite's side files behind. This one does without if it must.
    let copied = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)
        .and_then(|connection| connection.execute("VACUUM INTO ?", [copy.to_string_lossy()]));
    match copied {
        Ok(_) => fs::read(&copy).map(Some).map_err(Error::at(&copy)),
        Err(error) if matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase)) => {
            tracing::warn!("{} is left out: {error}", path.display());
            Ok(None)
        }
        Err(error) => Err(Error::at(path)(io::Error::other(error))),
    }
}

/// A record that is missing is there as an empty one.
pub(super) fn read_records_and_key(data: &Path) -> Result<RecordsAndKey, Error> {
    let folder = data.join(RULES);
    let read = |path: PathBuf| Ok(if_there(fs::read(&path), &path)?.unwrap_or_default());
    let paths = if_there(record_files(&folder), &folder)?;
    let records = paths.map(|paths| paths.map(read).collect::<Result<_, Error>>()).transpose()?;
    let key_file = data.join(HASH_KEY);
    Ok((records, if_there(fs::read(&key_file), &key_file)?))
}

/// As much of it as can be read.
pub(super) fn ledger_in(data: &Path) -> Option<Ledger> {
    ledger_of(&mended(read_records_and_key(data).ok()?.0?).ok()?).ok()
}

pub(super) fn names_of_records() -> impl Iterator<Item = String> {
    (0..).map(|position| format!("{RULES}/{}", file_name(position)))
}

fn if_there<T>(outcome: io::Result<T>, path: &Path) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some).map_err(Error::at(path)),
    }
}

/// A backup's files, written in full to a new folder inside the data folder. Dropping it leaves all as it was.
pub(super) struct Staged<'a> {
    data: &'a Path,
    folder: TempDir,
    in_the_way: Vec<&'static str>,
}

impl<'a> Staged<'a> {
    pub(super) fn new(data: &'a Path, files: &BTreeMap<String, &[u8]>, replace: bool) -> Result<Self, Error> {
        let has_same_key =
            files.get(HASH_KEY).is_some_and(|key| fs::read(data.join(HASH_KEY)).is_ok_and(|it| it == *key));
        let hashed = HASHED.into_iter().filter(|_| !has_same_key);
        let state = [RULES, HASH_KEY, TOTALS].into_iter().chain(COPIED).chain(BESIDE_TOTALS).chain(hashed);
        let in_the_way: Vec<_> = state.filter(|name| data.join(name).symlink_metadata().is_ok()).collect();
        if !replace && !in_the_way.is_empty() {
            return Err(Error::Refused(format!(
                "{} already has {}\n  help: restore to an empty folder, or give --replace, which moves those aside",
                data.display(),
                in_the_way.join(", ")
            )));
        }
        let owner = fs::metadata(data).map_err(Error::at(data))?;
        let folder = TempDir::with_prefix_in(".restoring-", data).map_err(Error::at(data))?;
        let mut parents = BTreeSet::new();
        for (name, bytes) in files {
            let path = folder.path().join(name);
            write_private(&path, bytes, &owner).map_err(Error::at(&data.join(name)))?;
            parents.extend(Path::new(name).ancestors().skip(1));
        }
        for parent in parents.into_iter().rev().map(|parent| folder.path().join(parent)) {
            give_to(&owner, &parent);
            sync(&parent)?;
        }
        Ok(Self { data, folder, in_the_way })
    }

    /// Returns the folder to which it moved what was in the way.
    pub(super) fn put_in_place(self) -> Result<Option<PathBuf>, Error> {
        let rename = |from: PathBuf, to: PathBuf| fs::rename(&from, to).map_err(Error::at(&from));
        let aside = self.data.join(format!("replaced-{}", Timestamp::now().as_millis()));
        if !self.in_the_way.is_empty() {
            DirBuilder::new().mode(0o700).create(&aside).map_err(Error::at(&aside))?;
            self.in_the_way.iter().try_for_each(|name| rename(self.data.join(name), aside.join(name)))?;
            sync(&aside)?;
        }
        let staged = fs::read_dir(self.folder.path()).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        for entry in staged.map_err(Error::at(self.folder.path()))? {
            rename(entry.path(), self.data.join(entry.file_name()))?;
        }
        sync(self.data)?;
        Ok(Some(aside).filter(|_| !self.in_the_way.is_empty()))
    }
}

fn write_private(path: &Path, bytes: &[u8], owner: &Metadata) -> io::Result<()> {
    path.parent().map_or(Ok(()), |parent| DirBuilder::new().recursive(true).mode(0o700).create(parent))?;
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    give_to(owner, path);
    file.write_all(bytes)?;
    file.sync_all()
}

/// What root restores must be readable by the user whose folder it is. For anyone else this fails, and does no harm.
fn give_to(owner: &Metadata, path: &Path) {
    _ = lchown(path, Some(owner.uid()), Some(owner.gid()));
}

fn sync(folder: &Path) -> Result<(), Error> {
    File::open(folder).and_then(|it| it.sync_all()).map_err(Error::at(folder))
}
