"""An `Ensemble` to XGBoost's JSON or UBJSON, in the form that 1.7 and later read, unless the model is newer."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from treeio.errors import ConversionError
from treeio.formats import rewrites, ubjson
from treeio.formats.catboost.labels import refuse_hashed_labels
from treeio.formats.documents import Section
from treeio.formats.portability import refuse_link, spell_names
from treeio.formats.xgboost import objectives
from treeio.formats.xgboost.labels import with_paired_labels, write_labels
from treeio.formats.xgboost.nodes import write_trees
from treeio.formats.xgboost.reader import wrapper_missing, wrapper_state
from treeio.layout import Ensemble, Features, Link

_NOT_IN_NAMES = r"[\[\]<\x00-\x1f]"
_EARLY_STOPPING = ("best_iteration", "best_ntree_limit", "best_score")
_RELEASE = (3, 4, 0)


def write_json(ensemble: Ensemble, *, portable: bool = False) -> bytes:
    def as_text(array: Any) -> orjson.Fragment:
        text = orjson.dumps(array, option=orjson.OPT_SERIALIZE_NUMPY)
        # XGBoost reads the NaN and Infinity of the standard library, where orjson writes null.
        return orjson.Fragment(json.dumps(array.tolist(), separators=(",", ":")) if b"null" in text else text)

    return orjson.dumps(_document(ensemble, portable), default=as_text)


def write_ubjson(ensemble: Ensemble, *, portable: bool = False) -> bytes:
    return ubjson.encode(_document(ensemble, portable))


def _document(ensemble: Ensemble, portable: bool) -> dict[str, Any]:
    """With `portable`, a base score for each output goes into the trees, where releases before 3.1 see it too."""
    if ensemble.trees.linear:
        raise ConversionError(
            "XGBoost's leaves hold constants, and this model's leaves are linear models (linear_tree). "
            "Save it as LightGBM or .treeio."
        )
    refuse_hashed_labels(ensemble.features)
    details = Section(ensemble.source.details if ensemble.source.library == "xgboost" else {}, "details")
    release = _release(ensemble) if details.content else _RELEASE
    objective = objectives.write_objective(ensemble.objective, ensemble.n_outputs, details, release)
    ensemble = _without_wrapper_settings(replace(ensemble, features=with_paired_labels(ensemble)))
    attributes = _attributes(ensemble)
    if not details.content:
        ensemble = _in_plain_trees(ensemble)
    elif ensemble.trees.leaf_width > 1:  # Releases before 3.4 silently ignore the weights of vector leaves.
        ensemble = rewrites.weights_in_leaves(ensemble)
    ensemble, base_score = _with_base_score(ensemble, objective, details, release, portable)
    features, is_multiclass = ensemble.features, objective["name"].startswith("multi:")
    learner = {
        "attributes": attributes,
        "feature_names": _names(features, keep=bool(details.content)),
        "feature_types": _types(features, details),
        "gradient_booster": _booster(ensemble, details),
        "learner_model_param": {
            "base_score": base_score,
            "boost_from_average": details.get("boost_from_average", str, "0"),
            "num_class": str(ensemble.n_outputs if is_multiclass else 0),
            "num_feature": str(features.count),
            "num_target": str(1 if is_multiclass else ensemble.n_outputs),
        },
        "objective": objective,
    }
    return {"learner": learner, "version": list(release)}


def _with_base_score(
    ensemble: Ensemble, objective: dict[str, Any], details: Section, release: objectives.Version, portable: bool
) -> tuple[Ensemble, str]:
    stored = details.floats("base_score").tolist() if "base_score" in details else []
    if portable and ensemble.objective.link is not Link.RISING:  # No release before 3.1 has expectiles.
        stored = stored[:1]
    if (score := objectives.write_base_score(ensemble.base_margin, objective, stored, release)) is None:
        ensemble = rewrites.without_base_margin(ensemble)
        score = objectives.write_base_score(ensemble.base_margin, objective, stored, release)
    if score is None:
        raise refuse_link(ensemble.objective, ensemble.n_outputs, "XGBoost")
    return ensemble, score


def _release(ensemble: Ensemble) -> objectives.Version:
    """The source's release, by whose rules its quantiles and labels are read, unless XGBoost would warn of its age."""
    release = tuple(int(part) for part in re.findall(r"\d{1,4}", ensemble.source.version or ""))
    if len(release) != 3:
        return _RELEASE
    has_wide_labels = not all(str(label).isascii() for labels in ensemble.features.labels.values() for label in labels)
    return max(release, _RELEASE if has_wide_labels else (1, 7, 0))


