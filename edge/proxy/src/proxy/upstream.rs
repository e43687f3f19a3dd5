//! The origin's address, and how to connect to it.

use std::error::Error as _;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, iter};

use hyper::Uri;
use hyper::http::uri::{Authority, Scheme};
use hyper_util::client::legacy::connect::HttpConnector;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;
use tower_service::Service;

use super::certificates::client_config;
use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) type OriginStream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// An origin's address.
#[derive(Clone, Debug)]
pub struct Upstream(Scheme, Authority);

impl FromStr for Upstream {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let uri = text.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let uri = uri.filter(|uri| uri.path() == "/" && uri.query().is_none() && !text.contains('@'));
        let upstream = uri.map(Uri::into_parts).and_then(|parts| Some(Self(parts.scheme?, parts.authority?)));
        upstream.ok_or("expected a URL with no path or password, such as http://127.0.0.1:3000")
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.0, self.1)
    }
}

pub(super) struct Origin {
    pub(super) upstream: Upstream,
    uri: Uri,
    /// It looks the name up, and races IPv4 against IPv6.
    tcp: HttpConnector,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Origin {
    pub(super) fn new(upstream: Upstream) -> Result<Self, Error> {
        let refusal = |cause: &dyn fmt::Display| Error(format!("{upstream}: {cause}"));
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let tls = if upstream.0 == Scheme::HTTPS {
            let config = client_config().map_err(|error| refusal(&error))?;
            let name = ServerName::try_from(upstream.1.host().trim_matches(['[', ']']).to_owned());
            Some((Arc::new(config).into(), name.map_err(|error| refusal(&error))?))
        } else {
            None
        };
        let uri = upstream.to_string().parse().map_err(|error| refusal(&error))?;
        Ok(Self { upstream, uri, tcp, tls })
    }

    pub(super) async fn connect(&self) -> io::Result<OriginStream> {
        let stream = self.tcp.clone().call(self.uri.clone()).await.map_err(|error| {
            let first_cause = iter::successors(error.source(), |cause| (*cause).source()).last();
            io::Error::other(first_cause.unwrap_or(&error).to_string())
        })?;
        let Some((tls, name)) = &self.tls else { return Ok(Either::Left(stream.into_inner())) };
        let stream = tokio::time::timeout(CONNECT_TIMEOUT, tls.connect(name.clone(), stream.into_inner())).await??;
        Ok(Either::Right(Box::new(stream)))
    }
}
