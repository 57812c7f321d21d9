"""Send a node's rows to its children, keeping their order. Each task takes one part of the rows or of the riders."""

import numpy as np

from treeio.runtime.jit import helper
from treeio.trainer.state import State


@helper
def note_sides(state: State, split: np.void) -> None:
    """Fill `goes_left` for every bin of the split's column."""
    feature = state.features[state.place[split["feature"]]]
    for stored in range(state.column_sizes[feature["column"]]):
        own = stored - feature["first_bin"]
        own = own if 0 <= own <= feature["n_values"] else feature["usual_bin"]
        if own == feature["n_values"]:
            state.goes_left[stored] = split["missing_left"]
        elif feature["categorical"]:
            state.goes_left[stored] = split["listed"][own >> 6] >> np.uint64(own & 63) & np.uint64(1)
        else:
            state.goes_left[stored] = own <= split["last_bin"]


@helper
def _part(state: State, task: int) -> tuple[int, int, int]:
    """Where the rows that the task shares start, and where its own start and end."""
    parts, node = state.job[0]["parts"], state.nodes[state.job[0]["node"]]
    first, last = (node["first"], node["last"]) if task < parts else (node["first_rider"], node["last_rider"])
    part = task % parts
    return first, first + (last - first) * part // parts, first + (last - first) * (part + 1) // parts


@helper
def sort_rows(state: State, task: int) -> None:
    _, first, last = _part(state, task)
    feature = state.features[state.place[state.splits[state.job[0]["node"]]["feature"]]]
    bins, goes_left = state.by_column[feature["column"]], state.goes_left
    rows, sorted_rows = state.rows[first:last], state.sorted_rows[first:last]
    n_left = np.uint64(0)
    for at in range(len(rows)):  # Written to both ends, which is quicker than a branch that cannot be predicted.
        sorted_rows[n_left] = sorted_rows[np.uint64(len(rows) - 1 - at) + n_left] = row = rows[at]
        n_left += goes_left[bins[row]]
    state.part_sizes[task] = n_left


@helper
def count_left(state: State, first_task: int, last_task: int) -> int:
    count = 0
    for task in range(first_task, last_task):
        count += state.part_sizes[task]
    return count


@helper
def place_rows(state: State, task: int) -> None:
    start, first, last = _part(state, task)
    first_task = task - task % state.job[0]["parts"]
    left_before, n_left = count_left(state, first_task, task), state.part_sizes[task]
    all_left = count_left(state, first_task, first_task + state.job[0]["parts"])
    source, lefts, rights = (
        state.sorted_rows[first:last],
        state.rows[start + left_before :],
        state.rows[first + all_left - left_before :],
    )
    for at in range(n_left):
        lefts[at] = source[at]
    for at in range(len(source) - n_left):
        rights[at] = source[np.uint64(len(source) - 1 - at)]
