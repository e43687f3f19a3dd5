pub(crate) mod board;
mod pooling;

use std::io::Read;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::http::{Response, StatusCode, header};
use ureq::tls::RootCerts;
use ureq::typestate::{WithBody, WithoutBody};
use ureq::{Body, RequestBuilder};
use whorl_schemas::Timestamp;
use whorl_schemas::wire::{CHUNK_INPUT_FORMAT, CHUNK_MEDIA_TYPE, ChunkWriter, SKIPPED_HEADER, SkipCounts};

use crate::agent::{TIMEOUT, base_of, hub_agent};
use crate::{Backoff, Trust};

const JSON_LINES: &str = "application/x-ndjson";
const MAX_SNAPSHOT_BYTES: u64 = 4 << 30;
const MAX_BUNDLE_BYTES: u64 = 64 << 20;
const MAX_FILE_BYTES: u64 = 1 << 30;
/// Long enough for a database of cities on a slow link.
const FILE_TIMEOUT: Duration = Duration::from_secs(600);

/// The address of `whorl up` or `whorl publish`, or several that stand in for each other. For sending, `whorl ingest`
/// does too.
#[derive(Clone)]
pub struct Hub {
    agent: ureq::Agent,
    /// Without a slash at the end.
    bases: Vec<String>,
    /// Counts failures, each of which turns this client to the next address.
    turn: Turn,
    /// Without credentials, for messages.
    shown: String,
    trust: Trust,
}

/// Each clone has its own, or two that fail together would turn past the hub that works.
#[derive(Default)]
struct Turn(AtomicUsize);

impl Clone for Turn {
    fn clone(&self) -> Self {
        Self(self.0.load(Relaxed).into())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("expected a URL such as http://127.0.0.1:8080")]
    Address,
    /// The network's or the hub's fault: worth another try.
    #[error("{hub} is not available: {cause}")]
    Unavailable { hub: String, cause: String, retry_after: Duration },
    /// Ours: another try would end the same way.
    #[error("{hub} refused the request: {cause}")]
    Refused { hub: String, cause: String },
    #[error("the snapshot from {hub} was refused: {cause}")]
    BadSnapshot { hub: String, cause: whorl_snapshot::Error },
    #[error("{}: {cause}", path.display())]
    Folder { path: PathBuf, cause: std::io::Error },
}

/// A policy bundle or a manifest as it came, unless its signature is wrong.
pub(crate) struct Sent {
    pub(crate) etag: String,
    pub(crate) body: Result<Vec<u8>, String>,
}

/// What a hub did with a batch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub accepted: u64,
    pub skipped: u64,
    pub reasons: SkipCounts,
}

impl Receipt {
    pub fn add(&mut self, accepted: u64, skipped: &SkipCounts) {
        self.accepted += accepted;
        self.skipped += skipped.total();
        self.reasons.merge(skipped);
    }
}

/// An `Idempotency-Key` that no other batch has.
pub fn new_batch_key() -> String {
    let random = || getrandom::u64().expect("the operating system gives random numbers");
    format!("{:016x}{:016x}", random(), random())
}

impl Hub {
    /// Several are separated by commas.
    pub fn new(urls: &str) -> Result<Self, Error> {
        let (bases, shown): (Vec<_>, Vec<_>) =
            urls.split(',').map(base_of).collect::<Option<_>>().ok_or(Error::Address)?;
        let agent = hub_agent(&shown[0], RootCerts::PlatformVerifier);
        let trust = Trust::default();
        Ok(Self { agent, bases, turn: Turn::default(), shown: shown.join(","), trust })
    }

    pub fn trusting(&self, trust: Trust) -> Self {
        let roots = trust.authorities.clone().map_or(RootCerts::PlatformVerifier, |it| it.0);
        Self { agent: hub_agent(&self.bases[0], roots), trust, ..self.clone() }
    }

    /// Sends events as JSON lines, and tries again for up to `patience`. The key makes sure that they count once.
    pub fn send(&self, lines: &[u8], key: &str, patience: Duration) -> Result<Receipt, Error> {
        self.persist(patience, || self.send_lines(lines, key))
    }

