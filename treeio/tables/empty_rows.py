"""Tell a row whose values are all missing from a spreadsheet's spacer. In a file, both are only separators."""

import warnings
from collections.abc import Collection

import polars as pl

from treeio.tables.delimited import Cells


class EmptyRowWarning(UserWarning):
    """A file has rows with no values in them."""


class EmptyRows:
    """An empty row is a record if other rows have gaps too, and no spare column, such as an ID, is always filled.

    The first block with an empty row decides for the whole file.
    """

    def __init__(self, width: int, values: Collection[int]) -> None:
        self._filled = {str(position) for position in range(width)}
        self._spare = self._filled - {str(position) for position in values}
        self._are_records = True if width == 1 else None
        self._count = 0

    def sift(self, cells: Cells) -> Cells:
        """The block without its spacers."""
        frame, empty = cells.frame, _empty(cells.frame)
        count = int(empty.sum())
        if self._are_records is None:
            self._filled -= {column.name for column in frame if column.null_count() > count}
            if count:
                self._are_records = len(self._filled) < frame.width and not self._filled & self._spare
        self._count += count
        if not count or self._are_records:
            return cells
        rows = (~empty).arg_true()
        return Cells(frame[rows], lambda row: cells.line(rows[row]))

    def warn(self, n_trailing: int) -> None:
        scored = self._count if self._are_records else 0
        for count, fate in (scored, "read as missing values"), (self._count - scored + n_trailing, "skipped"):
            if count:
                rows = "1 empty row was" if count == 1 else f"{count:,} empty rows were"
                warnings.warn(f"{rows} {fate}.", EmptyRowWarning, stacklevel=1)


def _empty(frame: pl.DataFrame) -> pl.Series:
    if not all(column.has_nulls() or column.dtype == pl.String for column in frame):
        return pl.Series([], dtype=pl.Boolean)
    blank = pl.col(pl.String).str.strip_chars().fill_null("") == ""
    is_empty = pl.all_horizontal(blank, pl.col(pl.Float64).is_null())
    first_few = frame[:, :8].select(is_empty).to_series()  # These nearly always settle it, however wide the table.
    return frame.select(is_empty).to_series() if first_few.any() else first_few
