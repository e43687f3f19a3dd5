//! Finds the values in a request: the pieces that an application would use one by one. They are given as they were
//! sent, still encoded.

use memchr::memchr;
use whorl_schemas::Request;

use crate::field::{Context, Field, Name, Place};
use crate::normalise::is_plain;
use crate::{json, multipart};

/// Those that applications tend to store, show or pass on, apart from `Cookie` and `User-Agent`.
const HEADERS: [(&str, Context); 5] = [
    ("referer", Context::Referrer),
    ("x-forwarded-for", Context::Header),
    ("x-forwarded-host", Context::Header),
    ("x-real-ip", Context::Header),
    ("x-original-url", Context::Path),
];

pub(crate) fn in_head(request: &Request<'_>, visit: &mut impl FnMut(Field<'_>, &[u8])) {
    let header =
        |name: &'static str, context| Field { place: Place::Header, context, name: Name::Literal(name.as_bytes()) };
    let agent = header("user-agent", Context::Agent);
    let path = Field { place: Place::Path, context: Context::Path, name: Name::None };
    for (field, text) in [(header("host", Context::Header), request.host), (path, request.path), (agent, request.ua)] {
        visit(field, text.unwrap_or_default().as_bytes());
    }
    if let Some(query) = request.query {
        pairs(query.as_bytes(), Place::Query, visit);
    }
    for &(name, value) in request.headers.unwrap_or_default() {
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        if is("cookie") {
            pairs(value.as_bytes(), Place::Cookie, visit);
        } else if let Some((name, context)) = HEADERS.into_iter().find(|(known, _)| is(known)) {
            visit(header(name, context), value.as_bytes());
        } else if is("user-agent") && request.ua != Some(value) {
            visit(agent, value.as_bytes());
        }
    }
}

pub(crate) fn in_body(body: &[u8], content_type: Option<&str>, visit: &mut impl FnMut(Field<'_>, &[u8])) {
    let mut parameters = content_type.unwrap_or_default().split(';').map(str::trim);
    let media_type = parameters.next().unwrap_or_default();
    let is = |known: &str| media_type.eq_ignore_ascii_case(known);
    // Many servers parse JSON whatever its declared type.
    let is_json = matches!(body.trim_ascii_start(), [b'{' | b'[' | b'"', ..]) && json::strings(body, visit);
    if is("application/x-www-form-urlencoded") || is("") && !is_json {
        pairs(body, Place::Form, visit);
    } else if is("multipart/form-data")
        && let Some(boundary) = parameters.find_map(multipart::boundary)
    {
        multipart::parts(body, boundary, visit);
    } else if !is_json {
        visit(Field::BODY, body);
    }
}

fn pairs(text: &[u8], place: Place, visit: &mut impl FnMut(Field<'_>, &[u8])) {
    let is_cookie = place == Place::Cookie;
    let mut start = 0;
    for end in memchr::memchr_iter(if is_cookie { b';' } else { b'&' }, text).chain([text.len()]) {
        let pair = text[start..end].trim_ascii_start();
        start = end + 1;
        let (name, value) = memchr(b'=', pair).map_or((pair, &[][..]), |at| (&pair[..at], &pair[at + 1..]));
        // With no value, what seems a name is itself the value: a file's name, say, or base64 up to its padding.
        let is_lone = matches!(value, b"" | b"=");
        let mut field = if is_cookie {
            Field { place, context: Context::Cookie, name: Name::Literal(name) }
        } else {
            Field::input(place, Name::UrlEncoded(name))
        };
        if is_lone {
            field.name = Name::None;
        }
        // A payload in the name may well have an equals sign of its own.
        if !is_plain(name) {
            visit(field, pair);
        } else if is_lone {
            visit(field, name);
        }
        visit(field, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_body(content_type: Option<&str>, bytes: &[u8]) -> Vec<String> {
        let mut values = Vec::new();
        in_body(bytes, content_type, &mut |_, value| values.push(String::from_utf8_lossy(value).into_owned()));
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
