"""The files to measure on. Their fields say what they hold, whatever their names."""

import gzip
import json
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

Record = dict[str, Any]


class BadInput(Exception):
    """The message names the cause."""


class Kind(Enum):
    TEXT = auto()
    BODIES = auto()
    LOG = auto()
    HANDSHAKES = auto()
    PAGE_LOADS = auto()
    AGENTS = auto()


FIELDS = {
    Kind.TEXT: {"value"},
    Kind.LOG: {"ts", "ip"},
    Kind.HANDSHAKES: {"ja4"},
    Kind.PAGE_LOADS: {"path"},
    Kind.BODIES: {"body"},
    Kind.AGENTS: {"ua"},
}
"""A file is of the first kind whose fields its first record has."""


@dataclass(frozen=True)
class Dataset:
    name: str
    kind: Kind
    records: list[Record]


def in_folder(folder: Path) -> list[Dataset]:
    paths = sorted(path for path in folder.iterdir() if path.name.endswith((".jsonl", ".jsonl.gz")))
    if not paths:
        raise BadInput(f"{folder} has no .jsonl or .jsonl.gz file")
    return [read(path) for path in paths]


def read(path: Path) -> Dataset:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
            records = [_record(path, number, line) for number, line in enumerate(lines, 1) if line.strip()]
    except (UnicodeError, EOFError, gzip.BadGzipFile) as error:
        raise BadInput(f"{path}: {error}") from error
    if not records:
        raise BadInput(f"{path} is empty")
    for kind, fields in FIELDS.items():
        if fields <= records[0].keys():
            return Dataset(path.name.removesuffix(".gz").removesuffix(".jsonl"), kind, records)
    raise BadInput(f"{path}: its fields are of no known kind of data; see docs/evaluation.md")


def _record(path: Path, number: int, line: str) -> Record:
    try:
        record = json.loads(line)
    except ValueError as error:
        raise BadInput(f"{path}: line {number} is not JSON: {error}") from error
    if not isinstance(record, dict):
        raise BadInput(f"{path}: line {number} is not a JSON object")
    return record
