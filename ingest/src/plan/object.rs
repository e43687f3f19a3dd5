//! From a JSON object on one line to its values, in place. `flatten.rs` is the plain twin.
//!
//! It reads usual strings, short numbers and literals itself, and asks `serde_json` about any other value.

use super::keys::Keys;
use crate::formats::{Name, Names, Record};
use crate::scan::{skip_spaces, whole_number};
use crate::search::{end_of_plain_string, string_stop};
use crate::value::Value;

/// Far below `serde_json`'s limit, which is left to the plain reader.
const MAX_DEPTH: u8 = 16;
/// With no exponent, a number of this length is in range.
const MAX_NUMBER_BYTES: usize = 64;

#[derive(Default)]
pub(crate) struct Object {
    pub(crate) length: usize,
    /// Whether it has a name that only other formats than Whorl's own know.
    pub(crate) is_foreign: bool,
    pub(crate) has_extras: bool,
}

/// Adds the values of the object that `text` starts with to `record`. If it gives up, some may have been added.
#[inline(never)]
pub(crate) fn read_object<'a>(
    text: &'a str,
    names: &Names,
    keys: &mut Keys,
    record: &mut Record<'a>,
) -> Option<Object> {
    text.starts_with('{').then(|| keys.make_room())?;
    let mut reader = Reader { text, names, keys, record, found: Object::default() };
    let length = reader.members(Keys::ROOT, 0, 0)?;
    Some(Object { length, ..reader.found })
}

/// Each method takes the position at which a value starts, and returns where it ends.
struct Reader<'r, 'a> {
    text: &'a str,
    names: &'r Names,
    keys: &'r mut Keys,
    record: &'r mut Record<'a>,
    found: Object,
}

impl<'a> Reader<'_, 'a> {
    fn members(&mut self, parent: usize, start: usize, depth: u8) -> Option<usize> {
        let text = self.text;
        let bytes = text.as_bytes();
        let mut position = skip_spaces(bytes, start + 1);
        if *bytes.get(position)? == b'}' {
            return Some(position + 1);
        }
        let mut previous = None;
        let mut index = self.keys.get(parent).first;
        let mut has_others = false;
        loop {
            if index == Keys::ROOT || !self.keys.get(index).written.is_at(bytes, position) {
                index = self.unexpected_key(parent, previous, position)?;
            }
            let key = self.keys.get(index);
            let next = key.next;
            self.found.is_foreign |= key.is_foreign;
            self.found.has_extras |= key.is_extra;
            position = skip_spaces(bytes, position + key.written.len());
            position = match key.name {
                Some(name) if matches!(bytes.get(position)?, b'{' | b'[') => {
                    self.nested(index, name, position, depth)?
                }
                Some(name) => {
                    let (value, end) = scalar(text, position)?;
                    self.record.push((name, value));
                    end
                }
                None => {
                    has_others = true;
                    pass_over(text, position, depth)?
                }
            };
            match bytes.get(position)? {
                b',' => position = skip_spaces(bytes, position + 1),
                b'}' => break,
                _ => return None,
            }
            previous = Some(index);
            index = next;
        }
        if has_others && parent == Keys::ROOT {
            self.record.push((Name::OTHER, Value::Nested));
        }
        Some(position + 1)
    }

    #[inline(never)]
    fn unexpected_key(&mut self, parent: usize, previous: Option<usize>, start: usize) -> Option<usize> {
        let end = end_of_key(self.text.as_bytes(), start)?;
        self.keys.learn(parent, previous, &self.text[start + 1..end - 2], self.names)
    }

    /// An array or object that has a name.
    #[inline(never)]
    fn nested(&mut self, index: usize, name: Name, start: usize, depth: u8) -> Option<usize> {
        let key = self.keys.get(index);
        let (value, end) = match self.text.as_bytes()[start] {
            _ if depth == MAX_DEPTH => return None,
            b'{' if key.is_verdict => {
                let end = pass_over(self.text, start, depth)?;
                (Value::Text(self.text[start..end].into()), end)
            }
            b'{' => (Value::Nested, self.members(index, start, depth + 1)?),
            _ if key.has_order => return None,
            _ => {
                let (joined, end) = joined_scalars(self.text, start)?;
                (joined.filter(|_| depth > 0).unwrap_or(Value::Nested), end)
            }
        };
        self.record.push((name, value));
        Some(end)
    }
}

/// After the colon of a key that has no escape.
#[inline(always)]
fn end_of_key(bytes: &[u8], start: usize) -> Option<usize> {
    end_of_plain_string(bytes, start).filter(|end| bytes.get(*end) == Some(&b':')).map(|colon| colon + 1)
}

