"""Read LightGBM's `Tree=` blocks, a field at a time over all trees."""

from collections import defaultdict
from contextlib import suppress

import numpy as np
import orjson

from treeio.errors import ModelFormatError
from treeio.formats.documents import packed
from treeio.layout import LinearLeaves, Ragged, SplitKind, Trees, arrange, limits
from treeio.layout.arrays import Array, Bools, Floats, Ints, offsets, spans

CATEGORICAL_BIT, DEFAULT_LEFT_BIT, MISSING_TYPE_SHIFT = 1, 2, 2
KIND_OF_MISSING_TYPE = np.array([SplitKind.NAN_AS_ZERO, SplitKind.ZERO_AS_MISSING, SplitKind.NUMERIC], np.uint8)

_TO_JSON = bytes(c if c in b"0123456789.eE+-inf" else ord("," if c == ord(" ") else "?") for c in range(256))


class _Fields:
    """Joins one field of every tree into one array, checking each tree's share of it."""

    def __init__(self, blocks: list[bytes]) -> None:
        self.n_trees = len(blocks)
        self._lines: dict[bytes, dict[int, bytes]] = defaultdict(dict)
        for tree, block in enumerate(blocks):
            for line in block.split(b"\n"):
                key, _, text = line.partition(b"=")
                if text:
                    self._lines[key][tree] = text

    def has(self, key: str) -> Bools:
        present = np.zeros(self.n_trees, bool)
        present[list(self._lines[key.encode()])] = True
        return present

    def floats(self, key: str, sizes: Ints) -> Floats:
        return self._numbers(key, sizes).astype(np.float64, copy=False)

    def integers(self, key: str, sizes: Ints) -> Ints:
        values = self._numbers(key, sizes)
        odd = (values <= -(2**32)) | (values >= 2**32)
        if values.dtype.kind == "f":
            odd |= values != np.trunc(values)
        if odd.any():
            tree = np.repeat(np.arange(len(sizes)), sizes)[odd.argmax()]
            raise ModelFormatError(f"tree {tree}, field {key!r}: {values[odd.argmax()]} is not a 32-bit whole number")
        return values.astype(np.int64, copy=False)

    def counts(self, key: str, sizes: Ints, least: int = 0) -> Ints:
        values = self.integers(key, sizes)
        if (values < least).any():
            tree = np.repeat(np.arange(len(sizes)), sizes)[values.argmin()]
            raise ModelFormatError(f"tree {tree}, field {key!r}: {values.min()} is less than {least}")
        return values

    def optional(self, key: str, sizes: Ints, default: float = np.nan) -> Floats:
        present = self.has(key)
        if present[sizes > 0].all():
            return self.floats(key, sizes)
        values = np.full(sizes.sum(), default, np.float64)
        values[np.repeat(present, sizes)] = self.floats(key, sizes * present)
        return values

    def _numbers(self, key: str, sizes: Ints) -> Array:
        lines = self._lines[key.encode()]
        found = np.zeros_like(sizes)
        found[list(lines)] = [line.count(b" ") + 1 for line in lines.values()]
        if (found == sizes).all() and (values := _plain_numbers(b" ".join(lines.values()))) is not None:
            return values
        wanted = np.flatnonzero((sizes != 0) | self.has(key)).tolist()
        return np.concatenate([[], *(self._words(tree, key, lines.get(tree, b""), sizes[tree]) for tree in wanted)])

    @staticmethod
    def _words(tree: int, key: str, line: bytes, count: int) -> Floats:
        where, words = f"tree {tree}, field {key!r}", line.split()
        if len(words) != count:
            raise ModelFormatError(f"{where}: expected {count} values, found {len(words)}")
        try:
            return np.array([float(word) for word in words])
        except ValueError as error:
            raise ModelFormatError(f"{where}: {error!s:.80}") from error


def _plain_numbers(words: bytes) -> Array | None:
    """The values, if all are plain and one space apart: as JSON those parse several times faster."""
    text = b"[%b]" % words.translate(_TO_JSON)
    with suppress(orjson.JSONDecodeError):
        if b"i" in text:  # JSON has no infinity, so null stands in.
            values = np.array(orjson.loads(text.replace(b"inf", b"null")), np.float64)
            return np.where(np.isnan(values), np.inf, values)
        return packed([orjson.loads(text)], np.float64 if b"." in text or b"e" in text else np.int64)
    return None


def read_trees(blocks: list[bytes], n_outputs: int) -> Trees:
    """LightGBM lists splits and leaves apart. Here each tree's leaves follow its splits."""
    fields = _Fields(blocks)
    leaves = fields.counts("num_leaves", np.ones(len(blocks), np.int64), least=1)
    splits = leaves - 1
    start = offsets(leaves + splits)
    limits.check_count(start[-1], "nodes", limits.MAX_NODES)
    leaf_value = fields.floats("leaf_value", leaves)  # First, as it proves that the leaves exist.
    at_split, at_leaf = spans(start[:-1], splits), spans(start[:-1] + splits, leaves)
    tree = np.repeat(np.arange(len(blocks)), splits)

    def column(split_values: Array, leaf_values: Array | float) -> Array:
        values = np.empty(start[-1], split_values.dtype)
        values[at_split], values[at_leaf] = split_values, leaf_values
        return values

    def children(key: str) -> Ints:
        child = fields.integers(key, splits)
        position = np.where(child < 0, splits[tree] + ~child, child)
        return column(np.where(child < splits[tree], position, -2), -1)

    threshold = fields.floats("threshold", splits)
    kind, default_left = _decisions(fields, splits, threshold)
    categorical = kind == SplitKind.CATEGORICAL
    owner, codes = _categories(fields, tree[categorical], threshold[categorical])
    return arrange(
        start,
        children("left_child"),
        children("right_child"),
        feature=column(fields.integers("split_feature", splits), -1),
        threshold=column(np.where(categorical, np.nan, threshold), np.nan),
        kind=column(kind, 0),
        default_left=column(default_left, False),
        value=column(fields.optional("internal_value", splits), leaf_value),
        cover=column(fields.optional("internal_count", splits), fields.optional("leaf_count", leaves)),
        hessian=column(fields.optional("internal_weight", splits), fields.optional("leaf_weight", leaves)),
        gain=column(fields.optional("split_gain", splits), np.nan),
        number=column(spans(0 * splits, splits), spans(0 * leaves, leaves)),
        categories=Ragged.of_sets(start[-1], at_split[categorical][owner], codes),
        linear=_linear_leaves(fields, leaves, leaf_value, at_leaf, start[-1]),
        output=np.arange(len(blocks)) % n_outputs,
    )


