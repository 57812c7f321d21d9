"""Read the numbers in a file's cells, with whichever decimal mark the file uses."""

from collections.abc import Mapping, Sequence

import polars as pl

from treeio.errors import InputError
from treeio.tables.cells import NUMBER_WORDS
from treeio.tables.delimited import Cells

_WITH_COMMA = r"^\s*[+-]?\d*,\d+([eE][+-]?\d+)?\s*$"
_MAYBE_THOUSANDS = r"^\s*[+-]?[1-9]\d{0,2},\d{3}\s*$"


class Numerals:
    """A file has one decimal mark. The first block that shows one decides."""

    def __init__(self, separator: str) -> None:
        self._separator = separator
        self.decimal_mark: str | None = None

    def notice_mark(self, frame: pl.DataFrame) -> None:
        """Look for the decimal mark in columns that should hold numbers."""
        if self.decimal_mark or not frame.width:
            return
        text = pl.col(pl.String).str
        comma = text.contains(_WITH_COMMA)
        if self._separator != ";":  # Elsewhere 1,234 may well be a thousand and more.
            comma &= ~text.contains(_MAYBE_THOUSANDS)
        if _anywhere(frame, comma):
            self.decimal_mark = ","
        elif _anywhere(frame, text.contains(r"\.\d"), pl.col(pl.Float64) % 1 > 0):
            self.decimal_mark = "."

    def try_parse(self, column: pl.Series) -> pl.Series:
        """Text as numbers. A word for missing becomes NaN, and any other word null."""
        text = column
        if self.decimal_mark == ",":  # A point may then mark thousands, so it must not pass for a decimal mark.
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
        if not cell.strip(" +-").replace(",", "").replace(".", "").isdecimal():
            return None
        mark = "a decimal comma, as the other cells do" if self.decimal_mark == "," else "a decimal point"
        return f"Write it with {mark}, and without thousands separators."


def _anywhere(frame: pl.DataFrame, *conditions: pl.Expr) -> bool:
    found = frame.select(condition.any() for condition in conditions)
    return found.width > 0 and any(found.row(0))
