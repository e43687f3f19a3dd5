//! From the values that a record holds to an event.

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use whorl_schemas::wire::Reason;
use whorl_schemas::{Event, HeaderOrder, Ja4, Protocol, TimestampError};

use crate::Skip;
use crate::fingerprint::ja4_of;
use crate::search::find_either;
use crate::value::Value;

/// With this, a window's sums stay far from overflowing.
const MAX_WEIGHT: u64 = 1_000_000_000;
/// Longer agents and paths are shortened, not skipped: a client must not be able to hide by sending long ones.
pub(crate) const MAX_TEXT_BYTES: usize = 4096;
const MAX_LABEL_BYTES: usize = 256;

macro_rules! fields {
    ($($variant:ident $name:literal,)*) => {
        /// A field of an event.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Field { $($variant,)* }

        impl Field {
            pub(crate) const NAMES: &[&str] = &[$($name,)*];
            const ALL: &[Self] = &[$(Self::$variant,)*];

            pub(crate) fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            /// Its name as JSON writes it before a value.
            #[inline(always)]
            pub(crate) const fn label(self) -> &'static [u8] {
                match self { $(Self::$variant => concat!('"', $name, "\":").as_bytes(),)* }
            }
        }
    };
}

fields! {
    Ts "ts", Ja4 "ja4", Ip "ip", Ua "ua", Path "path", Protocol "protocol", Method "method", Status "status",
    Cacheable "cacheable", Heuristic "heuristic", Weight "weight", Host "host", Edge "edge", RequestId "request_id",
    Asn "asn", Country "country", Verdict "verdict", HeaderOrder "header_order", OriginMs "origin_ms",
    Referer "referer",
}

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
    pub(crate) fn from_fn(value: impl FnMut(usize) -> Value<'a>) -> Self {
        Self(std::array::from_fn(value))
    }

    pub(crate) fn has_bad_ja4(&self) -> bool {
        !self[Field::Ja4].is_unknown() && ja4_of(&self[Field::Ja4]).is_err()
    }

    pub(crate) fn into_event(self) -> Result<Event<'a>, Skip> {
        let mut event = Event::without_ja4(None);
        for (field, value) in Field::ALL.iter().zip(self.0).filter(|(_, value)| *value != Value::Absent) {
            field.assign(&mut event, value)?;
        }
        remake_stand_in(&mut event);
        Ok(event)
    }
}

