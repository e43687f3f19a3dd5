//! Which headers pass, and what they say.

use std::borrow::Cow;
use std::net::IpAddr;

use hyper::Method;
use smallvec::SmallVec;
use whorl_schemas::Protocol;

use super::fields::{Field, Fields};
use super::peer::Peer;
use super::request::RequestHead;
use crate::upstream_headers::{COUNTRY, NAMES, UpstreamHeaders, is_alike};
use crate::{Forwarding, cookies};

/// Origins believe these about the client, or about what it asked for.
const CLAIMS: [&str; 16] = [
    "x-forwarded-for",
    "x-forwarded-proto",
    "forwarded",
    "x-forwarded-host",
    "x-forwarded-port",
    "x-forwarded-prefix",
    "x-forwarded-ssl",
    "x-forwarded-scheme",
    "cloudfront-viewer-address",
    "x-real-ip",
    "true-client-ip",
    "cf-connecting-ip",
    "x-original-url",
    "x-rewrite-url",
    "x-ja4",
    "ssl-ja4",
];
const MAX_CONNECTION_OPTIONS: usize = 16;

/// Who a request is from, which need not be the peer.
pub(super) struct Client<'a> {
    pub(super) peer: &'a Peer,
    pub(super) ip: Option<IpAddr>,
    pub(super) is_https: bool,
    /// Whether the peer is a trusted proxy.
    pub(super) is_trusted: bool,
    pub(super) forwarding: &'a Forwarding,
}

/// The protocols that the client asks to switch to. Another kind of HTTP, such as `h2c`, would open a tunnel for
/// requests that no rule sees.
pub(super) fn upgrade_of(head: &RequestHead) -> Option<&str> {
    head.fields.first("upgrade").filter(|_| head.protocol == Protocol::Http11 && !upgrades_to_http(&head.fields))
}

/// gRPC needs HTTP/2 all the way. gRPC-Web does not, and passes like any other request.
pub(super) fn is_grpc(head: &RequestHead) -> bool {
    let is_its_type = |value: &str| {
        value.strip_prefix("application/grpc").is_some_and(|rest| rest.is_empty() || rest.starts_with(['+', ';']))
    };
    let mut types = head.fields.all("content-type");
    head.method == Method::POST
        && !matches!(head.protocol, Protocol::Http10 | Protocol::Http11)
        && types.next().is_some_and(|field| is_its_type(field.text))
        && types.next().is_none()
}

pub(super) fn upgrades_to_http(fields: &Fields) -> bool {
    let starts_with =
        |item: &str, start: &str| item.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    fields.items("upgrade").any(|item| ["h2", "http", "tls"].iter().any(|start| starts_with(item, start)))
}

/// Hands over all but `Host`, the `added` ones, and those that are about the connection or the body's framing.
#[inline]
pub(super) fn for_origin(
    head: &RequestHead,
    client: &Client<'_>,
    added: &UpstreamHeaders,
    mut write: impl FnMut(&str, &[u8]),
) {
    let mut has_cookies = false;
    for field in end_to_end(&head.fields) {
        match field.name {
            "host" => {}
            "cookie" => has_cookies = true,
            // A CDN's word on the country stands, unless the edge has its own.
            COUNTRY if client.is_trusted && !added.replaces(COUNTRY) && added.pairs().all(|(it, _)| it != COUNTRY) => {
                write(COUNTRY, field.bytes);
            }
            name if is_ours(name, client, added) => {}
            name => write(name, field.bytes),
        }
    }
    if has_cookies && !added.replaces("cookie") {
        let cookies = cookies::of_the_site(head.fields.all("cookie").map(|field| field.bytes));
        if !cookies.is_empty() {
            write("cookie", &cookies);
        }
    }
    let behind_peer = client.ip.filter(|ip| *ip != client.peer.ip);
    let address = behind_peer.map_or(Cow::from(&client.peer.ip_text), |ip| ip.to_string().into());
    let scheme = if client.is_https { "https" } else { "http" };
    for (name, value) in [("x-forwarded-for", &*address), ("x-forwarded-proto", scheme)] {
        if !added.replaces(name) {
            write(name, value.as_bytes());
        }
    }
}

/// No rule sees trailers, and some origins add them to the headers. So none may stand in for a header that rules read.
pub(super) fn trailers_for_origin(
    trailers: &Fields,
    head: &RequestHead,
    client: &Client<'_>,
    added: &UpstreamHeaders,
) -> Fields {
    let is_judged = |name: &str| {
        matches!(name, "host" | "cookie" | "authorization" | "user-agent" | "referer" | "content-type")
            || head.fields.iter().any(|field| is_alike(field.name, name))
    };
    end_to_end(trailers).filter(|it| !is_ours(it.name, client, added) && !is_judged(it.name)).map(Field::pair).collect()
}

/// Leaves out those that are meant for one connection only, and the length, which each connection states itself.
pub(super) fn end_to_end(fields: &Fields) -> impl Iterator<Item = Field<'_>> {
    let listed: SmallVec<[&str; 2]> = fields.items("connection").take(MAX_CONNECTION_OPTIONS).collect();
    fields.iter().filter(move |field| match field.name {
        "connection" | "content-length" | "transfer-encoding" | "upgrade" | "te" | "expect" => false,
        "keep-alive" | "proxy-connection" => false,
        name => !listed.iter().any(|listed| listed.eq_ignore_ascii_case(name)),
    })
}

/// Whether a shared cache could keep the response; `None` if the origin does not say.
pub(super) fn is_cacheable(headers: &Fields) -> Option<bool> {
    let says = |word: &str| match word.split_once('=').unwrap_or((word, "")) {
        ("no-store" | "no-cache" | "private", _) => Some(false),
        ("max-age" | "s-maxage", seconds) => Some(seconds != "0"),
        (word, _) => (word == "public").then_some(true),
    };
    headers.items("cache-control").filter_map(says).min()
}

fn is_ours(name: &str, client: &Client<'_>, added: &UpstreamHeaders) -> bool {
    let may_be_ours = |name: &str| {
        matches!(name.as_bytes(), [b'c', b'f' | b'l', ..] | [b's', b's', ..] | [b'f' | b't' | b'w' | b'x', ..])
    };
    debug_assert!(CLAIMS.into_iter().chain(NAMES).all(may_be_ours));
    may_be_ours(name) && CLAIMS.iter().chain(&NAMES).any(|ours| is_alike(name, ours))
        || added.replaces(name)
        || client.forwarding.reads(name)
}
