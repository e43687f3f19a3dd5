"""Values, features and scores come from the Rust crate, so that training cannot drift from what runs."""

import json
import struct
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# The text's grams come first, then the signature's, and then the context and the length.
FIRST_OF_SIGNATURE = 8192
FIRST_OF_CONTEXT = 16384
INPUTS = 16400
OUTPUTS = 5

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


class Context(IntEnum):
    """Where a value came from."""

    INPUT = 0
    PATH = 1
    COOKIE = 2
    REFERRER = 3
    AGENT = 4
    HEADER = 5


class Value(NamedTuple):
    context: Context
    sent: bytes

    def item(self) -> bytes:
        return bytes([self.context]) + self.sent


@dataclass(frozen=True)
class Features:
    """The windows of many values, one value's after another's."""

    numbers: NDArray[np.uint16]
    starts: Indices  # For each window, where in `numbers` its grams are,
    lengths: Indices  # and how many it has.
    counts: Indices  # For each value, how many windows it has.


class Crate:
    """Runs the example program `attack_pipe`."""

    def __init__(self, program: Path) -> None:
        self.program = program

    def features(self, values: Iterable[Value]) -> Features:
        output = self.run(["features"], (it.item() for it in values))
        numbers = memoryview(output).cast("H")
        starts = []
        counts = []
        at = 0
        while at < len(numbers):
            counts.append(numbers[at])
            at += 1
            for _ in range(counts[-1]):
                starts.append(at + 1)
                at += 1 + numbers[at]
        array = np.frombuffer(output, "<u2")
        first_grams = np.array(starts)
        return Features(array, first_grams, array[first_grams - 1].astype(np.int64), np.array(counts))

    def rate(self, model: Path, values: Iterable[Value]) -> Floats:
        output = self.run(["rate", str(model)], (it.item() for it in values))
        return np.frombuffer(output, "<f4").reshape(-1, OUTPUTS)

    def values(self, requests: Iterable[dict[str, Any]]) -> list[Value]:
        output = self.run(["values"], (json.dumps(it).encode() for it in requests))
        values = []
        at = 0
        while at < len(output):
            end = at + 4 + struct.unpack_from("<I", output, at)[0]
            values.append(Value(Context(output[at + 4]), output[at + 5 : end]))
            at = end
        return values

    def inspect(self, model: Path, requests: Iterable[dict[str, Any]]) -> list[tuple[dict[str, Any], list[int]]]:
        lines = self.run(["inspect", str(model)], (json.dumps(it).encode() for it in requests)).splitlines()
        return [(attack, cache_counts) for attack, cache_counts in map(json.loads, lines)]

    def run(self, arguments: list[str], items: Iterable[bytes]) -> bytes:
        framed = b"".join(struct.pack("<I", len(it)) + it for it in items)
        return subprocess.run([self.program, *arguments], input=framed, stdout=subprocess.PIPE, check=True).stdout
