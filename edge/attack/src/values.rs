//! Finds the values in a request: the pieces that an application would use one by one.

use memchr::{memchr, memchr2, memmem};
use whorl_schemas::Request;

use crate::MAX_BODY_BYTES;
use crate::normalise::is_plain;

/// Those that applications tend to store, show or pass on, apart from `Cookie` and `User-Agent`.
const HEADERS: [&str; 5] = ["referer", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "x-original-url"];

/// Values are given as they were sent, still encoded.
pub(crate) fn each_value(request: &Request<'_>, visit: &mut impl FnMut(&[u8])) {
    for text in [request.host, request.path, request.ua].into_iter().flatten() {
        visit(text.as_bytes());
    }
    if let Some(query) = request.query {
        pairs(query.as_bytes(), b'&', visit);
    }
    for &(name, value) in request.headers.unwrap_or_default() {
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        if is("cookie") {
            pairs(value.as_bytes(), b';', visit);
        } else if HEADERS.into_iter().any(is) || is("user-agent") && request.ua != Some(value) {
            visit(value.as_bytes());
        }
    }
    if let Some(bytes) = request.body {
        body(&bytes[..bytes.len().min(MAX_BODY_BYTES)], request.header("content-type"), visit);
    }
}

fn body(body: &[u8], content_type: Option<&str>, visit: &mut impl FnMut(&[u8])) {
    let mut parameters = content_type.unwrap_or_default().split(';').map(str::trim);
    let media_type = parameters.next().unwrap_or_default();
    let is = |known: &str| media_type.eq_ignore_ascii_case(known);
    // Many servers parse JSON whatever its declared type.
    let is_json = matches!(body.trim_ascii_start(), [b'{' | b'[' | b'"', ..]) && json_strings(body, visit);
    if is("application/x-www-form-urlencoded") || is("") && !is_json {
        pairs(body, b'&', visit);
    } else if is("multipart/form-data")
        && let Some(boundary) = parameters.find_map(boundary)
    {
        parts(body, boundary, visit);
    } else if !is_json {
        visit(body);
    }
}

fn pairs(text: &[u8], separator: u8, visit: &mut impl FnMut(&[u8])) {
    let mut start = 0;
    for end in memchr::memchr_iter(separator, text).chain([text.len()]) {
        let pair = text[start..end].trim_ascii_start();
        start = end + 1;
        let (name, value) = memchr(b'=', pair).map_or((pair, &[][..]), |at| (&pair[..at], &pair[at + 1..]));
        // A payload in the name may well have an equals sign of its own.
        if !is_plain(name) {
            visit(pair);
        }
        visit(value);
    }
}

/// Visits keys too. Gives false on meeting something between the strings that JSON does not have there.
fn json_strings(mut rest: &[u8], visit: &mut impl FnMut(&[u8])) -> bool {
    loop {
        let opening = memchr(b'"', rest);
        let between = &rest[..opening.unwrap_or(rest.len())];
        if !between.iter().all(|byte| byte.is_ascii_digit() || b"{}[]:, \t\r\n+-.Etruefalsn".contains(byte)) {
            return false;
        }
        let Some(opening) = opening else { return true };
        rest = &rest[opening + 1..];
        let length = string_length(rest);
        visit(&rest[..length]);
        rest = rest.get(length + 1..).unwrap_or_default();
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

fn boundary(parameter: &str) -> Option<&[u8]> {
    let (name, value) = parameter.split_once('=')?;
    let value = value.trim_matches('"');
    (name.eq_ignore_ascii_case("boundary") && !value.is_empty()).then_some(value.as_bytes())
}

fn parts(body: &[u8], boundary: &[u8], visit: &mut impl FnMut(&[u8])) {
    // Only at the start of a line, or a sender could cut a payload to pieces by choosing a space as the boundary.
    let is_delimiter = |&at: &usize| matches!(&body[..at], b"--" | [.., b'\n', b'-', b'-']);
    let mut start = 0;
    for end in memmem::find_iter(body, boundary).filter(is_delimiter).chain([body.len()]) {
        let text = &body[start..end];
        part(text.strip_suffix(b"\r\n--").unwrap_or(text), visit);
        start = end + boundary.len();
    }
}

fn part(part: &[u8], visit: &mut impl FnMut(&[u8])) {
    const FILE_NAME: &[u8] = b"\"; filename=\"";
    let Some(blank_line) = memmem::find(part, b"\r\n\r\n") else { return visit(part) };
    let head = &part[..blank_line];
    let content = &part[blank_line + 4..];
    for line in head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
        // A line as browsers write it gives the names of the field and of the file. Any other is rated whole.
        match line.strip_prefix(b"Content-Disposition: form-data; name=\"").and_then(|rest| rest.strip_suffix(b"\"")) {
            Some(names) => {
                let end = memmem::find(names, FILE_NAME).unwrap_or(names.len());
                visit(&names[..end]);
                visit(names.get(end + FILE_NAME.len()..).unwrap_or_default());
            }
            None => visit(line),
        }
    }
    // Among the thousands of windows of an image, one would look like an attack by chance.
    let is_binary = || str::from_utf8(content).is_err_and(|error| error.error_len().is_some());
    if memmem::find(head, FILE_NAME).is_none() || !is_binary() {
        visit(content);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_body(content_type: Option<&str>, bytes: &[u8]) -> Vec<String> {
        let mut values = Vec::new();
        body(bytes, content_type, &mut |value| values.push(String::from_utf8_lossy(value).into_owned()));
        values.retain(|value| !value.is_empty() && !value.starts_with("--"));
        values
    }

    #[test]
    fn a_body_is_split_by_its_type() {
        let cases: [(Option<&str>, &str, &[&str]); 7] = [
            (None, "a=1&b=x=y&&c d=2&e'", &["1", "x=y", "c d=2", "2", "e'"]),
            (Some("Application/X-WWW-Form-Urlencoded; charset=utf-8"), "a=1&b=2", &["1", "2"]),
            (Some("text/plain"), "a=1&b=2", &["a=1&b=2"]),
            (Some("text/plain"), r#" {"a": ["b\"c", -1.5e3, null], "d\\": true}"#, &["a", r#"b\"c"#, r"d\\"]),
            (None, r#"{"a": "cut of\"#, &["a", r"cut of\"]),
            (Some("application/json"), r#"{"a" or "b"}"#, &["a", r#"{"a" or "b"}"#]),
            (Some("multipart/form-data; boundary=a"), "a banana", &["a banana"]),
        ];
        for (content_type, text, expected) in cases {
            assert_eq!(of_body(content_type, text.as_bytes()), expected, "{text}");
        }
    }

    #[test]
    fn a_multipart_form_gives_its_names_and_all_but_its_binary_files() {
        let form = b"--XX\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\none \xff\r\n\
            --XX\r\nContent-Disposition: form-data; name=\"b\"; filename=\"b.png\"\r\n\r\n\x89PNG\r\n\
            --XX\r\nContent-Disposition: form-data; name=\"c\"; filename=\"c\".txt\"\r\n\r\ntwo\r\n--XX--\r\n";
        let values = of_body(Some("multipart/form-data; boundary=\"XX\""), form);
        assert_eq!(values, ["a", "one \u{fffd}", "b", "b.png", "c", "c\".txt", "two"]);

        let with_bare_line_feeds = b"--XX\nContent-Disposition: form-data; name=\"a\"\n\none\r\n\r\ntwo";
        assert_eq!(of_body(Some("multipart/form-data; boundary=XX"), with_bare_line_feeds), ["a", "one", "two"]);
    }
}
