"""The command that is measured, run as a user runs it."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .datasets import BadInput, Record

AUTOMATED = 30
"""A bot score under this says likely automated."""


@dataclass(frozen=True)
class Whorl:
    program: Path
    score_flags: tuple[str, ...] = ()

    def run(self, *arguments: str | Path, records: list[Record]) -> list[Record]:
        lines = "".join(json.dumps(record) + "\n" for record in records)
        done = subprocess.run([self.program, *arguments], input=lines, capture_output=True, encoding="utf-8")
        if done.returncode:
            raise BadInput(f"whorl {arguments[0]} failed: {done.stderr.strip()}")
        return [json.loads(line) for line in done.stdout.split("\n") if line]

    def events_in(self, log: Path) -> list[Record]:
        """The log may be in any format that Whorl reads."""
        return self.run("score", "--events", log, records=[])

    def score(self, requests: list[Record]) -> list[Record]:
        """A verdict for each request."""
        verdicts = self.run("score", *self.score_flags, records=requests)
        if len(verdicts) != len(requests):
            raise BadInput(f"whorl score gave {len(verdicts)} verdicts for {len(requests)} requests")
        return verdicts
