//! What a ranker and its hub say to each other.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use whorl_aggregator_core::{Load, ShardStep, Sharding, Split, Survey, Traffic};
use whorl_schemas::span::Minute;
use whorl_schemas::wire::{self, Format, WireError};
use whorl_schemas::{Ja4, Timestamp};

/// Takes a [`Heartbeat`], and gives an [`Assignment`] once the hub has one.
pub const HEARTBEAT_ROUTE: &str = "/v1/rankers/heartbeat";
/// Takes a [`Poll`], and gives the next [`Question`] if one comes soon.
pub const ANSWERS_ROUTE: &str = "/v1/rankers/answers";

const MESSAGE: Format = Format { name: "a message between a ranker and its hub", magic: *b"\xf7WRK", version: 1 };
const BODY: u8 = 1;

pub(super) type Shards = BTreeSet<u32>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Heartbeat {
    pub(super) ranker: String,
    /// Those for which it can answer.
    pub(super) ready: Shards,
    /// Those that it is reading, or has a checkpoint of.
    pub(super) begun: Shards,
    pub(super) is_leaving: bool,
    /// It cannot read Kafka, so others are to take its shards for now.
    pub(super) is_cut_off: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    pub(super) terms: Terms,
    /// The hub's, so that a ranker's own clock does not matter.
    pub(super) now: Timestamp,
    /// It lets go of any others.
    pub(super) shards: Shards,
}

/// What a shard's window depends on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub(crate) deployment: u64,
    pub(crate) sharding: Sharding,
    pub(crate) max_keys: usize,
    /// The time of `--at`.
    pub(crate) pinned: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Poll {
    pub(super) ranker: String,
    pub(super) shard: u32,
    pub(super) answer: Option<Numbered<Answer>>,
}

/// A question's number is random, and its answer has the same.
pub(super) type Numbered<T> = (u64, T);

#[derive(Serialize, Deserialize)]
pub(super) enum Question {
    /// The rows in the hour that ends with `newest`. They are changes only if the shard's last step is the one that the
    /// hub has last got, `after`. So a lost answer, a restart or another ranker can leave no row out.
    Step {
        newest: Minute,
        after: Option<u64>,
    },
    Traffic(Minute),
    Loads(Ja4),
    Survey {
        split: Split,
        among: Option<Vec<Ja4>>,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    Step(Box<ShardStep>),
    /// `None` if the shard no longer has that minute.
    Traffic(Option<Traffic>),
    Loads(BTreeMap<Minute, Load>),
    Survey(Survey),
}

pub(super) fn encode(body: &impl Serialize) -> Vec<u8> {
    let mut message = MESSAGE.begin();
    message.push(BODY, body);
    message.finish()
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, WireError> {
    match MESSAGE.open(bytes)?.next().transpose()? {
        Some((BODY, record)) => wire::decode(record),
        _ => Err(WireError::Damaged),
    }
}
