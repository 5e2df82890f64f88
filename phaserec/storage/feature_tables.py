"""Tables of features as people save them: CSV and NumPy files."""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from phaserec.core.errors import FormatError, InputError, unknown_name
from phaserec.core.files import PathLike
from phaserec.core.resources import require_memory
from phaserec.core.settings import located
from phaserec.states.ensemble import Ensemble
from phaserec.states.tables import table_of

_SEPARATORS = (",", ";", "\t", "|")
_HEADER_LINES = 50
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)  # 1,234 is either 1234 or 1.234


@dataclass(frozen=True)
class _Columns:
    label: str | None
    features: Sequence[str]  # if empty, every column but the label and the ignored ones
    ignored: Sequence[str]


def read_table(
    path: PathLike,
    label: str | None,
    ignore: Sequence[str] = (),
    decimal: str | None = None,
    features: Sequence[str] = (),
    classes: Sequence[str] = (),
) -> Ensemble:
    """Read a CSV, .npy or .npz file as rows for an embedding.

    `features` and `classes` hold a new table to those of an earlier one.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is a folder" if path.is_dir() else f"{path} does not exist")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', got {decimal!r}")
    columns = _Columns(label, features, ignore)
    is_numpy = path.suffix.lower() in (".npy", ".npz")
    require_memory(
        path.stat().st_size * (4 if is_numpy else 20), f"reading {path}", "use fewer rows"
    )
    with located(str(path)):
        values, names, labels = (
            _read_numpy(path, columns) if is_numpy else _read_csv(path, columns, decimal)
        )
        numbers, classes = _classes(labels, classes) if labels else (None, classes)
        about = {"distribution": f"the {len(values)} rows of {path.name}"}
        return table_of(values, numbers, names, class_names=classes, description=about)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def _place(name: str, header: Sequence[str]) -> int:
    places = [n for n, each in enumerate(header) if _folded(each) == _folded(name)]
    if not places:
        raise unknown_name("column", name, [each for each in header if each.strip()][:30])
    if len(places) > 1:
        raise InputError(f"{len(places)} columns are called {name!r}")
    return places[0]


def _chosen(header: Sequence[str], columns: _Columns) -> tuple[list[int], int | None]:
    label = None if columns.label is None else _place(columns.label, header)
    if columns.features:
        return [_place(name, header) for name in columns.features], label
    skipped = {label, *(_place(name, header) for name in columns.ignored)}
    return [_place(name, header) for n, name in enumerate(header) if n not in skipped], label


def _read_csv(
    path: Path, columns: _Columns, decimal: str | None
) -> tuple[np.ndarray, list[str], list[str]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        separator, first = _find_header(text, columns)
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
    if "" in names and "" not in columns.ignored and not columns.features:
        raise InputError(
            f"column {used[names.index('')] + 1} has no name; name it, or ignore '' if it only "
            "numbers the rows"
        )
    features, label = _chosen(names, columns)
    for line, cells in body:
        for n in features if label is None else (*features, label):
            if not (cell := cells[used[n]]):
                raise InputError(f"row {line}, column {names[n]!r} is empty")
            if n != label and not _NUMBER.fullmatch(cell.replace("\N{MINUS SIGN}", "-")):
                raise InputError(f"row {line}, column {names[n]!r}: {cell!r} is not a plain number")
    table = [
        (line, [cells[used[n]].replace("\N{MINUS SIGN}", "-") for n in features])
        for line, cells in body
    ]
    chosen = [names[n] for n in features]
    _require_one_decimal_mark(table, chosen, decimal, separator)
    values = np.array([[float(cell.replace(",", ".")) for cell in cells] for _, cells in table])
    return values, chosen, [] if label is None else [cells[used[label]] for _, cells in body]


def _find_header(text: str, columns: _Columns) -> tuple[str, int]:
    """Return the separator, and the first line that has a wanted column beside others."""
    name = columns.label or columns.features[0]
    least = 1 if columns.label is None and len(columns.features) == 1 else 2
    widest: list[str] = []
    for number, line in enumerate(text.split("\n", _HEADER_LINES)[:_HEADER_LINES], start=1):
        splits = {
            s: next(csv.reader([line], delimiter=s, skipinitialspace=True), []) for s in _SEPARATORS
        }
        filled = {s: [cell for cell in cells if cell.strip()] for s, cells in splits.items()}
        for separator, cells in sorted(filled.items(), key=lambda split: -len(split[1])):
            if _folded(name) in map(_folded, cells) and len(cells) >= least:
                return separator, number
            numeric = any(_NUMBER.fullmatch(cell.strip()) for cell in cells)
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


def _read_numpy(path: Path, columns: _Columns) -> tuple[np.ndarray, list[str], list[str]]:
    try:
        stored = np.load(path, allow_pickle=False)
        arrays = {"": stored} if isinstance(stored, np.ndarray) else dict(stored)
    except (ValueError, OSError, EOFError, zipfile.BadZipFile) as error:
        raise FormatError(f"{path} is not a NumPy file of plain arrays: {error}") from None
    if "" in arrays and stored.dtype.names:
        arrays = {name: stored[name] for name in stored.dtype.names}
    elif "" in arrays:
        if stored.ndim != 2:
            raise InputError(f"expected rows and columns, got the shape {stored.shape}")
        arrays = {str(n): column for n, column in enumerate(stored.T)}
        if columns.label and re.fullmatch(r"-\d+", columns.label):
            columns = _Columns(str(len(arrays) + int(columns.label)), (), columns.ignored)
    header = list(arrays)
    features, label = _chosen(header, _Columns(columns.label, (), columns.ignored))
    blocks = [arrays[header[n]] for n in features]
    if len({array.shape[:1] for array in arrays.values()}) != 1 or not blocks or not blocks[0].ndim:
        raise InputError("it needs a label and features, with one entry for each row")
    for n, block in zip(features, blocks, strict=True):
        if block.dtype.kind not in "biuf":
            raise InputError(f"column {header[n]!r} holds {block.dtype} values, not real numbers")
    values = np.hstack([block.reshape(len(block), -1) for block in blocks])
    names = [header[n] for n in features] if values.shape[1] == len(features) else []
    if names and set(columns.features) == set(names):
        values, names = (
            values[:, [names.index(name) for name in columns.features]],
            list(columns.features),
        )
    return (
        values,
        names,
        [] if label is None else arrays[header[label]].astype(str).ravel().tolist(),
    )


def _classes(labels: list[str], known: Sequence[str]) -> tuple[list[int], Sequence[str]]:
    """Number the classes in the order of their values or names. Letter case does not part them."""

    def key(text: str) -> tuple[bool, float | str]:
        numeric = _NUMBER.fullmatch(text)
        return not numeric, float(text.replace(",", ".")) if numeric else _folded(text)

    keys = {text: key(text) for text in dict.fromkeys(labels)}
    if missing := next((text for text in keys if text.lower() in ("nan", "n/a", "#n/a", "")), None):
        raise InputError(
            f"the label of data row {labels.index(missing) + 1} is missing ({missing!r})"
        )
    names = known or [
        f"{value:.15g}" if isinstance(value, float) else value
        for _, value in sorted(set(keys.values()))
    ]
    if not known and len(names) > max(10, len(labels) // 2):
        raise InputError(
            f"the label has {len(names)} values in {len(labels)} rows, so it is not a class"
        )
    numbers = {key(name): number for number, name in enumerate(names)}
    for text in keys:
        if keys[text] not in numbers:
            raise InputError(f"the label {text!r} is not among the known classes {list(names)}")
    classes = [numbers[keys[text]] for text in labels]
    sizes = Counter(names[number] for number in classes)
    words = [name for name, size in sizes.items() if size > 1 and not _NUMBER.fullmatch(name)]
    for name in () if known else (name for name, size in sizes.items() if size == 1):
        if meant := next((word for word in words if len(word) > 2 and word in name), None):
            raise InputError(f"only one row has the label {name!r}; is it meant to be {meant!r}?")
    return classes, names
