use std::borrow::Cow;
use std::net::IpAddr;
use std::num::NonZeroU32;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::WireError;
use crate::{Event, Ja4, Protocol, Timestamp};

/// Holds the place of the origin's time, where a later field is written.
const UNKNOWN_MS: u32 = u32::MAX;

/// An event in a binary message. It must be the last thing in its record, since it leaves out the fields at its end that
/// have their usual values.
#[derive(Debug)]
pub struct WireEvent<'a>(pub &'a Event<'a>);

impl Serialize for WireEvent<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = Fields::from(self.0);
        match (self.0.sample_weight, self.0.origin_ms, self.0.referer.as_deref()) {
            (1, None, None) => fields.serialize(serializer),
            (sample_weight, None, None) => (fields, sample_weight).serialize(serializer),
            (sample_weight, Some(origin_ms), None) => (fields, sample_weight, origin_ms).serialize(serializer),
            (sample_weight, origin_ms, Some(referer)) => {
                (fields, sample_weight, origin_ms.unwrap_or(UNKNOWN_MS), referer).serialize(serializer)
            }
        }
    }
}

/// A record that has a `T`, and then a [`WireEvent`].
#[inline]
pub fn decode_with_event<'a, T: Deserialize<'a>>(record: &'a [u8]) -> Result<(T, Event<'a>), WireError> {
    let ((before, fields), mut rest) = take::<(T, Fields)>(record)?;
    let mut event = Event::from(fields);
    if !rest.is_empty() {
        (event.sample_weight, rest) = take(rest)?;
    }
    if !rest.is_empty() {
        let origin_ms;
        (origin_ms, rest) = take(rest)?;
        event.origin_ms = Some(origin_ms).filter(|millis| *millis != UNKNOWN_MS);
    }
    if !rest.is_empty() {
        event.referer = Some(Cow::Borrowed(take(rest)?.0));
    }
    Ok((before, event))
}

#[inline]
fn take<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<(T, &'a [u8]), WireError> {
    postcard::take_from_bytes(bytes).map_err(|_| WireError::Damaged)
}

/// Those that are always written.
#[derive(Debug, Serialize, Deserialize)]
struct Fields<'a> {
    ts: Option<Timestamp>,
    #[serde(with = "packed")]
    ja4: Ja4,
    #[serde(with = "octets")]
    ip: Option<IpAddr>,
    ua: Option<&'a str>,
    path: Option<&'a str>,
    protocol: Option<Protocol>,
    method: Option<&'a str>,
    status: Option<u16>,
    cacheable: Option<bool>,
    heuristic: Option<bool>,
    weight: NonZeroU32,
    host: Option<&'a str>,
    edge: Option<&'a str>,
    request_id: Option<&'a str>,
    asn: Option<u32>,
    country: Option<&'a str>,
    verdict: Option<&'a str>,
}

impl<'a> From<&'a Event<'_>> for Fields<'a> {
    #[inline]
    fn from(event: &'a Event<'_>) -> Self {
        Self {
            ts: event.ts,
            ja4: event.ja4,
            ip: event.ip,
            ua: event.ua.as_deref(),
            path: event.path.as_deref(),
            protocol: event.protocol,
            method: event.method.as_deref(),
            status: event.status,
            cacheable: event.cacheable,
            heuristic: event.heuristic,
            weight: event.weight,
            host: event.host.as_deref(),
            edge: event.edge.as_deref(),
            request_id: event.request_id.as_deref(),
            asn: event.asn,
            country: event.country.as_deref(),
            verdict: event.verdict.as_deref(),
        }
    }
}

impl<'a> From<Fields<'a>> for Event<'a> {
    #[inline]
    fn from(wire: Fields<'a>) -> Self {
        Self {
            ts: wire.ts,
            ja4: wire.ja4,
            ip: wire.ip,
            ua: wire.ua.map(Cow::Borrowed),
            path: wire.path.map(Cow::Borrowed),
            protocol: wire.protocol,
            method: wire.method.map(Cow::Borrowed),
            status: wire.status,
            cacheable: wire.cacheable,
            heuristic: wire.heuristic,
            weight: wire.weight,
            host: wire.host.map(Cow::Borrowed),
            referer: None,
            edge: wire.edge.map(Cow::Borrowed),
            request_id: wire.request_id.map(Cow::Borrowed),
            asn: wire.asn,
            country: wire.country.map(Cow::Borrowed),
            origin_ms: None,
            verdict: wire.verdict.map(Cow::Borrowed),
            sample_weight: 1,
        }
    }
}

// serde would hand these over byte by byte.

mod packed {
    use serde::de::Error;

    use super::*;

    #[inline]
    pub(super) fn serialize<S: Serializer>(ja4: &Ja4, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&ja4.to_packed())
    }

    #[inline]
    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Ja4, D::Error> {
        let packed = <&[u8]>::deserialize(deserializer)?.try_into().map_err(D::Error::custom)?;
        Ja4::from_packed(packed).map_err(D::Error::custom)
    }
}

mod octets {
    use super::*;

    #[inline]
    pub(super) fn serialize<S: Serializer>(ip: &Option<IpAddr>, serializer: S) -> Result<S::Ok, S::Error> {
        match ip {
            Some(IpAddr::V4(ip)) => serializer.serialize_bytes(&ip.octets()),
            Some(IpAddr::V6(ip)) => serializer.serialize_bytes(&ip.octets()),
            None => serializer.serialize_bytes(&[]),
        }
    }

    #[inline]
    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<IpAddr>, D::Error> {
        let octets = <&[u8]>::deserialize(deserializer)?;
        Ok(<[u8; 4]>::try_from(octets).map(IpAddr::from).or(<[u8; 16]>::try_from(octets).map(IpAddr::from)).ok())
    }
}
