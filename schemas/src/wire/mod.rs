//! Whorl's binary messages. Internal: the bytes are stable (see `docs/formats.md`), the Rust names are not.

mod chunk;
mod event;
mod frame;
mod skip;

pub use chunk::{CHUNK, CHUNK_INPUT_FORMAT, CHUNK_MEDIA_TYPE, Chunk, ChunkId, ChunkWriter, MAX_POSTED_CHUNK_BYTES};
pub use event::{WireEvent, decode_with_event};
pub use frame::{Format, Message, Records, WireError, decode};
pub use skip::{Reason, SKIPPED_HEADER, SkipCounts};
