//! The way of running that needs no other server: a journal on disk stands in for both Kafka topics.

#[doc(hidden)]
pub mod fuzz;
mod scan;
mod segments;
mod writer;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use whorl_ingest::{Sealed, Sink, Stored, Unavailable};
use whorl_schemas::Timestamp;
use whorl_schemas::wire::{ChunkId, WireError, decode};
use whorl_service::health::Health;

use self::segments::{Offset, Segments};
pub use self::writer::read_record;
use self::writer::{Entry, Request, Writer};
use crate::checkpoint::Position;
use crate::deployment::{Deployment, KeyError};
use crate::lock;
use crate::merger::{Delivery, Feed};
use crate::ranker::{self, Ended, Ranker};
use whorl_aggregator_core::{HashKey, KeyId, Seen};

const KEY_FILE: &str = "hash-key";
const WAITING_CHUNKS: usize = 128;
const WAITING_RECORDS: usize = 128;
/// How long intake waits for room in the queue before it tells the sender to try again.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} cannot be read: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: WireError },
    #[error("{0}\n  help: to change the key, start with an empty --data folder")]
    Key(#[from] KeyError),
    #[error("{}: {cause}\n  help: restore it, or move it, `journal` and `checkpoint` away to count afresh", path.display())]
    KeyFile { path: PathBuf, cause: KeyError },
    #[error(transparent)]
    Ranker(#[from] ranker::Error),
    #[error("the journal's writer has stopped")]
    Stopped,
}

impl Error {
    fn at(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.as_ref().into(), cause }
    }
}

pub struct Journal {
    segments: Segments,
    deployment: u64,
    key: HashKey,
    anonymize: bool,
    requests: (Sender<Request>, Receiver<Request>),
}

impl Journal {
    /// Opens or begins the journal in the folder `data`, which no other process may be using.
    pub fn open(data: &Path, hash_key: Option<&str>, anonymize: bool) -> Result<Self, Error> {
        let key_file = data.join(KEY_FILE);
        if !key_file.exists() {
            create_private(data, &key_file, &Deployment::new(hash_key).encode()).map_err(Error::at(&key_file))?;
        }
        let deployment = read_deployment(&key_file)?;
        let folder = data.join("journal");
        Ok(Self {
            segments: Segments::open(&folder).map_err(Error::at(&folder))?,
            deployment: deployment.id,
            key: deployment.key(hash_key)?,
            anonymize,
            requests: crossbeam_channel::bounded(WAITING_CHUNKS),
        })
    }

    /// Fails if the folder has another key than `hash_key`. It writes nothing, so another process may be using the folder.
    pub fn check_key(data: &Path, hash_key: Option<&str>) -> Result<(), Error> {
        let Ok(deployment) = read_deployment(&data.join(KEY_FILE)) else { return Ok(()) };
        Ok(deployment.key(hash_key).map(drop)?)
    }

    pub fn sink(&self) -> impl Sink + use<> {
        JournalSink(self.requests.0.clone())
    }

    /// Replays the journal into the ranker, and then runs both until `stop`.
    pub fn run(self, mut ranker: Ranker, health: Health, stop: &CancellationToken) -> Result<(), Error> {
        let Self { mut segments, deployment, key, anonymize, requests: (_keeps_writer_alive, requests) } = self;
        loop {
            let restored = ranker.restore(|position| position.deployment == deployment);
            let (checkpoint, seen) = restored.map_or_else(Default::default, resumption);
            let (sender, entries) = crossbeam_channel::bounded(WAITING_RECORDS);
            let feed = JournalFeed {
                entries,
                deployment,
                key: key.id(),
                offset: checkpoint,
                seen: Arc::clone(&seen),
                caught_up: false,
            };
            let writer = Writer {
                segments,
                key: key.clone(),
                anonymize,
                clock: ranker.config().clock,
                health: health.clone(),
                seen,
                ranker: sender,
            };
            let (dismiss, dismissed) = crossbeam_channel::bounded(1);
            let requests = requests.clone();
            let thread = thread::Builder::new().name("journal".into());
            let writing = thread.spawn(move || writer.run(checkpoint, &requests, dismissed));
            let writing = writing.map_err(Error::at("the journal's thread"))?;
            if ranker.run(feed, stop)? == Ended::Stopped {
                return Ok(());
            }
            _ = dismiss.send(());
            segments = writing.join().map_err(|_| Error::Stopped)?;
        }
    }
}

fn resumption((position, feed_state): (Position, Vec<u8>)) -> (Offset, Arc<Mutex<Seen>>) {
    let mut seen = Seen::default();
    let ids: Vec<(Timestamp, ChunkId)> = decode(&feed_state).unwrap_or_default();
    ids.into_iter().for_each(|(time, id)| _ = seen.insert(id, time));
    (position.offsets.first().copied().unwrap_or_default(), Arc::new(Mutex::new(seen)))
}

fn read_deployment(key_file: &Path) -> Result<Deployment, Error> {
    let damaged = |cause| Error::KeyFile { path: key_file.into(), cause };
    let deployment = Deployment::decode(&fs::read(key_file).map_err(Error::at(key_file))?).map_err(damaged)?;
    // A key that was made here is stored with its id, so a changed byte shows.
    match deployment.key(None) {
        Err(KeyError::Different { .. }) => Err(damaged(WireError::Damaged.into())),
        _ => Ok(deployment),
    }
}

/// A temporary file is for its owner alone, and stays so when it is renamed.
fn create_private(folder: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

struct JournalSink(Sender<Request>);

impl Sink for JournalSink {
    fn store(&self, chunk: Sealed) -> Stored {
        let (reply, stored) = oneshot::channel();
        // A request that finds no room is dropped, and its `reply` with it.
        let _ = self.0.send_timeout((chunk.bytes, reply), PATIENCE);
        Box::pin(async { stored.await.unwrap_or_else(|_| Err(Unavailable("the journal is not keeping up".into()))) })
    }
}

struct JournalFeed {
    entries: Receiver<Entry>,
    deployment: u64,
    key: KeyId,
    offset: Offset,
    seen: Arc<Mutex<Seen>>,
    caught_up: bool,
}

impl Feed for JournalFeed {
    type Error = Error;

    fn next(&mut self, wait: Duration) -> Result<Option<Delivery>, Error> {
        match self.entries.recv_timeout(wait) {
            Ok(Entry::Record(messages, offset)) => {
                self.offset = offset;
                return Ok(Some(Delivery { messages, key: self.key }));
            }
            Ok(Entry::CaughtUp) => self.caught_up = true,
            Ok(Entry::Failed(error)) => return Err(error),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Err(Error::Stopped),
        }
        Ok(None)
    }

    fn is_caught_up(&mut self) -> bool {
        self.caught_up
    }

    fn position(&self) -> Option<Position> {
        Some(Position { deployment: self.deployment, key: self.key, offsets: vec![self.offset] })
    }

    /// The chunks' ids, which spare a start the reading of an hour's journal. Some may be of records after the position.
    fn state(&self) -> Vec<u8> {
        postcard::to_stdvec(lock(&self.seen).ids()).expect("a vector takes any bytes")
    }
}
