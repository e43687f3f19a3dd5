//! The origin, and the connections that are kept to it.

use std::error::Error as _;
use std::str::FromStr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fmt, iter};

use hyper::body::{Body, Incoming};
use hyper::http::request::Parts;
use hyper::http::uri::{Authority, Scheme};
use hyper::{Request, Response, Uri, Version, header};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use thread_local::ThreadLocal;

use super::bodies::Upload;
use super::certificates::client_config;
use super::failure::Failure;
use crate::Error;
use crate::pages::RequestId;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Under the 5 s after which Node.js and Apache close an idle connection themselves.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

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
    upstream: Upstream,
    connector: HttpsConnector<HttpConnector>,
    /// A pool for each thread, so that they do not queue for one lock.
    clients: ThreadLocal<Client<HttpsConnector<HttpConnector>, Upload>>,
}

impl Origin {
    pub(super) fn new(upstream: Upstream) -> Result<Self, Error> {
        let tls = client_config(upstream.0 == Scheme::HTTPS).map_err(|error| Error(format!("{upstream}: {error}")))?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
        Ok(Self { upstream, connector: connector.wrap_connector(tcp), clients: ThreadLocal::new() })
    }

    /// `timeout` counts from the last part of the body that the origin took.
    pub(super) async fn ask(
        &self,
        mut parts: Parts,
        mut body: Upload,
        timeout: Duration,
        id: RequestId,
    ) -> Result<Response<Incoming>, Failure> {
        let mut uri = std::mem::take(&mut parts.uri).into_parts();
        uri.scheme = Some(self.upstream.0.clone());
        uri.authority = Some(self.upstream.1.clone());
        parts.uri = Uri::from_parts(uri).map_err(|_| Failure::BadRequest("has no path"))?;
        parts.version = Version::HTTP_11;
        match body.size_hint().exact() {
            None => drop(parts.headers.insert(header::TRANSFER_ENCODING, header::HeaderValue::from_static("chunked"))),
            Some(0) if parts.method.is_safe() => {}
            Some(length) => drop(parts.headers.insert(header::CONTENT_LENGTH, length.into())),
        }
        // The origin may close a kept connection just as a request is written to it.
        let mut spare = (parts.method.is_safe() && body.is_end_stream()).then(|| parts.clone());
        loop {
            let meter = body.meter();
            let sent = || meter.as_ref().map(|meter| meter.load(Relaxed));
            let mut before = sent();
            let mut answer = self.client().request(Request::from_parts(parts, body));
            let error = loop {
                match tokio::time::timeout(timeout, &mut answer).await {
                    Ok(Ok(response)) => return Ok(response),
                    Ok(Err(error)) => break error,
                    Err(_) if std::mem::replace(&mut before, sent()) != before => {}
                    Err(_) => {
                        tracing::warn!(request_id = %id, "{} gave no answer for {timeout:?}", self.upstream);
                        return Err(Failure::OriginTimeout(timeout));
                    }
                }
            };
            let causes = || iter::successors(error.source(), |cause| (*cause).source());
            if let Some(clients_fault) = causes().find_map(|cause| cause.downcast_ref::<Failure>()) {
                return Err(*clients_fault);
            }
            let Some(again) = spare.take().filter(|_| !error.is_connect()) else {
                tracing::warn!(request_id = %id, "{}: {}", self.upstream, causes().last().unwrap_or(&error));
                return Err(Failure::OriginDown);
            };
            parts = again;
            body = Upload::default();
        }
    }

    fn client(&self) -> &Client<HttpsConnector<HttpConnector>, Upload> {
        self.clients.get_or(|| {
            let mut builder = Client::builder(TokioExecutor::new());
            builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT).set_host(false);
            builder.http1_max_buf_size(128 << 10).build(self.connector.clone())
        })
    }
}
