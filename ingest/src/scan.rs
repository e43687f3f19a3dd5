//! The fast path for Whorl's own events: a flat JSON object, read with a few vector comparisons for each value.
//!
//! It only knows plain strings, whole numbers and literals. Any other value goes to `serde_json`, and so does the whole
//! record if anything is amiss, so the two cannot disagree on what is valid.

use std::borrow::Cow;

use whorl_schemas::Event;
use wide::u8x16;

use crate::address::plain_ip;
use crate::fields::{Field, MAX_TEXT_BYTES, remake_stand_in};
use crate::search::string_stops;
use crate::value::Value;

pub(crate) struct Scanned {
    pub(crate) length: usize,
    /// Whether the object has a field that is not an event's.
    pub(crate) has_other_names: bool,
}

/// Fills a blank event from the object that `text` starts with. It gives up on a record that would be skipped, and
/// at a name that `is_foreign`, since the record may then be in another format.
#[inline(never)]
pub(crate) fn event<'a>(text: &'a str, event: &mut Event<'a>, is_foreign: &dyn Fn(&str) -> bool) -> Option<Scanned> {
    let bytes = text.as_bytes();
    let mut has_other_names = false;
    let mut position = skip_spaces(bytes, after(bytes, 0, b'{')?);
    // Each field has code of its own, whose branches are predicted since fields come in the same order on every line.
    macro_rules! in_turn {
        ($($field:ident $usual:ident,)*) => {
            loop {
                let first = position;
                $(if bytes.get(position..)?.starts_with(Field::$field.label()) {
                    let start = skip_spaces(bytes, position + Field::$field.label().len());
                    position = match $usual(Field::$field, text, start, event) {
                        Some(end) => end,
                        None => any_kind(Some(Field::$field), text, start, event)?,
                    };
                    let Some(next) = after(bytes, position, b',') else { break };
                    position = skip_spaces(bytes, next);
                })*
                if position == first {
                    let (field, start) = any_name(text, position, is_foreign)?;
                    has_other_names |= field.is_none();
                    position = any_kind(field, text, start, event)?;
                    let Some(next) = after(bytes, position, b',') else { break };
                    position = skip_spaces(bytes, next);
                }
            }
        };
    }
    in_turn! {
        Ts whole, Ja4 fingerprint, Ip address, Ua long, Path long, Protocol string, Method string, Status whole,
        Cacheable boolean, Heuristic boolean, Weight whole, Host string, Referer string, Edge string, RequestId string,
        Asn whole, Country string, OriginMs whole, HeaderOrder string,
    }
    if event.ja4.is_stand_in() {
        // Whether such a record is a request takes a closer look.
        if has_other_names || event.ip.is_none() && event.ua.is_none() && event.path.is_none() {
            return None;
        }
        remake_stand_in(event);
    }
    Some(Scanned { length: after(bytes, position, b'}')?, has_other_names })
}

// Each of these assigns the value at `start` if that is of its kind, and returns where it ends.

#[inline(always)]
fn string<'a>(field: Field, text: &'a str, start: usize, event: &mut Event<'a>) -> Option<usize> {
    let (string, end) = plain_string(text, start, false)?;
    field.assign(event, Value::Text(Cow::Borrowed(string))).ok().map(|()| end)
}

/// An agent or a path that needs no change.
#[inline(always)]
fn long<'a>(field: Field, text: &'a str, start: usize, event: &mut Event<'a>) -> Option<usize> {
    let (string, end) = plain_string(text, start, field == Field::Path).filter(|(it, _)| it.len() <= MAX_TEXT_BYTES)?;
    *if field == Field::Path { &mut event.path } else { &mut event.ua } = Some(Cow::Borrowed(string));
    Some(end)
}

#[inline(always)]
fn address(_: Field, text: &str, start: usize, event: &mut Event<'_>) -> Option<usize> {
    let (ip, length) = plain_ip(text.as_bytes().get(start..)?.strip_prefix(b"\"")?)?;
    event.ip = Some(ip);
    (text.as_bytes().get(start + 1 + length) == Some(&b'"')).then_some(start + length + 2)
}

#[inline(always)]
fn fingerprint(_: Field, text: &str, start: usize, event: &mut Event<'_>) -> Option<usize> {
    event.ja4 = text.get(start..start + 38)?.strip_prefix('"')?.strip_suffix('"')?.parse().ok()?;
    Some(start + 38)
}

#[inline(always)]
fn whole(field: Field, text: &str, start: usize, event: &mut Event<'_>) -> Option<usize> {
    let (number, length) = whole_number(text.as_bytes().get(start..)?)?;
    field.assign(event, Value::Whole(number)).ok().map(|()| start + length)
}

/// With no branch on which it is.
#[inline(always)]
fn boolean(field: Field, text: &str, start: usize, event: &mut Event<'_>) -> Option<usize> {
    let word = u64::from_le_bytes(*text.as_bytes().get(start..)?.first_chunk()?);
    let is_true = word as u32 == u32::from_le_bytes(*b"true");
    let is_false = word << 24 == u64::from_le_bytes(*b"\0\0\0false");
    if is_true == is_false {
        return None;
    }
    field.assign(event, Value::Bool(is_true)).ok()?;
    Some(start + 5 - usize::from(is_true))
}

