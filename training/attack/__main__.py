"""Trains the attack model on generated values, or measures one."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from attack import corpus, network, report, tflite
from attack.corpus import KINDS, Part
from attack.crate import Crate

BUILT_IN = Path(__file__).parents[2] / "edge/attack/data/attack.tflite"


def train(crate: Crate, parts: list[Part], seed: int) -> bytes:
    rows = corpus.rows(parts, per_attack_family=2500, per_benign_family=6000, seed=seed)
    labels = np.array([[row.kind == kind for kind in KINDS] for row in rows], np.float32)
    return tflite.export(network.fit(crate.features(it.sent for it in rows), labels, seed))


def measure(crate: Crate, model: Path, part: Part) -> None:
    report.families(crate, model, corpus.rows([part], per_attack_family=1000, per_benign_family=5000, seed=0))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/train-attack", description=__doc__)
    parser.add_argument("--pipe", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--model", type=Path, default=BUILT_IN, help="the file to write or read (default: built-in)")
    parser.add_argument("--seed", type=int, default=1)
    task = parser.add_mutually_exclusive_group()
    task.add_argument("--validate", action="store_true", help="train without the validation families and measure those")
    task.add_argument("--held-out", action="store_true", help="measure the model on the held-out families")
    task.add_argument("--log", type=Path, help="measure the model on an access log in the combined format")
    arguments = parser.parse_args()
    crate = Crate(arguments.pipe)
    if arguments.validate:
        with TemporaryDirectory() as folder:
            model = Path(folder, "model.tflite")
            model.write_bytes(train(crate, [Part.CORE], arguments.seed))
            measure(crate, model, Part.VALIDATION)
    elif arguments.held_out:
        measure(crate, arguments.model, Part.HELD_OUT)
    elif arguments.log:
        report.log(crate, arguments.model, arguments.log)
    else:
        arguments.model.write_bytes(train(crate, [Part.CORE, Part.VALIDATION], arguments.seed))
        print(f"wrote {arguments.model}")


if __name__ == "__main__":
    main()
