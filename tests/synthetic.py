"""Random models of any shape, and rows aimed at their edges."""

import numpy as np

from treeio.layout import Conventions, Ensemble, Features, Objective, Ragged, Source, SplitKind, arrange

PLAIN = Conventions()
ZERO_BAND = float(np.float32(1e-35))
SPECIAL = [np.nan, 0.0, -0.0, np.inf, -np.inf, 1e300, -1e300, 1e-36, -1e-36, ZERO_BAND, -ZERO_BAND, 1e-50, -1e-50]
ODD_CODES = [-1, -0.5, 0.5, 1.7, np.nextafter(3, 0), 999, 2**24, 2**31, 2**32 + 2]


def edge_rows(ensemble, count, seed=0):
    """Each cell is a threshold of its feature, a step of either precision from one, a category, or a special value."""
    rng, trees = np.random.default_rng(seed), ensemble.trees
    rows = np.zeros((count, ensemble.features.count))
    listed_on = trees.feature[trees.categories.owner]
    for feature in ensemble.used_features:
        cuts = trees.threshold[(trees.feature == feature) & ~trees.is_categorical]
        with np.errstate(over="ignore"):
            near = [
                np.nextafter(cuts.astype(dtype), dtype(side))
                for dtype in (np.float32, np.float64)
                for side in (-np.inf, np.inf)
            ]
        codes = trees.categories.items[listed_on == feature]
        usual = np.concatenate([cuts, cuts, *near, codes, codes + 1, rng.normal(size=3)])
        special = SPECIAL + ODD_CODES if len(codes) else SPECIAL
        rows[:, feature] = np.where(rng.random(count) < 0.15, rng.choice(special, count), rng.choice(usual, count))
    return rows


def random_ensemble(seed, leaves, conventions=PLAIN, n_outputs=1, leaf_width=1, largest_code=40, balanced=0):
    """A tree for each entry of `leaves`. Features 0 to 3 are numeric, 4 and 5 categorical, and 6 is unused.

    `balanced` is the share of trees that are as shallow as can be.
    """
    rng = np.random.default_rng(seed)
    left = np.concatenate([np.zeros(0, int), *(_random_shape(rng, count, balanced) for count in leaves)])
    size = len(left)
    feature = rng.integers(6, size=size)
    categorical = (feature >= 4) & (left >= 0)
    threshold = np.where(rng.random(size) < 0.1, rng.choice(SPECIAL[1:], size), rng.normal(size=size))
    with np.errstate(over="ignore"):
        threshold = threshold.astype(conventions.sum_precision)
    owner = np.repeat(np.flatnonzero(categorical), 12)
    codes = rng.choice(rng.integers(largest_code + 1, size=30), len(owner))
    trees = arrange(
        np.cumsum([0, *(2 * count - 1 for count in leaves)]),
        left,
        left + 1,
        feature=feature,
        threshold=threshold,
        kind=np.where(categorical, SplitKind.CATEGORICAL, rng.integers(3, size=size)),
        default_left=rng.random(size) < 0.5,
        value=rng.normal(size=(size, leaf_width)),
        categories=Ragged.of_sets(size, owner, codes),
        output=rng.integers(n_outputs - leaf_width + 1, size=len(leaves)),
        weight=rng.choice([1, 0.3], len(leaves)),
    )
    rounds, base_margin = np.arange(len(leaves) + 1), rng.normal(size=n_outputs)
    features = Features(7, categorical=frozenset({4, 5}))
    return Ensemble(trees, rounds, base_margin, features, Objective("custom"), conventions, Source("test"))


def _random_shape(rng, n_leaves, balanced):
    if balanced and n_leaves > 1 and rng.random() < balanced:
        above = (1 << (n_leaves - 1).bit_length() - 1) - 1
        splits = np.append(np.arange(above), above + np.sort(rng.permutation(above + 1)[: n_leaves - 1 - above]))
        left = np.full(2 * n_leaves - 1, -1)
        left[splits] = 2 * np.arange(len(splits)) + 1
        return left
    left, leaves, chain = np.full(2 * n_leaves - 1, -1), [0], rng.random() < 0.2
    for child in range(1, len(left), 2):
        left[leaves.pop(-1 if chain else rng.integers(len(leaves)))] = child
        leaves += [child, child + 1]
    return left
