"""Signs that a CSV file, although every cell is a number, would teach the wrong thing."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import pairwise

import numpy as np

TIME_NAME = re.compile(r"(t|(?i:time|timestamp))(_m?s| ?[(\[].*)?")
DATE_OR_TIME = re.compile(r"(\d{4})[-/](\d\d)[-/](\d\d)|(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?")
FIRST_ROWS = 500
FAR = 10  # times the span of a column's other values
RARE = 0.01  # of the rows


def falling_clock(
    header: Sequence[str], rows: Sequence[Sequence[str]], observed: Container[int]
) -> str | None:
    """A column of times that mostly fall. It may be a countdown, if observed or another rises."""
    trends = {}
    for i, name in enumerate(header):
        is_named = bool(TIME_NAME.fullmatch(name)) and i not in observed
        times = [x for row in rows[:FIRST_ROWS] if row[i:] and (x := _time(row[i], is_named))]
        trends[name] = sum((b > a) - (b < a) for a, b in pairwise(times))
    falling = [name for name, trend in trends.items() if trend < -1]
    return falling[0] if falling and max(trends.values()) <= 0 else None


def _time(cell: str, may_be_number: bool) -> tuple[float, ...]:
    """It orders like the time. A date that does not begin with its year is left out."""
    if found := DATE_OR_TIME.findall(cell):
        return tuple(
            float(f"0.{part}" if i == 6 else part)
            for match in found
            for i, part in enumerate(match)
            if part
        )
    try:
        return (float(cell.replace(",", ".")),) if may_be_number else ()
    except ValueError:
        return ()


def outliers(values: np.ndarray) -> Iterator[tuple[int, int]]:
    """The first row, and the column, of each extreme such as a failed sensor's −9999."""
    for place, column in enumerate(values.T):
        column = np.ascontiguousarray(column)
        for extreme in (column.min(), column.max()):
            is_extreme = column == extreme
            if is_extreme.mean() < RARE:
                others = column[~is_extreme]
                low, high = others.min(), others.max()
                if max(low - extreme, extreme - high) > FAR * (high - low) > 0:
                    yield int(is_extreme.argmax()), place
