"""Decide the types of a text file's columns where there is no model to say, from all of its rows."""

import math
from collections.abc import Container, Sequence

import numpy as np
import polars as pl

from treeio.errors import InputError
from treeio.layout.arrays import offsets
from treeio.tables.cells import MISSING_WORDS
from treeio.tables.names import find_columns
from treeio.tables.numerals import Numerals
from treeio.tables.sources import Piece

_STRAY_SHARE = 0.1
"""Words in up to this share of a column's cells are mistakes in a column of numbers, rather than labels."""
_WITH_MARKS = r"^\s*[+-]?(\d{1,3}([.,\s]\d{3})+|\d*)([.,]\d+)?\s*$"
"""Thousands separators, or a decimal mark that is not the file's."""
_NO_LABEL = [word for word in MISSING_WORDS if word != "none"]


def inferred(pieces: list[Piece], categorical: Sequence[str]) -> pl.DataFrame:
    """The pieces as one frame, with text as booleans, integers, floats or labels."""
    frames = [piece.values for piece in pieces]
    if (numerals := pieces[0].numerals) is None:
        return pl.concat(frames, how="diagonal_relaxed", rechunk=True)
    frame = pl.concat(frames, rechunk=True)
    declared, plain = find_columns(categorical, frame.columns), _plain_columns(frame, numerals)
    columns = []
    for position, text in enumerate(frame):
        if text.name in plain:
            columns.append(plain[text.name])
            continue
        numbers = numerals.try_parse(text)
        words = (numbers.is_null() & text.is_not_null()).arg_true()
        if len(words) and position not in declared and _is_meant_as_numbers(text.gather(words), numbers):
            raise InputError(
                f"Line {_line(pieces, words[0])}, column {text.name!r}: {text[words[0]]!r:.60} is not a plain number, "
                "though the column seems to hold numbers. Correct it, or name the column as categorical."
            )
        columns.append(_labels(text) if len(words) else _narrowest(text, numbers.fill_nan(None)))
    return pl.DataFrame(columns)


def _plain_columns(frame: pl.DataFrame, numerals: Numerals) -> dict[str, pl.Series]:
    """The columns that polars can read as numbers by itself. This also settles the decimal mark."""
    whole = _plain_numbers(frame, pl.Int64)
    rest = _without(frame, whole)
    pointed = _plain_numbers(rest, pl.Float64)
    # Looking for the mark is slow, and those columns can only speak for a point. They count if the others do not.
    if numerals.points_are_decimal:
        numerals.notice_mark(_without(rest, pointed))
    if not numerals.points_are_decimal:
        numerals.notice_mark(rest)
    return whole | pointed if numerals.points_are_decimal else whole


def _without(frame: pl.DataFrame, names: Container[str]) -> pl.DataFrame:
    return frame[:, [position for position, name in enumerate(frame.columns) if name not in names]]


def _plain_numbers(frame: pl.DataFrame, dtype: type[pl.DataType]) -> dict[str, pl.Series]:
    """The columns that hold only such numbers. One query for all saves a wide table many for each column."""
    return {
        text.name: numbers
        for text, numbers in zip(frame, frame.cast(dtype, strict=False), strict=True)
        if numbers.null_count() == text.null_count() < len(text) and not math.isnan(numbers.sum())
    }


def _is_meant_as_numbers(words: pl.Series, numbers: pl.Series) -> bool:
    return len(words) <= _STRAY_SHARE * int(numbers.is_not_nan().sum()) or words.str.contains(_WITH_MARKS).all()


def _line(pieces: list[Piece], row: int) -> int | None:
    starts = offsets([piece.values.height for piece in pieces])
    at = int(np.searchsorted(starts, row, side="right")) - 1
    return (line := pieces[at].line) and line(row - starts[at])


def _labels(text: pl.Series) -> pl.Series:
    labels = text.str.strip_chars()
    return labels.set(labels.str.to_lowercase().is_in(_NO_LABEL).fill_null(False), None)


def _narrowest(text: pl.Series, numbers: pl.Series) -> pl.Series:
    if numbers.null_count() == len(numbers) or (numbers % 1 != 0).any():
        return numbers
    written = text.filter(numbers.is_not_null()).str.strip_chars()
    if written.str.contains(r"^(?i:true|false)$").all():
        return numbers.cast(pl.Boolean)
    if written.cast(pl.Int64, strict=False).has_nulls():
        return numbers
    return text.str.strip_chars().cast(pl.Int64, strict=False)
