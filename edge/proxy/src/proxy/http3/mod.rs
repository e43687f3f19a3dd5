//! HTTP/3 to clients (RFC 9114), on the QUIC of `quinn`.
//!
//! The framing is Whorl's own. The `h3` crate holds a frame of any length in memory, refuses targets that the edge
//! passes on in TCP, and does not tell the client's settings.

mod body;
mod connection;
mod control;
mod endpoint;
mod frames;
pub(super) mod fuzz;
mod head;
mod ids;
mod qpack;
mod responder;
mod session;
mod socket;
mod static_table;
mod stream;
mod tls;

pub(super) use self::connection::{Attempt, serve};
pub use self::endpoint::Http3;
pub(super) use self::endpoint::serve_beside;
