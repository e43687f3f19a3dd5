//! One client's connection, from its first byte to its last.

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::server::TlsStream;

use super::admission::Permit;
use super::floods::{Http2Watch, MAX_RESETS, MAX_STREAMS};
use super::framing::Http1Watch;
use super::peer::{HelloWatch, Peer};
use super::tap::Tapped;
use super::{Shared, forward, preamble};
use crate::metrics;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 100;
const LINGER: Duration = Duration::from_secs(1);
const LINGER_BYTES: u64 = 4 << 20;

type Stream = TlsStream<Tapped<TcpStream, HelloWatch>>;

pub(super) async fn serve(shared: Arc<Shared>, stream: TcpStream, from: IpAddr, permit: Permit) {
    let opening = timeout(HANDSHAKE_TIMEOUT.min(shared.limits.client_timeout), open(&shared, stream, from, permit));
    // Boxed, so that an idle connection holds only what its own stage needs.
    let Some(opened) = Box::pin(shared.stop.run_until_cancelled(opening)).await else { return };
    match opened.unwrap_or_else(|_| Err(("handshake_timeout", io::ErrorKind::TimedOut.into()))) {
        Ok((stream, peer)) => match stream.get_ref().1.alpn_protocol() {
            Some(b"h2") => Box::pin(serve_http2(shared, stream, peer)).await,
            Some(rustls_acme::acme::ACME_TLS_ALPN_NAME) => {}
            _ => Box::pin(serve_http1(shared, stream, peer)).await,
        },
        Err((cause, error)) => {
            metrics::count_failure(cause);
            tracing::debug!(ip = %from, cause, "a connection failed: {error}");
        }
    }
}

async fn open(
    shared: &Shared,
    mut stream: TcpStream,
    from: IpAddr,
    mut permit: Permit,
) -> Result<(Stream, Arc<Peer>), (&'static str, io::Error)> {
    let mut ip = from.to_canonical();
    _ = stream.set_nodelay(true);
    if shared.proxy_protocol_from.iter().any(|network| network.contains(&ip)) {
        ip = preamble::read(&mut stream).await.map_err(|error| ("proxy_protocol", error))?.unwrap_or(ip).to_canonical();
    }
    if !permit.assign(ip) {
        return Err(("too_many_connections_from_address", io::ErrorKind::QuotaExceeded.into()));
    }
    let tapped = Tapped { stream, watch: HelloWatch::Reading(Box::default()) };
    let stream = shared.tls.accept(tapped).await.map_err(|error| ("handshake", error))?;
    let HelloWatch::Read(hello) = &stream.get_ref().0.watch else {
        return Err(("handshake", io::ErrorKind::InvalidData.into()));
    };
    let peer = Peer::new(ip, hello.clone(), permit);
    Ok((stream, peer))
}

macro_rules! service {
    ($shared:ident, $peer:ident) => {
        service_fn(|request| {
            let shared = $shared.clone();
            let peer = $peer.clone();
            async move { Ok::<_, Infallible>(forward::handle(&shared, &peer, request).await) }
        })
    };
}

async fn serve_http1(shared: Arc<Shared>, stream: Stream, peer: Arc<Peer>) {
    let mut builder = http1::Builder::new();
    builder.header_read_timeout(None).max_header_size(MAX_HEAD_BYTES).max_headers(MAX_HEADERS);
    let stream = TokioIo::new(Tapped { stream, watch: Http1Watch::new(peer.clone()) });
    let connection = builder.max_buf_size(2 * MAX_HEAD_BYTES).serve_connection(stream, service!(shared, peer));
    let error = drive(&shared, &peer, connection.with_upgrades(), |it| it.graceful_shutdown()).await;
    if error.is_some_and(|error| error.is_parse()) {
        metrics::count_failure("bad_request");
    }
}

async fn serve_http2(shared: Arc<Shared>, stream: Stream, peer: Arc<Peer>) {
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder.max_concurrent_streams(MAX_STREAMS).max_header_list_size(MAX_HEAD_BYTES as u32);
    builder.max_pending_accept_reset_streams(MAX_RESETS as usize).max_send_buf_size(64 << 10);
    let mut tapped = Tapped { stream, watch: Http2Watch::new(peer.clone()) };
    let connection = builder.serve_connection(TokioIo::new(&mut tapped), service!(shared, peer));
    let error = drive(&shared, &peer, connection, |it| it.graceful_shutdown()).await;

    let Tapped { mut stream, watch } = tapped;
    let Some(cause) = watch.cause(error.as_ref()) else { return };
    metrics::FLOODS.with_label_values(&[cause]).inc();
    tracing::warn!(ip = %peer.ip, ja4 = %peer.hello.ja4, cause, "HTTP/2 flood: GOAWAY with ENHANCE_YOUR_CALM");
    // Closing on unread bytes resets the connection, and the client might never see why.
    let farewell = async {
        stream.write_all(&watch.goaway().unwrap_or_default()).await?;
        stream.shutdown().await?;
        tokio::io::copy(&mut (&mut stream.get_mut().0.stream).take(LINGER_BYTES), &mut tokio::io::sink()).await
    };
    _ = timeout(LINGER, farewell).await;
}

/// Runs a connection until it ends, stalls, or has finished its requests after a stop.
async fn drive<C: Future<Output = hyper::Result<()>>>(
    shared: &Shared,
    peer: &Peer,
    connection: C,
    shut_down: impl FnOnce(Pin<&mut C>),
) -> Option<hyper::Error> {
    let mut connection = pin!(connection);
    // A token of its own, since polling one takes its lock.
    let stop = shared.stop.child_token();
    let is_stalled = tokio::select! {
        biased;
        outcome = &mut connection => return outcome.err(),
        () = peer.stalled(shared.limits.client_timeout) => true,
        () = stop.cancelled() => false,
    };
    shut_down(connection.as_mut());
    // A request may have crossed the goodbye, and is still answered.
    tokio::select! {
        outcome = connection => outcome.err(),
        () = peer.stalled(if is_stalled { LINGER } else { shared.limits.client_timeout }) => None,
    }
}
