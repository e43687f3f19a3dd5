-- A minute is written again whenever late events change it. Its counters only grow, so the largest `reqs` is the newest.
CREATE TABLE IF NOT EXISTS whorl.traffic_1m_rows
(
    minute DateTime('UTC'),
    ja4 String,
    reqs UInt64,
    h2h3 UInt64,
    h2h3_known UInt64,
    browser UInt64,
    browser_known UInt64,
    cache UInt64,
    cache_known UInt64,
    heuristic UInt64,
    heuristic_known UInt64,
    post UInt64,
    post_known UInt64,
    error UInt64,
    error_known UInt64,
    written DateTime64(3, 'UTC'),
    INDEX by_ja4 ja4 TYPE bloom_filter GRANULARITY 1
)
ENGINE = ReplacingMergeTree(reqs)
PARTITION BY toDate(minute)
ORDER BY (minute, ja4)
TTL toDateTime(written) + INTERVAL 30 DAY
SETTINGS ttl_only_drop_parts = 1;

CREATE VIEW IF NOT EXISTS whorl.traffic_1m AS
SELECT * EXCEPT written FROM whorl.traffic_1m_rows FINAL;

-- A minute's sample never shrinks, so writing it again replaces every slot.
CREATE TABLE IF NOT EXISTS whorl.samples_rows
(
    minute DateTime('UTC'),
    slot UInt32,
    ts DateTime64(3, 'UTC'),
    ja4 String,
    weight Float64 COMMENT 'The requests that this row stands for',
    ip Nullable(String),
    ua Nullable(String),
    path Nullable(String),
    protocol LowCardinality(Nullable(String)),
    method LowCardinality(Nullable(String)),
    status Nullable(UInt16),
    cacheable Nullable(Bool),
    heuristic Nullable(Bool),
    browser Nullable(Bool) COMMENT 'The agent claims to be a browser',
    host Nullable(String),
    edge LowCardinality(Nullable(String)),
    request_id Nullable(String),
    asn Nullable(UInt32),
    country LowCardinality(Nullable(String)),
    verdict Nullable(String) COMMENT 'JSON: what an edge made of it, with the features as scored',
    written DateTime64(3, 'UTC')
)
ENGINE = ReplacingMergeTree(written)
PARTITION BY toDate(minute)
ORDER BY (minute, slot)
TTL toDateTime(written) + INTERVAL 7 DAY
SETTINGS ttl_only_drop_parts = 1;

CREATE VIEW IF NOT EXISTS whorl.samples AS
SELECT
    * EXCEPT (slot, written),
    JSONExtract(ifNull(verdict, ''), 'score', 'Nullable(UInt8)') AS score,
    JSONExtract(ifNull(verdict, ''), 'action', 'Nullable(String)') AS action,
    JSONExtract(ifNull(verdict, ''), 'rule', 'Nullable(String)') AS rule
FROM whorl.samples_rows FINAL;
