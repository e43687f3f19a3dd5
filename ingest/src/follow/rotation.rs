//! Keeps track of a log and of the files that rotation makes of it.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::tail::{Cursor, HEAD_BYTES, Tail, checksum, head};
use crate::unpack::is_packed;
use crate::{Block, Reading, unpack};

/// A writer goes on with a renamed file until it is told, so that stays open for a few more rotations.
const MAX_OLD_FILES: usize = 4;
const MAX_KNOWN_FILES: usize = 16;
/// After this long, a rotated file's last line is taken to be whole.
const SETTLING_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    live: Option<Cursor>,
    old: Vec<Cursor>,
    /// When the newest rotated file that is accounted for was last written.
    rotated_until: SystemTime,
    /// Hashes of the starts of the last such files.
    known: Vec<String>,
}

pub(super) struct Log {
    path: PathBuf,
    reading: Reading,
    /// `None` while there is no file of that name.
    live: Option<Tail>,
    old: Vec<Tail>,
    rotated_until: SystemTime,
    known: Vec<String>,
}

impl Log {
    /// With no position, it starts at the file's start and leaves earlier rotations alone.
    pub(super) fn open(path: &Path, position: Option<&Position>, reading: &Reading) -> io::Result<Self> {
        let rotated_until = position.map_or(SystemTime::UNIX_EPOCH, |position| position.rotated_until);
        let known = position.map(|position| position.known.clone()).unwrap_or_default();
        let mut log =
            Self { known, path: path.into(), reading: reading.clone(), live: None, old: Vec::new(), rotated_until };
        let Some(position) = position else {
            for (time, path) in log.rotations()? {
                log.rotated_until = time;
                log.remember(&File::open(path).and_then(|file| plain_head(&file)).unwrap_or_default());
            }
            log.open_live(None)?;
            return Ok(log);
        };
        for cursor in &position.old {
            log.old.extend(log.find_rotated(cursor)?);
        }
        if let Some((cursor, file)) = position.live.as_ref().zip(open_if_there(path)?) {
            log.live = Tail::resume(file, cursor, reading)?;
        }
        match position.live.as_ref().filter(|_| log.live.is_none()) {
            Some(cursor) => log.go_on_from(cursor)?,
            None => log.open_missed()?,
        }
        Ok(log)
    }

    pub(super) fn position(&self) -> Position {
        Position {
            live: self.live.as_ref().map(|tail| tail.cursor.clone()),
            old: self.old.iter().map(|tail| tail.cursor.clone()).collect(),
            rotated_until: self.rotated_until,
            known: self.known.clone(),
        }
    }

    /// Some of what is new, oldest first.
    pub(super) fn read(&mut self) -> io::Result<Vec<Block>> {
        self.notice_renaming()?;
        // With nothing read there is no checksum, and so no other way to notice a truncation.
        if self.live.as_ref().is_some_and(|live| live.cursor.offset == 0) {
            self.open_missed()?;
        }
        for index in (0..self.old.len()).rev() {
            let tail = &self.old[index];
            let is_surplus = index + MAX_OLD_FILES < self.old.len();
            let metadata = tail.file.metadata()?;
            let is_read = tail.cursor.offset >= metadata.len() && tail.has_been_still_for(SETTLING_TIME)?;
            if is_read && (is_surplus || metadata.nlink() == 0) {
                self.rotated_until = self.rotated_until.max(self.last_written(&metadata)?);
                let start = head(&self.old.remove(index).file)?;
                self.remember(&start);
            }
        }
        for index in 0..self.old.len() {
            let tail = &mut self.old[index];
            match tail.read(tail.has_been_still_for(SETTLING_TIME)?)? {
                Some(blocks) if blocks.is_empty() => {}
                Some(blocks) => return Ok(blocks),
                // A newer copy has been written over it.
                None => {
                    self.old.remove(index);
                    break;
                }
            }
        }
        let Some(live) = &mut self.live else { return Ok(Vec::new()) };
        let Some(blocks) = live.read(false)? else {
            let cursor = live.cursor.clone();
            self.live = None;
            return self.go_on_from(&cursor).map(|()| Vec::new());
        };
        Ok(blocks)
    }

    /// A deleted file may be a temporary one of our own, whose time says nothing about the log.
    fn last_written(&self, metadata: &fs::Metadata) -> io::Result<SystemTime> {
        if metadata.nlink() == 0 { Ok(self.rotated_until) } else { metadata.modified() }
    }

    fn notice_renaming(&mut self) -> io::Result<()> {
        let Some(file) = open_if_there(&self.path)? else { return Ok(()) };
        let inode = file.metadata()?.ino();
        if self.live.as_ref().is_none_or(|live| live.cursor.inode != inode) {
            let header = self.live.as_ref().and_then(|live| live.cursor.resume_point.header.clone());
            self.old.extend(self.live.take());
            self.open_live(header)?;
            self.open_missed()?;
        }
        Ok(())
    }

