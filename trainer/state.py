"""What the kernels that grow a tree share.

A histogram has a cell for each bin of each column. A cell is two integers: the sum of the gradients in fixed point,
and a mass, which holds the sum of the hessians above the count of the rows. So one vector addition enters a row,
subtracting one histogram from another is exact, and no sum depends on how the rows were shared among threads.
"""

from typing import NamedTuple

import numpy as np

from treeio.layout.arrays import Array, Bools, Floats, Ints

GRADIENT, MASS = 0, 1
COLUMN_CELLS = 260
"""A little more than the 256 bins, since columns a power of two apart would compete for the same cache sets."""


def _record(integers: str, floats: str = "", *others: tuple[str, type, int]) -> np.dtype[np.void]:
    fields = [(name, np.int64) for name in integers.split()] + [(name, np.float64) for name in floats.split()]
    return np.dtype([*fields, *others])


FEATURE = _record("number column first_bin n_values usual_bin categorical monotone")
"""`number` is a piece of `Bins`, here and in a split.
In a shared column, the rows in `usual_bin` are those in no other bin of the feature. Otherwise it is -1."""

SPLIT = _record(
    "feature last_bin missing_left left_gradient left_mass", "gain left_value right_value", ("listed", np.uint64, 4)
)
"""The bins up to `last_bin` go left, or for a categorical feature those whose bits are set in `listed`."""

NODE = _record("left depth histogram gradient mass first last first_rider last_rider", "value lowest highest")
"""A node owns `rows[first:last]`, and the riders `rows[first_rider:last_rider]`: rows that are routed but not learnt
from, being out of this round's sample or there for validation. Monotone constraints bound its value."""

SETTINGS = _record(
    "max_depth max_leaves priority min_rows count_bits first_gradient threads",
    "min_hessian min_gain l1 l2 category_smoothing gradient_unit hessian_unit",
)
BY_GAIN, BY_LEVEL, ANY_ORDER = range(3)

JOB = _record("kind node sibling parts bands")
BUILD, SEARCH, BUILD_AND_SEARCH, SORT_ROWS, PLACE_ROWS = np.arange(5)


class State(NamedTuple):
    settings: Array
    job: Array
    """What the threads are doing. Like `settings`, one record."""
    board: Ints
    """The counters by which threads take tasks."""

    features: Array
    place: Ints
    """Where each piece is in `features`."""
    allowed: Bools
    """The features that this tree may use."""
    feature_groups: Array
    """For each feature, a bit for each group of the interaction constraints that it is in."""
    tiles: Ints
    """The first column and the first feature of each tile: a run of columns whose cells fit the L1 cache."""
    column_sizes: Ints
    by_column: Array
    by_row: Array
    """The same bins as `by_column`, transposed and flat."""
    gradients: Floats
    """Shape (outputs, rows, 2): a gradient and a hessian. This tree's start at `first_gradient`, counted flat."""

    rows: Array
    """Ascending within each node."""
    sorted_rows: Array
    """The rows of a node that is being split: those that go left, then those that go right, backwards."""
    part_sizes: Ints
    goes_left: Array
    histograms: Ints
    """The first few take the threads' partial sums, and the others are a pool for nodes."""
    in_use: Bools
    sums: Ints
    """Room for each tile's search."""
    candidates: Array
    """Each tile's best split for the node, and for its sibling."""

    nodes: Array
    splits: Array
    node_groups: Array
    """The groups that hold every feature on the path to each node."""
    waiting: Ints
    """The leaves that have a split worth making."""