def _without_wrapper_settings(ensemble: Ensemble) -> Ensemble:
    """Build in the best round and the missing value, unless the wrapper's own attribute already records them."""
    attributes = ensemble.source.attributes
    if ensemble.stops_at_best and "scikit_learn" not in attributes:
        ensemble = ensemble.up_to()
    if wrapper_missing(wrapper_state(Section(attributes))) != ensemble.missing:
        ensemble = rewrites.without_missing_value(ensemble)
    return ensemble


def _attributes(ensemble: Ensemble) -> dict[str, str]:
    attributes = dict(ensemble.source.attributes)
    state = wrapper_state(Section(attributes))
    changes: dict[str, Any] = {}
    classes = list(ensemble.classes or ())
    if classes and classes != state.get("classes_", list(range(len(classes)))):
        changes["classes_"] = classes
    if np.isnan(ensemble.missing) and not np.isnan(wrapper_missing(state)):
        changes["missing"] = np.nan
    if changes:
        attributes["scikit_learn"] = json.dumps(state | changes, ensure_ascii=False)
    # With the wrapper's attribute, a recorded best round would cut off trees that this model uses.
    would_stop_early = "scikit_learn" in attributes and ensemble.count_rounds() > (ensemble.best_rounds or np.inf)
    if would_stop_early or Section(attributes).parse("best_iteration", int, -1) >= ensemble.n_rounds > 0:
        return {name: value for name, value in attributes.items() if name not in _EARLY_STOPPING}
    return attributes


def _in_plain_trees(ensemble: Ensemble) -> Ensemble:
    """XGBoost neither averages rounds nor scales a sigmoid, so both go into the leaves."""
    trees, factor = ensemble.trees, ensemble.margin_factor
    trees = replace(trees, weight=trees.weight * factor)
    scaled = replace(ensemble, trees=trees, base_margin=ensemble.base_margin * factor)
    return rewrites.without_zero_splits(rewrites.weights_in_leaves(rewrites.scalar_trees(scaled)))


def _booster(ensemble: Ensemble, details: Section) -> dict[str, Any]:
    trees, cats = ensemble.trees, write_labels(ensemble.features, details)
    if ensemble.coefficients is not None:
        weights = ensemble.coefficients.astype(np.float32).ravel()
        rounds = details.parse("boosted_rounds", int, 1)
        return {"model": {"boosted_rounds": rounds, "weights": weights}, "name": "gblinear"}
    forest, spare = np.divmod(np.diff(ensemble.round_start), ensemble.n_outputs // trees.leaf_width)
    is_forest = len(np.unique(forest)) == 1 and forest[0] > 0 and not spare.any()
    model = {
        "cats": cats,
        "gbtree_model_param": {"num_parallel_tree": str(forest[0] if is_forest else 1), "num_trees": str(len(trees))},
        "iteration_indptr": ensemble.round_start.tolist(),
        "tree_info": trees.output.tolist(),
        "trees": write_trees(ensemble, from_xgboost=bool(details.content)),
    }
    booster = {"model": model, "name": "gbtree"}
    if (trees.weight == 1).all():
        return booster
    # Releases before 3.3 ignore the weights in any other place.
    return {"gbtree": booster, "name": "dart", "weight_drop": trees.weight.tolist()}


def _names(features: Features, keep: bool) -> list[str]:
    names = features.names or ()
    return list(names) if keep else spell_names(names, _NOT_IN_NAMES, "XGBoost")


def _types(features: Features, details: Section) -> list[str]:
    coded = features.categorical | features.labels.keys()
    stored = [str(kind) for kind in details.get("feature_types", list, [])]
    if not coded:
        return stored
    plain = stored if len(stored) == features.count else ["float"] * features.count
    return ["c" if feature in coded else kind for feature, kind in enumerate(plain)]
