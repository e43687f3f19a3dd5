//! A client of HTTP/3. It is the `h3` crate's, which shares no code with the edge's.

use std::error::Error;
use std::future::poll_fn;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::{Arc, LazyLock};

use bytes::{Buf, Bytes};
use h3::client::{RequestStream, SendRequest};
use hyper::{HeaderMap, Request, Response};
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{ClientConfig, Connecting, Connection, ConnectionError, Endpoint};
use tokio::runtime::Runtime;

use crate::Site;
use crate::site::PATIENCE;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// What the edge may rightly refuse is an error, and no panic.
type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// One UDP socket, and the sessions that can be resumed from it.
pub struct QuicClient {
    endpoint: Endpoint,
    port: u16,
}

pub struct Http3 {
    pub quic: Connection,
    requests: SendRequest<h3_quinn::OpenStreams, Bytes>,
    port: u16,
}

pub struct Exchange(RequestStream<h3_quinn::BidiStream<Bytes>, Bytes>);

/// Runs one of `quinn`'s futures.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, work).await.expect("the edge is silent") })
}

impl Site {
    /// From 127.0.0.`host`. It would send early data if it were allowed to.
    pub fn quic_from(&self, host: u8) -> QuicClient {
        let mut tls = self.client_config("h3");
        tls.enable_early_data = true;
        let _context = RUNTIME.enter();
        let mut endpoint = Endpoint::client((Ipv4Addr::new(127, 0, 0, host), 0).into()).unwrap();
        let mut config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).unwrap()));
        let mut transport = quinn::TransportConfig::default();
        transport.max_idle_timeout(None);
        config.transport_config(transport.into());
        endpoint.set_default_client_config(config);
        QuicClient { endpoint, port: self.port }
    }
}

impl QuicClient {
    fn begin(&self) -> Connecting {
        let _context = RUNTIME.enter();
        self.endpoint.connect((Ipv4Addr::LOCALHOST, self.port).into(), "localhost").unwrap()
    }

    /// With nothing of HTTP/3 on it.
    pub fn bare(&self) -> Result<Connection, ConnectionError> {
        block_on(self.begin())
    }

    pub fn connect(&self) -> Outcome<Http3> {
        let quic = self.bare()?;
        let (mut driver, requests) = block_on(h3::client::new(h3_quinn::Connection::new(quic.clone())))?;
        RUNTIME.spawn(async move { poll_fn(|cx| driver.poll_close(cx)).await });
        Ok(Http3 { quic, requests, port: self.port })
    }

    pub fn may_send_early_data(&self) -> bool {
        self.begin().into_0rtt().is_ok()
    }

    /// Its connections go on from 127.0.0.`host`.
    pub fn move_to(&self, host: u8) {
        let _context = RUNTIME.enter();
        self.endpoint.rebind(UdpSocket::bind((Ipv4Addr::new(127, 0, 0, host), 0)).unwrap()).unwrap();
    }
}

impl Http3 {
    /// Sends a request's head.
    pub fn begin(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> Outcome<Exchange> {
        let request = Request::builder().method(method).uri(format!("https://localhost:{}{path}", self.port));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        Ok(Exchange(block_on(self.requests.clone().send_request(request.body(()).unwrap()))?))
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Outcome<Response<Vec<u8>>> {
        let mut exchange = self.begin(method, path, headers)?;
        exchange.finish_with(body)?;
        let head = exchange.head()?;
        let body = exchange.rest()?;
        Ok(head.map(|()| body))
    }
}

impl Exchange {
    pub fn finish_with(&mut self, body: &[u8]) -> Outcome<()> {
        if !body.is_empty() {
            block_on(self.0.send_data(Bytes::copy_from_slice(body)))?;
        }
        Ok(block_on(self.0.finish())?)
    }

    pub fn head(&mut self) -> Outcome<Response<()>> {
        Ok(block_on(self.0.recv_response())?)
    }

    /// Of the response's body.
    pub fn rest(&mut self) -> Outcome<Vec<u8>> {
        block_on(async {
            let mut body = Vec::new();
            while let Some(mut part) = self.0.recv_data().await? {
                body.extend_from_slice(&part.copy_to_bytes(part.remaining()));
            }
            Ok(body)
        })
    }

    pub fn trailers(&mut self) -> Outcome<Option<HeaderMap>> {
        Ok(block_on(self.0.recv_trailers())?)
    }
}
