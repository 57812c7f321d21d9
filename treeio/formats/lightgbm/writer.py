"""An `Ensemble` to LightGBM's text format."""

import json
import re
from dataclasses import replace

import numpy as np

from treeio.errors import ConversionError
from treeio.formats import rewrites
from treeio.formats.catboost.labels import refuse_hashed_labels
from treeio.formats.documents import Section
from treeio.formats.lightgbm.blocks import write_blocks
from treeio.formats.lightgbm.objectives import objective_line, objective_parameters, read_objective
from treeio.formats.portability import label_lists, spell_names
from treeio.layout import Ensemble, Features, SplitKind, limits

# A space or a control character would break the header, and the other two LightGBM's own JSON dump.
_NOT_IN_NAMES = r'[\x00-\x20"\\]'


def write_lightgbm(ensemble: Ensemble) -> bytes:
    if ensemble.coefficients is not None:
        raise ConversionError(
            "LightGBM has only trees, and this is a linear model (gblinear). Save it as XGBoost or .treeio."
        )
    refuse_hashed_labels(ensemble.features)
    details = Section(ensemble.source.details if ensemble.source.library == "lightgbm" else {}, "details")
    stored = details.section("header", {})
    objective, parameters = _objective(ensemble, stored)
    ensemble = _dealt(rewrites.base_in_leaves(_without_missing_value(ensemble)))
    blocks = write_blocks(ensemble, details.get("shrinkage", list, []), from_lightgbm=bool(stored.content))
    if ensemble.trees.linear:
        parameters["linear_tree"] = "1"  # Without it, LightGBM gives wrong SHAP values instead of refusing.
    names = _names(ensemble.features, stored)
    header = [
        "tree",
        f"version={'v4' if stored.content.get('version') == 'v4' else 'v3'}",
        f"num_class={ensemble.n_outputs}",
        f"num_tree_per_iteration={ensemble.n_outputs}",
        f"label_index={stored.parse('label_index', int, 0)}",
        f"max_feature_idx={ensemble.features.count - 1}",
        *([f"objective={objective}"] if objective else []),
        *(["average_output"] if ensemble.objective.averaged else []),
        f"feature_names={' '.join(names)}",
        *(f"{key}={stored.get(key, str)}" for key in ["monotone_constraints"] if key in stored),
        f"feature_infos={stored.get('feature_infos', str, '') or _infos(ensemble)}",
        f"tree_sizes={' '.join(str(len(block)) for block in blocks)}",
    ]
    trailer = [
        "end of trees\n",
        "feature_importances:",
        *_importances(ensemble, names),
        "\nparameters:",
        *(line for name, value in parameters.items() if re.fullmatch(r"\[\w+: .*\]", line := f"[{name}: {value}]")),
        "\nend of parameters\n",
        f"pandas_categorical:{json.dumps(_label_lists(ensemble.features, details))}\n",
    ]
    return b"".join(["\n".join([*header, "\n"]).encode(), *blocks, "\n".join(trailer).encode()])


def _objective(ensemble: Ensemble, stored: Section) -> tuple[str, dict[str, str]]:
    """The header's objective and the parameters: those that the model came with, if they still describe it."""
    kept = dict(ensemble.source.parameters) if stored.content else {}
    if kept and "sigmoid" not in stored and read_objective(stored, Section(kept)) == ensemble.objective:
        return stored.get("objective", str, ""), kept
    line = objective_line(ensemble.objective, ensemble.n_outputs)
    return line, kept | objective_parameters(line, ensemble.objective, ensemble.n_outputs)


def _without_missing_value(ensemble: Ensemble) -> Ensemble:
    trees = ensemble.trees
    if ensemble.missing != 0 or trees.linear or (trees.kind == SplitKind.NAN_AS_ZERO).any():
        return rewrites.without_missing_value(ensemble)
    # LightGBM's numeric splits can treat zero as missing themselves, which saves copying subtrees.
    kind = np.where(trees.is_leaf | trees.is_categorical, trees.kind, SplitKind.ZERO_AS_MISSING)
    return rewrites.without_missing_value(replace(ensemble, trees=replace(trees, kind=kind)), only=trees.is_categorical)


def _dealt(ensemble: Ensemble) -> Ensemble:
    """Order the trees so that tree i adds to output `i % n_outputs`, with empty trees where an output is short."""
    trees, n_outputs = ensemble.trees, ensemble.n_outputs
    counts = np.bincount(trees.output, minlength=n_outputs)
    n_rounds = int(counts.max())
    if n_rounds * n_outputs > 2 * len(trees) + limits.MAX_OUTPUTS:
        raise ConversionError(
            f"LightGBM needs a tree for every output in every round, {n_rounds * n_outputs:,} in all, "
            f"and this model has {len(trees):,}. Save it as XGBoost or .treeio."
        )
    trees = rewrites.with_empty_trees(trees, np.repeat(np.arange(n_outputs), n_rounds - counts))
    order = np.argsort(trees.output, kind="stable").reshape(n_outputs, n_rounds).T.ravel()
    if (order != np.arange(len(order))).any():
        trees = trees.take(order)
    if ensemble.objective.averaged and ensemble.n_rounds not in (0, n_rounds):
        trees = replace(trees, value=trees.value * (n_rounds / ensemble.n_rounds))
    return replace(ensemble, trees=trees, round_start=np.arange(n_rounds + 1) * n_outputs, best_rounds=None)


def _names(features: Features, stored: Section) -> list[str]:
    if features.names is None:
        return [f"Column_{feature}" for feature in range(features.count)]
    if stored.get("feature_names", str, "").split(" ") == list(features.names):
        return list(features.names)
    return spell_names(features.names, _NOT_IN_NAMES, "LightGBM")


def _infos(ensemble: Ensemble) -> str:
    """The training ranges are not known, but a reader tells from these which column each list of labels is for."""
    features, categories = ensemble.features, ensemble.trees.categories
    infos = ["[-inf:inf]"] * features.count
    listed = np.unique(ensemble.trees.feature[categories.owner].astype(np.int64) << 32 | categories.items)
    for feature in features.categorical:
        first, last = np.searchsorted(listed, [feature << 32, feature + 1 << 32])
        codes = np.union1d(listed[first:last] & 0xFFFFFFFF, np.arange(len(features.labels.get(feature, ()))))
        infos[feature] = ":".join(map(str, [-1, *codes.tolist()]))
    for feature in features.labels.keys() - features.categorical:
        infos[feature] = f"[0:{len(features.labels[feature]) - 1}]"
    return " ".join(infos)


def _importances(ensemble: Ensemble, names: list[str]) -> list[str]:
    counts = np.bincount(ensemble.trees.feature[ensemble.trees.splits])
    return [f"{names[feature]}={counts[feature]}" for feature in np.argsort(-counts, kind="stable") if counts[feature]]


def _label_lists(features: Features, details: Section) -> object:
    if lists := label_lists(features):
        return lists
    # Under `null` LightGBM takes a frame's own codes without a word. Too few lists make it refuse the frame.
    return [] if features.damaged_labels else details.content.get("pandas_categorical")
