//! Which headers pass, and what they say.

use hyper::Version;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use smallvec::SmallVec;

use super::failure::Failure;
use super::peer::Peer;
use crate::cookies;
use crate::upstream_headers::{UpstreamHeaders, is_alike};

static HOP_BY_HOP: [HeaderName; 8] = [
    header::CONNECTION,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
    header::TE,
    header::TRAILER,
    header::EXPECT,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
];
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
/// Origins believe these about the client, or about what it asked for.
static CLAIMS: [HeaderName; 13] = [
    FORWARDED_FOR,
    FORWARDED_PROTO,
    header::FORWARDED,
    HeaderName::from_static("x-forwarded-host"),
    HeaderName::from_static("x-forwarded-port"),
    HeaderName::from_static("x-forwarded-prefix"),
    HeaderName::from_static("x-real-ip"),
    HeaderName::from_static("true-client-ip"),
    HeaderName::from_static("cf-connecting-ip"),
    HeaderName::from_static("x-original-url"),
    HeaderName::from_static("x-rewrite-url"),
    HeaderName::from_static("x-ja4"),
    HeaderName::from_static("ssl-ja4"),
];

/// Refuses what the edge and the origin might read differently, and leaves the one host in `Host`.
pub(super) fn check(parts: &mut Parts, is_ambiguous: bool) -> Result<(), Failure> {
    let mut codings = parts.headers.get_all(header::TRANSFER_ENCODING).iter();
    if codings.next().is_some_and(|it| is_ambiguous || !it.as_bytes().eq_ignore_ascii_case(b"chunked"))
        || codings.next().is_some()
    {
        return Err(Failure::BadRequest("does not say in one way where its body ends"));
    } else if parts.method == hyper::Method::CONNECT || !parts.uri.path().starts_with('/') {
        return Err(Failure::BadRequest("is not for a path on this site"));
    }
    let mut hosts = parts.headers.get_all(header::HOST).iter().map(HeaderValue::as_bytes);
    let in_uri = parts.uri.authority().map(|it| it.as_str().as_bytes());
    let host = in_uri.or_else(|| hosts.next()).filter(|host| !host.contains(&b'@'));
    let is_sound = |host: &&[u8]| {
        (in_uri.is_some() || Authority::try_from(*host).is_ok()) && hosts.all(|it| it.eq_ignore_ascii_case(host))
    };
    let host = host.filter(is_sound).and_then(|host| HeaderValue::from_bytes(host).ok());
    parts.headers.insert(header::HOST, host.ok_or(Failure::BadRequest("does not name one host"))?);
    Ok(())
}

/// Other upgrades, such as to `h2c`, would open a tunnel for requests that no rule sees.
pub(super) fn is_websocket(parts: &Parts) -> bool {
    let upgrade = parts.headers.get(header::UPGRADE).filter(|_| parts.version == Version::HTTP_11);
    upgrade.is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

pub(super) fn for_origin(headers: &mut HeaderMap, peer: &Peer, upstream_headers: &UpstreamHeaders) {
    let may_be_ours = |name: &HeaderName| {
        matches!(name.as_str().as_bytes(), [b'c', b'f', ..] | [b'f' | b's' | b't' | b'w' | b'x', ..])
    };
    debug_assert!(CLAIMS.iter().chain(UpstreamHeaders::names()).all(may_be_ours));
    remove(headers, |name| {
        may_be_ours(name) && CLAIMS.iter().chain(UpstreamHeaders::names()).any(|ours| is_alike(name, ours))
    });
    cookies::keep_only_the_sites(headers);
    headers.reserve(2 + UpstreamHeaders::names().len());
    headers.insert(FORWARDED_FOR, peer.ip_text.clone());
    headers.insert(FORWARDED_PROTO, HeaderValue::from_static("https"));
    upstream_headers.add_to(headers);
}

pub(super) fn for_client(headers: &mut HeaderMap) {
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    remove(headers, |_| false);
}

pub(super) fn add_upgrade(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
}

/// And those that are meant for one connection only.
fn remove(headers: &mut HeaderMap, is_unwanted: impl Fn(&HeaderName) -> bool) {
    let listed: SmallVec<[&str; 4]> = words(headers, header::CONNECTION).take(16).collect();
    let is_listed = |name: &HeaderName| name != header::HOST && listed.iter().any(|it| name == it);
    let names = headers.keys().filter(|name| HOP_BY_HOP.contains(name) || is_listed(name) || is_unwanted(name));
    let names: SmallVec<[HeaderName; 4]> = names.cloned().collect();
    drop(listed);
    names.iter().for_each(|name| drop(headers.remove(name)));
}

/// Whether a shared cache could keep the response; `None` if the origin does not say.
pub(super) fn is_cacheable(headers: &HeaderMap) -> Option<bool> {
    let says = |word: &str| match word.split_once('=').unwrap_or((word, "")) {
        ("no-store" | "no-cache" | "private", _) => Some(false),
        ("max-age" | "s-maxage", seconds) => Some(seconds != "0"),
        (word, _) => (word == "public").then_some(true),
    };
    words(headers, header::CACHE_CONTROL).filter_map(says).min()
}

fn words(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim_ascii)
}
