"""Find the best split in a histogram."""

import numpy as np

from treeio.layout.arrays import Floats, Ints
from treeio.runtime.jit import Int, helper, lean_kernel
from treeio.trainer.state import COLUMN_CELLS, GRADIENT, MASS, State

SUMS = 4
"""Rows of `State.sums`: the gradient and mass that each trial sends left, its gain, and the bin that it adds."""
_GAIN, _ORDER = 2, 3

# Many categories offer many ways to fit noise. These, with `category_smoothing`, hold them back.
_FEW_CATEGORIES = 4
"""With no more than this, each category is tried against the others."""
_MOST_LISTED = 32
_ROWS_A_CATEGORY = 10
_ROWS_A_SIDE = 100
"""Or a twentieth of the rows, in a small table."""


@helper
def leaf_value(gradient: int, mass: int, l2: float, node: np.void, settings: np.void) -> tuple[float, float]:
    """The best value for these rows within the node's bounds, and twice the fall in loss that it brings."""
    pull = gradient * settings["gradient_unit"]
    pull -= min(max(pull, -settings["l1"]), settings["l1"])
    resistance = (mass >> settings["count_bits"]) * settings["hessian_unit"] + l2
    value = min(max(-pull / resistance, node["lowest"]), node["highest"])
    return value, -(2 * pull + resistance * value) * value


@helper
def count_rows(mass: int, settings: np.void) -> int:
    return mass & (1 << settings["count_bits"]) - 1  # type: ignore[no-any-return]


@helper
def can_split(node: np.void, settings: np.void) -> bool:
    return bool(node["depth"] < settings["max_depth"] and node["last"] - node["first"] >= 2 * settings["min_rows"])


