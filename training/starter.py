"""Makes the starter model, and measures it on the sites and clients that it has not seen."""

import argparse
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import fitting
import starter_data
from evaluate import datasets, logs, replay, table
from evaluate.datasets import BadInput, Dataset, Kind, Record
from evaluate.whorl import Whorl
from fitting import Example
from starter_data import View

FEATURES = [
    *("path_is_static", "path_is_for_programs", "method", "referer", "has_pass", "group_follow_ratio"),
    *("ip_reqs", "ip_pages", "ip_assets_per_page", "ip_referer_ratio", "ip_same_site_ratio", "ip_paths_per_req"),
    *("ip_cache_ratio", "ip_post_ratio", "ip_error_ratio", "ip_minutes", "ip_seconds_per_minute"),
    *("network_same_site_ratio", "network_is_hosting"),
]
"""None is of a fingerprint: in the logs, all clients have the same one."""
TREES = 120
HELD_OUT_CLIENTS = 0.3
HELD_OUT_ARENA_SITE = "wiki"
SHARES = {"logs": 0.5, "arena": 0.25, "simulation": 0.25}
"""Of all the weight."""
DAMPING = 0.3
"""A client's n requests weigh n to the power of 1 less this."""
OFFICE_WEIGHT = 5
"""People behind a busy address are the ones whom a wrong score can block."""
PROBE = re.compile(
    r"/\.(env|git|aws|vscode|DS_Store)|phpunit|wp-login|xmlrpc|wlwmanifest|/cgi-bin/|boaform|/actuator|/admin|getuser"
    r"|\.asp|/config|phpmyadmin|/wp-admin|/owa",
    re.IGNORECASE,
)


def is_held_out(view: View, request: Record) -> bool:
    if view.source == "logs":
        return fitting.is_among(HELD_OUT_CLIENTS, request["ip"].rpartition(".")[0] or request["ip"])
    return view.site == HELD_OUT_ARENA_SITE


def usable(view: View) -> list[Record]:
    """A scanner or a flood under a browser's agent is no person. Only its behaviour says that it is a bot, and
    behaviour must not make labels. So it is left out."""
    probing = {it["ip"] for it in view.requests if view.source == "logs" and PROBE.search(it.get("path", ""))}
    known = (it for it in view.requests if it["label"] == replay.BOT or it["label"] and it["ip"] not in probing)
    return [it for it in known if not is_held_out(view, it)]


def weighted(view: View, views_of_site: int) -> Iterator[Example]:
    """Bots and people weigh the same, and a site weighs as the root of its size."""
    requests = usable(view)
    of_client = Counter(it["ip"] for it in requests)
    weights = [of_client[it["ip"]] ** -DAMPING for it in requests]
    of_label: dict[str, float] = dict.fromkeys((replay.BOT, replay.BROWSER), 0.0)
    for request, weight in zip(requests, weights, strict=True):
        of_label[request["label"]] += weight
    of_view = sum(weights) ** 0.5 / views_of_site
    for request, weight in zip(requests, weights, strict=True):
        features = request["verdict"]["features"]
        is_bot = request["label"] == replay.BOT
        is_busy = features.get("ip_reqs", 0) >= 100
        emphasis = OFFICE_WEIGHT if view.source == "simulation" and is_busy and not is_bot else 1
        yield Example(features, is_bot, emphasis * of_view * weight / of_label[request["label"]])


def fit(views: list[View], out: Path) -> None:
    of_site = Counter((view.source, view.site) for view in views)
    count = sum(len(view.requests) for view in views)
    examples = []
    for source, share in SHARES.items():
        part = [it for view in views if view.source == source for it in weighted(view, of_site[source, view.site])]
        total = sum(it.weight for it in part)
        examples += [Example(it.features, it.is_bot, it.weight / total * share * count) for it in part]
    fitting.save(fitting.fit(examples, FEATURES, TREES, seed=1), out)


def held_out_rows(log: Dataset, views: list[View], whorl: Whorl, final: Path) -> Iterator[table.Row]:
    view = next(it for it in views if it.site == log.name)
    with tempfile.TemporaryDirectory() as folder:
        without_site = Path(folder) / "model.cbm"
        fit([it for it in views if it.site != log.name], without_site)
        for title, model in (("site and clients held out", without_site), ("clients held out", final)):
            scored = replay.scored(view.requests, whorl, "--model", model)
            flooding = replay.flood_addresses(scored)
            kept = [it for it in scored if is_held_out(view, it) or it["ip"] in flooding or replay.is_flood_post(it)]
            yield from logs.measure(f"{log.name}, {title}", kept)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/train-starter", description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, metavar="PATH", help="logs, as scripts/evaluate takes them")
    parser.add_argument("--arena", type=Path, required=True, metavar="DIR", help="what the arena's `scores` kept")
    parser.add_argument("--mmdb", type=Path, metavar="FILE", help="a database of networks")
    parser.add_argument("--out", type=Path, default=fitting.STARTER, metavar="FILE")
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    whorl = Whorl(args.programs / "whorl")
    real = [it for it in datasets.in_paths(args.data, whorl.events_in) if it.kind is Kind.LOG]
    views = [view for log in real for view in starter_data.of_log(log, whorl, args.mmdb)]
    views += starter_data.of_arena(args.arena)
    views += starter_data.simulated(args.programs / "examples/site", whorl)
    fit(views, args.out)
    print(table.markdown([row for log in real for row in held_out_rows(log, views, whorl, args.out)]))


if __name__ == "__main__":
    try:
        main()
    except (BadInput, OSError) as error:
        sys.exit(f"error: {error}")
