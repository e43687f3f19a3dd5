//! Sends events to a hub and pulls its snapshots, with blocking calls. Internal: not a stable API.
//! Depends on `whorl-schemas` and `whorl-snapshot` alone.

#![forbid(unsafe_code)]

mod backoff;
mod hub;
mod pull;
mod report;

pub use backoff::Backoff;
pub use hub::{Error, Hub, Receipt, new_batch_key};
pub use pull::Puller;
pub use report::{Counts, Reporter};
