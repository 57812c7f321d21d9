"""Write LightGBM's `Tree=` blocks, a field at a time over all trees."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import orjson

from treeio.errors import ConversionError
from treeio.formats.lightgbm.reader import CONVENTIONS
from treeio.formats.lightgbm.trees import CATEGORICAL_BIT, DEFAULT_LEFT_BIT, KIND_OF_MISSING_TYPE, MISSING_TYPE_SHIFT
from treeio.formats.rewrites import Sketch, summed_upwards
from treeio.layout import Ensemble, SplitKind, Trees, fold
from treeio.layout.arrays import Array, Floats, Ints, offsets, spans

_MAX_CATEGORY_WORDS = 1 << 24
_SCALED_ROOT_COUNT = 1 << 30
# Indexed by `SplitKind`. A categorical split ignores its missing type, and training gives it NaN's.
_DECISION = np.append(np.argsort(KIND_OF_MISSING_TYPE), 2) << MISSING_TYPE_SHIFT | [0, 0, 0, CATEGORICAL_BIT]


def write_blocks(ensemble: Ensemble, shrinkage: list[str], from_lightgbm: bool) -> list[bytes]:
    """The trees must be scalar, unweighted and in LightGBM's order."""
    trees = _in_lightgbm_terms(ensemble)
    if not from_lightgbm:
        trees = _with_statistics(trees)
    splits, leaves, number = _numbered(trees)
    n_splits = np.diff(trees.start) // 2
    n_leaves, ones = n_splits + 1, np.ones_like(n_splits)
    sets = splits[trees.is_categorical[splits]]
    n_sets = np.bincount(trees.tree[sets], minlength=len(trees))
    threshold = trees.threshold.copy()
    threshold[sets] = spans(0 * n_sets, n_sets)
    child = np.where(trees.is_leaf, ~number, number)
    counts = _counts(trees)
    fields = [
        _lines("Tree", np.arange(len(trees)), ones),
        _lines("num_leaves", n_leaves, ones),
        _lines("num_cat", n_sets, ones),
        _lines("split_feature", trees.feature[splits], n_splits),
        _statistic("split_gain", trees.gain[splits], n_splits),
        _lines("threshold", threshold[splits], n_splits),
        _lines("decision_type", (_DECISION[trees.kind] | trees.default_left * DEFAULT_LEFT_BIT)[splits], n_splits),
        _lines("left_child", child[trees.left[splits]], n_splits),
        _lines("right_child", child[trees.left[splits] + 1], n_splits),
        _lines("leaf_value", trees.value[leaves, 0], n_leaves),
        _statistic("leaf_count", counts[leaves], n_leaves, np.int64),
        _statistic("internal_value", trees.value[splits, 0], n_splits),
        _statistic("internal_count", counts[splits], n_splits, np.int64),
        *_category_fields(trees, sets, n_sets),
        *_linear_fields(trees, leaves, n_leaves),
        [f"shrinkage={rate}\n".encode() for rate in (shrinkage + ["1"] * len(trees))[: len(trees)]],
        # These come last because 2.2, which has no use for them, reads only 15 lines of a tree.
        _statistic("leaf_weight", trees.hessian[leaves], n_leaves),
        _statistic("internal_weight", trees.hessian[splits], n_splits),
    ]
    return [b"".join(lines) + b"\n\n" for lines in zip(*fields, strict=True)]


def _in_lightgbm_terms(ensemble: Ensemble) -> Trees:
    """Trees that give the model's answers under LightGBM's conventions."""
    trees = ensemble.trees
    if ensemble.conventions == CONVENTIONS and not (trees.is_categorical & trees.default_left).any():
        return trees
    rules, numeric = fold(ensemble), ~trees.is_leaf & ~trees.is_categorical
    nothing_goes_left = numeric & np.isnan(rules.cut)
    kind = np.where(trees.kind == SplitKind.NAN_AS_ZERO, SplitKind.NUMERIC, trees.kind)
    threshold = np.where(nothing_goes_left, np.inf, rules.cut)
    sketch = Sketch(replace(trees, threshold=threshold, kind=kind, default_left=rules.missing_left))
    sketch.swap(nothing_goes_left | (trees.is_categorical & (not ensemble.conventions.listed_go_left)))
    # LightGBM sends NaN with the unlisted categories. Where it belongs with the listed ones, a split above takes it.
    strays = np.flatnonzero(trees.is_categorical & sketch.default_left)
    sketch.default_left[strays] = False
    sketch.substitute(strays, sketch.add(strays, np.inf, False, strays, sketch.children[strays, 0]))
    return sketch.finish(
        "LightGBM cannot send missing values the way of a split's listed categories, so subtrees must be copied. "
        "Save it as .treeio, XGBoost, ONNX, SQL or C"
    )


