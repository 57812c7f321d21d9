"""Grow one tree, from the root to the last leaf, without returning to Python."""

import numpy as np

from treeio.runtime.jit import Int, helper, lean_kernel
from treeio.trainer import histograms, partition, team
from treeio.trainer.splits import beats, can_split, leaf_value, search_tile
from treeio.trainer.state import (
    BUILD,
    BUILD_AND_SEARCH,
    BY_GAIN,
    BY_LEVEL,
    GRADIENT,
    MASS,
    PLACE_ROWS,
    SEARCH,
    SORT_ROWS,
    State,
)

_NOBODY, _ROOT = np.arange(-1, 1)
_ROWS_A_PART, _ROWS_A_HISTOGRAM = 2048, 4096
"""Fewer are not worth sharing among threads."""


@lean_kernel
def grow(state: State, n_learnt: int) -> Int:
    """Grow a tree on the first `n_learnt` of `state.rows`, and return how many nodes it has."""
    nodes, settings, root = state.nodes, state.settings[0], state.nodes[0]
    root["left"], root["depth"], root["histogram"] = -1, 0, -1
    root["first"], root["last"], root["first_rider"], root["last_rider"] = 0, n_learnt, n_learnt, len(state.rows)
    for slot in range(len(state.in_use)):
        state.in_use[slot] = slot < settings["threads"] - 1
    n_nodes, n_waiting = np.int64(1), _study(state, _ROOT, _NOBODY, np.int64(0))
    while n_waiting and n_nodes < 2 * settings["max_leaves"] - 1:
        parent = _next_to_split(state, n_waiting)
        left, right = n_nodes, n_nodes + 1
        n_nodes, n_waiting = n_nodes + 2, n_waiting - 1
        _split(state, parent, left)
        left_is_smaller = nodes[left]["last"] - nodes[left]["first"] <= nodes[right]["last"] - nodes[right]["first"]
        small, large = (left, right) if left_is_smaller else (right, left)
        nodes[large]["histogram"] = nodes[parent]["histogram"]
        if not can_split(nodes[large], settings) or n_nodes == 2 * settings["max_leaves"] - 1:
            _release(state, large)
        elif nodes[large]["histogram"] >= 0:
            n_waiting = _study(state, small, large, n_waiting)
        else:  # The pool was too small to keep the parent's histogram.
            n_waiting = _study(state, large, _NOBODY, _study(state, small, _NOBODY, n_waiting))
    return n_nodes


@lean_kernel
def assist(state: State) -> None:
    """Take tasks for as long as they keep coming."""
    while team.wait_for_tasks(state.board):
        _take_tasks(state)


@lean_kernel
def _take_tasks(state: State) -> None:
    job, task = state.job[0], team.take(state.board)
    while task >= 0:
        if job["kind"] == SORT_ROWS:
            partition.sort_rows(state, task)
        elif job["kind"] == PLACE_ROWS:
            partition.place_rows(state, task)
        else:
            if job["kind"] != SEARCH:
                histograms.build(state, task)
            if job["kind"] != BUILD:
                _search_band(state, task)
        team.finish(state.board)
        task = team.take(state.board)


@helper
def _search_band(state: State, band: int) -> None:
    job, (first, last) = state.job[0], histograms.tiles_of_band(state, band)
    for tile in range(first, last):
        histograms.finish_tile(state, tile)
        for which in range(2 if job["sibling"] >= 0 else 1):
            search_tile(state, tile, job["sibling"] if which else job["node"], state.candidates[which, tile])


@helper
def _run(state: State, kind: Int, n_tasks: int) -> None:
    state.job[0]["kind"] = kind
    team.post(state.board, n_tasks)
    _take_tasks(state)
    team.wait_for_others(state.board)


