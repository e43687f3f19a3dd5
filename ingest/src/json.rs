//! JSON records: one a line, in an array, pretty-printed or run together.

use std::borrow::Cow;
use std::fmt;

use memchr::{memchr, memmem, memrchr};
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use whorl_schemas::wire::Reason;

use crate::fields::{Field, Fields, Value};
use crate::{Skip, scan};

/// Hands over each record of `text`, with the offset at which it starts.
pub(crate) fn decode<'a>(text: &'a str, mut each: impl FnMut(usize, Result<&mut Fields<'a>, Skip>)) {
    let bytes = text.as_bytes();
    let mut position = 0;
    while let Some(start) = next_start(bytes, position) {
        let mut fields = Fields::default();
        let length = scan::object(&text[start..], &mut fields).or_else(|| {
            let mut records = serde_json::Deserializer::from_str(&text[start..]).into_iter();
            fields = records.next()?.ok()?;
            Some(records.byte_offset())
        });
        if let Some(length) = length {
            position = start + length;
            each(start, Ok(&mut fields));
        } else {
            position = end_of_bad_record(bytes, start).unwrap_or(bytes.len());
            let record = text[start..position].trim_end();
            each(start, Err(Skip::new(Reason::Malformed, explain(record)).at_value(record)));
        }
    }
}

/// Parses a bad record alone, so that the cause is not one that the next line happened to give.
fn explain(record: &str) -> String {
    let is_object = record.starts_with('{');
    match serde_json::from_str::<Fields>(record) {
        Err(error) if is_object && error.is_eof() => "the JSON object is cut off".into(),
        Err(error) if is_object => {
            let message = error.to_string();
            format!("not valid JSON: {}", message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause))
        }
        _ => "not a JSON object".into(),
    }
}

/// How many bytes at the start of `bytes` are whole records, good or bad, whatever may follow.
pub(crate) fn whole_records(bytes: &[u8]) -> usize {
    // No valid JSON has `}` and `{` with only a line break between them, so that is a safe place to start.
    let after_object = |newline: &usize| bytes[..*newline].trim_ascii_end().ends_with(b"}");
    let mut position = memmem::rfind_iter(bytes, b"\n{").find(after_object).unwrap_or(0);
    while let Some(start) = next_start(bytes, position) {
        let mut records = serde_json::Deserializer::from_slice(&bytes[start..]).into_iter::<IgnoredAny>();
        let end = match if bytes[start] == b'{' && !is_too_deep(&bytes[start..]) { records.next() } else { None } {
            Some(Ok(_)) => Some(start + records.byte_offset()),
            Some(Err(error)) if error.is_eof() => None,
            _ => end_of_bad_record(bytes, start),
        };
        match end {
            Some(end) => position = end,
            // Whether a record starts its line matters to `end_of_bad_record`, so its indentation stays with it.
            None => return memrchr(b'\n', &bytes[position..start]).map_or(position, |newline| position + newline + 1),
        }
    }
    memrchr(b'\n', &bytes[position..]).map_or(position, |newline| position + newline + 1)
}

/// Without this limit, each of many unclosed records would be followed to the end of the block.
fn is_too_deep(bytes: &[u8]) -> bool {
    const MAX_DEPTH: u32 = 128;
    let (mut depth, mut in_string, mut bytes) = (0, false, bytes.iter());
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'\n', true) => break,
            (b'{' | b'[', false) if depth == MAX_DEPTH => return true,
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) if depth <= 1 => break,
            (b'}' | b']', false) => depth -= 1,
            _ => {}
        }
    }
    false
}

/// Passes over white space, the punctuation of an array of records, and the byte-order marks of joined files.
fn next_start(bytes: &[u8], mut position: usize) -> Option<usize> {
    loop {
        position += match bytes.get(position..)? {
            [] => return None,
            [b' ' | b'\t' | b'\r' | b'\n' | b',' | b'[' | b']', ..] => 1,
            [0xef, 0xbb, 0xbf, ..] => 3,
            _ => return Some(position),
        };
    }
}

/// Where to go on after a record that cannot be parsed, so that it costs no good one. `None` if that is not in sight.
fn end_of_bad_record(bytes: &[u8], start: usize) -> Option<usize> {
    let indentation = bytes[..start].iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    let starts_line = matches!(bytes[..start - indentation].last(), None | Some(b'\n'));
    let mut position = start;
    let mut end = loop {
        position += 1 + memchr::memchr2(b'\n', b'{', bytes.get(position + 1..)?)?;
        if bytes[position] == b'\n' {
            break position;
        }
        let before = bytes[start..position].trim_ascii_end();
        if before.ends_with(b"}") || !starts_line && before.ends_with(b",") {
            return Some(position);
        }
    };
    // A pretty-printed record goes on for as long as its lines are indented further, and through its closing brace.
    while bytes[start..].starts_with(b"{\n") || bytes[start..].starts_with(b"{\r\n") {
        let line = &bytes[end + 1..];
        let depth = line.iter().position(|byte| !matches!(byte, b' ' | b'\t'))?;
        if depth <= indentation {
            return Some(if line[depth] == b'}' { end + depth + 2 } else { end });
        }
        end += 1 + memchr(b'\n', line)?;
    }
    Some(end)
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Record;

        impl<'de> Visitor<'de> for Record {
            type Value = Fields<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut fields = Fields::default();
                while let Some(name) = map.next_key::<Value>()? {
                    match name.as_text().and_then(Field::named) {
                        Some(field) => fields[field] = map.next_value()?,
                        None => drop(map.next_value::<Value>()?),
                    }
                }
                Ok(fields)
            }
        }

        deserializer.deserialize_map(Record)
    }
}

impl<'de> Deserialize<'de> for Value<'de> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

/// Takes a value of any kind, so that a wrong kind is a skip with a reason and not a syntax error. Unlike
/// `IgnoredAny`, it stops at `serde_json`'s limit of nesting.
struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Value<'de>, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value<'de>, E> {
        Ok(Value::Bool(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value<'de>, E> {
        Ok(Value::Whole(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value<'de>, E> {
        Ok(Value::Float(value as f64))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value<'de>, E> {
        Ok(Value::Float(value))
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Value<'de>, E> {
        Ok(Value::Text(Cow::Borrowed(value)))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value<'de>, E> {
        Ok(Value::Text(Cow::Owned(value.into())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value<'de>, A::Error> {
        while items.next_element::<Value>()?.is_some() {}
        Ok(Value::Nested)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value<'de>, A::Error> {
        while entries.next_entry::<Value, Value>()?.is_some() {}
        Ok(Value::Nested)
    }
}
