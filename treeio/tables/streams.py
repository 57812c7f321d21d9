"""A file or standard input as blocks of UTF-8 lines."""

import codecs
import gzip
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from io import BufferedIOBase, BufferedReader
from itertools import chain
from typing import cast

from treeio.errors import InputError
from treeio.files import StrPath

BLOCK_BYTES = 1 << 22
MAX_LINE_BYTES = 1 << 26
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@contextmanager
def opened(path: StrPath) -> Iterator[BufferedReader]:
    """The path `-` is standard input."""
    with nullcontext(sys.stdin.buffer) if str(path) == "-" else open(path, "rb") as stream:  # noqa: PTH123
        yield cast(BufferedReader, stream)


def share_read(stream: BufferedReader) -> float | None:
    """How much of a file has been read, or `None` for a pipe."""
    size = os.fstat(stream.fileno()).st_size if stream.seekable() else 0
    return stream.tell() / size if size else None


def line_blocks(stream: BufferedReader) -> Iterator[bytes]:
    """Blocks that each end with a line feed."""
    rest = b""
    for block in _with_line_feeds(_as_utf8(_unzipped(stream))):
        if end := block.rfind(b"\n") + 1:
            yield b"".join([rest, memoryview(block)[:end]])
            rest = b""
        rest += block[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(f"A line is longer than treeio's limit of {MAX_LINE_BYTES >> 20} MB. Is this a table?")
    if rest:
        yield rest + b"\n"


def _unzipped(stream: BufferedReader) -> Iterator[bytes]:
    source: BufferedIOBase = gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream
    try:
        yield from iter(partial(source.read, BLOCK_BYTES), b"")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"The gzip data is damaged or cut short ({error}). Get the file again.") from error


def _as_utf8(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """ASCII passes through. The first block with anything else tells the encoding of the rest."""
    for block in blocks:
        if not block.isascii():
            encoding = _encoding(block)
            try:
                yield from (text.encode() for text in codecs.iterdecode(chain([block], blocks), encoding))
            except UnicodeDecodeError as error:
                near = error.object[max(0, error.start - 20) : error.end + 20]
                raise InputError(f"The text near {near!r} is not {error.encoding}. Save it as UTF-8.") from error
            return
        yield block


def _encoding(block: bytes) -> str:
    from charset_normalizer import from_bytes

    # A full block may end inside a character. In UTF-16 an even length is enough, and elsewhere a whole line is.
    sample = block if len(block) < BLOCK_BYTES or b"\0" in block else block[: block.rfind(b"\n") + 1] or block
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    fitting = {encoding for match in matches for encoding in match.could_be_from_charset}
    return next((encoding for encoding in _ENCODINGS if encoding in fitting), "utf_8")


def _with_line_feeds(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Excel for Mac ends lines with a carriage return alone."""
    first = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    if first[:64].count(0) > 2:
        raise InputError("It is not a CSV, TSV or Parquet file. Save it as one of those, with text in UTF-8.")
    blocks = chain([first], blocks)
    return blocks if b"\n" in first or b"\r" not in first else (block.replace(b"\r", b"\n") for block in blocks)
