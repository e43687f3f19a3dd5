"""Tests `--protect` with real programs, on loopback alone. `scripts/bench arena` runs it.

A scenario puts Whorl in front of a site, sends swarms and people at it, and reports figures.
"""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
CHECKOUT = PACKAGE.parent.parent
