//! What becomes of one request: a reply of the edge's own, or a trip to the origin.

use std::time::Duration;

use bytes::Bytes;
use hyper::Response;
use whorl_schemas::Request;

use super::downstream::{BodySource, Responder, send_local};
use super::failure::Failure;
use super::headers::{Client, is_grpc};
use super::logged::Logged;
use super::own_reply::{make_room, refuse_host};
use super::peer::Peer;
use super::pool::OriginConnection;
use super::relay::Relay;
use super::request::RequestHead;
use super::shares::Lease;
use super::upload::{MAX_UNASKED_BODY_BYTES, Upload};
use super::worker::Worker;
use crate::filter::RequestContext;
use crate::pages::RequestId;
use crate::site::Front;
use crate::upstream_headers::UpstreamHeaders;

/// How long the first request from a bot's address waits for DNS to verify it.
const DNS_PATIENCE: Duration = Duration::from_millis(1500);

/// How a request ended.
pub(super) enum Outcome {
    Answered,
    /// The client has gone, or the response is cut off.
    Broken,
    /// The client and the origin now speak another protocol.
    Upgraded(Box<OriginConnection>),
}

#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
enum Judgement<'a> {
    Forward(RequestContext<'a>, UpstreamHeaders),
    Reply(Response<Bytes>),
    Fail(Failure, RequestId),
}

pub(super) async fn handle<S: BodySource>(
    worker: &Worker,
    peer: &Peer,
    head: &RequestHead,
    upload: &mut Upload<'_, S>,
    responder: &mut impl Responder,
) -> Outcome {
    let header_pairs = head.header_pairs();
    let mut request = head.describe(&header_pairs, peer);
    request.lacking = worker.shared.lacking;
    let forwarding = &worker.shared.filter.forwarding;
    forwarding.check(&request);
    let is_trusted = forwarding.apply(&mut request);
    let client = Client { peer, ip: request.ip, is_https: request.is_https(), is_trusted, forwarding };
    let Some(site) = worker.shared.sites.find(request.host.unwrap_or_default()) else {
        return Box::pin(refuse_host(worker, peer, head, &request, responder)).await;
    };
    upload.admit(site.max_body_bytes, is_grpc(head));
    let entry = worker.shared.filter.log_entry(&request, head.protocol, &site.context);
    let front = Front::of_proxy(&request, &site.context, entry.as_deref());
    let responder = &mut Logged { responder, entry: front.entry };
    let mut memory = worker.shared.budgets.bytes(peer);
    let (mut reply, is_last) = match judge(worker, head, &request, front, upload, responder, &mut memory).await {
        Judgement::Reply(reply) => (reply, false),
        Judgement::Fail(failure, id) => (failure.page(id, &request, front), true),
        Judgement::Forward(mut context, added) => {
            let relay = Relay { worker, site: &site, client: &client, head, added: &added, context: &mut context };
            match relay.run(upload, memory, responder).await {
                Ok(outcome) => return outcome,
                Err(failure) => {
                    context.failed(failure.status());
                    (failure.page(context.id, &request, front), failure.status().is_client_error())
                }
            }
        }
    };
    let _room = make_room(worker, peer, &mut reply);
    upload.buffer = Vec::new();
    if !upload.has_ended() {
        let coming = upload.unread_bytes().unwrap_or(u64::MAX).min(MAX_UNASKED_BODY_BYTES);
        Box::pin(peer.share().pace_discarding(coming)).await;
    }
    Box::pin(send_local(responder, &head.method, reply, is_last)).await.map_or(Outcome::Broken, |()| Outcome::Answered)
}

/// What needs no body is decided before the body is read.
async fn judge<'a, S: BodySource>(
    worker: &'a Worker,
    head: &RequestHead,
    request: &Request<'a>,
    front: Front<'a>,
    upload: &mut Upload<'_, S>,
    responder: &mut impl Responder,
    memory: &mut Lease<'_>,
) -> Judgement<'a> {
    if let Some(answer) = worker.shared.answer_validation(request) {
        return Judgement::Reply(answer);
    }
    let filter = &*worker.shared.filter;
    filter.wait_for_dns(request, DNS_PATIENCE).await;
    let mut read = Ok(());
    if !upload.has_ended() {
        if let Some(reply) = filter.on_head(request, front) {
            return Judgement::Reply(reply);
        }
        read = Box::pin(async {
            upload.check_declared_size()?;
            if head.expects_continue() {
                // If the client has gone, reading its body shows that.
                _ = responder.send_continue().await;
            }
            upload.read_start(memory).await
        })
        .await;
    }
    let body = Some(&upload.buffer[..]).filter(|start| read.is_ok() && !start.is_empty());
    let attack = filter.inspect(request, body, front.site).await;
    match (filter.on_request(request, body, attack, front), read) {
        (Err(reply), _) => Judgement::Reply(reply),
        (Ok((context, added)), Ok(())) => Judgement::Forward(context, added),
        (Ok((mut context, _)), Err(failure)) => {
            context.failed(failure.status());
            Judgement::Fail(failure, context.id)
        }
    }
}
