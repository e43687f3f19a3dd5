//! Reads the minutes that have left the window.

use std::sync::Arc;

use clickhouse::Row;
use clickhouse::query::Query;
use serde::Deserialize;
use whorl_schemas::span::{Minute, Span};
use whorl_schemas::{Event, Ja4, Timestamp};

use super::{ClickHouse, Error};
use whorl_aggregator_core::{Load, Weighted};

const IN_SPAN: &str = "minute BETWEEN toDateTime({from:UInt32}) AND toDateTime({to:UInt32})";
/// More are thinned out at random, with their weights raised to match.
const MAX_SAMPLES: u64 = 20_000;

#[derive(Row, Deserialize)]
struct Sampled {
    ts: i64,
    key: String,
    weight: f64,
    ip: Option<String>,
    ua: Option<String>,
    path: Option<String>,
    method: Option<String>,
    status: Option<u16>,
    host: Option<String>,
    request_id: Option<String>,
    asn: Option<u32>,
    country: Option<String>,
}

impl ClickHouse {
    /// Succeeds if the tables can be read.
    pub async fn check(&self) -> Result<(), Error> {
        self.exchange(self.client.query("SELECT 1 FROM whorl.traffic_1m_rows LIMIT 0").execute()).await
    }

    fn over(&self, span: Span, sql: &str, values: &[String]) -> Query {
        let seconds = |minute: Minute| minute.0.saturating_mul(60);
        let query = self.client.query(sql).param("from", seconds(span.oldest)).param("to", seconds(span.newest));
        // The server must not go on with work that nobody waits for.
        let query = query.with_setting("max_execution_time", "20");
        ('a'..).zip(values).fold(query, |query, (name, value)| query.param(&name.to_string(), value))
    }

    /// The load of one fingerprint or of all, for each `step` of minutes that had any.
    pub async fn loads(&self, span: Span, step: u32, ja4: Option<Ja4>) -> Result<Vec<(Minute, Load)>, Error> {
        let of_one = if ja4.is_some() { "AND key = {a:String}" } else { "" };
        let sql = format!(
            "SELECT toUInt32(intDiv(toUInt32(minute), 60 * {step}) * {step}) AS start, sum(reqs), sum(error)
             FROM whorl.all_traffic_1m WHERE {IN_SPAN} {of_one} GROUP BY start"
        );
        let query = self.over(span, &sql, ja4.map(|ja4| ja4.to_string()).as_slice());
        let rows = self.exchange(query.fetch_all::<(u32, u64, u64)>()).await?;
        Ok(rows.into_iter().map(|(start, reqs, errors)| (Minute(start), Load { reqs, errors })).collect())
    }

    /// The samples for which `condition` holds. It reads `values` as the bound parameters `{a:String}`, `{b:String}`
    /// and so on.
    pub async fn samples(&self, span: Span, condition: &str, values: &[String]) -> Result<Vec<Weighted>, Error> {
        let matching = format!("FROM whorl.all_samples WHERE {IN_SPAN} AND ({condition})");
        let count = self.over(span, &format!("SELECT count() {matching}"), values).fetch_one::<u64>();
        let one_in = self.exchange(count).await?.div_ceil(MAX_SAMPLES).max(1);
        let sql = format!(
            "SELECT ?fields {matching} AND cityHash64(toString((ts, key, ip, path, request_id, weight))) % {one_in} = 0"
        );
        let rows = self.exchange(self.over(span, &sql, values).fetch_all::<Sampled>()).await?;
        Ok(rows.into_iter().filter_map(|row| row.weighted(one_in as f64)).collect())
    }
}

impl Sampled {
    fn weighted(self, factor: f64) -> Option<Weighted> {
        let mut event = Event::new(Ja4::parse_or_stand_in(&self.key).ok()?);
        event.ts = self.ts.try_into().ok().map(Timestamp::from_millis);
        event.ip = self.ip.and_then(|ip| ip.parse().ok());
        [event.ua, event.path, event.method, event.host, event.request_id, event.country] =
            [self.ua, self.path, self.method, self.host, self.request_id, self.country]
                .map(|text| text.map(Into::into));
        event.status = self.status;
        event.asn = self.asn;
        Some((Arc::new(event), self.weight * factor))
    }
}
