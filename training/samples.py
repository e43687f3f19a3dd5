"""Scored requests, from ClickHouse, a hub or files, and their labels."""

import gzip
import ipaddress
import json
import os
import re
import urllib.error
import urllib.request
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from evaluate.datasets import BadInput
from fitting import Example, network_of

# A browser that no heuristic flagged is only probably a person; a person's own word outweighs both.
PRESUMED = 0.5
DETECTED = 1.0
CORRECTED = 5.0

OF_APPS_TOO = {8, 9}
"""The detections that people's apps often set off."""

SOLVED = "solved challenge"
UNFLAGGED = "unflagged browser"


@dataclass(frozen=True)
class Sample(Example):
    label_source: str
    time: datetime
    site: str
    client: str


class Corrections:
    """Lines of `bot` or `human`, and a request id, a JA4, an address or a network."""

    def __init__(self, path: Path | None, from_hub: list[tuple[str, bool]]) -> None:
        self.by_text: dict[str, bool] = {}
        self.by_network: list[tuple[ipaddress.IPv4Network | ipaddress.IPv6Network, bool]] = []
        for number, line in enumerate(path.read_text("utf-8-sig").splitlines() if path else [], 1):
            words = re.findall(r"[^\s,;\"]+", line.split("#")[0])
            labels = [word.lower() for word in words if word.lower() in ("bot", "human")]
            if not words:
                continue
            if len(words) != 2 or len(labels) != 1:
                raise BadInput(f"{path}: line {number}: expected bot or human, and a request id, JA4 or address")
            self.add(next(word for word in words if word.lower() != labels[0]), labels[0] == "bot")
        for subject, is_bot in from_hub:
            self.add(subject, is_bot)
        self.by_network.sort(key=lambda entry: -entry[0].prefixlen)
        self.unused = {*self.by_text, *(str(network) for network, _ in self.by_network)}

    def add(self, subject: str, is_bot: bool) -> None:
        try:
            self.by_network.append((ipaddress.ip_network(subject, strict=False), is_bot))
        except ValueError:
            self.by_text.setdefault(subject, is_bot)

    def is_bot(self, request_id: str | None, ip: str | None, ja4: str) -> bool | None:
        """The narrowest correction wins."""
        address = ipaddress.ip_address(ip) if ip and self.by_network else None
        in_networks = [(str(network), is_bot) for network, is_bot in self.by_network if address and address in network]
        by_id, by_ja4 = ([(key, self.by_text[key])] if key in self.by_text else [] for key in (request_id or "", ja4))
        found = by_id + in_networks + by_ja4
        self.unused.difference_update(subject for subject, _ in found)
        return found[0][1] if found else None


def from_file(path: Path) -> Iterator[str]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
        yield from lines


def from_clickhouse(url: str, days: int, limit: int) -> Iterator[str]:
    query = f"""
        SELECT formatDateTime(samples.ts, '%FT%TZ') AS ts, key AS ja4, ip, host, request_id, verdict
        FROM whorl.all_samples AS samples
        WHERE verdict LIKE '%"features"%' AND minute > (SELECT max(minute) FROM whorl.all_samples) - INTERVAL {days} DAY
        ORDER BY cityHash64(toString((samples.ts, ja4, ip, path))) LIMIT {limit} FORMAT JSONEachRow"""
    login = {"X-ClickHouse-User": "WHORL_CLICKHOUSE_USER", "X-ClickHouse-Key": "WHORL_CLICKHOUSE_PASSWORD"}
    headers = {header: os.environ[variable] for header, variable in login.items() if variable in os.environ}
    if "@" in url:
        raise BadInput("give ClickHouse's credentials as WHORL_CLICKHOUSE_USER and WHORL_CLICKHOUSE_PASSWORD")
    try:
        with urllib.request.urlopen(urllib.request.Request(url, query.encode(), headers), timeout=600) as answer:
            yield from (line.decode() for line in answer)
    except urllib.error.HTTPError as error:
        raise BadInput(f"ClickHouse: {error.read().decode(errors='replace')[:300]}") from error


def labelled(name: str, lines: Iterable[str], corrections: Corrections) -> Iterator[Sample]:
    """The model's own scores are never read: it would learn to agree with itself."""
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            event = json.loads(line)
            verdict = json.loads(event["verdict"]) if isinstance(event["verdict"], str) else event["verdict"]
            time = datetime.fromisoformat(event["ts"])
            ja4 = event.get("ja4") or f"the agent {event.get('ua')}"
            features = verdict["features"]
            client = network_of(event["ip"]) if event.get("ip") else ja4
            corrected = corrections.is_bot(event.get("request_id"), event.get("ip"), ja4)
        except (ValueError, KeyError, TypeError) as error:
            cause = f"{name}: line {number} is no event with a time and a verdict ({error!r})"
            raise BadInput(f"{cause}\n  help: `whorl score --events` writes them") from error
        if corrected is not None:
            label = (corrected, "correction", CORRECTED)
        elif verdict.get("verified_bot"):
            label = (True, "verified bot", DETECTED)
        elif verdict.get("solved_challenge"):
            label = (False, SOLVED, DETECTED)
        elif set(verdict.get("detections", [])) - OF_APPS_TOO:
            label = (True, "heuristic", DETECTED)
        elif str(features.get("agent_family")).startswith("browser"):
            label = (False, UNFLAGGED, PRESUMED)
        else:
            continue
        is_bot, source, weight = label
        yield Sample(features, is_bot, weight, source, time, event.get("host") or "", client)
