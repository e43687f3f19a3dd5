//! Single requests: the refusals that the hub has kept, or the samples of those that passed.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use serde::Serialize;
use whorl_schemas::{Action, Ja4, Timestamp};
use whorl_service::api::{ApiError, Parameters};

use crate::Dashboard;
use crate::filter::Filter;
use crate::reasons::Reasons;
use crate::scored::Scored;
use crate::term::SearchTerm;

const MAX_LIMIT: usize = 1000;

/// Its fields are released.
#[derive(Serialize)]
struct Row {
    ts: Option<Timestamp>,
    request_id: Option<String>,
    action: Action,
    reply: Option<String>,
    rule: Option<String>,
    reasons: Vec<String>,
    score: Option<u8>,
    client: String,
    ip: Option<IpAddr>,
    ja4: Option<Ja4>,
    ua: Option<String>,
    host: Option<String>,
    method: Option<String>,
    path: Option<String>,
    status: Option<u16>,
    edge: Option<String>,
    asn: Option<u32>,
    country: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Page {
    total: usize,
    rows: Vec<Keyed>,
}

#[derive(Serialize)]
struct Keyed {
    /// Its JA4, or the stand-in.
    key: Ja4,
    request: Row,
}

/// `GET /v1/requests`.
pub(crate) async fn released(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<impl IntoResponse, ApiError> {
    let Page { total, rows } = find(&dashboard, &query, Filter::default()).await?;
    Ok(([("x-total-count", total.to_string())], Json(rows.into_iter().map(|it| it.request).collect::<Vec<_>>())))
}

pub(crate) async fn filtered(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<Json<Page>, ApiError> {
    find(&dashboard, &query, Filter::of(&query)).await.map(Json)
}

async fn find(dashboard: &Arc<Dashboard>, query: &Parameters, filter: Filter) -> Result<Page, ApiError> {
    let reply = ["redirect", "respond"].into_iter().find(|name| query.text("action") == Some(name));
    let name = reply.map(|_| Action::Block.name()).or(query.text("action"));
    let action = name.map(|name| serde_json::from_value::<Action>(name.into())).transpose();
    let expected = "expected block, challenge, rate_limit, redirect, respond, log or allow";
    let action = action.map_err(|_| ApiError::parameter("action", expected))?;
    let until = query.text("until").map(str::parse::<Timestamp>).transpose();
    let until = until.map_err(|error| ApiError::parameter("until", error))?;
    let limit = query.number("limit", 100, 0..=MAX_LIMIT)?;
    let offset = query.number("offset", 0, 0..=usize::MAX)?;
    let hour = dashboard.hour().await?;
    let term = query.text("q").map(|text| SearchTerm::parse(text, hour.is_anonymized)).transpose();
    let term = term.map_err(|cause| ApiError::parameter("q", cause))?;
    let list = move |dashboard: &Dashboard| {
        let has_action = |it: &Scored| match action {
            Some(Action::Block) if reply.is_some() => it.outcome.reply.as_deref() == reply,
            Some(Action::Block) => it.outcome.is_blocked(),
            _ => action.is_none_or(|action| it.outcome.action == action),
        };
        let fits = |it: &&Scored| {
            has_action(it)
                && until.is_none_or(|until| it.event().ts <= Some(until))
                && term.as_ref().is_none_or(|term| term.fits_scored(it))
                && filter.fits(it, &hour)
        };
        let found: Vec<_> = if action.is_none_or(Action::is_refusal) {
            hour.refusals.iter().filter(fits).collect()
        } else {
            hour.samples().filter(fits).collect()
        };
        let mut reasons = Reasons::new(&dashboard.control);
        let rows = found
            .iter()
            .skip(offset)
            .take(limit)
            .map(|it| Keyed { key: it.event().ja4, request: row(it, &mut reasons) });
        Page { total: found.len(), rows: rows.collect() }
    };
    dashboard.blocking(list).await
}

fn row(request: &Scored, reasons: &mut Reasons<'_>) -> Row {
    let event = request.event();
    let outcome = &request.outcome;
    let own = |text: &Option<Cow<'_, str>>| text.as_deref().map(str::to_owned);
    Row {
        ts: event.ts,
        request_id: own(&event.request_id),
        action: outcome.action,
        reply: outcome.reply.clone().filter(|_| outcome.withheld.is_none()),
        rule: outcome.rule.clone(),
        reasons: reasons.of(request),
        score: outcome.score,
        client: outcome.client.clone(),
        ip: event.ip,
        ja4: event.ja4.real(),
        ua: own(&event.ua),
        host: own(&event.host),
        method: own(&event.method),
        path: own(&event.path),
        status: event.status,
        edge: own(&event.edge),
        asn: event.asn,
        country: own(&event.country),
    }
}
