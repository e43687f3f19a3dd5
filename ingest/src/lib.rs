//! Turns logs and HTTP requests into events, and hands them on. Internal: not a stable API.
//! Depends on `whorl-schemas`, `whorl-service`, `whorl-atomic-file`, `whorl-capture`, `whorl-networks` and `whorl-client`.
//!
//! Bytes are [`unpack`]ed, cut into [`Block`]s of whole records, which any thread can decode, and decoded to events.
//! Over [`http`], the events are then cut into chunks for a [`Sink`].

#![forbid(unsafe_code)]

mod address;
mod blocks;
mod captures;
mod chunker;
mod client;
mod coverage;
mod cutter;
mod decode;
mod evidence;
mod extras;
mod fields;
mod fingerprint;
mod flatten;
mod follow;
mod formats;
pub mod http;
mod json;
pub mod kafka;
mod plan;
mod reading;
mod report;
mod request;
mod scan;
mod search;
mod ship;
mod sink;
mod table;
mod text;
mod time;
mod turns;
mod unpack;
mod value;
mod warnings;

pub use blocks::{Block, Blocks, Detail, MAX_RECORD_BYTES, Pace};
pub use captures::{open_capture, unpack_log_or_capture};
pub use chunker::Chunker;
pub use extras::Extras;
pub use follow::{FollowError, Follower, is_rotation_of};
pub use reading::{BadOption, ReadOptions, Reading};
pub use report::{Report, Skip, admit, admit_skew};
pub use ship::Shipper;
pub use sink::{Sealed, Sink, Stored, Unavailable};
pub use time::DateOrder;
pub use unpack::unpack;
