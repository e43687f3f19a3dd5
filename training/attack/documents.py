"""Harmless prose with code in it, from folders of manuals, READMEs, changelogs and source files."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from random import Random

from attack.corpus import Part

PROSE = (".md", ".rst", ".txt")
CODE = (".py", ".js")
# For each folder, so that a large one does not drown the others.
MAX_PASSAGES = 20_000
MAX_SENTENCES = 15_000
MAX_CODE_PASSAGES = 5_000
PASSAGE_CHARS = (200, 1500)
SENTENCE = re.compile(r"[A-Z][a-z']* (?:[a-z']+,? ){2}.{10,250}?[.?!:](?=\s|$)")


def passages(folder: Path, parts: list[Part]) -> list[str]:
    """Each is some paragraphs in a row, about as long as a bug report."""
    of_prose = sample(cut(texts(folder, PROSE, parts)), MAX_PASSAGES)
    return of_prose + [f"```\n{it}\n```" for it in sample(cut(texts(folder, CODE, parts)), MAX_CODE_PASSAGES)]


def sentences(folder: Path, parts: list[Part]) -> list[str]:
    paragraphs = (" ".join(it.split()) for text in texts(folder, PROSE, parts) for it in text.split("\n\n"))
    return sample((found for it in paragraphs for found in SENTENCE.findall(it)), MAX_SENTENCES)


def texts(folder: Path, endings: tuple[str, ...], parts: list[Part]) -> Iterator[str]:
    """All that is in one entry of the folder, such as a package in any of its versions, is in the same part."""
    for path in sorted(folder.rglob("*")):
        entry = re.sub(r"-\d.*", "", path.relative_to(folder).parts[0])
        if path.name.endswith(endings) and path.is_file() and Part.at(zlib.crc32(entry.encode())) in parts:
            yield path.read_text("utf-8", errors="replace")


def cut(whole_texts: Iterator[str]) -> Iterator[str]:
    random = Random(0)
    for text in whole_texts:
        passage = ""
        wanted = random.randint(*PASSAGE_CHARS)
        for paragraph in text.split("\n\n"):
            passage += paragraph[: PASSAGE_CHARS[1]] + "\n\n"
            if len(passage) >= wanted:
                yield passage.strip()
                passage = ""
                wanted = random.randint(*PASSAGE_CHARS)


def sample(items: Iterator[str], most: int) -> list[str]:
    distinct = list(dict.fromkeys(items))
    return Random(0).sample(distinct, min(most, len(distinct)))
