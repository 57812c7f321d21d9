"""The JSON of LightGBM's `dump_model` to an `Ensemble`."""

import json
import re
import sys
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from treeio.errors import ModelFormatError
from treeio.formats.documents import Section, numbers
from treeio.formats.lightgbm.reader import read_lightgbm
from treeio.formats.nested import Nodes, flatten
from treeio.layout import Ensemble, LinearLeaves, Ragged, SplitKind, Trees, arrange, limits
from treeio.layout.arrays import Bools, Floats, offsets

_KINDS = {"None": SplitKind.NAN_AS_ZERO, "Zero": SplitKind.ZERO_AS_MISSING, "NaN": SplitKind.NUMERIC}
_CLAMP = 1e300


def read_lightgbm_dump(document: dict[str, Any]) -> Ensemble:
    root = Section(document)
    empty = read_lightgbm(_text_without_trees(root))
    roots = [tree.get("tree_structure", dict) for tree in root.sections("tree_info")]
    if len(roots) % empty.n_outputs:
        raise ModelFormatError(f"its {len(roots)} trees do not make whole rounds of {empty.n_outputs}")
    trees = _trees(flatten(roots, "left_child", "right_child"), empty.n_outputs, empty.source.version)
    return replace(
        empty,
        trees=trees,
        round_start=np.arange(0, len(trees) + 1, empty.n_outputs),
        source=replace(empty.source, format="dump_model JSON"),
    )


def _text_without_trees(root: Section) -> bytes:
    """All but the trees means what it does in the text format, so that reader interprets it."""
    names, infos = [str(name) for name in root.get("feature_names", list)], root.section("feature_infos", {})
    keys = ("version", "num_class", "num_tree_per_iteration", "label_index", "max_feature_idx", "objective")
    lines = [
        "tree",
        *(f"{key}={root.content[key]}" for key in keys if key in root),
        *(["average_output"] if root.get("average_output", bool, False) else []),
        f"feature_names={' '.join(names)}",
        f"feature_infos={' '.join(_info(infos.section(name)) if name in infos else 'none' for name in names)}",
        "end of trees",
        f"pandas_categorical:{json.dumps(root.content.get('pandas_categorical'))}",
    ]
    return "\n".join(lines).encode(errors="replace")


def _info(info: Section) -> str:
    codes = info.integers("values", []).tolist()
    return ":".join(map(str, codes)) or f"[{info.parse('min_value', float)}:{info.parse('max_value', float)}]"


def _trees(nodes: Nodes, n_outputs: int, version: str | None) -> Trees:
    decisions = [str(decision) for decision in nodes.field("decision_type", None, "<=", required=True)]
    missing_types = [str(missing) for missing in nodes.field("missing_type", None, "NaN", required=True)]
    if unknown := (set(decisions) - {"<=", "=="}) | (set(missing_types) - set(_KINDS)):
        raise ModelFormatError(f"a split has the unknown type {min(unknown)!r:.40}")
    categorical = np.array(decisions) == "=="
    thresholds = nodes.field("threshold", None, np.nan, required=True)
    numeric = [np.nan if is_set else value for value, is_set in zip(thresholds, categorical, strict=True)]
    value = nodes.floats("internal_value", "leaf_value")
    value[nodes.left < 0] = nodes.floats(None, "leaf_value", required=True)[nodes.left < 0]
    return arrange(
        nodes.start,
        nodes.left,
        nodes.right,
        feature=nodes.integers("split_feature", None, required=True),
        threshold=_unclamped(numbers(numeric, np.float64, "the nodes' 'threshold'"), version),
        kind=np.where(categorical, SplitKind.CATEGORICAL, [_KINDS[missing] for missing in missing_types]),
        default_left=(nodes.integers("default_left", None, required=True) != 0) & ~categorical,
        value=value,
        cover=nodes.floats("internal_count", "leaf_count"),
        hessian=nodes.floats("internal_weight", "leaf_weight"),
        gain=nodes.floats("split_gain", None),
        number=nodes.integers("split_index", "leaf_index"),
        categories=_categories(thresholds, categorical),
        linear=_linear_leaves(nodes, value),
        output=np.arange(len(nodes.start) - 1) % n_outputs,
    )


def _unclamped(threshold: Floats, version: str | None) -> Floats:
    """The dump writes ±1e300 for the two extreme thresholds that training makes. In v2 the model did too."""
    if version == "v2":
        return threshold
    return np.select([threshold == _CLAMP, threshold == -_CLAMP], [np.inf, -sys.float_info.max], threshold)


def _categories(thresholds: list[Any], categorical: Bools) -> Ragged:
    owners = np.flatnonzero(categorical)
    words = [text.split("||") if (text := str(thresholds[node])) else [] for node in owners]
    for word in chain.from_iterable(words):
        if not re.fullmatch(r"[0-9]{1,10}", word) or int(word) >= 2**31:
            raise ModelFormatError(f"a categorical split lists {word!r:.40}, which is not a category code")
    codes = np.array([int(word) for word in chain.from_iterable(words)], np.int64)
    return Ragged.of_sets(len(thresholds), owners.repeat(np.array([*map(len, words)], np.int64)), codes)


def _linear_leaves(nodes: Nodes, value: Floats) -> LinearLeaves | None:
    constant = nodes.floats(None, "leaf_const")
    if np.isnan(constant).all():
        return None
    used, factors = nodes.field(None, "leaf_features", []), nodes.field(None, "leaf_coeff", [])
    if not all(isinstance(terms, list) for terms in used + factors) or [*map(len, used)] != [*map(len, factors)]:
        raise ModelFormatError("a linear leaf does not have one coefficient for each of its features")
    features = numbers([*chain.from_iterable(used)], np.int64, "'leaf_features'").clip(-1, limits.MAX_FEATURES)
    return LinearLeaves(
        np.where(np.isnan(constant), value, constant),
        Ragged(offsets([*map(len, used)]), features),
        numbers([*chain.from_iterable(factors)], np.float64, "'leaf_coeff'"),
    )
