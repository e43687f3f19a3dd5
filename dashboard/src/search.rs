//! From a path, host, address, agent or request id to the fingerprints behind it.

use std::cmp::Reverse;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use whorl_schemas::{Event, Ja4, Signals};
use whorl_service::api::{ApiError, Parameters};

use crate::Dashboard;
use crate::filter::Filter;
use crate::history::{Older, Range};
use crate::samples::{self, Part};
use crate::term::SearchTerm;

const FINGERPRINTS: usize = 50;
const EXAMPLES: usize = 20;

#[derive(Serialize)]
pub(crate) struct Found {
    kind: &'static str,
    /// As it was understood.
    value: String,
    range: &'static str,
    notice: Option<String>,
    requests: f64,
    total: usize,
    fingerprints: Vec<Behind>,
    /// The newest.
    examples: Vec<Example>,
}

#[derive(Serialize)]
struct Example {
    /// Its JA4, or the stand-in.
    key: Ja4,
    event: Event<'static>,
}

#[derive(Serialize)]
struct Behind {
    part: Part<Ja4>,
    /// `None` if it was not seen in the last hour.
    signals: Option<Signals>,
}

pub(crate) async fn search(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<Json<Found>, ApiError> {
    let range = Range::of(&query)?;
    let filter = Filter::of(&query);
    let newest = dashboard.newest()?;
    let hour = dashboard.hour().await?;
    let term = SearchTerm::parse(query.text("q").unwrap_or_default(), hour.is_anonymized)
        .map_err(|cause| ApiError::parameter("q", cause))?;
    let mut older = if filter.is_empty() {
        samples::older(&dashboard.history, &term, range, hour.span).await
    } else {
        Older::of_filter(range)
    };
    let summarise = move |_: &Dashboard| {
        older.rows.sort_by_key(|(event, _)| Reverse(event.ts));
        let recent = hour.samples().filter(|it| term.fits_scored(it) && filter.fits(it, &hour));
        let samples: Vec<_> = recent.map(|it| &it.sample).chain(&older.rows).collect();
        let parts = samples::by(samples.iter().copied(), |event| Some(event.ja4));
        let requests = samples::requests(samples.iter().copied());
        let behind = |part: &Part<Ja4>| Behind { part: *part, signals: newest.snapshot.get(&part.value) };
        let (kind, value) = term.described();
        Json(Found {
            kind,
            value,
            range: older.range.name,
            notice: older.notice,
            requests,
            total: parts.len(),
            fingerprints: parts.iter().take(FINGERPRINTS).map(behind).collect(),
            examples: samples
                .iter()
                .take(EXAMPLES)
                .map(|(event, _)| Example { key: event.ja4, event: Event::clone(event) })
                .collect(),
        })
    };
    dashboard.blocking(summarise).await
}
