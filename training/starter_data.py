"""What the starter model learns from: real logs, the arena's programs and simulated sites."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from evaluate import replay
from evaluate.datasets import Dataset, Record
from evaluate.whorl import Whorl

SIMULATED_SITES = 12
SIMULATED_SCRAPER = "203.0.113."
OF_EDGES = {"has_pass", "group_follow_ratio"}
OF_REFERERS = {"referer", "ip_referer_ratio", "ip_same_site_ratio", "network_same_site_ratio"}
OF_TIMING = {"ip_minutes", "ip_seconds_per_minute"}
OF_ASSETS = {"ip_pages", "ip_assets_per_page"}


@dataclass(frozen=True)
class View:
    """One site's requests, scored in one way. Each has its `ip`, `verdict` and `label`."""

    source: str
    site: str
    requests: list[Record]


def of_log(log: Dataset, whorl: Whorl, mmdb: Path | None) -> Iterator[View]:
    """Other sites have their assets elsewhere, log no `Referer`, or have busier clients. Each gives a view."""
    requests = replay.labelled(log, whorl)

    def view(kept: list[Record], *flags: str | Path) -> View:
        return View("logs", log.name, replay.scored(kept, whorl, *flags))

    as_it_is = view(requests)
    yield as_it_is
    yield view(replay.pressed(requests))
    yield view([{**it, "referer": None} for it in requests])
    pages = [it for it in as_it_is.requests if not it["verdict"]["features"].get("path_is_static")]
    yield view(pages)
    if mmdb:
        yield view(requests, "--mmdb", mmdb)


def of_arena(folder: Path) -> Iterator[View]:
    for path in sorted(folder.glob("*/samples.jsonl")):
        site = path.parent.name.partition("-")[0]
        events = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
        labels = {"bot": replay.BOT, "human": replay.BROWSER}
        view = View("arena", site, [{**it, "label": labels[it["label"]]} for it in events])
        yield from (view, _without(view, OF_EDGES), _without(view, OF_EDGES | OF_REFERERS))


def simulated(generator: Path, whorl: Whorl) -> Iterator[View]:
    """They have what small real logs lack: offices behind one address, and clients with thousands of requests."""
    for site in map(str, range(SIMULATED_SITES)):
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder) / "log"
            snapshot = Path(folder) / "snapshot"
            log.write_bytes(subprocess.run([generator, site], capture_output=True, check=True).stdout)
            whorl.run("analyze", log, "--snapshot", snapshot, "--format", "json", records=[])
            events = whorl.run("score", log, "--snapshot", snapshot, "--events", records=[])
        kept = events[:: 1 + len(events) // 6000]
        requests = [{**it, "label": _simulated_label(it)} for it in kept if "ip" in it]
        view = View("simulation", site, requests)
        yield view
        if int(site) % 4 == 0:
            # An app is scored so.
            yield _without(view, OF_REFERERS | OF_ASSETS)
        if int(site) % 2 == 0:
            # An older hub's snapshot has no habits.
            yield _without(view, OF_REFERERS | OF_ASSETS | OF_TIMING)


def _without(view: View, names: set[str]) -> View:
    def blanked(request: Record) -> Record:
        features = {name: value for name, value in request["verdict"]["features"].items() if name not in names}
        return {**request, "verdict": {"features": features}}

    return replace(view, requests=[blanked(it) for it in view.requests])


def _simulated_label(event: Record) -> str | None:
    if event["verdict"]["detections"] or event["ip"].startswith(SIMULATED_SCRAPER):
        return replay.BOT
    return replay.BROWSER if event["verdict"]["features"]["agent_family"].startswith("browser") else None
