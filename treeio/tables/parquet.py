"""Read a Parquet file or folder in batches."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from treeio.errors import InputError

MAGIC = b"PAR1"
_BATCH_CELLS = 1 << 20
_NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER_OR_NULL = re.compile(rf"0|-?[1-9][0-9]{{0,17}}|{_NULL}")


@dataclass(frozen=True)
class Part:
    source: Path | bytes
    partition: dict[str, pl.Expr] = field(default_factory=dict)
    """The columns that are stored in the names of its folders, such as year=2024."""


def parts_of(folder: Path) -> list[Part]:
    """A folder's data files, with part 2 before part 10. Spark's `_SUCCESS` and checksums are not data."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    files = [path for path in paths if not any(name.startswith((".", "_")) for name in path.parts)]
    if not files:
        raise InputError("The folder holds no Parquet files.")
    files.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))
    keys = [_partition(path) for path in files]
    # Polars would guess a type for each file apart, and drop leading zeros.
    text = {key for found in keys for key, value in found.items() if not _INTEGER_OR_NULL.fullmatch(value)}
    return [
        Part(folder / path, {key: _constant(value, key in text) for key, value in found.items()})
        for path, found in zip(files, keys, strict=True)
    ]


def _partition(path: Path) -> dict[str, str]:
    pairs = (name.partition("=") for name in path.parent.parts)
    return {unquote(key): unquote(value) for key, sign, value in pairs if sign}


def _constant(value: str, is_text: bool) -> pl.Expr:
    return pl.lit(None if value == _NULL else value, pl.String).cast(pl.String if is_text else pl.Int64)


def read_parts(parts: list[Part], choose: Callable[[list[str]], list[str]]) -> Iterator[tuple[pl.DataFrame, float]]:
    """Batches of the chosen columns, each with the share read so far. Each part may have its own types."""
    for number, part in enumerate(parts):
        try:
            source = part.source.absolute() if isinstance(part.source, Path) else part.source
            scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
            stored = scan.collect_schema().names()
            scan = scan.with_columns(value.alias(key) for key, value in part.partition.items() if key not in stored)
            columns = choose(scan.collect_schema().names())
            total, done = scan.select(pl.len()).collect().item(), 0
            scan = scan.select(pl.selectors.by_name(columns))
            batches = scan.collect_batches(chunk_size=max(512, _BATCH_CELLS // len(columns)))
            for batch in batches if total else [scan.collect()]:
                done += batch.height
                yield batch, (number + done / max(1, total)) / len(parts)
        except pl.exceptions.PolarsError as error:
            which = part.source.name if isinstance(part.source, Path) else "It"
            raise InputError(f"{which} cannot be read as Parquet ({str(error).splitlines()[0]}).") from error
