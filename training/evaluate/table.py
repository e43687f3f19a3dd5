"""What is printed."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Row:
    data: str
    measure: str
    whorl: str
    peers: dict[str, str] = field(default_factory=dict)
    """The same figure for other programs, by their names."""


def share(part: int, whole: int) -> str:
    return f"{part / whole:.2%} ({part:,} of {whole:,})" if whole else "none to count"


def markdown(rows: list[Row]) -> str:
    peers = list(dict.fromkeys(name for row in rows for name in row.peers))
    lines = [["data", "measure", "Whorl", *peers], ["---"] * (3 + len(peers))]
    lines += [[row.data, row.measure, row.whorl, *(row.peers.get(name, "") for name in peers)] for row in rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)