#[inline(never)]
fn any_kind<'a>(field: Option<Field>, text: &'a str, start: usize, event: &mut Event<'a>) -> Option<usize> {
    let (value, end) = match plain_string(text, start, false) {
        Some((string, end)) => (Value::Text(Cow::Borrowed(string)), end),
        None => {
            let mut values = serde_json::Deserializer::from_str(text.get(start..)?).into_iter();
            let value = values.next()?.ok()?;
            let end = start + values.byte_offset();
            let is_verdict = field == Some(Field::Verdict) && text[start..].starts_with('{');
            (if is_verdict { Value::Text(Cow::Borrowed(&text[start..end])) } else { value }, end)
        }
    };
    field.map_or(Ok(()), |field| field.assign(event, value)).ok().map(|()| end)
}

/// The field that is named at `position`, if it is one, and where its value starts.
#[inline(never)]
fn any_name(text: &str, position: usize, is_foreign: &dyn Fn(&str) -> bool) -> Option<(Option<Field>, usize)> {
    let (name, end) = plain_string(text, position, false)?;
    let field = Field::named(name);
    let start = skip_spaces(text.as_bytes(), after(text.as_bytes(), end, b':')?);
    (field.is_some() || !is_foreign(name)).then_some((field, start))
}

#[inline(always)]
pub(crate) fn skip_spaces(bytes: &[u8], mut position: usize) -> usize {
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

/// The string whose quote is at `start` and where it ends, if it has no escape and, if it `is_path`, no query or fragment.
#[inline(always)]
fn plain_string(text: &str, start: usize, is_path: bool) -> Option<(&str, usize)> {
    let stops = |part: &[u8; 16]| {
        let part = u8x16::from(*part);
        let stops = string_stops(part);
        if is_path { stops | part.simd_eq(u8x16::splat(b'?')) | part.simd_eq(u8x16::splat(b'#')) } else { stops }
            .to_bitmask()
    };
    let inside = text.as_bytes().get(start..)?.strip_prefix(b"\"")?;
    for (index, [low, high]) in inside.as_chunks().0.as_chunks().0.iter().enumerate() {
        if let found @ 1.. = stops(low) | stops(high) << 16 {
            let length = 32 * index + found.trailing_zeros() as usize;
            return (inside[length] == b'"').then(|| (&text[start + 1..][..length], start + length + 2));
        }
    }
    None
}

/// The number and its length.
#[inline(always)]
pub(crate) fn whole_number(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut number = 0u64;
    // Nineteen digits always fit.
    for (length, byte) in bytes.iter().take(20).enumerate() {
        match byte {
            b'0'..=b'9' => number = number.wrapping_mul(10).wrapping_add(u64::from(byte - b'0')),
            b'.' | b'e' | b'E' => break,
            _ => return (length > 0 && bytes[0] != b'0').then_some((number, length)),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fields::Fields;
    use crate::flatten;
    use crate::formats::Formats;

    #[test]
    fn whatever_it_reads_serde_reads_alike() {
        let records = [
            r#"{"ts":1767225603123456789,"ja4":"t13d1516h2_8daaf6152771_e5627efa2ab1","ip":"2001:db8::a:1","path":"/a","status":200,"cacheable":true,"heuristic":false,"host":null}"#,
            r#"{"ua": "café \"quoted\" \u00e9", "weight": 1.5e3, "other": [1, {"a": "}"}], "asn": 18446744073709551616, "path": "/?b", "ip": "192.0.2.1", "ja4" : "t13d1516h2_8daaf6152771_e5627efa2ab1"}"#,
            r#"{"header_order":"Host,Accept,User-Agent","ja4":"","ip":"192.0.2.1","ua":"curl/8.5.0","path":"/a"}"#,
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut scanned = 0;
        let formats = Formats::built_in();
        for round in 0..50_000 {
            let mut record: Vec<char> = records[round % 3].chars().collect();
            for _ in 0..round / 3 % 3 {
                let at = random.usize(..record.len());
                let noise = random.choice("{}[]\",:\\ \n\t09.e-né#".chars().collect::<Vec<_>>());
                record.splice(at..at + random.usize(..2), noise.filter(|_| random.bool()));
            }
            let text = format!("{}\n{:32}", String::from_iter(record), "");
            let mut found = Event::without_ja4(None);
            match event(&text, &mut found, &|name| formats.names.find(name).is_some()) {
                Some(Scanned { length, .. }) => {
                    let mut record = Vec::new();
                    assert_eq!(flatten::object(&text, &formats.names, &mut record), Some(length), "{text}");
                    let slots = formats.all[Formats::NATIVE].slots(&record, &mut Default::default());
                    assert_eq!(Ok(found), Fields::from_fn(|index| slots[index].clone()).into_event(), "{text}");
                }
                None if round / 3 % 3 == 0 => panic!("a clean record missed the fast path: {text}"),
                None => continue,
            }
            scanned += 1;
        }
        assert!(scanned > 18_000, "{scanned}");
    }
}
