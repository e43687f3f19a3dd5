"""The requests that carry a dataset's records, as `whorl score` reads them."""

import json
from urllib.parse import urlencode

from .datasets import BadInput, Dataset, Kind, Record

HOST = "www.example.com"
AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
TEXT_FIELDS = ("method", "host", "path", "query", "ua", "body", "value")


def requests_of(dataset: Dataset) -> list[Record]:
    """Typed text goes by turns in a query, in a form and in JSON."""
    made = []
    for index, record in enumerate(dataset.records):
        try:
            made.append(_request(dataset.kind, {name: it for name, it in record.items() if it is not None}, index))
        except (KeyError, TypeError, UnicodeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise BadInput(f"{dataset.name}: record {index + 1} cannot be sent: {cause}") from error
    return made


def _request(kind: Kind, record: Record, index: int) -> Record:
    for name in TEXT_FIELDS:
        if not isinstance(record.get(name, ""), str):
            raise TypeError(f"its `{name}` is not a string")
    if kind == Kind.PAGE_LOADS:
        headers = record.get("headers", [])
        pairs = headers.items() if isinstance(headers, dict) else [(it["name"], it["value"]) for it in headers]
        return {"method": "GET", **record, "path": record["path"], "headers": _headers(*pairs)}
    if kind == Kind.AGENTS:
        return _get("", record["ua"])
    if kind == Kind.BODIES:
        return _post("application/json", record["body"])
    fields = {"text": record["value"]}
    if index % 3 == 0:
        return _get(urlencode(fields))
    if index % 3 == 1:
        return _post("application/x-www-form-urlencoded", urlencode(fields))
    return _post("application/json", json.dumps(fields))


def _get(query: str, agent: str = AGENT) -> Record:
    headers = _headers(("Host", HOST), ("User-Agent", agent), ("Accept", "*/*"))
    return {"method": "GET", "host": HOST, "path": "/", "query": query, "ua": agent, "headers": headers}


def _post(media_type: str, body: str) -> Record:
    request = _get("")
    more = _headers(("Content-Type", media_type), ("Content-Length", str(len(body.encode()))))
    return {**request, "method": "POST", "headers": request["headers"] + more, "body": body}


def _headers(*pairs: tuple[str, str]) -> list[Record]:
    return [{"name": name, "value": value} for name, value in pairs]
