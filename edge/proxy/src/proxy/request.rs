//! A request's head, in one form for all versions of HTTP.

use hyper::Method;
use hyper::http::uri::Authority;
use percent_encoding::{AsciiSet, percent_encode};
use whorl_schemas::{Protocol, Request};

use super::failure::Failure;
use super::fields::Fields;
use super::peer::Peer;

pub(super) const MAX_HEAD_BYTES: usize = 64 << 10;

pub(super) struct RequestHead {
    pub(super) method: Method,
    pub(super) protocol: Protocol,
    /// They have `Host`, whose values all agree.
    pub(super) fields: Fields,
    /// The path and the query. If they are not UTF-8, all but ASCII is percent-encoded, which rules read alike.
    target: String,
    /// Only if it differs.
    target_as_sent: Option<Vec<u8>>,
}

impl RequestHead {
    /// Refuses what the edge and the origin might read differently. Like nginx, it takes any byte in the target but
    /// white space and control characters.
    pub(super) fn new(
        method: Method,
        authority: Option<&[u8]>,
        target: &[u8],
        protocol: Protocol,
        mut fields: Fields,
    ) -> Result<Self, Failure> {
        let target = &target[..memchr::memchr(b'#', target).unwrap_or(target.len())];
        let is_for_server = method == Method::OPTIONS && target == b"*";
        let has_control = target.iter().fold(false, |found, byte| found | (*byte <= b' ') | (*byte == 0x7f));
        if method == Method::CONNECT || has_control || !(target.starts_with(b"/") || is_for_server) {
            return Err(Failure::BadRequest("is not for a path on this site"));
        }
        if let Some(authority) = authority.filter(|it| fields.first("host").is_none() && is_host(it)) {
            fields.push("host", authority);
        }
        let mut hosts = authority.into_iter().chain(fields.all("host").map(|field| field.bytes));
        if !hosts.next().is_some_and(|host| is_host(host) && hosts.all(|other| other.eq_ignore_ascii_case(host))) {
            return Err(Failure::BadRequest("does not name one host"));
        }
        drop(hosts);
        let (target, target_as_sent) = match str::from_utf8(target) {
            Ok(text) => (text.to_owned(), None),
            Err(_) => (percent_encode(target, &AsciiSet::EMPTY).to_string(), Some(target.to_vec())),
        };
        Ok(Self { method, protocol, fields, target, target_as_sent })
    }

    pub(super) fn target_as_sent(&self) -> &[u8] {
        self.target_as_sent.as_deref().unwrap_or(self.target.as_bytes())
    }

    pub(super) fn size(&self) -> usize {
        self.target.len() + self.fields.size()
    }

    pub(super) fn expects_continue(&self) -> bool {
        self.protocol != Protocol::Http10 && self.fields.has_item("expect", "100-continue")
    }

    pub(super) fn header_pairs(&self) -> Vec<(&str, &str)> {
        self.fields.iter().map(|field| (field.name, field.text)).collect()
    }

    /// For the filter.
    pub(super) fn describe<'a>(&'a self, header_pairs: &'a [(&'a str, &'a str)], peer: &'a Peer) -> Request<'a> {
        let (path, query) = self.target.split_once('?').map_or((&*self.target, None), |(path, it)| (path, Some(it)));
        let mut request = Request::default();
        request.https = Some(peer.hello.is_some());
        if let Some(hello) = &peer.hello {
            request.ja4 = Some(hello.ja4);
            request.ja3 = Some(&*hello.ja3);
            request.grease = Some(hello.has_grease);
            request.quic = hello.quic.as_deref();
        }
        request.http2 = peer.http2.get().map(String::as_str);
        request.http3 = peer.http3.get().map(String::as_str);
        request.ip = Some(peer.ip);
        request.connection = Some(&peer.connection);
        request.protocol = Some(self.protocol);
        request.method = Some(self.method.as_str());
        request.host = self.fields.first("host");
        request.path = Some(path);
        request.query = query;
        request.ua = Some(self.fields.first("user-agent").unwrap_or_default());
        request.headers = Some(header_pairs);
        request
    }
}

/// An origin must not be able to read another site's name in it, after a comma or in the place of the port.
fn is_host(bytes: &[u8]) -> bool {
    let after_address = bytes.rsplit(|byte| *byte == b']').next().unwrap_or_default();
    let mut port = after_address.iter().skip_while(|byte| **byte != b':').skip(1);
    memchr::memchr2(b'@', b',', bytes).is_none()
        && (after_address.len() == bytes.len() || matches!(after_address, [] | [b':', ..]))
        && port.all(u8::is_ascii_digit)
        && Authority::try_from(bytes).is_ok()
}
