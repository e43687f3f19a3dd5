//! Turns events into generations of signals. Internal: not a stable API.
//!
//! `whorl-aggregator-core` does the counting, and this crate its I/O. [`analysis`] drives the core from files. The
//! [`ranker`] drives it from a [`journal`] or from [`kafka`], with [`history`] in ClickHouse beside it. With [`shards`],
//! several processes share that work.
//! Also depends on `whorl-ingest`, `whorl-service` and `whorl-snapshot`.

#![forbid(unsafe_code)]

pub mod analysis;
mod checkpoint;
mod deployment;
mod grouping;
pub mod history;
pub mod journal;
pub mod kafka;
mod lookback;
mod merger;
pub mod ranker;
mod record_file;
pub mod shards;
mod shared_window;
mod times;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use deployment::KeyError;

/// A thread that panics ends the whole run, so a poisoned lock needs no handling of its own.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
