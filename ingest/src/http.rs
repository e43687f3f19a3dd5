//! `POST /v1/events`.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Read};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Json, Router};
use futures_util::StreamExt;
use serde::Serialize;
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_util::io::{StreamReader, SyncIoBridge};
use whorl_listen::ClientAddress;
use whorl_schemas::Timestamp;
use whorl_schemas::span::Clock;
use whorl_schemas::wire::{
    CHUNK_INPUT_FORMAT, CHUNK_MEDIA_TYPE, Chunk, MAX_POSTED_CHUNK_BYTES, SKIPPED_HEADER, SkipCounts,
};
use whorl_service::clock;
use whorl_service::metrics::{self, Latency};

use crate::coverage::CoverageWatch;
use crate::turns::Turns;
use crate::unpack::{decode, decompress};
use crate::warnings::WARNING_KINDS;
use crate::{BadOption, Blocks, Chunker, Pace, Reading, Report, Sealed, Sink, Stored, Unavailable};

/// After decompression. A body is streamed, so this bounds time and not memory.
const MAX_BODY_BYTES: u64 = 2 << 30;
/// What RFC 9659 allows zstd over HTTP. Every level up to 19 stays within it.
const MAX_WINDOW_BYTES: u32 = 8 << 20;
const MAX_DRAINED_BYTES: u64 = 64 << 20;
const MAX_CHUNKS_IN_FLIGHT: usize = 4;
/// How long a request may wait for its turn, and a body may pause.
const PATIENCE: Duration = Duration::from_secs(10);
const WARNING_INTERVAL: Duration = Duration::from_secs(600);

static LATENCY: LazyLock<Latency> =
    LazyLock::new(|| Latency::new("whorl_intake_seconds", "Time from a batch's arrival to its reply."));

struct Intake {
    sink: Arc<dyn Sink>,
    clock: Clock,
    reading: Reading,
    turns: Turns,
    coverage: Arc<Mutex<CoverageWatch>>,
}

pub fn routes(sink: Arc<dyn Sink>, clock: Clock, reading: Reading) -> Router {
    metrics::count_events(0, &SkipCounts::default());
    LazyLock::force(&LATENCY);
    let intake = Intake { sink, clock, reading, turns: Turns::default(), coverage: Arc::default() };
    Router::new().route("/v1/events", post(receive)).with_state(Arc::new(intake))
}

/// On an error, the counts say what was stored before it.
#[derive(Debug, Default, Serialize)]
struct Reply {
    accepted: u64,
    skipped: u64,
    reasons: SkipCounts,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    examples: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    Unavailable(#[from] Unavailable),
    #[error("the body could not be read to its end: {0}")]
    Unreadable(io::Error),
    #[error("zstd may have a window of {MAX_WINDOW_BYTES} bytes: compress without --long or --ultra")]
    Window,
    #[error("a body may have {0} bytes, after decompression")]
    TooLarge(u64),
    #[error("the content encoding is not supported: use gzip, zstd or none")]
    Encoding,
    #[error("the body has no usable event: {0}")]
    Unusable(String),
    #[error("{0}")]
    Parameter(#[from] BadOption),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        // The library gives only its words.
        if error.to_string().contains("too much memory") { Self::Window } else { Self::Unreadable(error) }
    }
}

async fn receive(
    State(intake): State<Arc<Intake>>,
    client: Option<Extension<ClientAddress>>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let started = Instant::now();
    let (mut reply, outcome) = match intake.take(client.map(|it| it.0), &uri, &headers, body).await {
        Ok(taken) => taken,
        Err(failure) => (Reply::default(), Err(failure)),
    };
    LATENCY.record(started.elapsed());
    let Err(failure) = outcome else {
        return ([("accept-post", format!("*/*, {CHUNK_MEDIA_TYPE}"))], Json(reply)).into_response();
    };
    reply.error = Some(failure.to_string());
    let status = match failure {
        Failure::Unavailable(_) => {
            tracing::warn!("refused a batch: {failure}");
            return (StatusCode::SERVICE_UNAVAILABLE, [(header::RETRY_AFTER, "2")], Json(reply)).into_response();
        }
        Failure::Unreadable(error) if error.kind() == io::ErrorKind::TimedOut => StatusCode::REQUEST_TIMEOUT,
        Failure::Unreadable(_) | Failure::Unusable(_) | Failure::Parameter(_) => StatusCode::BAD_REQUEST,
        Failure::TooLarge(_) | Failure::Window => StatusCode::PAYLOAD_TOO_LARGE,
        Failure::Encoding => StatusCode::UNSUPPORTED_MEDIA_TYPE,
    };
    (status, Json(reply)).into_response()
}

impl Intake {
    async fn take(
        &self,
        client: Option<ClientAddress>,
        uri: &Uri,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<(Reply, Result<(), Failure>), Failure> {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        if text(header::CONTENT_LENGTH).and_then(|length| length.parse().ok()) > Some(MAX_BODY_BYTES) {
            return Err(Failure::TooLarge(MAX_BODY_BYTES));
        }
        let encoding = text(header::CONTENT_ENCODING).unwrap_or_default().to_ascii_lowercase();
        if !matches!(&*encoding, "" | "identity" | "gzip" | "x-gzip" | "zstd") {
            return Err(Failure::Encoding);
        }
        let Query(query) = Query::<HashMap<String, String>>::try_from_uri(uri).unwrap_or_default();
        let format = query.get("input-format").or(query.get("input_format"));
        // Only text needs to be told how to be read.
        let reading = match format {
            Some(format) if format == CHUNK_INPUT_FORMAT => None,
            Some(format) => Some(self.reading.insisting_on(format)?),
            None => Some(self.reading.clone()),
        };
        let Ok(Ok(turn)) = timeout(PATIENCE, self.turns.take(client)).await else {
            return Err(Unavailable("too many batches are being taken already".into()).into());
        };
        let key = headers.get("idempotency-key").map(|key| key.as_bytes()).filter(|key| !key.is_empty());
        let skipped = headers.get(SKIPPED_HEADER).and_then(|value| serde_json::from_slice(value.as_bytes()).ok());
        let mut batch = Batch {
            sink: Arc::clone(&self.sink),
            chunker: Chunker::new(key, self.clock).with_skipped_by_sender(skipped.unwrap_or_default()),
            in_flight: VecDeque::new(),
            reply: Reply::default(),
        };
        let mut body = blocking_reader(body);
        let coverage = Arc::clone(&self.coverage);
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let read = match reading {
                Some(reading) => batch.read_text(&mut body, &reading),
                None => batch.read_chunk(&mut body),
            };
            // Most clients read no answer until they have sent everything, and would see only a broken pipe.
            if matches!(read, Err(Failure::Unavailable(_) | Failure::Window)) {
                _ = io::copy(&mut body.take(MAX_DRAINED_BYTES), &mut io::sink());
            }
            let stored = batch.wait_until_at_most(0);
            batch.reply.examples = batch.chunker.report().findings();
            log_warnings(batch.chunker.report(), &coverage);
            (batch.reply, stored.map_err(Failure::from).and(read))
        });
        Ok(task.await.map_err(|error| Unavailable(error.to_string()))?)
    }
}

