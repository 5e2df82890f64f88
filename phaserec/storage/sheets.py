"""CSV files as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from phaserec.core.errors import InputError, unknown_name

_SEPARATORS = (",", ";", "\t", "|")
_HEADER_LINES = 50
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)  # 1,234 is either 1234 or 1.234


@dataclass(frozen=True)
class Sheet:
    """Named columns of text. Names are matched in any letter case."""

    names: list[str]
    body: list[tuple[int, list[str]]]  # each row's line in the file, and its cells
    separator: str
    places: list[int]  # of the columns in the file, from 1

    def name(self, wanted: str) -> str:
        return self.names[place_of(wanted, self.names)]

    def cells(self, name: str) -> list[str]:
        place = place_of(name, self.names)
        return [cells[place] for _, cells in self.body]

    def rows(self, chosen: Sequence[int]) -> "Sheet":
        return Sheet(self.names, [self.body[row] for row in chosen], self.separator, self.places)

    def without(self, ignored: Sequence[str]) -> "Sheet":
        """Return the other columns, which must all have names of their own."""
        skipped = {place_of(name, self.names) for name in ignored}
        others = [n for n in range(len(self.names)) if n not in skipped]
        for n in (n for n in others if not self.names[n]):
            raise InputError(
                f"column {self.places[n]} has no name; name it, or ignore '' if it only "
                "numbers the rows"
            )
        kept = [place_of(self.names[n], self.names) for n in others]
        body = [(line, [cells[n] for n in kept]) for line, cells in self.body]
        names, places = [self.names[n] for n in kept], [self.places[n] for n in kept]
        return Sheet(names, body, self.separator, places)

    def filled(self, name: str) -> list[str]:
        cells = self.cells(name)
        if "" in cells:
            line = self.body[cells.index("")][0]
            raise InputError(f"row {line}, column {self.name(name)!r} is empty")
        return cells

    def has_numbers(self, name: str) -> bool:
        """Whether any cell is a number, perhaps with a unit or a sign that `numbers` refuses."""
        return any(re.match(r"\W*\d", cell) for cell in self.cells(name))

    def numbers(self, wanted: Sequence[str], decimal: str | None) -> np.ndarray:
        """Return these columns as an array (row, column)."""
        if decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', got {decimal!r}")
        names, columns = list(map(self.name, wanted)), list(map(self.filled, wanted))
        table = []
        for row, (line, _) in enumerate(self.body):
            cells = [column[row].replace("\N{MINUS SIGN}", "-") for column in columns]
            for name, cell in zip(names, cells, strict=True):
                if not NUMBER.fullmatch(cell):
                    raise InputError(f"row {line}, column {name!r}: {cell!r} is not a plain number")
            table.append((line, cells))
        _require_one_decimal_mark(table, names, decimal, self.separator)
        return np.array([[float(cell.replace(",", ".")) for cell in cells] for _, cells in table])


def read_sheet(path: Path, column: str, alone: bool = False) -> Sheet:
    """Read the table whose header has this column, which may be the only one if `alone`."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        separator, first = _find_header(text, column, alone)
        reader = csv.reader(
            io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True
        )
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as CSV in UTF-8") from None
    except csv.Error as error:
        raise InputError(f"it is not valid CSV: {error}") from None
    (_, header), *body = (row for row in rows if row[0] >= first and any(row[1]))
    if not body:
        raise InputError("it has no rows below its header")
    for line, cells in body:
        if any(cells[len(header) :]):
            raise InputError(f"row {line} has {len(cells)} cells, and the header has {len(header)}")
        cells += [""] * (len(header) - len(cells))
    used = [n for n, name in enumerate(header) if name or any(cells[n] for _, cells in body)]
    names = [header[n] for n in used]
    kept = [(line, [cells[n] for n in used]) for line, cells in body]
    return Sheet(names, kept, separator, [n + 1 for n in used])


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def place_of(name: str, header: Sequence[str]) -> int:
    places = [n for n, each in enumerate(header) if folded(each) == folded(name)]
    if not places:
        raise unknown_name("column", name, [each for each in header if each.strip()][:30])
    if len(places) > 1:
        raise InputError(f"{len(places)} columns are called {name!r}")
    return places[0]


def _find_header(text: str, name: str, alone: bool) -> tuple[str, int]:
    # A title may be the column's name too, so a line with others beside it comes first.
    try:
        return _header_of(text, name, least=2)
    except InputError:
        if not alone:
            raise
        return _header_of(text, name, least=1)


def _header_of(text: str, name: str, least: int) -> tuple[str, int]:
    """Return the separator, and the first line that has `name` among at least so many cells."""
    widest: list[str] = []
    for number, line in enumerate(text.split("\n", _HEADER_LINES)[:_HEADER_LINES], start=1):
        splits = {
            s: next(csv.reader([line], delimiter=s, skipinitialspace=True), []) for s in _SEPARATORS
        }
        filled = {s: [cell for cell in cells if cell.strip()] for s, cells in splits.items()}
        for separator, cells in sorted(filled.items(), key=lambda split: -len(split[1])):
            if folded(name) in map(folded, cells) and len(cells) >= least:
                return separator, number
            numeric = any(NUMBER.fullmatch(cell.strip()) for cell in cells)
            widest = widest if numeric or len(cells) <= len(widest) else cells
    if len(widest) < 2:
        raise InputError(f"no header names the column {name!r}, between commas, semicolons or tabs")
    raise unknown_name("column", name, [cell.strip() for cell in widest[:30]])


def _require_one_decimal_mark(
    table: list[tuple[int, list[str]]], names: list[str], decimal: str | None, separator: str
) -> None:
    """Refuse any number whose mark might be grouping thousands instead."""
    marked: dict[str, tuple[int, str, str]] = {}
    certain = {decimal} if decimal else {"."} if separator != ";" else set()
    for line, cells in table:
        for name, cell in zip(names, cells, strict=True):
            if mark := "," if "," in cell else "." if "." in cell else "":
                marked.setdefault(mark, (line, name, cell))
                if not decimal and mark not in certain and not _GROUPED.fullmatch(cell):
                    certain.add(mark)
    for mark, (line, name, cell) in marked.items():
        place = f"row {line}, column {name!r}: {cell!r}"
        if len(marked) > 1 and mark != (decimal or next(iter(marked))):
            raise InputError(
                f"{place} has {mark!r} where other numbers have the other decimal mark"
            )
        if mark not in certain:
            raise InputError(
                f"{place} may be grouping thousands; remove such marks, or give decimal {mark!r}"
            )
