//! From a list's bytes to its items.

use std::fmt;

use super::line::{Line, lines};
use crate::expression::{Addresses, Ranges, Respellings, Texts};
use crate::mistake::printable;

/// The content of a list, sorted for searching. All rules that name the list share it.
pub struct ListItems {
    len: usize,
    /// To show what kind of list it is.
    pub(crate) first: String,
    pub(crate) values: Values,
    pub(crate) respellings: Respellings,
}

pub(crate) enum Values {
    Addresses(Addresses),
    /// Also as they are written, since a postal code is a string.
    Numbers(Ranges<f64>, Texts),
    Texts(Texts),
}

/// Why a file was not taken for a list. It is safe to print to a terminal.
#[derive(Clone, Debug)]
pub struct ListError {
    line: Option<usize>,
    cause: String,
}

impl ListItems {
    /// The most entries that [`Self::parse`] takes.
    pub const MAX_ITEMS: usize = 1_000_000;
    /// The largest file that [`Self::parse`] takes.
    pub const MAX_FILE_BYTES: usize = 64 << 20;
    const SHOWN_CHARS: usize = 60;

    /// Reads a list of addresses, of numbers or of strings: whichever at least half of its entries are.
    pub fn parse(file: &[u8]) -> Result<Self, ListError> {
        if file.len() > Self::MAX_FILE_BYTES {
            return Err(ListError::whole(format!("it has more than the limit of {} bytes", Self::MAX_FILE_BYTES)));
        }
        // A comment may be in any encoding, so only entries are checked for what could not be decoded.
        let (text, ..) = encoding_rs::UTF_8.decode(file);
        if text.contains('\0') {
            return Err(ListError::whole("it is binary or compressed, not text"));
        }
        let has_heading = lines(&text).next().is_some_and(Line::is_heading);
        let entries = lines(&text).skip(has_heading.into());
        let first = entries.clone().next().ok_or_else(|| ListError::whole("it is empty"))?;
        if let Some(format) = other_format(first) {
            return Err(ListError::at(first, format!("this is {format}, not a list with one item on each line")));
        }
        let len = entries.clone().take(Self::MAX_ITEMS + 1).count();
        if len > Self::MAX_ITEMS {
            return Err(ListError::whole(format!("it has more than the limit of {} items", Self::MAX_ITEMS)));
        }
        let values = Values::read(entries, len)?;
        Ok(Self { len, first: printable(first.as_text(), Self::SHOWN_CHARS), values, respellings: Default::default() })
    }

    /// The number of entries as they are written, before any are merged.
    #[expect(clippy::len_without_is_empty, reason = "an empty list is an error")]
    pub fn len(&self) -> usize {
        self.len
    }
}

impl Values {
    fn read<'a>(entries: impl Iterator<Item = Line<'a>> + Clone, len: usize) -> Result<Self, ListError> {
        if let Some(ranges) = all_of(entries.clone(), len, "one address, network or range", Line::as_addresses)? {
            return Ok(Self::Addresses(Addresses::new(ranges)));
        }
        let is_damaged = |char: char| char.is_control() || char == char::REPLACEMENT_CHARACTER;
        if let Some(line) = entries.clone().find(|line| line.as_text().contains(is_damaged)) {
            return Err(ListError::at(line, "this is not text in UTF-8"));
        }
        if let Some(line) = entries.clone().find(|line| line.as_text().is_empty()) {
            return Err(ListError::at(line, "the first column is empty"));
        }
        let texts = Texts::new(entries.clone().map(Line::as_text).collect());
        Ok(match all_of(entries, len, "a number", Line::as_numbers)? {
            Some(ranges) => Self::Numbers(Ranges::new(ranges), texts),
            None => Self::Texts(texts),
        })
    }
}

/// None if most entries are of another kind. If only some are, the list is damaged.
fn all_of<'a, T>(
    mut entries: impl Iterator<Item = Line<'a>> + Clone,
    len: usize,
    kind: &str,
    read: fn(Line<'a>) -> Option<T>,
) -> Result<Option<Vec<T>>, ListError> {
    let values: Vec<T> = entries.clone().filter_map(read).collect();
    if values.len() == len {
        return Ok(Some(values));
    }
    match entries.find(|line| read(*line).is_none()) {
        Some(line) if values.len() * 2 >= len => {
            Err(ListError::at(line, format!("`{}` is not {kind}", printable(line.text, ListItems::SHOWN_CHARS))))
        }
        _ => Ok(None),
    }
}

fn other_format(first: Line<'_>) -> Option<&'static str> {
    match first.text.chars().next()? {
        '<' => Some("HTML or XML"),
        '{' | '[' if first.as_addresses().is_none() => Some("JSON"),
        _ => None,
    }
}

impl fmt::Debug for ListItems {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("ListItems").field("len", &self.len).field("first", &self.first).finish_non_exhaustive()
    }
}

impl ListError {
    fn whole(cause: impl Into<String>) -> Self {
        Self { line: None, cause: cause.into() }
    }

    fn at(line: Line<'_>, cause: impl Into<String>) -> Self {
        Self { line: Some(line.number), cause: cause.into() }
    }
}

impl fmt::Display for ListError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(out, "line {line}: {}", self.cause),
            None => out.write_str(&self.cause),
        }
    }
}

impl std::error::Error for ListError {}