    /// [`Self::send`] for a log, which also tells the hub of the records that are not among the lines.
    pub fn send_log(
        &self,
        lines: &[u8],
        skipped: &SkipCounts,
        key: &str,
        patience: Duration,
    ) -> Result<Receipt, Error> {
        let skipped = serde_json::to_string(skipped).unwrap_or_default();
        let post = || post(self.posting("whorl", JSON_LINES, key).header(SKIPPED_HEADER, &skipped), lines);
        match self.persist(patience, || self.json(post())) {
            // A hub answers a batch with no events so, once it has noted what was skipped.
            Err(Error::Refused { .. }) if lines.is_empty() => Ok(Receipt::default()),
            outcome => outcome,
        }
    }

    pub(crate) fn send_lines(&self, lines: &[u8], key: &str) -> Result<Receipt, Error> {
        self.json(post(self.posting("whorl", JSON_LINES, key), lines))
    }

    pub(crate) fn send_chunk(&self, chunk: &[u8], key: &str) -> Result<Receipt, Error> {
        self.json(post(self.posting(CHUNK_INPUT_FORMAT, CHUNK_MEDIA_TYPE, key), chunk))
    }

    /// Asks with an empty chunk, which an older hub refuses.
    pub(crate) fn takes_chunks(&self) -> Result<bool, Error> {
        let empty = ChunkWriter::default().finish(None, Timestamp::default(), &SkipCounts::default());
        match self.check(post(self.posting(CHUNK_INPUT_FORMAT, CHUNK_MEDIA_TYPE, ""), &empty)) {
            Ok(response) => {
                let types = response.headers().get("accept-post").and_then(|value| value.to_str().ok());
                Ok(types.is_some_and(|types| types.contains(CHUNK_MEDIA_TYPE)))
            }
            Err(Error::Refused { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// It names the format, since the hub may have been told to expect another.
    fn posting(&self, format: &str, media_type: &str, key: &str) -> RequestBuilder<WithBody> {
        let request = self.agent.post(format!("{}/v1/events?input-format={format}", self.base()));
        let request = request.header("idempotency-key", key).header(header::CONTENT_ENCODING, "zstd");
        self.bearing(&self.trust.write_token, request.content_type(media_type))
    }

    /// `GET /v1/status`, tried again for up to `patience`.
    pub fn status(&self, patience: Duration) -> Result<serde_json::Value, Error> {
        self.persist(patience, || self.get("/v1/status"))
    }

    pub fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, Error> {
        self.json(self.reading(route).call())
    }

    pub fn change_rules<T: DeserializeOwned>(&self, change: &serde_json::Value) -> Result<T, Error> {
        let request = self.agent.patch(format!("{}/v1/rules", self.base())).content_type("application/json");
        self.json(self.bearing(&None, request).send(change.to_string()))
    }

    pub fn add_model(&self, file: &[u8]) -> Result<serde_json::Value, Error> {
        self.json(self.bearing(&None, self.agent.post(format!("{}/v1/models", self.base()))).send(file))
    }

    /// One that reads with the admin's token too, if it has that.
    pub fn as_admin(&self) -> Self {
        let read_token = self.trust.admin_token.clone().or_else(|| self.trust.read_token.clone());
        Self { trust: Trust { read_token, ..self.trust.clone() }, ..self.clone() }
    }

    /// `None` from a hub that is older than named tokens.
    pub fn whoami<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        match self.get("/v1/whoami") {
            Err(Error::Refused { cause, .. }) if cause.starts_with("404") => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub fn create_token<T: DeserializeOwned>(&self, wanted: &serde_json::Value) -> Result<T, Error> {
        let request = self.agent.post(format!("{}/v1/tokens", self.base())).content_type("application/json");
        self.json(self.bearing(&None, request).send(wanted.to_string()))
    }

    pub fn revoke_token<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        self.json(self.bearing(&None, self.agent.delete(format!("{}/v1/tokens/{name}", self.base()))).call())
    }

    /// A client for each of the addresses.
    pub fn each(&self) -> impl Iterator<Item = Self> {
        let alone =
            |(base, shown): (&String, &str)| Self { bases: vec![base.clone()], shown: shown.into(), ..self.clone() };
        self.bases.iter().zip(self.shown.split(',')).map(alone)
    }

    /// The newest policy bundle, unless it still has the tag `known` after `wait`.
    pub(crate) fn bundle(
        &self,
        known: Option<&str>,
        wait: Duration,
        report: [(&str, &str); 3],
    ) -> Result<Option<Sent>, Error> {
        let request = self.reading(&format!("/v1/rules/orders?wait={}", wait.as_secs())).query_pairs(report);
        self.poll_signed(request, known, wait)
    }

    /// The same of the manifest of the hub's files.
    pub(crate) fn manifest(&self, known: Option<&str>, wait: Duration) -> Result<Option<Sent>, Error> {
        self.poll_signed(self.reading(&format!("/v1/files?wait={}", wait.as_secs())), known, wait)
    }

    /// Any failure is worth another try, with a newer manifest or another hub.
    pub(crate) fn file(&self, hash: blake3::Hash) -> Result<Bytes, Error> {
        let request = self.reading(&format!("/v1/files/{hash}")).config().timeout_global(Some(FILE_TIMEOUT)).build();
        let mut response = self.check(request.call()).map_err(|error| match error {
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
        request: RequestBuilder<WithoutBody>,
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

    pub(crate) fn vouch(&self, message: &[u8], signature: Option<&[u8]>) -> Result<(), &'static str> {
        self.trust.public_key.as_ref().map_or(Ok(()), |key| key.check(message, signature))
    }

    fn base(&self) -> &str {
        &self.bases[self.turn.0.load(Relaxed) % self.bases.len()]
    }

    fn reading(&self, route: &str) -> RequestBuilder<WithoutBody> {
        self.bearing(&self.trust.read_token, self.agent.get(format!("{}{route}", self.base())))
    }

    /// The admin's token stands in for the others.
    fn bearing<B>(&self, token: &Option<String>, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match token.as_ref().or(self.trust.admin_token.as_ref()) {
            Some(token) => request.header(header::AUTHORIZATION, format!("Bearer {token}")),
            None => request,
        }
    }

    fn long_poll(
        &self,
        mut request: RequestBuilder<WithoutBody>,
        known: Option<&str>,
        wait: Duration,
    ) -> Result<Option<Response<Body>>, Error> {
        if let Some(etag) = known {
            request = request.header(header::IF_NONE_MATCH, etag);
        }
        let response = self.check(request.config().timeout_global(Some(wait + TIMEOUT)).build().call())?;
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
        let request =
            self.reading(&format!("/v1/snapshots/latest?wait={}&changes={}", wait.as_secs(), u8::from(changes)));
        let request = request.header(header::ACCEPT_ENCODING, "zstd");
        let known = known.map(|it| format!("\"{it}\""));
        let Some(response) = self.long_poll(request, known.as_deref(), wait)? else { return Ok(None) };
        let is_compressed = response.headers().get(header::CONTENT_ENCODING).is_some_and(|name| name == "zstd");
        let mut body: Box<dyn Read> = Box::new(response.into_body().into_reader());
        if is_compressed {
            body = Box::new(zstd::Decoder::new(body).map_err(|error| self.unavailable(error))?);
        }
        Ok(Some(Box::new(body.take(MAX_SNAPSHOT_BYTES))))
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

    fn json<T: DeserializeOwned>(&self, response: Result<Response<Body>, ureq::Error>) -> Result<T, Error> {
        let body = self.check(response)?.into_body().read_to_vec().map_err(|error| self.unavailable(error))?;
        serde_json::from_slice(&body)
            .map_err(|_| Error::Refused { hub: self.to_string(), cause: "its answer is not a Whorl hub's".into() })
    }

    fn check(&self, response: Result<Response<Body>, ureq::Error>) -> Result<Response<Body>, Error> {
        let mut response = response.map_err(|error| self.unavailable(error))?;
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

    fn unavailable(&self, cause: impl fmt::Display) -> Error {
        self.turn.0.fetch_add(1, Relaxed);
        Error::Unavailable { hub: self.to_string(), cause: cause.to_string(), retry_after: Duration::ZERO }
    }
}

fn post(request: RequestBuilder<WithBody>, events: &[u8]) -> Result<Response<Body>, ureq::Error> {
    request.send(&zstd::bulk::compress(events, 1)?[..])
}

fn signature_in(response: &Response<Body>) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(response.headers().get("whorl-signature")?).ok()
}

impl fmt::Display for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}