def _with_statistics(trees: Trees) -> Trees:
    """Give splits the mean value that LightGBM expects there, and a gain, since it counts only splits with one."""
    weighted = summed_upwards(trees, np.where(trees.is_leaf, trees.value[:, 0], 0) * trees.cover)
    mean = np.divide(weighted, trees.cover, out=np.zeros(trees.n_nodes), where=trees.cover > 0)
    value = np.where(trees.is_leaf[:, None], trees.value, mean[:, None])
    return replace(trees, value=value, gain=np.where(trees.gain > 0, trees.gain, 1e-30))


def _numbered(trees: Trees) -> tuple[Ints, Ints, Ints]:
    """The splits and leaves in file order, and each node's number: the source's own if LightGBM can use them."""
    n_splits = np.diff(trees.start) // 2
    groups = [(trees.splits, n_splits), (np.flatnonzero(trees.is_leaf), n_splits + 1)]
    number, ordered = np.zeros(trees.n_nodes, np.int64), []
    for nodes, sizes in groups:
        positions = spans(0 * sizes, sizes)
        by_number = nodes[np.argsort(trees.tree[nodes].astype(np.int64) << 32 | trees.number[nodes], kind="stable")]
        usable = np.array_equal(trees.number[by_number], positions) and not trees.number[trees.roots].any()
        ordered.append(by_number if usable else nodes)
        number[ordered[-1]] = positions
    return ordered[0], ordered[1], number


def _counts(trees: Trees) -> Floats:
    """Covers as row counts. Rounding a sum of hessians would move SHAP values, so such a tree is scaled up first."""
    cover = trees.cover
    is_count = (cover == np.rint(cover)) & (cover < 2**31) & ((cover >= 1) | (trees.parent < 0))
    scaled = np.bincount(trees.tree[~is_count], minlength=len(trees))[trees.tree] > 0
    share = np.abs(cover) / summed_upwards(trees, np.abs(cover))[trees.roots][trees.tree]
    return np.where(scaled, summed_upwards(trees, np.maximum(1, np.rint(share * _SCALED_ROOT_COUNT))), cover)


def _category_fields(trees: Trees, sets: Ints, n_sets: Ints) -> list[list[bytes]]:
    lists = trees.categories.take(sets)
    n_words = np.ones(len(sets), np.int64)
    np.maximum.at(n_words, lists.owner, lists.items // 32 + 1)
    word_start = offsets(n_words)
    if word_start[-1] > _MAX_CATEGORY_WORDS:
        raise ConversionError(
            f"LightGBM stores a bit for every category code up to a split's largest, here {lists.items.max():,}, "
            "and the file would be too large. Save the model as .treeio."
        )
    words = np.zeros(word_start[-1], np.int64)
    np.bitwise_or.at(words, word_start[lists.owner] + lists.items // 32, np.int64(1) << lists.items % 32)
    first, n_bounds = offsets(n_sets), np.where(n_sets > 0, n_sets + 1, 0)
    bounds = word_start[spans(first[:-1], n_bounds)] - np.repeat(word_start[first[:-1]], n_bounds)
    fields = [_lines("cat_boundaries", bounds, n_bounds), _lines("cat_threshold", words, np.diff(word_start[first]))]
    return [[line if count else b"" for line, count in zip(field, n_sets, strict=True)] for field in fields]


def _linear_fields(trees: Trees, leaves: Ints, n_leaves: Ints) -> list[list[bytes]]:
    if not trees.linear:
        return []
    linear = trees.linear.take(leaves)
    n_terms = np.diff(linear.features.start[offsets(n_leaves)])
    return [
        [b"is_linear=1\n"] * len(trees),
        _lines("leaf_const", linear.constant, n_leaves),
        _lines("num_features", linear.features.sizes, n_leaves),
        _lines("leaf_features", linear.features.items, n_terms),
        _lines("leaf_coeff", linear.coefficients, n_terms),
    ]


def _statistic(key: str, values: Floats, sizes: Ints, dtype: type = np.float64) -> list[bytes]:
    """Like `_lines`, but a tree that does not record the statistic gets no line."""
    known = np.isfinite(values)
    gaps = np.diff(offsets(~known)[offsets(sizes)])
    lines = _lines(key, np.where(known, values, 0).astype(dtype), sizes)
    return [b"" if gap else line for line, gap in zip(lines, gaps.tolist(), strict=True)]


def _lines(key: str, values: Array, sizes: Ints) -> list[bytes]:
    """Each tree's line for one field."""
    name, values = key.encode(), np.ascontiguousarray(values)
    return [b"%b=%b\n" % (name, _words(values[first:last])) for first, last in pairwise(offsets(sizes).tolist())]


def _words(values: Array) -> bytes:
    text = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)
    if b"null" in text:  # JSON has no infinity.
        return " ".join(map(repr, values.tolist())).encode()
    return text[1:-1].replace(b",", b" ")
