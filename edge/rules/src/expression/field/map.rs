//! Fields that are names with values: the query's arguments, cookies and forms.

use memchr::memchr;
use whorl_schemas::Request;

use super::multipart::{self, Attribute};
use super::{Form, body};
use crate::expression::function::coding::Percent;
use crate::expression::uri::push_with_normal_escapes;
use crate::expression::value::Bytes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Map {
    Arguments(Form),
    Cookies,
    Form,
    Multipart,
}

/// Which array is made of a map.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Entries {
    Names,
    Values,
    /// The values of the name in brackets.
    Of(Vec<u8>),
}

pub(super) static FIELDS: &[(&str, Map, Entries)] = &[
    ("http.request.uri.args", Map::Arguments(Form::Normal), Entries::Of(Vec::new())),
    ("http.request.uri.args.names", Map::Arguments(Form::Normal), Entries::Names),
    ("http.request.uri.args.values", Map::Arguments(Form::Normal), Entries::Values),
    ("raw.http.request.uri.args", Map::Arguments(Form::AsSent), Entries::Of(Vec::new())),
    ("raw.http.request.uri.args.names", Map::Arguments(Form::AsSent), Entries::Names),
    ("raw.http.request.uri.args.values", Map::Arguments(Form::AsSent), Entries::Values),
    ("http.request.cookies", Map::Cookies, Entries::Of(Vec::new())),
    ("http.request.body.form", Map::Form, Entries::Of(Vec::new())),
    ("http.request.body.form.names", Map::Form, Entries::Names),
    ("http.request.body.form.values", Map::Form, Entries::Values),
    ("http.request.body.multipart", Map::Multipart, Entries::Of(Vec::new())),
    ("http.request.body.multipart.values", Map::Multipart, Entries::Values),
];

impl Map {
    /// None if the array is absent, as it is for a name that the map lacks.
    pub(in crate::expression) fn each(
        self,
        entries: &Entries,
        request: &Request<'_>,
        visit: &mut dyn FnMut(&[u8]),
    ) -> Option<()> {
        let mut is_present = !matches!(entries, Entries::Of(_));
        self.each_pair(request, &mut |name, value| match entries {
            Entries::Names => visit(name),
            Entries::Values => visit(value),
            Entries::Of(wanted) if wanted == name => {
                is_present = true;
                visit(value);
            }
            Entries::Of(_) => {}
        })?;
        is_present.then_some(())
    }

    fn each_pair(self, request: &Request<'_>, visit: &mut dyn FnMut(&[u8], &[u8])) -> Option<()> {
        let query = || request.query.or(request.path.map(|_| "")).map(str::as_bytes);
        match self {
            Self::Arguments(Form::AsSent) => pairs(query()?, b'&').for_each(|(name, value)| visit(name, value)),
            Self::Arguments(Form::Normal) => {
                pairs(query()?, b'&').for_each(|(name, value)| visit(&normal(name), &normal(value)));
            }
            Self::Cookies => {
                let headers = request.headers?.iter().filter(|(name, _)| name.eq_ignore_ascii_case("cookie"));
                for (name, value) in headers.flat_map(|(_, cookies)| pairs(cookies.as_bytes(), b';')) {
                    visit(&Percent::ONLY.decode(name.trim_ascii()), value.trim_ascii());
                }
            }
            Self::Form => {
                multipart::declared_as(request, "application/x-www-form-urlencoded")?;
                pairs(body::bytes(request)?, b'&').for_each(|(name, value)| visit(name, value));
            }
            Self::Multipart => {
                for part in multipart::parts(request)? {
                    // Only its last name counts: with a visit for each, one part could cost as much as thousands.
                    let mut last = Bytes::new();
                    part.each(Attribute::Name, &mut |name| last = Bytes::from_slice(name));
                    visit(&last, part.content);
                }
            }
        }
        Some(())
    }
}

/// A name without `=` has an empty value.
pub(in crate::expression) fn pair(text: &[u8]) -> (&[u8], &[u8]) {
    memchr(b'=', text).map_or((text, &[]), |at| (&text[..at], &text[at + 1..]))
}

fn pairs(text: &[u8], separator: u8) -> impl Iterator<Item = (&[u8], &[u8])> {
    text.split(move |byte| *byte == separator).filter(|piece| !piece.is_empty()).map(pair)
}

pub(in crate::expression) fn normal(text: &[u8]) -> Bytes {
    let mut out = Bytes::new();
    push_with_normal_escapes(text, &mut out);
    out
}
