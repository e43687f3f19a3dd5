"""The configurations of deploy/, moved to loopback."""

from pathlib import Path


def adapted(recipe: Path, changes: dict[str, str]) -> str:
    text = recipe.read_text()
    for old, new in changes.items():
        if old not in text:
            raise RuntimeError(f"{recipe} has no {old!r}")
        text = text.replace(old, new)
    return text
