"""The proof of work, in plain Python and natively."""

import ctypes
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from blake3 import blake3

from . import PACKAGE

LIBRARY = "solver.so"


@dataclass(frozen=True)
class Puzzle:
    seed: bytes
    bits: int
    count: int


def solve_in_python(puzzle: Puzzle) -> list[int]:
    """The few lines that any scraper could write."""
    seed = puzzle.seed
    limit = 1 << (32 - puzzle.bits)
    counters = []
    for counter in range(1 << 32):
        if int.from_bytes(blake3(seed + counter.to_bytes(4, "little")).digest(4), "little") < limit:
            counters.append(counter)
            if len(counters) == puzzle.count:
                break
    return counters


def solve_natively(puzzle: Puzzle, folder: Path) -> list[int]:
    """With the solver that was compiled into `folder`. Other threads run meanwhile."""
    seed = (ctypes.c_uint32 * 8).from_buffer_copy(puzzle.seed)
    counters = (ctypes.c_uint32 * puzzle.count)()
    found = _library(folder).solve(seed, puzzle.bits, puzzle.count, counters)
    return list(counters[:found])


def compile_solver(folder: Path) -> None:
    command = ["cc", "-O3", "-march=native", "-shared", "-fPIC", "-o", LIBRARY, str(PACKAGE / "solver.c")]
    subprocess.run(command, cwd=folder, check=True)
    sample = Puzzle(seed=bytes(range(32)), bits=6, count=20)
    if solve_natively(sample, folder) != solve_in_python(sample):
        raise RuntimeError("solver.c disagrees with the blake3 package")


@cache
def _library(folder: Path) -> ctypes.CDLL:
    return ctypes.CDLL(str(folder / LIBRARY))
