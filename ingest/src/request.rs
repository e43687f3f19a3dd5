//! Brings the parts of a request, as other logs write them, to the form that an event has.

use std::borrow::Cow;

use crate::fields::{Field, Fields};
use crate::value::Value;

/// `line` is a request line, such as `GET /a?b HTTP/1.1`.
pub(crate) fn complete<'a>(fields: &mut Fields<'a>, line: Option<&'a str>) {
    for (field, text) in [Field::Method, Field::Path, Field::Protocol].into_iter().zip(line.map_or([None; 3], parts)) {
        // The line has the path as it was asked for, where a field may have it as it was rewritten.
        if let Some(text) = text.filter(|_| field == Field::Path || fields[field].is_unknown()) {
            fields[field] = Value::Text(text.into());
        }
    }
    if fields[Field::Path].is_unknown() {
        fields[Field::Path] = Value::Absent;
    }
    // HTTP/2 and proxy requests are logged as whole URLs.
    if let Some((host, path)) = fields[Field::Path].as_text().and_then(split_url) {
        let host = host.to_owned();
        let path = if path.starts_with('/') { path.to_owned() } else { format!("/{path}") };
        fields[Field::Path] = Value::Text(path.into());
        if fields[Field::Host].is_unknown() {
            fields[Field::Host] = Value::Text(host.into());
        }
    }
    if let Value::Text(country) = &mut fields[Field::Country]
        && country.len() == 2
    {
        *country = in_capitals(country);
    }
    if let Some(asn) = fields[Field::Asn].as_text().and_then(|asn| asn.strip_prefix("AS")?.parse().ok()) {
        fields[Field::Asn] = Value::Whole(asn);
    }
}

/// A country's two letters, with no allocation.
pub(crate) fn in_capitals(country: &str) -> Cow<'static, str> {
    const PAIRS: [u8; 2 * 26 * 26] = {
        let mut pairs = [0; 2 * 26 * 26];
        let mut index = 0;
        while index < 26 * 26 {
            pairs[2 * index] = b'A' + (index / 26) as u8;
            pairs[2 * index + 1] = b'A' + (index % 26) as u8;
            index += 1;
        }
        pairs
    };
    const TEXT: &str = match str::from_utf8(&PAIRS) {
        Ok(text) => text,
        Err(_) => panic!("letters are UTF-8"),
    };
    let place = |letter: &u8| usize::from(letter.to_ascii_uppercase() - b'A');
    match country.as_bytes() {
        [first, second] if first.is_ascii_alphabetic() && second.is_ascii_alphabetic() => {
            Cow::Borrowed(&TEXT[2 * (26 * place(first) + place(second))..][..2])
        }
        _ => Cow::Owned(country.to_ascii_uppercase()),
    }
}

/// The method, the target and the protocol. What a server could not parse is no request line, and says nothing.
#[inline]
pub(crate) fn parts(line: &str) -> [Option<&str>; 3] {
    let bytes = line.as_bytes();
    let length = bytes.iter().position(|byte| !byte.is_ascii_alphabetic() && *byte != b'-');
    let Some(length) = length.filter(|length| bytes[*length] == b' ' && bytes[0].is_ascii_alphabetic()) else {
        return [None, line.starts_with('/').then_some(line), None];
    };
    let method = &line[..length];
    let rest = &line[length + 1..];
    let space = match rest.as_bytes() {
        [target @ .., b' ', b'H', b'T', b'T', b'P', b'/', b'0'..=b'9', b'.', b'0'..=b'9'] => Some(target.len()),
        other => other.iter().rposition(|byte| *byte == b' ').filter(|space| rest[space + 1..].starts_with("HTTP/")),
    };
    match space {
        Some(space) => [Some(method), Some(rest[..space].trim_ascii()), Some(&rest[space + 1..])],
        None => [Some(method), Some(rest), None],
    }
}

fn split_url(url: &str) -> Option<(&str, &str)> {
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"))?;
    let (host, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let usual_port = if url.starts_with("https") { ":443" } else { ":80" };
    Some((host.strip_suffix(usual_port).unwrap_or(host), path))
}
