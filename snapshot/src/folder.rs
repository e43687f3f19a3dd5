//! A folder of snapshots: whole ones, and files of changes after them, each named for its generation.

use std::fs::{self, File};
use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};

use whorl_atomic_file::{finish, remove_abandoned, unfinished_in, write_atomically};

use crate::part::Part;
use crate::snapshot::{corrects, must_be_newer};
use crate::{Error, Snapshot, container};

const WHOLE: &str = "whorl";
const CHANGES: &str = "changes";
/// Past this many files of changes, or twice the whole's bytes in them, they give way to a whole file. That adds a half
/// to what they cost to write, and bounds the folder and a reader's start.
const MAX_CHANGES: usize = 100;
/// The newest, and one to fall back on.
const WHOLES: usize = 2;

/// A folder that holds the newest generation.
#[derive(Clone, Debug)]
pub struct Folder(PathBuf);

pub(crate) struct Listed {
    pub(crate) generation: u64,
    is_whole: bool,
    pub(crate) path: PathBuf,
}

impl Folder {
    /// Names the folder; it need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Its whole snapshots, newest first.
    pub fn files(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        Ok(self.listing()?.into_iter().filter(|it| it.is_whole).map(|it| (it.generation, it.path)).collect())
    }

    /// The last generation that it has any file of.
    pub fn last_generation(&self) -> Option<u64> {
        self.listing().ok()?.first().map(|file| file.generation)
    }

