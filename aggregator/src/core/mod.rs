//! Slices, the window and the signals. No I/O and no clock: the same events and key give the same result, whatever
//! their order and batching.
//!
//! A [`Combiner`] adds events up to messages of slices, and a [`Window`] merges those messages.

mod activity;
mod combiner;
mod context;
mod counters;
mod digest;
mod dimension;
mod distinct;
mod dump;
mod hash;
mod keyed;
mod log;
mod message;
mod sample;
mod seen;
mod sighting;
mod sketch;
mod slice;
mod table;
mod tally;
mod window;

pub use activity::{Activity, Edge};
pub use combiner::Combiner;
pub use context::Context;
pub use counters::{Counters, Load};
pub use digest::{Digest, Digester};
pub use dimension::{ByAddress, ByJa4, ByNetwork, ByPairing, Dimension};
pub use dump::Dump;
pub use hash::{HashKey, KeyId, ValueHash};
pub use message::MessageError;
pub use sample::{SAMPLES_PER_MINUTE, Weighted, is_acted_on, network_of};
pub use seen::Seen;
pub use sighting::{Facts, LAST_MINUTE, Sighting};
pub use table::{Shed, Table};
pub use window::{MinuteRecord, Window};
