//! One client's connection, up to its first request.

use std::net::IpAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use std::{io, net};

use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use whorl_listen::{OverCap, Permit};
use whorl_schemas::Connection;

use super::handshake::TlsServer;
use super::hello::HelloTap;
use super::peer::Peer;
use super::shares::Share;
use super::worker::Worker;
use super::{Shared, http1, http2, preamble};
use crate::metrics::{self, OpenConnection};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) type SecureStream = TlsStream<HelloTap>;
pub(super) type ClientStream = Either<Box<SecureStream>, BufReader<TcpStream>>;

pub(super) struct Accepted {
    pub(super) stream: net::TcpStream,
    pub(super) from: IpAddr,
    pub(super) permit: Permit<Share>,
    /// `None` for plain HTTP.
    pub(super) tls: Option<Arc<TlsServer>>,
}

/// The cause in the metrics, and the error for the log.
type Fault = (&'static str, io::Error);

pub(super) async fn serve(worker: Rc<Worker>, accepted: Accepted) {
    let _counted = OpenConnection::count();
    let from = accepted.from;
    // Each stage is boxed, so that an idle connection holds only what its own stage needs.
    let (stream, peer) = match Box::pin(open(&worker.shared, accepted)).await {
        Ok(opened) => opened,
        Err((cause, error)) => {
            metrics::count_failure(cause);
            return tracing::debug!(ip = %from, cause, "a connection failed: {error}");
        }
    };
    let draining = worker.shared.draining.child_token();
    let serving = async {
        let has_chosen = |stream: &SecureStream, protocol| stream.get_ref().1.alpn_protocol() == Some(protocol);
        match stream {
            Either::Left(stream) if has_chosen(&stream, b"h2") => {
                Box::pin(http2::serve(&worker, stream, &peer, &draining)).await;
            }
            Either::Left(stream) if has_chosen(&stream, super::acme::ALPN) => {}
            stream => Box::pin(http1::serve(&worker, stream, &peer, &draining)).await,
        }
    };
    tokio::select! {
        biased;
        () = serving => {}
        () = peer.permit.evicted() => metrics::count_failure("evicted"),
    }
}

pub(super) fn socket_of(stream: &ClientStream) -> &TcpStream {
    match stream {
        Either::Left(secure) => &secure.get_ref().0.stream,
        Either::Right(plain) => plain.get_ref(),
    }
}

pub(super) fn cause_of(cap: OverCap) -> &'static str {
    match cap {
        OverCap::All => "too_many_connections",
        OverCap::PerClient => "too_many_connections_from_address",
    }
}

async fn open(shared: &Shared, accepted: Accepted) -> Result<(ClientStream, Rc<Peer>), Fault> {
    let Accepted { stream, from: mut ip, mut permit, tls } = accepted;
    let deadline = Instant::now() + HANDSHAKE_TIMEOUT.min(shared.limits.client_timeout);
    let mut stream = TcpStream::from_std(stream).map_err(|error| ("accept", error))?;
    let mut connection = Connection {
        server: stream.local_addr().ok(),
        client_port: stream.peer_addr().ok().map(|client| client.port()),
        ..Connection::default()
    };
    if shared.is_balancer(ip) {
        if let Some(ends) = step("proxy_protocol", preamble::read(&mut stream), &permit, deadline).await? {
            ip = ends.client.ip().to_canonical();
            connection.server = Some(ends.server);
            connection.client_port = Some(ends.client.port());
        }
        drop(permit);
        permit = shared.admit_client(ip).map_err(|cap| (cause_of(cap), io::ErrorKind::QuotaExceeded.into()))?;
    }
    let is_proxy = shared.is_trusted(ip);
    let Some(tls) = tls else {
        // The buffer only holds the byte that shows whether the client has hung up. Other reads go past it.
        let stream = BufReader::with_capacity(1, stream);
        return Ok((Either::Right(stream), Rc::new(Peer::new(ip, None, connection, permit, is_proxy))));
    };
    let handshake = async {
        stream.readable().await?;
        if !is_proxy {
            permit.shared().take_handshake_turn().await;
        }
        tls.accept(HelloTap::new(stream)).await
    };
    let mut stream = step("handshake", handshake, &permit, deadline).await?;
    let hello = stream.get_mut().0.take_hello().ok_or(("handshake", io::ErrorKind::InvalidData.into()))?;
    let session = stream.get_ref().1;
    connection.tls_version = session.protocol_version().map(u16::from);
    connection.tls_cipher = session.negotiated_cipher_suite().map(|cipher| cipher.suite().into());
    connection.hello_bytes = hello.length.try_into().ok();
    connection.client_random = hello.random;
    Ok((Either::Left(Box::new(stream)), Rc::new(Peer::new(ip, Some(hello), connection, permit, is_proxy))))
}

async fn step<T>(
    cause: &'static str,
    work: impl Future<Output = io::Result<T>>,
    permit: &Permit<Share>,
    deadline: Instant,
) -> Result<T, Fault> {
    tokio::select! {
        biased;
        () = permit.evicted() => Err(("evicted", io::ErrorKind::QuotaExceeded.into())),
        outcome = timeout_at(deadline, work) => match outcome {
            Ok(outcome) => outcome.map_err(|error| (cause, error)),
            Err(elapsed) => Err(("handshake_timeout", elapsed.into())),
        },
    }
}
