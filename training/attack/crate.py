"""Features and scores come from the Rust crate, so that training cannot drift from what runs."""

import json
import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

INPUTS = 8192

Floats = NDArray[np.float32]
# One array of grams for each window of a value.
Windows = list[NDArray[np.uint16]]


class Crate:
    """Runs the example program `attack_pipe`."""

    def __init__(self, program: Path) -> None:
        self.program = program

    def features(self, values: Iterable[bytes]) -> list[Windows]:
        output = self.run(["features"], values)
        numbers = np.frombuffer(output, "<u2")
        counts = memoryview(output).cast("H")
        made = []
        at = 0
        while at < len(counts):
            windows = []
            count = counts[at]
            at = at + 1
            for _ in range(count):
                windows.append(numbers[at + 1 : at + 1 + counts[at]])
                at += 1 + counts[at]
            made.append(windows)
        return made

    def rate(self, model: Path, values: Iterable[bytes]) -> Floats:
        return np.frombuffer(self.run(["rate", str(model)], values), "<f4").reshape(-1, 3)

    def inspect(self, model: Path, requests: Iterable[list[str]]) -> list[tuple[dict[str, Any], list[int]]]:
        lines = self.run(["inspect", str(model)], (json.dumps(it).encode() for it in requests)).splitlines()
        return [(attack, cache_counts) for attack, cache_counts in map(json.loads, lines)]

    def run(self, arguments: list[str], items: Iterable[bytes]) -> bytes:
        framed = b"".join(struct.pack("<I", len(it)) + it for it in items)
        return subprocess.run([self.program, *arguments], input=framed, stdout=subprocess.PIPE, check=True).stdout
