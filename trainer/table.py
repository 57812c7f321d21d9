"""The training and validation rows as one table of bins."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from treeio.layout import Ensemble
from treeio.layout.arrays import Array, Bools, Floats, Ints, offsets
from treeio.layout.routing import as_read
from treeio.runtime.threads import run_in_chunks
from treeio.trainer.binning import Binner, Bins, choose_edges
from treeio.trainer.bundling import SparseFeature, bundle
from treeio.trainer.state import FEATURE

_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 1 << 24
"""The edges of a dense table's numeric bins come from a sample no larger than these."""
_ROWS_FOR_THREADS = 5_000
"""A shorter column sorts so quickly that threads would only queue for the GIL."""
_CHUNK_CELLS = 1 << 18
_SPARSE_SHARE = 0.2
"""A dense feature is offered for bundling if its rows outside the commonest bin are at most this share."""


@dataclass(frozen=True)
class BinnedTable:
    bins: Bins
    features: Array
    """Where the bins of each feature that can be split lie, in column order."""
    columns: Array
    """Shape (columns, rows)."""


def bin_table(parts: list[Any], model: Ensemble, max_bins: int, seed: int, threads: int) -> BinnedTable:
    """`parts` are all dense or all sparse, and the first alone decides the bins. `model` says how to read values."""
    categorical = np.isin(np.arange(model.features.count), list(model.features.categorical))
    if isinstance(parts[0], np.ndarray):
        bins, columns = _bin_dense(parts, model, categorical, max_bins, seed, threads)
        sparse = [feature for number in range(len(columns)) if (feature := _as_sparse(number, columns[number], bins))]
        dense = np.setdiff1d(np.arange(len(columns)), [feature.number for feature in sparse]).astype(np.int64)
        columns = columns[dense] if sparse else columns
    else:
        bins, sparse = _bin_sparse(parts, model, categorical, max_bins)
        dense, columns = np.zeros(0, np.int64), np.zeros((0, sum(part.shape[0] for part in parts)), np.uint8)

    places = [(number, column, 0, -1) for column, number in enumerate(dense.tolist())]
    bundles = bundle([feature for feature in sparse if len(feature.rows)], columns.shape[1])
    for column, shared in enumerate(bundles, len(dense)):
        places += [(feature.number, column, first, feature.usual_bin) for feature, first in shared.members]
    if bundles:
        columns = np.vstack([columns, *(shared.column for shared in bundles)])
    if not places:  # Every feature is constant. The kernels still need a column to count the rows in.
        places, columns = [(0, 0, 0, -1)], np.zeros((1, columns.shape[1]), np.uint8)
    features = np.zeros(len(places), FEATURE)
    features["number"], features["column"], features["first_bin"], features["usual_bin"] = np.array(places).T
    features["n_values"], features["categorical"] = (
        bins.n_values[features["number"]],
        bins.categorical[features["number"]],
    )
    return BinnedTable(bins, features, columns)


def _bin_dense(
    parts: list[Floats], model: Ensemble, categorical: Bools, max_bins: int, seed: int, threads: int
) -> tuple[Bins, Array]:
    n_rows, width = parts[0].shape
    size = min(_SAMPLE_ROWS, max(10_000, _SAMPLE_CELLS // width))
    chosen = np.sort(np.random.default_rng(seed).choice(n_rows, size, replace=False)) if n_rows > size else slice(None)
    sample = _as_read(parts[0][chosen], model)
    edges: list[Floats] = [np.empty(0)] * width

    def choose(first: int, last: int) -> None:
        for feature in range(first, last):
            # A category that a sample missed or undercounted could never be learnt.
            values = _as_read(parts[0][:, feature], model) if categorical[feature] else sample[:, feature]
            edges[feature] = choose_edges(*_distinct(values), bool(categorical[feature]), max_bins)

    run_in_chunks(choose, width, 1, threads if len(sample) >= _ROWS_FOR_THREADS else 1)
    bins, start = Bins.of(edges, categorical), offsets([len(part) for part in parts])
    binner, columns = Binner(bins, sample.dtype), np.empty((len(bins.feature), start[-1]), np.uint8)
    for part, first_row in zip(parts, start.tolist(), strict=False):

        def write(first: int, last: int, part: Floats = part, first_row: int = first_row) -> None:
            binner.write(_as_read(part[first:last], model), columns, first_row + first)

        run_in_chunks(write, len(part), max(256, _CHUNK_CELLS // width), threads)
    return bins, columns


def _bin_sparse(
    parts: list[Any], model: Ensemble, categorical: Bools, max_bins: int
) -> tuple[Bins, list[SparseFeature]]:
    import scipy.sparse  # Whoever passed a sparse matrix has it.

    matrix, n_training = scipy.sparse.vstack(parts, format="csr").tocsc(), parts[0].shape[0]
    absent = _as_read(np.array([np.nan if model.conventions.absent_is_missing else 0.0]), model)
    rows = np.split(matrix.indices, matrix.indptr[1:-1])
    values = np.split(_as_read(matrix.data, model), matrix.indptr[1:-1])
    edges = []
    for own_rows, own_values, is_category in zip(rows, values, categorical.tolist(), strict=True):
        stored = own_values[: own_rows.searchsorted(n_training)]
        distinct, counts = _distinct(np.append(stored, absent) if len(stored) < n_training else stored)
        counts[distinct == absent] += max(0, n_training - len(stored) - 1)
        edges.append(choose_edges(distinct, counts, is_category, max_bins))
    bins = Bins.of(edges, categorical)
    binner, features = Binner(bins, absent.dtype), []
    for number, feature in enumerate(bins.feature.tolist()):
        own_rows, binned = rows[feature], binner.of_piece(number, np.append(values[feature], absent))
        stored_bins, usual = binned[:-1], int(binned[-1])
        unusual = stored_bins != usual
        features.append(
            SparseFeature(number, int(bins.n_values[number]) + 1, usual, own_rows[unusual], stored_bins[unusual])
        )
    return bins, features


def _as_sparse(number: int, column: Array, bins: Bins) -> SparseFeature | None:
    glimpse = column[:: len(column) // 1000 + 1]
    counts = np.bincount(glimpse)
    size, usual = int(bins.n_values[number]) + 1, int(counts.argmax())
    if counts[usual] < (1 - _SPARSE_SHARE) * len(glimpse) or size > 128:
        return None
    rows = np.flatnonzero(column != usual).astype(np.uint32)
    return SparseFeature(number, size, usual, rows, column[rows])  # type: ignore[arg-type]


def _as_read(values: Array, model: Ensemble) -> Floats:
    """So that a row takes the same way in training as in scoring."""
    return as_read(model, values, model.missing)


def _distinct(values: Floats) -> tuple[Floats, Ints]:
    distinct, counts = np.unique(values, return_counts=True)
    present = len(distinct) - int(np.isnan(distinct[-1:]).sum())
    return distinct[:present], counts[:present]
