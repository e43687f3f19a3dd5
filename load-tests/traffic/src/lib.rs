//! Seeded, simulated traffic for the tests and the benchmarks. Internal: not a stable API. Like `whorl-demo`, the only
//! Whorl crate that it depends on, it shares no code with what it is used to check.
//!
//! - [`Workload`]: any number of events over any number of fingerprints, for benchmarks.
//! - [`awkward()`]: valid events that are easy to count wrongly, for tests.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod awkward;
mod workload;

pub use awkward::awkward;
pub use whorl_demo::{Actor, CHROME_JA4, Demo, Request, SCRAPER_JA4};
pub use workload::{Drawn, Layout, Stream, Workload};
