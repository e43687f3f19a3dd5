//! Where in a request a value is, and what it is called there.

use arrayvec::{ArrayString, ArrayVec};
use percent_encoding::percent_decode;
use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::json;

/// A longer name is left out of a verdict, and cannot be exempted.
const MAX_NAME_BYTES: usize = 64;
/// The ASCII signs that forms and APIs put in names.
const SIGNS_IN_NAMES: &str = "_-./[]:$@";

/// A part of a request, as verdicts and exemptions name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The path.
    Path,
    /// A parameter of the query.
    Query,
    /// A cookie.
    Cookie,
    /// Any other header, or the host.
    Header,
    /// A field of a form, whether URL-encoded or multipart.
    Form,
    /// A key or a string of a JSON body.
    Json,
    /// A body, or a piece of one, that has no fields.
    Body,
}

impl Place {
    /// As JSON and rules files spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Cookie => "cookie",
            Self::Header => "header",
            Self::Form => "form",
            Self::Json => "json",
            Self::Body => "body",
        }
    }
}

/// What a model is told of where a value came from. Its number is its position among those inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Context {
    /// The query or the body. They are one, since many servers take a parameter from either.
    Input,
    /// The path.
    Path,
    /// A cookie.
    Cookie,
    /// The `Referer`.
    Referrer,
    /// The `User-Agent`.
    Agent,
    /// Any other header.
    Header,
}

#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub(crate) place: Place,
    pub(crate) context: Context,
    pub(crate) name: Name<'a>,
}

/// A name as it was sent. Few are ever needed, so it is spelt out only then.
#[derive(Clone, Copy)]
pub(crate) enum Name<'a> {
    None,
    Literal(&'a [u8]),
    UrlEncoded(&'a [u8]),
    /// The key in each of the JSON containers around a value. An array has none.
    Keys(&'a [Option<&'a [u8]>]),
}

impl<'a> Field<'a> {
    pub(crate) const BODY: Self = Self::input(Place::Body, Name::None);

    pub(crate) const fn input(place: Place, name: Name<'a>) -> Self {
        Self { place, context: Context::Input, name }
    }

    pub(crate) fn label(self) -> Label {
        let mut bytes = ArrayVec::<u8, { MAX_NAME_BYTES + 1 }>::new();
        let mut push = |byte| bytes.try_push(byte);
        let _is_cut = match self.name {
            Name::None => Ok(()),
            Name::Literal(name) => name.iter().copied().try_for_each(push),
            Name::UrlEncoded(name) => name.split(|&byte| byte == b'+').enumerate().try_for_each(|(index, word)| {
                (index > 0).then_some(b' ').into_iter().chain(percent_decode(word)).try_for_each(&mut push)
            }),
            Name::Keys(keys) => keys.iter().flatten().enumerate().try_for_each(|(index, key)| {
                (index > 0).then_some(b'.').into_iter().chain(json::unescaped(key)).try_for_each(&mut push)
            }),
        };
        let mut name = ArrayString::new();
        let valid =
            bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(|_| '?')));
        let _is_cut = valid.map(|it| if it.is_control() { '?' } else { it }).try_for_each(|it| name.try_push(it));
        Label { place: self.place, is_exact: name.as_bytes() == &bytes[..], name }
    }
}

/// A field's place and decoded name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    pub(crate) place: Place,
    /// Whether nothing was cut from the name, or replaced in it.
    pub(crate) is_exact: bool,
    name: ArrayString<MAX_NAME_BYTES>,
}

impl Label {
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Drops a name that does not look like one. It is likely the start of a value, as in `secret' OR 1=1`.
    pub(crate) fn fit_to_keep(mut self) -> Self {
        let is_usual = |it: char| match it {
            ' ' => self.place != Place::Cookie,
            _ => !it.is_ascii_punctuation() || SIGNS_IN_NAMES.contains(it),
        };
        if !(self.is_exact && self.name.chars().all(is_usual)) {
            self.name.clear();
        }
        self
    }
}

impl Serialize for Label {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Flagged", 2)?;
        fields.serialize_field("place", self.place.name())?;
        fields.serialize_field("name", &Some(self.name()).filter(|name| !name.is_empty()))?;
        fields.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_decoded_cut_and_cleaned() {
        let long = "é".repeat(40);
        let cases = [
            (Name::UrlEncoded(b"post%5Bfull+text%5D"), "post[full text]", true),
            (Name::Keys(&[Some(b"commits"), None, Some(b"message")]), "commits.message", true),
            (Name::Keys(&[Some(br"gr\u00f6\u00DFe"), Some(br"\ud83d\ude00")]), "größe.😀", true),
            (Name::Keys(&[Some(br#"a\/\"\\u0041"#)]), r#"a/"\u0041"#, true),
            (Name::Keys(&[Some(br"a\nb")]), "a?b", false),
            (Name::Keys(&[Some(br"a\ud83db")]), "a?", false),
            (Name::Keys(&[Some(br"a\u+041")]), "a?", false),
            (Name::Keys(&[Some(br"a\q")]), "a?", false),
            (Name::UrlEncoded(b"a%0A%ffb"), "a??b", false),
            (Name::Literal(long.as_bytes()), &long[..64], false),
        ];
        for (name, expected, is_exact) in cases {
            let label = Field::input(Place::Form, name).label();
            assert_eq!((label.name(), label.is_exact), (expected, is_exact));
        }
    }
}
