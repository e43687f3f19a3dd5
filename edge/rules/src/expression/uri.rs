//! One spelling for the many that an origin takes as the same URI: RFC 3986's normal form, and as at Cloudflare, a
//! backslash is a slash and a run of slashes is one.

use std::borrow::Cow;

use memchr::{memchr2_iter, memmem, memrchr};
use smallvec::SmallVec;

use super::reader::Buffer;

/// The path as rules compare it.
pub fn normal_path(path: &str) -> Cow<'_, str> {
    let mut normal = Buffer::new();
    write_normal_path(path.as_bytes(), &mut normal);
    if *normal == *path.as_bytes() { path.into() } else { String::from_utf8_lossy(&normal).into_owned().into() }
}

/// Writes to an empty buffer.
pub(super) fn write_normal_path(path: &[u8], out: &mut Buffer) {
    let is_slash = |byte: &u8| matches!(byte, b'/' | b'\\');
    let mut segments = path.split(is_slash).peekable();
    push_with_normal_escapes(segments.next().unwrap_or_default(), out);
    while let Some(segment) = segments.next() {
        let start = out.len();
        out.push(b'/');
        push_with_normal_escapes(segment, out);
        let kept = match &out[start + 1..] {
            b"" | b"." => start,
            b".." => memrchr(b'/', &out[..start]).unwrap_or(start),
            _ => continue,
        };
        out.truncate(kept);
        if segments.peek().is_none() {
            out.push(b'/');
        }
    }
}

/// Decodes what needs no escape, and escapes what cannot be sent without. `%2F` stays, since it is no slash.
pub(super) fn push_with_normal_escapes<const N: usize>(mut text: &[u8], out: &mut SmallVec<[u8; N]>) {
    loop {
        let plain = text.iter().position(|byte| *byte == b'%' || !byte.is_ascii_graphic()).unwrap_or(text.len());
        out.extend_from_slice(&text[..plain]);
        text = &text[plain..];
        let Some(&first) = text.first() else { return };
        let escaped = escape_at(text);
        match escaped.unwrap_or(first) {
            b'%' if escaped.is_none() => out.push(b'%'),
            byte if is_unreserved(byte) => out.push(byte),
            byte => {
                let digit = |nibble: u8| b"0123456789ABCDEF"[usize::from(nibble)];
                out.extend_from_slice(&[b'%', digit(byte >> 4), digit(byte & 15)]);
            }
        }
        text = &text[if escaped.is_some() { 3 } else { 1 }..];
    }
}

/// The path as servers such as nginx take it, if that may differ: `%2F` is a slash, `%40` is `@`, and a backslash is
/// nothing special.
pub(crate) fn other_reading(path: &str) -> Option<String> {
    let respelt = |at: usize| match escape_at(&path.as_bytes()[at..]) {
        Some(byte) if b"/@!$&'()*+,;=:[]".contains(&byte) => Some((at, 3, char::from(byte).to_string())),
        _ => (path.as_bytes()[at] == b'\\').then(|| (at, 1, "%5C".into())),
    };
    let mut other = String::new();
    let mut end = 0;
    for (at, length, text) in memchr2_iter(b'%', b'\\', path.as_bytes()).filter_map(respelt) {
        other.extend([&path[end..at], &text]);
        end = at + length;
    }
    (end > 0).then(|| other + &path[end..])
}

pub(super) fn has_needless_escapes(text: &[u8]) -> bool {
    text.windows(3).any(|window| escape_at(window).is_some_and(is_unreserved))
}

/// Whether a literal has something that no normal path has.
pub(super) fn has_odd_segments(text: &[u8], is_whole: bool) -> bool {
    let after_scheme = match memmem::find(text, b"://") {
        Some(colon) if !text[..colon].contains(&b'/') => &text[colon + 2..],
        _ => text,
    };
    let has = |odd: &str| memmem::find(after_scheme, odd.as_bytes()).is_some();
    ["//", "\\", "/./", "/.?"].into_iter().any(has)
        || text.split(|byte| matches!(byte, b'/' | b'?')).any(|segment| segment == b"..")
        || is_whole && text.ends_with(b"/.")
}

/// What follows the last dot of the last segment. A dot that starts the segment does not count.
pub(super) fn extension(path: &[u8]) -> &[u8] {
    let name = &path[memrchr(b'/', path).map_or(0, |slash| slash + 1)..];
    memrchr(b'.', name).filter(|dot| *dot > 0).map_or(&[], |dot| &name[dot + 1..])
}

/// Without a port, or the final dot of a fully qualified name.
pub fn bare_host(host: &str) -> &str {
    let end = if host.starts_with('[') { host.find(']').map(|bracket| bracket + 1) } else { host.find(':') };
    host[..end.unwrap_or(host.len())].trim_end_matches('.')
}

pub(crate) fn hex_byte(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)
}

fn escape_at(text: &[u8]) -> Option<u8> {
    let [b'%', high, low, ..] = *text else { return None };
    hex_byte(high, low)
}

fn is_unreserved(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | b'~')
}
