"""What differs between two models' descriptions: objective, features, labels and parameters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from treeio.inspection.meaning import describe_formula, describe_output, describe_source
from treeio.inspection.text import rounded, vector
from treeio.layout import Ensemble, Features
from treeio.layout.arrays import Ints
from treeio.wording import listing


class Change(NamedTuple):
    """`None` stands for what a model does not have or record."""

    what: str
    old: str | None
    new: str | None


class FeatureChange(NamedTuple):
    kind: str
    """One of "added", "removed", "reordered", "unnamed", "type", "labels_added", "labels_removed", "labels_recoded"
    and "labels_recorded"."""
    features: tuple[str, ...]
    message: str
    labels: tuple[str, ...] = ()


def match_features(old: Features, new: Features) -> Ints:
    """The old model's number for each feature of the new, and a number past them all for an added feature."""
    from treeio.tables.names import loose

    if old.names is None or new.names is None or old.names == new.names:
        return np.arange(new.count)
    counterpart = old.count + np.arange(new.count)
    for spelling in (str, loose):  # One library rewrites the spaces in names.
        taken = set(counterpart.tolist())
        offered = {spelling(name): feature for feature, name in enumerate(old.names) if feature not in taken}
        for feature in np.flatnonzero(counterpart >= old.count):
            counterpart[feature] = offered.pop(spelling(new.names[feature]), counterpart[feature])
    return counterpart


def model_changes(old: Ensemble, new: Ensemble) -> list[Change]:
    return _changes(_facts(old), _facts(new))


def parameter_changes(old: Ensemble, new: Ensemble) -> list[Change]:
    """Two libraries name their parameters differently, so between them only those that both store are compared."""
    changes = _changes(old.source.parameters, new.source.parameters)
    comparable = old.source.library == new.source.library
    return [change for change in changes if comparable or None not in change]


def feature_changes(old: Features, new: Features, counterpart: Ints) -> Iterator[FeatureChange]:
    kept = np.flatnonzero(counterpart < old.count)
    moved = kept[counterpart[kept] != np.sort(counterpart[kept])]
    for kind, side, found in [
        ("added", new, np.flatnonzero(counterpart >= old.count)),
        ("removed", old, np.setdiff1d(np.arange(old.count), counterpart)),
        ("reordered", new, moved),
    ]:
        if names := tuple(map(side.name, found)):
            yield FeatureChange(kind, names, f"{kind.capitalize()}: {listing(names)}.")
    if (old.names is None) != (new.names is None):
        which = "old" if old.names is None else "new"
        yield FeatureChange("unnamed", (), f"The {which} model has no names, so features are matched by position.")
    for feature, before in zip(kept.tolist(), counterpart[kept].tolist(), strict=True):
        name, was, now = new.name(feature), before in old.categorical, feature in new.categorical
        if was != now:
            kinds = ("categorical", "numeric") if was else ("numeric", "categorical")
            yield FeatureChange("type", (name,), f"{name} was {kinds[0]} and is now {kinds[1]}.")
        elif before in old.labels or feature in new.labels:
            yield from _label_changes(
                name, *(list(map(str, f.labels.get(i, ()))) for f, i in ((old, before), (new, feature)))
            )


def _label_changes(name: str, old: list[str], new: list[str]) -> Iterator[FeatureChange]:
    if not old or not new:
        which = "old" if old else "new"
        yield FeatureChange("labels_recorded", (name,), f"Only the {which} model records the labels of {name}.")
        return
    before, after = ({label: code for code, label in enumerate(labels)} for labels in (old, new))
    for kind, labels, words in [
        ("labels_added", [label for label in new if label not in before], "has new labels"),
        ("labels_removed", [label for label in old if label not in after], "has lost labels"),
        (
            "labels_recoded",
            [label for label in new if before.get(label, after[label]) != after[label]],
            "gives labels other codes, which matters if you pass codes",
        ),
    ]:
        if labels:
            yield FeatureChange(kind, (name,), f"{name} {words}: {listing(labels)}.", tuple(labels))


def _facts(ensemble: Ensemble) -> dict[str, str]:
    trees = ensemble.trees
    facts = {
        "source": describe_source(ensemble),
        "objective": ensemble.objective.name,
        "output": describe_output(ensemble),
        "computed as": describe_formula(ensemble),
        "outputs": f"{ensemble.n_outputs:,}",
        "classes": ", ".join(map(str, ensemble.classes or ())),
        "base margin": vector(ensemble.base_margin, 8),
        "missing value": "" if np.isnan(ensemble.missing) else rounded(ensemble.missing),
        "features": f"{ensemble.features.count:,}",
        "trees": f"{len(trees):,}",
        "rounds used": f"{ensemble.count_rounds():,}",
        "best round": f"{ensemble.best_rounds or ''}",
        "greatest depth": f"{trees.tree_depth.max(initial=0):,}",
        "leaves": f"{trees.is_leaf.sum():,}",
    }
    return {name: fact for name, fact in facts.items() if fact}


def _changes(old: dict[str, str], new: dict[str, str]) -> list[Change]:
    return [Change(name, old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)]
