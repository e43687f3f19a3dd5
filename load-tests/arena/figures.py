"""What the scenarios measure, and its table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    site: str
    scenario: str
    name: str
    measured: str
    goal: str
    met: bool | None
    """None if the figure is only shown."""

    @property
    def result(self) -> str:
        return {True: "ok", False: "FAILED", None: ""}[self.met]


def table(figures: list[Figure]) -> str:
    """In Markdown."""
    lines = ["| site | scenario | figure | measured | goal | result |", "|---|---|---|---|---|---|"]
    for figure in figures:
        cells = [figure.site, figure.scenario, figure.name, figure.measured, figure.goal, figure.result]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
