"""The five reference systems."""

from .entry import Entry
from .report import curves, score_table

ENTRIES = [Entry("cartpole_td", "specs/cartpole_td.yaml", goal=475)]


def section(results: dict) -> str:
    found = list(results.values())
    return f"## The five reference systems\n\n{score_table(found)}\n\n{curves(found, 'systems')}"
