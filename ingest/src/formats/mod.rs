//! Which field of a log means what. Each format is a TOML file in `formats/`, and users can add their own.

mod mapping;
mod names;

use std::sync::Arc;

use whorl_schemas::Protocol;

use self::mapping::{Mapping, Meanings};
pub(crate) use self::names::{Name, Names, push_normal};
use crate::fields::Field;
use crate::text::Pattern;
use crate::value::Value;
use crate::warnings::Warnings;

macro_rules! built_in {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../formats/", $name, ".toml")))),*] };
}

/// Where two fit a record equally well, the earlier is taken.
const BUILT_IN: &[(&str, &str)] =
    built_in!("whorl", "common", "nginx", "haproxy", "envoy", "caddy", "cloudflare", "aws-waf", "zeek", "suricata");

/// The values of one record that some format has a name for.
pub(crate) type Record<'a> = Vec<(Name, Value<'a>)>;

/// A field of an event, or one of three things that help to make it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(pub(crate) usize);

impl Slot {
    pub(crate) const JA4: Self = Self(Field::Ja4 as usize);
    /// A request line, for the method, path and protocol.
    pub(crate) const REQUEST: Self = Self(Field::NAMES.len());
    pub(crate) const FORWARDED_FOR: Self = Self(Field::NAMES.len() + 1);
    /// False for the other kinds of record that a log holds.
    pub(crate) const COUNTS: Self = Self(Field::NAMES.len() + 2);
    const COUNT: usize = Field::NAMES.len() + 3;

    fn names() -> impl Iterator<Item = &'static str> {
        Field::NAMES.iter().copied().chain(["request", "forwarded_for", "counts"])
    }

    /// Whether a value is of the kind that this slot holds. `time` may be a duration, and `protocol` a scheme.
    fn suits(self, value: &Value<'_>) -> bool {
        value.is_unknown()
            || match Field::NAMES.get(self.0).copied() {
                Some("ts") => crate::time::may_be_time(value),
                Some("ip") => value.as_ip().is_some(),
                Some("status") => value.as_whole().is_some(),
                Some("cacheable" | "heuristic") => value.as_bool().is_some(),
                Some("protocol") => value.as_text().is_none_or(|it| Protocol::from_name(it.trim()) != Protocol::Other),
                _ => true,
            }
    }

    fn named(name: &str) -> Option<Self> {
        Self::names().position(|known| known == name).map(Self)
    }
}

/// What to tell someone whose log holds no JA4.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Advice {
    pub(crate) title: String,
    pub(crate) help: String,
}

#[derive(Debug)]
pub(crate) struct Format {
    /// Its own, then its aliases.
    names: Vec<String>,
    is_users: bool,
    /// A bit for each slot that a user's mapping names.
    mapped: u32,
    markers: Vec<Name>,
    /// By name.
    uses: Vec<Vec<Use>>,
    meanings: [Meanings; Slot::COUNT],
    pub(crate) lines: Vec<Pattern>,
    pub(crate) advice: Arc<Advice>,
    pub(crate) lines_advice: Arc<Advice>,
}

#[derive(Clone, Copy, Debug)]
struct Use {
    slot: Slot,
    /// How many `extends` away it was named.
    distance: u8,
    place: usize,
    /// If its value does not suit, the name was wrongly taken for this field, and the request still counts.
    is_guess: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Formats {
    pub(crate) names: Names,
    pub(crate) all: Vec<Format>,
    /// The names that a line of an application's own log has.
    pub(crate) application_marks: Vec<Name>,
}

impl Formats {
    pub(crate) const NATIVE: usize = 0;
    pub(crate) const COMMON: usize = 1;

    pub(crate) fn built_in() -> Self {
        let mut formats = Self::default();
        for (name, text) in BUILT_IN {
            formats.add(name, text, false).expect("the tests load the built-in formats");
        }
        // These hold several values in one text: a shipper's line, or HAProxy's captures.
        ["message", "log", "captured_request_headers"].into_iter().for_each(|name| _ = formats.names.add(name));
        formats.application_marks = ["msg", "message", "level", "severity"].map(|name| formats.names.add(name)).into();
        formats
    }

