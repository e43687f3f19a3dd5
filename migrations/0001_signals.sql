-- Tables named *_rows are written in pieces and may hold repeats. People query the views, which show whole data once.
-- A TTL counts from the time of writing, so that a study of an old log is not deleted as it arrives.

-- A generation is listed here only after all of its rows are stored.
CREATE TABLE IF NOT EXISTS whorl.generations
(
    generation UInt64 COMMENT 'The Unix milliseconds at which it was made',
    history Bool COMMENT 'Its rows are in signals_history_rows, not in signals_rows',
    window_end DateTime64(3, 'UTC'),
    fingerprints UInt64,
    simulated Bool
)
ENGINE = ReplacingMergeTree
ORDER BY (history, generation)
TTL toDateTime(intDiv(generation, 1000)) + INTERVAL 1 HOUR WHERE NOT history,
    toDateTime(intDiv(generation, 1000)) + INTERVAL 7 DAY WHERE history;

CREATE TABLE IF NOT EXISTS whorl.signals_rows
(
    generation UInt64,
    ja4 String,
    reqs_1h UInt64,
    ips_1h Nullable(UInt64),
    uas_1h Nullable(UInt64),
    paths_1h Nullable(UInt64),
    h2h3_ratio_1h Nullable(Float64),
    browser_ratio_1h Nullable(Float64),
    cache_ratio_1h Nullable(Float64),
    heuristic_ratio_1h Nullable(Float64),
    post_ratio_1h Nullable(Float64),
    error_ratio_1h Nullable(Float64),
    reqs_rank_1h UInt64,
    ips_rank_1h Nullable(UInt64),
    uas_rank_1h Nullable(UInt64),
    paths_rank_1h Nullable(UInt64),
    reqs_quantile_1h Float64,
    ips_quantile_1h Nullable(Float64),
    partial Nullable(Bool) COMMENT 'True if some of its requests may have been shed, and otherwise NULL'
)
ENGINE = ReplacingMergeTree
PARTITION BY intDiv(generation, 300000)
ORDER BY (generation, ja4)
TTL toDateTime(intDiv(generation, 1000)) + INTERVAL 15 MINUTE
SETTINGS ttl_only_drop_parts = 1, merge_with_ttl_timeout = 60;

CREATE TABLE IF NOT EXISTS whorl.signals_history_rows AS whorl.signals_rows
ENGINE = ReplacingMergeTree
PARTITION BY intDiv(generation, 86400000)
ORDER BY (generation, ja4)
TTL toDateTime(intDiv(generation, 1000)) + INTERVAL 7 DAY
SETTINGS ttl_only_drop_parts = 1;

-- The generations whose rows no TTL can have touched yet.
CREATE VIEW IF NOT EXISTS whorl.whole_generations AS
SELECT * FROM whorl.generations FINAL
WHERE toDateTime(intDiv(generation, 1000)) > now() - if(history, 7 * 86400 - 600, 600);

CREATE VIEW IF NOT EXISTS whorl.signals AS
SELECT * EXCEPT generation FROM whorl.signals_rows FINAL
WHERE generation = (SELECT max(generation) FROM whorl.whole_generations WHERE NOT history);

CREATE VIEW IF NOT EXISTS whorl.signals_history AS
SELECT marks.time AS time, stored.* EXCEPT generation
FROM whorl.signals_history_rows AS stored FINAL
INNER JOIN
(
    SELECT toStartOfFiveMinutes(window_end) AS time, max(generation) AS newest
    FROM whorl.whole_generations WHERE history GROUP BY time
) AS marks ON stored.generation = marks.newest;
