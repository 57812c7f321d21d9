"""Open a model and choose its reader by content."""

import gzip
import io
import os
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from treeio.errors import ModelFormatError
from treeio.files import StrPath
from treeio.formats import lookalikes, ubjson
from treeio.formats.archive.container import is_archive
from treeio.formats.archive.reader import read_archive
from treeio.formats.catboost.reader import read_catboost
from treeio.formats.documents import parse_json
from treeio.formats.lightgbm.dump import read_lightgbm_dump
from treeio.formats.lightgbm.reader import read_lightgbm
from treeio.formats.xgboost.reader import read_xgboost
from treeio.layout import Ensemble, limits

ModelSource = StrPath | bytes | bytearray | memoryview | IO[bytes] | IO[str]

_CHUNK = 1 << 22


def read(source: ModelSource) -> Ensemble:
    """Read a model from a path, from bytes or from an open file. Any of them may be gzipped."""
    with errors_naming(source):
        return parse(content(source))


@contextmanager
def errors_naming(source: ModelSource) -> Iterator[None]:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", "The model")
    try:
        yield
    except ModelFormatError as error:
        advice = "" if str(error).endswith((".", "?")) else ". Get a fresh copy, or save the model again."
        raise ModelFormatError(f"{name}: {error}{advice}") from error.__cause__
    except RecursionError as error:  # Even putting such a value into a message can raise this.
        raise ModelFormatError(f"{name}: its values nest deeper than any model's. Get a fresh copy.") from error


def content(source: ModelSource) -> bytes:
    """The model's bytes, unzipped."""
    if isinstance(source, str | os.PathLike):
        _check_size(Path(source).stat().st_size)
        with Path(source).open("rb") as file:
            data = _read_within_limit(file)
    elif isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
    elif hasattr(source, "read"):
        data = _read_within_limit(source)
    else:
        raise ModelFormatError(
            f"expected a path, bytes or an open file, not a {type(source).__name__}. "
            "For a model in memory, use treeio.from_model."
        )
    _check_size(len(data))
    return _unzipped(data) if data.startswith(b"\x1f\x8b") else data


def _read_within_limit(file: IO[Any]) -> bytes:
    chunks, size = [], 0
    while chunk := file.read(_CHUNK):
        chunks.append(chunk.encode() if isinstance(chunk, str) else chunk)
        _check_size(size := size + len(chunk))
    return b"".join(chunks)


def _unzipped(data: bytes) -> bytes:
    zipped, plain = io.BytesIO(data), io.BytesIO()
    try:
        with gzip.open(zipped) as file:
            while plain.write(file.read(_CHUNK)):
                _check_size(plain.tell())
                if plain.tell() > max(limits.ANY_GZIP_BYTES, limits.MAX_GZIP_RATIO * zipped.tell()):
                    raise ModelFormatError(
                        f"it unzips to over {limits.MAX_GZIP_RATIO} times its size, which is treeio's limit. "
                        "If it really is a model, unzip it first."
                    )
    except (OSError, EOFError, zlib.error) as error:
        raise ModelFormatError(f"the gzip data is damaged ({error})") from error
    return plain.getvalue()


def _check_size(size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise ModelFormatError(f"it is larger than treeio's limit of {limits.MAX_FILE_BYTES >> 20:,} MiB a model.")


def parse(data: bytes) -> Ensemble:
    if is_archive(data):
        return read_archive(data)
    data = data.removeprefix(BOM_UTF8)
    if re.match(rb"\s*tree\r?\n", data):
        return read_lightgbm(data)
    if data.startswith(b"{L"):
        return _from_document(ubjson.decode(data), "UBJSON")
    if re.match(rb'\s*\{\s*"', data):
        return _from_document(parse_json(data), "JSON")
    raise ModelFormatError(lookalikes.explain_bytes(data))


def _from_document(document: dict[str, Any], encoding: str) -> Ensemble:
    if "Config" in document and "Model" in document:
        return read_xgboost(document["Model"], f"{encoding} memory snapshot")
    if "learner" in document:
        return read_xgboost(document, encoding)
    if "tree_info" in document and "max_feature_idx" in document:
        return read_lightgbm_dump(document)
    if "features_info" in document:
        return read_catboost(document)
    raise ModelFormatError(lookalikes.explain_document(document, encoding))
