//! The window on disk, so that a restart need not replay the whole hour. It is only a cache.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use whorl_schemas::span::Minute;
use whorl_schemas::wire::{Format, WireError, decode};

use crate::record_file::{self, Reader};
use whorl_aggregator_core::{BATCH_BYTES, Dump, Holding, KeyId, MessageError, Window};

/// The first record. Messages of slices follow, then this again with the position that they have reached, and [`END`].
const HEADER: Format = Format { name: "a checkpoint", magic: *b"\xf7WCP", version: 1 };
/// For a window that lacks some keys, which an older release must not take for a whole one.
const PARTIAL_HEADER: Format = Format { version: 2, ..HEADER };
const POSITION: u8 = 1;
/// After the position, in version 2.
const HOLDING: u8 = 2;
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
    #[error("it is of another deployment, another shard or a later window")]
    Foreign,
    /// The window has been given the rest all the same.
    #[error("it has no keys")]
    NoKeys,
}

/// One that is being written, between the merges and ticks of its window.
///
/// It is not synced: one that a power cut has torn fails its checksums, and the feed is replayed.
pub(crate) struct Unfinished {
    path: PathBuf,
    dump: Dump,
    out: Out,
}

/// Keeps its first error for the end.
struct Out(io::Result<BufWriter<File>>);

impl Unfinished {
    pub(crate) fn begin(path: &Path, window: &Window, position: &Position) -> Self {
        let mut out = Out(File::create(path.with_extension("unfinished")).map(BufWriter::new));
        out.write(&header(window, position, &[]));
        Self { path: path.into(), dump: Dump::new(position.key), out }
    }

    /// Writes a small part, and says whether it is time to finish.
    pub(crate) fn step(&mut self, window: &Window) -> bool {
        self.dump.step(window, |message| self.out.write(&message))
    }

    /// Takes the messages that the window has merged meanwhile.
    pub(crate) fn follow(&mut self, window: &Window, messages: &[Vec<u8>]) {
        messages.iter().for_each(|message| self.dump.follow(window, message, |message| self.out.write(&message)));
    }

    /// Returns the last step, for another thread: replacing a large file can take seconds.
    pub(crate) fn finish(
        self,
        window: &Window,
        position: &Position,
        feed_state: &[u8],
    ) -> impl FnOnce() -> io::Result<()> + use<> {
        let Self { path, dump, mut out } = self;
        dump.finish(window, |message| out.write(&message));
        out.write(&header(window, position, feed_state));
        out.write(END);
        move || {
            let unfinished = path.with_extension("unfinished");
            let renamed = out.0.and_then(|mut file| file.flush()).and_then(|()| fs::rename(&unfinished, path));
            renamed.inspect_err(|_| drop(fs::remove_file(&unfinished)))
        }
    }
}

impl Out {
    fn write(&mut self, record: &[u8]) {
        if let Ok(Err(error)) = self.0.as_mut().map(|file| record_file::write(file, record)) {
            self.0 = Err(error);
        }
    }
}

fn header(window: &Window, position: &Position, feed_state: &[u8]) -> Vec<u8> {
    let partial = Some(window.holding()).filter(|holding| *holding != Holding::Everything);
    let mut header = if partial.is_some() { PARTIAL_HEADER.begin() } else { HEADER.begin() };
    header.push(POSITION, &(position, window.span().oldest, feed_state));
    partial.iter().for_each(|holding| header.push(HOLDING, holding));
    header.finish()
}

/// Fills an empty window. After an error the window may hold a part of the checkpoint, and must be thrown away.
pub(crate) fn load(
    path: &Path,
    window: &mut Window,
    fits: impl Fn(&Position) -> bool,
) -> Result<(Position, Vec<u8>), Error> {
    let mut reader = Reader::open(path)?;
    let mut next = || reader.next()?.ok_or(Error::Wire(WireError::Damaged));
    let start = window.span().oldest;
    let wanted = window.holding();
    let check = |bytes: &[u8]| {
        let header = Header::read(bytes)?;
        // A hub keeps its samples and refusals when it is given rankers, and its refusals when it does without again.
        let is_hubs = |holding| !matches!(holding, Holding::Shard(..));
        let is_ours = header.holding == wanted || is_hubs(header.holding) && is_hubs(wanted);
        if is_ours && header.oldest <= start && fits(&header.position) { Ok(header) } else { Err(Error::Foreign) }
    };
    let mut header = check(&next()?)?;
    let mut batch = Vec::new();
    let mut bytes = 0;
    loop {
        let record = next()?;
        let is_end = record == END;
        if record.starts_with(&HEADER.magic) {
            header = check(&record)?;
        } else if !is_end {
            bytes += record.len();
            batch.push(record);
        }
        if is_end || bytes >= BATCH_BYTES {
            window.merge_all(&batch, header.position.key).errors.pop().map_or(Ok(()), Err)?;
            batch.clear();
            bytes = 0;
        }
        if is_end {
            let lacks_keys = header.holding == Holding::NoKeys && wanted != Holding::NoKeys;
            return if lacks_keys { Err(Error::NoKeys) } else { Ok((header.position, header.feed_state)) };
        }
    }
}

struct Header {
    position: Position,
    oldest: Minute,
    feed_state: Vec<u8>,
    holding: Holding,
}

impl Header {
    fn read(bytes: &[u8]) -> Result<Self, WireError> {
        let mut records = PARTIAL_HEADER.open(bytes)?;
        let Some((POSITION, record)) = records.next().transpose()? else { return Err(WireError::Damaged) };
        let (position, oldest, feed_state): (Position, Minute, &[u8]) = decode(record)?;
        let holding = match records.next().transpose()? {
            Some((HOLDING, record)) => decode(record)?,
            _ => Holding::Everything,
        };
        Ok(Self { position, oldest, feed_state: feed_state.into(), holding })
    }
}

#[cfg(test)]
mod tests {
    use whorl_aggregator_core::HashKey;
    use whorl_schemas::Timestamp;
    use whorl_schemas::span::Span;

    use super::*;

    #[test]
    fn a_checkpoint_with_any_flipped_bit_is_refused_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("checkpoint");
        let window = || Window::new(Span::at(Timestamp::default()), false);
        let position = Position { deployment: 1, key: HashKey::new("key").id(), offsets: vec![(2, 3)] };
        Unfinished::begin(&path, &window(), &position).finish(&window(), &position, b"state")().unwrap();
        assert_eq!(load(&path, &mut window(), |_| true).unwrap().0, position);
        let whole = fs::read(&path).unwrap();
        for bit in 0..8 * whole.len() {
            let mut bytes = whole.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            fs::write(&path, bytes).unwrap();
            assert!(load(&path, &mut window(), |_| true).is_err(), "bit {bit}");
        }
    }
}