def _decisions(fields: _Fields, splits: Ints, threshold: Floats) -> tuple[Array, Bools]:
    """Each split's kind, and whether missing values go left."""
    decision = fields.optional("decision_type", splits, 0)
    if (unknown := ~((decision >= 0) & (decision < 12) & (decision == np.trunc(decision)))).any():
        tree = np.repeat(np.arange(len(splits)), splits)[unknown.argmax()]
        raise ModelFormatError(f"tree {tree}, field 'decision_type': unknown value {decision[unknown.argmax()]:g}")
    bits = decision.astype(np.uint8)
    kind, default_left = KIND_OF_MISSING_TYPE[bits >> MISSING_TYPE_SHIFT], bits & DEFAULT_LEFT_BIT != 0
    if fields.has("default_value").any():  # For part of 2017, each split had a value that stood in for zero.
        kind[:] = SplitKind.ZERO_AS_MISSING
        default_left = fields.floats("default_value", splits) <= threshold
    categorical = bits & CATEGORICAL_BIT != 0
    kind[categorical] = SplitKind.CATEGORICAL
    return kind, default_left & ~categorical


def _categories(fields: _Fields, tree: Ints, threshold: Floats) -> tuple[Ints, Ints]:
    """Every listed category of the categorical splits, and which of those splits lists it."""
    if len(tree) == 0:
        return tree, tree
    if (odd := ~((threshold >= 0) & (threshold < 2**31))).any():
        raise ModelFormatError(f"tree {tree[odd.argmax()]}: a categorical split's threshold is out of range")
    index = threshold.astype(np.int64)
    if not fields.has("cat_threshold").any() and not fields.has("cat_boundaries").any():
        return np.arange(len(index)), index  # Until late 2017 the threshold was the one category that went left.

    sets = fields.counts("num_cat", np.ones(fields.n_trees, np.int64))
    if (stray := index >= sets[tree]).any():
        raise ModelFormatError(f"tree {tree[stray.argmax()]}: a split uses a category set beyond 'num_cat'")
    n_bounds = np.where(sets > 0, sets + 1, 0)
    bounds, bound_start = fields.counts("cat_boundaries", n_bounds), offsets(n_bounds)
    n_words = np.where(sets > 0, bounds[bound_start[1:] - 1], 0)
    words = fields.counts("cat_threshold", n_words)
    first, last = bounds[bound_start[tree] + index], bounds[bound_start[tree] + index + 1]
    if (stray := (first > last) | (last > n_words[tree]) | (last - first > 2**26)).any():
        raise ModelFormatError(f"tree {tree[stray.argmax()]}, field 'cat_boundaries': the offsets do not rise")
    if (last - first).sum() > len(words):
        raise ModelFormatError("the category sets overlap")
    return _set_bits(words[spans(offsets(n_words)[tree] + first, last - first)], offsets(last - first))


def _set_bits(words: Ints, set_start: Ints) -> tuple[Ints, Ints]:
    used = np.flatnonzero(words)
    limits.check_count(int(np.bitwise_count(words).sum()), "categories listed in splits", limits.MAX_LISTED_CATEGORIES)
    bits = np.flatnonzero(np.unpackbits(words[used].astype("<u4").view(np.uint8), bitorder="little").view(bool))
    owner = np.searchsorted(set_start, used, side="right") - 1
    return owner[bits >> 5], (32 * (used - set_start[owner]))[bits >> 5] + (bits & 31)


def _linear_leaves(
    fields: _Fields, leaves: Ints, leaf_value: Floats, at_leaf: Ints, n_nodes: int
) -> LinearLeaves | None:
    is_linear = fields.optional("is_linear", np.ones_like(leaves), 0) != 0
    if not is_linear.any():
        return None
    in_linear_tree = at_leaf[np.repeat(is_linear, leaves)]
    constant, n_terms = np.zeros(n_nodes), np.zeros(n_nodes, np.int64)
    constant[at_leaf] = leaf_value
    constant[in_linear_tree] = fields.floats("leaf_const", leaves * is_linear)
    n_terms[in_linear_tree] = fields.counts("num_features", leaves * is_linear)
    term_start = offsets(n_terms)
    terms = np.diff(term_start[offsets(2 * leaves - 1)])
    features = fields.counts("leaf_features", terms).clip(max=limits.MAX_FEATURES)
    return LinearLeaves(constant, Ragged(term_start, features), fields.floats("leaf_coeff", terms))
