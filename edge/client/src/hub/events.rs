//! Calls that send events.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use ureq::http::{Response, header};
use ureq::typestate::WithBody;
use ureq::{Body, RequestBuilder};
use whorl_schemas::Timestamp;
use whorl_schemas::wire::{CHUNK_INPUT_FORMAT, CHUNK_MEDIA_TYPE, ChunkWriter, SKIPPED_HEADER, SkipCounts};

use super::{Error, Hub, Right};

const JSON_LINES: &str = "application/x-ndjson";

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
        match self.persist(patience, || self.json(post)) {
            // A hub answers a batch with no events so, once it has noted what was skipped.
            Err(Error::Refused { .. }) if lines.is_empty() => Ok(Receipt::default()),
            outcome => outcome,
        }
    }

    pub(crate) fn send_lines(&self, lines: &[u8], key: &str) -> Result<Receipt, Error> {
        self.json(|| post(self.posting("whorl", JSON_LINES, key), lines))
    }

    pub(crate) fn send_chunk(&self, chunk: &[u8], key: &str) -> Result<Receipt, Error> {
        self.json(|| post(self.posting(CHUNK_INPUT_FORMAT, CHUNK_MEDIA_TYPE, key), chunk))
    }

    /// Asks with an empty chunk, which an older hub refuses.
    pub(crate) fn takes_chunks(&self) -> Result<bool, Error> {
        let empty = ChunkWriter::default().finish(None, Timestamp::default(), &SkipCounts::default());
        match self.call(|| post(self.posting(CHUNK_INPUT_FORMAT, CHUNK_MEDIA_TYPE, ""), &empty)) {
            Ok(response) => {
                let types = response.headers().get("accept-post").and_then(|value| value.to_str().ok());
                Ok(types.is_some_and(|types| types.contains(CHUNK_MEDIA_TYPE)))
            }
            Err(error @ Error::Refused { .. }) if !error.is_unauthorized() => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// It names the format, since the hub may have been told to expect another.
    fn posting(&self, format: &str, media_type: &str, key: &str) -> RequestBuilder<WithBody> {
        let request = self.agent.post(format!("{}/v1/events?input-format={format}", self.base()));
        let request = request.header("idempotency-key", key).header(header::CONTENT_ENCODING, "zstd");
        self.bearing(Right::Write, request.content_type(media_type))
    }
}

fn post(request: RequestBuilder<WithBody>, events: &[u8]) -> Result<Response<Body>, ureq::Error> {
    request.send(&zstd::bulk::compress(events, 1)?[..])
}
