//! Answers HTTP/1 with a router, in the clear or over TLS.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::StatusCode;
use hyper::Request;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower_service::Service;

use crate::accept::Stream;
use crate::{Acceptor, Caps, Connections, DRAIN_IDLE_TIMEOUT, Listener, Permit, Stop, client_of};

const MAX_BUFFER_BYTES: usize = 128 << 10;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The first byte of a TLS connection. No HTTP method starts with it.
const HANDSHAKE_RECORD: u8 = 22;

#[derive(Clone)]
pub struct HttpServer {
    pub routes: Router,
    pub caps: Caps,
    /// How long a client may be idle, or take over its headers.
    pub idle_timeout: Option<Duration>,
    pub stop: Stop,
}

/// In the extensions of every request: its address, or its /64. `ConnectInfo<IpAddr>` there has the whole address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClientAddress(pub IpAddr);

impl HttpServer {
    /// After a stop, it returns when the requests under way have ended.
    pub async fn run(self, listener: Listener) -> io::Result<()> {
        self.run_with(listener, None).await
    }

    /// With `tls`, only this machine may still speak in the clear. Its own clients and health checks then need no name
    /// that the certificate has, and what they send crosses no network.
    pub async fn run_with(self, listener: Listener, tls: Option<TlsAcceptor>) -> io::Result<()> {
        let connections = Connections::new(self.caps);
        let mut acceptor = Acceptor::new(listener, connections.clone(), self.stop.clone())?;
        let tasks = TaskTracker::new();
        let draining = CancellationToken::new();
        while let Some((stream, from)) = acceptor.next(|| ()).await {
            if let Ok(permit) = connections.admit(from) {
                tasks.spawn(self.clone().open(stream, tls.clone(), from, permit, draining.child_token()));
            }
        }
        drop(acceptor);
        draining.cancel();
        tasks.close();
        tasks.wait().await;
        Ok(())
    }

    async fn open(
        mut self,
        stream: Stream,
        tls: Option<TlsAcceptor>,
        from: IpAddr,
        permit: Permit<()>,
        draining: CancellationToken,
    ) {
        let (stream, tls) = match (stream, tls) {
            (Either::Left(stream), Some(tls)) => (stream, tls),
            (stream, _) => return self.serve(stream, from, permit, draining).await,
        };
        let is_local =
            from == Ipv4Addr::LOCALHOST || stream.local_addr().is_ok_and(|it| it.ip().to_canonical() == from);
        let handshake = async {
            let mut first = [0];
            stream.peek(&mut first).await?;
            io::Result::Ok(match first {
                [HANDSHAKE_RECORD] => Either::Left(tls.accept(stream).await?),
                _ => Either::Right(stream),
            })
        };
        let opened = tokio::select! {
            opened = tokio::time::timeout(HANDSHAKE_TIMEOUT, Box::pin(handshake)) => opened,
            () = permit.evicted() => return,
            () = self.drained(&draining) => return,
        };
        let stream = match opened.map_err(io::Error::from).flatten() {
            Ok(stream) => stream,
            Err(error) => return tracing::debug!("no handshake with {from}: {error}"),
        };
        if matches!(stream, Either::Right(_)) && !is_local {
            let body = r#"{"error":"this port speaks TLS; use https://"}"#;
            let refusal =
                (StatusCode::BAD_REQUEST, [("content-type", "application/json"), ("connection", "close")], body);
            self.routes = Router::new().fallback(refusal);
        }
        Box::pin(self.serve(stream, from, permit, draining)).await;
    }

    async fn drained(&self, draining: &CancellationToken) {
        draining.cancelled().await;
        tokio::time::sleep(self.stop.grace.min(DRAIN_IDLE_TIMEOUT)).await;
    }

    async fn serve<S>(self, stream: S, from: IpAddr, permit: Permit<()>, draining: CancellationToken)
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let answer = async |mut request: Request<Incoming>| {
            permit.set_busy(true);
            request.extensions_mut().insert(ClientAddress(client_of(from)));
            request.extensions_mut().insert(ConnectInfo(from));
            let Ok(mut response) = self.routes.clone().call(request).await;
            if draining.is_cancelled() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            permit.set_busy(false);
            Ok::<_, Infallible>(response)
        };
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(self.idle_timeout).max_buf_size(MAX_BUFFER_BYTES);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service_fn(answer)));
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = permit.evicted() => return,
            () = self.drained(&draining) => {}
        }
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}
