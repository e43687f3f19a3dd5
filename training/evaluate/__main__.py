"""The command line."""

import argparse
import sys
from pathlib import Path

from . import attacks, clients, datasets, logs, table
from .whorl import Whorl


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/evaluate", description="Measure the scores on real traffic.")
    parser.add_argument("data", nargs="+", type=Path, metavar="DIR", help="or a file; see docs/evaluation.md")
    parser.add_argument("--peers", action="store_true", help="measure libinjection and ModSecurity too")
    parser.add_argument("--model", metavar="FILE", help="a bot model [default: the starter model]")
    parser.add_argument("--attack-model", metavar="FILE", help="[default: the built-in one]")
    parser.add_argument("--whorl", type=Path, required=True, metavar="PATH", help="the binary [default: a new build]")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    models = {"--model": arguments.model, "--attack-model": arguments.attack_model}
    whorl = Whorl(arguments.whorl, tuple(f"{flag}={file}" for flag, file in models.items() if file))
    data = datasets.in_paths(arguments.data, whorl.events_in)
    print(
        table.markdown(attacks.rows(data, whorl, arguments.peers) + logs.rows(data, whorl) + clients.rows(data, whorl))
    )


if __name__ == "__main__":
    try:
        main()
    except (datasets.BadInput, OSError) as error:
        sys.exit(f"error: {error}")
