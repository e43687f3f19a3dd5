use std::borrow::Cow;
use std::net::IpAddr;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::{Event, Ja4, Protocol, Timestamp};

/// An event in a binary message. It is the last thing in its record, so that fields can follow it.
#[derive(Debug, Serialize, Deserialize)]
pub struct WireEvent<'a> {
    ts: Option<Timestamp>,
    ja4: Ja4,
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

impl<'a> From<&'a Event<'_>> for WireEvent<'a> {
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

impl<'a> From<WireEvent<'a>> for Event<'a> {
    fn from(wire: WireEvent<'a>) -> Self {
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
            edge: wire.edge.map(Cow::Borrowed),
            request_id: wire.request_id.map(Cow::Borrowed),
            asn: wire.asn,
            country: wire.country.map(Cow::Borrowed),
            verdict: wire.verdict.map(Cow::Borrowed),
        }
    }
}
