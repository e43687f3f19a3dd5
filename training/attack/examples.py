"""What the network is shown: generated rows and real values, each in a context."""

import re
import string
from collections.abc import Iterator
from random import Random
from urllib.parse import quote, quote_plus, unquote

from evaluate.datasets import Dataset, Kind
from evaluate.requests import requests_of

from attack.corpus import BENIGN, NEVER_PADDED, Row
from attack.crate import Context, Crate, Value
from attack.grammar import Grammar

# An attack can come anywhere, so no context may be taken for proof of innocence.
CONTEXTS = [Context.INPUT] * 12 + [Context.COOKIE] * 3 + [Context.PATH, Context.REFERRER] * 2
CONTEXTS += [Context.AGENT, Context.HEADER]
# What comes before a payload that is added to the usual value.
USUAL_STARTS = {Context.PATH: "path", Context.REFERRER: "url", Context.AGENT: "benign/browsers"}
# Real text pads some attacks, or else real text and great length would each be proof of innocence.
SHARE_AMID_REAL_TEXT = 0.18
# Real payloads often have stray signs and words around them.
SHARE_AMID_SCRAPS = 0.15
# There are few real sites and little typed text, so each value is shown several times, with changes.
SHOWINGS = {Kind.PAGE_LOADS: 8, Kind.BODIES: 4, Kind.AGENTS: 4, Kind.TEXT: 3}
MAX_SHOWN_BYTES = 1500
# A document with working script in it cannot be told from an attack, and would teach that padding excuses one.
SCRIPT = re.compile(r"<script|<iframe|javascript:|<\w[^<>]*\son\w+=|alert\(", re.IGNORECASE)
RUN = re.compile(r"[A-Za-z0-9]+")

Example = tuple[Value, str]


def examples(crate: Crate, rows: list[Row], datasets: list[Dataset], seed: int) -> list[Example]:
    """Each value with its kind."""
    random = Random(seed)
    grammar = Grammar()
    texts = [record["value"] for it in datasets if it.kind == Kind.TEXT for record in it.records]
    made = [(placed(row, grammar, texts, random), row.kind) for row in rows]
    return made + [(value, BENIGN) for it in datasets for value in real_values(crate, it, random)]


def placed(row: Row, grammar: Grammar, texts: list[str], random: Random) -> Value:
    context = random.choice(CONTEXTS)
    sent = row.sent
    if row.family in NEVER_PADDED or row.kind == "traversal" and context == Context.INPUT:
        return Value(context, sent)
    if context in USUAL_STARTS and random.random() < 0.6:
        joint = random.choice(["?q=", "&id=", "/"]) if context != Context.AGENT else " "
        sent = (grammar.expand(USUAL_STARTS[context], random) + joint).encode() + sent
    elif texts and row.kind != BENIGN and random.random() < SHARE_AMID_REAL_TEXT:
        before = random.choice(texts)[: random.randrange(300)] + random.choice(["", " "])
        after = " " + random.choice(texts)[: random.randrange(300)]
        sent = quote(before).encode() + sent + quote(after).encode()
    elif row.kind != BENIGN and random.random() < SHARE_AMID_SCRAPS:
        before, after = (grammar.expand("scrap", random, random.randrange(5)) for _ in range(2))
        sent = quote(before).encode() + sent + quote(f" {after}").encode()
    return Value(context, sent)


def real_values(crate: Crate, dataset: Dataset, random: Random) -> Iterator[Value]:
    for value in dict.fromkeys(crate.values(requests_of(dataset))):
        text = unquote(value.sent.decode(errors="replace"))
        for start in range(0, len(text), MAX_SHOWN_BYTES):
            piece = text[start : start + MAX_SHOWN_BYTES]
            if dataset.kind != Kind.PAGE_LOADS and SCRIPT.search(piece):
                continue
            yield Value(value.context, quote(piece).encode())
            for _ in range(0 if dataset.name.startswith("documents") else SHOWINGS[dataset.kind] - 1):
                context = random.choice([value.context, value.context, Context.INPUT, Context.COOKIE])
                yield Value(context, quote_plus(changed(piece, random)).encode())


def changed(text: str, random: Random) -> str:
    """With other words and ids in the same structure, and perhaps only a stretch of it."""

    def other(found: re.Match[str]) -> str:
        if random.random() < 0.75:
            return found[0]
        alphabet = string.digits if random.random() < 0.3 else string.ascii_letters
        return "".join(random.choices(alphabet, k=random.randint(1, len(found[0]) + 2)))

    starts = [found.start() for found in RUN.finditer(text)]
    if len(text) > 100 and starts and random.random() < 0.6:
        text = text[random.choice(starts) :][: random.randint(30, 200)]
    return RUN.sub(other, text)
