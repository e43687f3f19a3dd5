"""The files to measure on. Their fields say what they hold, whatever their names."""

import gzip
import json
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

Record = dict[str, Any]

JSON_ENDINGS = (".jsonl", ".jsonl.gz")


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


def in_paths(paths: list[Path], read_log: Callable[[Path], list[Record]]) -> list[Dataset]:
    """Each path is a file, or a folder of them. `read_log` gives the events of a file that is not JSON lines."""
    files = [file for path in paths for file in (_in_folder(path) if path.is_dir() else [path])]
    is_json = {file: file.name.lower().endswith(JSON_ENDINGS) for file in files}
    return [read(it) if is_json[it] else Dataset(it.name.partition(".")[0], Kind.LOG, read_log(it)) for it in files]


def _in_folder(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.iterdir() if path.name.lower().endswith((*JSON_ENDINGS, ".log", ".log.gz")))
    if not files:
        raise BadInput(f"{folder} has no .jsonl or .log file, compressed or not")
    return files


def read(path: Path) -> Dataset:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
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
