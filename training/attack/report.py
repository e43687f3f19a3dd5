"""Measures a model, as the crate runs it, on generated families, on harmless real traffic and on a log."""

import gzip
import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote_to_bytes

import numpy as np
from evaluate.datasets import Dataset
from evaluate.injection import is_injection
from evaluate.requests import requests_of
from numpy.typing import NDArray

from attack.corpus import BENIGN, KINDS, Row
from attack.crate import Context, Crate, Value

FALSE_POSITIVE_RATE = 0.001
# The chance above which a score is 50 or less.
FLAGGED = 48.5 / 98
QUOTED = r'"((?:[^"\\]|\\.)*)'
COMBINED = re.compile(rf'[^"]*{QUOTED}" \S+ \S+ {QUOTED}" {QUOTED}')


def families(crate: Crate, model: Path, rows: list[Row]) -> None:
    chances = crate.rate(model, (Value(Context.INPUT, it.sent) for it in rows)).max(axis=1)
    kinds = np.array([it.kind for it in rows])
    names = np.array([it.family for it in rows])
    threshold = np.quantile(chances[kinds == BENIGN], 1 - FALSE_POSITIVE_RATE, method="higher")
    columns: dict[str, NDArray[np.bool_]] = {
        f"at {FALSE_POSITIVE_RATE:.1%}": chances > threshold,
        "score <= 50": chances > FLAGGED,
        # It decodes nothing itself, so it gets what a server would decode, and then the text before any encoding.
        "libinjection": np.array([is_injection(unquote_to_bytes(it.sent.replace(b"+", b" "))) for it in rows]),
        "unencoded": np.array([is_injection(it.text.encode()) for it in rows]),
    }
    groups = {name: names == name for name in dict.fromkeys(names)}
    groups |= {kind: kinds == kind for kind in (*KINDS, BENIGN)} | {"all attacks": kinds != BENIGN}
    groups["sqli, xss and rce"] = np.isin(kinds, KINDS[:3])
    groups["those amid padding"] = groups["sqli, xss and rce"] & np.array([it.is_buried for it in rows])
    print(f"{'share flagged':28}{'rows':>7}" + "".join(f"{title:>14}" for title in columns))
    for name, chosen in groups.items():
        print(f"{name:28}{chosen.sum():7}" + "".join(f"{it[chosen].mean():14.2%}" for it in columns.values()))
    print(f"{FALSE_POSITIVE_RATE:.1%} of the benign rows have a chance above {threshold:.3f}")


def harmless(crate: Crate, model: Path, datasets: list[Dataset]) -> None:
    for dataset in datasets:
        scores = np.array([attack["score"] for attack, _ in crate.inspect(model, requests_of(dataset))])
        shares = ", ".join(f"{(scores <= it).mean():.2%} score {it} or less" for it in (20, 50))
        print(f"{dataset.name:28}{len(scores):7}  {shares}")


def log(crate: Crate, model: Path, path: Path) -> None:
    """Prints each flagged request, since only reading it tells whether it is an attack."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    lines = content.decode(errors="replace").splitlines()
    requests = []
    for found in filter(None, map(COMBINED.match, lines)):
        target = re.sub(r"^\S+ | HTTP/\S+$", "", found[1])
        asked_for, _, query = target.partition("?")
        headers = [{"name": "referer", "value": found[2]}]
        requests.append({"path": asked_for, "query": query, "ua": found[3], "headers": headers})
    if not requests:
        raise SystemExit(f"error: no line of {path} is in the combined format")
    results = crate.inspect(model, requests)
    for request, (attack, _) in zip(requests, results, strict=True):
        if attack["score"] <= 50:
            print(attack, request)
    hits, look_ups = results[-1][1]
    print(f"{len(requests)} requests in {len(lines)} lines: {dict(Counter(it['class'] for it, _ in results))}")
    print(f"the cache had {hits} hits in {look_ups} look-ups")
