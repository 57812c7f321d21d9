"""A parsed XGBoost document to an `Ensemble`."""

import math
from typing import Any

import numpy as np

from treeio.errors import ModelFormatError
from treeio.formats.documents import Section, parse_json
from treeio.formats.xgboost import objectives
from treeio.formats.xgboost.floats import as_float32
from treeio.formats.xgboost.labels import label_details, read_labels
from treeio.formats.xgboost.trees import read_trees
from treeio.layout import Conventions, Ensemble, Features, Label, Objective, Source, Task, Trees, limits
from treeio.layout.arrays import Floats, Ints

CONVENTIONS = Conventions(
    input_precision="float32",
    integer_precision="float32",
    sum_precision="float32",
    equal_goes_left=False,
    listed_go_left=False,
    absent_is_missing=True,
)

_NO_TREES = Section({"trees": [], "tree_info": [], "gbtree_model_param": {"num_trees": 0}})


def read_xgboost(document: Any, encoding: str) -> Ensemble:
    root = Section(document)
    learner = root.section("learner")
    booster = learner.section("gradient_booster")
    model = _model_section(booster)
    version = tuple(root.integers("version", []).tolist())
    # Only a file written by hand has no version, and XGBoost reads that by today's rules.
    release = version or (9999,)
    sizes = learner.section("learner_model_param")
    n_outputs = max(1, sizes.parse("num_class", int, 0), sizes.parse("num_target", int, 1))
    limits.check_count(n_outputs, "outputs", limits.MAX_OUTPUTS)

    is_linear = booster.get("name", str) == "gblinear"
    trees = read_trees(_NO_TREES if is_linear else model, _dart_weights(booster, model), n_outputs)
    features = _features(learner, model, release)
    objective = objectives.read_objective(learner.section("objective"), release, n_outputs)
    base_score = sizes.parse("base_score", objectives.number_list)
    if is_linear:  # It adds the first base score to every output, however many the file holds.
        base_score = base_score[:1]

    attributes = Section({key: str(value) for key, value in learner.get("attributes", dict, {}).items()}, "attributes")
    wrapper = wrapper_state(attributes)
    round_start = _round_start(model, trees, attributes, n_outputs)
    best_rounds = attributes.parse("best_iteration", int, -1) + 1
    return Ensemble(
        trees=trees,
        round_start=round_start,
        base_margin=objectives.base_margin(base_score, objective, release, n_outputs),
        features=features,
        objective=objective,
        conventions=CONVENTIONS,
        source=Source(
            library="xgboost",
            format=encoding,
            version=".".join(map(str, version)) or None,
            parameters=_parameters(learner, wrapper),
            attributes=attributes.content,
            details={
                "base_score": base_score,
                "objective": objectives.objective_block(learner.section("objective")),
                "feature_types": [str(kind) for kind in learner.get("feature_types", list, [])],
                "boost_from_average": sizes.parse("boost_from_average", str, "0"),
                "boosted_rounds": model.parse("boosted_rounds", int, 1),
                **label_details(model, features.damaged_labels),
            },
        ),
        # A sliced model keeps the best iteration of the model that it was cut from.
        best_rounds=best_rounds if 1 <= best_rounds < len(round_start) else None,
        stops_at_best="scikit_learn" in attributes,
        missing=wrapper_missing(wrapper),
        classes=_classes(wrapper, objective, n_outputs),
        coefficients=_coefficients(model, features.count, n_outputs) if is_linear else None,
    )


def _model_section(booster: Section) -> Section:
    name = booster.get("name", str)
    if name not in ("gbtree", "dart", "gblinear"):
        raise ModelFormatError(f"treeio does not know the booster {name!r:.60}. Is the model from a newer XGBoost?")
    holder = booster.section("gbtree") if name == "dart" else booster
    if "model" not in holder:
        raise ModelFormatError(
            "it is XGBoost's save_config output, which holds settings but no trees. "
            'Ask for the file that save_model("model.json") writes.'
        )
    return holder.section("model")


def _dart_weights(booster: Section, model: Section) -> Floats | None:
    holder = model if "weight_drop" in model else booster
    weights = holder.floats("weight_drop") if "weight_drop" in holder else np.zeros(0)
    return as_float32(weights) if len(weights) else None


def _features(learner: Section, model: Section, version: objectives.Version) -> Features:
    count = learner.section("learner_model_param").parse("num_feature", int)
    names = learner.get("feature_names", list, [])
    declared = [i for i, kind in enumerate(learner.get("feature_types", list, [])) if str(kind) == "c"]
    labels, damaged = read_labels(model, version, count)
    return Features(
        count=count,
        names=tuple(names) or None,
        categorical=frozenset(declared),
        labels=labels,
        damaged_labels=damaged,
    )


def _round_start(model: Section, trees: Trees, attributes: Section, n_outputs: int) -> Ints:
    if "iteration_indptr" in model:
        return model.integers("iteration_indptr")
    if len(trees) == 0:
        return np.zeros(1, np.int64)
    # Before 1.6 a forest's size is not recorded, but it shows in the order of the classes or in the attributes.
    if n_outputs > 1:
        implied = int((trees.output != 0).argmax())
    else:
        implied = attributes.parse("best_ntree_limit", int, 1) // max(1, attributes.parse("best_iteration", int, 0) + 1)
    forest = model.section("gbtree_model_param").parse("num_parallel_tree", int, implied)
    per_round = max(1, forest) * n_outputs // trees.leaf_width
    return np.array([*range(0, len(trees), per_round), len(trees)])


def _coefficients(model: Section, n_features: int, n_outputs: int) -> Floats:
    weights = as_float32(model.floats("weights"))
    if len(weights) != (expected := (n_features + 1) * n_outputs):
        raise ModelFormatError(f"{model.where('weights')}: expected {expected} values, found {len(weights)}")
    return weights.reshape(-1, n_outputs)


def wrapper_state(attributes: Section) -> dict[str, Any]:
    """What the scikit-learn wrapper saved of itself: everything up to 1.7, next to nothing since."""
    return attributes.parse("scikit_learn", lambda text: Section(parse_json(text.encode())).content, "{}")


def wrapper_missing(wrapper: dict[str, Any]) -> float:
    is_set = isinstance(wrapper.get("missing"), int | float)
    return Section(wrapper, "attributes.scikit_learn").parse("missing", float) if is_set else math.nan


def _parameters(learner: Section, wrapper: dict[str, Any]) -> dict[str, str]:
    chosen = {
        name: str(value)
        for name, value in wrapper.items()
        if isinstance(value, str | int | float) and name == name.strip("_")
    }
    return chosen | objectives.objective_parameters(learner.section("objective"))


def _classes(wrapper: dict[str, Any], objective: Objective, n_outputs: int) -> tuple[Label, ...] | None:
    classes = wrapper.get("classes_")
    expected = {Task.BINARY: 2 if n_outputs == 1 else None, Task.MULTICLASS: n_outputs}.get(objective.task)
    if not isinstance(classes, list) or len(classes) != expected or classes == list(range(len(classes))):
        return None
    return tuple(classes) if all(isinstance(label, Label) for label in classes) else None
