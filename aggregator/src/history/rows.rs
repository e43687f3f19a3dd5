//! The rows of ClickHouse's tables, as `migrations/` defines them.

use clickhouse::Row;
use serde::{Deserialize, Serialize};
use whorl_schemas::span::Minute;
use whorl_schemas::{Ja4, Signals, Timestamp};
use whorl_snapshot::Snapshot;

use whorl_aggregator_core::{Counters, Weighted};

#[derive(Row, Serialize, Deserialize)]
pub(super) struct GenerationRow {
    pub(super) generation: u64,
    pub(super) history: bool,
    pub(super) window_end: i64,
    pub(super) fingerprints: u64,
    pub(super) simulated: bool,
}

impl GenerationRow {
    pub(super) fn new(snapshot: &Snapshot, history: bool) -> Self {
        Self {
            generation: snapshot.generation(),
            history,
            window_end: millis(snapshot.window_end()),
            fingerprints: snapshot.len() as u64,
            simulated: snapshot.is_simulated(),
        }
    }

    pub(super) fn table(&self) -> &'static str {
        if self.history { "whorl.signals_history_rows" } else { "whorl.signals_rows" }
    }

    pub(super) fn agents_table(&self) -> &'static str {
        if self.history { "whorl.agent_signals_history_rows" } else { "whorl.agent_signals_rows" }
    }
}

macro_rules! signals_row {
    ($($name:ident: $type:ty,)*) => {
        #[derive(Row, Serialize, Deserialize)]
        pub(super) struct SignalsRow {
            generation: u64,
            pub(super) ja4: String,
            $(pub(super) $name: $type,)*
            /// Never false, as in JSON.
            pub(super) partial: Option<bool>,
        }

        impl SignalsRow {
            pub(super) fn new(generation: u64, signals: &Signals) -> Self {
                Self { generation, ja4: signals.ja4.to_string(), $($name: signals.$name,)* partial: signals.partial.then_some(true) }
            }
        }
    };
}

signals_row! {
    reqs_1h: u64,
    ips_1h: Option<u64>,
    uas_1h: Option<u64>,
    paths_1h: Option<u64>,
    h2h3_ratio_1h: Option<f64>,
    browser_ratio_1h: Option<f64>,
    cache_ratio_1h: Option<f64>,
    heuristic_ratio_1h: Option<f64>,
    post_ratio_1h: Option<f64>,
    error_ratio_1h: Option<f64>,
    reqs_rank_1h: u64,
    ips_rank_1h: Option<u64>,
    uas_rank_1h: Option<u64>,
    paths_rank_1h: Option<u64>,
    reqs_quantile_1h: f64,
    ips_quantile_1h: Option<f64>,
}

#[derive(Row, Serialize)]
pub(super) struct TrafficRow {
    minute: u32,
    ja4: String,
    reqs: u64,
    h2h3: u64,
    h2h3_known: u64,
    browser: u64,
    browser_known: u64,
    cache: u64,
    cache_known: u64,
    heuristic: u64,
    heuristic_known: u64,
    post: u64,
    post_known: u64,
    error: u64,
    error_known: u64,
    written: i64,
}

impl TrafficRow {
    pub(super) fn new(minute: Minute, (ja4, counters): &(Ja4, Counters), written: Timestamp) -> Self {
        let [h2h3, browser, cache, heuristic, post, error] = counters.held;
        let [h2h3_known, browser_known, cache_known, heuristic_known, post_known, error_known] = counters.known;
        Self {
            minute: seconds(minute),
            ja4: ja4.to_string(),
            reqs: counters.reqs,
            h2h3,
            h2h3_known,
            browser,
            browser_known,
            cache,
            cache_known,
            heuristic,
            heuristic_known,
            post,
            post_known,
            error,
            error_known,
            written: millis(written),
        }
    }
}

#[derive(Row, Serialize)]
pub(super) struct SampleRow {
    minute: u32,
    slot: u32,
    ts: i64,
    ja4: String,
    weight: f64,
    ip: Option<String>,
    ua: Option<String>,
    path: Option<String>,
    protocol: Option<String>,
    method: Option<String>,
    status: Option<u16>,
    cacheable: Option<bool>,
    heuristic: Option<bool>,
    browser: Option<bool>,
    host: Option<String>,
    edge: Option<String>,
    request_id: Option<String>,
    asn: Option<u32>,
    country: Option<String>,
    verdict: Option<String>,
    written: i64,
}

impl SampleRow {
    pub(super) fn new(minute: Minute, slot: u32, (event, weight): &Weighted, written: Timestamp) -> Self {
        Self {
            minute: seconds(minute),
            slot,
            ts: millis(event.ts.unwrap_or_default()),
            ja4: event.ja4.to_string(),
            weight: *weight,
            ip: event.ip.map(|ip| ip.to_string()),
            ua: event.ua.as_deref().map(Into::into),
            path: event.path.as_deref().map(Into::into),
            protocol: event.protocol.map(|protocol| protocol.name().into()),
            method: event.method.as_deref().map(Into::into),
            status: event.status,
            cacheable: event.cacheable,
            heuristic: event.heuristic,
            browser: event.ua.as_deref().map(|ua| whorl_agents::classify(ua).is_browser()),
            host: event.host.as_deref().map(Into::into),
            edge: event.edge.as_deref().map(Into::into),
            request_id: event.request_id.as_deref().map(Into::into),
            asn: event.asn,
            country: event.country.as_deref().map(Into::into),
            verdict: event.verdict.as_deref().map(Into::into),
            written: millis(written),
        }
    }
}

fn millis(time: Timestamp) -> i64 {
    time.as_millis() as i64
}

fn seconds(minute: Minute) -> u32 {
    minute.0.saturating_mul(60)
}
