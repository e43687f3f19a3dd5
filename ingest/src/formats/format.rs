//! One format, and how it picks a record's values.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Advice, Meanings, Name, Record, Slot};
use crate::text::{Encoding, Pattern};
use crate::value::Value;
use crate::warnings::Warnings;

#[derive(Debug)]
pub(crate) struct Format {
    /// Its own, then its aliases.
    pub(super) names: Vec<String>,
    pub(super) is_users: bool,
    /// A bit for each slot that a user's mapping names.
    pub(super) mapped: u32,
    pub(super) markers: Vec<Name>,
    pub(super) needs_all_markers: bool,
    /// By name.
    pub(super) uses: Vec<Vec<Use>>,
    pub(crate) meanings: [Meanings; Slot::COUNT],
    pub(crate) lines: Vec<Pattern>,
    pub(crate) encoding: Option<Encoding>,
    /// Whether its times are in UTC without saying so.
    pub(crate) is_utc: bool,
    /// Whether a record with a JA4 is a connection, of whose requests nothing is known.
    pub(crate) has_connections: bool,
    /// Whether it logs every header that a client sends, so that a JA4 in it may be the client's own invention.
    pub(crate) has_all_headers: bool,
    pub(crate) advice: Arc<Advice>,
    pub(crate) lines_advice: Arc<Advice>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Use {
    pub(super) slot: Slot,
    /// How many `extends` away it was named.
    pub(super) distance: u8,
    pub(super) place: usize,
    /// If its value does not suit, the name was wrongly taken for this field, and the request still counts.
    pub(super) is_guess: bool,
}

impl Format {
    pub(crate) fn is_users(&self) -> bool {
        self.is_users
    }

    /// Whether the record has no field but this format's.
    pub(crate) fn covers(&self, record: &Record<'_>) -> bool {
        record.iter().all(|(name, _)| !self.uses(*name).is_empty())
    }

    pub(super) fn may_be(&self, record: &Record<'_>) -> bool {
        !self.needs_all_markers || self.markers.iter().all(|marker| record.iter().any(|(name, _)| name == marker))
    }

    pub(super) fn uses(&self, name: Name) -> &[Use] {
        self.uses.get(name.0).map_or(&[], Vec::as_slice)
    }

    /// For each slot, the first of its names that has something to say.
    pub(crate) fn slots<'a>(&'a self, record: &'a Record<'_>, warnings: &mut Warnings) -> [Value<'a>; Slot::COUNT] {
        let mut best: [Option<(_, bool, Value)>; Slot::COUNT] = Default::default();
        for (name, value) in record {
            for it in self.uses(*name) {
                let meant = self.meanings[it.slot.0].of(value).borrowed();
                // An empty JA4 is an answer. Another field may hold one that the client made up.
                let is_silent = it.slot != Slot::JA4 && value.is_unknown();
                let rank = (*value == Value::Nested, it.distance, is_silent, !it.slot.suits(&meant), it.place);
                if best[it.slot.0].as_ref().is_none_or(|(other, ..)| rank <= *other) {
                    best[it.slot.0] = Some((rank, it.is_guess, meant));
                }
                warnings.mapped[1] |= u32::from(self.is_users && it.distance == 0) << it.slot.0;
            }
        }
        warnings.mapped[0] |= self.mapped;
        std::array::from_fn(|slot| match best[slot].take() {
            Some(((.., true, _), true, value)) => {
                warnings.left_unknown(slot, &value);
                Value::Absent
            }
            found => found.map_or(Value::Absent, |(.., value)| value),
        })
    }

    /// For each slot, where in a record of this shape the values are that can win in [`Self::slots`], best first. The first
    /// that is not silent does win, if it suits the slot.
    pub(crate) fn sources(&self, record: &Record<'_>) -> [Vec<usize>; Slot::COUNT] {
        let mut ranked: [Vec<_>; Slot::COUNT] = Default::default();
        for (index, (name, value)) in record.iter().enumerate() {
            for it in self.uses(*name) {
                ranked[it.slot.0].push(((*value == Value::Nested, it.distance), it.place, Reverse(index)));
            }
        }
        let mut sources = ranked.map(|mut ranked| {
            ranked.sort_unstable();
            let nearest = ranked.iter().take_while(|(tier, ..)| *tier == ranked[0].0);
            nearest.map(|(.., Reverse(index))| *index).collect::<Vec<_>>()
        });
        sources[Slot::JA4.0].truncate(1);
        sources
    }
}
