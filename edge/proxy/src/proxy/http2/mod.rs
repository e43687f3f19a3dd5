//! HTTP/2 to clients, on the `h2` crate.

mod floods;
pub(super) mod fuzz;
mod paths;
mod server;
mod socket;
mod stream;

pub(super) use self::floods::{Floods, Kind, MAX_STREAMS};
pub(super) use self::server::{CONNECTION_WINDOW_BYTES, LINGER, MIN_PROGRESS_BYTES, STREAM_WINDOW_BYTES, serve};
pub(super) use self::stream::STREAM_BYTES;