impl Field {
    /// A bad value in a field that the signals use costs the record. One in a field that only samples show is unknown.
    ///
    /// Where the field and the kind of value are constants, inlining leaves only a few instructions of this.
    #[inline(always)]
    pub(crate) fn assign<'a>(self, event: &mut Event<'a>, value: Value<'a>) -> Result<(), Skip> {
        const BOOL: &str = "expected true or false";
        match self {
            Self::Ts => event.ts = self.read(value, Reason::BadTime, &TimestampError::default(), Value::as_time)?,
            Self::Ja4 if value.is_unknown() => {}
            Self::Ja4 => event.ja4 = ja4_of(&value)?,
            Self::HeaderOrder if event.ja4.is_stand_in() => {
                event.ja4 = Ja4::stand_in(None, HeaderOrder::from_list(value.as_text().unwrap_or_default()));
            }
            Self::HeaderOrder => {}
            Self::Ip => {
                event.ip = self.read(value, Reason::BadIp, &"expected an IPv4 or IPv6 address", Value::as_ip)?
            }
            Self::Ua => event.ua = self.text(value)?.map(|ua| shorten(ua, MAX_TEXT_BYTES)),
            Self::Path => event.path = self.text(value)?.map(|path| shorten(without_query(path), MAX_TEXT_BYTES)),
            Self::Protocol => {
                event.protocol = match value.as_text().map(str::as_bytes) {
                    Some(b"HTTP/1.1") => Some(Protocol::Http11),
                    Some(b"HTTP/2" | b"HTTP/2.0") => Some(Protocol::Http2),
                    _ => self.short_text(value)?.map(|name| Protocol::from_name(name.trim_ascii())),
                }
            }
            Self::Method => event.method = self.short_text(value)?,
            Self::Status => {
                let status = |value: &Value| Some(value.as_whole().filter(|status| *status < 1000)? as u16);
                event.status = self.read(value, Reason::BadField, &"expected an HTTP status", status)?;
            }
            Self::Cacheable => event.cacheable = self.read(value, Reason::BadField, &BOOL, Value::as_bool)?,
            Self::Heuristic => event.heuristic = self.read(value, Reason::BadField, &BOOL, Value::as_bool)?,
            Self::Weight => {
                let weight = |value: &Value| NonZeroU32::new(value.as_whole().filter(|it| *it <= MAX_WEIGHT)? as u32);
                let expected = "expected a whole number from 1 to 1000000000, in plain digits";
                event.weight = self.read(value, Reason::BadWeight, &expected, weight)?.unwrap_or(NonZeroU32::MIN);
            }
            Self::Host => event.host = self.short_text(value).unwrap_or_default(),
            Self::Referer => {
                event.referer = match value {
                    Value::Text(url) if url == "-" => Some("".into()),
                    Value::Text(url) => Some(shorten(without_query(url), MAX_LABEL_BYTES)),
                    _ => None,
                };
            }
            Self::Edge => event.edge = self.short_text(value).unwrap_or_default(),
            Self::RequestId => event.request_id = self.short_text(value).unwrap_or_default(),
            Self::Asn => event.asn = value.as_whole().and_then(|asn| asn.try_into().ok()),
            Self::Country => event.country = self.short_text(value).unwrap_or_default(),
            Self::OriginMs => event.origin_ms = value.as_rounded().and_then(|millis| millis.try_into().ok()),
            Self::Verdict => {
                event.verdict = match value {
                    Value::Text(json) if json.len() <= MAX_TEXT_BYTES && json.starts_with('{') => Some(json),
                    _ => None,
                };
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn read<'a, T>(
        self,
        value: Value<'a>,
        reason: Reason,
        expected: &dyn fmt::Display,
        convert: impl FnOnce(&Value<'a>) -> Option<T>,
    ) -> Result<Option<T>, Skip> {
        if value.is_unknown() {
            return Ok(None);
        }
        match convert(&value) {
            None => Err(refuse(self, reason, expected, value)),
            converted => Ok(converted),
        }
    }

    #[inline(always)]
    fn text(self, value: Value<'_>) -> Result<Option<Cow<'_, str>>, Skip> {
        match value {
            Value::Text(text) => Ok(Some(text)),
            Value::Absent | Value::Null => Ok(None),
            Value::Nested => Err(refuse(self, Reason::BadField, &"expected text", Value::Nested)),
            scalar => Ok(Some(scalar.to_string().into())),
        }
    }

    #[inline(always)]
    fn short_text(self, value: Value<'_>) -> Result<Option<Cow<'_, str>>, Skip> {
        if value.is_unknown() {
            return Ok(None);
        }
        Ok(self.text(value)?.map(|label| shorten(label, MAX_LABEL_BYTES)))
    }
}

/// Holds an event that came ready-made to the limits of one that is read from a record.
pub(crate) fn apply_limits(event: &mut Event<'_>) -> Result<(), Skip> {
    let values = [
        (Field::Ua, event.ua.take().map(Value::Text)),
        (Field::Path, event.path.take().map(Value::Text)),
        (Field::Method, event.method.take().map(Value::Text)),
        (Field::Status, event.status.map(|status| Value::Whole(status.into()))),
        (Field::Weight, Some(Value::Whole(event.weight.get().into()))),
        (Field::Host, event.host.take().map(Value::Text)),
        (Field::Referer, event.referer.take().map(Value::Text)),
        (Field::Edge, event.edge.take().map(Value::Text)),
        (Field::RequestId, event.request_id.take().map(Value::Text)),
        (Field::Country, event.country.take().map(Value::Text)),
        (Field::Verdict, event.verdict.take().map(Value::Text)),
    ];
    event.ip = event.ip.map(|ip| ip.to_canonical());
    values.into_iter().try_for_each(|(field, value)| value.map_or(Ok(()), |value| field.assign(event, value)))?;
    remake_stand_in(event);
    Ok(())
}

/// A stand-in is made of the agent, so this follows every change to that.
#[inline(always)]
pub(crate) fn remake_stand_in(event: &mut Event<'_>) {
    if event.ja4.is_stand_in() {
        event.ja4 = Ja4::stand_in(event.ua.as_deref(), event.ja4.header_order());
    }
}

#[cold]
fn refuse(field: Field, reason: Reason, expected: &dyn fmt::Display, value: Value<'_>) -> Skip {
    Skip::new(reason, format!("`{}`: {expected}", Field::NAMES[field as usize])).at_value(value)
}

#[inline(always)]
fn without_query(path: Cow<'_, str>) -> Cow<'_, str> {
    match (find_either(path.as_bytes(), b'?', b'#'), path) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ready_made_stand_in_follows_its_shortened_agent() {
        let order = HeaderOrder::from_list("accept,user-agent");
        let mut event = Event::without_ja4(Some("a".repeat(2 * MAX_TEXT_BYTES).into()));
        event.ja4 = Ja4::stand_in(event.ua.as_deref(), order);
        apply_limits(&mut event).unwrap();
        assert_eq!(event.ua.as_ref().unwrap().len(), MAX_TEXT_BYTES);
        assert_eq!(event.ja4, Ja4::stand_in(event.ua.as_deref(), order));
    }
}