    /// The file that the cursor was in has been truncated or replaced.
    fn go_on_from(&mut self, cursor: &Cursor) -> io::Result<()> {
        match self.find_rotated(cursor)? {
            Some(rest) => self.old.push(rest),
            None if cursor.offset == 0 => {}
            None => tracing::warn!(
                "{} was truncated or replaced, and no rotated copy is beside it: any lines after line {} are lost",
                self.path.display(),
                cursor.resume_point.lines
            ),
        }
        self.open_live(cursor.resume_point.header.clone())?;
        self.open_missed()
    }

    fn open_live(&mut self, header: Option<String>) -> io::Result<()> {
        let Some(file) = open_if_there(&self.path)? else { return Ok(()) };
        let start = head(&file)?;
        if is_packed(&start) || whorl_capture::is_capture(&start) {
            return Err(io::Error::other(
                "a capture, or a compressed or UTF-16 file, cannot be followed; ship it without --follow",
            ));
        }
        self.live = Some(Tail::from_start(file, header, &self.reading)?);
        Ok(())
    }

    /// Looks among the newest rotations, and unpacks those that it must.
    fn find_rotated(&self, cursor: &Cursor) -> io::Result<Option<Tail>> {
        let mut packed = Vec::new();
        for (_, path) in self.rotations()?.iter().rev() {
            let Some(file) = open_if_there(path)? else { continue };
            if is_packed(&head(&file)?) {
                packed.extend((packed.len() < MAX_OLD_FILES).then_some(file));
            } else if let Some(tail) = Tail::resume(file, cursor, &self.reading)? {
                return Ok(Some(tail));
            }
        }
        for file in packed.into_iter().filter(|_| cursor.offset > 0) {
            if let Some(tail) = Tail::resume(plain(file)?, cursor, &self.reading)? {
                return Ok(Some(tail));
            }
        }
        Ok(None)
    }

    /// Takes up the files that were both made and rotated since the last look.
    fn open_missed(&mut self) -> io::Result<()> {
        let since = self.rotated_until;
        for (time, path) in self.rotations()?.into_iter().filter(|(time, _)| *time > since) {
            self.rotated_until = time;
            let Some(file) = open_if_there(&path)? else { continue };
            let inode = file.metadata()?.ino();
            let start = plain_head(&file)?;
            let mut is_new = self.remember(&start);
            for tail in self.old.iter().chain(&self.live) {
                is_new &= tail.cursor.inode != inode && !head(&tail.file)?.starts_with(&start);
            }
            if is_new {
                let header = self.old.last().and_then(|tail| tail.cursor.resume_point.header.clone());
                self.old.push(Tail::from_start(plain(file)?, header, &self.reading)?);
            }
        }
        Ok(())
    }

    /// Notes how a rotated file starts, and says whether that is news. Compressing it makes it look new otherwise.
    fn remember(&mut self, start: &[u8]) -> bool {
        let start = checksum(start);
        let is_new = !self.known.contains(&start);
        self.known.extend(is_new.then_some(start));
        self.known.drain(..self.known.len().saturating_sub(MAX_KNOWN_FILES));
        is_new
    }

    /// Oldest first.
    fn rotations(&self) -> io::Result<Vec<(SystemTime, PathBuf)>> {
        let paths = fs::read_dir(self.path.parent().unwrap_or(Path::new("/")))?.flatten().map(|entry| entry.path());
        let dated = |path: PathBuf| Some((fs::metadata(&path).ok().filter(|it| it.is_file())?.modified().ok()?, path));
        let mut rotations: Vec<_> = paths.filter(|path| is_rotation_of(path, &self.path)).filter_map(dated).collect();
        rotations.sort();
        Ok(rotations)
    }
}

/// `access.log` becomes `access.log.1`, `access.log-20260101.gz` or `access-2026-01-01T12-00-00.log`. `access-2.log`
/// is another log.
pub fn is_rotation_of(path: &Path, log: &Path) -> bool {
    let digits_after = |start: Option<&std::ffi::OsStr>| {
        let rest = path.file_name()?.as_encoded_bytes().strip_prefix(start?.as_encoded_bytes())?;
        let [b'.' | b'-' | b'_', rest @ ..] = rest else { return None };
        rest.first()?.is_ascii_digit().then(|| rest.iter().filter(|byte| byte.is_ascii_digit()).count())
    };
    path.parent() == log.parent()
        && (digits_after(log.file_name()).is_some() || digits_after(log.file_stem()) >= Some(8))
}

/// The file itself, or a temporary one with its text. One that is still being compressed gives what it has.
fn plain(mut file: File) -> io::Result<File> {
    if is_packed(&head(&file)?) {
        let packed = std::mem::replace(&mut file, tempfile::tempfile()?);
        let _ = unpack(packed).and_then(|mut text| io::copy(&mut text, &mut file));
    }
    Ok(file)
}

fn plain_head(mut file: &File) -> io::Result<Vec<u8>> {
    let mut start = head(file)?;
    if is_packed(&start) {
        start.clear();
        let _ = unpack(file).and_then(|text| text.take(HEAD_BYTES).read_to_end(&mut start));
        file.rewind()?;
    }
    Ok(start)
}

fn open_if_there(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}
