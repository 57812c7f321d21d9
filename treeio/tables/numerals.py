"""Read the numbers in a file's cells, with whichever decimal mark the file uses."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from treeio.errors import InputError
from treeio.tables.cells import NUMBER_WORDS, is_missing
from treeio.tables.delimited import Cells, Shortcut
from treeio.tables.frames import MANY_ROWS

_FRACTION = r"^\s*[+-]?\d*[MARK]\d+([eE][+-]?\d+)?\s*$"
_THOUSANDS = r"^\s*[+-]?[1-9]\d{0,2}[MARK]\d{3}\s*$"


class Numerals:
    """A file has one decimal mark. The first block that shows one decides."""

    def __init__(self, separator: str, plain: Iterable[int] = ()) -> None:
        self._separator = separator
        self._usual_mark, self._other_mark = ",." if separator == ";" else ".,"
        self._mark: str | None = None
        self._missing_word: str | None = None
        self._plain = {str(position): position for position in plain}

    @property
    def points_are_decimal(self) -> bool:
        return (self._mark or self._usual_mark) == "."

    def shortcut(self) -> Shortcut:
        """How the next block can probably be read, going by the blocks so far."""
        if self.points_are_decimal:
            return Shortcut(frozenset(self._plain.values()), False, self._missing_word)
        if self._mark and self._separator != ",":
            return Shortcut(frozenset(self._plain.values()), True, self._missing_word)
        return Shortcut()

    def notice_mark(self, frame: pl.DataFrame) -> None:
        """Look for the decimal mark in columns that should hold numbers. The unusual mark may stand for thousands."""
        frame, floats = (frame[:, _of_type(frame, dtype)] for dtype in (pl.String, pl.Float64))
        usual = _count(frame, _matches(_FRACTION, self._usual_mark))
        if self._usual_mark == ".":
            usual += int(np.count_nonzero(np.abs(np.modf(floats.to_numpy())[0]) > 0))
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
            self._notice_words(column.name, (odd := text.gather(rows)).unique().head(2).to_list())
            odd = odd.str.strip_chars().str.to_lowercase().str.replace("\N{MINUS SIGN}", "-")
            numbers = numbers.scatter(
                rows, odd.replace_strict(NUMBER_WORDS, default=odd.cast(pl.Float64, strict=False))
            )
        return numbers

    def _notice_words(self, key: str, words: list[str]) -> None:
        """Polars can take one word for missing. A column with others must be read as text from now on."""
        if self._missing_word is None and words[0] and is_missing(words[0]):
            self._missing_word = words[0]
        if words != [self._missing_word]:
            self._plain.pop(key, None)

    def parse(self, cells: Cells, advice: Mapping[int, str], names: Sequence[str]) -> pl.DataFrame:
        """The block with the columns in `advice` as numbers. The earliest cell that is not a number is an error."""
        frame = cells.frame
        if not self._mark:
            self.notice_mark(frame[:, list(advice)])
        columns = {position: frame.to_series(position) for position in _of_type(frame, pl.String) if position in advice}
        parsed, faults = [], []
        for position, text in columns.items():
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
        frame = frame.with_columns(parsed) if parsed else frame
        # In a long block, one query for all the gaps is far quicker than one for each column later.
        return frame.with_columns(pl.col(pl.Float64).fill_null(np.nan)) if frame.height > MANY_ROWS else frame

    def with_points(self, frame: pl.DataFrame, positions: Sequence[int]) -> pl.DataFrame:
        """The block with points for the decimal commas in these columns of text."""
        if self.points_are_decimal or not positions:
            return frame
        return frame.with_columns(
            pl.nth(list(positions)).cast(pl.String).str.replace(r"^(\s*[+-]?\d+),(\d+\s*)$", "${1}.${2}")
        )

    def _mark_advice(self, cell: str) -> str | None:
        if not cell.strip().lstrip("+-").replace(",", "").replace(".", "").isdecimal():
            return None
        mark = "point" if self.points_are_decimal else "comma"
        return f"This file is read with a decimal {mark}. Use that throughout, and no thousands separators."


def _of_type(frame: pl.DataFrame, wanted: type[pl.DataType]) -> list[int]:
    return [position for position, dtype in enumerate(frame.dtypes) if isinstance(dtype, wanted)]


def _matches(pattern: str, mark: str) -> pl.Expr:
    return pl.all().str.contains(pattern.replace("MARK", mark))


def _count(frame: pl.DataFrame, condition: pl.Expr) -> int:
    counts = frame.select(condition.sum())
    return int(sum(counts.row(0))) if counts.width else 0
