//! Calls that pull the rules, the files and the snapshots.

use std::io::Read;
use std::time::Duration;

use bytes::Bytes;
use ureq::http::{Response, StatusCode, header};
use ureq::typestate::WithoutBody;
use ureq::{Body, RequestBuilder};

use super::calls::signature_in;
use super::{Error, Hub};
use crate::agent::TIMEOUT;

const MAX_SNAPSHOT_BYTES: u64 = 4 << 30;
const MAX_BUNDLE_BYTES: u64 = 64 << 20;
const MAX_FILE_BYTES: u64 = 1 << 30;
/// Long enough for a database of cities on a slow link.
const FILE_TIMEOUT: Duration = Duration::from_secs(600);

/// A policy bundle or a manifest as it came, unless its signature is wrong.
pub(crate) struct Sent {
    pub(crate) etag: String,
    pub(crate) body: Result<Vec<u8>, String>,
}

impl Hub {
    /// The newest policy bundle, unless it still has the tag `known` after `wait`.
    pub(crate) fn bundle(
        &self,
        known: Option<&str>,
        wait: Duration,
        report: [(&str, &str); 3],
    ) -> Result<Option<Sent>, Error> {
        let request = || self.reading(&format!("/v1/rules/orders?wait={}", wait.as_secs())).query_pairs(report);
        self.poll_signed(request, known, wait)
    }

    /// The same of the manifest of the hub's files.
    pub(crate) fn manifest(&self, known: Option<&str>, wait: Duration) -> Result<Option<Sent>, Error> {
        self.poll_signed(|| self.reading(&format!("/v1/files?wait={}", wait.as_secs())), known, wait)
    }

    /// Any failure is worth another try, with a newer manifest or another hub.
    pub(crate) fn file(&self, hash: blake3::Hash) -> Result<Bytes, Error> {
        let request = || self.reading(&format!("/v1/files/{hash}")).config().timeout_global(Some(FILE_TIMEOUT)).build();
        let mut response = self.call(|| request().call()).map_err(|error| match error {
            Error::Refused { cause, .. } => self.unavailable(cause),
            error => error,
        })?;
        match response.body_mut().with_config().limit(MAX_FILE_BYTES).read_to_vec() {
            Ok(bytes) if blake3::hash(&bytes) == hash => Ok(bytes.into()),
            Ok(_) => Err(self.unavailable("the file is not the one that was announced")),
            Err(error) => Err(self.unavailable(error)),
        }
    }

    fn poll_signed(
        &self,
        request: impl Fn() -> RequestBuilder<WithoutBody>,
        known: Option<&str>,
        wait: Duration,
    ) -> Result<Option<Sent>, Error> {
        let Some(mut response) = self.long_poll(request, known, wait)? else { return Ok(None) };
        let body = response
            .body_mut()
            .with_config()
            .limit(MAX_BUNDLE_BYTES)
            .read_to_vec()
            .map_err(|it| self.unavailable(it))?;
        let value = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let vouched = self.vouch(&body, signature_in(&response).as_deref());
        Ok(Some(Sent {
            etag: value("etag").unwrap_or_default().into(),
            body: vouched.map(|()| body).map_err(Into::into),
        }))
    }

    fn long_poll(
        &self,
        request: impl Fn() -> RequestBuilder<WithoutBody>,
        known: Option<&str>,
        wait: Duration,
    ) -> Result<Option<Response<Body>>, Error> {
        let response = self.call(|| {
            let mut request = request();
            if let Some(etag) = known {
                request = request.header(header::IF_NONE_MATCH, etag);
            }
            request.config().timeout_global(Some(wait + TIMEOUT)).build().call()
        })?;
        Ok(Some(response).filter(|response| response.status() != StatusCode::NOT_MODIFIED))
    }

    /// The newest snapshot's bytes, unless it is still the generation `known` after `wait`. With `changes`, the hub may
    /// send only those.
    pub(crate) fn snapshot(
        &self,
        known: Option<u64>,
        changes: bool,
        wait: Duration,
    ) -> Result<Option<Box<dyn Read>>, Error> {
        let route = format!("/v1/snapshots/latest?wait={}&changes={}", wait.as_secs(), u8::from(changes));
        let request = || self.reading(&route).header(header::ACCEPT_ENCODING, "zstd");
        let known = known.map(|it| format!("\"{it}\""));
        let Some(response) = self.long_poll(request, known.as_deref(), wait)? else { return Ok(None) };
        let is_compressed = response.headers().get(header::CONTENT_ENCODING).is_some_and(|name| name == "zstd");
        let mut body: Box<dyn Read> = Box::new(response.into_body().into_reader());
        if is_compressed {
            body = Box::new(zstd::Decoder::new(body).map_err(|error| self.unavailable(error))?);
        }
        Ok(Some(Box::new(body.take(MAX_SNAPSHOT_BYTES))))
    }
}
