//! Keeps track of a log and of the files that rotation makes of it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::files::{open_if_there, plain, plain_head};
use super::names::Names;
use super::tail::{Cursor, Tail, checksum, head};
use crate::unpack::is_packed;
use crate::{Block, Reading};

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
    /// `None` in the checkpoint of a release that did not look beside a link's target.
    #[serde(default)]
    names: Option<Names>,
}

pub(super) struct Log {
    path: PathBuf,
    names: Names,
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
        let mut names = position.and_then(|position| position.names.clone()).unwrap_or_default();
        names.update(path);
        let mut log = Self {
            known,
            names,
            path: path.into(),
            reading: reading.clone(),
            live: None,
            old: Vec::new(),
            rotated_until,
        };
        // A checkpoint without names knows no rotation beside a link's target, although their lines were sent.
        if position.is_none_or(|position| position.names.is_none() && path.is_symlink()) {
            for (time, path) in log.rotations()? {
                log.rotated_until = log.rotated_until.max(time);
                log.remember(&File::open(path).and_then(|file| plain_head(&file)).unwrap_or_default());
            }
        }
        let Some(position) = position else {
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
            names: Some(self.names.clone()),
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
        self.names.update(&self.path);
        // A link may be pointed back at a file that has been read.
        let identity = |file: &File| file.metadata().map(|it| (it.dev(), it.ino())).ok();
        if let Some(index) = self.old.iter().position(|tail| identity(&tail.file) == identity(&file)) {
            self.live = Some(self.old.remove(index));
            return Ok(());
        }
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
        // The link may have come back to it.
        let link = self.path.is_symlink().then(|| self.path.clone());
        for path in self.rotations()?.into_iter().rev().map(|(_, path)| path).chain(link) {
            let Some(file) = open_if_there(&path)? else { continue };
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

    fn rotations(&self) -> io::Result<Vec<(SystemTime, PathBuf)>> {
        self.names.rotations(&self.path)
    }
}
