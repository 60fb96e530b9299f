"""Reads columns of numbers from a CSV file, as people and their programs save one."""

import csv
import json
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from rlgraph.data.log import LogError
from rlgraph.spec.faults import suggest

HEAD = 2**20  # characters, which must show the header and the decimal mark
MOST_TITLE_LINES = 200
CELLS = 2**21  # read at a time
DELIMITERS = (",", ";", "\t", "|", " ")
TOO_LONG = "has more cells than the header; does one sign both part cells and mark decimals?"
SUMMARIES = {"total", "totals", "sum", "mean", "average"}
TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
WITH_COMMA, WITH_POINT = (re.compile(rf"[-+]?\d*{x}\d+(e[-+]?\d+)?", re.I) for x in (",", r"\."))
MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def plain(name: str) -> str:
    """A column's name, whatever its letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


@dataclass
class Table:
    path: Path
    encoding: str
    delimiter: str
    header: list[str]
    header_row: int  # counted from 1, as in an editor or a spreadsheet
    sample: list[list[str]]  # the first rows below it

    @classmethod
    def open(cls, path: Path, is_wanted: Callable[[str], bool]) -> "Table":
        """The header is the first line with the most wanted names, whichever sign parts them."""
        with path.open("rb") as raw:
            encoding = json.detect_encoding(raw.read(4))  # It knows Unicode's byte-order marks.
        with path.open(encoding=encoding, errors="replace") as file:
            lines = file.readlines(HEAD)
        if not lines or "\0" in "".join(lines[:MOST_TITLE_LINES]):
            problem = "is not text; save it as CSV" if lines else "is empty"
            raise LogError(f"{path.name} {problem}")
        headers = [
            (_cells(line.lstrip("#% "), delimiter), row, delimiter)  # as savetxt writes one
            for delimiter in DELIMITERS
            for row, line in enumerate(lines[:MOST_TITLE_LINES], 1)
        ]

        def merit(header: tuple[list[str], int, str]) -> tuple[int, bool, int]:
            names, _, delimiter = header
            return len(set(filter(is_wanted, names))), delimiter != " ", len(names)

        names, row, delimiter = max(headers, key=merit)
        sample = [_cells(line, delimiter) for line in lines[row:]]
        return cls(path, encoding, delimiter, names, row, sample)

    def place(self, row: int) -> str:
        return f"{self.path.name}, row {row:,}"

    def find(self, name: str, key: str) -> int:
        """The place of a column that this key of `data` names."""
        alike = [i for i, x in enumerate(self.header) if plain(x) == plain(name)]
        found = [i for i in alike if self.header[i] == name] or alike
        if len(found) == 1:
            return found[0]
        where = self.place(self.header_row)
        if found:
            raise LogError(f"{where}: {len(found)} columns are called {name!r}; rename one", key)
        garbled = "\N{REPLACEMENT CHARACTER}" in "".join(self.header) and not name.isascii()
        remedy = "save the file as UTF-8" if garbled else suggest(name, filter(None, self.header))
        raise LogError(f"{where}: there is no column {name!r}; {remedy}", key)

    def read(
        self, groups: Mapping[str, Sequence[int]], label: int | None
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each group's columns, with NaN for an empty cell, and the numbers of the rows.

        The column `label` may hold any text, and gives a number that is equal where that is.
        """
        numeric = [i for columns in groups.values() for i in columns if i != label]
        decimal = self._decimal_mark(numeric)
        parts: dict[str, list[np.ndarray]] = {key: [] for key in groups}
        rows, unfilled, last = [], [], pd.DataFrame()
        final = max(i for i, name in enumerate(self.header) if name)
        for chunk in self._chunks(decimal, label):
            for key, columns in groups.items():
                read = [
                    _codes(chunk[i]) if i == label else self._numbers(chunk[i], key, decimal)
                    for i in columns
                ]
                parts[key].append(np.column_stack(read))
            rows.append(chunk.index.to_numpy())
            unfilled.append(chunk.index[chunk[final].isna() & chunk[numeric].notna().all(axis=1)])
            last = chunk.tail(1) if len(chunk) else last
        if last.empty:
            raise LogError(f"{self.place(self.header_row)}: no rows follow this header")
        if SUMMARIES.intersection(plain(str(cell)).rstrip(":") for cell in last.iloc[0]):
            raise LogError(f"{self.place(last.index[0])} sums the others up; remove it")
        if self._is_cut_off():
            raise LogError(f"{self.place(last.index[0])} was cut off as it was written; remove it")
        if 0 < 2 * sum(map(len, unfilled)) < sum(map(len, rows)):
            self._require_all_cells(set(np.concatenate(unfilled)))
        return {key: np.concatenate(parts.pop(key)) for key in groups}, np.concatenate(rows)

    def _require_all_cells(self, rows: set[int]) -> None:
        """A row that has lost a cell has its later ones in the wrong columns."""
        with self._below_header() as file, suppress(csv.Error):
            lines = csv.reader(file, delimiter=self.delimiter, skipinitialspace=True)
            for row, cells in enumerate(lines, self.header_row + 1):
                if row in rows and len(cells) < len(self.header):
                    raise LogError(f"{self.place(row)} has fewer cells than most; one may be lost")

    @contextmanager
    def _below_header(self) -> Iterator[TextIO]:
        with self.path.open(encoding=self.encoding, errors="replace") as file:
            for _ in range(self.header_row):
                file.readline()
            yield file

    def _is_cut_off(self) -> bool:
        """A last line with no end and too few cells may have lost digits of its last number."""
        with self.path.open("rb") as raw:
            raw.seek(max(self.path.stat().st_size - HEAD, 0) // 4 * 4)
            *_, before, last = ("\n" + raw.read().decode(self.encoding, "replace")).split("\n")
        if not last.strip() or "\r" in last:
            return False
        sizes = [len(_cells(line.strip(), self.delimiter)) for line in (last, before)]
        return sizes[0] < min(sizes[1], len(self.header))

    def _decimal_mark(self, columns: Sequence[int]) -> str:
        cells = [
            (row, cells[i])
            for row, cells in enumerate(self.sample, self.header_row + 1)
            for i in columns
            if i < len(cells) and "," in cells[i] and WITH_COMMA.fullmatch(cells[i])
        ]
        if not cells:  # The first rows may hold only whole numbers.
            seen = (x[i] for x in self.sample for i in columns if i < len(x))
            return (
                "," if self.delimiter == ";" and not any(map(WITH_POINT.fullmatch, seen)) else "."
            )
        if self.delimiter != ";" and all(MAYBE_THOUSANDS.fullmatch(text) for _, text in cells):
            row, text = cells[0]
            problem = f"the comma in {text} may mark decimals or thousands"
            raise LogError(f"{self.place(row)}: {problem}; save it with points, and no separators")
        return ","

    def _chunks(self, decimal: str, label: int | None) -> Iterator[pd.DataFrame]:
        """Without blank rows, and indexed by row. A spare column catches a row that is too long."""
        spare = len(self.header)
        with self._below_header() as file:
            try:
                with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
                    for chunk in pd.read_csv(
                        file,
                        sep=r"\s+" if self.delimiter == " " else self.delimiter,
                        decimal=decimal,
                        names=range(spare + 1),
                        index_col=False,
                        dtype={} if label is None else {label: object},
                        skip_blank_lines=False,
                        skipinitialspace=True,
                        low_memory=False,
                        chunksize=max(CELLS // spare, 100),
                    ):
                        chunk.index += self.header_row + 1
                        if (row := chunk[spare].first_valid_index()) is not None:
                            raise LogError(f"{self.place(row)} {TOO_LONG}")
                        yield chunk.dropna(how="all")
            except pd.errors.ParserError as error:
                if line := re.search(r"fields in line (\d+)", str(error)):
                    raise LogError(
                        f"{self.place(self.header_row + int(line[1]))} {TOO_LONG}"
                    ) from None
                raise LogError(f"{self.path.name}: {str(error).strip()}") from None

    def _numbers(self, column: pd.Series, key: str, decimal: str) -> np.ndarray:
        if column.dtype.kind in "biuf":
            return column.to_numpy(float)
        text = column.astype("string").str.strip().replace("", None)
        swapped = text.str.translate(str.maketrans(",.", ".,")) if decimal == "," else text
        signed = swapped.str.replace("\N{MINUS SIGN}", "-")
        numbers = pd.to_numeric(signed, errors="coerce").astype(float)
        numbers = numbers.fillna(text.str.lower().map(TRUTHS).astype(float))
        if (bad := text[text.notna() & numbers.isna()]).size:
            row, cell = next(bad.items())
            mixed = (WITH_POINT if decimal == "," else WITH_COMMA).fullmatch(cell)
            problem = f"but other rows mark decimals with {decimal!r}" if mixed else "not a number"
            name = self.header[column.name]
            if plain(cell) == plain(name):
                problem = "as in the header; remove that row, and part joined logs by `episode`"
            elif row == self.header_row + 1 and not re.search(r"\d", cell):
                problem += "; if that row holds units, remove it"
            raise LogError(f"{self.place(row)}: {name} is {cell[:40]!r}, {problem}", key)
        return numbers.to_numpy()


def _codes(column: pd.Series) -> np.ndarray:
    places, names = pd.factorize(column)
    hashes = pd.util.hash_array(np.array([plain(x) for x in names], object))
    return np.append(hashes >> 12, np.nan)[places]  # float64 holds the 52 bits that are left.


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]
