//! Whorl's value types: a fingerprint ([`Ja4`]), one request ([`Event`]) and what an hour of requests adds up to
//! ([`Signals`]). Depends on no other Whorl crate and does no I/O.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod event;
mod ja4;
mod protection;
mod request;
mod signals;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod span;
mod time;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod wire;

pub use event::{Event, Protocol};
pub use ja4::{Ja4, Ja4Error};
pub use protection::{Level, PageGroup, Pass, ProtectMode};
pub use request::{Action, Request};
pub use signals::Signals;
#[doc(hidden)]
pub use signals::Value as SignalValue;
pub use time::{Timestamp, TimestampError};
