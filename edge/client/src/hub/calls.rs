//! What all calls share: the address, the token, further tries, and what an answer means.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::DeserializeOwned;
use ureq::http::{Response, StatusCode, header};
use ureq::typestate::WithoutBody;
use ureq::{Body, RequestBuilder};

use super::{Error, Hub, Right};
use crate::Backoff;

type Outcome = Result<Response<Body>, ureq::Error>;

impl Hub {
    pub(crate) fn vouch(&self, message: &[u8], signature: Option<&[u8]>) -> Result<(), &'static str> {
        self.public_key.as_ref().map_or(Ok(()), |key| key.check(message, signature))
    }

    pub(super) fn base(&self) -> &str {
        &self.bases[self.turn.0.load(Relaxed) % self.bases.len()]
    }

    pub(super) fn reading(&self, route: &str) -> RequestBuilder<WithoutBody> {
        let right = if self.reads_as_admin { Right::ReadAsAdmin } else { Right::Read };
        self.bearing(right, self.agent.get(format!("{}{route}", self.base())))
    }

    /// With the write token.
    pub(super) fn post_json(&self, route: &str, json: &[u8], timeout: Duration) -> Outcome {
        let request = self.agent.post(format!("{}{route}", self.base())).content_type("application/json");
        self.bearing(Right::Write, request).config().timeout_global(Some(timeout)).build().send(json)
    }

    pub(super) fn bearing<B>(&self, right: Right, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match self.credentials.token_for(right) {
            Some(token) => request.header(header::AUTHORIZATION, format!("Bearer {token}")),
            None => request,
        }
    }

    pub(crate) fn persist<T>(
        &self,
        patience: Duration,
        mut attempt: impl FnMut() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let started = Instant::now();
        let mut backoff = Backoff::default();
        loop {
            match attempt() {
                Err(ref error @ Error::Unavailable { retry_after, .. }) if started.elapsed() < patience => {
                    tracing::warn!("{error}; trying again");
                    thread::sleep(backoff.next_pause().max(retry_after));
                }
                outcome => return outcome,
            }
        }
    }

    pub(super) fn json<T: DeserializeOwned>(&self, send: impl Fn() -> Outcome) -> Result<T, Error> {
        let body = self.call(send)?.into_body().read_to_vec().map_err(|error| self.unavailable(error))?;
        serde_json::from_slice(&body)
            .map_err(|_| Error::Refused { hub: self.to_string(), cause: "its answer is not a Whorl hub's".into() })
    }

    /// After a 401 it sends once more, if the token has been replaced meanwhile.
    pub(super) fn call(&self, send: impl Fn() -> Outcome) -> Result<Response<Body>, Error> {
        let shown = self.credentials.tokens();
        match self.check(send()) {
            Err(error) if error.is_unauthorized() && self.credentials.read_again() != shown => self.check(send()),
            outcome => outcome,
        }
    }

    fn check(&self, outcome: Outcome) -> Result<Response<Body>, Error> {
        let mut response = outcome.map_err(|error| self.unavailable(explained(&error)))?;
        let status = response.status();
        if status.is_success() || status == StatusCode::NOT_MODIFIED {
            return Ok(response);
        }
        let body = response.body_mut().read_to_vec().unwrap_or_default();
        let body: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let why = body["error"]
            .as_str()
            .map(|why| format!(": {}", why.replace(|char: char| char.is_control() && char != '\n', " ")));
        let hub = self.to_string();
        let cause = format!("{status}{}", why.unwrap_or_default());
        if status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS) {
            let seconds =
                response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            self.turn.0.fetch_add(1, Relaxed);
            Err(Error::Unavailable { hub, cause, retry_after: Duration::from_secs(seconds.unwrap_or(0).min(30)) })
        } else {
            Err(Error::Refused { hub, cause })
        }
    }

    pub(super) fn unavailable(&self, cause: impl fmt::Display) -> Error {
        self.turn.0.fetch_add(1, Relaxed);
        Error::Unavailable { hub: self.to_string(), cause: cause.to_string(), retry_after: Duration::ZERO }
    }
}

fn explained(error: &ureq::Error) -> String {
    let text = error.to_string();
    // It is what rustls makes of an answer in plain HTTP.
    if text.contains("InvalidContentType") {
        return "it does not answer in TLS; use http://, or give the hub --hub-cert".into();
    }
    text
}

pub(super) fn signature_in(response: &Response<Body>) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(response.headers().get("whorl-signature")?).ok()
}
