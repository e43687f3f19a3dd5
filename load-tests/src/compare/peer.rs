//! ClickHouse's side. `peer.sql` has its tables.
//!
//! It gets every favour: inserts of a million rows, no merges while they run, and its parts merged free of charge before a
//! generation. One thread does the most work for its CPU time.

use std::time::Duration;

use anyhow::{Result, anyhow};
use whorl_load_tests::{Usage, agent, post};
use whorl_testbed::ClickHouse;

use super::logs::Rows;
use super::whole_programs::in_batches;
use crate::Bench;

const SETTINGS: [(&str, &str); 6] = [
    ("max_threads", "1"),
    ("max_insert_threads", "1"),
    ("input_format_parallel_parsing", "0"),
    ("output_format_parallel_formatting", "0"),
    ("async_insert", "0"),
    ("optimize_on_insert", "0"),
];
const ROWS_AN_INSERT: usize = 1_000_000;
pub(super) const COLUMNS: &str =
    "ts UInt32, ja4 FixedString(36), ip IPv6, ua String, path String, protocol String, method String,
    status UInt16, cacheable Bool, heuristic Bool";

/// From `reqs`, the distinct counts and the sums of facts by `ja4`. The workload leaves nothing unknown, so the peer need
/// not count what is known.
const SIGNALS: &str = "SELECT ja4, reqs AS reqs_1h, ips AS ips_1h, uas AS uas_1h, paths AS paths_1h,
    h2h3 / reqs AS h2h3_ratio_1h, browser / reqs AS browser_ratio_1h, cache / reqs AS cache_ratio_1h,
    flagged / reqs AS heuristic_ratio_1h, post / reqs AS post_ratio_1h, error / reqs AS error_ratio_1h,
    rank() OVER (ORDER BY reqs DESC) AS reqs_rank_1h, rank() OVER (ORDER BY ips DESC) AS ips_rank_1h,
    rank() OVER (ORDER BY uas DESC) AS uas_rank_1h, rank() OVER (ORDER BY paths DESC) AS paths_rank_1h,
    1 - cume_dist() OVER (ORDER BY reqs DESC) AS reqs_quantile_1h,
    1 - cume_dist() OVER (ORDER BY ips DESC) AS ips_quantile_1h";

pub(super) struct Peer {
    server: ClickHouse,
    file: String,
}

/// JSON lines.
pub(super) struct Generation {
    pub(super) cpu: Duration,
    pub(super) signals: String,
    pub(super) pairings: String,
    /// Addresses, and networks.
    pub(super) sources: [String; 2],
}

impl Peer {
    pub(super) fn start(bench: &Bench) -> Result<Self> {
        let file = format!("file('{}', JSONEachRow, '{COLUMNS}')", bench.log.display());
        let peer = Self { server: ClickHouse::start(), file };
        let statements = include_str!("peer.sql").replace("$COLUMNS", COLUMNS);
        statements.split(";\n").filter(|it| !it.is_empty()).try_for_each(|statement| peer.run(statement).map(drop))?;
        Ok(peer)
    }

