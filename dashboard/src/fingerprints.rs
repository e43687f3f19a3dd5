//! The list of all fingerprints and stand-ins: searched, sorted and paged.

use std::ops::Range;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use foldhash::HashSet;
use serde::Serialize;
use whorl_schemas::{Ja4, Signals};
use whorl_service::api::{ApiError, Parameters};
use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::Totals;

use crate::Dashboard;
use crate::filter::Filter;

const CSV_ROWS_AT_ONCE: usize = 2000;

#[derive(Serialize)]
pub(crate) struct Page {
    total: usize,
    rows: Vec<Signals>,
}

struct Selection {
    /// In lower case.
    start: Vec<u8>,
    /// Which of the signals, or `None` for the JA4 itself.
    by: Option<usize>,
    descending: bool,
    /// Those that the filter leaves.
    among: Option<HashSet<Ja4>>,
}

impl Selection {
    async fn of(dashboard: &Arc<Dashboard>, query: &Parameters) -> Result<Self, ApiError> {
        let by =
            match query.text("sort").unwrap_or(Signals::NAMES[0]) {
                "ja4" => None,
                name => Some(Signals::NAMES.iter().position(|known| *known == name).ok_or_else(|| {
                    ApiError::parameter("sort", format!("expected ja4, {}", Signals::NAMES.join(", ")))
                })?),
            };
        let is_rank = by.is_some_and(|index| Signals::NAMES[index].contains("rank"));
        let descending = match query.text("order") {
            None => by.is_some() && !is_rank,
            Some(order @ ("asc" | "desc")) => order == "desc",
            Some(_) => return Err(ApiError::parameter("order", "expected asc or desc")),
        };
        let start = query.text("q").unwrap_or_default().trim().trim_matches(['_', '*']).to_ascii_lowercase().into();
        let filter = Filter::of(query);
        let hour = dashboard.hour().await?;
        let among =
            if filter.is_empty() { None } else { dashboard.blocking(move |_| filter.fingerprints(&hour)).await? };
        // A rank grows as its value falls.
        Ok(Self { start, by, descending: descending != is_rank, among })
    }

    /// Whether the JA4, or one of its hashes, starts with what was typed.
    fn includes(&self, ja4: &Ja4) -> bool {
        self.start.is_empty() || {
            let text = ja4.to_ascii();
            [0, 11, 24].iter().any(|part| {
                text[*part..].get(..self.start.len()).is_some_and(|it| it.eq_ignore_ascii_case(&self.start))
            })
        }
    }

    /// How many there are, and those in `range`. Unknown values come last in either order.
    fn take(&self, snapshot: &Snapshot, range: Range<usize>) -> (usize, Vec<Ja4>) {
        let key = |totals: &Totals| match self.by.map(|signal| value_of(totals, signal)) {
            None => 0,
            Some(None) => u64::MAX,
            Some(Some(value)) if self.descending => (u64::MAX - 1).saturating_sub(value),
            Some(Some(value)) => value,
        };
        let mut keys = Vec::with_capacity(snapshot.len());
        keys.extend(
            snapshot
                .rows()
                .chain(snapshot.agent_rows())
                .filter(|(ja4, _)| self.includes(ja4) && self.among.as_ref().is_none_or(|it| it.contains(ja4)))
                .map(|(ja4, totals)| (key(&totals), ja4)),
        );
        let is_reversed = self.by.is_none() && self.descending;
        let order = |a: &(u64, Ja4), b: &(u64, Ja4)| if is_reversed { b.cmp(a) } else { a.cmp(b) };
        let total = keys.len();
        if range.end < total {
            keys.select_nth_unstable_by(range.end, order);
            keys.truncate(range.end);
        }
        if (1..keys.len()).contains(&range.start) {
            keys.select_nth_unstable_by(range.start, order);
        }
        let page = keys.get_mut(range.start..).unwrap_or_default();
        page.sort_unstable_by(order);
        (total, page.iter().map(|(_, ja4)| *ja4).collect())
    }
}

/// The stored number that the signal at this place in [`Signals::NAMES`] is made from.
pub(crate) fn value_of(totals: &Totals, signal: usize) -> Option<u64> {
    match signal {
        0 | 10 | 14 => Some(totals.reqs),
        1..=3 => Some(totals.distinct[signal - 1].into()).filter(|count| *count > 0),
        4..=9 => Totals::unpack_ratio(totals.ratios[signal - 4]).map(|_| totals.ratios[signal - 4].into()),
        11..=13 => value_of(totals, signal - 10),
        _ => value_of(totals, 1),
    }
}

pub(crate) async fn page(State(dashboard): State<Arc<Dashboard>>, query: Parameters) -> Result<Json<Page>, ApiError> {
    let selection = Selection::of(&dashboard, &query).await?;
    let limit = query.number("limit", 50, 1..=1000)?;
    let offset = query.number("offset", 0, 0..=u32::MAX as usize)?;
    let newest = dashboard.newest()?;
    let page = move |_: &Dashboard| {
        let (total, page) = selection.take(&newest.snapshot, offset..offset + limit);
        Json(Page { total, rows: page.iter().filter_map(|ja4| newest.snapshot.get(ja4)).collect() })
    };
    dashboard.blocking(page).await
}

pub(crate) async fn csv(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<impl IntoResponse, ApiError> {
    let selection = Selection::of(&dashboard, &query).await?;
    let newest = dashboard.newest()?;
    let generation = Arc::clone(&newest);
    let (_, all) = dashboard.blocking(move |_| selection.take(&generation.snapshot, 0..usize::MAX)).await?;
    let rows = (0..all.len()).step_by(CSV_ROWS_AT_ONCE).map(move |start| {
        let mut text = Vec::new();
        let mut rows = all[start..].iter().take(CSV_ROWS_AT_ONCE).filter_map(|ja4| newest.snapshot.get(ja4));
        rows.try_for_each(|signals| signals.write_csv(&mut text)).map(|()| text)
    });
    let names = Ok(format!("ja4,{}\n", Signals::NAMES.join(",")).into_bytes());
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"fingerprints.csv\""),
    ];
    Ok((headers, Body::from_stream(futures_util::stream::iter([names].into_iter().chain(rows)))))
}
