//! Finds the strings of a JSON body, which may be cut off or malformed.

use std::iter;

use arrayvec::ArrayVec;
use memchr::{memchr, memchr2};

use crate::field::{Field, Name, Place};

/// A string that lies deeper is rated, but has no name.
const MAX_DEPTH: usize = 32;
const NOT_UTF8: u8 = 0xff;

/// Visits keys too. Gives false on meeting something between the strings that JSON does not have there.
pub(crate) fn strings(mut rest: &[u8], visit: &mut impl FnMut(Field<'_>, &[u8])) -> bool {
    let mut keys = [None; MAX_DEPTH];
    let mut depth = 0usize;
    loop {
        let opening = memchr(b'"', rest);
        for byte in &rest[..opening.unwrap_or(rest.len())] {
            match byte {
                b'{' | b'[' => {
                    keys.get_mut(depth).into_iter().for_each(|key| *key = None);
                    depth += 1;
                }
                b'}' | b']' => depth = depth.saturating_sub(1),
                _ if byte.is_ascii_digit() || b":, \t\r\n+-.Etruefalsn".contains(byte) => {}
                _ => return false,
            }
        }
        let Some(opening) = opening else { return true };
        rest = &rest[opening + 1..];
        let string = &rest[..string_length(rest)];
        rest = rest.get(string.len() + 1..).unwrap_or_default();
        if rest.trim_ascii_start().starts_with(b":")
            && let Some(key) = keys.get_mut(depth.wrapping_sub(1))
        {
            *key = Some(string);
        }
        visit(Field::input(Place::Json, keys.get(..depth).map_or(Name::None, Name::Keys)), string);
    }
}

/// A string that is cut off ends with the text.
fn string_length(text: &[u8]) -> usize {
    let mut from = 0;
    while let Some(found) = text.get(from..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        if text[from + found] == b'"' {
            return from + found;
        }
        from += found + 2;
    }
    text.len()
}

/// The bytes that a string stands for. A faulty escape ends them with one that is not UTF-8, so they match no name.
pub(crate) fn unescaped(mut rest: &[u8]) -> impl Iterator<Item = u8> {
    let characters = iter::from_fn(move || {
        let mut bytes = ArrayVec::<u8, 4>::new();
        match *rest.split_off_first()? {
            b'\\' => match take_escape(&mut rest) {
                Some(character) => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                None => {
                    rest = &[];
                    bytes.push(NOT_UTF8);
                }
            },
            byte => bytes.push(byte),
        }
        Some(bytes)
    });
    characters.flatten()
}

/// Takes what follows a backslash.
fn take_escape(rest: &mut &[u8]) -> Option<char> {
    match *rest.split_off_first()? {
        sign @ (b'"' | b'\\' | b'/') => Some(sign.into()),
        b'b' => Some('\x08'),
        b'f' => Some('\x0c'),
        b'n' => Some('\n'),
        b'r' => Some('\r'),
        b't' => Some('\t'),
        b'u' => {
            let first = take_code_unit(rest)?;
            char::from_u32(first.into()).or_else(|| {
                *rest = rest.strip_prefix(br"\u")?;
                char::decode_utf16([first, take_code_unit(rest)?]).next()?.ok()
            })
        }
        _ => None,
    }
}

fn take_code_unit(rest: &mut &[u8]) -> Option<u16> {
    rest.split_off(..4)?.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_named_by_the_keys_above_it() {
        let deep = format!(r#"{{"a": {}"=4"{}, "b": "=5"}}"#, "[".repeat(40), "]".repeat(40));
        let mut names = Vec::new();
        for body in [r#"{"a": [{"b" : "=1"}, "=2"], "c": {"d": ["=3"]}}"#, &deep] {
            strings(body.as_bytes(), &mut |field, value| {
                names.extend(value.starts_with(b"=").then(|| field.label().name().to_owned()));
            });
        }
        assert_eq!(names, ["a.b", "a", "c.d", "", "b"]);
    }
}
