//! CSV, TSV, Zeek's and W3C logs: a header that names the columns, and a row for each record.

mod cells;

use std::borrow::Cow;
use std::sync::Arc;

use memchr::{memchr, memchr_iter};
use whorl_schemas::wire::Reason;

use self::cells::{cells, reader, w3c_cells};
use crate::Skip;
use crate::decode::text_of;
use crate::fields::Field;
use crate::formats::{Advice, Formats, Name, Record, Slot};
use crate::report::shown;
use crate::text::{holds_ja4, unescape};
use crate::value::Value;

/// A quoted cell may have line breaks. This bounds the search for its end.
const MAX_ROW_LINES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Csv,
    /// With `#fields`.
    Zeek,
    /// With `#Fields:`, as IIS and CloudFront write.
    W3c,
}

#[derive(Debug)]
pub(crate) struct Table {
    pub(crate) dialect: Dialect,
    /// As it was written.
    pub(crate) header: String,
    pub(crate) has_ja4: bool,
    /// The columns that no format knows, if one of them may matter.
    pub(crate) unused: Option<String>,
    delimiter: u8,
    columns: Vec<Option<Name>>,
    advice: Arc<Advice>,
}

impl Table {
    /// The table that `line` is the header of, if it is one: it names a JA4 or two other fields, and holds no value.
    pub(crate) fn from_header(line: &str, formats: &Formats) -> Option<Self> {
        let header = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        let w3c_titles = header.strip_prefix("#Fields:").map(|it| Vec::from_iter(it.split_whitespace()).join("\t"));
        let (dialect, titles) = match (&w3c_titles, header.strip_prefix("#fields\t")) {
            (Some(titles), _) => (Dialect::W3c, titles.as_str()),
            (_, Some(titles)) => (Dialect::Zeek, titles),
            _ => (Dialect::Csv, header),
        };
        let read = |delimiter: u8| {
            let cells = cells(&mut reader(delimiter), titles)?;
            let has_value = cells.iter().any(|cell| cell.starts_with(['/', '1', '2']) || holds_ja4(cell.as_bytes()));
            let columns: Vec<_> = cells.iter().map(|cell| formats.names.find(cell)).collect();
            // A name such as `tls_ja4` is known by its ending, which a whole line can have too.
            let is_split = !cells.iter().any(|cell| cell.contains([',', ';', '\t', '|']) && cell.ends_with('4'));
            (is_split && !has_value).then_some((delimiter, columns))
        };
        let known = |columns: &[Option<Name>]| columns.iter().flatten().count();
        let (delimiter, columns) =
            (*b"|;\t,").into_iter().filter_map(read).max_by_key(|(_, columns)| known(columns))?;
        let has_ja4 = columns.iter().flatten().any(|name| formats.can_fill(*name, Slot::JA4));
        let advice = Advice {
            title: if delimiter == b'\t' { "TSV format" } else { "CSV format" }.into(),
            help: "export a column named ja4, or name it with --mapping; docs/recipes.md says how to log one".into(),
            agent_help: None,
        };
        let unused =
            unused(&cells(&mut reader(delimiter), titles)?, &columns, formats).filter(|_| dialect == Dialect::Csv);
        let is_header = dialect == Dialect::W3c || has_ja4 || known(&columns) >= 2;
        is_header.then(|| Self {
            dialect,
            header: header.into(),
            has_ja4,
            unused,
            delimiter,
            columns,
            advice: Arc::new(advice),
        })
    }

    /// Whether its header says that it is one. Such a log has comments, and no line break in a cell.
    pub(crate) fn is_declared(&self) -> bool {
        self.dialect != Dialect::Csv
    }

    /// Whether a line starts with a date and a time, and has a method further on.
    pub(crate) fn may_be_w3c_row(line: &str) -> bool {
        let mut words = line.split_ascii_whitespace();
        words.next().is_some_and(|date| date.parse::<jiff::civil::Date>().is_ok())
            && words.next().is_some_and(|time| time.parse::<jiff::civil::Time>().is_ok())
            && words.any(|word| matches!(word, "GET" | "POST" | "HEAD"))
    }

    pub(crate) fn advice(&self) -> &Arc<Advice> {
        &self.advice
    }

    pub(crate) fn known_columns(&self) -> usize {
        self.columns.iter().flatten().count()
    }

