"""Access logs, scored as if every client had Chrome's agent and handshake, so that only behaviour is left."""

import ipaddress
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import groupby
from pathlib import Path

from .datasets import BadInput, Dataset, Record
from .whorl import Whorl

BOT = "declared_bot"
BROWSER = "browser_agent"
DISGUISE = {
    "ja4": "t13d1516h2_8daaf6152771_02713d6af862",
    "ua": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
}
BEHAVIOUR = ("ts", "ip", "method", "host", "path", "status", "referer")
HOUR_SECONDS = 3600
MIN_FLOOD_POSTS = 10


def labelled(log: Dataset, whorl: Whorl) -> list[Record]:
    """Its requests in their order, with times in seconds. One with no `label` gets that from its agent."""
    try:
        requests = sorted(({**it, "ts": _seconds(it["ts"])} for it in log.records), key=lambda it: it["ts"])
        for request in requests:
            ipaddress.ip_address(request["ip"])
    except (KeyError, TypeError, ValueError) as error:
        raise BadInput(f"{log.name}: each request needs a time and an address ({error!r})") from error
    agents = sorted({it["ua"] for it in requests if "label" not in it and it.get("ua") is not None})
    events = whorl.run("score", "--events", records=[{"ua": agent} for agent in agents]) if agents else []
    labels = {agent: _label(event["verdict"]) for agent, event in zip(agents, events, strict=True)}
    return [{"label": labels.get(it.get("ua")), **it} for it in requests]


def scored(requests: list[Record], whorl: Whorl, *flags: str | Path) -> list[Record]:
    """The requests, each with its `verdict` by a snapshot of its hour on the clock."""
    parts = [list(part) for _, part in groupby(requests, lambda it: it["ts"] // HOUR_SECONDS)]

    def score(part: list[Record]) -> list[Record]:
        events = [{**{name: it[name] for name in BEHAVIOUR if name in it}, **DISGUISE} for it in part]
        with tempfile.TemporaryDirectory() as folder:
            snapshot = Path(folder) / "snapshot"
            whorl.run("analyze", "-", "--snapshot", snapshot, "--format", "json", records=events)
            found = whorl.run("score", "--events", "--snapshot", snapshot, *whorl.score_flags, *flags, records=events)
        if len(found) != len(events):
            raise BadInput(f"whorl score took {len(found)} of {len(events)} requests; run it on the log to see why")
        return [{**request, "verdict": event["verdict"]} for request, event in zip(part, found, strict=True)]

    with ThreadPoolExecutor(2) as pool:
        return [request for part in pool.map(score, parts) for request in part]


def pressed(requests: list[Record]) -> list[Record]:
    """The whole log within one hour, so that its clients seem busier."""
    first = requests[0]["ts"]
    scale = (HOUR_SECONDS - 1) / max(requests[-1]["ts"] - first, HOUR_SECONDS)
    return [{**it, "ts": first - first % HOUR_SECONDS + int((it["ts"] - first) * scale)} for it in requests]


def is_flood_post(request: Record) -> bool:
    return request.get("method") == "POST" and request.get("path", "").endswith("/xmlrpc.php")


def flood_addresses(requests: list[Record]) -> set[str]:
    posts = Counter(it["ip"] for it in requests if is_flood_post(it))
    return {address for address, count in posts.items() if count >= MIN_FLOOD_POSTS}


def _seconds(time: str | float) -> float:
    return datetime.fromisoformat(time).timestamp() if isinstance(time, str) else float(time)


def _label(verdict: Record) -> str | None:
    family = verdict["features"]["agent_family"]
    if family.startswith("browser"):
        return BROWSER
    return BOT if family in ("crawler", "tool", "none") else None
