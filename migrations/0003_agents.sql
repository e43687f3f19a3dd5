-- Requests that had no JA4, in tables of the same shapes. Their column `ja4` holds a stand-in, which is a hash of the
-- agent with the order of the headers. The views call it `key`.
CREATE TABLE IF NOT EXISTS whorl.agent_signals_rows AS whorl.signals_rows;

CREATE TABLE IF NOT EXISTS whorl.agent_signals_history_rows AS whorl.signals_history_rows;

CREATE TABLE IF NOT EXISTS whorl.agent_traffic_1m_rows AS whorl.traffic_1m_rows;

CREATE TABLE IF NOT EXISTS whorl.agent_samples_rows AS whorl.samples_rows;

CREATE VIEW IF NOT EXISTS whorl.agent_signals AS
SELECT ja4 AS key, * EXCEPT (generation, ja4) FROM whorl.agent_signals_rows FINAL
WHERE generation = (SELECT max(generation) FROM whorl.whole_generations WHERE NOT history);

CREATE VIEW IF NOT EXISTS whorl.agent_signals_history AS
SELECT marks.time AS time, stored.ja4 AS key, stored.* EXCEPT (generation, ja4)
FROM whorl.agent_signals_history_rows AS stored FINAL
INNER JOIN
(
    SELECT toStartOfFiveMinutes(window_end) AS time, max(generation) AS newest
    FROM whorl.whole_generations WHERE history GROUP BY time
) AS marks ON stored.generation = marks.newest;

-- These two hold every request. Their `key` is a JA4 or a stand-in.
CREATE VIEW IF NOT EXISTS whorl.all_traffic_1m AS
SELECT ja4 AS key, * EXCEPT ja4 FROM whorl.traffic_1m
UNION ALL
SELECT ja4 AS key, * EXCEPT (ja4, written) FROM whorl.agent_traffic_1m_rows FINAL;

CREATE VIEW IF NOT EXISTS whorl.all_samples AS
SELECT ja4 AS key, * EXCEPT ja4 FROM whorl.samples
UNION ALL
SELECT
    ja4 AS key,
    * EXCEPT (ja4, slot, written),
    JSONExtract(ifNull(verdict, ''), 'score', 'Nullable(UInt8)') AS score,
    JSONExtract(ifNull(verdict, ''), 'action', 'Nullable(String)') AS action,
    JSONExtract(ifNull(verdict, ''), 'rule', 'Nullable(String)') AS rule
FROM whorl.agent_samples_rows FINAL;