    /// The length of the row that `bytes` starts with; `None` if its end is not in sight. A quote that is never
    /// closed costs its own line, and no other.
    pub(crate) fn row_length(&self, bytes: &[u8], at_end: bool) -> Option<usize> {
        let line_end =
            |from: usize| memchr(b'\n', &bytes[from..]).map(|at| from + at + 1).or(at_end.then_some(bytes.len()));
        let is_open = |end: usize| memchr_iter(b'"', &bytes[..end]).count() % 2 == 1;
        let first = line_end(0)?;
        if self.is_declared()
            || !is_open(first)
            || cells(&mut reader(self.delimiter), &text_of(&bytes[..first])).is_some()
        {
            return Some(first);
        }
        let mut end = first;
        let mut has_ja4 = holds_ja4(&bytes[..first]);
        for _ in 1..MAX_ROW_LINES {
            let next = line_end(end)?;
            let has_another = holds_ja4(&bytes[end..next]);
            if next == end || has_ja4 && has_another {
                break;
            }
            end = next;
            has_ja4 = has_ja4 || has_another;
            if !is_open(end) {
                let count = cells(&mut reader(self.delimiter), &text_of(&bytes[..end])).map(|cells| cells.len());
                return Some(if count == Some(self.columns.len()) { end } else { first });
            }
        }
        Some(first)
    }

    /// Hands over each row, with the offset at which it starts.
    pub(crate) fn rows(&self, text: &str, mut each: impl FnMut(usize, Result<&Record<'_>, Skip>)) {
        let mut start = 0;
        let mut csv = reader(if self.dialect == Dialect::W3c { b' ' } else { self.delimiter });
        while let Some(length @ 1..) = self.row_length(&text.as_bytes()[start..], true) {
            let row = text[start..start + length].trim_matches(['\r', '\n', '\0', '\u{feff}']);
            let split = || row.split(char::from(self.delimiter)).map(|cell| cell.trim_ascii().into()).collect();
            let mut found: Vec<Cow<str>> = match self.dialect {
                Dialect::W3c => w3c_cells(&mut csv, row, self.columns.len()),
                // A query tool's TSV leaves quotes as they are.
                Dialect::Csv if row.contains('"') => {
                    cells(&mut csv, row).or_else(|| (self.delimiter == b'\t').then(split)).unwrap_or_default()
                }
                _ => split(),
            };
            let is_blank = row.trim_ascii().is_empty() || !found.is_empty() && found.iter().all(|cell| cell.is_empty());
            if !(is_blank || self.is_declared() && row.starts_with('#')) {
                while found.len() > self.columns.len() && found.last().is_some_and(|cell| cell.is_empty()) {
                    found.pop();
                }
                match self.record(found) {
                    Ok(record) => each(start, Ok(&record)),
                    Err(cause) => each(start, Err(Skip::new(Reason::Malformed, cause).at_value(row))),
                }
            }
            start += length;
        }
    }

    fn record<'a>(&self, cells: Vec<Cow<'a, str>>) -> Result<Record<'a>, String> {
        let found = cells.len();
        let expected = self.columns.len();
        if found == 0 {
            return Err("a quote is not closed".into());
        }
        if self.columns.get(found..).is_none_or(|missing| missing.iter().any(Option::is_some)) {
            return Err(format!("the row does not have the header's {expected} cells"));
        }
        let value = |cell: Cow<'a, str>| match (&*cell, self.dialect) {
            ("-" | "(empty)", Dialect::Zeek) | ("NULL" | "\\N", Dialect::Csv) => Value::Null,
            (text, Dialect::Zeek) if text.contains('\\') => Value::Text(unescape(text, b'\\').into_owned().into()),
            _ => Value::Text(cell),
        };
        Ok(self.columns.iter().zip(cells).filter_map(|(name, cell)| Some(((*name)?, value(cell)))).collect())
    }
}

fn unused(titles: &[Cow<'_, str>], columns: &[Option<Name>], formats: &Formats) -> Option<String> {
    let unknown = titles.iter().zip(columns).filter(|(title, name)| name.is_none() && !title.is_empty());
    let unknown: Vec<_> = unknown.map(|(title, _)| &**title).collect();
    let is_count =
        |title: &&str| ["count", "hits", "req", "total", "sum"].iter().any(|it| title.to_lowercase().starts_with(it));
    let has = |field: Field| columns.iter().flatten().any(|name| formats.can_fill(*name, Slot(field as usize)));
    let lacks_some = ![Field::Ts, Field::Ip, Field::Ua, Field::Path].into_iter().all(has);
    (unknown.iter().any(is_count) || lacks_some && !unknown.is_empty()).then(|| shown(unknown.join(", ")))
}
