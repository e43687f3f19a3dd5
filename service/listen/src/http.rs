//! Answers plain HTTP/1 with a router.

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower_service::Service;

use crate::accept::Stream;
use crate::{Acceptor, Caps, Connections, DRAIN_IDLE_TIMEOUT, Listener, Permit, Stop, client_of};

const MAX_BUFFER_BYTES: usize = 128 << 10;

#[derive(Clone)]
pub struct HttpServer {
    pub routes: Router,
    pub caps: Caps,
    /// How long a client may be idle, or take over its headers.
    pub idle_timeout: Option<Duration>,
    pub stop: Stop,
}

/// In the extensions of every request: its address, or its /64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClientAddress(pub IpAddr);

impl HttpServer {
    /// After a stop, it returns when the requests under way have ended.
    pub async fn run(self, listener: Listener) -> io::Result<()> {
        let connections = Connections::new(self.caps);
        let mut acceptor = Acceptor::new(listener, connections.clone(), self.stop.clone())?;
        let tasks = TaskTracker::new();
        let draining = CancellationToken::new();
        while let Some((stream, from)) = acceptor.next(|| ()).await {
            if let Ok(permit) = connections.admit(from) {
                tasks.spawn(self.clone().serve(stream, ClientAddress(client_of(from)), permit, draining.child_token()));
            }
        }
        drop(acceptor);
        draining.cancel();
        tasks.close();
        tasks.wait().await;
        Ok(())
    }

    async fn serve(self, stream: Stream, client: ClientAddress, permit: Permit<()>, draining: CancellationToken) {
        let answer = async |mut request: Request<Incoming>| {
            permit.set_busy(true);
            request.extensions_mut().insert(client);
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
        let drained = async {
            draining.cancelled().await;
            tokio::time::sleep(self.stop.grace.min(DRAIN_IDLE_TIMEOUT)).await;
        };
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = permit.evicted() => return,
            () = drained => {}
        }
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}
