"""Read a file for a model: in batches of bounded size, or whole."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from treeio.errors import InputError
from treeio.files import StrPath
from treeio.layout import Ensemble, Features
from treeio.layout.arrays import Floats
from treeio.tables.coding import CellError, no_labels
from treeio.tables.encoder import Encoder
from treeio.tables.header import Header, header_by_shape, header_with_names
from treeio.tables.inference import inferred
from treeio.tables.names import feature_positions, find_columns, is_index
from treeio.tables.pairing import Labels
from treeio.tables.sources import Choice, Piece, naming, one_ahead, read_pieces
from treeio.tables.unseen import Tally, Unseen

_RESULT_CELLS = 1 << 22
_ADVICE = "Correct it, or leave it empty if the value is missing."


@dataclass(frozen=True)
class Batch:
    rows: Floats | pl.DataFrame
    """What to score: the coded matrix, or `table` for a model whose arrays do not hold codes."""
    table: pl.DataFrame
    """The model's columns in its order, with labels as the file has them."""
    kept: pl.DataFrame
    labels: Labels
    """The label lists that the model's file left open and this batch paired."""
    base_margin: Floats | None
    done: float | None
    """The share of the file read so far, where its size is known."""

    def parts(self, results_per_row: int) -> Iterator[Self]:
        """The batch in parts whose results take little memory, however many a row has."""
        size = max(1, _RESULT_CELLS // max(1, results_per_row))
        for first in range(0, max(1, len(self.rows)), size):
            span = slice(first, first + size)
            margins = None if self.base_margin is None else self.base_margin[span]
            yield replace(self, rows=self.rows[span], table=self.table[span], kept=self.kept[span], base_margin=margins)

    def beside(self, results: Mapping[str, Any]) -> pl.DataFrame:
        """The kept columns, then the results."""
        if clash := set(self.kept.columns) & set(results):
            raise InputError(f"The kept column {min(clash)!r} has the name of a result. Rename it in the table.")
        return pl.DataFrame(self.kept.to_dict() | dict(results))


def read_batches(
    path: StrPath,
    ensemble: Ensemble,
    keep: Sequence[str] = (),
    unseen: Unseen = "warn",
    *,
    missing: float | None = None,
    base_margin: Sequence[str] = (),
    threads: int | None = None,
) -> Iterator[Batch]:
    """One or more batches of a CSV, TSV or Parquet file. `keep` and `base_margin` name columns."""
    encoder, tally, count = Encoder(ensemble), Tally(unseen), ensemble.features.count
    pieces = _pieces(path, [ensemble], keep, base_margin)
    if threads != 1 and (Path(path).is_file() or Path(path).is_dir()):  # Ctrl-C cannot stop a thread waiting on a pipe.
        pieces = one_ahead(pieces)
    n_rows = 0
    with naming(path):
        for piece in pieces:
            table = piece.values[:, :count] if base_margin else piece.values
            try:
                encoded = encoder.encode(table, tally, missing)
            except CellError as error:
                place = f"Line {piece.line(error.row)}" if piece.line else f"Row {n_rows + error.row}"
                raise InputError(f"{place}, {error.problem}") from None
            rows = encoded.whole() if encoder.arrays_hold_codes else table
            yield Batch(rows, table, piece.kept, encoded.labels, _base_margin(piece.values, base_margin), piece.done)
            n_rows += encoded.n_rows
    tally.warn()


def read_table(path: StrPath, *ensembles: Ensemble, keep: Sequence[str] = ()) -> pl.DataFrame:
    """The whole of the columns that any of the models needs, then the other columns in `keep`."""
    with naming(path):
        frames = [
            piece.values.hstack([column for column in piece.kept if column.name not in piece.values])
            for piece in _pieces(path, ensembles, keep, ())
        ]
    return pl.concat(frames, how="diagonal_relaxed")


def read_training_table(path: StrPath, target: str, categorical: Sequence[str] = ()) -> pl.DataFrame:
    """Every column but the row numbers. Those in `categorical` may mix numbers and words."""

    def choose(names: Sequence[str]) -> Choice:
        columns = [position for position, name in enumerate(names) if not is_index(name)]
        return Choice(columns, filled=find_columns([target], names))

    with naming(path):
        return inferred(list(read_pieces(path, partial(header_with_names, wanted=[target]), choose)), categorical)


def _pieces(
    path: StrPath, ensembles: Sequence[Ensemble], keep: Sequence[str], base_margin: Sequence[str]
) -> Iterator[Piece]:
    def find_header(head: bytes) -> Header:
        if names := [name for ensemble in ensembles for name in ensemble.features.names or ()]:
            return header_with_names(head, list(dict.fromkeys(names)))
        return header_by_shape(head, ensembles[0].features)

    def choose(names: Sequence[str]) -> Choice:
        kept, margins = (find_columns(list(dict.fromkeys(wanted)), names) for wanted in (keep, base_margin))
        advice: dict[int, str | None] = {}
        maybe_numbers: set[int] = set()
        # A model without names comes first, since its columns must be in its order.
        for ensemble in sorted(ensembles, key=lambda ensemble: ensemble.features.names is not None):
            positions = feature_positions(ensemble.features, names, {*kept, *margins})
            for position, text in zip(positions, _advice(ensemble), strict=True):
                advice[position] = advice.get(position, text) and text
            maybe_numbers.update(positions[feature] for feature in _maybe_numbers(ensemble.features))
        advice |= dict.fromkeys(margins, _ADVICE)
        numbers = {position: text for position, text in advice.items() if text}
        return Choice(list(advice), numbers, kept, sorted(maybe_numbers - set(numbers)))

    return read_pieces(path, find_header, choose)


def _advice(ensemble: Ensemble) -> list[str | None]:
    """For each feature, what to do about a cell that is not a number, or `None` if it may hold labels."""
    features = ensemble.features
    advice: list[str | None] = [_ADVICE] * features.count
    for feature in features.categorical:
        advice[feature] = no_labels(features, feature) if feature in ensemble.used_features else None
    for feature in (f for unpaired in features.unpaired_labels for f in unpaired.candidates):
        advice[feature] = None
    for feature, labels in features.labels.items():
        advice[feature] = _ADVICE if all(isinstance(label, float) for label in labels) else None
    for feature in features.label_hashes:
        advice[feature] = None
    return advice


def _maybe_numbers(features: Features) -> set[int]:
    """The features whose labels are numbers or are still open, unless "1,5" could be one of those labels."""
    found = {f for f, labels in features.labels.items() if not any(isinstance(label, str) for label in labels)}
    spoilt: set[int] = set()
    for unpaired in features.unpaired_labels:
        has_numeral = any(re.fullmatch(r"[\d\s+-]+,[\d\s]+", str(label)) for label in unpaired.labels)
        (spoilt if has_numeral else found).update(unpaired.candidates)
    return found - spoilt


def _base_margin(values: pl.DataFrame, names: Sequence[str]) -> Floats | None:
    if not names:
        return None
    columns = [values.to_series(position) for position in find_columns(names, values.columns)]
    margins = np.column_stack([column.cast(pl.Float64, strict=False).to_numpy() for column in columns])
    if (gaps := np.isnan(margins).any(axis=0)).any():
        raise InputError(
            f"The base margin {names[int(gaps.argmax())]!r} is missing in some rows. Give each row a number."
        )
    return margins
