"""Numbers and tables, as the generated pages write them."""

import math
from collections.abc import Iterable, Sequence


def number(value: float) -> str:
    """Three significant digits, but every digit before the point."""
    whole = isinstance(value, int) or not 1e-9 < abs(value) < math.inf
    places = 0 if whole else max(0, 2 - int(f"{value:.2e}".partition("e")[2]))
    return f"{value:,.{min(places, 4)}f}".replace("-", "−")


def numbers(values: Iterable[float]) -> str:
    return ", ".join(map(number, values))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.replace("|", "\\|").split()) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
