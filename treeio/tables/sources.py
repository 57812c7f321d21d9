"""Read the columns that are wanted from a file of any kind, in batches."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path

import polars as pl

from treeio.errors import InputError
from treeio.files import StrPath
from treeio.tables import parquet, streams
from treeio.tables.delimited import Splitter
from treeio.tables.empty_rows import EmptyRows
from treeio.tables.header import Header
from treeio.tables.numerals import Numerals


@dataclass(frozen=True)
class Choice:
    """What is wanted of a file's columns, by position."""

    values: Sequence[int]
    numbers: dict[int, str] = field(default_factory=dict)
    """Those of `values` that must be numbers, each with what to do if a cell is not."""
    kept: Sequence[int] = ()
    """Wanted exactly as the file has them."""
    filled: Sequence[int] = ()
    """Those of `values` that a real row never leaves empty."""


@dataclass(frozen=True)
class Piece:
    values: pl.DataFrame
    kept: pl.DataFrame
    done: float | None
    line: Callable[[int], int] | None = None
    """Where the file is text, the line on which a row starts."""
    numerals: Numerals | None = None


Chooser = Callable[[Sequence[str]], Choice]


@contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """Put the file's name before any complaint about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{'standard input' if str(path) == '-' else path}: {error}") from error


def read_pieces(path: StrPath, find_header: Callable[[bytes], Header], choose: Chooser) -> Iterator[Piece]:
    """One or more pieces. The content decides whether the file is Parquet or text."""
    if str(path) != "-" and Path(path).is_dir():
        yield from _parquet_pieces(parquet.parts_of(Path(path)), choose)
        return
    with streams.opened(path) as stream:
        if not stream.peek(5).startswith(parquet.MAGIC) or stream.peek(5)[4:5].decode("latin-1").isprintable():
            yield from _text_pieces(stream, find_header, choose)
        elif str(path) != "-" and stream.seekable():
            yield from _parquet_pieces([parquet.Part(Path(path))], choose)
        else:  # Parquet's index is at its end.
            yield from _parquet_pieces([parquet.Part(stream.read())], choose)


def _parquet_pieces(parts: list[parquet.Part], choose: Chooser) -> Iterator[Piece]:
    values: list[str] = []
    kept: list[str] = []

    def choose_names(names: list[str]) -> list[str]:
        choice = choose(names)
        values[:], kept[:] = [names[i] for i in choice.values], [names[i] for i in choice.kept]
        return list(dict.fromkeys(values + kept))

    for frame, done in parquet.read_parts(parts, choose_names):
        yield Piece(_take(frame, values, values), _take(frame, kept, kept), done)


def _text_pieces(stream: BufferedReader, find_header: Callable[[bytes], Header], choose: Chooser) -> Iterator[Piece]:
    blocks = streams.line_blocks(stream)
    header = find_header(head := next(blocks, b""))
    choice = choose(header.names)
    splitter, numerals = Splitter(header), Numerals(header.separator)
    empty_rows = EmptyRows(len(header.names), set(choice.values) - set(choice.filled))
    plain = set(choice.numbers) - set(choice.kept)
    splitter.floats = plain if numerals.points_are_decimal else set()

    def columns(frame: pl.DataFrame, positions: Sequence[int]) -> pl.DataFrame:
        return _take(frame, [str(i) for i in positions], [header.names[i] for i in positions])

    for cells in map(empty_rows.sift, splitter.split(head, blocks)):
        parsed = numerals.parse(cells, choice.numbers, header.names)
        plain = {position for position in plain if _is_plain(cells.frame.to_series(position))}
        splitter.floats = plain if numerals.points_are_decimal else set()
        values, kept = columns(parsed, choice.values), columns(cells.frame, choice.kept)
        yield Piece(values, kept, streams.share_read(stream), cells.line, numerals)
    empty_rows.warn(splitter.n_trailing)


def _is_plain(column: pl.Series) -> bool:
    """Whether polars can read this column as numbers by itself. If not, the next block is likely the same."""
    return column.dtype != pl.String or column.cast(pl.Float64, strict=False).null_count() == column.null_count()


def _take(frame: pl.DataFrame, keys: Sequence[str], names: Sequence[str]) -> pl.DataFrame:
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"The table has more than one column {repeated!r}. Rename one.")
    return pl.DataFrame({name: frame.get_column(key) for key, name in zip(keys, names, strict=True)})