/// By a clock that has just jumped, good events would be skipped or misdated. Their senders can try again instead.
fn now() -> Result<Timestamp, Unavailable> {
    clock::now().map_err(|jumped| Unavailable(jumped.to_string()))
}

/// Senders rarely read a reply that says 200.
fn log_warnings(report: &Report, coverage: &Mutex<CoverageWatch>) {
    static LAST: Mutex<[Option<Instant>; WARNING_KINDS]> = Mutex::new([None; WARNING_KINDS]);
    for warning in coverage.lock().unwrap_or_else(PoisonError::into_inner).warnings(&report.warnings.coverage) {
        tracing::warn!("a posted log: {warning}");
    }
    for (kind, warning) in
        report.warnings().into_iter().enumerate().filter_map(|(kind, warning)| Some((kind, warning?)))
    {
        let last = &mut LAST.lock().unwrap_or_else(PoisonError::into_inner)[kind];
        if last.is_none_or(|last| last.elapsed() > WARNING_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!("in a batch, {warning}");
        }
    }
}

fn blocking_reader(body: Body) -> impl Read + Send {
    let parts = futures_util::stream::unfold(body.into_data_stream(), |mut parts| async {
        let part = match timeout(PATIENCE, parts.next()).await {
            Ok(part) => part?.map_err(io::Error::other),
            Err(_) => Err(io::Error::new(io::ErrorKind::TimedOut, format!("nothing came for {PATIENCE:?}"))),
        };
        Some((part, parts))
    });
    SyncIoBridge::new(StreamReader::new(parts.fuse().boxed()))
}

/// One request's events on their way to the sink.
struct Batch {
    sink: Arc<dyn Sink>,
    chunker: Chunker,
    in_flight: VecDeque<(Stored, u64, SkipCounts)>,
    reply: Reply,
}

impl Batch {
    fn read_text(&mut self, body: impl Read + Send, reading: &Reading) -> Result<(), Failure> {
        let mut text = decode(decompress(body, MAX_WINDOW_BYTES)?).take(MAX_BODY_BYTES + 1);
        for block in Blocks::new(&mut text, Pace::Full, reading) {
            for chunk in self.chunker.push(&block?, now()?) {
                self.store(chunk)?;
            }
        }
        if text.limit() == 0 {
            return Err(Failure::TooLarge(MAX_BODY_BYTES));
        }
        if let Some(chunk) = self.chunker.finish(now()?) {
            self.store(chunk)?;
        }
        // A batch of old requests is no mistake of its sender's, and the reply names what happened.
        let report = self.chunker.report();
        report.why_unusable().filter(|_| !report.understood_any()).map_or(Ok(()), |why| Err(Failure::Unusable(why)))
    }

    fn read_chunk(&mut self, body: impl Read + Send) -> Result<(), Failure> {
        const MAX_BYTES: u64 = MAX_POSTED_CHUNK_BYTES as u64;
        let mut bytes = Vec::new();
        if decompress(body, MAX_WINDOW_BYTES)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? > MAX_POSTED_CHUNK_BYTES {
            return Err(Failure::TooLarge(MAX_BYTES));
        }
        let posted = Chunk::decode(&bytes).map_err(|error| Failure::Unusable(error.to_string()))?;
        let mut chunks = self.chunker.push_events(posted.events, now()?);
        chunks.extend(self.chunker.finish(now()?));
        Ok(chunks.into_iter().try_for_each(|chunk| self.store(chunk))?)
    }

    fn store(&mut self, chunk: Sealed) -> Result<(), Unavailable> {
        self.wait_until_at_most(MAX_CHUNKS_IN_FLIGHT - 1)?;
        let accepted = chunk.accepted;
        let skipped = chunk.skipped.clone();
        self.in_flight.push_back((self.sink.store(chunk), accepted, skipped));
        Ok(())
    }

    fn wait_until_at_most(&mut self, chunks: usize) -> Result<(), Unavailable> {
        let surplus = self.in_flight.len().saturating_sub(chunks);
        for (stored, accepted, skipped) in self.in_flight.drain(..surplus) {
            Handle::current().block_on(stored)?;
            metrics::count_events(accepted, &skipped);
            self.reply.accepted += accepted;
            self.reply.skipped += skipped.total();
            self.reply.reasons.merge(&skipped);
        }
        Ok(())
    }
}
