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
        *country = Cow::Owned(country.to_ascii_uppercase());
    }
    if let Some(asn) = fields[Field::Asn].as_text().and_then(|asn| asn.strip_prefix("AS")?.parse().ok()) {
        fields[Field::Asn] = Value::Whole(asn);
    }
}

/// What a server could not parse is no request line, and says nothing.
fn parts(line: &str) -> [Option<&str>; 3] {
    let is_method = |method: &str| {
        method.starts_with(char::is_alphabetic) && method.bytes().all(|it| it.is_ascii_alphabetic() || it == b'-')
    };
    let Some((method, rest)) = line.split_once(' ').filter(|(method, _)| is_method(method)) else {
        return [None, line.starts_with('/').then_some(line), None];
    };
    match rest.rsplit_once(' ').filter(|(_, protocol)| protocol.starts_with("HTTP/")) {
        Some((target, protocol)) => [Some(method), Some(target.trim_ascii()), Some(protocol)],
        None => [Some(method), Some(rest), None],
    }
}

fn split_url(url: &str) -> Option<(&str, &str)> {
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"))?;
    let (host, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let usual_port = if url.starts_with("https") { ":443" } else { ":80" };
    Some((host.strip_suffix(usual_port).unwrap_or(host), path))
}
