//! `GET /v1/snapshots/latest`.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use tokio::sync::Mutex;
use whorl_aggregator::ranker::Generation;

use crate::{Parameters, Publisher, Refusal};

const MAX_WAIT_SECONDS: f64 = 300.0;
/// A client that comes from another hub may be a little ahead, and waits. One that is far ahead gets the file, and so
/// learns that a clock is wrong.
const OTHERS_LEAD_MILLIS: u64 = 60_000;

pub(crate) async fn latest(
    State(hub): State<Arc<Publisher>>,
    query: Parameters,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let wait = Duration::from_secs_f64(query.number("wait", 0.0, 0.0..=MAX_WAIT_SECONDS)?);
    let is_new = |generation: &Generation| {
        let ours = generation.snapshot.generation();
        let is_as_new = |tag: &str| {
            tag.trim_start_matches("W/")
                .trim_matches('"')
                .parse()
                .is_ok_and(|it| (ours..ours + OTHERS_LEAD_MILLIS).contains(&it))
        };
        !listed(&headers, header::IF_NONE_MATCH).any(|known| known == "*" || is_as_new(known))
    };
    let mut generations = hub.generations.clone();
    let newer = async { drop(generations.wait_for(|newest| newest.as_deref().is_some_and(is_new)).await) };
    hub.stop.run_until_cancelled(tokio::time::timeout(wait, newer)).await;

    let newest = hub.newest()?;
    let about = [
        (header::ETAG, etag(&newest)),
        (header::CACHE_CONTROL, "no-cache".into()),
        (header::VARY, "accept-encoding".into()),
    ];
    if !is_new(&newest) {
        return Ok((StatusCode::NOT_MODIFIED, about).into_response());
    }
    Ok(match Encoding::ALL.into_iter().find(|encoding| encoding.is_accepted(&headers)) {
        None => (about, Bytes::from_owner(File(newest))).into_response(),
        Some(encoding) => {
            let body = hub.compressed.get(encoding, newest).await?;
            (about, [(header::CONTENT_ENCODING, encoding.name())], body).into_response()
        }
    })
}

fn etag(generation: &Generation) -> String {
    format!("\"{}\"", generation.snapshot.generation())
}

fn listed(headers: &HeaderMap, name: header::HeaderName) -> impl Iterator<Item = &str> {
    headers
        .get_all(name)
        .into_iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','))
        .map(str::trim)
}

struct File(Arc<Generation>);

impl AsRef<[u8]> for File {
    fn as_ref(&self) -> &[u8] {
        self.0.snapshot.as_bytes()
    }
}

#[derive(Clone, Copy)]
enum Encoding {
    Zstd,
    Gzip,
}

impl Encoding {
    /// The better one first.
    const ALL: [Self; 2] = [Self::Zstd, Self::Gzip];

    fn name(self) -> &'static str {
        match self {
            Self::Zstd => "zstd",
            Self::Gzip => "gzip",
        }
    }

    fn is_accepted(self, headers: &HeaderMap) -> bool {
        listed(headers, header::ACCEPT_ENCODING).any(|entry| {
            let (name, quality) = entry.split_once(';').unwrap_or((entry, ""));
            name.trim().eq_ignore_ascii_case(self.name()) && quality.trim().trim_start_matches("q=").parse() != Ok(0.0)
        })
    }

    fn compress(self, file: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Zstd => zstd::bulk::compress(file, 1),
            Self::Gzip => {
                let mut compressed = Vec::new();
                flate2::bufread::GzEncoder::new(file, flate2::Compression::fast()).read_to_end(&mut compressed)?;
                Ok(compressed)
            }
        }
    }
}

/// The last generation that was asked for in each encoding, so that a thousand edges cost one compression.
#[derive(Default)]
pub(crate) struct Compressed([Mutex<Option<(u64, Bytes)>>; 2]);

impl Compressed {
    async fn get(&self, encoding: Encoding, generation: Arc<Generation>) -> Result<Bytes, Refusal> {
        let number = generation.snapshot.generation();
        let mut cached = self.0[encoding as usize].lock().await;
        if let Some((_, bytes)) = cached.as_ref().filter(|(cached, _)| *cached == number) {
            return Ok(bytes.clone());
        }
        let compressed = tokio::task::spawn_blocking(move || encoding.compress(generation.snapshot.as_bytes())).await?;
        let bytes = Bytes::from(compressed.map_err(|error| Refusal::Internal(error.to_string()))?);
        *cached = Some((number, bytes.clone()));
        Ok(bytes)
    }
}
