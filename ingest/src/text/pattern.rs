//! Matches a line with a log format.

mod straight;

use std::borrow::Cow;

use memchr::memmem::Finder;

use super::directive::Template;
use super::kind::Kind;
use super::{unescape, unlabelled};
use crate::formats::{Name, Names, Record};
use crate::search::Needle;
use crate::value::Value;

/// A syslog or container prefix has at most this many words.
const MAX_PREFIX_WORDS: usize = 9;
/// Bytes that may be searched for each byte of a line, so that no line takes more than linear time.
const EFFORT_PER_BYTE: usize = 64;

#[derive(Debug)]
pub(crate) struct Pattern {
    start: String,
    parts: Vec<Part>,
    escape: Option<u8>,
    /// Its longest text. Most lines of other formats lack it, and are refused at once.
    landmark: Finder<'static>,
}

#[derive(Debug)]
struct Part {
    name: Option<Name>,
    kind: Kind,
    after: String,
    /// The same as `after`.
    needle: Needle,
    /// The last byte of `after` belongs to the next value.
    shares_end: bool,
}

impl Pattern {
    pub(crate) fn new(written: &str, escape: Option<char>, names: &Names) -> Result<Self, String> {
        let template = Template::parse(written)?;
        let mut parts: Vec<Part> = Vec::new();
        let mut previous = "";
        for (variable, after) in &template.variables {
            let part = Part {
                name: names.find(variable),
                kind: Kind::of(variable),
                after: after.clone(),
                needle: Needle::default(),
                shares_end: false,
            };
            let is_query = matches!(variable.as_str(), "args" | "query_string");
            match parts.last_mut().filter(|last| last.after.is_empty()) {
                None => parts.push(part),
                Some(last) if variable.ends_with("uri") => {
                    last.after = "/".into();
                    last.shares_end = true;
                    parts.push(part);
                }
                Some(last)
                    if (part.name.is_none() || is_query) && (last.name.is_none() || previous.ends_with("uri")) =>
                {
                    last.after = part.after;
                    last.kind = Kind::Any;
                    continue;
                }
                Some(_) => return Err(format!("nothing separates ${previous} from ${variable}")),
            }
            previous = variable;
        }
        parts.iter_mut().for_each(|part| part.needle = Needle::new(&part.after));
        let escape = u8::try_from(escape.unwrap_or('\\')).ok().filter(u8::is_ascii).ok_or("`escape` must be ASCII")?;
        let longest = parts.iter().map(|part| part.after.as_str()).max_by_key(|after| after.len());
        let landmark = Finder::new(longest.unwrap_or_default()).into_owned();
        Ok(Self { start: template.start, parts, escape: (!template.is_unescaped).then_some(escape), landmark })
    }

    /// Adds the line's values to `record`, if it fits. With `is_strict`, the client's address must be one, and the
    /// line may have a prefix.
    pub(crate) fn read<'a>(
        &self,
        line: &'a str,
        is_strict: bool,
        (names, captures): (&Names, &[Option<Name>]),
        record: &mut Record<'a>,
    ) -> bool {
        if !self.may_end(line) || !self.may_be_in(line) {
            return false;
        }
        let mut search = Search { is_strict, effort: EFFORT_PER_BYTE * line.len(), values: Vec::new() };
        let is_anchored = !self.start.is_empty() || !matches!(self.parts[0].kind, Kind::Any | Kind::List);
        let words = memchr::memchr_iter(b' ', line.as_bytes()).map(|space| space + 1);
        let mut starts = [0].into_iter().chain(words.take(if is_strict && is_anchored { MAX_PREFIX_WORDS } else { 0 }));
        // With nothing to mark its start, the first value would take a syslog prefix in.
        let tagged = || line.split_once(": ").filter(|(tag, _)| !is_anchored && tag.starts_with('<')).map(|it| it.1);
        // `memcmp` is slow at the dangling pointer of an empty `String`.
        let start_text = if self.start.is_empty() { &line[..0] } else { &self.start };
        let mut fits = |text: &'a str| text.strip_prefix(start_text).is_some_and(|text| search.fit(&self.parts, text));
        if !tagged().is_some_and(&mut fits) {
            let Some(start) = starts.find(|start| fits(&line[*start..])) else { return false };
            if let Some(host) = host_in(&line[..start]).filter(|_| self.parts[0].kind == Kind::Address) {
                record.extend(names.find_normal("vhost").map(|name| (name, Value::Text(host.into()))));
            }
        }
        let plain = |text: &'a str| self.escape.map_or(Cow::Borrowed(text), |marker| unescape(text, marker));
        for (part, text) in self.parts.iter().zip(search.values.into_iter().rev()) {
            match (part.kind, part.name) {
                (Kind::Rest, _) => unlabelled::appended(text, names, record),
                (Kind::Captures, _) => unlabelled::captured(text, names, captures, record),
                (_, Some(name)) => record.push((name, Value::Text(plain(text)))),
                (_, None) => {}
            }
        }
        true
    }
}

struct Search<'a> {
    is_strict: bool,
    effort: usize,
    /// From the last to the first.
    values: Vec<&'a str>,
}

impl<'a> Search<'a> {
    /// Each value is as short as the rest of the line allows.
    fn fit(&mut self, parts: &[Part], text: &'a str) -> bool {
        let Some((part, later)) = parts.split_first() else { return text.trim_ascii().is_empty() };
        let bytes = text.as_bytes();
        let after = part.after.as_bytes();
        let Some(first) = after.first() else {
            let fits = part.kind.fits(text.trim_ascii_end(), self.is_strict);
            self.values.extend(fits.then_some(text.trim_ascii_end()));
            return fits;
        };
        let reach = bytes.len().min(part.kind.max_length().saturating_add(1));
        let mut from = 0;
        while self.effort > 0 {
            let found = memchr::memchr(*first, &bytes[from..reach]);
            self.effort = self.effort.saturating_sub(1 + found.unwrap_or(reach - from));
            let Some(end) = found.map(|offset| from + offset) else { break };
            from = end + 1;
            if bytes[end..].starts_with(after)
                && !(*first == b'"' && is_escaped(&bytes[..end]))
                && part.kind.fits(&text[..end], self.is_strict)
                && !(self.is_strict && part.kind.goes_on(&text[..end], &text[end..]))
                && self.fit(later, &text[end + after.len() - usize::from(part.shares_end)..])
            {
                self.values.push(&text[..end]);
                return true;
            }
        }
        false
    }
}

/// Whether a quote after `before` is part of the value.
#[inline]
fn is_escaped(before: &[u8]) -> bool {
    before.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
}

/// The site in a prefix such as `shop.example:443 `, as `vhost_combined` writes it.
fn host_in(prefix: &str) -> Option<&str> {
    let word = prefix.strip_suffix(' ')?.rsplit(' ').next()?;
    let with_port = word.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map(|(host, _)| host);
    let host = with_port.unwrap_or(word);
    let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    let is_domain = host.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic));
    (is_name && (is_domain || with_port.is_some())).then_some(host)
}
