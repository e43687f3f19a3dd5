//! From the values that a record holds to an event.

use std::borrow::Cow;
use std::fmt;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use whorl_schemas::wire::Reason;
use whorl_schemas::{Event, Ja4, Protocol, Timestamp, TimestampError};

use crate::Skip;
use crate::address::parse_ip;

/// With this, a window's sums stay far from overflowing.
const MAX_WEIGHT: u64 = 1_000_000_000;
/// Longer agents and paths are shortened, not skipped: a client must not be able to hide by sending long ones.
const MAX_TEXT_BYTES: usize = 4096;
const MAX_LABEL_BYTES: usize = 256;

macro_rules! fields {
    ($($variant:ident $name:literal,)*) => {
        /// A field of an event.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Field { $($variant,)* }

        impl Field {
            pub(crate) const NAMES: &[&str] = &[$($name,)*];

            pub(crate) fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            /// The field whose quoted name and colon `json` starts with, and their length.
            #[inline(always)]
            pub(crate) fn leading(json: &[u8; 16]) -> Option<(Self, usize)> {
                // The second letter on is compared only for the names that share the first.
                $(if json[1] == $name.as_bytes()[0] && json.starts_with(concat!('"', $name, "\":").as_bytes()) {
                    return Some((Self::$variant, $name.len() + 3));
                })*
                None
            }
        }
    };
}

fields! {
    Ts "ts", Ja4 "ja4", Ip "ip", Ua "ua", Path "path", Protocol "protocol", Method "method", Status "status",
    Cacheable "cacheable", Heuristic "heuristic", Weight "weight", Host "host", Edge "edge", RequestId "request_id",
    Asn "asn", Country "country",
}

/// A value as the record has it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Value<'a> {
    #[default]
    Absent,
    Null,
    Bool(bool),
    Whole(u64),
    Float(f64),
    Text(Cow<'a, str>),
    /// An array or an object.
    Nested,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Fields<'a>([Value<'a>; Field::NAMES.len()]);

impl<'a> Index<Field> for Fields<'a> {
    type Output = Value<'a>;

    fn index(&self, field: Field) -> &Value<'a> {
        &self.0[field as usize]
    }
}

impl<'a> IndexMut<Field> for Fields<'a> {
    fn index_mut(&mut self, field: Field) -> &mut Value<'a> {
        &mut self.0[field as usize]
    }
}

impl<'a> Fields<'a> {
    /// A bad value in a field that the signals use costs the record. One in a field that only samples show is unknown.
    #[inline(always)]
    pub(crate) fn with_event(&mut self, take: impl FnOnce(&mut Event<'a>) -> Result<(), Skip>) -> Result<(), Skip> {
        let mut event = Event::new(self.ja4()?);
        event.ts = self.read(Field::Ts, Reason::BadTime, &TimestampError::default(), Value::as_time)?;
        event.ip = self.read(Field::Ip, Reason::BadIp, &"expected an IPv4 or IPv6 address", Value::as_ip)?;
        let weight = |value: &Value| NonZeroU32::new(value.as_whole().filter(|whole| *whole <= MAX_WEIGHT)? as u32);
        let expected = "expected a whole number from 1 to 1000000000";
        event.weight = self.read(Field::Weight, Reason::BadWeight, &expected, weight)?.unwrap_or(NonZeroU32::MIN);
        let status = |value: &Value| Some(value.as_whole().filter(|status| *status < 1000)? as u16);
        event.status = self.read(Field::Status, Reason::BadField, &"expected an HTTP status", status)?;
        event.cacheable = self.read(Field::Cacheable, Reason::BadField, &"expected true or false", Value::as_bool)?;
        event.heuristic = self.read(Field::Heuristic, Reason::BadField, &"expected true or false", Value::as_bool)?;
        event.ua = self.take_text(Field::Ua)?.map(|ua| shorten(ua, MAX_TEXT_BYTES));
        event.path = self.take_text(Field::Path)?.map(|path| shorten(without_query(path), MAX_TEXT_BYTES));
        event.protocol = self.take_label(Field::Protocol)?.map(|name| Protocol::from_name(name.trim_ascii()));
        event.method = self.take_label(Field::Method)?;
        event.host = self.take_label(Field::Host).unwrap_or_default();
        event.edge = self.take_label(Field::Edge).unwrap_or_default();
        event.request_id = self.take_label(Field::RequestId).unwrap_or_default();
        event.country = self.take_label(Field::Country).unwrap_or_default();
        event.asn = self[Field::Asn].as_whole().and_then(|asn| asn.try_into().ok());
        take(&mut event)
    }

    #[inline]
    fn ja4(&self) -> Result<Ja4, Skip> {
        match &self[Field::Ja4] {
            Value::Absent => Err(Skip::new(Reason::NoJa4, "the record has no `ja4` field")),
            value if value.is_unknown() => Err(Skip::new(Reason::EmptyJa4, Reason::EmptyJa4.meaning())),
            Value::Text(text) => text
                .trim_ascii()
                .parse::<Ja4>()
                .map_err(|cause| Skip::new(Reason::BadJa4, cause.to_string()).at_value(text)),
            value => Err(Skip::new(Reason::BadJa4, "a JA4 is text").at_value(value)),
        }
    }

    #[inline(always)]
    fn read<T>(
        &self,
        field: Field,
        reason: Reason,
        expected: &dyn fmt::Display,
        convert: impl FnOnce(&Value<'a>) -> Option<T>,
    ) -> Result<Option<T>, Skip> {
        let value = &self[field];
        if value.is_unknown() {
            return Ok(None);
        }
        convert(value).map(Some).ok_or_else(|| refuse(field, reason, expected, value))
    }

    #[inline(always)]
    fn take_text(&mut self, field: Field) -> Result<Option<Cow<'a, str>>, Skip> {
        match std::mem::take(&mut self[field]) {
            Value::Text(text) => Ok(Some(text)),
            Value::Absent | Value::Null => Ok(None),
            Value::Nested => Err(refuse(field, Reason::BadField, &"expected text", &Value::Nested)),
            scalar => Ok(Some(scalar.to_string().into())),
        }
    }

    #[inline(always)]
    fn take_label(&mut self, field: Field) -> Result<Option<Cow<'a, str>>, Skip> {
        if self[field].is_unknown() {
            return Ok(None);
        }
        Ok(self.take_text(field)?.map(|label| shorten(label, MAX_LABEL_BYTES)))
    }
}

