"""Set up the kernels' state once, and grow a tree at a time."""

import math
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from treeio.layout import Features
from treeio.layout.arrays import Array, Bools, Floats
from treeio.runtime.block import aligned_zeros
from treeio.runtime.jit import lean_kernel
from treeio.runtime.threads import pool, run_in_chunks
from treeio.trainer import state as shared
from treeio.trainer import team
from treeio.trainer.binning import BINS
from treeio.trainer.constraints import interaction_groups, monotone_directions
from treeio.trainer.growth import assist, grow
from treeio.trainer.histograms import TILE_COLUMNS
from treeio.trainer.parameters import Parameters
from treeio.trainer.splits import SUMS
from treeio.trainer.table import BinnedTable

_POOL_BYTES = 256 << 20
_CELLS_A_THREAD = 8_000
"""In a smaller table, more threads only get in each other's way."""
_ROWS_IN_CACHE = 1 << 15


def threads_for(n_values: int, threads: int) -> int:
    """How many threads a light pass over this many values is worth waking."""
    return max(1, min(threads, n_values // 100_000))


class Tree(NamedTuple):
    nodes: Array
    splits: Array
    hessians: Floats


class Grower:
    def __init__(
        self,
        table: BinnedTable,
        features: Features,
        parameters: Parameters,
        gradients: Floats,
        largest_step: float,
        threads: int,
    ) -> None:
        self._threads = max(1, min(threads, table.columns.size // _CELLS_A_THREAD))
        self._state = _new_state(table, features, parameters, gradients, self._threads)
        self._assistants: list[Future[None]] = []
        self._source = table.bins.feature[table.features["number"]]
        self.monotone = monotone_directions(parameters.monotone, features)[table.bins.feature]
        self._state.features["monotone"] = self.monotone[table.features["number"]]
        self._state.nodes[["lowest", "highest"]][0] = -largest_step, largest_step

    @property
    def rows(self) -> Array:
        """The rows, in the order that the nodes of the last tree refer to."""
        return self._state.rows

    def grow(self, output: int, totals: Floats, chosen: Bools, allowed: Bools) -> Tree:
        """Learn from the `chosen` rows. `totals` bounds the sums of gradient sizes and of hessians."""
        state = self._state
        state.allowed[:], n_learnt = allowed[self._source], int(np.count_nonzero(chosen))
        _line_up(chosen, n_learnt, state.rows)
        settings, count_bits = state.settings[0], n_learnt.bit_length()
        settings["count_bits"], settings["first_gradient"] = count_bits, output * state.gradients[0].size
        # Powers of two, as small as lets no sum overflow.
        settings["gradient_unit"] = math.ldexp(1, math.frexp(totals[0])[1] - 61)
        settings["hessian_unit"] = math.ldexp(1, math.frexp(totals[1])[1] - 61 + count_bits)
        self._assistants = [assistant for assistant in self._assistants if not assistant.done()]
        self._assistants += [pool().submit(assist, state) for _ in range(len(self._assistants) + 1, self._threads)]
        n_nodes = grow(state, n_learnt)
        nodes = state.nodes[:n_nodes].copy()
        return Tree(nodes, state.splits[:n_nodes].copy(), (nodes["mass"] >> count_bits) * settings["hessian_unit"])

    def add_to(self, margins: Floats, tree: Tree) -> None:
        """Add the last tree's leaves to the margins of all rows."""

        def add(first: int, last: int) -> None:
            _add_leaves(tree.nodes, self.rows, margins, first, last)

        run_in_chunks(
            add, len(margins), max(_ROWS_IN_CACHE, 64 * len(tree.nodes)), threads_for(len(margins), self._threads)
        )


@lean_kernel
def _line_up(chosen: Bools, n_chosen: int, rows: Array) -> None:
    """The chosen rows first, then the other training rows, then the validation rows."""
    for row in range(len(rows)):
        rows[row] = row
    next_chosen, next_other = 0, n_chosen
    for row in range(len(chosen) if n_chosen < len(chosen) else 0):
        rows[next_chosen if chosen[row] else next_other] = row
        next_chosen, next_other = next_chosen + chosen[row], next_other + 1 - chosen[row]


@lean_kernel
def _add_leaves(nodes: Array, rows: Array, margins: Floats, first_row: int, last_row: int) -> None:
    for node in nodes:
        if node["left"] < 0:
            for first, last in (node["first"], node["last"]), (node["first_rider"], node["last_rider"]):
                own, value = rows[first:last], node["value"]
                for row in own[np.searchsorted(own, first_row) : np.searchsorted(own, last_row)]:
                    margins[row] += value


def _new_state(
    table: BinnedTable, model_features: Features, parameters: Parameters, gradients: Floats, threads: int
) -> shared.State:
    features, (width, n_rows) = table.features.copy(), table.columns.shape
    groups = interaction_groups(parameters.interactions, model_features)[table.bins.feature[features["number"]]]
    place, column_sizes = np.zeros(len(table.bins.feature), np.int64), np.zeros(width, np.int64)
    place[features["number"]] = np.arange(len(features))
    np.maximum.at(column_sizes, features["column"], features["first_bin"] + features["n_values"] + 1)
    n_tiles = min(width, -(-width // (TILE_COLUMNS * threads)) * threads)
    tile_columns = np.arange(n_tiles + 1) * width // n_tiles
    n_leaves, cells = min(parameters.leaf_limit, n_rows), 2 * shared.COLUMN_CELLS * width
    n_histograms = threads - 1 + max(2, min(n_leaves + 1, _POOL_BYTES // (8 * cells)))
    return shared.State(
        settings=_settings(parameters, n_leaves, threads),
        job=np.zeros(1, shared.JOB),
        board=np.zeros(team.BOARD_SIZE, np.int64),
        features=features,
        place=place,
        allowed=np.ones(len(features), bool),
        feature_groups=groups,
        tiles=np.stack([tile_columns, features["column"].searchsorted(tile_columns)], axis=1),
        column_sizes=column_sizes,
        by_column=table.columns,
        by_row=_transposed(table.columns, threads),
        gradients=gradients,
        rows=np.zeros(n_rows, np.uint32),
        sorted_rows=np.zeros(n_rows, np.uint32),
        part_sizes=np.zeros(2 * threads, np.int64),
        goes_left=np.zeros(BINS, np.uint8),
        histograms=aligned_zeros(n_histograms, cells, np.int64),
        in_use=np.zeros(n_histograms, bool),
        sums=aligned_zeros(n_tiles * SUMS, shared.COLUMN_CELLS + 4, np.int64).reshape(n_tiles, SUMS, -1),
        candidates=np.zeros((2, n_tiles), shared.SPLIT),
        nodes=np.zeros(2 * n_leaves, shared.NODE),
        splits=np.zeros(2 * n_leaves, shared.SPLIT),
        node_groups=np.full((2 * n_leaves, groups.shape[1]), 255, np.uint8),
        waiting=np.zeros(n_leaves + 1, np.int64),
    )


def _settings(parameters: Parameters, n_leaves: int, threads: int) -> Array:
    settings = np.zeros(1, shared.SETTINGS)
    for name in "min_rows", "min_hessian", "min_gain", "l1", "category_smoothing":
        settings[name] = getattr(parameters, name)
    settings["l2"] = max(parameters.l2, 1e-30)  # So that rows without a hessian divide nothing by zero.
    settings["max_depth"], settings["max_leaves"], settings["threads"] = parameters.depth_limit, n_leaves, threads
    contested = shared.BY_GAIN if parameters.growth == "leaf" else shared.BY_LEVEL
    settings["priority"] = shared.ANY_ORDER if parameters.leaf_limit == 1 << parameters.depth_limit else contested
    return settings


def _transposed(columns: Array, threads: int) -> Array:
    flat = np.zeros(columns.size + TILE_COLUMNS, np.uint8)  # A tile's bins are read as one word.
    rows = flat[: columns.size].reshape(columns.shape[::-1])

    def copy(first: int, last: int) -> None:
        rows[first:last] = columns[:, first:last].T

    run_in_chunks(copy, len(rows), 4096, threads)
    return flat
