"""People's apps and browsers, which no heuristic should call automated."""

from .datasets import BadInput, Dataset, Kind, Record
from .table import Row, share
from .whorl import AUTOMATED, Whorl

CERTAIN = 1
REQUEST_FIELDS = ("ua", "ja4", "grease", "http2", "headers")

_WINDOWS = "Mozilla/5.0 (Windows NT 6.1"
_CHROME = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}.0.0.0 Safari/537.36"
AGENTS = {
    "chrome": f"{_WINDOWS}) {_CHROME}",
    "edge": "Mozilla/5.0 (Windows NT 10.0) " + _CHROME + " Edge/{version}.0",
    "firefox": _WINDOWS + "; rv:{version}.0) Gecko/20100101 Firefox/{version}.0",
    "ie": _WINDOWS + "; Trident/7.0; rv:{version}.0) like Gecko",
    "safari": "Mozilla/5.0 (Macintosh) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/{version} Safari/605.1.15",
}
"""For a handshake that comes with a `browser` and a `version`, and no agent."""


def rows(datasets: list[Dataset], whorl: Whorl) -> list[Row]:
    found = []
    for dataset in datasets:
        if dataset.kind not in (Kind.AGENTS, Kind.HANDSHAKES):
            continue
        requests = [_request(dataset, record) for record in dataset.records]
        scores = [verdict["score"] for verdict in whorl.score(requests) if verdict["score"] is not None]
        if dataset.kind is Kind.AGENTS:
            found.append(Row(dataset.name, 'scored 1, "certain"', share(scores.count(CERTAIN), len(scores))))
        found.append(
            Row(dataset.name, "scored under 30", share(sum(score < AUTOMATED for score in scores), len(scores)))
        )
    return found


def _request(dataset: Dataset, record: Record) -> Record:
    request = {field: record[field] for field in REQUEST_FIELDS if record.get(field) is not None}
    if "ua" in request or "headers" in request:
        return request
    agent = AGENTS.get(str(record.get("browser")).lower())
    if agent is None or "version" not in record:
        # With no claim to check, it would pass whatever its handshake.
        browsers = ", ".join(AGENTS)
        raise BadInput(f"{dataset.name}: a record has no `ua`, nor a `version` and a `browser` among {browsers}")
    return request | {"ua": agent.format(version=record["version"])}
