"""Labelled values: the grammars' families, padded and encoded, and split by family."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from random import Random
from urllib.parse import quote, quote_plus

from attack.grammar import Grammar

KINDS = ("sqli", "xss", "rce", "traversal", "template")
BENIGN = "benign"
# These have the widest range of forms, so they get more rows.
BROAD = {"benign/prose": 4, "benign/scraps": 6, "benign/urls": 2, "benign/searches": 2}
BROAD |= {"benign/records": 6, "benign/posts": 8, "benign/shop_talk": 2, "benign/assets": 2, "benign/sayings": 3}
BROAD |= {"benign/code_reports": 10, "benign/code_remarks": 2}
# Amid other text, these are what harmless prose and code are made of.
NEVER_PADDED = {"rce/short", "rce/bare", "rce/batch_statement", "sqli/short", "sqli/whole_expression"}
NEVER_PADDED |= {"traversal/absolute", "traversal/application_file", "traversal/telling_file", "template/telling_name"}
# The crate seldom rates such a value, so counting it would flatter the rate of false positives.
PLAIN = re.compile(r"[\w./-]*", re.ASCII)
# These are about the plain values that it does rate.
MAY_BE_PLAIN = ("traversal/", "benign/assets")


class Part(Enum):
    """A family's part follows from its position in its file, modulo four."""

    CORE = (0, 2)
    VALIDATION = (1,)
    HELD_OUT = (3,)

    @classmethod
    def at(cls, position: int) -> "Part":
        return next(part for part in cls if position % 4 in part.value)


@dataclass(frozen=True)
class Row:
    family: str
    text: str
    sent: bytes
    is_buried: bool  # Whether it has padding on both sides.

    @property
    def kind(self) -> str:
        return self.family.split("/")[0]


def some_signs(form: str) -> Callable[[str], str]:
    return lambda text: re.sub(r"""[<>"'()=;|]""", lambda found: form.format(ord(found[0])), text)


COMMON_ENCODINGS: list[Callable[[str], str]] = [str, quote, quote_plus]
# Benign values get the same encodings, so that an encoding is no evidence.
ENCODINGS: list[Callable[[str], str]] = [
    *COMMON_ENCODINGS * 3,
    lambda text: quote(quote(text)),
    some_signs("&#{};"),
    some_signs("&#x{:x};"),
    some_signs("\\u{:04x}"),
    some_signs("%u{:04x}"),
]


def rows(parts: list[Part], per_attack_family: int, per_benign_family: int, seed: int) -> list[Row]:
    grammar = Grammar()
    made = []
    for kind in (*KINDS, BENIGN):
        split = enumerate(grammar.families(kind, only_for_training=False))
        families = [family for position, family in split if Part.at(position) in parts]
        for family in families + (grammar.families(kind, only_for_training=True) if Part.CORE in parts else []):
            count = per_benign_family * BROAD.get(family, 1) if kind == BENIGN else per_attack_family
            random = Random(f"{seed} {family}")
            made += [row(grammar, family, random) for _ in range(count)]
    return made


def row(grammar: Grammar, family: str, random: Random) -> Row:
    text = ""
    while not text or PLAIN.fullmatch(text) and not family.startswith(MAY_BE_PLAIN):
        text = grammar.expand(family, random)
    if family in NEVER_PADDED or family == "benign/assets":
        return Row(family, text, random.choice(ENCODINGS)(text).encode(), is_buried=False)
    # SQL takes any of these for a space. Benign text gets them too, so that they are no evidence.
    if family.startswith(("sqli/", BENIGN)) and random.random() < 0.15:
        text = text.replace(" ", random.choice(["/**/", "\t", "\n", "  ", f"/*{grammar.expand('name', random)}*/"]))
    if padded_before := random.random() < 0.2:
        text = f"{padding(grammar, random)}{random.choice(['', ' '])}{text}"
    if padded_after := random.random() < 0.15:
        text = f"{text} {padding(grammar, random)}"
    if random.random() < 0.2:
        text = "".join(random.choice([it, it.upper()]) for it in text)
    return Row(family, text, random.choice(ENCODINGS)(text).encode(), padded_before and padded_after)


def padding(grammar: Grammar, random: Random) -> str:
    if random.random() < 0.2:
        return grammar.expand("letter", random) * random.randint(10, 80)
    if random.random() < 0.2:
        return grammar.expand("alphanumeric", random, random.randint(10, 80))
    return grammar.expand(random.choice(["prose", "prose", "url", "words"]), random)
