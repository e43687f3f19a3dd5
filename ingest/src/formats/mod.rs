//! Which field of a log means what. Each format is a TOML file in `formats/`, and users can add their own.

mod format;
mod mapping;
mod meanings;
mod names;
mod slot;

use std::sync::Arc;

pub(crate) use self::format::Format;
use self::format::Use;
use self::mapping::Mapping;
use self::meanings::Meanings;
pub(crate) use self::names::{Name, Names, push_normal};
pub(crate) use self::slot::Slot;
use crate::fields::Field;
use crate::text::Pattern;
use crate::value::Value;

macro_rules! built_in {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../formats/", $name, ".toml")))),*] };
}

/// Where two fit a record equally well, the earlier is taken. Traefik's lines would pass for nginx's.
const BUILT_IN: &[(&str, &str)] = built_in!(
    "whorl",
    "common",
    "whorl-access",
    "traefik",
    "nginx",
    "haproxy",
    "envoy",
    "caddy",
    "cloudflare",
    "aws-waf",
    "zeek",
    "suricata",
    "aws-alb",
    "google-lb",
    "nginx-proxy-manager",
    "cloudfront",
    "w3c"
);

/// The values of one record that some format has a name for.
pub(crate) type Record<'a> = Vec<(Name, Value<'a>)>;

/// What to tell someone whose log lacks something.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Advice {
    pub(crate) title: String,
    /// How to log a JA4.
    pub(crate) help: String,
    /// How to log the agent, for a product that leaves it out.
    pub(crate) agent_help: Option<String>,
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
    /// The names under which a shipper keeps the line that it read.
    pub(crate) const WRAPPERS: [&str; 2] = ["message", "log"];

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
        let advice = |title| Arc::new(Advice { title, help: help.clone(), agent_help: mapping.agent_help.clone() });
        self.all.push(Format {
            names: [name.to_owned()].into_iter().chain(mapping.aliases).collect(),
            is_users,
            mapped,
            markers: mapping.markers.iter().map(|marker| self.names.add(marker)).collect(),
            needs_all_markers: mapping.all_marks,
            uses,
            meanings,
            lines,
            encoding: mapping.encoding,
            is_utc: mapping.utc,
            has_connections: mapping.connections,
            has_all_headers: mapping.all_headers,
            lines_advice: advice(mapping.lines_title.unwrap_or(title.clone())),
            advice: advice(title),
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
        let candidates = self.all.iter().enumerate().skip(first).filter(|(_, format)| format.may_be(record));
        candidates.rev().max_by_key(fit).map_or(first, |(index, _)| index)
    }

    pub(crate) fn can_fill(&self, name: Name, slot: Slot) -> bool {
        self.all.iter().any(|format| format.uses(name).iter().any(|it| it.slot == slot))
    }
}
