//! The last hour's samples, as training reads them.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use whorl_schemas::Request;
use whorl_service::api::{ApiError, Parameters};

use crate::Dashboard;

/// About 80 MB.
const MAX_LIMIT: usize = 50_000;

/// `GET /v1/samples`: events with their verdicts and features, one to a line, spread evenly over the hour.
pub(crate) async fn samples(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<impl IntoResponse, ApiError> {
    let limit = query.number("limit", 1000, 1..=MAX_LIMIT)?;
    let hour = dashboard.hour().await?;
    let newest = dashboard.newest()?;
    let mut scorer = dashboard.scorer().await?;
    let write = move |dashboard: &Dashboard| {
        let all: Vec<_> = hour.samples().collect();
        let count = limit.min(all.len());
        let databases = dashboard.locator.databases();
        let mut lines = Vec::new();
        for sample in (0..count).map(|number| all[number * all.len() / count]) {
            let mut event = sample.event().clone();
            // An access log's verdict has no features.
            if !sample.outcome.is_from_edge || !event.verdict.as_deref().is_some_and(|it| it.contains("\"features\"")) {
                let location = event.ip.map(|ip| databases.locate(ip)).unwrap_or_default();
                let mut request = Request::from(sample.event());
                request.ts = None;
                location.add_to(&mut request);
                scorer.score_by(&request, Some(&newest.snapshot)).record_in(&mut event);
            }
            serde_json::to_writer(&mut lines, &event)?;
            lines.push(b'\n');
        }
        Ok::<_, serde_json::Error>(lines)
    };
    let lines = dashboard.blocking(write).await?.map_err(|error| ApiError::Internal(error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], lines))
}
