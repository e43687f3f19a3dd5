use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::{Event, Ja4, Protocol, Timestamp};

/// A request that is to be scored. `None` means unknown. Start from `default()`, or from an [`Event`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Request<'a> {
    /// When it arrived; `None` is now.
    pub ts: Option<Timestamp>,
    /// The client's TLS fingerprint. Plain HTTP has none.
    pub ja4: Option<Ja4>,
    /// Its JA3 hash, as 32 hex digits.
    pub ja3: Option<&'a str>,
    /// Whether its ClientHello had GREASE, which a JA4 does not tell.
    pub grease: Option<bool>,
    /// Its HTTP/2 signature, as `settings|window|priorities|pseudo-headers`.
    pub http2: Option<&'a str>,
    /// The client's address.
    pub ip: Option<IpAddr>,
    /// The number of the client's autonomous system.
    pub asn: Option<u32>,
    /// The client's country.
    pub country: Option<&'a str>,
    /// The User-Agent; empty if the client sent none.
    pub ua: Option<&'a str>,
    /// The HTTP version.
    pub protocol: Option<Protocol>,
    /// The HTTP method.
    pub method: Option<&'a str>,
    /// The host that is asked for.
    pub host: Option<&'a str>,
    /// The path as it was sent, without the query.
    pub path: Option<&'a str>,
    /// The query, without its `?`.
    pub query: Option<&'a str>,
    /// All its headers, as names and values in the client's order.
    pub headers: Option<&'a [(&'a str, &'a str)]>,
    /// Its body, or the start of that.
    pub body: Option<&'a [u8]>,
}

impl<'a> Request<'a> {
    /// The first value of a header, whose name is compared in either letter case.
    #[inline]
    pub fn header(&self, name: &str) -> Option<&'a str> {
        self.headers?.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| *value)
    }
}

impl<'a> From<&'a Event<'_>> for Request<'a> {
    fn from(event: &'a Event<'_>) -> Self {
        Self {
            ts: event.ts,
            ja4: Some(event.ja4),
            ip: event.ip,
            asn: event.asn,
            country: event.country.as_deref(),
            ua: event.ua.as_deref(),
            protocol: event.protocol,
            method: event.method.as_deref(),
            host: event.host.as_deref(),
            path: event.path.as_deref(),
            ..Self::default()
        }
    }
}

/// What is to be done with a request.
// Stored events hold a variant's position, so a new one goes last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Pass it on.
    #[default]
    Allow,
    /// Pass it on, and take note.
    Log,
    /// Refuse it.
    Block,
    /// Have the client prove itself first.
    Challenge,
    /// Refuse it for now, since there have been too many.
    RateLimit,
}
