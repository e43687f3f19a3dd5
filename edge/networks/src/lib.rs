//! Who is behind an address: the client behind trusted proxies, and its network and country from MMDB files.
//! Internal: not a stable API. It does no I/O, and depends on no Whorl crate but `whorl-schemas`.

#![forbid(unsafe_code)]

mod database;
mod hosting;
mod locator;
mod proxies;
mod record;

pub use database::Database;
pub use hosting::is_hosting;
pub use locator::{Databases, Locator, Slot};
pub use proxies::{TrustedProxies, TrustedProxy, is_private, parse_address};
pub use record::Location;
