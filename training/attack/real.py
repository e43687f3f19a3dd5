"""Harmless real traffic, split so that no site or source is in two parts."""

import gzip
import json
from dataclasses import replace
from pathlib import Path

from evaluate.datasets import Dataset, Kind, in_paths

from attack import documents
from attack.corpus import Part

# A log has attacks in it that nobody has labelled.
HARMLESS = (Kind.PAGE_LOADS, Kind.TEXT, Kind.BODIES, Kind.AGENTS)
# A page's requests go to many hosts, so page loads are split by their source.
WHOLE_FILES = {
    "page-loads-pagexray": Part.CORE,
    "page-loads-chrome-har": Part.VALIDATION,
    "page-loads-perfcascade": Part.HELD_OUT,
    "shop-searches": Part.HELD_OUT,
}
# Any other file is split into stretches, since neighbouring rows are often nearly the same.
STRETCHES = 20


def datasets(data_folders: list[Path], text_folders: list[Path], parts: list[Part]) -> list[Dataset]:
    found = [part_of(it, parts) for it in in_paths(data_folders, read_log=lambda _: []) if it.kind in HARMLESS]
    for name, read in {"passages": documents.passages, "sentences": documents.sentences}.items():
        records = [{"value": text} for folder in text_folders for text in read(folder, parts)]
        found.append(Dataset(f"documents-{name}", Kind.TEXT, records))
    return [it for it in found if it.records]


def part_of(dataset: Dataset, parts: list[Part]) -> Dataset:
    def part(index: int) -> Part:
        return WHOLE_FILES.get(dataset.name) or Part.at(index * STRETCHES // len(dataset.records))

    return replace(dataset, records=[it for index, it in enumerate(dataset.records) if part(index) in parts])


def write(chosen: list[Dataset], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for dataset in chosen:
        with gzip.open(folder / f"{dataset.name}.jsonl.gz", "wt") as file:
            file.writelines(json.dumps(it) + "\n" for it in dataset.records)
