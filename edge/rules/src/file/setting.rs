//! TOML values that know their place in the file.

use std::ops::RangeInclusive;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use whorl_schemas::Timestamp;

use super::syntax::offset_as_written;
use crate::mistake::Mistake;

/// The keys of one table.
pub struct Settings<'a> {
    header: Setting<'a>,
    table: &'a DeTable<'a>,
}

#[derive(Clone, Copy)]
pub struct Setting<'a> {
    file: &'a str,
    key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Settings<'a> {
    pub(super) fn keys(&self) -> impl Iterator<Item = (&'a str, usize)> {
        self.table.keys().map(|key| (&**key.get_ref(), key.span().start))
    }

    /// In the order of [`Self::keys`].
    pub(super) fn values(&self) -> impl Iterator<Item = Setting<'a>> {
        self.table.values().map(|value| Setting { value, ..self.header })
    }

    /// Each key, where it stands, and its value.
    pub fn entries(&self) -> impl Iterator<Item = (&'a str, usize, Setting<'a>)> {
        self.keys().zip(self.values()).map(|((key, at), value)| (key, at, Setting { key, ..value }))
    }

    pub(super) fn get(&self, key: &'static str) -> Option<Setting<'a>> {
        self.table.get(key).map(|value| Setting::new(self.header.file, key, value))
    }

    pub(super) fn require(&self, key: &'static str) -> Result<Setting<'a>, Mistake> {
        self.get(key).ok_or_else(|| {
            let example = match key {
                "name" => "\"bots\"",
                "when" => "'cf.bot_management.score lt 30'",
                "action" => "\"block\"",
                "limit" => "100",
                "period" => "\"1m\"",
                "header" => "\"X-Bot\"",
                "url" => "\"https://example.com/\"",
                "status" => "403",
                _ => "\"1\"",
            };
            self.header.mistake(format!("this rule has no `{key}`"), format!("add a line such as {key} = {example}"))
        })
    }
}

impl<'a> Setting<'a> {
    pub fn new(file: &'a str, key: &'a str, value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { file, key, value }
    }

    pub fn value(self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    pub fn at(self) -> usize {
        self.value.span().start
    }

    pub fn mistake(self, cause: impl Into<String>, help: impl Into<String>) -> Mistake {
        Mistake::new(self.at(), cause, help)
    }

    pub fn table(self) -> Option<Settings<'a>> {
        self.value.get_ref().as_table().map(|table| Settings { header: self, table })
    }

    pub fn text(self) -> Result<&'a str, Mistake> {
        let not_text = || self.mistake(format!("`{}` takes a string", self.key), "put the value in quotes");
        self.value.get_ref().as_str().ok_or_else(not_text)
    }

    /// Reads a string with a parser of its own, whose mistake is moved to its place in the file.
    pub(super) fn parse<T>(self, parser: impl FnOnce(&str) -> Result<T, Mistake>) -> Result<T, Mistake> {
        parser(self.text()?).map_err(|mut mistake| {
            mistake.at = self.at() + offset_as_written(&self.file[self.value.span()], mistake.at);
            mistake
        })
    }

    pub(super) fn number(self, range: RangeInclusive<u32>) -> Result<u32, Mistake> {
        let integer = self.value.get_ref().as_integer();
        let number = integer.and_then(|integer| u32::from_str_radix(integer.as_str(), integer.radix()).ok());
        number.filter(|number| range.contains(number)).ok_or_else(|| {
            let cause = format!("`{}` takes a whole number from {} to {}", self.key, range.start(), range.end());
            self.mistake(cause, "write such a number, without quotes")
        })
    }

    pub fn flag(self) -> Result<bool, Mistake> {
        let not_flag = || self.mistake(format!("`{}` takes true or false", self.key), "write it without quotes");
        self.value.get_ref().as_bool().ok_or_else(not_flag)
    }

    /// A string's value, or any other as it is written.
    pub fn as_written(self) -> &'a str {
        self.text().unwrap_or(&self.file[self.value.span()])
    }

    /// Edges are in many time zones, so it must name its own.
    pub(super) fn moment(self) -> Result<Timestamp, Mistake> {
        let text = self.as_written().trim();
        let has_zone = text.get(10..).is_some_and(|time| time.contains(['Z', 'z', '+', '-']));
        text.parse().ok().filter(|_| has_zone).ok_or_else(|| {
            self.mistake(
                format!("`{}` takes a date, a time and a zone", self.key),
                "write one such as 2026-01-31T18:00:00Z",
            )
        })
    }

    /// A lone value is a list of one.
    pub fn list(self, max_items: usize) -> Result<Vec<Self>, Mistake> {
        let Some(items) = self.value.get_ref().as_array() else { return Ok(vec![self]) };
        if items.len() > max_items {
            let cause = format!("`{}` has {} items, and the limit is {max_items}", self.key, items.len());
            return Err(self.mistake(cause, "leave some out"));
        }
        Ok(items.iter().map(|value| Self { value, ..self }).collect())
    }
}
