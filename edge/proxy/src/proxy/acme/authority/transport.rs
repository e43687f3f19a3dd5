//! HTTP to the authority. It notes each answer's status and `Retry-After`, which the ACME library keeps to itself.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use axum::body::{Body, to_bytes};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use hyper::header::{DATE, RETRY_AFTER, USER_AGENT};
use hyper::{HeaderMap, Method, Request, StatusCode};
use instant_acme::{BodyWrapper, BytesResponse, Error, HttpClient};
use ureq::{Agent, AsSendBody};

use crate::proxy::acme::limits::MAX_RETRY_AFTER;
use crate::proxy::acme::lock;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: u64 = 1 << 20;

/// For one order or one question. Clones share what they note.
#[derive(Clone)]
pub(super) struct Transport {
    agent: Agent,
    deadline: Instant,
    /// `None` if the last request got no answer.
    last: Arc<Mutex<Option<Answer>>>,
}

#[derive(Clone, Copy)]
struct Answer {
    status: StatusCode,
    retry_after: Option<Duration>,
}

impl Transport {
    pub(super) fn new(directory: &str, patience: Duration) -> Self {
        let agent = whorl_client::web_agent(directory, REQUEST_TIMEOUT);
        Self { agent, deadline: Instant::now() + patience, last: Arc::default() }
    }

    pub(super) fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub(super) fn status(&self) -> Option<StatusCode> {
        lock(&self.last).map(|answer| answer.status)
    }

    pub(super) fn retry_after(&self) -> Option<Duration> {
        lock(&self.last).and_then(|answer| answer.retry_after)
    }

    pub(super) fn is_out_of_service(&self) -> bool {
        self.status().is_none_or(|status| status.is_server_error())
    }

    pub(super) fn is_limited(&self) -> bool {
        self.status() == Some(StatusCode::TOO_MANY_REQUESTS)
    }

    fn send(&self, request: Request<impl AsSendBody>) -> Result<BytesResponse, Error> {
        let host = request.uri().host().unwrap_or_default().to_owned();
        let unreachable =
            |error: ureq::Error| Error::Other(format!("cannot reach the authority {host}: {error}").into());
        *lock(&self.last) = None;
        let request = self.agent.configure_request(request).https_only(true).http_status_as_error(false);
        let request = request.timeout_global(Some(REQUEST_TIMEOUT.min(self.time_left()))).build();
        let (parts, body) = self.agent.run(request).map_err(unreachable)?.into_parts();
        let body = body.into_with_config().limit(MAX_ANSWER_BYTES).read_to_vec().map_err(unreachable)?;
        *lock(&self.last) = Some(Answer { status: parts.status, retry_after: retry_after_in(&parts.headers) });
        Ok(BytesResponse { parts, body: Box::new(Bytes::from(body)) })
    }
}

impl HttpClient for Transport {
    fn request(&self, request: Request<BodyWrapper<Bytes>>) -> BoxFuture<'static, Result<BytesResponse, Error>> {
        let transport = self.clone();
        Box::pin(async move {
            let (mut parts, body) = request.into_parts();
            // The agent then names Whorl.
            parts.headers.remove(USER_AGENT);
            if parts.method == Method::POST {
                let body = to_bytes(Body::new(body), usize::MAX).await.map_err(|error| Error::Other(error.into()))?;
                transport.send(Request::from_parts(parts, &body[..]))
            } else {
                transport.send(Request::from_parts(parts, ()))
            }
        })
    }
}

/// It is seconds or a date. A date is by the authority's clock.
fn retry_after_in(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let pause = match text(RETRY_AFTER)?.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => date(RETRY_AFTER)?.duration_since(date(DATE).unwrap_or_else(SystemTime::now)).unwrap_or_default(),
    };
    Some(pause.min(MAX_RETRY_AFTER))
}
