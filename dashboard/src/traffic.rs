//! Requests and errors over time.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use whorl_aggregator_core::Load;
use whorl_schemas::span::Minute;
use whorl_schemas::{Ja4, Timestamp};
use whorl_service::api::{ApiError, Parameters};

use crate::Dashboard;
use crate::chart::{self, Chart};
use crate::history::Range;

#[derive(Serialize)]
pub(crate) struct Traffic {
    range: &'static str,
    notice: Option<String>,
    requests: u64,
    /// The last one is still filling.
    points: Vec<Point>,
    /// Of the newest minute that has ended.
    last_minute: u64,
    chart: Chart,
}

/// Averages per minute, over one step.
#[derive(Serialize)]
pub(crate) struct Point {
    pub(crate) time: Timestamp,
    pub(crate) requests: f64,
    pub(crate) errors: f64,
}

pub(crate) async fn traffic(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<Json<Traffic>, ApiError> {
    let ja4 =
        query.text("ja4").map(Ja4::parse_or_stand_in).transpose().map_err(|error| ApiError::parameter("ja4", error))?;
    let range = Range::of(&query)?;
    let width = query.number("width", 800, 200..=4000)?;
    dashboard.newest()?;
    let read = move |dashboard: &Dashboard| {
        let window = dashboard.window.read();
        (window.span(), window.loads(ja4))
    };
    let (window, loads) = dashboard.blocking(read).await?;
    let fetch =
        async |clickhouse: whorl_aggregator::history::ClickHouse, span| clickhouse.loads(span, range.step, ja4).await;
    let older = dashboard.history.older(range, window, fetch).await;

    let span = older.range.span(window.newest);
    let step = older.range.step;
    let last_minute = loads.get(&Minute(window.newest.0.saturating_sub(1))).map_or(0, |load| load.reqs);
    let mut sums = vec![Load::default(); ((span.newest.0 - span.oldest.0) / step + 1) as usize];
    for (minute, load) in older.rows.into_iter().chain(loads).filter(|(minute, _)| span.contains(*minute)) {
        sums[((minute.0 - span.oldest.0) / step) as usize].add(load);
    }
    let point = |(start, load): (u32, &Load)| {
        let minutes = f64::from(step.min(span.newest.0 + 1 - start));
        Point {
            time: Minute(start).start(),
            requests: load.reqs as f64 / minutes,
            errors: load.errors as f64 / minutes,
        }
    };
    let points: Vec<_> = (span.oldest.0..).step_by(step as usize).zip(&sums).map(point).collect();
    Ok(Json(Traffic {
        range: older.range.name,
        notice: older.notice,
        requests: sums.iter().fold(0, |sum, load| sum.saturating_add(load.reqs)),
        last_minute,
        chart: chart::draw(&points, width).map_err(|error| ApiError::Internal(error.to_string()))?,
        points,
    }))
}
