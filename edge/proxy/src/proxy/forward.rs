//! One request, from the client to the origin and back.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::upgrade::OnUpgrade;
use hyper::{Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use whorl_schemas::{Protocol, Request};

use super::bodies::{Download, Upload};
use super::failure::Failure;
use super::peer::Peer;
use super::tap::{Tapped, Watch};
use super::{Shared, headers};
use crate::beacon;
use crate::challenge::Front;
use crate::pages::RequestId;

const WEBSOCKET_IDLE_TIMEOUT: Duration = Duration::from_secs(3600);
/// How long the first request from a bot's address waits for DNS to verify it.
const DNS_PATIENCE: Duration = Duration::from_millis(1500);
const FRONT: Front = Front { is_secure: true, restores_headers: true };

type Answer = Response<Either<Download, Full<Bytes>>>;

pub(super) async fn handle(shared: &Shared, peer: &Arc<Peer>, request: hyper::Request<Incoming>) -> Answer {
    let _wait = peer.wait();
    let (mut parts, body) = request.into_parts();
    // Where the next request would start is not followed past a chunked body.
    let is_last = parts.headers.contains_key(header::TRANSFER_ENCODING);
    let mut answer = match headers::check(&mut parts, peer.is_ambiguous.load(Relaxed)) {
        Ok(()) => judge_and_forward(shared, peer, parts, body).await,
        Err(failure) => own(failure.page(RequestId::new())),
    };
    if is_last && answer.status() != StatusCode::SWITCHING_PROTOCOLS {
        answer.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    peer.responses.fetch_add(1, Relaxed);
    answer
}

async fn judge_and_forward(shared: &Shared, peer: &Arc<Peer>, mut parts: Parts, body: Incoming) -> Answer {
    let upload = Upload::begin(body, shared.limits, &shared.held_bytes).await;
    let start = upload.as_ref().ok().map(|upload| &upload.start[..]).filter(|start| !start.is_empty());
    shared.filter.wait_for_dns(Some(peer.ip), &parts.headers, DNS_PATIENCE).await;
    let (mut context, upstream_headers) =
        match shared.filter.on_request(describe(&parts, peer, start), &parts.headers, FRONT) {
            Ok(passed) => passed,
            Err(reply) => return own(reply),
        };
    let upgrade = parts.extensions.remove::<OnUpgrade>().filter(|_| headers::is_websocket(&parts));
    headers::for_origin(&mut parts.headers, peer, &upstream_headers);
    if upgrade.is_some() {
        headers::add_upgrade(&mut parts.headers);
    }
    let timeout = shared.limits.upstream_timeout;
    // The time of an upload that streams is its client's, and says nothing of the origin.
    if upload.as_ref().is_ok_and(|upload| upload.meter().is_none()) {
        context.start_timing();
    }
    let is_post = !parts.method.is_safe();
    let outcome = async { shared.origin.ask(parts, upload?, timeout, context.id).await }.await;
    let is_expected = |it: &Response<_>| it.status() != StatusCode::SWITCHING_PROTOCOLS || upgrade.is_some();
    let mut response = match outcome.and_then(|it| Some(it).filter(is_expected).ok_or(Failure::OriginDown)) {
        Ok(response) => response,
        Err(failure) => {
            context.failed(failure.status());
            return own(failure.page(context.id));
        }
    };
    let (content, link) = beacon::examine(response.headers(), is_post);
    context.answered(response.status(), content, headers::is_cacheable(response.headers()));
    headers::for_client(response.headers_mut());
    if let Some(link) = link.filter(|_| context.wants_beacon) {
        response.headers_mut().append(header::LINK, link);
    }
    if let Some(client) = upgrade.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS) {
        headers::add_upgrade(response.headers_mut());
        let tunnel = tunnel(peer.clone(), client, hyper::upgrade::on(&mut response));
        // A WebSocket has no end to wait for.
        shared.tasks.spawn(shared.stop.child_token().run_until_cancelled_owned(tunnel));
    }
    // An origin that speaks HTTP/1.0 must not cost the client its connection.
    *response.version_mut() = Version::HTTP_11;
    response.map(|body| Either::Left(Download::new(body, peer.clone(), timeout)))
}

fn describe<'a>(parts: &'a Parts, peer: &'a Peer, body: Option<&'a [u8]>) -> Request<'a> {
    let mut request = Request::default();
    request.ja4 = Some(peer.hello.ja4);
    request.ja3 = Some(&*peer.hello.ja3);
    request.grease = Some(peer.hello.has_grease);
    request.http2 = peer.http2.get().map(String::as_str);
    request.ip = Some(peer.ip);
    request.method = Some(parts.method.as_str());
    request.body = body;
    request.path = Some(parts.uri.path());
    request.query = parts.uri.query();
    request.host = parts.headers.get(header::HOST).and_then(|host| host.to_str().ok());
    request.protocol = Some(match parts.version {
        Version::HTTP_2 => Protocol::Http2,
        Version::HTTP_10 => Protocol::Http10,
        _ => Protocol::Http11,
    });
    request
}

fn own(page: Response<Bytes>) -> Answer {
    page.map(|body| Either::Right(Full::new(body)))
}

async fn tunnel(peer: Arc<Peer>, client: OnUpgrade, origin: OnUpgrade) {
    struct Traffic<'a>(&'a Peer);

    impl Watch for Traffic<'_> {
        fn read(&mut self, _: &[u8]) -> io::Result<()> {
            self.0.step();
            Ok(())
        }

        fn wrote(&mut self, _: usize) {
            self.0.step();
        }
    }

    let Ok((client, origin)) = tokio::try_join!(client, origin) else { return };
    let mut client = Tapped { stream: TokioIo::new(client), watch: Traffic(&peer) };
    let mut origin = TokioIo::new(origin);
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut client, &mut origin) => {}
        () = peer.stalled(WEBSOCKET_IDLE_TIMEOUT) => {}
    }
}
