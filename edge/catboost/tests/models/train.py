"""Train a seeded model of one kind, and record what CatBoost predicts with it.

Usage: train.py FOLDER KIND...

For each kind this writes KIND.cbm and, unless Whorl is to refuse it, KIND.json with the rows and their predictions.
"""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import catboost  # type: ignore[import-untyped]
import numpy as np

ROWS = 10_000
COMMON = {
    "iterations": 60,
    "loss_function": "Logloss",
    "random_seed": 1,
    # CatBoost combines no features in a run of under 200 iterations unless it is told to.
    "max_ctr_complexity": 4,
    "thread_count": 1,
    "logging_level": "Silent",
    "allow_writing_files": False,
}


@dataclass(frozen=True)
class Kind:
    params: dict[str, Any] = field(default_factory=dict)
    floats: int = 6
    # How many values each categorical feature takes in training.
    categories: tuple[int, ...] = ()
    missing: bool = False
    training_rows: int = 1500
    # What the model must contain, so that no test passes because training left out its subject.
    needs: tuple[str, ...] = ()


def ctrs(*types: str, needs: tuple[str, ...] = (), **params: object) -> Kind:
    chosen = {"simple_ctr": list(types), "combinations_ctr": list(types), "one_hot_max_size": 3, **params}
    needs += tuple(name.split(":")[0] for name in types)
    return Kind(chosen, categories=(3, 7, 12, 200), missing=True, needs=needs)


MIXED = (3, 7, 12)
KINDS = {
    "floats": Kind(),
    "unnamed": Kind(categories=MIXED),
    "nan_min": Kind({"nan_mode": "Min"}, missing=True, needs=("AsFalse",)),
    "nan_max": Kind({"nan_mode": "Max"}, missing=True, needs=("AsTrue",)),
    "nan_forbidden": Kind({"nan_mode": "Forbidden"}, needs=("AsIs",)),
    "one_hot": Kind({"one_hot_max_size": 255}, categories=(2, 7, 30, 200), needs=("OneHotFeature",)),
    "only_categories": Kind(floats=0, categories=MIXED, needs=("Borders",)),
    "borders": ctrs(
        "Borders", "Counter", needs=("float_feature", "cat_feature_exact_value"), nan_mode="Max", iterations=250
    ),
    "buckets": ctrs("Buckets"),
    "target_mean": ctrs("BinarizedTargetMeanValue"),
    "counter": ctrs("Counter:Prior=0.5/1:Prior=3/1"),
    "many_classes": ctrs(
        "Borders:TargetBorderCount=4",
        "Borders:TargetBorderCount=2",
        "Buckets:TargetBorderCount=3",
        "BinarizedTargetMeanValue:TargetBorderCount=5",
        loss_function="RMSE",
    ),
    "fine_ctrs": Kind({"simple_ctr": ["Borders:CtrBorderCount=255"], "iterations": 150}, floats=1, categories=(200,)),
    "pruned_ctrs": ctrs("Borders", ctr_leaf_count_limit=10),
    "unused": Kind({"ignored_features": [0, 1, 4], "one_hot_max_size": 7}, categories=MIXED),
    "dropped": Kind({"ignored_features": [0, 1, 4], "one_hot_max_size": 7}, categories=MIXED),
    "scaled": Kind({"loss_function": "Quantile:alpha=0.3"}),
    "summed": Kind(categories=MIXED),
    "no_metadata": Kind(),
    "many_splits": Kind(
        {"iterations": 2500, "border_count": 1024, "random_strength": 1000, "rsm": 0.2, "learning_rate": 0.01},
        floats=24,
        training_rows=1100,
    ),
    "small": Kind({"iterations": 12, "depth": 4, "one_hot_max_size": 3}, 2, MIXED, True, 300, ("Borders",)),
    **{f"depth_{it}": Kind({"depth": it, "iterations": 12}, categories=MIXED) for it in range(11)},
    "depth_16": Kind({"depth": 16, "iterations": 2, "border_count": 8}),
    "benchmark_one_hot": Kind({"iterations": 500, "one_hot_max_size": 255}, 30, (3, 5, 8, 12, 30, 60), False, 5000),
    "benchmark_ctr": Kind({"iterations": 500}, 30, (3, 5, 8, 12, 30, 60), False, 5000),
}
REFUSED: dict[str, dict[str, Any]] = {
    "depthwise": {"grow_policy": "Depthwise"},
    "lossguide": {"grow_policy": "Lossguide"},
    "multi_class": {"loss_function": "MultiClass"},
    "uncertainty": {"loss_function": "RMSEWithUncertainty"},
    "text": {"text_features": [1]},
    "embedding": {"embedding_features": [1]},
}


def word(value: int) -> str:
    """The lengths reach every branch of CityHash, and the first word is empty."""
    return "" if value == 0 else str(value) + ("x", "é", "語", "🦊")[value % 4] * (value * 7 % 45)


