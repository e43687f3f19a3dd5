"""Fits a bot model on scored requests, and compares it with the live one on those that it has not seen."""

import argparse
import sys
from collections import Counter
from pathlib import Path

import fitting
from catboost import CatBoostClassifier
from evaluate.datasets import BadInput
from evaluate.logs import auc
from evaluate.whorl import AUTOMATED
from hub import Hub
from samples import SOLVED, UNFLAGGED, Corrections, Sample, from_clickhouse, from_file, labelled

# The heuristics read the agent and the handshake. With features made from those, a model would learn its labels' rules
# and nothing about behaviour.
LABEL_INPUTS = ("agent_", "tls_")
PASS_FEATURES = ("has_pass", "pass_")
HELD_OUT = 0.2
MIN_OF_EACH = 50
MIN_SITES = 5
BUSY = 100
THRESHOLDS = (5, 10, 20, 30, 50)


def split(samples: list[Sample], seed: int) -> tuple[list[Sample], dict[str, list[Sample]]]:
    """Requests of one client and one minute are much alike, so a random split would flatter the model."""
    later = sorted(it.time for it in samples)[int(len(samples) * (1 - HELD_OUT))]
    has_sites = len({it.site for it in samples}) >= MIN_SITES
    training: list[Sample] = []
    held_out: dict[str, list[Sample]] = {"other sites": [], "other clients": [], "later requests": []}
    for it in samples:
        if has_sites and fitting.is_among(HELD_OUT, it.site, seed):
            held_out["other sites"].append(it)
        elif fitting.is_among(HELD_OUT, it.client, seed):
            held_out["other clients"].append(it)
        else:
            (held_out["later requests"] if it.time >= later else training).append(it)
    return training, {title: part for title, part in held_out.items() if part}


def compare(title: str, samples: list[Sample], models: dict[str, CatBoostClassifier]) -> None:
    count = sum(it.is_bot for it in samples)
    print(f"\n{title}: {count} bots, {len(samples) - count} people")
    print("  model  AUC    score under  precision  recall  people hit")
    for name, model in models.items():
        scores = list(zip(samples, fitting.scores(model, [it.features for it in samples]), strict=True))
        bots = [float(score) for it, score in scores if it.is_bot]
        people = [float(score) for it, score in scores if not it.is_bot]
        area = auc(bots, people)
        head = f"{name:<5}  {'-' if area is None else f'{area:.3f}':<5}"
        for threshold in THRESHOLDS:
            found = sum(score < threshold for score in bots)
            wronged = sum(score < threshold for score in people)
            shares = (found, found + wronged), (found, len(bots)), (wronged, len(people))
            precision, recall, hit = (f"{part / whole:.1%}" if whole else "-" for part, whole in shares)
            print(f"  {head}  {threshold:>11}  {precision:>9}  {recall:>6}  {hit:>10}")
            head = " " * len(head)


def train(samples: list[Sample], live: bytes, seed: int, trees: int) -> CatBoostClassifier:
    sources = Counter(it.label_source for it in samples)
    for source, count in sources.most_common():
        print(f"labelled by {source}: {count}")
    if not samples:
        raise BadInput("there are no samples with a label\n  help: send the hub some traffic first, or give a FILE")
    training, held_out = split(samples, seed)
    bots = sum(it.is_bot for it in training)
    if min(bots, len(training) - bots) < MIN_OF_EACH:
        found = f"{bots} bots and {len(training) - bots} people are left to train on"
        raise BadInput(f"{found}, and {MIN_OF_EACH} of each are needed\n  help: give more traffic, or another --seed")
    left_out = LABEL_INPUTS + (PASS_FEATURES if SOLVED in sources else ())
    names = sorted({name for it in training for name in it.features if not name.startswith(left_out)})
    model = fitting.fit(training, names, trees, seed)
    live_model = fitting.load(live)
    for title, part in held_out.items():
        compare(title, part, {"new": model, "live": live_model})
    warn_of_doubtful(samples, live_model)
    return model


def warn_of_doubtful(samples: list[Sample], live: CatBoostClassifier) -> None:
    """A flood under a browser's agent is presumed to be people, and the new model learns that it is."""
    presumed = [it for it in samples if it.label_source == UNFLAGGED and float(it.features.get("ip_reqs", 0)) >= BUSY]
    scores = fitting.scores(live, [it.features for it in presumed]) if presumed else []
    doubtful = Counter(it.client for it, score in zip(presumed, scores, strict=True) if score < AUTOMATED)
    for client, count in doubtful.most_common(5):
        warning = f"{count} samples from {client} count as people, but the live model finds them automated"
        print(f"warning: {warning}", file=sys.stderr)
    if doubtful:
        print("  help: if they are bots, correct them on the dashboard or in --corrections", file=sys.stderr)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/train", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="output of `whorl score --events`")
    parser.add_argument("--hub", type=Hub, metavar="URL", help="read its corrections, and by default its last hour")
    parser.add_argument("--shadow", action="store_true", help="have the hub's edges run the model as a shadow")
    parser.add_argument("--clickhouse", metavar="URL", help="read whorl.samples")
    parser.add_argument("--days", type=int, default=7, help="of ClickHouse's newest samples (default: 7)")
    parser.add_argument("--limit", type=int, default=500_000, help="on the samples that are fetched (default: 500000)")
    parser.add_argument("--corrections", type=Path, metavar="FILE", help="lines such as `human 192.0.2.1`")
    parser.add_argument("--out", type=Path, default=Path("model.cbm"), metavar="FILE", help="(default: model.cbm)")
    parser.add_argument("--trees", type=int, default=200, help="(default: 200)")
    parser.add_argument("--seed", type=int, default=1, help="(default: 1)")
    args = parser.parse_args()
    if not args.files and not args.clickhouse and not args.hub:
        parser.error("give a FILE, --hub or --clickhouse")
    if args.shadow and not args.hub:
        parser.error("--shadow needs --hub")
    return args


def run(args: argparse.Namespace) -> None:
    hub: Hub | None = args.hub
    corrections = Corrections(args.corrections, hub.corrections() if hub else [])
    samples = [it for path in args.files for it in labelled(str(path), from_file(path), corrections)]
    if args.clickhouse:
        samples += labelled("ClickHouse", from_clickhouse(args.clickhouse, args.days, args.limit), corrections)
    elif hub and not args.files:
        samples += labelled("the hub", hub.samples(args.limit), corrections)
    for subject in sorted(corrections.unused):
        print(f"warning: no sample fits the correction for {subject!r}", file=sys.stderr)
    live = (hub.live_model() if hub else None) or fitting.STARTER.read_bytes()
    fitting.save(train(samples, live, args.seed, args.trees), args.out)
    if hub and args.shadow:
        hub.run_as_shadow(args.out.read_bytes())
        print(f"\nwrote {args.out}, and the edges now run it as a shadow. The dashboard's Verdicts can make it live")
    else:
        print(f"\nwrote {args.out}; try it as a shadow first, with `whorl model push` or --shadow-model")


if __name__ == "__main__":
    try:
        run(parse_arguments())
    except UnicodeError as error:
        sys.exit(f"error: an input is not UTF-8: {error}")
    except (BadInput, OSError) as error:
        sys.exit(f"error: {error}")
