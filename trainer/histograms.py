"""Add a node's rows to a histogram. This is most of the cost of training."""

from typing import Any

from treeio.runtime.jit import helper
from treeio.runtime.simd import (
    F64,
    U64,
    Memory,
    Value,
    branches,
    call,
    current_builder,
    loop,
    prefetch,
    select,
    stack,
    vector,
    vector_code,
)
from treeio.trainer.state import COLUMN_CELLS, State

TILE_COLUMNS = 8
BAND_TILES = 8
"""One task takes at most as many columns as share a cache line of a row."""
_ROWS_AT_ONCE = 1024


@helper
def tiles_of_band(state: State, band: int) -> tuple[int, int]:
    n_tiles, bands = len(state.tiles) - 1, state.job[0]["bands"]
    return n_tiles * band // bands, n_tiles * (band + 1) // bands


@helper
def build(state: State, task: int) -> None:
    """One part of the node's rows, over one band of columns. The first part goes straight to the node's histogram."""
    job, tiles = state.job[0], state.tiles
    node = state.nodes[job["node"]]
    band, part = task // job["parts"], task % job["parts"]
    cells = state.histograms[node["histogram"] if part == 0 else part - 1]
    first_tile, last_tile = tiles_of_band(state, band)
    for column in range(tiles[first_tile, 0], tiles[last_tile, 0]):
        own = cells[2 * COLUMN_CELLS * column :]
        for at in range(2 * state.column_sizes[column]):
            own[at] = 0
    count = node["last"] - node["first"]
    first, last = node["first"] + count * part // job["parts"], node["first"] + count * (part + 1) // job["parts"]
    _add_rows(state, state.settings[0], len(state.by_column), first, last, first_tile, last_tile, cells)


@vector_code
def _add_rows(
    state: Any,
    settings: Any,
    width: Value,
    first: Value,
    last: Value,
    first_tile: Value,
    last_tile: Value,
    cells: Memory,
) -> None:
    entries, starts = stack(U64, 2 * _ROWS_AT_ONCE), stack(U64, _ROWS_AT_ONCE)
    units = vector([settings.gradient_unit, settings.hessian_unit])
    scale = units.like(1) / units
    shift, one_row = vector([first.like(0), settings.count_bits]), vector([first.like(0), first.like(1)])
    for block in loop(first, last, _ROWS_AT_ONCE):
        count = select(last - block < _ROWS_AT_ONCE, last - block, _ROWS_AT_ONCE)
        for at in loop(0, count):
            row = state.rows[block + at].cast(U64)
            starts[at] = row * width
            prefetch(state.by_row + row * width + state.tiles[2 * first_tile])
            scaled = (state.gradients + settings.first_gradient).load(2 * row, 2).cast(F64) * scale
            # Rounded up: a hessian that is too small makes a step too long, and without limit as it nears zero.
            whole = call("llvm.ceil.v2f64", scaled)
            entries[2 * at] = Value(current_builder().fptosi(whole.ir, shift.ir.type)) << shift | one_row
        for tile in loop(first_tile, last_tile):
            column = state.tiles[2 * tile]
            own = cells + 2 * COLUMN_CELLS * column
            for n_columns in branches(state.tiles[2 * tile + 2] - column, range(1, TILE_COLUMNS + 1)):
                for at in loop(0, count):
                    bins, entry = (state.by_row + column + starts[at]).view(U64)[0], entries.load(2 * at, 2)
                    for k in range(n_columns):
                        cell = own + 2 * COLUMN_CELLS * k + 2 * (bins >> 8 * k & 255)
                        cell[0] = cell.load(0, 2) + entry


@helper
def finish_tile(state: State, tile: int) -> None:
    """Join the parts. The sibling holds the parent's histogram, and gets its own by subtraction."""
    job, histograms = state.job[0], state.histograms
    for column in range(state.tiles[tile, 0], state.tiles[tile + 1, 0]):
        first, size = 2 * COLUMN_CELLS * column, 2 * state.column_sizes[column]
        own = histograms[state.nodes[job["node"]]["histogram"], first:]
        for part in range(job["parts"] - 1):
            other = histograms[part, first:]
            for at in range(size):
                own[at] += other[at]
        if job["sibling"] >= 0:
            other = histograms[state.nodes[job["sibling"]]["histogram"], first:]
            for at in range(size):
                other[at] -= own[at]
