//! Writes a file so that nobody sees a part of it, even after a crash. Internal: not a stable API. Depends on no other
//! Whorl crate.

#![forbid(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

const UNFINISHED_PREFIX: &str = ".unfinished-";
/// An unfinished file that nothing has touched for this long was left by a writer that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

/// Writes a new file, syncs it and renames it to `path`, so that nobody sees a part of it.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = unfinished_in(folder_of(path))?;
    file.write_all(bytes)?;
    finish(file, path)
}

/// A new file to write, and then to [`finish`]. It is deleted if it is dropped first.
pub fn unfinished_in(folder: &Path) -> io::Result<NamedTempFile> {
    // Made as any other file is, not for the owner alone: a proxy that runs as another user reads it.
    tempfile::Builder::new().prefix(UNFINISHED_PREFIX).make_in(folder, |path| File::create_new(path))
}

/// Syncs the file and renames it to `path`.
pub fn finish(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder_of(path))?.sync_all()
}

/// Deletes the unfinished files of writers that died.
pub fn remove_abandoned(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(UNFINISHED_PREFIX)
            && entry.metadata()?.modified()?.elapsed().is_ok_and(|idle| idle > ABANDONED_AFTER)
        {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
