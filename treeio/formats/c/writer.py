"""An `Ensemble` to tables, which the loop in templates/model.c walks."""

import math
import re
from collections import defaultdict
from importlib.resources import files
from string import Template
from textwrap import indent

import numpy as np

from treeio.errors import InputError
from treeio.formats.c import literals
from treeio.formats.catboost.labels import refuse_hashed_labels
from treeio.formats.exports import EXPECTILE_GAP, places, result_width
from treeio.layout import Ensemble, Label, Link, Rules, Trees, fold
from treeio.layout.arrays import Array, offsets

_EACH = "for (long k = 0; k < MARGINS; k++)"
_SOFTPLUS = "fmax(m[k], 0) + log1p(exp(-fabs(m[k])))"
_LINKS = {
    Link.IDENTITY: "(void)m;",
    Link.SIGMOID: f"{_EACH} m[k] = 1 / (1 + exp(-SIGMOID_SCALE * m[k]));",
    Link.EXP: f"{_EACH} m[k] = exp(m[k]);",
    Link.SOFTPLUS: f"{_EACH} m[k] = {_SOFTPLUS};",
    Link.SIGNED_SQUARE: f"{_EACH} m[k] *= fabs(m[k]);",
    Link.STEP: f"{_EACH} m[k] = m[k] > 0;",
    Link.SOFTMAX: (
        f"double largest = m[0], total = 0;\n{_EACH} largest = fmax(largest, m[k]);\n"
        f"{_EACH} total += m[k] = exp(m[k] - largest);\n{_EACH} m[k] /= total;"
    ),
    Link.ARGMAX: f"long best = 0;\n{_EACH} best = m[k] > m[best] ? k : best;\nm[0] = (double)best;",
    Link.SORTED: (
        f"{_EACH} {{\n    double next = m[k];\n    long at = k;\n"
        "    for (; at > 0 && m[at - 1] > next; at--) m[at] = m[at - 1];\n    m[at] = next;\n}"
    ),
    Link.RISING: f"for (long k = 1; k < MARGINS; k++) m[k] = m[k - 1] + {EXPECTILE_GAP} + {_SOFTPLUS};",
}


def write_c(ensemble: Ensemble, *, prefix: str = "model") -> bytes:
    """A C99 file that defines `PREFIX_predict`, `PREFIX_code` and `PREFIX_feature_names`."""
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(f"`prefix` must be a letter followed by letters, digits or underscores, not {prefix!r}.")
    refuse_hashed_labels(ensemble.features)
    features, conventions, rules = ensemble.features, ensemble.conventions, fold(ensemble)
    labels = _labels(ensemble)
    settings = _settings(ensemble) | {"KNOWS_LABELS": int(bool(labels))}
    tables: dict[str, Array] = {"base_margins": ensemble.base_margin.astype(conventions.sum_precision)}
    if ensemble.coefficients is None:
        tables |= _tree_tables(ensemble.trees, rules) | _linear_leaf_tables(ensemble.trees)
    else:
        tables["coefficients"] = ensemble.coefficients.astype(conventions.sum_precision)
    template = Template(files("treeio.formats.c").joinpath("templates/model.c").read_text(encoding="ascii"))
    return template.substitute(
        prefix=prefix,
        PREFIX=prefix.upper(),
        features=features.count,
        results=result_width(ensemble),
        input=literals.TYPES[conventions.input_precision],
        sum=literals.TYPES[conventions.sum_precision],
        settings="\n".join(f"#define {name} {value}" for name, value in settings.items()),
        names=literals.strings([features.name(feature) for feature in range(features.count)]),
        labels=literals.strings([str(label) for listed in labels for label in listed]),
        label_start=literals.array("label_start", offsets([*map(len, labels)])),
        tables="\n".join(literals.array(name, values) for name, values in tables.items()),
        link=indent(_LINKS[ensemble.objective.link], "    "),
    ).encode("ascii")


def _labels(ensemble: Ensemble) -> list[tuple[Label, ...]]:
    """Each feature's labels, or nothing if one could have any of several lists.

    Whoever asks for a feature's code knows that it has labels, so a single possible list will do.
    """
    features, possible = ensemble.features, defaultdict(set)
    for unpaired in features.unpaired_labels:
        for feature in unpaired.candidates:
            possible[feature].add(unpaired.labels)
    if any(len(possible[feature]) > 1 for feature in ensemble.used_features.tolist()):
        return []
    known = {feature: lists.pop() for feature, lists in possible.items() if len(lists) == 1} | dict(features.labels)
    return [known.get(feature, ()) for feature in range(features.count)]


def _settings(ensemble: Ensemble) -> dict[str, object]:
    conventions = ensemble.conventions
    return {
        "MARGINS": ensemble.n_outputs,
        "TREES": len(ensemble.trees),
        "LEAF_WIDTH": ensemble.trees.leaf_width,
        "DIVISOR": ensemble.margin_divisor,
        "SIGMOID_SCALE": f"({literals.number(ensemble.objective.scale)})",
        "ZERO_BAND": literals.number(conventions.zero_band),
        "IS_CATEGORY(x)": "((x) > -1)" if conventions.negative_fraction_is_category_zero else "((x) >= 0)",
        "LISTED_GO_LEFT": int(conventions.listed_go_left),
        "LINEAR_MODEL": int(ensemble.coefficients is not None),
        "LINEAR_LEAVES": int(ensemble.trees.linear is not None),
    } | ({} if math.isnan(ensemble.missing) else {"MISSING": f"({literals.number(ensemble.missing)})"})


def _tree_tables(trees: Trees, rules: Rules) -> dict[str, Array]:
    """Splits that ask the same question share one test, and small numbers take narrow types. Both compile faster."""
    splits, place = trees.splits, places(trees)
    flags = rules.missing_left + 2 * rules.zero_is_missing + 4 * trees.is_categorical
    cut = rules.cuts(rules.conventions.input_precision)
    question = np.where(trees.is_categorical, np.arange(trees.n_nodes), cut)[splits]
    question_number = np.unique(question, return_inverse=True)[1]
    key = (trees.feature[splits].astype(np.int64) * 8 + flags[splits]) << 32 | question_number
    _, example, split_test = np.unique(key, return_index=True, return_inverse=True)
    tests = splits[example]
    listed = trees.categories.take(tests)

    first_split = np.searchsorted(splits, trees.start)
    first = first_split[trees.tree]
    child = np.where(trees.is_leaf, ~(place - first - trees.tree), place - first)
    return {
        "tree_output": trees.output,
        "first_split": first_split,
        "split_test": split_test,
        "children": child[trees.parent >= 0],
        "test_feature": trees.feature[tests],
        "test_flags": flags[tests],
        "test_cut": cut[tests],
        "category_start": listed.start,
        "categories": listed.items,
        "leaf_values": rules.value[trees.is_leaf],
    }


def _linear_leaf_tables(trees: Trees) -> dict[str, Array]:
    if trees.linear is None:
        return {}
    linear = trees.linear.take(np.flatnonzero(trees.is_leaf))
    return {
        "tree_weight": trees.weight,
        "leaf_constant": linear.constant,
        "term_start": linear.features.start,
        "term_feature": linear.features.items,
        "term_coefficient": linear.coefficients,
    }
