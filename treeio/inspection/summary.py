"""What a model predicts, from what, how, and what to watch out for."""

import math
import sys
from dataclasses import asdict
from statistics import median
from typing import Any

import numpy as np

from treeio.inspection.display import Result, Section, Table
from treeio.inspection.findings import find_concerns, find_gaps
from treeio.inspection.importance import Importance
from treeio.inspection.meaning import describe_base, describe_formula, describe_output, describe_source, describe_task
from treeio.inspection.text import counted, percent, rounded, threshold_text
from treeio.inspection.usage import Usage
from treeio.layout import Ensemble, Label
from treeio.layout.arrays import Ints
from treeio.plain import plain
from treeio.wording import listing, shortened

LEADING_PARAMETERS = (
    *("boosting", "learning_rate", "eta", "num_iterations", "n_estimators", "rounds", "max_depth", "num_leaves"),
    *("max_leaves", "min_data_in_leaf", "min_child_weight", "min_gain_to_split", "gamma", "lambda_l1", "lambda_l2"),
    *("reg_alpha", "reg_lambda", "bagging_fraction", "subsample", "feature_fraction", "colsample_bytree", "max_bin"),
    *("monotone_constraints", "interaction_constraints", "scale_pos_weight", "is_unbalance", "metric", "seed"),
)
"""A file may store over a hundred parameters. These come first."""
_SEE_ALL = "(see treeio inspect --all)"


