//! The last hour's requests by agent, network, country, host or group of pages.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use foldhash::HashMap;
use serde::Serialize;
use whorl_service::api::{ApiError, Parameters};

use crate::Dashboard;
use crate::filter::{By, Filter};
use crate::networks::Owner;
use crate::totals::{Total, Totals};

const ROWS: usize = 50;

#[derive(Serialize)]
pub(crate) struct Breakdown {
    total: usize,
    totals: Totals,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    /// `None` for the requests of which it is not known.
    value: Option<String>,
    #[serde(flatten)]
    owner: Owner,
    totals: Totals,
}

pub(crate) async fn breakdown(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<Json<Breakdown>, ApiError> {
    let named = By::NAMED.into_iter().find(|(name, _)| *name == query.text("by").unwrap_or("client"));
    let names = By::NAMED.map(|(name, _)| name).join(", ");
    let (_, by) = named.ok_or_else(|| ApiError::parameter("by", format!("expected one of {names}")))?;
    let order = match query.text("sort") {
        None | Some("requests") => Total::Requests,
        Some("origin_ms") => Total::OriginMillis,
        Some(_) => return Err(ApiError::parameter("sort", "expected requests or origin_ms")),
    };
    let offset = query.number("offset", 0, 0..=usize::MAX)?;
    let filter = Filter::of(&query);
    let hour = dashboard.hour().await?;
    let add_up = move |dashboard: &Dashboard| {
        let mut groups = HashMap::default();
        for sample in filter.samples(&hour) {
            let (totals, _) = groups.entry(by.value(sample, &hour)).or_insert((Totals::default(), sample.event()));
            totals.add_sample(sample);
        }
        let mut totals = Totals::default();
        groups.values().for_each(|(group, _)| totals += *group);
        let mut ranked: Vec<_> = groups.iter().map(|(value, (totals, _))| (totals[order], value)).collect();
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(b.1)));
        let rows = ranked.iter().skip(offset).take(ROWS).map(|(_, value)| {
            let (totals, example) = groups[*value];
            let owner = if by == By::Network { Owner::of(example, &dashboard.locator) } else { Owner::default() };
            Row { value: value.as_deref().map(Into::into), owner, totals }
        });
        Json(Breakdown { total: groups.len(), totals, rows: rows.collect() })
    };
    dashboard.blocking(add_up).await
}
