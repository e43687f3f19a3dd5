use std::borrow::Cow;
use std::net::IpAddr;
use std::num::NonZeroU32;

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{HeaderOrder, Ja4, Timestamp};

/// One request, as an edge reports it. `None` means unknown, which is not false.
///
/// It serializes to the JSON that `POST /v1/events` takes, as described by `event.schema.json`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Event<'a> {
    /// When the request arrived. A hub takes `None` as the moment that it hears of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ts: Option<Timestamp>,
    /// The client's TLS fingerprint. In an event from [`Self::without_ja4`] it is a placeholder, and is not written.
    #[serde(flatten, serialize_with = "ja4_or_header_order")]
    pub ja4: Ja4,
    /// The client's address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip: Option<IpAddr>,
    /// The User-Agent; empty if the client sent none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ua: Option<Cow<'a, str>>,
    /// The path, without query or fragment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Cow<'a, str>>,
    /// The HTTP version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    /// The HTTP method.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<Cow<'a, str>>,
    /// The response's status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// Whether the response could be cached; a miss counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cacheable: Option<bool>,
    /// Whether a heuristic flagged the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heuristic: Option<bool>,
    /// How many requests this event stands for in a sampled log.
    #[serde(skip_serializing_if = "is_one")]
    pub weight: NonZeroU32,
    /// The host that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<Cow<'a, str>>,
    /// The `Referer`, without query or fragment; empty if the client sent none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub referer: Option<Cow<'a, str>>,
    /// The edge that saw the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edge: Option<Cow<'a, str>>,
    /// The edge's id for the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<Cow<'a, str>>,
    /// The number of the client's autonomous system.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asn: Option<u32>,
    /// The client's country.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub country: Option<Cow<'a, str>>,
    /// The milliseconds until the origin began to answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin_ms: Option<u32>,
    /// What an edge's scorer made of it, as the text of a JSON object. Samples keep it for training.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_json")]
    pub verdict: Option<Cow<'a, str>>,
    /// How many events like it this one stands for in a sample. With 0 it is counted, but never sampled.
    #[doc(hidden)]
    #[serde(skip)]
    pub sample_weight: u32,
}

/// The reader makes a stand-in again, from the agent and the order of the headers.
fn ja4_or_header_order<S: Serializer>(ja4: &Ja4, serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(None)?;
    match ja4.header_order() {
        _ if !ja4.is_stand_in() => map.serialize_entry("ja4", ja4)?,
        HeaderOrder::UNKNOWN => {}
        order => map.serialize_entry("header_order", &format_args!("{order}"))?,
    }
    map.end()
}

/// Line breaks in JSON are only ever white space, and an event is one line.
fn as_json<S: Serializer>(text: &Option<Cow<'_, str>>, serializer: S) -> Result<S::Ok, S::Error> {
    let mut text = Cow::from(text.as_deref().unwrap_or("null"));
    if text.contains('\n') || text.contains('\r') {
        text = text.replace(['\r', '\n'], " ").into();
    }
    serde_json::from_str::<&RawValue>(&text).ok().serialize(serializer)
}

fn is_one(weight: &NonZeroU32) -> bool {
    weight.get() == 1
}

impl<'a> Event<'a> {
    /// One request from a client that has no JA4, and is told from others by its User-Agent.
    #[inline]
    pub fn without_ja4(ua: Option<Cow<'a, str>>) -> Self {
        let stand_in = Ja4::stand_in(ua.as_deref(), HeaderOrder::UNKNOWN);
        Self { ua, ..Self::new(stand_in) }
    }

    /// One request of which only the fingerprint is known.
    #[inline]
    pub fn new(ja4: Ja4) -> Self {
        Self {
            ts: None,
            ja4,
            ip: None,
            ua: None,
            path: None,
            protocol: None,
            method: None,
            status: None,
            cacheable: None,
            heuristic: None,
            weight: NonZeroU32::MIN,
            host: None,
            referer: None,
            edge: None,
            request_id: None,
            asn: None,
            country: None,
            origin_ms: None,
            verdict: None,
            sample_weight: 1,
        }
    }

    /// The length of all its texts together.
    #[doc(hidden)]
    #[inline]
    pub fn text_bytes(&self) -> usize {
        let Self { ua, path, method, host, referer, edge, request_id, country, verdict, .. } = self;
        let texts = [ua, path, method, host, referer, edge, request_id, country, verdict];
        texts.into_iter().flatten().map(|text| text.len()).sum()
    }

    /// The same event, borrowing nothing.
    pub fn into_owned(self) -> Event<'static> {
        let own = |text: Option<Cow<'_, str>>| text.map(|text| Cow::Owned(text.into_owned()));
        Event {
            ts: self.ts,
            ja4: self.ja4,
            ip: self.ip,
            ua: own(self.ua),
            path: own(self.path),
            protocol: self.protocol,
            method: own(self.method),
            status: self.status,
            cacheable: self.cacheable,
            heuristic: self.heuristic,
            weight: self.weight,
            host: own(self.host),
            referer: own(self.referer),
            edge: own(self.edge),
            request_id: own(self.request_id),
            asn: self.asn,
            country: own(self.country),
            origin_ms: self.origin_ms,
            verdict: own(self.verdict),
            sample_weight: self.sample_weight,
        }
    }
}

/// An HTTP version.
// Stored events hold a variant's position, so a new one goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Protocol {
    /// HTTP/1.0.
    #[serde(rename = "HTTP/1.0")]
    Http10,
    /// HTTP/1.1.
    #[serde(rename = "HTTP/1.1")]
    Http11,
    /// HTTP/2.
    #[serde(rename = "HTTP/2")]
    Http2,
    /// HTTP/3.
    #[serde(rename = "HTTP/3")]
    Http3,
    /// Anything else.
    #[serde(rename = "other")]
    Other,
}

impl Protocol {
    /// From the spellings that logs use: `HTTP/1.1`, `HTTP/2.0`, `h2`, `h3-29`, `2.0` and so on.
    #[inline]
    pub fn from_name(name: &str) -> Self {
        let version = match name.as_bytes() {
            [b'H' | b'h', b'T' | b't', b'T' | b't', b'P' | b'p', rest @ ..] => rest.strip_prefix(b"/").unwrap_or(rest),
            [b'H' | b'h', version @ ..] | version => version,
        };
        match version {
            b"1.0" | b"10" => Self::Http10,
            [b'1', ..] => Self::Http11,
            [b'2', ..] => Self::Http2,
            [b'3', ..] => Self::Http3,
            _ => Self::Other,
        }
    }

    /// The name under which it is written.
    pub fn name(self) -> &'static str {
        match self {
            Self::Http10 => "HTTP/1.0",
            Self::Http11 => "HTTP/1.1",
            Self::Http2 => "HTTP/2",
            Self::Http3 => "HTTP/3",
            Self::Other => "other",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn protocols_are_read_in_every_common_spelling() {
        for (names, protocol) in [
            (&["HTTP/1.0"][..], Protocol::Http10),
            (&["HTTP/1.1", "http/1.1", "1.1"], Protocol::Http11),
            (&["HTTP/2.0", "HTTP/2", "h2", "H2C", "HTTP2", "2"], Protocol::Http2),
            (&["HTTP/3.0", "h3", "h3-29"], Protocol::Http3),
            (&["SPDY/3.1", "https", "é"], Protocol::Other),
        ] {
            for name in names {
                assert_eq!(Protocol::from_name(name), protocol, "{name}");
            }
            assert_eq!(Protocol::from_name(protocol.name()), protocol);
        }
    }
}
