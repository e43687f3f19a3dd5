//! Where the lines go: a file that may be rotated, or standard output. Another process may be writing there too.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

/// It holds addresses and queries.
const MODE: u32 = 0o640;
/// A pipe takes this much in one piece.
const PIPE_BYTES: usize = 4096;
/// logrotate makes the new file just after it has renamed the old one, and sets aside any that it finds there.
const ROTATION_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Output {
    /// `None` for standard output.
    path: Option<PathBuf>,
    file: File,
    /// Whether it ends in the middle of a line, as after a full disk.
    is_torn: bool,
    /// Whether the file at `path` is another, which could not be opened.
    is_stale: bool,
}

pub(super) struct Lost {
    pub(super) lines: usize,
    pub(super) error: io::Error,
}

impl Output {
    pub(super) fn open(path: Option<PathBuf>) -> io::Result<Self> {
        let file = match &path {
            Some(path) => OpenOptions::new().append(true).create(true).mode(MODE).open(path)?,
            None => io::stdout().as_fd().try_clone_to_owned()?.into(),
        };
        // A predecessor's write may be under way, which a second look sees the end of.
        let is_torn = path.as_deref().is_some_and(|path| {
            unfinished_length(path).is_some_and(|length| {
                thread::sleep(ROTATION_PAUSE);
                unfinished_length(path) == Some(length)
            })
        });
        Ok(Self { path, file, is_torn, is_stale: false })
    }

    /// Each system call appends whole lines, so those of two processes do not mix.
    pub(super) fn write(&mut self, mut lines: &[u8]) -> Result<(), Lost> {
        self.follow_rotation();
        if lines.is_empty() {
            return Ok(());
        }
        let lost = |lines: &[u8], error| Lost { lines: memchr::memchr_iter(b'\n', lines).count(), error };
        let metadata = self.file.metadata().map_err(|error| lost(lines, error))?;
        if self.is_stale && metadata.nlink() == 0 {
            return Err(lost(lines, io::Error::other("it is deleted, and no new one can be opened")));
        }
        if self.is_torn && !(metadata.is_file() && metadata.len() == 0) {
            self.file.write_all(b"\n").map_err(|error| lost(lines, error))?;
        }
        self.is_torn = false;
        while !lines.is_empty() {
            match self.file.write(if metadata.is_file() { lines } else { piece_for_pipe(lines) }) {
                Ok(0) => return Err(lost(lines, io::ErrorKind::WriteZero.into())),
                Ok(length) => {
                    self.is_torn = lines[length - 1] != b'\n';
                    lines = &lines[length..];
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                // Whoever shares standard output may have made it non-blocking.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => thread::sleep(Duration::from_millis(1)),
                Err(error) => return Err(lost(lines, error)),
            }
        }
        Ok(())
    }

    /// A file that is truncated needs nothing, since every write appends.
    fn follow_rotation(&mut self) {
        let Some(path) = &self.path else { return };
        let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
        match fs::metadata(path).map(identity) {
            Ok(found) if self.file.metadata().map(identity).is_ok_and(|open| open == found) => return,
            Err(_) if !self.is_stale => thread::sleep(ROTATION_PAUSE),
            _ => {}
        }
        match Self::open(Some(path.clone())) {
            Ok(output) => *self = output,
            Err(error) if !self.is_stale => {
                tracing::warn!(
                    "the access log goes on in its old file, until {} can be opened: {error}",
                    path.display()
                );
                self.is_stale = true;
            }
            Err(_) => {}
        }
    }
}

/// The length of a file that ends in the middle of a line.
fn unfinished_length(path: &Path) -> Option<u64> {
    let length = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
    let mut last = [0];
    File::open(path).ok()?.read_exact_at(&mut last, length.checked_sub(1)?).ok()?;
    (last != *b"\n").then_some(length)
}

/// As many lines as fit, or else one.
fn piece_for_pipe(lines: &[u8]) -> &[u8] {
    let fitting = memchr::memrchr(b'\n', &lines[..lines.len().min(PIPE_BYTES)]);
    fitting.or_else(|| memchr::memchr(b'\n', lines)).map_or(lines, |end| &lines[..=end])
}
