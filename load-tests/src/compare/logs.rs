//! The logs that `analyze` is measured on, and how ClickHouse reads each.

use std::path::Path;

use whorl_traffic::Layout;

use super::peer::COLUMNS;

pub(super) const ALL: [(Layout, &str); 3] = [
    (Layout::Own, "Whorl's own JSON"),
    (Layout::Combined, "nginx's combined format"),
    (Layout::Cloudflare, "Cloudflare's JSON"),
];

const ALL_KNOWN: &str = "uniqCombined64(12)(ua) AS uas, countIf(cacheable) AS cache, countIf(heuristic) AS flagged";

/// The rows of a file, with the workload's names for the columns.
pub(super) struct Rows {
    pub(super) query: String,
    /// The aggregates that depend on what the format has.
    pub(super) partial: &'static str,
    /// Each with a comma before it.
    pub(super) settings: &'static str,
}

pub(super) fn rows(layout: Layout, file: &Path) -> Rows {
    let file = file.display();
    match layout {
        Layout::Own => Rows {
            query: format!("SELECT * FROM file('{file}', JSONEachRow, '{COLUMNS}')"),
            partial: ALL_KNOWN,
            settings: "",
        },
        // With no JA4, Whorl groups by agent. Splitting at quotes takes ClickHouse less time than its CSV, CustomSeparated and
        // Regexp formats, and LowCardinality has it parse each time once.
        Layout::Combined => Rows {
            query: format!(
                r#"WITH splitByChar('"', line) AS parts, splitByChar(' ', parts[2]) AS request
                SELECT parseDateTimeOrZero(toLowCardinality(substring(parts[1], -28, 26)), '%d/%b/%Y:%H:%i:%s %z') AS ts,
                    parts[6] AS ja4, toIPv6(substringIndex(parts[1], ' ', 1)) AS ip, cutQueryString(request[2]) AS path,
                    request[3] AS protocol, request[1] AS method, toUInt16(substring(parts[3], 2, 3)) AS status, ja4 AS ua
                FROM file('{file}', LineAsString)"#
            ),
            partial: "1 AS uas, NULL AS cache, NULL AS flagged",
            settings: "",
        },
        // Both sides pass over the fields that no signal needs.
        Layout::Cloudflare => Rows {
            query: format!(
                "SELECT EdgeStartTimestamp AS ts, JA4 AS ja4, ClientIP AS ip, ClientRequestUserAgent AS ua,
                    cutQueryString(ClientRequestURI) AS path, ClientRequestProtocol AS protocol,
                    ClientRequestMethod AS method, EdgeResponseStatus AS status,
                    CacheCacheStatus NOT IN ('dynamic', 'bypass') AS cacheable, BotScoreSrc = 'Heuristics' AS heuristic
                 FROM file('{file}', JSONEachRow, 'BotScoreSrc String, CacheCacheStatus String, ClientIP IPv6,
                    ClientRequestMethod String, ClientRequestProtocol String, ClientRequestURI String,
                    ClientRequestUserAgent String, EdgeResponseStatus UInt16, EdgeStartTimestamp DateTime,
                    JA4 FixedString(36)')"
            ),
            partial: ALL_KNOWN,
            settings: ", date_time_input_format = 'best_effort'",
        },
    }
}
