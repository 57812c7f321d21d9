"""Split delimited text into rows and cells, a block at a time.

Polars reads regular blocks. It fills short rows and misplaces stray quotes without a word, so any block that is not
regular goes through the `csv` module instead, which also knows each row's line.
"""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import chain, islice

import numpy as np
import polars as pl

from treeio.errors import InputError
from treeio.tables.header import Header


@dataclass(frozen=True)
class Cells:
    """The rows of one block. The frame's columns are named by position."""

    frame: pl.DataFrame
    line: Callable[[int], int]
    """The line on which a row starts."""


@dataclass(frozen=True)
class Shortcut:
    """The columns that polars should first try to read as numbers itself, which is quickest, and how."""

    positions: frozenset[int] = frozenset()
    decimal_comma: bool = False
    missing_word: str | None = None


class Splitter:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.shortcut = Shortcut()
        self.n_trailing = 0
        """How many rows of nothing but separators came after the data, as spreadsheets leave them."""
        self._blank = f" \t\r\n{header.separator}".encode()
        self._keys = [str(position) for position in range(len(header.names))]

    def split(self, head: bytes, blocks: Iterator[bytes]) -> Iterator[Cells]:
        """At least one `Cells`, even if there are no rows."""
        line, rest = self.header.n_lines + 1, b""
        blocks = chain([head.split(b"\n", self.header.n_lines)[-1]], blocks)
        # Each column of a block has a fixed cost, so a very wide table takes several blocks at once.
        together = min(4, 1 + len(self._keys) // 5000)
        while group := list(islice(blocks, together)):
            block, rest = self._cut_after_data(b"".join([rest, *group] if rest else group))
            if (frame := self._regular(block)) is not None:
                yield Cells(frame, partial(self._line, block, line))
                line += _count(block, "\n")
            else:
                rows, starts, n_lines = self._records(block, line)
                frame = pl.DataFrame(rows, dict.fromkeys(self._keys, pl.String), orient="row")
                yield Cells(frame.with_columns(pl.all().replace("", None)), starts.__getitem__)
                line, rest = line + n_lines, block.split(b"\n", n_lines)[-1] + rest
        if rest.strip(self._blank):
            raise InputError(f"Line {line}: a quotation mark is never closed. Is the file cut short?")
        self.n_trailing = sum(self.header.separator.encode() in row for row in BytesIO(rest))

    def _cut_after_data(self, block: bytes) -> tuple[bytes, bytes]:
        """Empty rows at the end of a block wait to see if more data follows."""
        if block[block.rfind(b"\n", 0, -1) + 1 :].strip(self._blank):
            return block, b""
        end = len(block.rstrip(self._blank))
        end = end and block.index(b"\n", end) + 1
        return block[:end], block[end:]

    def _regular(self, block: bytes) -> pl.DataFrame | None:
        """The block as polars reads it, if every row has one cell for each column."""
        if b'"' in block and (self.header.padded or _count(block, '"') % 2):
            return None
        frame = self._parse(block)
        if frame is None and b'"' not in block and len(self._keys) > 1:
            frame = self._parse(b"".join(line for line in BytesIO(block) if not line.isspace()))  # Without blank lines.
        return frame

    def _parse(self, block: bytes) -> pl.DataFrame | None:
        frame = self._read(block, self.shortcut)
        # With a decimal comma, polars takes points too, though they may mark thousands.
        if frame is not None and self.shortcut.decimal_comma and _count_outside_text(block, frame, "."):
            frame = None
        if frame is None and self.shortcut.positions:
            frame = self._read(block, Shortcut())
        if frame is None or not frame.to_series(-1).has_nulls():
            return frame
        is_full = _count_outside_text(block, frame, self.header.separator) == frame.height * (frame.width - 1)
        return frame if is_full else None

    def _read(self, block: bytes, shortcut: Shortcut) -> pl.DataFrame | None:
        floats = [self._keys[position] for position in shortcut.positions]
        try:  # Choosing columns here would hide rows that have too many cells.
            return pl.read_csv(
                block,
                has_header=False,
                separator=self.header.separator,
                schema=dict.fromkeys(self._keys, pl.String) | dict.fromkeys(floats, pl.Float64),
                decimal_comma=shortcut.decimal_comma,
                null_values=dict.fromkeys(floats, shortcut.missing_word) if shortcut.missing_word else None,
            )
        except (pl.exceptions.PolarsError, OSError):  # It takes some text for the start of compressed data.
            return None

    def _line(self, block: bytes, first_line: int, row: int) -> int:
        return self._records(block, first_line)[1][row]

    def _records(self, block: bytes, first_line: int) -> tuple[list[list[str]], list[int], int]:
        """The rows, the line of each, and how many lines they take. A row whose quote is still open is left out."""
        lines = (line.decode() for line in BytesIO(block))
        reader = csv.reader(lines, delimiter=self.header.separator, skipinitialspace=self.header.padded, strict=True)
        rows, starts, n_lines = [], [], 0
        try:
            for cells in reader:
                if max(1, len(cells)) >= len(self._keys) or _has_text(cells):
                    rows.append(self._fitted(cells or [""], first_line + n_lines))
                    starts.append(first_line + n_lines)
                n_lines = reader.line_num
        except csv.Error as error:
            if str(error) != "unexpected end of data":
                raise InputError(f"Line {first_line + n_lines}: {error}. Check its quotation marks.") from error
        return rows, starts, n_lines

    def _fitted(self, cells: list[str], line: int) -> list[str]:
        """Only empty cells may be added or dropped: after the last column, or under a header's trailing separator."""
        names = self.header.names
        if len(cells) == len(names):
            return cells
        if _has_text(cells[len(names) :]) or _has_text(names[len(cells) :]):
            raise InputError(
                f"Line {line} has {len(cells)} {'cell' if len(cells) == 1 else 'cells'}, "
                f"but the table has {len(names)} columns. "
                f"Is it cut short, not a row, or is there a {self.header.separator!r} in a cell without quotes?"
            )
        return (cells + [""] * len(names))[: len(names)]


def _has_text(cells: Sequence[str]) -> bool:
    return any(cell.strip() for cell in cells)


def _count_outside_text(block: bytes, frame: pl.DataFrame, character: str) -> int:
    count = _count(block, character)
    if count and pl.String in frame.dtypes:
        count -= sum(frame.select(pl.col(pl.String).str.count_matches(character, literal=True).sum()).row(0))
    return count


def _count(block: bytes, character: str) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))
