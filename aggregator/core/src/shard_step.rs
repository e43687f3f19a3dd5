//! What a shard has to say at a tick, and how a hub joins that of all shards.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use whorl_schemas::Timestamp;
use whorl_schemas::span::{Minute, Span};
use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::Rows;

use crate::{Activity, Load, Sharding, Step, Window};

#[derive(Serialize, Deserialize)]
pub struct ShardStep {
    /// Whether the rows are all that the shard has. Otherwise they are those that changed since its last step.
    is_whole: bool,
    #[serde(with = "as_sections")]
    rows: Rows,
    loads: BTreeMap<Minute, Load>,
    activity: Activity,
}

impl ShardStep {
    pub fn of(window: &mut Window, span: Span, is_whole: bool) -> Self {
        window.advance(span);
        if is_whole {
            window.keys.forget_rows();
        }
        let mut rows = Rows::default();
        window.changes().iter().for_each(|piece| rows.append(piece));
        Self { is_whole, rows, loads: window.loads(), activity: window.activity().clone() }
    }

    /// As one step with the `earlier`, which has gone into no generation.
    pub fn following(self, earlier: Option<Self>) -> Self {
        let Some(Self { is_whole, mut rows, .. }) = earlier.filter(|_| !self.is_whole) else { return self };
        rows.append(&self.rows);
        Self { is_whole, rows, ..self }
    }
}

impl Step {
    /// `shards` has a step of each shard in order, and `window` has no keys. All must have moved on to the same span.
    pub fn of_shards(
        window: &mut Window,
        mut shards: Vec<ShardStep>,
        sharding: Sharding,
        last: Option<&Snapshot>,
        (generation, now): (u64, Timestamp),
    ) -> Self {
        if let Some(last) = last.filter(|_| shards.iter().any(|shard| shard.is_whole)) {
            let mut whole: Vec<_> = shards.iter_mut().map(|it| it.is_whole.then_some(&mut it.rows)).collect();
            last.reduce_to_changes(&mut whole, |owner| sharding.of_owner(owner));
        }
        let mut loads = BTreeMap::<Minute, Load>::new();
        for (minute, load) in shards.iter().flat_map(|shard| &shard.loads) {
            loads.entry(*minute).or_default().add(*load);
        }
        window.adopt(loads, shards.iter().any(|shard| !shard.rows.is_empty()));
        let mut step = Self::of(window, generation, now);
        step.activity.take_shed_from(shards.iter().map(|shard| &shard.activity));
        step.rows = shards.into_iter().map(|shard| shard.rows).collect();
        step
    }
}

mod as_sections {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use whorl_snapshot::internal::Rows;

    /// Serde would write a slice a byte at a time.
    struct Bytes<'a>(&'a [u8]);

    impl Serialize for Bytes<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_bytes(self.0)
        }
    }

    pub(super) fn serialize<S: Serializer>(rows: &Rows, serializer: S) -> Result<S::Ok, S::Error> {
        rows.sections().map(Bytes).serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Rows, D::Error> {
        Rows::of_sections(Deserialize::deserialize(deserializer)?).ok_or_else(|| Error::custom("a row is cut off"))
    }
}
