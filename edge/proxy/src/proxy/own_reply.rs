//! What the proxy does around a page of the edge's own.

use bytes::Bytes;
use hyper::{Method, Response};
use whorl_schemas::{Protocol, Request};

use super::downstream::{Responder, send_local};
use super::failure::Failure;
use super::forward::Outcome;
use super::logged::Logged;
use super::peer::Peer;
use super::request::RequestHead;
use super::shares::Lease;
use super::worker::Worker;
use crate::pages::RequestId;
use crate::site::Front;

/// Every request has room for a page of this size, which a built-in one is within.
const USUAL_PAGE_BYTES: usize = 12 << 10;

/// Answers and logs a request whose head cannot be taken.
pub(super) async fn refuse(
    worker: &Worker,
    peer: &Peer,
    protocol: Protocol,
    responder: &mut impl Responder,
    failure: Failure,
    is_head: bool,
) -> Outcome {
    let mut request = Request::default();
    request.ip = Some(peer.ip);
    request.ja4 = peer.hello.as_ref().map(|hello| hello.ja4);
    let method = if is_head { Method::HEAD } else { Method::GET };
    fail(worker, peer, &request, (&method, protocol), responder, failure).await
}

/// Answers and logs a request for a host that no site has.
pub(super) async fn refuse_host(
    worker: &Worker,
    peer: &Peer,
    head: &RequestHead,
    request: &Request<'_>,
    responder: &mut impl Responder,
) -> Outcome {
    fail(worker, peer, request, (&head.method, head.protocol), responder, Failure::UnknownHost).await
}

async fn fail(
    worker: &Worker,
    peer: &Peer,
    request: &Request<'_>,
    (method, protocol): (&Method, Protocol),
    responder: &mut impl Responder,
    failure: Failure,
) -> Outcome {
    let site = worker.shared.filter.default_site();
    let entry = worker.shared.filter.log_entry(request, protocol, &site);
    let front = Front::of_proxy(request, &site, entry.as_deref());
    // `--acme-domain` may name a host that no site has.
    let validation = worker.shared.answer_validation(request);
    let mut reply = validation.unwrap_or_else(|| failure.page(RequestId::new(), request, front));
    let _room = make_room(worker, peer, &mut reply);
    // A CDN's connection carries the requests of other sites too.
    let is_last = !matches!(failure, Failure::UnknownHost);
    let sent = send_local(&mut Logged { responder, entry: front.entry }, method, reply, is_last).await;
    sent.map_or(Outcome::Broken, |()| Outcome::Answered)
}

/// An owner's page may be large, and is held until the client takes it. A client that holds its share of memory
/// already gets only the head.
pub(super) fn make_room<'a>(worker: &'a Worker, peer: &'a Peer, reply: &mut Response<Bytes>) -> Lease<'a> {
    let mut room = worker.shared.budgets.bytes(peer);
    let length = reply.body().len();
    if length > USUAL_PAGE_BYTES && !room.grow(length) {
        *reply.body_mut() = Bytes::new();
    }
    room
}
