//! Adds events up to signals. Internal: not a stable API. It does no I/O and reads no clock, so the same events and key
//! give the same result, whatever their order and batching. Depends on `whorl-schemas`, `whorl-agents`, `whorl-index`
//! and `whorl-snapshot`, none of which can reach Kafka or ClickHouse.
//!
//! - In the services, each [`Combiner`] adds events up to messages of slices, a [`Window`] merges those messages, and
//!   each tick's [`Step`] makes a [`Generation`].
//! - With several rankers, each has a window for each of its shards, and a hub joins their [`ShardStep`]s into one step.
//! - For logs that end, each thread's [`BatchWriter`] adds events to one [`Batch`], which makes a single snapshot.

#![forbid(unsafe_code)]

mod activity;
mod batch;
mod busiest;
mod combiner;
mod context;
mod counters;
mod digest;
mod dimension;
mod distinct;
mod dump;
mod generation;
mod habits;
mod hash;
mod keyed;
mod keys;
mod log;
mod message;
mod named;
mod refusals;
mod rise;
mod sample;
mod seen;
mod shard_step;
mod sharding;
mod sighting;
mod sketch;
mod slice;
mod stripe;
mod survey;
mod table;
mod tally;
mod unsaved;
mod window;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use activity::{Activity, Edge};
pub use batch::{Batch, BatchWriter};
pub use combiner::{Combiner, Drained};
pub use context::Context;
pub use counters::{Counters, Load};
pub use digest::{Digest, Digester};
pub use dimension::{ByAddress, ByJa4, ByNetwork, ByPairing, Dimension};
pub use dump::Dump;
pub use generation::{Generation, Sign, Step};
pub use hash::{HashKey, KeyId, ValueHash};
pub use message::{MessageError, is_made_with, shard_count_in};
pub use named::{NamedBatch, NamedWriter};
pub use refusals::Refusals;
pub use rise::{Rise, Split, Sum, gaps};
pub use sample::{SAMPLES_PER_MINUTE, Weighted, is_acted_on, network_of};
pub use seen::Seen;
pub use shard_step::ShardStep;
pub use sharding::{Holding, Sharding};
pub use sighting::{Facts, LAST_MINUTE, Sighting};
pub use survey::Survey;
pub use table::{Shed, Table};
pub use unsaved::{MinuteRecord, Traffic};
pub use window::{BATCH_BYTES, LeftOut, Window};

/// A thread that panics ends the whole run, so a poisoned lock needs no handling of its own.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
