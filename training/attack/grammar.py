"""Expands the grammars in grammars/.

A rule is `name = one ¦ another`, and an indented line gives it more alternatives. `‹name›` expands a rule, and
`‹name*2-5›` does so two to five times. `␣` is a space, `↵` a line break and `∅` nothing. A rule named `kind/name` is a
family. The families in grammars/training/ are never held out.
"""

import re
import string
from collections.abc import Iterator
from pathlib import Path
from random import Random

ALPHANUMERIC = string.ascii_letters + string.digits
ALPHABETS = {
    "digit": string.digits,
    "letter": string.ascii_lowercase,
    "hex": "0123456789abcdef",
    "alphanumeric": ALPHANUMERIC,
    "base64": ALPHANUMERIC + "+/",
    "base64url": ALPHANUMERIC + "-_",
    "printable": ALPHANUMERIC + string.punctuation,
    "byte": "".join(map(chr, range(256))),
}
REFERENCE = re.compile(r"‹(\w+)(?:\*(\d+)-(\d+))?›")
VISIBLE = str.maketrans({"␣": " ", "↵": "\n", "∅": ""})

# Text, or a rule with the least and the most times that it is expanded.
Piece = str | tuple[str, int, int]


class Grammar:
    def __init__(self) -> None:
        self.rules: dict[str, list[list[Piece]]] = {}
        self.only_for_training: set[str] = set()
        for path in sorted(Path(__file__).with_name("grammars").rglob("*.txt")):
            for line in path.read_text("utf-8").splitlines():
                if not line or line.startswith("#"):
                    continue
                if not line.startswith(" "):
                    name, line = line.split(" = ", 1)
                    if name in self.rules:
                        raise ValueError(f"{path.name} defines {name} again")
                    self.rules[name] = []
                    if path.parent.name == "training":
                        self.only_for_training.add(name)
                self.rules[name] += [list(pieces(it.strip())) for it in line.split("¦")]

    def families(self, kind: str, only_for_training: bool) -> list[str]:
        names = [name for name in self.rules if name.startswith(f"{kind}/")]
        return [name for name in names if (name in self.only_for_training) == only_for_training]

    def expand(self, name: str, random: Random, times: int = 1) -> str:
        if name in ALPHABETS:
            return "".join(random.choices(ALPHABETS[name], k=times))
        text = ""
        for _ in range(times):
            for piece in random.choice(self.rules[name]):
                if isinstance(piece, str):
                    text += piece
                else:
                    rule, least, most = piece
                    text += self.expand(rule, random, least if least == most else random.randint(least, most))
        return text


def pieces(alternative: str) -> Iterator[Piece]:
    start = 0
    for found in REFERENCE.finditer(alternative):
        yield alternative[start : found.start()].translate(VISIBLE)
        yield found[1], int(found[2] or 1), int(found[3] or 1)
        start = found.end()
    yield alternative[start:].translate(VISIBLE)
