"""CatBoost's JSON to an `Ensemble`."""

import re
from typing import Any

import numpy as np

from treeio.errors import ModelFormatError
from treeio.formats.catboost.labels import assign_codes, label_table
from treeio.formats.catboost.objectives import read_classes, read_objective
from treeio.formats.catboost.trees import Columns, read_trees
from treeio.formats.documents import Section, numbers
from treeio.layout import Conventions, Ensemble, Features, Source, limits
from treeio.layout.arrays import Floats

CONVENTIONS = Conventions(input_precision="float32", integer_precision="float32", listed_go_left=False)

DERIVED_FEATURES = (
    "it has text or embedding features, whose values CatBoost computes from tables that treeio does not read. "
    "Turn those columns into numbers first, and train again."
)


def read_catboost(document: dict[str, Any]) -> Ensemble:
    root = Section(document)
    info, model_info = root.section("features_info"), root.section("model_info", {})
    floats, categoricals = _listed(info, "float_features"), _listed(info, "categorical_features")
    features = _features(info, floats, categoricals)
    _refuse_derived_features(info, features, categoricals)
    columns = Columns(
        numeric=[(_column(entry), entry.get("nan_value_treatment", str, "AsIs") != "AsTrue") for entry in floats],
        one_hot=[
            (column, {value: code for code, value in enumerate(features.label_hashes[column])})
            for column in map(_column, categoricals)
        ],
    )
    scale, bias = root.parse("scale_and_bias", _scale_and_bias, [1, []])
    trees = read_trees(root, columns, scale)
    n_outputs = trees.leaf_width if len(trees) else max(1, len(bias))
    if len(bias) not in (0, n_outputs) and bias.any():
        raise ModelFormatError(f"it has {len(bias)} biases for {n_outputs} outputs")
    objective = read_objective(model_info, n_outputs)
    version = re.search(r"tags/v([0-9.]+)", model_info.get("catboost_version_info", str, ""))
    parameters = model_info.section("params", {}).get("flat_params", dict, {})
    return Ensemble(
        trees=trees,
        round_start=np.arange(len(trees) + 1),
        base_margin=bias if bias.any() else np.zeros(n_outputs),
        features=features,
        objective=objective,
        conventions=CONVENTIONS,
        source=Source(
            library="catboost",
            format="JSON",
            version=version[1] if version else None,
            parameters={name: str(value) for name, value in parameters.items()},
        ),
        classes=read_classes(model_info, objective, n_outputs),
    )


def _listed(info: Section, key: str) -> list[Section]:
    return info.sections(key) if info.content.get(key) else []


def _column(entry: Section) -> int:
    return entry.get("flat_feature_index", int)


def _scale_and_bias(pair: Any) -> tuple[float, Floats]:
    scale, bias = pair
    return float(scale), numbers(bias if isinstance(bias, list) else [bias], np.float64, "the bias")


def _features(info: Section, floats: list[Section], categoricals: list[Section]) -> Features:
    if info.content.get("text_features") or info.content.get("embedding_features"):
        raise ModelFormatError(DERIVED_FEATURES)
    entries = sorted(floats + categoricals, key=_column)
    limits.check_count(len(entries), "features", limits.MAX_FEATURES, least=1)
    if [*map(_column, entries)] != [*range(len(entries))]:
        raise ModelFormatError("'features_info' does not describe each column once")
    names = [entry.get("feature_id", str, "") for entry in entries]
    unnamed = all(name in ("", str(column)) for column, name in enumerate(names))
    table = label_table(info)
    coded, n_codes = {}, 0
    for entry in categoricals:
        coded[_column(entry)] = hashes, _ = assign_codes((entry.integers("values", []) & 0xFFFFFFFF).tolist(), table)
        n_codes = limits.check_count(n_codes + len(hashes), "codes of one-hot features", limits.MAX_ONE_HOT_CODES)
    return Features(
        count=len(entries),
        names=None if unnamed else tuple(name or str(column) for column, name in enumerate(names)),
        categorical=frozenset(coded),
        labels={column: labels for column, (_, labels) in coded.items() if labels},
        label_hashes={column: hashes for column, (hashes, _) in coded.items()},
    )


def _refuse_derived_features(info: Section, features: Features, categoricals: list[Section]) -> None:
    if ctrs := _listed(info, "ctrs"):
        elements = [element for ctr in ctrs for element in ctr.sections("elements", [])]
        counted = {e.get("cat_feature_index", int, -1) for e in elements if "value" not in e}
        names = [repr(features.name(_column(entry))) for i, entry in enumerate(categoricals) if i in counted]
        raise ModelFormatError(
            f"it splits on CTR features (target statistics) of {', '.join(names) or 'its categories'}, which treeio "
            "does not read. Train with one_hot_max_size at least as large as those columns' number of labels, "
            "or encode them as numbers first."
        )
