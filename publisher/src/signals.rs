use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::response::IntoResponse;
use whorl_schemas::{Ja4, Signals};

use crate::Publisher;
use whorl_service::api::{ApiError, Parameters};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 100_000;

pub(crate) async fn one(State(hub): State<Arc<Publisher>>, Path(ja4): Path<String>) -> Result<Json<Signals>, ApiError> {
    let ja4: Ja4 = ja4.parse().map_err(|error| ApiError::parameter("ja4", error))?;
    let signals = hub.newest()?.snapshot.get(&ja4);
    signals.map(Json).ok_or_else(|| ApiError::NotFound(format!("{ja4} was not seen in the last hour")))
}

pub(crate) async fn page(State(hub): State<Arc<Publisher>>, query: Parameters) -> Result<impl IntoResponse, ApiError> {
    let limit = query.number("limit", DEFAULT_LIMIT, 0..=MAX_LIMIT)?;
    let offset = query.number("offset", 0, 0..=u32::MAX as usize)?;
    let newest = hub.newest()?;
    let total = [("x-total-count", newest.snapshot.len())];
    let page = move || Json(newest.snapshot.ranked(offset..offset + limit).collect::<Vec<_>>()).into_response();
    Ok((total, tokio::task::spawn_blocking(page).await?))
}
