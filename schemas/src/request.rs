use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};

use crate::{Event, HeaderOrder, Ja4, PageGroup, Pass, Place, Protocol, Sources, Timestamp};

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
    /// Its QUIC signature, as `version|transport parameters`.
    #[doc(hidden)]
    pub quic: Option<&'a str>,
    /// Its HTTP/3 signature, which is its settings.
    #[doc(hidden)]
    pub http3: Option<&'a str>,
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
    /// Whether the client has passed a challenge. The rules that would set it one are then passed over.
    pub solved_challenge: bool,
    /// Which challenge that was, and when. With this, only the rules that ask for no more are passed over.
    pub pass: Option<Pass>,
    /// The evidence on the pages that it asks for.
    pub group: Option<PageGroup<'a>>,
    /// Whether the client came over TLS. If that is unknown, a JA4 says so.
    pub https: Option<bool>,
    /// What a database says of the address, beyond `asn` and `country`.
    #[doc(hidden)]
    pub place: Option<&'a Place<'a>>,
    /// How it reached the edge.
    #[doc(hidden)]
    pub connection: Option<&'a Connection>,
    /// What the edge has no source for. Rules that ask about any of it are passed over.
    #[doc(hidden)]
    pub lacking: Sources,
    /// What a stored event had in the place of a JA4.
    #[doc(hidden)]
    pub stand_in: Option<Ja4>,
    /// A stored event's `referer`.
    #[doc(hidden)]
    pub logged_referer: Option<&'a str>,
}

/// What only the edge that takes a request knows of how it came. `None` means unknown.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Connection {
    /// The address and port that the client connected to.
    pub server: Option<SocketAddr>,
    pub client_port: Option<u16>,
    /// The version that was agreed, as on the wire: `0x0304` is TLS 1.3.
    pub tls_version: Option<u16>,
    /// The cipher suite that was agreed, as on the wire.
    pub tls_cipher: Option<u16>,
    /// The length of the ClientHello, without the headers of its records and of the message.
    pub hello_bytes: Option<u32>,
    /// The ClientHello's random bytes.
    pub client_random: Option<[u8; 32]>,
    /// The id that the edge gave this request.
    pub request_id: Option<u64>,
}

impl<'a> Request<'a> {
    /// Whether its path ends as those of styles, scripts, images, fonts and media do.
    pub fn is_for_static_resource(&self) -> bool {
        const MAX_ENDING_BYTES: usize = "woff2".len();
        let path = self.path.unwrap_or_default().as_bytes();
        let Some(length) = path.iter().rev().take(MAX_ENDING_BYTES + 1).position(|byte| *byte == b'.') else {
            return false;
        };
        let mut room = [0; MAX_ENDING_BYTES];
        let ending = &mut room[..length];
        ending.copy_from_slice(&path[path.len() - length..]);
        ending.make_ascii_lowercase();
        let is_code = matches!(&*ending, b"css" | b"js" | b"mjs" | b"map" | b"wasm");
        let is_image = matches!(&*ending, b"png" | b"jpg" | b"jpeg" | b"gif" | b"webp" | b"avif" | b"svg" | b"ico");
        let is_font = matches!(&*ending, b"woff" | b"woff2" | b"ttf" | b"otf" | b"eot");
        is_code || is_image || is_font || matches!(&*ending, b"mp3" | b"mp4" | b"webm" | b"ogg")
    }

    /// Whether the client came over TLS, as far as is known.
    #[doc(hidden)]
    #[inline]
    pub fn is_https(&self) -> bool {
        self.https.unwrap_or(self.ja4.is_some())
    }

    /// Its JA4, or else what stands in for one.
    #[doc(hidden)]
    #[inline]
    pub fn fingerprint(&self) -> Ja4 {
        self.ja4.or(self.stand_in).unwrap_or_else(|| {
            let names = self.headers.unwrap_or_default().iter().map(|(name, _)| *name);
            Ja4::stand_in(self.ua, HeaderOrder::of(names))
        })
    }

    /// The first value of a header, whose name is compared in either letter case.
    #[inline]
    pub fn header(&self, name: &str) -> Option<&'a str> {
        self.headers?.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| *value)
    }
}

impl<'a> From<&'a Event<'_>> for Request<'a> {
    #[inline]
    fn from(event: &'a Event<'_>) -> Self {
        Self {
            ts: event.ts,
            ja4: event.ja4.real(),
            stand_in: Some(event.ja4).filter(Ja4::is_stand_in),
            ip: event.ip,
            asn: event.asn,
            country: event.country.as_deref(),
            ua: event.ua.as_deref(),
            protocol: event.protocol,
            method: event.method.as_deref(),
            host: event.host.as_deref(),
            path: event.path.as_deref(),
            logged_referer: event.referer.as_deref(),
            ..Self::default()
        }
    }
}

/// What is to be done with a request.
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

impl Action {
    /// Whether the request is kept from the origin.
    #[doc(hidden)]
    pub fn is_refusal(self) -> bool {
        !matches!(self, Self::Allow | Self::Log)
    }

    /// The name under which it is written.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Log => "log",
            Self::Block => "block",
            Self::Challenge => "challenge",
            Self::RateLimit => "rate_limit",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_asset_is_known_by_its_whole_ending_in_either_case() {
        let is_asset = |path| Request { path: Some(path), ..Request::default() }.is_for_static_resource();
        assert!(["/a.js", "/a.min.CSS", "/é.woff2", ".png"].into_iter().all(is_asset));
        assert!(!["", "/js", "/a.", "/a.json", "/a.css/b", "/a.woff22", "/a.é"].into_iter().any(is_asset));
    }
}
