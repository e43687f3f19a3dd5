"""The bot score on access logs."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from statistics import mean

from . import replay
from .datasets import Dataset, Kind, Record
from .replay import BOT, BROWSER
from .table import Row, share
from .whorl import AUTOMATED, Whorl


def rows(datasets: list[Dataset], whorl: Whorl) -> list[Row]:
    found = []
    for log in (it for it in datasets if it.kind is Kind.LOG):
        found += measure(log.name, replay.scored(replay.labelled(log, whorl), whorl))
    return found


def measure(name: str, requests: list[Record]) -> list[Row]:
    """Each request has its `label` and its `verdict`."""
    flooding = replay.flood_addresses(requests)
    flood = [it for it in requests if replay.is_flood_post(it)]
    rest = [it for it in requests if it["ip"] not in flooding]
    bots = [it for it in rest if it["label"] == BOT]
    browsers = [it for it in rest if it["label"] == BROWSER]
    views = [it for it in browsers if it.get("method") == "GET" and it.get("status") == 200 and not _is_asset(it)]
    assets = sum(map(_is_asset, requests)) / len(requests)
    by_request = _shown(auc([_score(it) for it in bots], [_score(it) for it in browsers]))
    by_address = _shown(auc(_by_address(bots), _by_address(browsers)))
    found = [
        Row(name, f"crawlers against browsers, AUC by request ({assets:.0%} are for assets)", by_request),
        Row(name, "the same by address", by_address),
        Row(name, f"successful page views under a browser's agent, scored under {AUTOMATED}", _low(views)),
    ]
    if flooding:
        found.append(Row(name, f"POSTs to xmlrpc.php, scored under {AUTOMATED}", _low(flood)))
    return found


def auc(bots: list[float], people: list[float]) -> float | None:
    """The chance that a bot has a lower score than a person. A tie counts as half."""
    if not bots or not people:
        return None
    bots = sorted(bots)
    return sum(bisect_left(bots, score) + bisect_right(bots, score) for score in people) / 2 / len(bots) / len(people)


def _score(request: Record) -> float:
    return float(request["verdict"]["score"])


def _is_asset(request: Record) -> bool:
    return bool(request["verdict"]["features"].get("path_is_static"))


def _by_address(requests: list[Record]) -> list[float]:
    scores = defaultdict(list)
    for request in requests:
        scores[request["ip"]].append(_score(request))
    return [mean(of_one) for of_one in scores.values()]


def _low(requests: list[Record]) -> str:
    return share(sum(_score(it) < AUTOMATED for it in requests), len(requests))


def _shown(area: float | None) -> str:
    return "none to count" if area is None else f"{area:.3f}"
