//! Tells clients that the edge speaks HTTP/3 (RFC 7838).

use std::borrow::Cow;
use std::io;
use std::task::{Context, Poll};

use super::Shared;
use super::downstream::{Responder, ResponseHead};
use super::fields::Fields;
use super::peer::Peer;
use super::request::RequestHead;

const HTTPS_PORT: u16 = 443;
/// For a day. A browser that finds nothing there goes on in TCP.
const ON_HTTPS_PORT: &str = "h3=\":443\"; ma=86400";

pub(super) struct AltSvc {
    /// `None` for the port that each request names, which is right however ports are mapped on the way to the edge.
    pub(super) public_port: Option<u16>,
}

/// Puts the edge's `Alt-Svc` in the place of the origin's, which knows nothing of the edge's ports.
pub(super) struct Announcing<'a, R> {
    responder: &'a mut R,
    port: Option<u16>,
}

impl<'a, R> Announcing<'a, R> {
    /// A proxy in front would pass it on to clients that cannot reach the edge.
    pub(super) fn new(responder: &'a mut R, shared: &Shared, peer: &Peer, head: &RequestHead) -> Self {
        let alt_svc = shared.alt_svc.get().filter(|_| peer.hello.is_some() && !peer.is_proxy());
        let named_port = || head.fields.first("host")?.rsplit_once(':')?.1.parse().ok();
        Self { responder, port: alt_svc.map(|it| it.public_port.or_else(named_port).unwrap_or(HTTPS_PORT)) }
    }
}

impl<R: Responder> Responder for Announcing<'_, R> {
    fn send_continue(&mut self) -> impl Future<Output = io::Result<()>> {
        self.responder.send_continue()
    }

    fn start<'a>(&mut self, head: ResponseHead<'_>, headers: impl Iterator<Item = (&'a str, &'a [u8])>) {
        let value = match self.port {
            None => return self.responder.start(head, headers),
            Some(HTTPS_PORT) => Cow::from(ON_HTTPS_PORT),
            Some(port) => ON_HTTPS_PORT.replace("443", itoa::Buffer::new().format(port)).into(),
        };
        // The closure shortens the headers' lifetime to that of `value`.
        let others = headers.filter_map(|(name, value)| (name != "alt-svc").then_some((name, value)));
        self.responder.start(head, others.chain([("alt-svc", value.as_bytes())]));
    }

    fn send(&mut self, data: &[u8], trailers: Option<&Fields>) -> impl Future<Output = io::Result<()>> {
        self.responder.send(data, trailers)
    }

    fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.responder.poll_closed(cx)
    }
}
