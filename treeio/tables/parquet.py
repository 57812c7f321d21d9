"""Read a Parquet file or folder in batches."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from treeio.errors import InputError

MAGIC = b"PAR1"
_BATCH_CELLS = 1 << 21


def parts_of(folder: Path) -> list[Path]:
    """A folder's data files, with part 2 before part 10. Spark's `_SUCCESS` and checksums are not data."""
    files = [
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    if not files:
        raise InputError("The folder holds no Parquet files.")
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def read_parts(
    parts: list[Path] | list[bytes], in_folder: bool, choose: Callable[[list[str]], list[str]]
) -> Iterator[tuple[pl.DataFrame, float]]:
    """Batches of the chosen columns, each with the share read so far. Each part may have its own types."""
    for number, part in enumerate(parts):
        try:
            source = part.absolute() if isinstance(part, Path) else part
            scan = pl.scan_parquet(source, glob=False, hive_partitioning=in_folder, try_parse_hive_dates=False)
            columns = choose(scan.collect_schema().names())
            total, done = scan.select(pl.len()).collect().item(), 0
            scan = scan.select(map(pl.selectors.by_name, columns))
            batches = scan.collect_batches(chunk_size=max(512, _BATCH_CELLS // max(1, len(columns))))
            for batch in batches if total else [scan.collect()]:
                done += batch.height
                yield batch, (number + done / max(1, total)) / len(parts)
        except pl.exceptions.PolarsError as error:
            which = f"Its file {part.name}" if in_folder and isinstance(part, Path) else "It"
            raise InputError(f"{which} cannot be read as Parquet ({str(error).splitlines()[0]}).") from error
