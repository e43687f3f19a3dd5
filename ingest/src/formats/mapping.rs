//! A format as its TOML file describes it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Meanings, Slot};
use crate::text::Encoding;
use crate::value::Value;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Mapping {
    pub(super) title: Option<String>,
    pub(super) lines_title: Option<String>,
    pub(super) help: Option<String>,
    pub(super) agent_help: Option<String>,
    pub(super) aliases: Vec<String>,
    pub(super) extends: Option<String>,
    #[serde(rename = "marks")]
    pub(super) markers: Vec<String>,
    pub(super) all_marks: bool,
    pub(super) lines: Vec<String>,
    pub(super) escape: Option<char>,
    pub(super) encoding: Option<Encoding>,
    pub(super) utc: bool,
    pub(super) connections: bool,
    pub(super) all_headers: bool,
    values: BTreeMap<String, BTreeMap<String, toml::Value>>,
    #[serde(flatten)]
    fields: BTreeMap<String, toml::Value>,
}

impl Mapping {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        toml::from_str(text).map_err(|error| error.to_string().trim_end().into())
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = Result<(Slot, Vec<&str>), String>> {
        self.fields.iter().map(|(field, names)| {
            let slot = slot(field)?;
            let names = names.as_array().map_or(std::slice::from_ref(names), Vec::as_slice);
            let names: Option<_> = names.iter().map(toml::Value::as_str).collect();
            Ok((slot, names.ok_or_else(|| format!("`{field}` must be a name in quotes, or a list of them"))?))
        })
    }

    pub(super) fn values(&self) -> impl Iterator<Item = Result<(Slot, Meanings), String>> {
        self.values.iter().map(|(field, table)| {
            let meanings = table.iter().map(|(written, meaning)| {
                let meaning = match meaning {
                    toml::Value::Boolean(truth) => Value::Bool(*truth),
                    toml::Value::Integer(whole @ 0..) => Value::Whole(*whole as u64),
                    toml::Value::String(text) => Value::Text(Cow::Owned(text.clone())),
                    toml::Value::Array(list) if list.is_empty() => Value::Null,
                    _ => {
                        return Err(format!(
                            "values.{field}: `{written}` must stand for text, a number, true, false or []"
                        ));
                    }
                };
                Ok((written.to_ascii_lowercase(), meaning))
            });
            Ok((slot(field)?, Meanings::new(meanings.collect::<Result<_, String>>()?)))
        })
    }
}

fn slot(field: &str) -> Result<Slot, String> {
    Slot::named(field).ok_or_else(|| {
        let known: Vec<_> = Slot::names().collect();
        format!("`{field}` is no field of an event; on the left of `=` stands one of {}", known.join(", "))
    })
}