    /// Newest first.
    pub(crate) fn listing(&self) -> io::Result<Vec<Listed>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            if let Some((name, kind @ (WHOLE | CHANGES))) = entry.file_name().to_str().and_then(|it| it.split_once('.'))
                && let Ok(generation) = name.parse()
            {
                files.push(Listed { generation, is_whole: kind == WHOLE, path: entry.path() });
            }
        }
        files.sort_unstable_by_key(|file| std::cmp::Reverse((file.generation, file.is_whole)));
        Ok(files)
    }

    /// The newest valid snapshot. `refused` hears of each newer file.
    pub fn open_newest(&self, mut refused: impl FnMut(&Path, &Error)) -> Result<Snapshot, Error> {
        let mut first_error = None;
        let newest = Self::assemble(&self.listing()?, None, |path, error| {
            refused(path, &error);
            first_error.get_or_insert(error);
        });
        newest.ok_or(first_error.unwrap_or(Error::NoSnapshot))
    }

    /// The newest whole one among `files`, or else `current`, with the changes that follow it. `None` unless that is
    /// newer than `current`.
    pub(crate) fn assemble(
        files: &[Listed],
        current: Option<&Snapshot>,
        mut refused: impl FnMut(&Path, Error),
    ) -> Option<Snapshot> {
        let open = |file: &Listed| Part::map(&File::open(&file.path)?);
        // A whole file of the generation in use lets go of the changes that made that one.
        let oldest = current.map(|current| current.generation().saturating_add(current.is_whole().into()));
        let mut newest =
            files.iter().filter(|file| file.is_whole && Some(file.generation) >= oldest).find_map(|file| {
                let whole = open(file).and_then(|part| match Some(part.generation()) >= oldest {
                    true => Ok(part),
                    false => must_be_newer(part.generation(), current).map(|()| part),
                });
                whole.and_then(Snapshot::of_part).map_err(|error| refused(&file.path, error)).ok()
            });
        let since = newest.as_ref().or(current).map(Snapshot::generation);
        for file in files.iter().rev().filter(|file| !file.is_whole && Some(file.generation) > since) {
            let applied = open(file).and_then(|part| {
                part.must_follow(newest.as_ref().or(current))?;
                newest = newest.take().or_else(|| current.map(Snapshot::copy));
                newest.as_mut().map_or(Ok(()), |newest| newest.extend(&part))
            });
            if let Err(error) = applied {
                refused(&file.path, error);
                break;
            }
        }
        newest.iter_mut().for_each(Snapshot::rank);
        newest.filter(|newest| must_be_newer(newest.generation(), current).is_ok())
    }

    /// Adds a snapshot as one whole file.
    pub fn save(&self, snapshot: &Snapshot) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        let mut file = unfinished_in(&self.0)?;
        snapshot.write(&mut file, None)?;
        finish(file, &self.file_of(snapshot.generation(), WHOLE))
    }

    /// Adds changes that this process made, to the generation that the folder has.
    pub fn save_changes(&self, changes: &Part) -> io::Result<()> {
        write_atomically(&self.file_of(changes.generation(), CHANGES), changes.bytes())
    }

    /// Adds files from elsewhere, which come one after the other: a whole snapshot, or changes to `current`. Each must
    /// be valid and newer, and pass `vouch`, which otherwise says why not. `current` is kept equal to the folder's newest.
    pub fn receive(
        &self,
        files: impl Read,
        current: &mut Option<Snapshot>,
        vouch: impl Fn(&[u8], Option<&[u8]>) -> Result<(), &'static str>,
    ) -> Result<(), Error> {
        fs::create_dir_all(&self.0)?;
        let mut files = io::BufReader::with_capacity(1 << 20, files);
        loop {
            let mut file = unfinished_in(&self.0)?;
            let mut head = Vec::new();
            files.by_ref().take(container::HEADER_BYTES as u64).read_to_end(&mut head)?;
            let rest = container::length(&head).unwrap_or(0).saturating_sub(head.len() as u64);
            file.write_all(&head)?;
            io::copy(&mut files.by_ref().take(rest), &mut file)?;
            let part = Part::map(file.as_file())?;
            let (message, signature) = container::signed(part.bytes());
            vouch(message, signature).map_err(Error::Untrusted)?;
            must_be_newer(part.generation(), current.as_ref())?;
            match (part.since(), current.as_mut()) {
                (Some(_), Some(current)) => {
                    part.must_follow(Some(current))?;
                    finish(file, &self.file_of(part.generation(), CHANGES))?;
                    current.extend(&part)?;
                    current.rank();
                }
                _ => {
                    let whole = Snapshot::of_part(part)?;
                    finish(file, &self.file_of(whole.generation(), WHOLE))?;
                    for ahead in self.listing()?.iter().filter(|it| corrects(whole.generation(), it.generation)) {
                        fs::remove_file(&ahead.path)?;
                    }
                    *current = Some(whole);
                }
            }
            if files.fill_buf()?.is_empty() {
                return Ok(());
            }
        }
    }

    /// Deletes what `newest` does not need, after saving it whole if its changes have piled up. Says whether they had.
    pub fn tidy(&self, newest: &Snapshot) -> io::Result<bool> {
        let files = self.listing()?;
        let changes = files.iter().filter(|it| it.generation <= newest.generation()).take_while(|it| !it.is_whole);
        let bytes: u64 = changes.clone().filter_map(|it| fs::metadata(&it.path).ok()).map(|it| it.len()).sum();
        let piled_up = changes.count() >= MAX_CHANGES || bytes > 2 * newest.file_bytes() as u64;
        if piled_up {
            self.save(newest)?;
        }
        self.prune(newest.generation(), WHOLES).map(|()| piled_up)
    }

    /// Up to the generation `newest`, deletes all but the last `keep` whole files and the changes after those. Readers
    /// that have mapped a file keep it.
    pub fn prune(&self, newest: u64, keep: usize) -> io::Result<()> {
        let mut wholes = 0;
        for file in self.listing()?.into_iter().filter(|file| file.generation <= newest) {
            wholes += usize::from(file.is_whole);
            if wholes > if file.is_whole { keep } else { 0 } {
                fs::remove_file(file.path)?;
            }
        }
        remove_abandoned(&self.0)
    }

    fn file_of(&self, generation: u64, kind: &str) -> PathBuf {
        self.0.join(format!("{generation:016}.{kind}"))
    }
}
