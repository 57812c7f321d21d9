"""What to watch out for in a model, and what its file does not record."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from treeio.inspection.paths import unreachable_branches
from treeio.inspection.text import counted
from treeio.inspection.usage import Usage
from treeio.layout import Ensemble, SplitKind, Task
from treeio.wording import listing

SUSPECT_CATEGORIES, MANY_CATEGORIES, VERY_MANY_CATEGORIES = 30, 200, 1000
"""The more categories a feature has, the less else is needed to take it for an ID."""
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key)s?$)|[a-z]I[dD]$")


@dataclass(frozen=True)
class Finding:
    kind: str
    """A fixed word for programs to match."""
    message: str
    features: tuple[str, ...] = ()


def find_concerns(ensemble: Ensemble, usage: Usage) -> list[Finding]:
    return [*_late_trees(ensemble), *_feature_findings(ensemble, usage), *_dead_branches(ensemble)]


def find_gaps(ensemble: Ensemble) -> list[str]:
    """What a user might look for, and will not find in this file."""
    features, trees, source = ensemble.features, ensemble.trees, ensemble.source
    unlabelled = sorted(features.categorical - features.labels.keys() - features.damaged_labels)
    names = listing([features.name(feature) for feature in unlabelled])
    stand_in = "hashes" if features.label_hashes else "codes"
    gaps = {
        "the release that wrote it": not re.match(r"\d", source.version or ""),
        "feature names, so columns go by position": features.names is None,
        f"the category labels of {names}, which are shown as {stand_in}": unlabelled and not features.unpaired_labels,
        "which features its lists of category labels belong to": features.unpaired_labels,
        "class names": ensemble.objective.task in (Task.BINARY, Task.MULTICLASS) and ensemble.classes is None,
        "the learning rate and other training parameters": not source.parameters.keys() & {"learning_rate", "eta"},
        "a best round from early stopping": len(trees) and ensemble.best_rounds is None,
        "the gain of splits": len(trees.splits) and np.isnan(trees.gain[trees.splits]).any(),
        "cover, so explanations need background rows": len(trees.splits) and np.isnan(trees.cover).any(),
        "the target's name, the training data and how it was prepared": True,
    }
    return [gap for gap, applies in gaps.items() if applies]


def _late_trees(ensemble: Ensemble) -> Iterator[Finding]:
    best = ensemble.best_rounds
    if best is not None and best < ensemble.n_rounds:
        late = counted(len(ensemble.trees) - int(ensemble.round_start[best]), "tree")
        effect = (
            'Scores leave them out, as they did for the author. Rounds "all" includes them.'
            if ensemble.stops_at_best
            else 'Scores include them, as they did for the author. Rounds "best" leaves them out.'
        )
        where = f"the best iteration (round {best:,} of {ensemble.n_rounds:,})"
        yield Finding("trees_past_best", f"The file holds {late} past {where}. {effect}")


def _feature_findings(ensemble: Ensemble, usage: Usage) -> Iterator[Finding]:
    trees, features = ensemble.trees, ensemble.features

    def with_splits(kind: SplitKind) -> Iterable[int]:
        return np.flatnonzero(np.bincount(trees.feature[trees.kind == np.uint8(kind)]))

    checks: dict[str, tuple[Iterable[int], str]] = {
        "unused_features": (np.flatnonzero(~usage.is_used), "Unused, with no effect on any score: {}."),
        "id_like": (
            [feature for feature in sorted(features.categorical) if _is_id_like(ensemble, usage, feature)],
            "ID-like, with so many categories that the model may have memorised rows: {}. "
            "Check how it does on values that it has not seen.",
        ),
        "missing_as_zero": (
            with_splits(SplitKind.NAN_AS_ZERO),
            "Missing values are read as zero in {}. That is usual where training had none.",
        ),
        "zero_as_missing": (with_splits(SplitKind.ZERO_AS_MISSING), "Zero is read as missing in {}."),
        "damaged_labels": (
            sorted(features.damaged_labels),
            "The category labels of {} are damaged in the file. Give codes, or supply the labels with `with_labels`.",
        ),
    }
    for kind, (found, message) in checks.items():
        if names := tuple(features.name(feature) for feature in found):
            yield Finding(kind, message.format(listing(names)), names)


def _is_id_like(ensemble: Ensemble, usage: Usage, feature: int) -> bool:
    if not usage.is_used[feature]:
        return False
    codes, _ = usage.categories(feature)
    count = max(len(ensemble.features.labels.get(feature, ())), len(codes))
    if _ID_NAME.search(ensemble.features.name(feature)):
        return max(count, int(codes.max(initial=0))) >= SUSPECT_CATEGORIES
    cover = ensemble.trees.cover[0] if len(ensemble.trees) else np.nan
    if float(cover).is_integer() and cover <= 5 * count:  # A fraction would not be a count of rows.
        return count >= SUSPECT_CATEGORIES
    return count >= (VERY_MANY_CATEGORIES if cover > 50 * count else MANY_CATEGORIES)


def _dead_branches(ensemble: Ensemble) -> Iterator[Finding]:
    trees, nodes = ensemble.trees, unreachable_branches(ensemble)
    if len(nodes):
        places = [f"tree {trees.tree[n]} {'leaf' if trees.is_leaf[n] else 'node'} {trees.number[n]}" for n in nodes]
        count = counted(len(nodes), "branch is", "branches are")
        message = f"{count} unreachable, as the conditions on the way contradict each other: {listing(places, 4)}."
        tested = np.unique(trees.feature[trees.parent[nodes]])
        yield Finding("unreachable_branches", message, tuple(map(ensemble.features.name, tested)))
