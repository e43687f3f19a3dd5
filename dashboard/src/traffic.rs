//! Requests and errors over time.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use whorl_aggregator::history::ClickHouse;
use whorl_schemas::{Ja4, Timestamp};
use whorl_service::api::{ApiError, Parameters};

use crate::Dashboard;
use crate::chart::{self, Chart};
use crate::filter::Filter;
use crate::history::{Older, Range};
use crate::totals::{Total, Totals};

#[derive(Serialize)]
pub(crate) struct Traffic {
    range: &'static str,
    notice: Option<String>,
    /// Whether the figures come from samples.
    estimated: bool,
    requests: u64,
    /// The last one is still filling.
    points: Vec<Rates>,
    chart: Chart,
}

/// Averages per minute, over one step.
#[derive(Serialize)]
struct Rates {
    time: Timestamp,
    requests: f64,
    errors: f64,
}

pub(crate) async fn traffic(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<Json<Traffic>, ApiError> {
    let ja4 =
        query.text("ja4").map(Ja4::parse_or_stand_in).transpose().map_err(|error| ApiError::parameter("ja4", error))?;
    let range = Range::of(&query)?;
    let width = chart::width_in(&query)?;
    let filter = if ja4.is_some() { Filter::default() } else { Filter::of(&query) };
    let hour = dashboard.hour().await?;
    let counted = |(minute, load)| (minute, Totals::default().with_exact(load));

    let history = &dashboard.history;
    let in_clickhouse = if !filter.is_empty() {
        Some(Older::of_filter(range))
    } else if ja4.is_some() || history.has_clickhouse() && history.trouble().is_none() {
        let fetch = async |clickhouse: ClickHouse, span| {
            Ok(clickhouse.loads(span, range.step, ja4).await?.into_iter().map(counted).collect())
        };
        Some(history.older(range, hour.span, fetch).await)
    } else {
        None
    };
    let add_up = move |dashboard: &Dashboard| {
        let older = in_clickhouse.unwrap_or_else(|| dashboard.history.older_totals(range, hour.span));
        let minutes: BTreeMap<_, _> = match ja4 {
            Some(ja4) => dashboard.window.loads_of(ja4)?.into_iter().map(counted).collect(),
            None => filter.totals(&hour),
        };
        let (whole, points) = older.range.points(hour.span.newest, older.rows.into_iter().chain(minutes));
        let rates = points.iter().map(|it| Rates {
            time: it.time,
            requests: it.totals[Total::Requests],
            errors: it.totals[Total::Errors],
        });
        Ok(Json(Traffic {
            range: older.range.name,
            notice: older.notice,
            estimated: !filter.is_empty(),
            requests: whole.load().reqs,
            chart: chart::of_errors(&points, width)?,
            points: rates.collect(),
        }))
    };
    dashboard.blocking(add_up).await?
}
