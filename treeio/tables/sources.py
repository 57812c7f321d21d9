"""Read the columns that are wanted from a file of any kind, in batches."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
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
    maybe_numbers: Sequence[int] = ()
    """Those of `values` that are read as text, but where a decimal comma would be part of a number."""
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


def one_ahead(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """Read the next piece on another thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, pieces, None)
        while (piece := coming.result()) is not None:
            coming = pool.submit(next, pieces, None)
            yield piece


def _parquet_pieces(parts: list[parquet.Part], choose: Chooser) -> Iterator[Piece]:
    values: list[str] = []
    kept: list[str] = []

    def choose_names(names: list[str]) -> list[str]:
        choice = choose(names)
        values[:], kept[:] = [names[i] for i in choice.values], [names[i] for i in choice.kept]
        return list(dict.fromkeys(values + kept))

    for frame, done in parquet.read_parts(parts, choose_names):
        yield Piece(frame[:, values], frame[:, kept], done)


def _text_pieces(stream: BufferedReader, find_header: Callable[[bytes], Header], choose: Chooser) -> Iterator[Piece]:
    blocks = streams.line_blocks(stream)
    header = find_header(head := next(blocks, b""))
    choice = choose(header.names)
    splitter, numerals = Splitter(header), Numerals(header.separator, set(choice.numbers) - set(choice.kept))
    empty_rows = EmptyRows(len(header.names), set(choice.values) - set(choice.filled))
    splitter.shortcut = numerals.shortcut()

    for cells in map(empty_rows.sift, splitter.split(head, blocks)):
        parsed = numerals.with_points(numerals.parse(cells, choice.numbers, header.names), choice.maybe_numbers)
        splitter.shortcut = numerals.shortcut()
        values, kept = _named(parsed, choice.values, header), _named(cells.frame, choice.kept, header)
        yield Piece(values, kept, streams.share_read(stream), cells.line, numerals)
    empty_rows.warn(splitter.n_trailing)


def _named(frame: pl.DataFrame, positions: Sequence[int], header: Header) -> pl.DataFrame:
    names = [header.names[position] for position in positions]
    if len(set(names)) < len(names):
        raise InputError(f"The table has more than one column {Counter(names).most_common(1)[0][0]!r}. Rename one.")
    chosen = frame[:, list(positions)]
    chosen.columns = names
    return chosen
