//! How logs write the bytes that would break a line.

use std::borrow::Cow;

/// With `\`: `\x22` as nginx and Zeek write it, `\"` as Apache does, and JSON's escapes. With another `marker`: that
/// and two hex digits, as HAProxy's `#22`.
pub(crate) fn unescape(text: &str, marker: u8) -> Cow<'_, str> {
    if memchr::memchr(marker, text.as_bytes()).is_none() {
        return Cow::Borrowed(text);
    }
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let [first, after @ ..] = rest {
        let (byte, next) = match after {
            _ if *first != marker => (*first, after),
            [high, low, next @ ..]
                if marker != b'\\'
                    && let Some(byte) = hex(*high, *low) =>
            {
                (byte, next)
            }
            _ if marker != b'\\' => (*first, after),
            [b'x', high, low, next @ ..] | [b'u', b'0', b'0', high @ b'0'..=b'7', low, next @ ..]
                if let Some(byte) = hex(*high, *low) =>
            {
                (byte, next)
            }
            [byte @ (b'"' | b'\'' | b'\\' | b'/'), next @ ..] => (*byte, next),
            [b't', next @ ..] => (b'\t', next),
            [b'n', next @ ..] => (b'\n', next),
            [b'r', next @ ..] => (b'\r', next),
            _ => (*first, after),
        };
        bytes.push(byte);
        rest = next;
    }
    Cow::Owned(String::from_utf8_lossy(&bytes).into_owned())
}

/// Without `escape=json`, nginx writes `\x22` into a log that is otherwise JSON.
pub(crate) fn mend_json(text: &str) -> Option<String> {
    memchr::memmem::find(text.as_bytes(), b"\\x")?;
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        let length = match rest {
            [b'\\', b'x', high, low, ..] if let Some(byte) = hex(*high, *low) => {
                if byte.is_ascii() {
                    bytes.extend([b'\\', b'u', b'0', b'0', *high, *low])
                } else {
                    bytes.push(byte)
                }
                rest = &rest[4..];
                continue;
            }
            [b'\\', _, ..] => 2,
            _ => 1,
        };
        bytes.extend(&rest[..length]);
        rest = &rest[length..];
    }
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn hex(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)
}
