//! The client's side of one request, whatever its version of HTTP.

use std::cell::RefCell;
use std::io;
use std::task::{Context, Poll};
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use hyper::{Method, Response, StatusCode};

use super::fields::Fields;

/// A request's body.
pub(super) trait BodySource {
    /// How much is still to be read, if the client has said.
    fn unread_bytes(&self) -> Option<u64>;

    /// Waits for more of it, and appends all that has come. At its end, this gives its trailers.
    async fn read(&mut self, into: &mut Vec<u8>) -> io::Result<Option<Fields>>;
}

/// Where a response goes.
pub(super) trait Responder {
    /// Tells a client that waits for it to send its body.
    async fn send_continue(&mut self) -> io::Result<()>;

    /// The head may wait for the next [`Self::send`], to leave with it. `headers` have nothing on framing.
    fn start<'a>(&mut self, head: ResponseHead<'_>, headers: impl Iterator<Item = (&'a str, &'a [u8])>);

    /// With trailers, even empty ones, the response ends. One that is dropped before its end is cut off.
    async fn send(&mut self, data: &[u8], trailers: Option<&Fields>) -> io::Result<()>;

    /// Ready once the client has given up on the request.
    fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()>;
}

#[derive(Clone, Copy)]
pub(super) struct ResponseHead<'a> {
    pub(super) status: StatusCode,
    pub(super) reason: &'a str,
    /// The answer to `HEAD` can have a length and no body.
    pub(super) length: Option<u64>,
    pub(super) has_body: bool,
    pub(super) has_date: bool,
    /// Whether the request was such that nothing more can be read after it.
    pub(super) is_last: bool,
}

pub(super) fn has_body(method: &Method, status: StatusCode) -> bool {
    method != Method::HEAD && !status.is_informational() && !matches!(status.as_u16(), 204 | 304)
}

/// Sends one of the edge's own replies.
pub(super) async fn send_local(
    responder: &mut impl Responder,
    method: &Method,
    reply: Response<Bytes>,
    is_last: bool,
) -> io::Result<()> {
    let status = reply.status();
    let has_body = has_body(method, status);
    let length = (status != StatusCode::NO_CONTENT).then_some(reply.body().len() as u64);
    let reason = status.canonical_reason().unwrap_or_default();
    let head = ResponseHead { status, reason, length, has_body, has_date: false, is_last };
    responder.start(head, reply.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes())));
    responder.send(if has_body { reply.body() } else { &[] }, Some(&Fields::default())).await
}

/// Hands over the value for a `Date` header.
pub(super) fn with_date(take: impl FnOnce(&[u8])) {
    thread_local!(static LAST: RefCell<(u64, String)> = RefCell::default());
    let now = SystemTime::now().max(UNIX_EPOCH);
    let second = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    LAST.with_borrow_mut(|last| {
        if last.0 != second {
            *last = (second, httpdate::fmt_http_date(now));
        }
        take(last.1.as_bytes());
    });
}

/// Whether such a response has an `Upgrade` header that is meant for the client.
pub(super) fn names_upgrade(status: StatusCode) -> bool {
    matches!(status, StatusCode::SWITCHING_PROTOCOLS | StatusCode::UPGRADE_REQUIRED)
}
