//! What every listener shares: getting a socket, giving each client its share of the connections, and stopping.
//! Internal: not a stable API. Depends on no other Whorl crate.

#![forbid(unsafe_code)]

mod accept;
mod connections;
mod datagrams;
mod http;
mod sockets;
mod takeover;

pub use accept::{Acceptor, DRAIN_IDLE_TIMEOUT, Stop};
pub use connections::{Caps, Connections, OverCap, Permit, client_of};
pub use datagrams::{DatagramListener, Tag};
pub use http::{ClientAddress, HttpServer};
pub use sockets::{Listener, Sockets};
pub use takeover::Takeover;
