"""Fits a bot model on scored requests, and says how well it does on those that it has not seen."""

import argparse
import math
import sys
import zlib
from collections import Counter
from pathlib import Path

from catboost import CatBoostClassifier, Pool
from samples import BadInput, Corrections, Sample, from_clickhouse, from_file, labelled

# The heuristics read the agent and the handshake. With features made from those, a model would learn its labels' rules
# and nothing about behaviour.
LABEL_INPUTS = ("agent_", "tls_")
HELD_OUT = 0.2
MIN_OF_EACH = 50
THRESHOLDS = (5, 10, 20, 30, 50)


def pool(samples: list[Sample], names: list[str], categorical: list[str]) -> Pool:
    rows = [[it.features.get(name, "" if name in categorical else math.nan) for name in names] for it in samples]
    labels = [int(it.is_bot) for it in samples]
    weights = [it.weight for it in samples]
    return Pool(rows, labels, weight=weights, feature_names=names, cat_features=categorical)


def split(samples: list[Sample], seed: int) -> tuple[list[Sample], dict[str, list[Sample]]]:
    """Requests of one fingerprint and one minute are much alike, so a random split would flatter the model."""
    later = sorted(it.time for it in samples)[int(len(samples) * (1 - HELD_OUT))]
    training: list[Sample] = []
    held_out: dict[str, list[Sample]] = {"later requests": [], "other fingerprints": []}
    for it in samples:
        if zlib.crc32(it.ja4.encode(), seed) % 100 < 100 * HELD_OUT:
            held_out["other fingerprints"].append(it)
        else:
            (held_out["later requests"] if it.time >= later else training).append(it)
    return training, held_out


def report(title: str, samples: list[Sample], bot_chances: list[float]) -> None:
    """By the scorer's own scale, before it lifts the scores of clients that it has seen little of."""
    scores = [2 + round(97 * (1 - chance)) for chance in bot_chances]
    bots = sum(it.is_bot for it in samples)
    print(f"\n{title}: {bots} bots, {len(samples) - bots} people\n  score under  precision  recall  people hit")
    for threshold in THRESHOLDS:
        hit = [it.is_bot for it, score in zip(samples, scores, strict=True) if score < threshold]
        shares = (sum(hit), len(hit)), (sum(hit), bots), (len(hit) - sum(hit), len(samples) - bots)
        precision, recall, people = (f"{part / whole:.1%}" if whole else "-" for part, whole in shares)
        print(f"  {threshold:>11}  {precision:>9}  {recall:>6}  {people:>10}")


def fit(samples: list[Sample], out: Path, seed: int, trees: int) -> None:
    for source, count in Counter(it.label_source for it in samples).most_common():
        print(f"labelled by {source}: {count}")
    training, held_out = split(samples, seed) if samples else ([], {})
    bots = sum(it.is_bot for it in training)
    if min(bots, len(training) - bots) < MIN_OF_EACH:
        found = f"{bots} bots and {len(training) - bots} people are left to train on"
        raise BadInput(f"{found}, and {MIN_OF_EACH} of each are needed\n  help: give more traffic, or another --seed")
    values = {name: value for it in training for name, value in it.features.items()}
    names = sorted(name for name in values if not name.startswith(LABEL_INPUTS))
    categorical = [name for name in names if isinstance(values[name], str)]
    model = CatBoostClassifier(
        iterations=trees, depth=5, learning_rate=0.1, one_hot_max_size=16, random_seed=seed, allow_writing_files=False
    )
    model.fit(pool(training, names, categorical), verbose=False)
    for title, part in held_out.items():
        report(title, part, list(model.predict_proba(pool(part, names, categorical))[:, 1]) if part else [])

    # Without its times and ids, the same input gives the same file.
    metadata = model.get_metadata()
    for key in list(metadata.keys()):
        del metadata[key]
    # A scorer may be watching `out`, and must never see half of it.
    unfinished = out.with_name(f".{out.name}.unfinished")
    unfinished.touch()
    model.save_model(str(unfinished))
    unfinished.replace(out)
    print(f"\nwrote {out}; try it as a shadow first, with `whorl model push` or --shadow-model")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/train", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="output of `whorl score --events`")
    parser.add_argument("--clickhouse", metavar="URL", help="read whorl.samples")
    parser.add_argument("--days", type=int, default=7, help="of ClickHouse's newest samples (default: 7)")
    parser.add_argument("--limit", type=int, default=500_000, help="on ClickHouse's samples (default: 500000)")
    parser.add_argument("--corrections", type=Path, metavar="FILE", help="lines such as `human 192.0.2.1`")
    parser.add_argument("--hub", metavar="URL", help="read the corrections that were made on its dashboard")
    parser.add_argument("--out", type=Path, default=Path("model.cbm"), metavar="FILE", help="(default: model.cbm)")
    parser.add_argument("--trees", type=int, default=200, help="(default: 200)")
    parser.add_argument("--seed", type=int, default=1, help="(default: 1)")
    args = parser.parse_args()
    if not args.files and not args.clickhouse:
        parser.error("give a FILE or --clickhouse")
    try:
        corrections = Corrections(args.corrections, args.hub)
        samples = [it for path in args.files for it in labelled(str(path), from_file(path), corrections)]
        if args.clickhouse:
            samples += labelled("ClickHouse", from_clickhouse(args.clickhouse, args.days, args.limit), corrections)
        for subject in sorted(corrections.unused):
            print(f"warning: no sample fits the correction for {subject!r}", file=sys.stderr)
        fit(samples, args.out, args.seed, args.trees)
    except UnicodeError as error:
        sys.exit(f"error: an input is not UTF-8: {error}")
    except (BadInput, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
