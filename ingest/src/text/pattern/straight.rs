//! Matches a line in one pass, with no prefix and no going back.

use std::borrow::Cow;

use super::{Part, Pattern, is_escaped};
use crate::address::{Address, plain_ip};
use crate::formats::{Name, Names, Record};
use crate::search::{find, find_either};
use crate::text::kind::Kind;
use crate::text::{TailNames, unescape, unlabelled};
use crate::value::Value;

impl Pattern {
    /// Whether any line of `text` could fit.
    pub(crate) fn may_be_in(&self, text: &str) -> bool {
        self.landmark.find(text.as_bytes()).is_some()
    }

    #[inline]
    pub(crate) fn may_end(&self, line: &str) -> bool {
        let end = self.parts.last().map_or("", |part| part.after.trim_ascii_end());
        let line = line.trim_ascii_end();
        line.len() >= end.len() && end.bytes().rev().zip(line.bytes().rev()).all(|(wanted, found)| wanted == found)
    }

    /// Ends each value at the first place that suits it. The strict [`Self::read`] tries those cuts before any other, so
    /// if this reaches the line's end, both give the same. If it does not, some values may have been added.
    #[inline(never)]
    pub(crate) fn read_straight<'a>(
        &self,
        line: &'a str,
        (names, captures): (&Names, &[Option<Name>]),
        tail_names: &TailNames,
        record: &mut Record<'a>,
    ) -> Option<Option<Address<'a>>> {
        let bytes = line.as_bytes();
        if bytes.first() == Some(&b'<') || !self.start.is_empty() && !line.starts_with(&self.start) {
            return None;
        }
        let escape = self.escape.filter(|marker| find(bytes, 0, *marker).is_some());
        let mut start = self.start.len();
        let mut address = None;
        for part in &self.parts {
            let text;
            if part.after.is_empty() {
                text = Some(line[start..].trim_ascii_end()).filter(|text| part.kind.fits(text, true))?;
                start = line.len();
            } else {
                let end = part.first_end(line, start, &mut address)?;
                text = &line[start..end];
                start = end + part.after.len() - usize::from(part.shares_end);
            }
            match (part.kind, part.name) {
                (Kind::Rest, _) if text.is_empty() || tail_names.read(text, record).is_some() => {}
                (Kind::Rest, _) => unlabelled::appended(text, names, record),
                (Kind::Captures, _) => unlabelled::captured(text, names, captures, record),
                (_, Some(name)) => {
                    record.push((name, Value::Text(escape.map_or(Cow::Borrowed(text), |it| unescape(text, it)))));
                }
                (_, None) => {}
            }
        }
        bytes[start..].trim_ascii().is_empty().then_some(address)
    }
}

impl Part {
    #[inline(always)]
    fn first_end<'a>(&self, line: &'a str, start: usize, address: &mut Option<Address<'a>>) -> Option<usize> {
        let bytes = line.as_bytes();
        let first = self.after.as_bytes()[0];
        if self.kind == Kind::Address
            && first == b' '
            && let Some((ip, length)) = plain_ip(&bytes[start..])
            && self.needle.is_at(bytes, start + length)
        {
            *address = Some(Address(&line[start..start + length], ip));
            return Some(start + length);
        }
        if self.kind == Kind::Number
            && first == b' '
            && let Some(length @ 1..) = bytes[start..].iter().take(20).position(|byte| !byte.is_ascii_digit())
            && self.needle.is_at(bytes, start + length)
        {
            return Some(start + length);
        }
        let mut from = start;
        loop {
            let end = find(bytes, from, first).filter(|end| end - start <= self.kind.max_length())?;
            if self.needle.is_at(bytes, end) && !(first == b'"' && is_escaped(&bytes[start..end])) {
                let text = &line[start..end];
                let fits = match self.kind {
                    Kind::Any => true,
                    Kind::Time if is_like_local_time(text.as_bytes()) => true,
                    kind => kind.fits(text, true) && !kind.goes_on(text, &line[end..]),
                };
                if fits {
                    return Some(end);
                }
            }
            from = end + 1;
        }
    }
}

/// Enough for [`crate::time::is_time`].
#[inline(always)]
fn is_like_local_time(text: &[u8]) -> bool {
    text.len() == 26 && text[11] == b':' && text[14] == b':' && find_either(text, b'[', b'"').is_none()
}