def sample(kind: Kind, training: bool) -> tuple[dict[str, list[Any]], list[float]]:
    """Columns by name, floats and categories in turn, and a target that depends on their combinations."""
    random = np.random.default_rng(int(training))
    rows = kind.training_rows if training else ROWS
    floats = random.normal(size=(kind.floats, rows)).astype(np.float32)
    codes = [random.integers(count if training else count + 1 + count // 10, size=rows) for count in kind.categories]
    target = random.normal(size=rows) / 2 + np.sin(2 * floats).sum(axis=0) / 2
    for index, code in enumerate(codes):
        target += np.sin(code * 5) + np.sin(code * (codes[index - 1] + 1))
        if kind.floats:
            target += np.cos(code * 3) * np.sign(floats[0])
    if kind.missing or not training:
        gaps = random.random(floats.shape) < 0.1
        # The last float is never missing in training, which CatBoost treats differently.
        gaps[-1:] &= not training
        floats[gaps] = np.nan
        target += gaps.sum(axis=0)
    if not training:
        floats[random.random(floats.shape) < 0.01] = np.inf
        floats[random.random(floats.shape) < 0.01] = -np.inf
    columns: dict[str, list[Any]] = {}
    for index in range(max(kind.floats, len(codes))):
        if index < kind.floats:
            columns[f"f{index}"] = floats[index].tolist()
        if index < len(codes):
            columns[f"c{index}"] = [word(code) for code in codes[index].tolist()]
    return columns, (target - np.median(target)).tolist()


def pool(columns: dict[str, list[Any]], label: list[float] | None = None, named: bool = True) -> catboost.Pool:
    rows = np.array(list(columns.values()), dtype=object).T
    categories = [index for index, name in enumerate(columns) if name.startswith("c")]
    names = list(columns) if named else None
    return catboost.Pool(rows, label, cat_features=categories, feature_names=names, thread_count=1)


def train(folder: Path, name: str) -> None:
    kind = KINDS[name]
    params = COMMON | kind.params
    columns, target = sample(kind, training=True)
    label = [float(it > 0) for it in target] if params["loss_function"] == "Logloss" else target
    training = pool(columns, label, name != "unnamed")
    model = catboost.CatBoost(params).fit(training)
    if name == "scaled":
        model.set_scale_and_bias(-2.5, 0.75)
    elif name == "summed":
        model = catboost.sum_models([model, catboost.CatBoost(params | {"depth": 3}).fit(training)], [0.3, 0.7])
    elif name == "no_metadata":
        del model.get_metadata()["params"]
    elif name.startswith("benchmark"):
        model.save_model(folder / f"{name}.cpp", format="cpp", pool=training)

    if kind.needs:
        model.save_model(folder / "readable", format="json")
        readable = json.loads((folder / "readable").read_text())
        contents = json.dumps([readable["features_info"], readable["oblivious_trees"]])
        if lacking := [it for it in kind.needs if f'"{it}"' not in contents]:
            sys.exit(f"the model {name} has no {lacking}")

    columns, _ = sample(kind, training=False)
    borders = model.get_borders()
    if name == "many_splits" and sum(map(len, borders.values())) <= 8192:
        sys.exit("the model many_splits has too few")
    # A value that equals a border is not above it.
    for index, values in enumerate(columns.values()):
        exact = borders.get(index, [])
        values[: len(exact)] = exact
    expected = model.predict(pool(columns, named=name != "unnamed"), prediction_type="RawFormulaVal", thread_count=1)
    if name == "dropped":
        model.drop_unused_features()
    model.save_model(folder / f"{name}.cbm")

    if name == "unnamed":
        columns = {f"{label[0]}{index}": values for index, (label, values) in enumerate(columns.items())}
    prefix = int(name == "unnamed")
    # JSON has no NaN or infinity, so floats travel as their bits.
    floats = {k[prefix:]: np.array(v, np.float32).view(np.uint32).tolist() for k, v in columns.items() if k[0] == "f"}
    categories = {k[prefix:]: v for k, v in columns.items() if k[0] == "c"}
    case = {"floats": floats, "categories": categories, "expected": expected.tolist()}
    (folder / f"{name}.json").write_text(json.dumps(case))


def train_refused(folder: Path, name: str) -> None:
    random = np.random.default_rng(1)
    label = [index % 2 for index in range(200)]
    rows = np.empty((len(label), 2), dtype=object)
    for row, it in zip(rows, label, strict=True):
        others = {"text": f"word{it} and word{random.integers(9)}", "embedding": random.normal(it, size=3)}
        row[0] = random.normal(it)
        row[1] = others.get(name, random.normal())
    catboost.CatBoost(COMMON | {"iterations": 3} | REFUSED[name]).fit(rows, label).save_model(folder / f"{name}.cbm")


if __name__ == "__main__":
    for wanted in sys.argv[2:]:
        (train_refused if wanted in REFUSED else train)(Path(sys.argv[1]), wanted)