    /// Its CPU time, and every signal as JSON.
    pub(super) fn analyze(&self, Rows { query, partial, settings }: &Rows, threads: u32) -> Result<(Duration, String)> {
        let (cpu, signals) = self.timed(&format!(
            "{SIGNALS} FROM (
                SELECT ja4, count() AS reqs, uniqCombined64(12)(ip) AS ips, uniqCombined64(12)(path) AS paths,
                    countIf(isH2h3(protocol)) AS h2h3, countIf(isBrowser(ua)) AS browser, countIf(method = 'POST') AS post,
                    countIf(status >= 400) AS error, {partial}
                FROM ({query}) WHERE ts > now() - 3600 GROUP BY ja4)
             ORDER BY reqs_rank_1h, ja4 SETTINGS max_threads = {threads}, input_format_parallel_parsing = {}{settings}
             FORMAT JSONEachRow",
            threads > 1
        ))?;
        println!("ClickHouse on the file, with {threads} thread(s): {cpu:.1?}");
        Ok((cpu, signals))
    }

    /// The CPU time for the views, on events that are already columns in memory.
    pub(super) fn insert_decoded(&self) -> Result<Duration> {
        self.empty_views()?;
        self.run(&format!("INSERT INTO decoded SELECT * FROM {}", self.file))?;
        let (cpu, _) = self.timed("INSERT INTO events SELECT * FROM decoded")?;
        self.run("TRUNCATE decoded").map(|_| cpu)
    }

    pub(super) fn insert_json(&self, bench: &Bench) -> Result<Duration> {
        self.empty_views()?;
        let settings = SETTINGS.map(|(name, value)| format!("&{name}={value}")).concat();
        let url = format!("{}/?query=INSERT+INTO+events+FORMAT+JSONEachRow{settings}", self.server.url());
        let before = self.cpu()?;
        let agent = agent();
        in_batches(bench, ROWS_AN_INSERT, |lines| post(&agent, &url, lines))?;
        Ok(self.cpu()? - before)
    }

    pub(super) fn generation(&self) -> Result<Generation> {
        self.run("SYSTEM START MERGES")?;
        self.run("INSERT INTO by_network SELECT minute, networkOf(source), * EXCEPT (minute, source) FROM by_address")?;
        for table in ["by_ja4", "by_pairing", "by_address", "by_network"] {
            self.run(&format!("OPTIMIZE TABLE {table} FINAL"))?;
        }
        let sources = |table| {
            format!(
                "SELECT source, sum(n) AS reqs, uniqCombined64Merge(12)(ja4_set) AS fingerprints,
                    uniqCombined64Merge(12)(path_set) AS paths, sum(n_cache) / reqs AS cache, sum(n_post) / reqs AS post,
                    sum(n_error) / reqs AS error
                 FROM {table} WHERE source IN (SELECT source FROM {table} GROUP BY source ORDER BY sum(n) DESC LIMIT 100000)
                 GROUP BY source"
            )
        };
        let queries = [
            format!(
                "{SIGNALS} FROM (
                    SELECT ja4, sum(n) AS reqs, uniqCombined64Merge(12)(ip_set) AS ips, uniqCombined64Merge(12)(ua_set) AS uas,
                        uniqCombined64Merge(12)(path_set) AS paths, sum(n_h2h3) AS h2h3, sum(n_browser) AS browser,
                        sum(n_cache) AS cache, sum(n_flagged) AS flagged, sum(n_post) AS post, sum(n_error) AS error
                    FROM by_ja4 GROUP BY ja4)"
            ),
            "SELECT ja4, family, uniqCombined64Merge(12)(network_set) AS networks FROM by_pairing GROUP BY ja4, family
             HAVING networks > 1"
                .into(),
            sources("by_address"),
            sources("by_network"),
        ];
        // The time is that with no output, which Whorl's side has in its own format.
        let times = queries.iter().map(|query| Ok(self.timed(&format!("{query} FORMAT Null"))?.0));
        let times = times.collect::<Result<Vec<_>>>()?;
        println!("ClickHouse's generation by JA4, pairing, address and network: {times:.1?}");
        let [signals, pairings, addresses, networks] =
            queries.map(|query| self.run(&format!("{query} FORMAT JSONEachRow")));
        Ok(Generation {
            cpu: times.iter().sum(),
            signals: signals?,
            pairings: pairings?,
            sources: [addresses?, networks?],
        })
    }

    fn empty_views(&self) -> Result<()> {
        for table in ["by_ja4", "by_pairing", "by_address", "by_network"] {
            self.run(&format!("TRUNCATE {table}"))?;
            self.run(&format!("SYSTEM STOP MERGES {table}"))?;
        }
        Ok(())
    }

    fn timed(&self, sql: &str) -> Result<(Duration, String)> {
        let before = self.cpu()?;
        let answer = self.run(sql)?;
        Ok((self.cpu()? - before, answer))
    }

    fn run(&self, sql: &str) -> Result<String> {
        self.server.try_query_with(sql, &SETTINGS).map_err(|error| anyhow!("{error}\n  in: {sql}"))
    }

    fn cpu(&self) -> Result<Duration> {
        Ok(Usage::of_process(self.server.process().pid())?.cpu)
    }
}
