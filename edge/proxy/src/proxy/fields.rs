//! The headers or the trailers of a message, in their order, with their names in lower case.

use std::ops::Range;

use hyper::header::{HeaderMap, HeaderName, HeaderValue};

use crate::filter::text;

/// Two allocations hold them all.
#[derive(Default)]
pub(super) struct Fields {
    text: String,
    entries: Vec<Entry>,
}

#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub(super) name: &'a str,
    /// The value for the rules, with U+FFFD for what is not UTF-8.
    pub(super) text: &'a str,
    /// The value as it came.
    pub(super) bytes: &'a [u8],
}

struct Entry {
    name: Range<usize>,
    value_end: usize,
    /// Only if it is not UTF-8.
    bytes: Option<Box<[u8]>>,
}

impl Fields {
    pub(super) fn with_capacity(count: usize, bytes: usize) -> Self {
        Self { text: String::with_capacity(bytes), entries: Vec::with_capacity(count) }
    }

    pub(super) fn from_map(map: &HeaderMap) -> Self {
        const USUAL_FIELD_BYTES: usize = 96;
        // One more, for `Host`.
        let count = map.len() + 1;
        let mut fields = Self::with_capacity(count, count * USUAL_FIELD_BYTES);
        map.iter().for_each(|(name, value)| fields.push(name.as_str(), value.as_bytes()));
        fields
    }

    /// The name must be a token, and the value must have no line break.
    pub(super) fn push(&mut self, name: &str, value: &[u8]) {
        let start = self.text.len();
        self.text.push_str(name);
        self.text[start..].make_ascii_lowercase();
        let bytes = match str::from_utf8(value) {
            Ok(value) => {
                self.text.push_str(value);
                None
            }
            Err(_) => {
                self.text.push_str(&text(value));
                Some(value.into())
            }
        };
        self.entries.push(Entry { name: start..start + name.len(), value_end: self.text.len(), bytes });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Of all names and values.
    pub(super) fn size(&self) -> usize {
        self.text.len()
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = Field<'_>> + Clone {
        self.entries.iter().map(|entry| self.field(entry))
    }

    #[inline]
    pub(super) fn all(&self, name: &'static str) -> impl Iterator<Item = Field<'_>> + Clone {
        let has_name = move |entry: &&Entry| self.text.as_bytes().get(entry.name.clone()) == Some(name.as_bytes());
        self.entries.iter().filter(has_name).map(|entry| self.field(entry))
    }

    #[inline]
    pub(super) fn first(&self, name: &'static str) -> Option<&str> {
        self.all(name).next().map(|field| field.text)
    }

    /// The items of a header that is a list.
    #[inline]
    pub(super) fn items(&self, name: &'static str) -> impl Iterator<Item = &str> + Clone {
        self.all(name).flat_map(|field| field.text.split(',')).map(str::trim_ascii)
    }

    #[inline]
    pub(super) fn has_item(&self, name: &'static str, item: &str) -> bool {
        self.items(name).any(|other| other.eq_ignore_ascii_case(item))
    }

    #[inline]
    fn field<'a>(&'a self, entry: &'a Entry) -> Field<'a> {
        let text = &self.text[entry.name.end..entry.value_end];
        Field { name: &self.text[entry.name.clone()], text, bytes: entry.bytes.as_deref().unwrap_or(text.as_bytes()) }
    }
}

impl<'a> Field<'a> {
    pub(super) fn pair(self) -> (&'a str, &'a [u8]) {
        (self.name, self.bytes)
    }
}

impl<'a> FromIterator<(&'a str, &'a [u8])> for Fields {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a [u8])>>(pairs: I) -> Self {
        let mut fields = Self::default();
        pairs.into_iter().for_each(|(name, value)| fields.push(name, value));
        fields
    }
}

pub(super) fn add_to_map<'a>(map: &mut HeaderMap, pairs: impl Iterator<Item = (&'a str, &'a [u8])>) {
    for (name, value) in pairs {
        if let (Ok(name), Ok(value)) = (HeaderName::from_bytes(name.as_bytes()), HeaderValue::from_bytes(value)) {
            map.append(name, value);
        }
    }
}
