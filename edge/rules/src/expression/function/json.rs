//! Finds one value in JSON. It does not check the rest, or a client could hide the value from a rule with deep
//! nesting, a bad byte or a tail so long that the body is cut off.

use memchr::memchr2;

use super::coding::{code_unit, surrogate_pair};
use crate::expression::value::Bytes;

#[derive(Debug)]
pub(super) enum Step {
    Key(Vec<u8>),
    Index(usize),
}

pub(super) fn string(document: &[u8], steps: &[Step]) -> Option<Bytes> {
    unescape(find(document, steps)?)
}

/// `42.0` is no integer.
pub(super) fn integer(document: &[u8], steps: &[Step]) -> Option<i128> {
    str::from_utf8(find(document, steps)?).ok()?.parse().ok()
}

fn find<'a>(document: &'a [u8], steps: &[Step]) -> Option<&'a [u8]> {
    let root = document.strip_prefix(b"\xef\xbb\xbf").unwrap_or(document).trim_ascii();
    steps.iter().try_fold(root, |value, step| match step {
        Step::Index(index) => values(value.strip_prefix(b"[")?).nth(*index),
        Step::Key(wanted) => {
            let mut values = values(value.strip_prefix(b"{")?);
            let members = std::iter::from_fn(|| values.next().zip(values.next()));
            // Of equal keys, most parsers keep the last.
            members.filter(|(key, _)| unescape(key).is_some_and(|key| key[..] == wanted[..])).last().map(|it| it.1)
        }
    })
}

/// The items of an array, or an object's keys and values in turn.
fn values(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let start = rest.iter().position(|byte| !is_between_values(*byte))?;
        let (value, after) = rest[start..].split_at(value_length(&rest[start..]));
        rest = after;
        Some(value).filter(|value| !value.is_empty())
    })
}

fn is_between_values(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b',' | b':')
}

/// It is 0 at a closing bracket.
fn value_length(text: &[u8]) -> usize {
    let mut depth = 0_usize;
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => at += string_length(&text[at..]) - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 0 => return at,
            b'}' | b']' => depth -= 1,
            _ if depth == 0 && is_between_values(byte) => return at,
            _ => {}
        }
        at += 1;
        if depth == 0 && matches!(byte, b'"' | b'}' | b']') {
            break;
        }
    }
    at
}

/// With its quotes.
fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    loop {
        match text.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
            Some(found) if text[at + found] == b'"' => return at + found + 1,
            Some(found) => at += found + 2,
            None => return text.len(),
        }
    }
}

/// None if the value is no string.
fn unescape(value: &[u8]) -> Option<Bytes> {
    let mut rest = value.strip_prefix(b"\"")?;
    let mut out = Bytes::new();
    loop {
        let (plain, special) = rest.split_at(memchr2(b'"', b'\\', rest).unwrap_or(rest.len()));
        out.extend_from_slice(plain);
        let [b'\\', letter, ..] = *special else { return Some(out) };
        if let Some((length, char)) = unicode_escape(special) {
            out.extend_from_slice(char.encode_utf8(&mut [0; 4]).as_bytes());
            rest = &special[length..];
        } else {
            out.push(b"bfnrt".iter().position(|known| *known == letter).map_or(letter, |at| b"\x08\x0c\n\r\t"[at]));
            rest = &special[2..];
        }
    }
}

/// The length of the escape that the text starts with, and its character.
fn unicode_escape(text: &[u8]) -> Option<(usize, char)> {
    let unit = |text: &[u8]| code_unit(*text.strip_prefix(b"\\u")?.first_chunk()?);
    let first = unit(text)?;
    let pair = unit(&text[6..]).and_then(|second| surrogate_pair(first, second));
    let alone = char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER);
    Some(pair.map_or((6, alone), |char| (12, char)))
}
