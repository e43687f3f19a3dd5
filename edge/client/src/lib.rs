//! Sends events to a hub and pulls its snapshots, rules and files, with blocking calls. Internal: not a stable API.
//! Depends on `whorl-schemas`, `whorl-snapshot` and `whorl-atomic-file` alone.

#![forbid(unsafe_code)]

mod agent;
mod backoff;
mod bundle;
mod feed;
mod files;
mod hub;
mod pull;
mod queue;
mod report;
mod sampling;
mod thinning;
mod trust;

pub use agent::web_agent;
pub use backoff::Backoff;
pub use bundle::BundleFollower;
pub use feed::{Feed, Following};
pub use files::{FileFollower, Manifest, SharedFile};
pub use hub::board::{Board, BoardAnswer, BoardVisit, News, SealedNote};
pub use hub::events::{Receipt, new_batch_key};
pub use hub::{Error, Hub};
pub use pull::Puller;
pub use report::{Counts, Reporter};
pub use sampling::{Pick, Sampler, split_off_weight};
pub use trust::{Authorities, PublicKey, TokenSource, Tokens, Trust};
