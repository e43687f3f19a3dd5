//! The window on disk, so that a restart need not replay the whole hour. It is only a cache.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use whorl_schemas::span::Minute;
use whorl_schemas::wire::{Format, WireError, decode};

use crate::core::{KeyId, MessageError, Window};
use crate::record_file::{self, Next, Reader};

/// The first record. Messages of slices follow, and last comes [`END`].
const HEADER: Format = Format { name: "a checkpoint", magic: *b"\xf7WCP", version: 1 };
const POSITION: u8 = 1;
const END: &[u8] = b"end";

/// How far a feed has been read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(crate) deployment: u64,
    pub(crate) key: KeyId,
    /// The next offset of each Kafka partition, or of the journal's current segment.
    pub(crate) offsets: Vec<(u64, u64)>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Wire(#[from] WireError),
    #[error(transparent)]
    Message(#[from] MessageError),
    #[error("it is of another deployment, or of a later window")]
    Foreign,
}

/// It is not synced: one that a power cut has torn fails its checksums, and the feed is replayed.
pub(crate) fn save(path: &Path, window: &Window, position: &Position, notes: &[u8]) -> io::Result<()> {
    let unfinished = path.with_extension("unfinished");
    let write = || {
        let mut file = BufWriter::new(File::create(&unfinished)?);
        let mut header = HEADER.begin();
        header.push(POSITION, &(position, window.span().oldest, notes));
        let mut written = record_file::write(&mut file, &header.finish());
        window.dump(position.key, |message| {
            if written.is_ok() {
                written = record_file::write(&mut file, &message);
            }
        });
        written?;
        record_file::write(&mut file, END)?;
        file.flush()?;
        fs::rename(&unfinished, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&unfinished)))
}

/// Fills an empty window. After an error the window may hold a part of the checkpoint, and must be thrown away.
pub(crate) fn load(
    path: &Path,
    window: &mut Window,
    fits: impl FnOnce(&Position) -> bool,
) -> Result<(Position, Vec<u8>), Error> {
    let mut reader = Reader::open(path)?;
    let mut next = || match reader.next()? {
        Next::Record(record) => Ok(record),
        Next::Damaged | Next::End => Err(Error::Wire(WireError::Damaged)),
    };
    let header = next()?;
    let Some((POSITION, record)) = HEADER.open(&header)?.next().transpose()? else {
        return Err(WireError::Damaged.into());
    };
    let (position, oldest, notes): (Position, Minute, &[u8]) = decode(record)?;
    if oldest > window.span().oldest || !fits(&position) {
        return Err(Error::Foreign);
    }
    loop {
        let message = next()?;
        if message == END {
            return Ok((position, notes.into()));
        }
        window.merge(&message, position.key)?;
    }
}
