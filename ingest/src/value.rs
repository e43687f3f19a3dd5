//! A record's values, and the ways in which logs spell them.

use std::borrow::Cow;
use std::fmt;
use std::net::IpAddr;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use whorl_schemas::Timestamp;

use crate::address::parse_ip;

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

impl Value<'_> {
    #[inline(always)]
    pub(crate) fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Text(text) => Value::Text(Cow::Borrowed(text)),
            other => other.clone(),
        }
    }

    /// Two values of one header.
    pub(crate) fn joined(self, other: &Value<'_>) -> Self {
        match self {
            Self::Text(text) => Self::Text(Cow::Owned(text.into_owned() + ", " + other.as_text().unwrap_or_default())),
            first => first,
        }
    }

    /// Logs write nothing, or a dash, for what they do not know.
    #[inline(always)]
    pub(crate) fn is_unknown(&self) -> bool {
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

    #[inline(always)]
    pub(crate) fn as_whole(&self) -> Option<u64> {
        let float = match self {
            Self::Whole(whole) => return Some(*whole),
            Self::Float(float) => *float,
            // A status, in a line of text.
            Self::Text(text) if let digits @ [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'] = text.as_bytes() => {
                return Some(digits.iter().fold(0, |whole, digit| 10 * whole + u64::from(digit - b'0')));
            }
            _ => return whole_in_text(self.as_text()?.trim_ascii()),
        };
        (float >= 0.0 && float.fract() == 0.0).then_some(float as u64)
    }

    /// A number that is not negative, to the nearest whole one.
    pub(crate) fn as_rounded(&self) -> Option<u64> {
        let float = match self {
            Self::Whole(whole) => return Some(*whole),
            Self::Float(float) => *float,
            _ => self.as_text()?.trim_ascii().parse().ok()?,
        };
        Self::Float(float.round()).as_whole()
    }

    #[inline]
    pub(crate) fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            Self::Text(text) if text.trim_ascii().eq_ignore_ascii_case("true") => Some(true),
            Self::Text(text) if text.trim_ascii().eq_ignore_ascii_case("false") => Some(false),
            _ => self.as_whole().filter(|whole| *whole <= 1).map(|whole| whole == 1),
        }
    }

    #[inline]
    pub(crate) fn as_time(&self) -> Option<Timestamp> {
        match self {
            Self::Whole(whole) => Some(Timestamp::from_unix(*whole)),
            Self::Float(float) => Timestamp::from_unix_float(*float).ok(),
            _ => self.as_text()?.trim_ascii().parse().ok(),
        }
    }

    pub(crate) fn as_ip(&self) -> Option<IpAddr> {
        parse_ip(self.as_text()?)
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent | Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Whole(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value}"),
            Self::Text(value) => value.fmt(f),
            Self::Nested => f.write_str("an array or object"),
        }
    }
}

/// A spreadsheet may group the digits, or add a fraction of zeros. `1.000` could be either, and is refused.
fn whole_in_text(text: &str) -> Option<u64> {
    text.parse().ok().or_else(|| {
        let mut groups = text.split([',', '.', '\'', ' ', '\u{a0}', '\u{202f}']);
        let is_grouped = matches!(groups.next()?.as_bytes(), [b'1'..=b'9', rest @ ..] if rest.len() < 3)
            && groups.clone().all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()));
        match groups.count() {
            1 if is_grouped && (text.ends_with(".000") || text.ends_with(",000")) => None,
            1.. if is_grouped => {
                text.replace(|letter: char| !letter.is_ascii_digit() && !letter.is_alphabetic(), "").parse().ok()
            }
            _ => Value::Float(text.replace(',', ".").parse().ok()?).as_whole(),
        }
    })
}

impl<'de: 'a, 'a> Deserialize<'de> for Value<'a> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

/// Takes a value of any kind, so that a wrong kind is a skip with a reason and not a syntax error. Unlike
/// `IgnoredAny`, it stops at `serde_json`'s limit of nesting.
struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Value<'de>, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value<'de>, E> {
        Ok(Value::Bool(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value<'de>, E> {
        Ok(Value::Whole(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value<'de>, E> {
        Ok(Value::Float(value as f64))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value<'de>, E> {
        Ok(Value::Float(value))
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Value<'de>, E> {
        Ok(Value::Text(Cow::Borrowed(value)))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value<'de>, E> {
        Ok(Value::Text(Cow::Owned(value.into())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value<'de>, A::Error> {
        while items.next_element::<Value>()?.is_some() {}
        Ok(Value::Nested)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value<'de>, A::Error> {
        while entries.next_entry::<Value, Value>()?.is_some() {}
        Ok(Value::Nested)
    }
}
