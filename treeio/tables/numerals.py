"""Read the numbers in a file's cells, with whichever decimal mark the file uses."""

from collections.abc import Mapping, Sequence

import polars as pl

from treeio.errors import InputError
from treeio.tables.cells import NUMBER_WORDS
from treeio.tables.delimited import Cells

_FRACTION = r"^\s*[+-]?\d*[MARK]\d+([eE][+-]?\d+)?\s*$"
_THOUSANDS = r"^\s*[+-]?[1-9]\d{0,2}[MARK]\d{3}\s*$"


class Numerals:
    """A file has one decimal mark. The first block that shows one decides."""

    def __init__(self, separator: str) -> None:
        self._usual_mark, self._other_mark = ",." if separator == ";" else ".,"
        self._mark: str | None = None

    @property
    def points_are_decimal(self) -> bool:
        return (self._mark or self._usual_mark) == "."

    def notice_mark(self, frame: pl.DataFrame) -> None:
        """Look for the decimal mark in columns that should hold numbers. The unusual mark may stand for thousands."""
        if self._mark or not frame.width:
            return
        usual = _count(frame, _matches(_FRACTION, self._usual_mark))
        if self._usual_mark == ".":
            usual += _count(frame, (pl.col(pl.Float64) % 1).fill_nan(0) > 0)
        other = _matches(_FRACTION, self._other_mark)
        if _count(frame, other) > usual and _count(frame, other & ~_matches(_THOUSANDS, self._other_mark)):
            self._mark = self._other_mark
        elif usual:
            self._mark = self._usual_mark

    def try_parse(self, column: pl.Series) -> pl.Series:
        """Text as numbers. A word for missing becomes NaN, and any other word null."""
        text = column
        if not self.points_are_decimal:  # A point may then mark thousands, so it must not pass for a decimal mark.
            text = text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() > column.null_count():
            rows = (numbers.is_null() & column.is_not_null()).arg_true()
            odd = text.gather(rows).str.strip_chars().str.to_lowercase().str.replace("\N{MINUS SIGN}", "-")
            meant = odd.replace_strict(NUMBER_WORDS, default=odd.cast(pl.Float64, strict=False))
            numbers = numbers.scatter(rows, meant)
        return numbers

    def parse(self, cells: Cells, advice: Mapping[int, str], names: Sequence[str]) -> pl.DataFrame:
        """The block with the columns in `advice` as numbers. The earliest cell that is not a number is an error."""
        columns = {position: cells.frame.to_series(position) for position in advice}
        self.notice_mark(pl.DataFrame(list(columns.values())))
        parsed, faults = [], []
        for position, text in columns.items():
            if text.dtype == pl.String:
                parsed.append(self.try_parse(text))
                if parsed[-1].null_count() > text.null_count():
                    faults.append(((parsed[-1].is_null() & text.is_not_null()).arg_true()[0], position))
        if faults:
            row, position = min(faults)
            cell = columns[position][row]
            raise InputError(
                f"Line {cells.line(row)}, column {names[position]!r}: {cell!r:.60} is not a number. "
                f"{self._mark_advice(cell) or advice[position]}"
            )
        return cells.frame.with_columns(parsed) if parsed else cells.frame

    def _mark_advice(self, cell: str) -> str | None:
        if not cell.strip().lstrip("+-").replace(",", "").replace(".", "").isdecimal():
            return None
        mark = "point" if self.points_are_decimal else "comma"
        return f"This file is read with a decimal {mark}. Use that throughout, and no thousands separators."


def _matches(pattern: str, mark: str) -> pl.Expr:
    return pl.col(pl.String).str.contains(pattern.replace("MARK", mark))


def _count(frame: pl.DataFrame, condition: pl.Expr) -> int:
    counts = frame.select(condition.sum())
    return int(sum(counts.row(0))) if counts.width else 0
