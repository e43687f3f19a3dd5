use whorl_schemas::Timestamp;
use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::{Row, Stamp, Totals};

use super::rows::{GenerationRow, SignalsRow};
use super::{ClickHouse, Error};

impl ClickHouse {
    /// The newest whole generation, or the newest whose window ends by `at`, as a snapshot.
    pub async fn export(&self, at: Option<Timestamp>) -> Result<Snapshot, Error> {
        let newest = match at {
            None => self.client.query("SELECT ?fields FROM whorl.whole_generations ORDER BY generation DESC LIMIT 1"),
            Some(at) => self
                .client
                .query(
                    "SELECT ?fields FROM whorl.whole_generations WHERE toUnixTimestamp64Milli(window_end) <= ?
                     ORDER BY window_end DESC, generation DESC LIMIT 1",
                )
                .bind(at.as_millis()),
        };
        let found: GenerationRow = self.exchange(newest.fetch_optional()).await?.ok_or(Error::NoGeneration(at))?;

        let query = self.client.query(&format!("SELECT ?fields FROM {} FINAL WHERE generation = ?", found.table()));
        let mut cursor = self.exchange(async { query.bind(found.generation).fetch::<SignalsRow>() }).await?;
        let mut rows = Vec::new();
        while let Some(stored) = self.exchange(cursor.next()).await? {
            rows.extend(own_values(&stored));
        }
        if rows.len() as u64 != found.fingerprints {
            let generation = found.generation;
            let expected = found.fingerprints;
            return Err(Error::Incomplete { generation, expected, found: rows.len() as u64 });
        }
        let window_end = Timestamp::from_millis(found.window_end as u64);
        let stamp = Stamp { generation: found.generation, window_end, simulated: found.simulated };
        Ok(Snapshot::build(stamp, &rows)?)
    }
}

/// Ranks and quantiles follow from these.
fn own_values(row: &SignalsRow) -> Option<Row> {
    let ratios = [
        row.h2h3_ratio_1h,
        row.browser_ratio_1h,
        row.cache_ratio_1h,
        row.heuristic_ratio_1h,
        row.post_ratio_1h,
        row.error_ratio_1h,
    ];
    let distinct = [row.ips_1h, row.uas_1h, row.paths_1h].map(|count| count.unwrap_or(0) as u32);
    Some((
        row.ja4.parse().ok()?,
        Totals { reqs: row.reqs_1h, distinct, ratios: ratios.map(Totals::pack_ratio), partial: row.partial.is_some() },
    ))
}
