//! How edges share the counts of limits with `scope = "fleet"`. Each edge has a [`Link`] to each hub, and each hub a
//! [`Pool`].
//!
//! An edge tells its whole count for a key's period, never an increment, and the hub keeps the highest from each edge.
//! So a message may be lost, late, repeated, or sent to several hubs. No two clocks are compared: an end is told by the
//! hub's clock, and is rounded toward the past in both directions.

mod link;
mod pool;

use serde::{Deserialize, Serialize};

pub use self::link::{FleetLimits, Link, Moment};
pub use self::pool::Pool;
use crate::counters::Key;

/// In one message, in either direction.
pub const MAX_COUNTS: usize = 4096;
/// Of one edge, with those of each site counted apart.
pub const MAX_LIMITS: usize = 32_768;

/// What an edge has counted since its last report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// The process. After a restart, its predecessor's counts are another edge's.
    edge: u64,
    /// The process whose clock and serial numbers this goes by. None until it has answered.
    hub: Option<u64>,
    /// The serial number of the last change that the edge has heard of.
    heard: u64,
    /// The tags of the limits that it wants to hear of.
    limits: Vec<u32>,
    counts: Vec<Count>,
}

/// What the fleet has counted since then.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    hub: u64,
    now_ms: u64,
    /// For the next report.
    heard: u64,
    counts: Vec<Count>,
}

/// One key's period.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Count {
    key: Key,
    /// Tells it from the key's other periods.
    period: u32,
    /// By the hub's clock.
    end_ms: u64,
    own: u32,
    /// Of the other edges. A hub takes no edge's word for it.
    others: u32,
}

impl Count {
    fn total(&self) -> u32 {
        self.own.saturating_add(self.others)
    }
}

/// Leaves the `room` highest, and returns the rest.
fn keep_highest<T>(items: &mut Vec<T>, room: usize, count: impl Fn(&T) -> u32) -> Vec<T> {
    if items.len() <= room {
        return Vec::new();
    }
    items.select_nth_unstable_by_key(room, |item| std::cmp::Reverse(count(item)));
    items.split_off(room)
}
