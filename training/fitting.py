"""Fitting, running and saving a bot model."""

import ipaddress
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from catboost import CatBoostClassifier, Pool

Features = dict[str, float | str]

STARTER = Path(__file__).parent.parent / "edge/scorer/data/starter.cbm"
BOT_LIKE = (
    *("path_is_for_programs", "ip_pages", "ip_repeats", "ip_minutes", "ip_post_ratio", "ip_error_ratio"),
    "network_is_hosting",
)
HUMAN_LIKE = (
    *("path_is_static", "ip_assets_per_page", "ip_referer_ratio", "ip_same_site_ratio", "ip_reqs_per_second"),
    *("ip_unevenness", "network_assets_per_page", "network_same_site_ratio", "has_pass"),
)
"""More of these can only move a score one way. That keeps a model from learning the quirks of one site's bots."""


@dataclass(frozen=True)
class Example:
    features: Features
    is_bot: bool
    weight: float


def is_among(share: float, key: str, seed: int = 0) -> bool:
    """True for about that share of all keys."""
    return zlib.crc32(key.encode(), seed) % 10 < 10 * share


def network_of(ip: str) -> str:
    """Neighbours share their network's features, so they count as one client when data is split."""
    prefix = 24 if ipaddress.ip_address(ip).version == 4 else 48
    return str(ipaddress.ip_network((ip, prefix), strict=False))


def fit(examples: Sequence[Example], names: list[str], trees: int, seed: int) -> CatBoostClassifier:
    categorical = [name for name in names if any(isinstance(it.features.get(name), str) for it in examples)]
    directions = {**dict.fromkeys(BOT_LIKE, 1), **dict.fromkeys(HUMAN_LIKE, -1)}
    model = CatBoostClassifier(
        iterations=trees,
        depth=4,
        learning_rate=0.1,
        l2_leaf_reg=100,
        border_count=32,
        one_hot_max_size=16,
        monotone_constraints={name: sign for name, sign in directions.items() if name in names} or None,
        random_seed=seed,
        allow_writing_files=False,
    )
    pool = _pool([it.features for it in examples], names, categorical, [int(it.is_bot) for it in examples])
    pool.set_weight([it.weight for it in examples])
    return model.fit(pool, verbose=False)


def load(file: bytes) -> CatBoostClassifier:
    return CatBoostClassifier().load_model(blob=file)


def scores(model: CatBoostClassifier, requests: list[Features]) -> list[int]:
    """By the scorer's own scale, before it weighs how much it has seen of each client."""
    names = list(model.feature_names_)
    categorical = [names[index] for index in model.get_cat_feature_indices()]
    chances = model.predict_proba(_pool(requests, names, categorical))[:, 1]
    return [2 + round(97 * (1 - chance)) for chance in chances]


def save(model: CatBoostClassifier, out: Path) -> None:
    # Without its times and ids, the same input gives the same file.
    metadata = model.get_metadata()
    for key in list(metadata.keys()):
        del metadata[key]
    # A scorer may be watching `out`, and must never see half of it.
    unfinished = out.with_name(f".{out.name}.unfinished")
    unfinished.touch()
    model.save_model(str(unfinished))
    unfinished.replace(out)


def _pool(requests: list[Features], names: list[str], categorical: list[str], labels: list[int] | None = None) -> Pool:
    rows = [[it.get(name, "" if name in categorical else math.nan) for name in names] for it in requests]
    return Pool(rows, labels, feature_names=names, cat_features=categorical)
