use futures_util::future::BoxFuture;
use whorl_schemas::wire::{ChunkId, SkipCounts};

/// An encoded chunk, with what its sender needs to know of it.
#[derive(Debug)]
pub struct Sealed {
    pub id: Option<ChunkId>,
    pub bytes: Vec<u8>,
    pub accepted: u64,
    pub skipped: SkipCounts,
}

/// Where intake puts its chunks: Kafka, or the journal.
pub trait Sink: Send + Sync {
    /// Starts to store a chunk, and may block while there is no room for it. The future ends when it is durable.
    fn store(&self, chunk: Sealed) -> Stored;
}

pub type Stored = BoxFuture<'static, Result<(), Unavailable>>;

/// The fault is ours, and the sender should try again. The chunk may have been stored all the same.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);