#[cold]
fn refuse(field: Field, reason: Reason, expected: &dyn fmt::Display, value: &Value<'_>) -> Skip {
    Skip::new(reason, format!("`{}`: {expected}", Field::NAMES[field as usize])).at_value(value)
}

impl Value<'_> {
    /// Logs write nothing, or a dash, for what they do not know.
    #[inline(always)]
    fn is_unknown(&self) -> bool {
        match self {
            Self::Absent | Self::Null => true,
            Self::Text(text) => text.as_bytes().first() <= Some(&b'-') && matches!(text.trim_ascii(), "" | "-"),
            _ => false,
        }
    }

    #[inline(always)]
    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    #[inline]
    fn as_whole(&self) -> Option<u64> {
        let float = match self {
            Self::Whole(whole) => return Some(*whole),
            Self::Float(float) => *float,
            _ => self.as_text()?.trim_ascii().parse().ok()?,
        };
        (float >= 0.0 && float.fract() == 0.0).then_some(float as u64)
    }

    #[inline]
    fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            Self::Text(text) if text.trim_ascii().eq_ignore_ascii_case("true") => Some(true),
            Self::Text(text) if text.trim_ascii().eq_ignore_ascii_case("false") => Some(false),
            _ => self.as_whole().filter(|whole| *whole <= 1).map(|whole| whole == 1),
        }
    }

    #[inline]
    fn as_time(&self) -> Option<Timestamp> {
        match self {
            Self::Whole(whole) => Some(Timestamp::from_unix(*whole)),
            Self::Float(float) => Timestamp::from_unix_float(*float).ok(),
            _ => self.as_text()?.trim_ascii().parse().ok(),
        }
    }

    fn as_ip(&self) -> Option<IpAddr> {
        parse_ip(self.as_text()?)
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent | Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Whole(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
            Self::Nested => f.write_str("an array or object"),
        }
    }
}

#[inline(always)]
fn without_query(path: Cow<'_, str>) -> Cow<'_, str> {
    match (memchr::memchr2(b'?', b'#', path.as_bytes()), path) {
        (None, path) => path,
        (Some(end), Cow::Borrowed(path)) => Cow::Borrowed(&path[..end]),
        (Some(end), Cow::Owned(path)) => Cow::Owned(path[..end].into()),
    }
}

/// The end of a long text gives way to a hash of the whole, so that distinct texts stay distinct.
#[inline(always)]
fn shorten(text: Cow<'_, str>, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes { text } else { with_hashed_end(&text, max_bytes) }
}

#[cold]
fn with_hashed_end(text: &str, max_bytes: usize) -> Cow<'static, str> {
    let suffix = format!("…{}", &blake3::hash(text.as_bytes()).to_hex()[..16]);
    Cow::Owned(format!("{}{suffix}", &text[..text.floor_char_boundary(max_bytes - suffix.len())]))
}
