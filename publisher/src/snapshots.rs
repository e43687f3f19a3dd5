//! `GET /v1/snapshots/latest`.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use whorl_aggregator_core::Generation;

use crate::Publisher;
use crate::bodies::Encoding;
use whorl_service::api::{ApiError, Parameters};

const MAX_WAIT_SECONDS: f64 = 300.0;
/// A client that comes from another hub may be a little ahead, and waits. One that is far ahead gets the file, and so
/// learns that a clock is wrong.
const OTHERS_LEAD_MILLIS: u64 = 60_000;

pub(crate) async fn latest(
    State(hub): State<Arc<Publisher>>,
    query: Parameters,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    let wait = Duration::from_secs_f64(query.number("wait", 0.0, 0.0..=MAX_WAIT_SECONDS)?);
    let takes_changes = query.number("changes", 0, 0..=1)? == 1;
    let is_new = |generation: &Generation| {
        let ours = generation.snapshot.generation();
        let is_as_new = |tag| number(tag).is_some_and(|it| (ours..ours + OTHERS_LEAD_MILLIS).contains(&it));
        !listed(&headers, header::IF_NONE_MATCH).any(|known| known == "*" || is_as_new(known))
    };
    let mut generations = hub.generations.clone();
    let newer = async { drop(generations.wait_for(|newest| newest.as_deref().is_some_and(is_new)).await) };
    hub.stop.run_until_cancelled(tokio::time::timeout(wait, newer)).await;

    let newest = hub.newest()?;
    let about = [
        (header::ETAG, etag(&newest)),
        (header::CACHE_CONTROL, "no-cache".into()),
        (header::VARY, if takes_changes { "accept-encoding, if-none-match" } else { "accept-encoding" }.into()),
    ];
    if !is_new(&newest) {
        // An edge then turns to its other hub.
        if let Some(missing) = hub.rankers.as_ref().and_then(|rankers| rankers.trouble()) {
            return Err(ApiError::Unavailable(format!("no newer generation can be made: {missing}")));
        }
        return Ok((StatusCode::NOT_MODIFIED, about).into_response());
    }
    let encoding = Encoding::COMPRESSED.into_iter().find(|encoding| is_accepted(*encoding, &headers));
    let named = encoding.map(|encoding| [(header::CONTENT_ENCODING, encoding.name())]);
    let encoding = encoding.unwrap_or(Encoding::Plain);
    let body = match listed(&headers, header::IF_NONE_MATCH).find_map(|tag| newest.changes_since(number(tag)?)) {
        Some(changes) if takes_changes => hub.bodies.changes(changes, encoding).await?,
        _ => hub.bodies.whole(newest, encoding).await?,
    };
    Ok((about, named, body).into_response())
}

fn number(tag: &str) -> Option<u64> {
    tag.trim_start_matches("W/").trim_matches('"').parse().ok()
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

fn is_accepted(encoding: Encoding, headers: &HeaderMap) -> bool {
    listed(headers, header::ACCEPT_ENCODING).any(|entry| {
        let (name, quality) = entry.split_once(';').unwrap_or((entry, ""));
        name.trim().eq_ignore_ascii_case(encoding.name()) && quality.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}
