//! Everything about one fingerprint, and what to do about it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use serde::Serialize;
use whorl_aggregator_core::{Split, Weighted};
use whorl_schemas::{Ja4, Signals};
use whorl_service::api::{ApiError, Parameters};
use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::{Row, Totals};

use crate::Dashboard;
use crate::advice::{Advice, Evidence};
use crate::changes::DEFAULT_MINUTES;
use crate::fingerprints::value_of;
use crate::handshake::{Handshake, Piece, are_siblings};
use crate::history::Range;
use crate::networks::{self, Network};
use crate::samples::{self, Part};
use crate::scored;
use crate::suggestion::{Choice, Suggestion};
use crate::term::SearchTerm;

const ROWS: usize = 8;
/// The signals that are not themselves a place.
const MEASURES: usize = 10;

#[derive(Serialize)]
pub(crate) struct Fingerprint {
    ja4: Ja4,
    /// Empty for a stand-in, which may have the order of its headers instead.
    pieces: Vec<Piece>,
    header_order: Vec<&'static str>,
    /// `None` if it was not seen in the last hour.
    signals: Option<Signals>,
    /// For each signal, the share of fingerprints with a smaller value.
    places: BTreeMap<&'static str, f64>,
    range: &'static str,
    notice: Option<String>,
    samples: usize,
    requests: f64,
    top: BTreeMap<&'static str, Vec<Part<String>>>,
    networks: Vec<Network>,
    sibling_total: usize,
    siblings: Vec<Signals>,
    advice: Option<Advice>,
    rule: Option<Suggestion>,
}

pub(crate) async fn fingerprint(
    State(dashboard): State<Arc<Dashboard>>,
    Path(ja4): Path<String>,
    query: Parameters,
) -> Result<Json<Fingerprint>, ApiError> {
    let ja4 = Ja4::parse_or_stand_in(&ja4).map_err(|error| ApiError::parameter("ja4", error))?;
    let range = Range::of(&query)?;
    let choice = Choice::of(&query)?;
    let newest = dashboard.newest()?;
    let hour = dashboard.hour().await?;
    let older = samples::older(&dashboard.history, &SearchTerm::Ja4(ja4), range, hour.span).await;
    let describe = move |dashboard: &Dashboard| {
        let snapshot = &newest.snapshot;
        let own: Vec<_> = hour.samples().filter(|it| it.event().ja4 == ja4).collect();
        let verified = scored::requests(own.iter().copied().filter(|it| it.outcome.verified_bot));
        let recent: Vec<_> = own.iter().map(|it| it.sample.clone()).collect();
        let verified = verified / samples::requests(&recent).max(1.0);
        let split = Split::new(&dashboard.window.read(), dashboard.clock.now(), DEFAULT_MINUTES);
        let site_assets = hour.asset_share();
        let signals = snapshot.get(&ja4);
        let (places, mut siblings) = among_all(snapshot, ja4);
        let is_browser =
            |(ja4, totals): &(Ja4, Totals)| Handshake::of(*ja4).offers_h2_or_h3() && value_of(totals, 5) > Some(0);
        let has_browser_sibling = siblings.iter().any(is_browser);
        let advice = signals
            .as_ref()
            .map(|signals| Evidence { signals, samples: &recent, verified, has_browser_sibling, site_assets }.advice());
        let rule = signals
            .zip(advice.as_ref())
            .and_then(|(signals, advice)| choice.suggest(&signals, advice.who, &recent, split));
        siblings.sort_unstable_by_key(|(ja4, totals)| (Reverse(totals.reqs), *ja4));
        let samples = [recent, older.rows].concat();
        Json(Fingerprint {
            ja4,
            pieces: ja4.real().map(|ja4| Handshake::of(ja4).pieces()).unwrap_or_default(),
            header_order: ja4.header_order().names().collect(),
            signals,
            places,
            range: older.range.name,
            notice: older.notice,
            samples: samples.len(),
            requests: samples::requests(&samples),
            top: top(&samples),
            networks: networks::busiest(&samples, &dashboard.locator, ROWS),
            sibling_total: siblings.len(),
            siblings: siblings.iter().take(ROWS).filter_map(|(ja4, _)| snapshot.get(ja4)).collect(),
            advice,
            rule,
        })
    };
    dashboard.blocking(describe).await
}

/// Its places among its own kind, and its siblings.
fn among_all(snapshot: &Snapshot, ja4: Ja4) -> (BTreeMap<&'static str, f64>, Vec<(Ja4, Totals)>) {
    let rows = || -> Box<dyn Iterator<Item = Row>> {
        if ja4.is_stand_in() { Box::new(snapshot.agent_rows()) } else { Box::new(snapshot.rows()) }
    };
    let own = rows().find(|(other, _)| *other == ja4).map(|(_, totals)| totals);
    let own: [_; MEASURES] = std::array::from_fn(|signal| value_of(own.as_ref()?, signal));
    let mut smaller = [0u32; MEASURES];
    let mut known = [0u32; MEASURES];
    let mut siblings = Vec::new();
    for (other, totals) in rows() {
        for signal in 0..MEASURES {
            let value = value_of(&totals, signal);
            known[signal] += u32::from(value.is_some());
            smaller[signal] += u32::from(value.is_some() & (value < own[signal]));
        }
        if are_siblings(ja4, other) {
            siblings.push((other, totals));
        }
    }
    let place = |signal: usize| {
        own[signal].map(|_| (Signals::NAMES[signal], f64::from(smaller[signal]) / f64::from(known[signal])))
    };
    ((0..MEASURES).filter_map(place).collect(), siblings)
}

fn top(samples: &[Weighted]) -> BTreeMap<&'static str, Vec<Part<String>>> {
    fn shown<K: Display>(parts: Vec<Part<K>>) -> Vec<Part<String>> {
        let part = |it: &Part<K>| Part { value: it.value.to_string(), requests: it.requests, samples: it.samples };
        parts.iter().take(ROWS).map(part).collect()
    }
    BTreeMap::from([
        ("agents", shown(samples::by(samples, |event| event.ua.as_deref()))),
        ("paths", shown(samples::by(samples, |event| event.path.as_deref()))),
        ("countries", shown(samples::by(samples, |event| event.country.as_deref()))),
        ("addresses", shown(samples::by(samples, |event| event.ip))),
        ("hosts", shown(samples::by(samples, |event| event.host.as_deref()))),
        ("statuses", shown(samples::by(samples, |event| event.status))),
    ])
}
