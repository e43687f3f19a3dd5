//! What a format can find in a record.

use whorl_schemas::Protocol;

use crate::address::is_chain;
use crate::fields::Field;
use crate::value::Value;

/// A field of an event, or one of the things that help to make it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(pub(crate) usize);

impl Slot {
    pub(crate) const JA4: Self = Self(Field::Ja4 as usize);
    /// A request line, for the method, path and protocol.
    pub(crate) const REQUEST: Self = Self(Field::NAMES.len());
    pub(crate) const FORWARDED_FOR: Self = Self(Field::NAMES.len() + 1);
    /// False for the other kinds of record that a log holds.
    pub(crate) const COUNTS: Self = Self(Field::NAMES.len() + 2);
    /// For rules alone: an event has none.
    pub(crate) const QUERY: Self = Self(Field::NAMES.len() + 3);
    /// True if a filter kept the request from the origin, so that its status says nothing of how the client browses.
    pub(crate) const REFUSED: Self = Self(Field::NAMES.len() + 4);
    pub(crate) const COUNT: usize = Field::NAMES.len() + 5;

    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        Field::NAMES.iter().copied().chain(["request", "forwarded_for", "counts", "query", "refused"])
    }

    /// Whether a value is of the kind that this slot holds. `time` may be a duration, and `protocol` a scheme.
    pub(super) fn suits(self, value: &Value<'_>) -> bool {
        value.is_unknown()
            || match Field::NAMES.get(self.0).copied() {
                Some("ts") => crate::time::may_be_time(value),
                Some("ip") => value.as_ip().is_some() || value.as_text().is_some_and(is_chain),
                Some("status") => value.as_whole().is_some(),
                Some("cacheable" | "heuristic") => value.as_bool().is_some(),
                Some("protocol") => value.as_text().is_none_or(|it| Protocol::from_name(it.trim()) != Protocol::Other),
                _ => true,
            }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::names().position(|known| known == name).map(Self)
    }
}
