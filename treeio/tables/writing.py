"""Write results as they come, to a CSV, TSV or Parquet file or to standard output."""

import gzip
import sys
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl

from treeio.errors import InputError
from treeio.files import StrPath, replacing

_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
_OTHER_FORMATS = (".xlsx", ".xls", ".json", ".jsonl", ".npy", ".feather", ".arrow", ".zip", ".bz2", ".xz", ".zst")


def write_results(output: StrPath | None, frames: Iterable[pl.DataFrame]) -> None:
    """The suffix decides the format. A file is written whole or not at all."""
    try:
        if output is None:
            _write_text(sys.stdout.buffer, map(_harmless, frames) if sys.stdout.isatty() else frames, ",")
        else:
            _write_file(Path(output), frames)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Cannot write {output or 'the results'}: {str(error).splitlines()[0]}") from error


def is_parquet(output: StrPath | None) -> bool:
    return str(output).lower().endswith((".parquet", ".pq"))


def without_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Put a quote before text that a spreadsheet would run. A number or a lone sign stays as it is."""
    if pl.String not in frame.dtypes:
        return frame
    text = pl.col(pl.String)
    is_formula = text.str.contains(r"(?s)^[=+@\t\r-].") & text.cast(pl.Float64, strict=False).is_null()
    return frame.with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep())


def _write_file(output: Path, frames: Iterable[pl.DataFrame]) -> None:
    name = output.name.lower()
    if name.endswith(_OTHER_FORMATS):
        raise InputError(f"Cannot write {output}: results go to a .csv, .tsv, .csv.gz or .parquet file.")
    separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with replacing(output) as draft, draft.open("wb") as file:
        if is_parquet(output):
            _write_parquet(file, iter(frames), draft)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file) as zipped:
                _write_text(zipped, frames, separator)
        else:
            _write_text(file, frames, separator)


def _write_text(file: IO[bytes] | BufferedIOBase, frames: Iterable[pl.DataFrame], separator: str) -> None:
    for number, frame in enumerate(frames):
        file.write(frame.write_csv(include_header=number == 0, separator=separator).encode())
    file.flush()


def _write_parquet(file: IO[bytes], frames: Iterator[pl.DataFrame], draft: Path) -> None:
    """Polars cannot append to Parquet, so batches wait on disk and are then streamed into one file."""
    with TemporaryDirectory(prefix=f"{draft.stem}-", dir=draft.parent) as waiting:
        scans = []
        for number, frame in enumerate(frames):
            frame.write_ipc(part := Path(waiting, str(number)).absolute())
            scans.append(pl.scan_ipc(part, glob=False))
        pl.concat(scans, how="vertical_relaxed").sink_parquet(file)


def _harmless(frame: pl.DataFrame) -> pl.DataFrame:
    """Without the characters that a terminal would obey."""
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.replace_all(_CONTROLS, "\ufffd")
    names = pl.Series(frame.columns).str.replace_all(_CONTROLS, "\ufffd")
    return frame.with_columns(text).rename(dict(zip(frame.columns, names, strict=True)))