class Summary(Result):
    """`top` limits the features and parameters that are shown. `to_dict` has them all."""

    def __init__(self, ensemble: Ensemble, top: int = 30) -> None:
        self._ensemble, self._top = ensemble, top
        self.usage = Usage(ensemble)
        self.importance = Importance(ensemble, top=top)
        self.findings = find_concerns(ensemble, self.usage)
        self.not_recorded = find_gaps(ensemble)

    def in_full(self) -> "Summary":
        """The same, showing every feature, label and parameter."""
        return Summary(self._ensemble, sys.maxsize)

    def sections(self) -> list[Section]:
        labels = self.labels(self._top) if self._top == sys.maxsize else None
        parts = [self.overview(), self.parameters(), self.features(), labels, self.gaps(), self.concerns()]
        return [part for part in parts if part]

    def overview(self) -> Section:
        ensemble, features = self._ensemble, self._ensemble.features
        facts = {
            "Source": describe_source(ensemble),
            "Task": describe_task(ensemble),
            "Output": describe_output(ensemble),
            "Classes": listing(ensemble.classes or ()),
            "Computed as": describe_formula(ensemble),
            "Base score": describe_base(ensemble),
            "Features": f"{features.count:,}: {self.usage.is_used.sum():,} used, "
            f"{len(features.categorical):,} categorical",
            "Missing": "" if math.isnan(ensemble.missing) else f"NaN and {rounded(ensemble.missing)}",
            "Trees": self._describe_trees(),
        }
        for name, spread in self._spreads().items():
            same = spread["min"] == spread["max"]
            words = "{min:,} in every tree" if same else "{min:,} to {max:,} a tree, median {median:g}"
            facts[name.capitalize()] = words.format(**spread)
        return Section("Model", {name: fact for name, fact in facts.items() if fact})

    def parameters(self) -> Section | None:
        source = self._ensemble.source
        notes = {name: value for name, value in source.attributes.items() if not value.startswith("{")}
        stored = {name: value for name, value in (source.parameters | notes).items() if value}
        leading = [name for name in LEADING_PARAMETERS if name in stored]
        names = list(dict.fromkeys([*leading, *stored]))
        shown = names if len(names) <= self._top else names[: len(leading) or self._top]
        text = ", ".join(f"{name}={shortened(stored[name], 200)}" for name in shown)
        more = f" and {len(names) - len(shown)} more {_SEE_ALL}" if shown != names else ""
        return Section("Stored parameters", note=text + more) if names else None

    def features(self) -> Section:
        importance = self.importance
        rows = []
        for feature in map(self._feature, importance.order[: self._top].tolist()):
            low, high = feature["threshold_range"] or (math.nan, math.nan)
            span = "" if math.isnan(low) else " to ".join(dict.fromkeys(map(threshold_text, [low, high])))
            labels = feature["labels"]
            labelled = _first_labels(labels) if labels else ""
            splits = f"{feature['splits']:,}" if len(self._ensemble.trees) else ""
            rows.append(
                [shortened(feature["name"], 60), feature["type"], percent(feature["share"]), splits, span, labelled]
            )
        share = {"total_gain": "gain", "splits": "share"}.get(importance.by, importance.by)
        hidden = len(importance.features) - len(rows)
        return Section(
            "Features",
            table=Table(["name", "type", share, "splits", "thresholds", "labels"], rows, "<<>><<"),
            note=f"... and {counted(hidden, 'more feature')} {_SEE_ALL}" if hidden else "",
        )

    def labels(self, most: int) -> Section | None:
        """The table of features has room only for the first few."""
        features = self._ensemble.features
        lists = [
            (features.name(f), features.labels[f]) for f in self.importance.order[: self._top] if f in features.labels
        ]
        lists += [("(feature not recorded)", unpaired.labels) for unpaired in features.unpaired_labels[: self._top]]
        points = [f"{name}: {listing(labels, most)}" for name, labels in lists]
        return Section("Labels, in the order of their codes", points=points) if points else None

    def gaps(self) -> Section:
        return Section("Not recorded in the file", points=self.not_recorded)

    def concerns(self) -> Section:
        messages = [finding.message for finding in self.findings]
        return Section("Findings", points=messages, note="" if messages else "Nothing to watch out for was found.")

    def to_dict(self) -> dict[str, Any]:
        ensemble, source, objective = self._ensemble, self._ensemble.source, self._ensemble.objective
        used = ensemble.count_rounds()
        content = {
            "source": {"library": source.library, "version": source.version, "format": source.format},
            "task": objective.task.value,
            "objective": objective.name,
            "link": objective.link.value,
            "output": describe_output(ensemble),
            "outputs": ensemble.n_outputs,
            "classes": ensemble.classes,
            "base_margin": ensemble.base_margin,
            "missing": ensemble.missing,
            "trees": len(ensemble.trees),
            "trees_used": ensemble.round_start[used],
            "rounds": ensemble.n_rounds,
            "rounds_used": used,
            "best_rounds": ensemble.best_rounds,
            **dict.fromkeys(["depth", "leaves"]) | self._spreads(),
            "parameters": source.parameters,
            "attributes": source.attributes,
            "importance_by": self.importance.by,
            "features": [self._feature(feature) for feature in range(ensemble.features.count)],
            "not_recorded": self.not_recorded,
            "findings": [asdict(finding) for finding in self.findings],
        }
        return dict(plain(content))

    def _feature(self, feature: int) -> dict[str, Any]:
        features, thresholds = self._ensemble.features, self.usage.thresholds(feature)
        plain_type = "ordered" if feature in features.labels else "numeric"
        return {
            "name": features.name(feature),
            "type": "categorical" if feature in features.categorical else plain_type,
            "used": self.usage.is_used[feature],
            "share": self.importance.share[feature],
            "splits": self.importance.splits[feature],
            "total_gain": self.importance.total_gain[feature],
            "threshold_range": [thresholds.min(), thresholds.max()] if len(thresholds) else None,
            "labels": features.labels.get(feature),
        }

    def _spreads(self) -> dict[str, dict[str, float]]:
        trees = self._ensemble.trees
        sizes: dict[str, Ints] = {"depth": trees.tree_depth, "leaves": trees.n_leaves}
        return {
            name: {"min": int(size.min()), "median": float(median(size.tolist())), "max": int(size.max())}
            for name, size in sizes.items()
            if len(size)
        }

    def _describe_trees(self) -> str:
        ensemble, trees, used = self._ensemble, self._ensemble.trees, self._ensemble.count_rounds()
        if not len(trees):
            return "none" if ensemble.coefficients is None else "none: the model is linear"
        in_use = "all used"
        if used < ensemble.n_rounds:
            in_use = f"scores stop after round {used:,} ({counted(ensemble.round_start[used], 'tree')})"
        traits = {
            f"{len(trees):,} in {counted(ensemble.n_rounds, 'round')}": True,
            in_use: True,
            "averaged as a forest": ensemble.objective.averaged,
            "each with a weight": (trees.weight != 1).any(),
            f"with {trees.leaf_width} values in a leaf": trees.leaf_width > 1,
            "with linear leaves": trees.linear,
        }
        return ", ".join(trait for trait, applies in traits.items() if applies)


def summarize(ensemble: Ensemble) -> Summary:
    return Summary(ensemble)


def _first_labels(labels: tuple[Label, ...]) -> str:
    """As many as fit in a cell of the table."""
    ends = np.cumsum([len(str(label)) + 2 for label in labels[:12]])
    return listing(labels, max(1, int((ends <= 30).sum())))
