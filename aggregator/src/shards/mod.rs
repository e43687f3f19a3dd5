//! Ranking in several processes.
//!
//! Combiners write each shard's slices to its own partition of a topic. A hub shares the shards out among its
//! [`Rankers`], and each tick joins their rows into one generation. A ranker only ever calls the hub, with a heartbeat
//! and with a long poll for each shard. So it needs no address of its own.

mod assignment;
#[doc(hidden)]
pub mod fuzz;
mod joiner;
mod member;
mod protocol;
mod rankers;
mod worker;

pub(crate) use self::joiner::Joiner;
pub use self::member::{Call, RankConfig, rank};
pub(crate) use self::protocol::Terms;
pub use self::protocol::{ANSWERS_ROUTE, HEARTBEAT_ROUTE};
pub use self::rankers::{Missing, Rankers};

/// How long after its time a minute expires, where no step has made it. Until then the hub may want it for history.
const EXPIRY_DELAY: std::time::Duration = std::time::Duration::from_secs(60);
