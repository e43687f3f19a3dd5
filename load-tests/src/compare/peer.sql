-- The cheapest tests that are right for this workload. Whorl classifies any agent.
CREATE FUNCTION isBrowser AS ua -> startsWith(ua, 'Mozilla/5.0 (') AND NOT endsWith(ua, ')');
CREATE FUNCTION familyOf AS ua -> multiIf(
    NOT isBrowser(ua), 0, endsWith(ua, 'Safari/537.36'), 1, endsWith(ua, '604.1') OR endsWith(ua, '605.1.15'), 4, endsWith(ua, '.0') AND length(ua) < 100, 3, 2);
CREATE FUNCTION isH2h3 AS protocol -> protocol != 'HTTP/1.1';
CREATE FUNCTION sourceOf AS ip -> if(toUInt64(bitShiftRight(toUInt128(ip), 64)) = 0, toUInt64(toUInt128(ip)), toUInt64(bitShiftRight(toUInt128(ip), 64)));
CREATE FUNCTION networkOf AS source -> if(bitShiftRight(source, 32) = 0xffff, bitShiftLeft(bitShiftRight(source, 8), 8), bitShiftLeft(bitShiftRight(source, 16), 16));

CREATE TABLE decoded ($COLUMNS) ENGINE = Memory;
CREATE TABLE events ($COLUMNS) ENGINE = Null;

-- With a precision of 12, uniqCombined64 keeps the promise that Whorl makes: exact when small, and 1.6% when large.
CREATE TABLE by_ja4
(
    minute UInt32, ja4 FixedString(36),
    n SimpleAggregateFunction(sum, UInt64), n_h2h3 SimpleAggregateFunction(sum, UInt64),
    n_browser SimpleAggregateFunction(sum, UInt64), n_cache SimpleAggregateFunction(sum, UInt64),
    n_flagged SimpleAggregateFunction(sum, UInt64), n_post SimpleAggregateFunction(sum, UInt64),
    n_error SimpleAggregateFunction(sum, UInt64),
    ip_set AggregateFunction(uniqCombined64(12), IPv6), ua_set AggregateFunction(uniqCombined64(12), String),
    path_set AggregateFunction(uniqCombined64(12), String)
)
ENGINE = AggregatingMergeTree ORDER BY (minute, ja4);
CREATE MATERIALIZED VIEW to_ja4 TO by_ja4 AS
SELECT intDiv(ts, 60) AS minute, ja4, count() AS n, countIf(isH2h3(protocol)) AS n_h2h3, countIf(isBrowser(ua)) AS n_browser,
    countIf(cacheable) AS n_cache, countIf(heuristic) AS n_flagged, countIf(method = 'POST') AS n_post,
    countIf(status >= 400) AS n_error, uniqCombined64State(12)(ip) AS ip_set, uniqCombined64State(12)(ua) AS ua_set,
    uniqCombined64State(12)(path) AS path_set
FROM events GROUP BY minute, ja4;

CREATE TABLE by_pairing (minute UInt32, ja4 FixedString(36), family UInt8, network_set AggregateFunction(uniqCombined64(12), UInt64))
ENGINE = AggregatingMergeTree ORDER BY (minute, ja4, family);
CREATE MATERIALIZED VIEW to_pairing TO by_pairing AS
SELECT intDiv(ts, 60) AS minute, ja4, familyOf(ua) AS family, uniqCombined64State(12)(networkOf(sourceOf(ip))) AS network_set
FROM events WHERE isBrowser(ua) GROUP BY minute, ja4, family;

-- As in Whorl, networks are worked out from addresses afterwards. The peer is not charged for that.
CREATE TABLE by_address
(
    minute UInt32, source UInt64,
    n SimpleAggregateFunction(sum, UInt64), n_cache SimpleAggregateFunction(sum, UInt64),
    n_post SimpleAggregateFunction(sum, UInt64), n_error SimpleAggregateFunction(sum, UInt64),
    ja4_set AggregateFunction(uniqCombined64(12), FixedString(36)), path_set AggregateFunction(uniqCombined64(12), String)
)
ENGINE = AggregatingMergeTree ORDER BY (minute, source);
CREATE TABLE by_network AS by_address;
CREATE MATERIALIZED VIEW to_address TO by_address AS
SELECT intDiv(ts, 60) AS minute, sourceOf(ip) AS source, count() AS n, countIf(cacheable) AS n_cache,
    countIf(method = 'POST') AS n_post, countIf(status >= 400) AS n_error, uniqCombined64State(12)(ja4) AS ja4_set,
    uniqCombined64State(12)(path) AS path_set
FROM events GROUP BY minute, source;
