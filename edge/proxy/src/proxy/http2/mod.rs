//! HTTP/2 to clients, on the `h2` crate.

mod floods;
mod paths;
mod server;
mod socket;
mod stream;

pub(super) use self::server::serve;
