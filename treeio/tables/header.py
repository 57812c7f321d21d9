"""Find the separator and the header line of delimited text, from the names or the shape that are expected."""

import csv
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from itertools import islice

from treeio.errors import InputError
from treeio.layout import Features
from treeio.tables.cells import as_number, is_missing, plain
from treeio.tables.names import is_index, loose
from treeio.wording import quoted

_SEPARATORS = "\t;|,"
"""Commas come last, because they also stand in numbers."""
_MOST_LINES = 200


@dataclass(frozen=True)
class Header:
    separator: str
    names: tuple[str, ...]
    n_lines: int
    """How many lines come before the data."""
    padded: bool = False
    """Whether a space follows each separator."""


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    first_line: int
    end_line: int
    separator: str

    def as_header(self) -> Header:
        padded = len(self.cells) > 1 and all(cell.startswith(" ") for cell in self.cells[1:])
        names = [cell[1:].removeprefix('"').removesuffix('"') for cell in self.cells[1:]] if padded else self.cells[1:]
        return Header(self.separator, (self.cells[0], *names), self.end_line, padded)


def header_with_names(head: bytes, wanted: Collection[str]) -> Header:
    """The line that holds the most of the wanted names. Whatever stands above it is a title."""
    lines, spellings = _lines(head), {loose(name) for name in wanted}
    best, best_rank = None, (0, False, False)
    for separator in _likeliest_first(lines):
        rows = list(_rows(lines, separator))
        usual = _usual_width(rows)
        for row in rows:
            found = len(spellings & {loose(cell.strip(' "')) for cell in row.cells})
            if found and (rank := (found, len(row.cells) > 1, len(row.cells) == usual)) > best_rank:
                best, best_rank = row, rank
            if best and best_rank == (len(spellings), True, True):
                return best.as_header()
    if best:
        return best.as_header()
    row = _table_rows(lines, len(wanted))[0]
    if all(as_number(cell.replace(",", ".")) is None for cell in row.cells if cell):
        return row.as_header()  # So that the error can offer the nearest names.
    raise InputError(f"No line names the columns {quoted(list(wanted))}. Add a header line.")


def header_by_shape(head: bytes, features: Features) -> Header:
    """For a model without names: the first line of words, unless data comes first."""
    rows = _table_rows(lines := _lines(head), features.count)
    lists = [*features.labels.values(), *(unpaired.labels for unpaired in features.unpaired_labels)]
    labels = {plain(str(label)) for labels in lists for label in labels}
    for position, row in enumerate(rows):
        cells = [cell for cell in row.cells if cell.strip()]
        words = [cell for cell in cells if as_number(cell.replace(",", ".")) is None and plain(cell) not in labels]
        if len(words) < len(cells):
            if _numbers_the_columns(row, rows[position + 1 :]):
                return row.as_header()
            n_lines = row.first_line if any(map(_has_content, lines[: row.first_line])) else 0
            return Header(row.separator, tuple(map(features.name, range(len(row.cells)))), n_lines)
        if len(words) >= min(2, features.count):
            return row.as_header()
    return rows[0].as_header()


def _numbers_the_columns(row: _Row, below: Sequence[_Row]) -> bool:
    """Whether this is the header 0, 1, 2 that pandas writes for a frame made from an array."""
    has_index = is_index(row.cells[0])
    cells = row.cells[has_index:]
    if set(cells) != set(map(str, range(len(cells)))):
        return False
    if all(cell.lstrip("-").isdecimal() or is_missing(cell) for other in below for cell in other.cells):
        if has_index and [other.cells[0] for other in below] == list(map(str, range(len(below)))):
            return True
        raise InputError(
            f"Line {row.first_line + 1} could be a header or a row of data. Start the file with the header f0, f1, ..."
        )
    return True


def _lines(head: bytes) -> list[str]:
    lines = [line.decode() for line in islice(BytesIO(head), _MOST_LINES)]
    if not any(map(_has_content, lines)):
        raise InputError("It is empty. Give a table with a header line and rows.")
    return lines


def _has_content(line: str) -> bool:
    return bool(line.strip(f'{_SEPARATORS} "\r\n'))


def _likeliest_first(lines: list[str]) -> list[str]:
    """The order saves time. It also gives a lone column tabs, so that its cells may hold commas."""
    return sorted(_SEPARATORS, key=lambda separator: separator not in lines[0])


def _rows(lines: list[str], separator: str) -> Iterator[_Row]:
    """The rows that are not empty. A title's stray quote spoils only its own line."""
    first = 0
    while first < len(lines):
        reader, end = csv.reader(lines[first:], delimiter=separator, strict=True), first + 1
        with suppress(csv.Error):
            cells, end = next(reader), first + reader.line_num
            if any(cell.strip() for cell in cells):
                yield _Row(cells, first, end, separator)
        first = end


def _usual_width(rows: Sequence[_Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _table_rows(lines: list[str], least_width: int) -> list[_Row]:
    """The rows from the first that could belong to the table, under the separator that gives a wide enough one."""
    splits = [list(_rows(lines, separator)) for separator in _SEPARATORS]
    rows = max(splits, key=lambda rows: min(_usual_width(rows), max(2, least_width)))
    if not rows:
        raise InputError("No line can be read as a row. Check that it is a table, and its quotation marks.")
    usual = _usual_width(rows)
    # A short line of numbers is a damaged row, which must be reported rather than skipped as a title.
    fits = (len(row.cells) >= usual or all(as_number(cell) is not None for cell in row.cells) for row in rows)
    return rows[list(fits).index(True) :]
