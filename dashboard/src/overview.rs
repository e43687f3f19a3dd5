//! Who is here, what was stopped, and how the origin is.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use whorl_schemas::Ja4;
use whorl_schemas::span::{Minute, Span};
use whorl_service::api::{ApiError, Parameters};

use crate::Dashboard;
use crate::chart::{self, Chart};
use crate::filter::Filter;
use crate::history::{Older, Point, Range};
use crate::samples::{self, Part};
use crate::totals::Totals;
use crate::visitor::Kind;

/// What "now" means.
const RECENT_MINUTES: u32 = 5;

#[derive(Serialize)]
pub(crate) struct Overview {
    range: &'static str,
    notice: Option<String>,
    totals: Totals,
    recent: Totals,
    /// The rest of the hour.
    earlier: Totals,
    /// The fingerprint with the most recent requests that were disguised, and passed.
    suspect: Option<Part<Ja4>>,
    points: Vec<Point>,
    chart: Chart,
}

pub(crate) async fn overview(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<Json<Overview>, ApiError> {
    let range = Range::of(&query)?;
    let width = chart::width_in(&query)?;
    let filter = Filter::of(&query);
    let hour = dashboard.hour().await?;
    let add_up = move |dashboard: &Dashboard| {
        let older =
            if filter.is_empty() { dashboard.history.older_totals(range, hour.span) } else { Older::of_filter(range) };
        let minutes = filter.totals(&hour);
        let now = Span::ending(hour.span.newest, RECENT_MINUTES);
        let mut recent = Totals::default();
        let mut earlier = Totals::default();
        for (minute, totals) in &minutes {
            *if now.contains(*minute) { &mut recent } else { &mut earlier } += *totals;
        }

        let lately = || hour.samples().take_while(|it| it.event().ts.is_some_and(|ts| Minute::of(ts) >= now.oldest));
        let disguised = || lately().filter(|it| it.kind == Kind::Disguised && filter.fits(it, &hour));
        let passed = disguised().filter(|it| !it.outcome.action.is_refusal()).map(|it| &it.sample);
        // One whose newest request was refused has been dealt with.
        let is_still_passing = |part: &Part<Ja4>| {
            disguised().find(|it| it.event().ja4 == part.value).is_some_and(|it| !it.outcome.action.is_refusal())
        };
        let suspect = samples::by(passed, |event| Some(event.ja4)).into_iter().take(3).find(is_still_passing);

        let (totals, points) = older.range.points(hour.span.newest, older.rows.into_iter().chain(minutes));
        let chart = chart::of_kinds(&points, width)?;
        Ok(Json(Overview {
            range: older.range.name,
            notice: older.notice,
            totals,
            recent,
            earlier,
            suspect,
            points,
            chart,
        }))
    };
    dashboard.blocking(add_up).await?
}
