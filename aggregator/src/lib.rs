//! Turns events into generations of signals. Internal: not a stable API.
//!
//! [`core`] is pure, with no I/O and no clock. [`analysis`] drives it from files; the [`ranker`] drives it from a
//! [`journal`] or from [`kafka`], with [`history`] in ClickHouse beside it. May depend on every crate above it.

#![forbid(unsafe_code)]

pub mod analysis;
mod checkpoint;
pub mod core;
mod deployment;
mod generation;
pub mod history;
pub mod journal;
pub mod kafka;
mod lookback;
pub mod ranker;
mod record_file;

pub use deployment::KeyError;
