"""Trains the attack model on generated values and on harmless real ones, or measures one."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from evaluate.datasets import BadInput, Dataset

from attack import corpus, network, real, report, tflite
from attack.corpus import KINDS, Part
from attack.crate import Crate
from attack.examples import examples

BUILT_IN = Path(__file__).parents[2] / "edge/attack/data/attack.tflite"


def train(crate: Crate, parts: list[Part], datasets: list[Dataset], seed: int) -> bytes:
    rows = corpus.rows(parts, per_attack_family=4000, per_benign_family=5000, seed=seed)
    shown = examples(crate, rows, datasets, seed)
    labels = np.array([[kind == it for it in KINDS] for _, kind in shown], np.float32)
    return tflite.export(network.fit(crate.features(value for value, _ in shown), labels, seed))


def measure(crate: Crate, model: Path, part: Part, datasets: list[Dataset]) -> None:
    report.families(crate, model, corpus.rows([part], per_attack_family=1000, per_benign_family=5000, seed=0))
    report.harmless(crate, model, datasets)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/train-attack", description=__doc__)
    parser.add_argument("--pipe", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--model", type=Path, default=BUILT_IN, help="the file to write or read (default: built-in)")
    parser.add_argument("--data", type=Path, metavar="DIR", nargs="+", default=[], help="harmless traffic")
    parser.add_argument("--text", type=Path, metavar="DIR", nargs="+", default=[], help="harmless documents and code")
    parser.add_argument("--seed", type=int, default=1)
    task = parser.add_mutually_exclusive_group()
    task.add_argument("--validate", action="store_true", help="train without the validation part and measure on it")
    task.add_argument("--held-out", action="store_true", help="measure the model on the held-out part")
    task.add_argument("--write-held-out", type=Path, metavar="DIR", help="write that part for scripts/evaluate")
    task.add_argument("--log", type=Path, help="measure the model on an access log in the combined format")
    arguments = parser.parse_args()
    for folder in arguments.data + arguments.text:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    is_training = not (arguments.validate or arguments.held_out or arguments.write_held_out or arguments.log)
    if is_training and arguments.model == BUILT_IN and not (arguments.data and arguments.text):
        parser.error("the built-in model needs --data and --text; give --model to write another. See docs/attack.md")
    return arguments


def main(arguments: argparse.Namespace) -> None:
    def datasets(*parts: Part) -> list[Dataset]:
        return real.datasets(arguments.data, arguments.text, list(parts))

    crate = Crate(arguments.pipe)
    if arguments.validate:
        with TemporaryDirectory() as folder:
            model = Path(folder, "model.tflite") if arguments.model == BUILT_IN else arguments.model
            model.write_bytes(train(crate, [Part.CORE], datasets(Part.CORE), arguments.seed))
            measure(crate, model, Part.VALIDATION, datasets(Part.VALIDATION))
    elif arguments.held_out:
        measure(crate, arguments.model, Part.HELD_OUT, datasets(Part.HELD_OUT))
    elif arguments.write_held_out:
        real.write(datasets(Part.HELD_OUT), arguments.write_held_out)
    elif arguments.log:
        report.log(crate, arguments.model, arguments.log)
    else:
        parts = [Part.CORE, Part.VALIDATION]
        arguments.model.write_bytes(train(crate, parts, datasets(*parts), arguments.seed))
        print(f"wrote {arguments.model}")


if __name__ == "__main__":
    try:
        main(parse())
    except (BadInput, OSError) as error:
        raise SystemExit(f"error: {error}") from error
