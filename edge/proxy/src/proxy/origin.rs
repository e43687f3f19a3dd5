//! How to connect to an origin.

use std::error::Error as _;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fmt, io, iter};

use hyper::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::{TcpStream, UnixStream};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;
use tower_service::Service;

use super::certificates::client_config;
use super::health::Liveness;
use super::upstream::{Address, Upstream};
use crate::Error;

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) type OriginStream = Either<Either<TcpStream, UnixStream>, Box<TlsStream<TcpStream>>>;

/// Sites that name the same upstream share one, and so its idle connections.
pub(super) struct Origin {
    pub(super) id: OriginId,
    pub(super) upstream: Upstream,
    /// For the log.
    pub(super) name: Arc<str>,
    pub(super) liveness: Liveness,
    /// It looks the name up, and races IPv4 against IPv6.
    tcp: HttpConnector,
    tls: Option<(TlsClient, ServerName<'static>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct OriginId(u64);

/// Making one reads the system's root certificates.
#[derive(Clone)]
pub(super) struct TlsClient {
    http1: Arc<ClientConfig>,
    http2: Arc<ClientConfig>,
}

impl Origin {
    /// `tls` is made if it is missing and needed.
    pub(super) fn new(upstream: Upstream, tls: &mut Option<TlsClient>) -> Result<Self, Error> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let refusal = |cause: &dyn fmt::Display| Error(format!("{upstream}: {cause}"));
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let tls = if let Address::Tls(authority) = &upstream.address {
            let client = tls.clone().map_or_else(TlsClient::new, Ok).map_err(|error| refusal(&error))?;
            let name = ServerName::try_from(authority.host().trim_matches(['[', ']']).to_owned());
            Some((tls.insert(client).clone(), name.map_err(|error| refusal(&error))?))
        } else {
            None
        };
        let id = OriginId(NEXT_ID.fetch_add(1, Relaxed));
        Ok(Self { id, name: upstream.to_string().into(), upstream, liveness: Liveness::new(), tcp, tls })
    }

    pub(super) async fn connect(&self, is_http2: bool) -> io::Result<OriginStream> {
        let (scheme, authority) = match &self.upstream.address {
            Address::Unix(path) => return Ok(Either::Left(Either::Right(UnixStream::connect(path).await?))),
            Address::Plain(authority) => ("http", authority),
            Address::Tls(authority) => ("https", authority),
        };
        let uri = Uri::builder().scheme(scheme).authority(authority.clone()).path_and_query("/").build();
        let stream = self.tcp.clone().call(uri.map_err(io::Error::other)?).await.map_err(|error| {
            let first_cause = iter::successors(error.source(), |cause| (*cause).source()).last();
            io::Error::other(first_cause.unwrap_or(&error).to_string())
        })?;
        let Some((client, name)) = &self.tls else { return Ok(Either::Left(Either::Left(stream.into_inner()))) };
        let connector = TlsConnector::from(Arc::clone(if is_http2 { &client.http2 } else { &client.http1 }));
        let stream = timeout(CONNECT_TIMEOUT, connector.connect(name.clone(), stream.into_inner())).await??;
        Ok(Either::Right(Box::new(stream)))
    }
}

impl TlsClient {
    fn new() -> Result<Self, rustls::Error> {
        let http1 = client_config()?;
        let mut http2 = http1.clone();
        // With only the first, an origin that lacks it would fail the handshake, and be taken for one that is down.
        http2.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self { http1: http1.into(), http2: http2.into() })
    }
}
