"""One row's path through a tree, and its running score round by round."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from treeio.errors import InputError
from treeio.explanation.rows import with_table_labels
from treeio.inspection.display import Result, Section, Table
from treeio.inspection.excerpt import Excerpt, whole_number
from treeio.inspection.meaning import describe_output, output_titles
from treeio.inspection.phrases import Phrases, code_text
from treeio.inspection.text import exact, vector
from treeio.layout import Ensemble, Features, Label, Rules, fold
from treeio.layout.arrays import Floats, Ints
from treeio.layout.routing import mark_missing, reached_leaves
from treeio.plain import plain
from treeio.tables.encoder import Encoder
from treeio.wording import listing, shortened

SHOWN_ROUNDS = 20


class Step(NamedTuple):
    """One split on the path."""

    node: int
    """As the source numbers it."""
    feature: str
    value: Label | None
    """The row's number or label, and `None` if it is missing."""
    condition: str
    """The branch that the row takes."""
    goes_left: bool


class Trace(Result):
    def __init__(self, ensemble: Ensemble, row: Floats, tree: int, every_round: bool = False) -> None:
        self._ensemble, self._row, self._every_round = ensemble, row, every_round
        trees, rules = ensemble.trees, fold(ensemble)
        reached = reached_leaves(trees, rules, row)[0]
        self.leaves: Ints = trees.number[reached]
        """The leaf reached in each tree, as the source numbers it."""
        self._values = _leaf_values(ensemble, rules, reached, row)
        self._last_round = ensemble.n_rounds if ensemble.coefficients is None else 1
        self.tree = whole_number(tree, "tree")
        self.path: list[Step] = []
        self._title = self._ending = ""
        if len(trees) or tree != 0:
            excerpt = Excerpt(ensemble, tree)
            self.tree = int(excerpt.numbers[0])
            self._follow(excerpt, reached[self.tree] - trees.start[self.tree])

    @cached_property
    def margins(self) -> Floats:
        """Shape (rounds + 1, outputs): the base score, then the margin after each round."""
        return self._margins_after(np.arange(self._last_round + 1))

    @cached_property
    def predictions(self) -> Floats:
        """What the model would predict if it stopped at each of those margins."""
        return _predictions(self._ensemble, self.margins, np.arange(self._last_round + 1))

    @property
    def margin(self) -> Any:
        return self._margins_after(np.array([self._last_round])).squeeze()[()]

    @property
    def prediction(self) -> Any:
        """What `predict` gives for the row."""
        last = np.array([self._last_round])
        return _predictions(self._ensemble, self._margins_after(last), last).squeeze()[()]

    def in_full(self) -> "Trace":
        """The same, showing every round."""
        return Trace(self._ensemble, self._row, self.tree, every_round=True)

    def to_dict(self) -> dict[str, Any]:
        content = {
            "tree": self.tree if len(self.leaves) else None,
            "path": [step._asdict() for step in self.path],
            **{name: getattr(self, name) for name in ("leaves", "margins", "predictions", "margin", "prediction")},
        }
        return dict(plain(content))

    def sections(self) -> list[Section]:
        rows = [
            [str(step.node), shortened(step.feature, 40), _value_text(step.value), step.condition] for step in self.path
        ]
        table = Table(["node", "feature", "value", "so it takes"], rows, "><><")
        path = [Section(f"Path through {self._title}", table=table, note=self._ending)] if self._title else []
        return [*path, self._running_score()]

    def _follow(self, excerpt: Excerpt, leaf: int) -> None:
        trees, features, phrases = excerpt.trees, excerpt.ensemble.features, Phrases(excerpt.ensemble)
        nodes = np.array(trees.path_to(leaf))
        for split, child, condition in zip(nodes[:-1], nodes[1:], phrases.conditions(nodes[1:]), strict=True):
            feature, goes_left = int(trees.feature[split]), bool(trees.left[split] == child)
            value = _cell(features, feature, self._row[0, feature])
            self.path.append(Step(int(trees.number[split]), features.name(feature), value, condition, goes_left))
        self._title = excerpt.title(0)
        self._ending = f"It ends in leaf {trees.number[leaf]}, which holds {phrases.values(nodes[-1:])[0]}."

    @np.errstate(all="ignore")  # Leaves may be infinite.
    def _margins_after(self, rounds: Ints) -> Floats:
        """For some rounds only, as all of them take rounds times outputs numbers, which a small file can make huge."""
        ensemble, trees = self._ensemble, self._ensemble.trees
        base = ensemble.base_margin.astype(self._values.dtype)
        if ensemble.coefficients is not None:  # A linear model counts as one round.
            return np.stack([base, _margins(ensemble, self._row)])[rounds]
        margins = np.tile(base, (len(rounds), 1))
        for first in np.unique(trees.output):
            own, outputs = np.flatnonzero(trees.output == first), slice(first, first + trees.leaf_width)
            sums = np.cumsum(np.vstack([base[outputs], self._values[own]]), axis=0)  # In order, as the libraries add.
            margins[:, outputs] = sums[np.searchsorted(own, ensemble.round_start[rounds])]
        return margins

    @np.errstate(all="ignore")
    def _running_score(self) -> Section:
        last = self._last_round
        shown = np.arange(last + 1)
        if last > SHOWN_ROUNDS and not self._every_round:
            later = np.linspace(0, last, SHOWN_ROUNDS // 2 + 1).round().astype(int)
            shown = np.union1d(shown[: SHOWN_ROUNDS // 2 + 1], later)
        margins = self._margins_after(shown)
        predictions = _predictions(self._ensemble, margins, shown)
        differs = not np.array_equal(margins, predictions, equal_nan=True)
        rows = [
            [
                ("base" if not round_ else str(round_) if round_ == before + 1 else f"{before + 1}-{round_}"),
                vector(margin - previous, 4, "+") if round_ else "",
                vector(margin),
                vector(prediction) if differs else "",
            ]
            for round_, before, margin, previous, prediction in zip(
                shown, np.roll(shown, 1), margins, np.roll(margins, 1, axis=0), predictions, strict=True
            )
        ]
        outputs = f" The outputs are {listing(output_titles(self._ensemble), 6)}." if margins.shape[1] > 1 else ""
        return Section(
            "Running score",
            table=Table(["round", "adds", "margin", "prediction"], rows, ">>>>"),
            note=f"The prediction is {vector(predictions[-1])}: {describe_output(self._ensemble)}.{outputs}",
        )


def trace_row(ensemble: Ensemble, row: Any, tree: int = 0, missing: float | None = None) -> Trace:
    """Follow a row through every round of `ensemble`."""
    return Trace(*encode_row(replace(ensemble, stops_at_best=False), row, missing), tree)


def encode_row(ensemble: Ensemble, row: Any, missing: float | None) -> tuple[Ensemble, Floats]:
    """The model with any labels that the row pairs, and a matrix of one row with NaN where it is missing."""
    missing = ensemble.missing_value(missing)
    encoded = Encoder(ensemble).encode(row, "warn", missing)
    if encoded.n_rows != 1:
        raise InputError(f"Give one row to follow, not {encoded.n_rows:,}.")
    features = with_table_labels(ensemble.features, encoded.labels)
    return replace(ensemble, features=features), mark_missing(ensemble, encoded.whole(), missing)


def _leaf_values(ensemble: Ensemble, rules: Rules, reached: Ints, row: Floats) -> Floats:
    """What each tree adds."""
    trees = ensemble.trees
    if not (trees.linear and len(trees)):
        return rules.value[reached]
    # With an output to itself, each tree's margin is what its leaf works out.
    apart = replace(trees, output=np.arange(len(trees)))
    return _margins(replace(ensemble, trees=apart, base_margin=np.zeros(len(trees)), classes=None), row)[:, None]


def _margins(ensemble: Ensemble, row: Floats) -> Floats:
    from treeio.runtime.scorer import Scorer

    return Scorer(ensemble).predict(row, True, None, math.nan).ravel()


@np.errstate(all="ignore")
def _predictions(ensemble: Ensemble, margins: Floats, rounds: Ints) -> Floats:
    from treeio.runtime.links import apply_link

    if ensemble.objective.averaged:
        means = margins / rounds.astype(margins.dtype).clip(1)[:, None]
        return apply_link(replace(ensemble, objective=replace(ensemble.objective, averaged=False)), means)
    return apply_link(ensemble, margins.copy())


def _cell(features: Features, feature: int, value: np.floating[Any]) -> Label | None:
    if np.isnan(value):
        return None
    labels = features.labels.get(feature, ())
    if float(value).is_integer() and 0 <= value < len(labels):
        return labels[int(value)]
    if float(value).is_integer() and value >= 0 and feature in features.label_hashes:
        return code_text(features, feature, int(value))
    return float(exact(np.array(value), value.dtype.name)[0])


def _value_text(value: Label | None) -> str:
    return "missing" if value is None else repr(value).removesuffix(".0")
