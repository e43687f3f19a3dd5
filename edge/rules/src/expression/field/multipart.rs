//! The parts of a multipart body. Origins are lenient, so this is too: a line may end in a bare LF, and the last part
//! may be cut off.

use memchr::{memchr, memrchr};
use whorl_schemas::Request;

use super::body;
use crate::expression::function::coding::Percent;

/// What each part has none, one or several of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Attribute {
    Name,
    FileName,
    Header(&'static str),
}

/// Some of an attribute's values, as two indexes in brackets choose them. None is `[*]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PartsField {
    pub(in crate::expression) attribute: Attribute,
    pub(in crate::expression) part: Option<usize>,
    pub(in crate::expression) item: Option<usize>,
}

pub(super) const FIELDS: &[(&str, Attribute)] = &[
    ("http.request.body.multipart.names", Attribute::Name),
    ("http.request.body.multipart.filenames", Attribute::FileName),
    ("http.request.body.multipart.content_types", Attribute::Header("content-type")),
    ("http.request.body.multipart.content_dispositions", Attribute::Header("content-disposition")),
    ("http.request.body.multipart.content_transfer_encodings", Attribute::Header("content-transfer-encoding")),
];

pub(super) struct Part<'a> {
    head: &'a [u8],
    pub(super) content: &'a [u8],
}

impl PartsField {
    pub(in crate::expression) fn each(self, request: &Request<'_>, visit: &mut dyn FnMut(&[u8])) -> Option<()> {
        let is_chosen = |wanted: Option<usize>, index| wanted.is_none_or(|wanted| wanted == index);
        for (_, part) in parts(request)?.enumerate().filter(|(index, _)| is_chosen(self.part, *index)) {
            let mut index = 0;
            part.each(self.attribute, &mut |value| {
                if is_chosen(self.item, index) {
                    visit(value);
                }
                index += 1;
            });
        }
        Some(())
    }
}

impl<'a> Part<'a> {
    fn new(text: &'a [u8]) -> Self {
        let head_bytes = lines(text).take_while(|line| !without_ending(line).is_empty()).map(<[u8]>::len).sum();
        let (head, rest) = text.split_at(head_bytes);
        Self { head, content: &rest[lines(rest).next().map_or(0, <[u8]>::len)..] }
    }

    pub(super) fn each(&self, attribute: Attribute, visit: &mut dyn FnMut(&[u8])) {
        let wanted = match attribute {
            Attribute::Header(name) => return self.headers(name).for_each(visit),
            Attribute::Name => b"name".as_slice(),
            Attribute::FileName => b"filename",
        };
        for (name, value) in self.headers("content-disposition").flat_map(parameters) {
            if name.eq_ignore_ascii_case(wanted) {
                visit(value);
            } else if name.strip_suffix(b"*").is_some_and(|name| name.eq_ignore_ascii_case(wanted)) {
                // As in filename*=UTF-8''caf%C3%A9.
                visit(&Percent::ONLY.decode(&value[memrchr(b'\'', value).map_or(0, |quote| quote + 1)..]));
            }
        }
    }

    fn headers(&self, wanted: &'static str) -> impl Iterator<Item = &'a [u8]> {
        // A line that starts with white space continues the one before it.
        let folded = self.head.chunk_by(|byte, next| *byte != b'\n' || matches!(next, b' ' | b'\t'));
        folded.filter_map(move |line| {
            let (name, value) = line.split_at(memchr(b':', line)?);
            name.trim_ascii().eq_ignore_ascii_case(wanted.as_bytes()).then(|| value[1..].trim_ascii())
        })
    }
}

/// None unless the body is known and is declared to be multipart.
pub(super) fn parts<'a>(request: &Request<'a>) -> Option<impl Iterator<Item = Part<'a>>> {
    let content_type = declared_as(request, "multipart/")?;
    let (_, boundary) = parameters(content_type).find(|(name, _)| name.eq_ignore_ascii_case(b"boundary"))?;
    let mut rest = body::bytes(request)?;
    let mut is_in_part = false;
    Some(std::iter::from_fn(move || {
        while !rest.is_empty() {
            let delimiter = |line: &'a [u8]| {
                let after = line.strip_prefix(b"--")?.strip_prefix(boundary)?.trim_ascii();
                matches!(after, b"" | b"--").then_some(after)
            };
            let length = lines(rest).take_while(|line| delimiter(line).is_none()).map(<[u8]>::len).sum();
            let (text, after) = rest.split_at(length);
            let line = lines(after).next().unwrap_or_default();
            rest = &after[line.len()..];
            if std::mem::replace(&mut is_in_part, delimiter(line) == Some(b"")) {
                return Some(Part::new(without_ending(text)));
            }
        }
        None
    }))
}

/// The first `Content-Type` that starts with this. Origins differ on which of several they believe.
pub(super) fn declared_as<'a>(request: &Request<'a>, start: &str) -> Option<&'a [u8]> {
    let declared = request.headers?.iter().filter(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    let mut values = declared.map(|(_, value)| value.trim_start().as_bytes());
    values.find(|value| value.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start.as_bytes())))
}

/// Each `name=value` between a header's semicolons, without the value's quotes.
fn parameters(header: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut is_quoted = false;
    let mut is_escaped = false;
    let ends_parameter = move |byte: &u8| {
        is_quoted ^= *byte == b'"' && !is_escaped;
        is_escaped = is_quoted && *byte == b'\\' && !is_escaped;
        *byte == b';' && !is_quoted
    };
    header.split(ends_parameter).filter_map(|parameter| {
        let (name, value) = parameter.split_at(memchr(b'=', parameter)?);
        let value = value[1..].trim_ascii();
        let inside = value.strip_prefix(b"\"").map(|rest| &rest[..memrchr(b'"', rest).unwrap_or(rest.len())]);
        Some((name.trim_ascii(), inside.unwrap_or(value)))
    })
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

fn without_ending(text: &[u8]) -> &[u8] {
    text.strip_suffix(b"\r\n").or(text.strip_suffix(b"\n")).unwrap_or(text)
}