    pub(crate) fn add(&mut self, name: &str, text: &str, is_users: bool) -> Result<(), String> {
        let mapping = Mapping::parse(text)?;
        let mut uses = Vec::new();
        let mut meanings = <[Meanings; Slot::COUNT]>::default();
        if let Some(base) = Some(mapping.extends.as_deref().unwrap_or("common")).filter(|base| !base.is_empty()) {
            let base = &self.all[self.find(base)?];
            let further = |uses: &Vec<Use>| uses.iter().map(|it| Use { distance: it.distance + 1, ..*it }).collect();
            uses = base.uses.iter().map(further).collect::<Vec<Vec<_>>>();
            meanings = base.meanings.clone();
        }
        let mut mapped = 0;
        for field in mapping.fields() {
            let (slot, names) = field?;
            mapped |= u32::from(is_users && !names.is_empty()) << slot.0;
            if names.is_empty() {
                uses.iter_mut().for_each(|uses| uses.retain(|inherited| inherited.slot != slot));
            }
            for (place, name) in names.into_iter().enumerate() {
                let Name(index) = self.names.add(name);
                uses.resize(uses.len().max(index + 1), Vec::new());
                let is_guess = match Field::NAMES.get(slot.0).copied() {
                    // Without its time, a request would be counted in the wrong hour.
                    Some("ts") => false,
                    Some("protocol") => self.all.len() > Self::NATIVE,
                    field => field != Some(name),
                };
                uses[index].push(Use { slot, distance: 0, place, is_guess });
            }
        }
        for values in mapping.values() {
            let (slot, values) = values?;
            meanings[slot.0] = values;
        }
        let lines = mapping.lines.iter().map(|line| Pattern::new(line, mapping.escape, &self.names));
        let lines = lines.collect::<Result<_, _>>()?;
        let help = mapping.help.unwrap_or_else(|| "check the mapping's `ja4`; see docs/logs.md#your-own-format".into());
        let title = mapping.title.unwrap_or_else(|| format!("the format of the mapping `{name}`"));
        self.all.push(Format {
            names: [name.to_owned()].into_iter().chain(mapping.aliases).collect(),
            is_users,
            mapped,
            markers: mapping.markers.iter().map(|marker| self.names.add(marker)).collect(),
            uses,
            meanings,
            lines,
            lines_advice: Arc::new(Advice { title: mapping.lines_title.unwrap_or(title.clone()), help: help.clone() }),
            advice: Arc::new(Advice { title, help }),
        });
        Ok(())
    }

    pub(crate) fn find(&self, name: &str) -> Result<usize, String> {
        let is_it = |format: &Format| format.names.iter().any(|it| it.eq_ignore_ascii_case(&name.replace('_', "-")));
        let exactly = self.all.iter().rposition(|format| format.names[0] == name);
        exactly.or_else(|| self.all.iter().position(is_it)).ok_or_else(|| {
            let known: Vec<_> = self.all.iter().map(|format| format.names.join(", ")).collect();
            format!("there is no format `{}`; there are {}", name.escape_debug(), known.join(", "))
        })
    }

    /// The format, from the `first` on, that makes the most of a record.
    pub(crate) fn recognise(&self, record: &Record<'_>, first: usize) -> usize {
        let fit = |(_, format): &(usize, &Format)| {
            let mut slots = 0u32;
            let mut used = 0;
            for (name, _) in record.iter().filter(|(_, value)| *value != Value::Nested) {
                format.uses(*name).iter().for_each(|it| slots |= 1 << it.slot.0);
                used += u32::from(!format.uses(*name).is_empty());
            }
            let markers_found = record.iter().filter(|(name, _)| format.markers.contains(name)).count() as u32;
            let is_wanted = format.is_users && (format.markers.is_empty() || markers_found > 0);
            (slots & 1 << Slot::JA4.0 != 0, is_wanted, slots.count_ones(), used, markers_found)
        };
        self.all.iter().enumerate().skip(first).rev().max_by_key(fit).map_or(first, |(index, _)| index)
    }

    pub(crate) fn can_fill(&self, name: Name, slot: Slot) -> bool {
        self.all.iter().any(|format| format.uses(name).iter().any(|it| it.slot == slot))
    }
}

impl Format {
    pub(crate) fn is_users(&self) -> bool {
        self.is_users
    }

    /// Whether the record has no field but this format's.
    pub(crate) fn covers(&self, record: &Record<'_>) -> bool {
        record.iter().all(|(name, _)| !self.uses(*name).is_empty())
    }

    fn uses(&self, name: Name) -> &[Use] {
        self.uses.get(name.0).map_or(&[], Vec::as_slice)
    }

    /// For each slot, the first of its names that has something to say.
    pub(crate) fn slots<'a>(&'a self, record: &'a Record<'_>, warnings: &mut Warnings) -> [Value<'a>; Slot::COUNT] {
        let mut best: [Option<(_, bool, Value)>; Slot::COUNT] = Default::default();
        for (name, value) in record {
            for it in self.uses(*name) {
                let meant = meaning(value, &self.meanings[it.slot.0]);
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
}

fn meaning<'a>(value: &'a Value<'_>, meanings: &'a Meanings) -> Value<'a> {
    let find = |key: &str| meanings.iter().find(|(written, _)| written.eq_ignore_ascii_case(key));
    let listed = match value {
        _ if meanings.is_empty() => None,
        // The text "null" is an agent like any other.
        Value::Text(text) if text == "null" || text == "{}" => None,
        Value::Text(text) => find(text.trim_ascii()),
        Value::Nested => find("{}"),
        other => find(&other.to_string()),
    };
    listed
        .or_else(|| find("*").filter(|_| !value.is_unknown() && !matches!(value, Value::Bool(_))))
        .map_or(value, |(_, meaning)| meaning)
        .borrowed()
}