/// The values of a repeated header.
fn joined_scalars(text: &str, start: usize) -> Option<(Option<Value<'_>>, usize)> {
    let mut joined = None::<Value<'_>>;
    let end = items(text.as_bytes(), start, b']', |position| {
        let (value, end) = scalar(text, position)?;
        joined = Some(match joined.take() {
            Some(earlier) => earlier.joined(&value),
            None => value,
        });
        Some(end)
    })?;
    Some((joined, end))
}

/// Calls `item` for each item of an array or object.
#[inline(always)]
fn items(bytes: &[u8], start: usize, closer: u8, mut item: impl FnMut(usize) -> Option<usize>) -> Option<usize> {
    let mut position = skip_spaces(bytes, start + 1);
    if *bytes.get(position)? != closer {
        position = item(position)?;
        while *bytes.get(position)? == b',' {
            position = item(skip_spaces(bytes, position + 1))?;
        }
    }
    (*bytes.get(position)? == closer).then_some(position + 1)
}

#[inline(always)]
fn scalar(text: &str, start: usize) -> Option<(Value<'_>, usize)> {
    let bytes = text.as_bytes();
    if let Some(end) = end_of_plain_string(bytes, start) {
        return Some((Value::Text(text.get(start + 1..end - 1)?.into()), end));
    }
    match bytes.get(start..)? {
        [b'0', b',', ..] => Some((Value::Whole(0), start + 1)),
        rest if let Some((whole, length)) = whole_number(rest) => Some((Value::Whole(whole), start + length)),
        [b't', b'r', b'u', b'e', ..] => Some((Value::Bool(true), start + 4)),
        [b'f', b'a', b'l', b's', b'e', ..] => Some((Value::Bool(false), start + 5)),
        [b'n', b'u', b'l', b'l', ..] => Some((Value::Null, start + 4)),
        _ => unusual_scalar(text, start),
    }
}

#[inline(never)]
fn unusual_scalar(text: &str, start: usize) -> Option<(Value<'_>, usize)> {
    if let Some((string, end)) = escaped_string(text, start) {
        return Some((Value::Text(string.into()), end));
    }
    let rest = text.get(start..).filter(|rest| matches!(rest.as_bytes(), [b'"' | b'-' | b'0'..=b'9', ..]))?;
    let mut values = serde_json::Deserializer::from_str(rest).into_iter();
    let value = values.next()?.ok()?;
    Some((value, start + values.byte_offset()))
}

/// A string that has only the escapes which are common in logs. Go's JSON has one in nearly every query.
fn escaped_string(text: &str, start: usize) -> Option<(String, usize)> {
    const USUAL_BYTES: usize = 256;
    let bytes = text.as_bytes();
    let mut position = (*bytes.get(start)? == b'"').then_some(start + 1)?;
    let mut string = String::with_capacity(USUAL_BYTES);
    loop {
        let stop = string_stop(bytes, position)?;
        string.push_str(&text[position..stop]);
        let (meant, length) = match &bytes[stop..] {
            [b'"', ..] => return Some((string, stop + 1)),
            [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => (char::from(*byte), 2),
            rest if rest.starts_with(br"\u0026") => ('&', 6),
            _ => return None,
        };
        string.push(meant);
        position = stop + length;
    }
}

/// Checks a value that no format has a name for.
#[inline(always)]
fn pass_over(text: &str, start: usize, depth: u8) -> Option<usize> {
    let bytes = text.as_bytes();
    match bytes.get(start)? {
        b'{' | b'[' => pass_over_nested(text, start, depth),
        b'0'..=b'9' if let Some(end) = end_of_plain_number(bytes, start) => Some(end),
        _ => scalar(text, start).map(|(_, end)| end),
    }
}

#[inline(never)]
fn pass_over_nested(text: &str, start: usize, depth: u8) -> Option<usize> {
    let bytes = text.as_bytes();
    let is_object = bytes[start] == b'{';
    let depth = Some(depth + 1).filter(|depth| *depth <= MAX_DEPTH)?;
    items(bytes, start, if is_object { b'}' } else { b']' }, |position| {
        pass_over(text, if is_object { skip_spaces(bytes, end_of_key(bytes, position)?) } else { position }, depth)
    })
}

/// Digits, and perhaps a fraction.
#[inline(always)]
fn end_of_plain_number(bytes: &[u8], start: usize) -> Option<usize> {
    let digits = |from: usize| Some(from + bytes[from..].iter().position(|byte| !byte.is_ascii_digit())?);
    let mut end = if bytes[start] == b'0' { start + 1 } else { digits(start)? };
    if *bytes.get(end)? == b'.' {
        end = digits(end + 1).filter(|after| *after > end + 1)?;
    }
    (end - start <= MAX_NUMBER_BYTES && !matches!(bytes[end], b'e' | b'E')).then_some(end)
}
