//! Seeded, simulated traffic for the demo, the tests and the benchmarks.
//!
//! Internal to Whorl: the API may change in any release. It does no I/O, reads no clock and depends on no other
//! Whorl crate, so a test that is fed from here shares no code with what it checks.
//!
//! - [`Demo`]: a small shop under two attacks, a second at a time.
//! - [`Workload`]: any number of events over any number of fingerprints, for benchmarks.
//! - [`awkward()`]: valid events that are easy to count wrongly, for tests.
//!
//! Addresses, AS numbers and hosts come from the ranges set aside for documentation, benchmarks and private use.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod agents;
mod awkward;
mod browser;
mod demo;
mod ja4;
mod network;
mod random;
mod request;
mod shop;
mod workload;

pub use awkward::awkward;
pub use demo::Demo;
pub use ja4::{CHROME_JA4, SCRAPER_JA4};
pub use request::{Actor, Request};
pub use shop::LOGIN_PATH;
pub use workload::{Drawn, Stream, Workload};