@lean_kernel
def _study(state: State, index: Int, sibling: Int, n_waiting: Int) -> Int:
    """Build a node's histogram and find its best split, and its sibling's. Returns how many leaves now wait."""
    job, settings, node = state.job[0], state.settings[0], state.nodes[index]
    node["histogram"] = _free_slot(state)
    state.in_use[node["histogram"]] = True
    n_tiles, threads = len(state.tiles) - 1, settings["threads"]
    job["node"], job["sibling"], job["bands"] = index, sibling, -(-n_tiles // histograms.BAND_TILES)
    job["parts"] = max(1, min(-(-threads // job["bands"]), (node["last"] - node["first"]) // _ROWS_A_HISTOGRAM))
    many_bands = min(n_tiles, max(job["bands"], threads))
    if job["parts"] == 1:  # Share the columns instead, and search each where it was built.
        job["bands"] = many_bands
    if job["parts"] > 1 or index == _ROOT:
        _run(state, BUILD, job["bands"] * job["parts"])
        if index == _ROOT:
            _total_root(state)
        job["bands"] = many_bands
    _run(state, SEARCH if job["parts"] > 1 or index == _ROOT else BUILD_AND_SEARCH, many_bands)
    for which in range(2 if sibling >= 0 else 1):
        leaf, best = sibling if which else index, 0
        for tile in range(1, n_tiles):
            candidate = state.candidates[which, tile]
            if beats(candidate["gain"], candidate["feature"], state.candidates[which, best]):
                best = tile
        state.splits[leaf] = state.candidates[which, best]
        worth_splitting = state.splits[leaf]["feature"] >= 0
        state.waiting[n_waiting] = leaf
        n_waiting += worth_splitting
        if not worth_splitting or _free_slot(state) < 0:
            _release(state, leaf)
    return n_waiting


@helper
def _total_root(state: State) -> None:
    root, gradient, mass = state.nodes[0], 0, 0
    for part in range(state.job[0]["parts"]):
        cells = state.histograms[root["histogram"] if part == 0 else part - 1]
        for at in range(state.column_sizes[0]):
            gradient, mass = gradient + cells[2 * at + GRADIENT], mass + cells[2 * at + MASS]
    root["gradient"], root["mass"] = gradient, mass
    root["value"] = leaf_value(gradient, mass, state.settings[0]["l2"], root, state.settings[0])[0]


@helper
def _free_slot(state: State) -> int:
    for slot in range(len(state.in_use)):
        if not state.in_use[slot]:
            return slot
    return -1


@helper
def _release(state: State, index: Int) -> None:
    node = state.nodes[index]
    if node["histogram"] >= 0:
        state.in_use[node["histogram"]], node["histogram"] = False, -1


@helper
def _next_to_split(state: State, n_waiting: Int) -> int:
    """Where every split will be made anyway, the newest leaf goes first, as its rows are still in the cache."""
    waiting, priority, chosen = state.waiting, state.settings[0]["priority"], n_waiting - 1
    for at in range(n_waiting - 1 if priority in (BY_GAIN, BY_LEVEL) else 0):
        higher = (
            state.nodes[waiting[chosen]]["depth"] - state.nodes[waiting[at]]["depth"] if priority == BY_LEVEL else 0
        )
        if higher > 0 or (higher == 0 and state.splits[waiting[at]]["gain"] > state.splits[waiting[chosen]]["gain"]):
            chosen = at
    leaf, waiting[chosen] = waiting[chosen], waiting[n_waiting - 1]
    return leaf  # type: ignore[no-any-return]


@helper
def _split(state: State, index: Int, first_child: Int) -> None:
    job, parent, split = state.job[0], state.nodes[index], state.splits[index]
    parts = max(1, min(state.settings[0]["threads"], (parent["last"] - parent["first"]) // _ROWS_A_PART))
    n_tasks = 2 * parts if parent["last_rider"] > parent["first_rider"] else parts
    job["node"], job["parts"] = index, parts
    partition.note_sides(state, split)
    for kind in SORT_ROWS, PLACE_ROWS:
        _run(state, kind, n_tasks)

    place = state.place[split["feature"]]
    for child in first_child, first_child + 1:
        state.nodes[child] = parent
        state.nodes[child]["depth"], state.nodes[child]["histogram"] = parent["depth"] + 1, -1
        for word in range(state.node_groups.shape[1]):
            state.node_groups[child, word] = state.node_groups[index, word] & state.feature_groups[place, word]
    parent["left"], left, right = first_child, state.nodes[first_child], state.nodes[first_child + 1]
    left["last"] = right["first"] = parent["first"] + partition.count_left(state, 0, parts)
    left["last_rider"] = right["first_rider"] = parent["first_rider"] + partition.count_left(state, parts, n_tasks)
    left["gradient"], right["gradient"] = split["left_gradient"], parent["gradient"] - split["left_gradient"]
    left["mass"], right["mass"] = split["left_mass"], parent["mass"] - split["left_mass"]
    left["value"], right["value"] = split["left_value"], split["right_value"]
    if state.features[place]["monotone"] > 0:
        left["highest"] = right["lowest"] = (left["value"] + right["value"]) / 2
    elif state.features[place]["monotone"] < 0:
        left["lowest"] = right["highest"] = (left["value"] + right["value"]) / 2
