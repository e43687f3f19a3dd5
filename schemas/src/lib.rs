//! Whorl's value types: a fingerprint ([`Ja4`]), one request ([`Event`]) and what an hour of requests adds up to
//! ([`Signals`]). Depends on no other Whorl crate and does no I/O.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod event;
mod ja4;
#[allow(missing_docs)]
mod place;
mod protection;
#[allow(missing_docs)]
mod referer;
mod request;
mod shrinkage;
mod signals;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod span;
#[allow(missing_docs)]
mod stand_in;
mod time;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod wire;

pub use event::{Event, Protocol};
pub use ja4::{Ja4, Ja4Error};
#[doc(hidden)]
pub use place::{Place, Sources};
pub use protection::{Level, PageGroup, Pass, ProtectMode};
#[doc(hidden)]
pub use referer::Referer;
#[doc(hidden)]
pub use request::Connection;
pub use request::{Action, Request};
#[doc(hidden)]
pub use shrinkage::check_shrinkage;
pub use signals::Signals;
#[doc(hidden)]
pub use signals::Value as SignalValue;
#[doc(hidden)]
pub use stand_in::HeaderOrder;
pub use time::{Timestamp, TimestampError};
