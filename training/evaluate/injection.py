"""libinjection as a peer. It rates one decoded string, so it is given the values that a firewall would give it."""

import json
from collections.abc import Iterator
from functools import cache
from urllib.parse import unquote_plus

from .datasets import BadInput, Record

HEADERS = ("referer", "user-agent")


def flags(request: Record) -> bool:
    return any(is_injection(it.encode(errors="replace")) for it in _values(request) if it)


@cache
def is_injection(value: bytes) -> bool:
    """Whether either of its two detectors fires."""
    try:
        import libinjection
    except ImportError as error:
        raise BadInput("libinjection is not installed; run: scripts/install-tools python") from error
    text = value.decode(errors="replace")
    return bool(libinjection.is_sql_injection(text)["is_sqli"] or libinjection.is_xss(text)["is_xss"])


def _values(request: Record) -> Iterator[str]:
    yield unquote_plus(request["path"])
    yield from _pairs(request.get("query", ""), "&")
    for header in request["headers"]:
        if header["name"].lower() == "cookie":
            yield from _pairs(header["value"], ";")
        elif header["name"].lower() in HEADERS:
            yield unquote_plus(header["value"])
    body = request.get("body", "")
    try:
        yield from _strings(json.loads(body))
    except (ValueError, RecursionError):
        yield from _pairs(body, "&")


def _pairs(text: str, separator: str) -> Iterator[str]:
    for pair in text.split(separator):
        yield from map(unquote_plus, pair.strip().split("=", 1))


def _strings(item: object) -> Iterator[str]:
    if isinstance(item, str):
        yield item
    elif isinstance(item, dict):
        yield from _strings([*item, *item.values()])
    elif isinstance(item, list):
        for inner in item:
            yield from _strings(inner)
