//! What a trusted proxy, such as a CDN or a load balancer, says of the client. Nobody else is believed.

use std::sync::Once;

use whorl_networks::{TrustedProxies, is_private};
use whorl_schemas::{Request, Sources};

use crate::upstream_headers::is_alike;

/// The headers' names are in lower case.
#[derive(Clone, Debug)]
pub struct Forwarding {
    pub trusted: TrustedProxies,
    pub address_header: String,
    pub scheme_header: String,
    /// It has no default, since a proxy that is not told to set the header passes on the client's own.
    pub ja4_header: Option<String>,
}

impl Forwarding {
    /// Makes a request that describes a trusted proxy describe its client. Says whether the peer is trusted.
    #[inline]
    pub(crate) fn apply(&self, request: &mut Request<'_>) -> bool {
        let is_trusted = request.ip.is_some_and(|peer| self.trusted.contains(peer));
        if is_trusted {
            self.believe(request);
        }
        is_trusted
    }

    /// Warns, once, of a request that shows a flag to be missing or wrong. Visitors then all count as their proxy.
    #[inline]
    pub(crate) fn check(&self, request: &Request<'_>) {
        static WARNED: Once = Once::new();
        let Some(peer) = request.ip.filter(|_| !WARNED.is_completed()) else { return };
        let is_trusted = self.trusted.contains(peer);
        if !(is_trusted || is_private(peer)) || request.header("x-forwarded-for").is_none() {
            return;
        }
        let header = &self.address_header;
        if !is_trusted {
            WARNED.call_once(|| {
                tracing::warn!(
                    "{peer} sends X-Forwarded-For, which is ignored; if it is your proxy, give --trusted-proxy"
                );
            });
        } else if request.header(header).is_none() {
            WARNED
                .call_once(|| tracing::warn!("{peer} sends X-Forwarded-For but no {header}; check --client-ip-header"));
        }
    }

    /// What the edge cannot know of a client behind a proxy.
    pub(crate) fn lacking(&self) -> Sources {
        Sources::SOCKETS | Sources::PROTOCOLS | self.lacking_without_tls()
    }

    /// What it cannot know of a client whose handshake it takes no part in.
    pub(crate) fn lacking_without_tls(&self) -> Sources {
        Sources::HANDSHAKES | if self.ja4_header.is_none() { Sources::JA4 } else { Sources::NONE }
    }

    /// The origin learns what these say from the edge's own headers.
    #[inline]
    pub(crate) fn reads(&self, name: &str) -> bool {
        [&self.address_header, &self.scheme_header].into_iter().chain(&self.ja4_header).any(|it| is_alike(it, name))
    }

    fn believe(&self, request: &mut Request<'_>) {
        let headers = request.headers.unwrap_or_default();
        // A client may have sent the header too. What the proxy adds comes last.
        let items = |name| values_of(headers, name).flat_map(|value| value.split(','));
        let scheme = items(&self.scheme_header).next_back().map(|item| scheme_in(&self.scheme_header, item));
        request.https = Some(scheme.flatten().unwrap_or(request.is_https()));

        let mut hops = items(&self.address_header).map(|item| address_in(&self.address_header, item)).peekable();
        let ja4 = self.ja4_header.as_ref().and_then(|name| items(name).next_back());
        // With neither, the request is the proxy's own, such as a health check.
        if hops.peek().is_none() && ja4.is_none() {
            return;
        }
        request.ip = self.trusted.client_behind(request.ip, hops);
        request.ja4 = ja4.and_then(|ja4| ja4.trim_ascii().parse().ok());
        // These are the proxy's.
        request.ja3 = None;
        request.grease = None;
        request.http2 = None;
        request.quic = None;
        request.http3 = None;
        request.protocol = None;
        request.connection = None;
        request.lacking = self.lacking();
    }
}

fn values_of<'a>(headers: &'a [(&str, &str)], wanted: &'a str) -> impl DoubleEndedIterator<Item = &'a str> {
    headers.iter().filter(move |(name, _)| *name == wanted).map(|(_, value)| *value)
}

fn address_in<'a>(header: &str, item: &'a str) -> &'a str {
    match header {
        "forwarded" => parameter(item, "for").unwrap_or_default(),
        // It has a port, and no brackets around IPv6.
        "cloudfront-viewer-address" => item.rsplit_once(':').map_or(item, |(address, _)| address),
        _ => item,
    }
}

/// Whether it is HTTPS.
fn scheme_in(header: &str, item: &str) -> Option<bool> {
    let scheme = if header == "forwarded" { parameter(item, "proto")? } else { item.trim_ascii() };
    let is_any = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(scheme));
    is_any(["https", "wss", "on"]).then_some(true).or(is_any(["http", "ws", "off"]).then_some(false))
}

/// Of one element of RFC 7239's `Forwarded`.
fn parameter<'a>(element: &'a str, wanted: &str) -> Option<&'a str> {
    let mut pairs = element.split(';').filter_map(|pair| pair.trim_ascii().split_once('='));
    pairs.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim_matches('"'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_client_is_the_last_hop_that_no_trusted_proxy_is() {
        for (header, values, client) in [
            ("x-forwarded-for", &["203.0.113.9, 192.0.2.1", "10.0.0.2"][..], "192.0.2.1"),
            ("x-forwarded-for", &["192.0.2.1, nonsense"], "10.0.0.1"),
            ("cf-connecting-ip", &["203.0.113.9", "2001:db8::1"], "2001:db8::1"),
            ("cloudfront-viewer-address", &["2001:db8::1:443"], "2001:db8::1"),
            ("forwarded", &["for=203.0.113.9, proto=https; For=\"[2001:db8::1]:80\""], "2001:db8::1"),
            ("forwarded", &["for=203.0.113.9, for=_hidden"], "10.0.0.1"),
        ] {
            let forwarding = Forwarding {
                trusted: TrustedProxies(vec!["10.0.0.0/8".parse().unwrap()]),
                address_header: header.into(),
                scheme_header: "x-forwarded-proto".into(),
                ja4_header: None,
            };
            let headers: Vec<_> = values.iter().map(|value| (header, *value)).collect();
            let mut request = Request::default();
            request.ip = "10.0.0.1".parse().ok();
            request.headers = Some(&headers);
            assert!(forwarding.apply(&mut request));
            assert_eq!(request.ip, client.parse().ok(), "{values:?}");
        }
    }
}
