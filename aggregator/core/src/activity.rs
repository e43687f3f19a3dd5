use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use whorl_schemas::Timestamp;
use whorl_schemas::span::Minute;
use whorl_schemas::wire::SkipCounts;

use crate::Shed;

/// What an operator needs to know about the traffic's sources: who sends, and what could not be used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    /// By the minute in which they were skipped.
    skipped: BTreeMap<Minute, SkipCounts>,
    /// Events that name no edge are under the empty name.
    edges: BTreeMap<String, Edge>,
    /// Fingerprints, by the minute in which they were shed.
    shed: BTreeMap<Minute, Shed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    /// When its latest events reached intake, by the wall clock.
    pub last_heard: Timestamp,
    pub newest_event: Timestamp,
}

impl Activity {
    /// An edge whose name starts so sends simulated traffic.
    pub const SIMULATED: &str = "simulated-";
    /// Senders choose the names, so their number needs a bound. Later ones join the unnamed.
    const MAX_EDGES: usize = 1000;

    pub(crate) fn skip(&mut self, minute: Minute, skipped: &SkipCounts) {
        if skipped.total() > 0 {
            self.skipped.entry(minute).or_default().merge(skipped);
        }
    }

    pub(crate) fn note_shed(&mut self, minute: Minute, shed: Shed) {
        if shed.keys > 0 {
            self.shed.entry(minute).or_default().add(shed);
        }
    }

    #[inline]
    pub(crate) fn hear(&mut self, name: &str, heard: Edge) {
        // Comparing with an empty string makes glibc read at its dangling pointer under a mask, for 100 ns.
        let known = match name {
            "" => self.edges.first_entry().filter(|first| first.key().is_empty()).map(|first| first.into_mut()),
            _ => self.edges.get_mut(name),
        };
        if let Some(edge) = known {
            edge.last_heard = edge.last_heard.max(heard.last_heard);
            edge.newest_event = edge.newest_event.max(heard.newest_event);
        } else if self.edges.len() < Self::MAX_EDGES || name.is_empty() {
            self.edges.insert(name.into(), heard);
        } else {
            self.hear("", heard);
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        other.skipped.iter().for_each(|(minute, skipped)| self.skip(*minute, skipped));
        other.shed.iter().for_each(|(minute, shed)| self.note_shed(*minute, *shed));
        other.edges.iter().for_each(|(name, edge)| self.hear(name, *edge));
    }

    /// In place of its own: only those who hold the keys shed any.
    pub(crate) fn take_shed_from<'a>(&mut self, shards: impl Iterator<Item = &'a Self>) {
        self.shed.clear();
        shards.flat_map(|shard| &shard.shed).for_each(|(minute, shed)| self.note_shed(*minute, *shed));
    }

    pub(crate) fn expire(&mut self, oldest: Minute) {
        self.skipped.retain(|minute, _| *minute >= oldest);
        self.shed.retain(|minute, _| *minute >= oldest);
        self.edges.retain(|_, edge| Minute::of(edge.newest_event) >= oldest);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.skipped.is_empty() && self.edges.is_empty() && self.shed.is_empty()
    }

    pub fn skipped(&self) -> SkipCounts {
        let mut sum = SkipCounts::default();
        self.skipped.values().for_each(|skipped| sum.merge(skipped));
        sum
    }

    pub fn shed(&self) -> Shed {
        let mut sum = Shed::default();
        self.shed.values().for_each(|shed| sum.add(*shed));
        sum
    }

    pub fn edges(&self) -> &BTreeMap<String, Edge> {
        &self.edges
    }

    pub fn is_simulated(&self) -> bool {
        self.edges.keys().any(|name| name.starts_with(Self::SIMULATED))
    }
}