@helper
def search_tile(state: State, tile: int, index: int, best: np.void) -> None:
    node, settings, sums = state.nodes[index], state.settings[0], state.sums[tile]
    best["gain"], best["feature"] = 0.0, -1
    if not can_split(node, settings):
        return
    for at in range(state.tiles[tile, 1], state.tiles[tile + 1, 1]):
        feature, shares_a_group = state.features[at], False
        for word in range(state.node_groups.shape[1]):
            shares_a_group |= state.feature_groups[at, word] & state.node_groups[index, word] != 0
        if not (state.allowed[at] and shares_a_group):
            continue
        cells = state.histograms[node["histogram"], 2 * (COLUMN_CELLS * feature["column"] + feature["first_bin"]) :]
        if feature["usual_bin"] >= 0:
            _fill_usual_bin(cells, feature, node)
        if feature["categorical"]:
            min_side = min(_ROWS_A_SIDE, (state.nodes[0]["last"] - state.nodes[0]["first"]) // 20)
            _search_categories(cells, feature, node, settings, min_side, sums, best)
        else:
            _search_cuts(cells, feature, node, settings, sums, best)


@helper
def _fill_usual_bin(cells: Ints, feature: np.void, node: np.void) -> None:
    gradient, mass = node["gradient"], node["mass"]
    for at in range(feature["n_values"] + 1):
        gradient, mass = gradient - cells[2 * at + GRADIENT], mass - cells[2 * at + MASS]
    cells[2 * feature["usual_bin"] + GRADIENT] += gradient
    cells[2 * feature["usual_bin"] + MASS] += mass


@helper
def _search_cuts(cells: Ints, feature: np.void, node: np.void, settings: np.void, sums: Ints, best: np.void) -> None:
    gradients, masses, bins = sums[GRADIENT], sums[MASS], sums[_ORDER]
    n_values, filled, gradient, mass = feature["n_values"], np.uint64(0), 0, 0
    for at in range(n_values):  # Most bins of a small node are empty, and those need no trial.
        own = cells[2 * at + MASS]
        gradient, mass = gradient + cells[2 * at + GRADIENT], mass + own
        gradients[filled], masses[filled], bins[filled] = gradient, mass, at
        filled += np.uint64(own != 0)
    count, missing_gradient, missing_mass = np.int64(filled), cells[2 * n_values + GRADIENT], cells[2 * n_values + MASS]
    for missing_left in range(2 if missing_mass else 1):
        for at in range(count * missing_left):
            gradients[at] += missing_gradient
            masses[at] += missing_mass
        winner = _try_all(sums, count, feature, node, settings, settings["l2"], settings["min_rows"], best)
        if winner >= 0:
            # Where no value was missing, one that turns up later joins the larger side. For a sparse feature it joins
            # the absent entries, which XGBoost cannot tell from missing ones.
            larger_left = 2 * count_rows(best["left_mass"], settings) >= node["last"] - node["first"]
            last_bin = bins[winner]
            usual_left = feature["usual_bin"] <= last_bin if feature["usual_bin"] >= 0 else larger_left
            best["last_bin"], best["missing_left"] = last_bin, missing_left if missing_mass else usual_left


@helper
def _search_categories(
    cells: Ints, feature: np.void, node: np.void, settings: np.void, min_side: int, sums: Ints, best: np.void
) -> None:
    """Missing values stay with the unlisted side. Listing from either end of the order lets them go either way."""
    singly = feature["n_values"] <= _FEW_CATEGORIES
    order = sums[_ORDER]
    count = _sort_categories(cells, feature, settings, 1 if singly else min(_ROWS_A_CATEGORY, max(1, min_side)), sums)
    l2 = settings["l2"] + (0.0 if singly else settings["category_smoothing"])
    min_rows = max(settings["min_rows"], 0 if singly else min_side)
    trials = count if singly else min(_MOST_LISTED, (count + 1) // 2)
    for from_end in range(1 if singly else 2):
        gradient = mass = 0
        for at in range(trials):
            category = order[count - 1 - at if from_end else at]
            gradient = cells[2 * category + GRADIENT] + (0 if singly else gradient)
            mass = cells[2 * category + MASS] + (0 if singly else mass)
            sums[GRADIENT, at], sums[MASS, at] = gradient, mass
        winner = _try_all(sums, trials, feature, node, settings, l2, min_rows, best)
        if winner >= 0:
            best["missing_left"] = False
            for word in range(4):
                best["listed"][word] = 0
            for at in range(winner if singly else 0, winner + 1):
                category = order[count - 1 - at if from_end else at]
                best["listed"][category >> 6] |= np.uint64(1) << np.uint64(category & 63)


@helper
def _sort_categories(cells: Ints, feature: np.void, settings: np.void, min_rows: int, sums: Ints) -> int:
    """Order the categories that have enough rows by their smoothed mean gradient, and return how many there are."""
    keys, count = sums[_GAIN], 0
    means: Floats = keys.view(np.float64)
    for category in range(feature["n_values"]):
        mass = cells[2 * category + MASS]
        hessian = (mass >> settings["count_bits"]) * settings["hessian_unit"] + settings["category_smoothing"]
        means[count] = cells[2 * category + GRADIENT] / (hessian + settings["l2"])
        # As integers that sort alike, with the category in the low bits so that no two are equal.
        keys[count] = (keys[count] ^ (keys[count] >> 63 & (1 << 63) - 1)) & -256 | category
        count += count_rows(mass, settings) >= min_rows
    for at in range(count):  # Counting the smaller keys vectorises, and beats a sort at this size.
        rank, key = 0, keys[at]
        for other in range(count):
            rank += keys[other] < key
        sums[_ORDER, rank] = key & 255
    return count


@lean_kernel
def _try_all(
    sums: Ints, count: Int, feature: np.void, node: np.void, settings: np.void, l2: float, min_rows: int, best: np.void
) -> int:
    """Weigh every trial. If one beats `best`, enter it there and return its position, and otherwise return -1."""
    gradients, masses, gain_bits = sums[GRADIENT], sums[MASS], sums[_GAIN]
    gains: Floats = gain_bits.view(np.float64)
    least_mass = (
        np.int64(min(np.ceil(settings["min_hessian"] / settings["hessian_unit"]), 2.0 ** (62 - settings["count_bits"])))
        << settings["count_bits"]
    )
    unsplit = leaf_value(node["gradient"], node["mass"], settings["l2"], node, settings)[1]
    for at in range(8):  # Trials that send no row left are never allowed, and fill the last vector.
        masses[count + at] = 0
    count = (count + 7) & -8
    for at in range(count):
        left_mass, right_mass = masses[at], node["mass"] - masses[at]
        left, left_gain = leaf_value(gradients[at], left_mass, l2, node, settings)
        right, right_gain = leaf_value(node["gradient"] - gradients[at], right_mass, l2, node, settings)
        allowed = (
            (min(count_rows(left_mass, settings), count_rows(right_mass, settings)) >= min_rows)
            & (min(left_mass, right_mass) >= least_mass)
            & (feature["monotone"] * (right - left) >= 0)
        )
        gains[at] = left_gain + right_gain - unsplit if allowed else -np.inf
    winner, most = 0, np.int64(0)
    for at in range(count):  # Positive floats sort as their bits do, and a maximum of integers vectorises.
        most = max(most, gain_bits[at])
    if most == 0:
        return -1
    gain_bits[COLUMN_CELLS - 1] = most
    gain = gains[COLUMN_CELLS - 1]
    if gain <= max(settings["min_gain"], 1e-12 * unsplit) or not beats(gain, feature["number"], best):
        return -1
    while gain_bits[winner] != most:
        winner += 1
    best["gain"], best["feature"] = gain, feature["number"]
    best["left_gradient"], best["left_mass"] = gradients[winner], masses[winner]
    best["left_value"] = leaf_value(gradients[winner], masses[winner], l2, node, settings)[0]
    best["right_value"] = leaf_value(
        node["gradient"] - gradients[winner], node["mass"] - masses[winner], l2, node, settings
    )[0]
    return winner


@helper
def beats(gain: float, feature: int, best: np.void) -> bool:
    """A tie goes to the first feature, however the columns were bundled."""
    return bool(gain > best["gain"] or (gain == best["gain"] and feature < best["feature"]))
