//! The fast path for Whorl's own events: a flat JSON object, read with a few vector comparisons for each value.
//!
//! It only knows plain strings, whole numbers and literals. Any other value goes to `serde_json`, and so does the whole
//! record if anything is amiss, so the two cannot disagree on what is valid.

use std::borrow::Cow;

use wide::u8x16;

use crate::fields::{Field, Fields};
use crate::value::Value;

/// Fills `fields` from the object that `text` starts with, and returns its length. It gives up at a name that
/// `is_foreign`, since the record may then be in another format.
///
/// Each value is built where it belongs: passing it through the stack stalls on store forwarding.
#[inline(never)]
pub(crate) fn object<'a>(text: &'a str, fields: &mut Fields<'a>, is_foreign: impl Fn(&str) -> bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut ignored = Value::Absent;
    let mut position = after(bytes, 0, b'{')?;
    loop {
        position = skip_spaces(bytes, position);
        // Fields come in the same order on every line, so these comparisons are predicted and need not be waited for.
        let (slot, after_colon) = if let Some((field, length)) = Field::leading(bytes.get(position..)?.first_chunk()?) {
            (&mut fields[field], position + length)
        } else {
            let name_start = after(bytes, position, b'"')?;
            let name_end = end_of_plain_string(bytes, name_start)?;
            let name = text.get(name_start..name_end)?;
            let slot = match Field::named(name) {
                Some(field) => &mut fields[field],
                None if is_foreign(name) => return None,
                None => &mut ignored,
            };
            (slot, after(bytes, name_end + 1, b':')?)
        };
        let (name_start, start) = (position, skip_spaces(bytes, after_colon));
        position = match bytes.get(start..)? {
            [b'"', ..] if let Some(end) = end_of_plain_string(bytes, start + 1) => {
                *slot = Value::Text(Cow::Borrowed(text.get(start + 1..end)?));
                end + 1
            }
            digits @ [b'1'..=b'9', ..] if let Some((number, length)) = whole_number(digits) => {
                *slot = Value::Whole(number);
                start + length
            }
            [b't', b'r', b'u', b'e', ..] => {
                *slot = Value::Bool(true);
                start + 4
            }
            [b'f', b'a', b'l', b's', b'e', ..] => {
                *slot = Value::Bool(false);
                start + 5
            }
            [b'n', b'u', b'l', b'l', ..] => {
                *slot = Value::Null;
                start + 4
            }
            [b'{', ..] if bytes[name_start..].starts_with(b"\"verdict\"") => {
                let end = start + any_value(text.get(start..)?, slot)?;
                *slot = Value::Text(Cow::Borrowed(text.get(start..end)?));
                end
            }
            _ => start + any_value(text.get(start..)?, slot)?,
        };
        match after(bytes, position, b',') {
            Some(next) => position = next,
            None => return after(bytes, position, b'}'),
        }
    }
}

#[inline(always)]
fn skip_spaces(bytes: &[u8], mut position: usize) -> usize {
    while bytes.get(position) == Some(&b' ') {
        position += 1;
    }
    position
}

/// The position after `token`, if that comes next.
#[inline(always)]
fn after(bytes: &[u8], position: usize, token: u8) -> Option<usize> {
    if bytes.get(position) == Some(&token) {
        return Some(position + 1);
    }
    let position = skip_spaces(bytes, position);
    (bytes.get(position) == Some(&token)).then_some(position + 1)
}

/// The position of the closing quote, if there is no escape before it.
#[inline(always)]
fn end_of_plain_string(bytes: &[u8], start: usize) -> Option<usize> {
    for (index, part) in bytes.get(start..)?.as_chunks::<16>().0.iter().enumerate() {
        let part = u8x16::from(*part);
        let quotes = part.simd_eq(u8x16::splat(b'"'));
        let control = part.min(u8x16::splat(0x1f)).simd_eq(part);
        let stops = (quotes | part.simd_eq(u8x16::splat(b'\\')) | control).to_bitmask();
        if stops != 0 {
            let offset = stops.trailing_zeros();
            return (quotes.to_bitmask() >> offset & 1 == 1).then_some(start + 16 * index + offset as usize);
        }
    }
    None
}

/// The number and its length.
#[inline(always)]
fn whole_number(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut number = 0u64;
    // Nineteen digits always fit.
    for (length, byte) in bytes.iter().take(20).enumerate() {
        match byte {
            b'0'..=b'9' => number = number.wrapping_mul(10).wrapping_add(u64::from(byte - b'0')),
            b'.' | b'e' | b'E' => break,
            _ => return Some((number, length)),
        }
    }
    None
}

/// Returns the value's length.
#[cold]
fn any_value<'a>(text: &'a str, slot: &mut Value<'a>) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    *slot = values.next()?.ok()?;
    Some(values.byte_offset())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::flatten;
    use crate::formats::Formats;

    #[test]
    fn whatever_it_reads_serde_reads_alike() {
        let records = [
            r#"{"ts":1767225603123456789,"ja4":"t13d","status":200,"cacheable":true,"heuristic":false,"host":null}"#,
            r#"{"ua": "café \"quoted\" \u00e9", "weight": 1.5e3, "other": [1, {"a": "}"}], "asn": 18446744073709551616}"#,
        ];
        let (mut random, mut scanned) = (fastrand::Rng::with_seed(1), 0);
        let formats = Formats::built_in();
        for round in 0..50_000 {
            let mut record: Vec<char> = records[round % 2].chars().collect();
            for _ in 0..round / 2 % 3 {
                let (at, noise) =
                    (random.usize(..record.len()), random.choice("{}[]\",:\\ \n\t09.e-né".chars().collect::<Vec<_>>()));
                record.splice(at..at + random.usize(..2), noise.filter(|_| random.bool()));
            }
            let text = format!("{}\n{:16}", String::from_iter(record), "");
            let mut fields = Fields::default();
            match object(&text, &mut fields, |name| formats.names.find(name).is_some()) {
                Some(length) => {
                    let mut record = Vec::new();
                    assert_eq!(flatten::object(&text, &formats.names, &mut record), Some(length), "{text}");
                    let slots = formats.all[Formats::NATIVE].slots(&record, &mut Default::default());
                    assert_eq!(fields, Fields::from_fn(|index| slots[index].clone()), "{text}");
                }
                None if round / 2 % 3 == 0 => panic!("a clean record missed the fast path: {text}"),
                None => continue,
            }
            scanned += 1;
        }
        assert!(scanned > 25_000, "{scanned}");
    }
}
