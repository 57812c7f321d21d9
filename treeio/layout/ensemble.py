"""A whole model. Building one validates it, because the kernels do not check bounds."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np

from treeio.errors import InputError, ModelFormatError
from treeio.layout import limits
from treeio.layout.arrays import Floats, Ints, Record, check_offsets
from treeio.layout.conventions import Conventions
from treeio.layout.features import Features, Label
from treeio.layout.objective import Link, Objective
from treeio.layout.trees import Trees

Rounds = int | Literal["all", "best"] | None


@dataclass(frozen=True)
class Source:
    """Where a model came from. Nothing here affects a score, and all of it is plain JSON."""

    library: str
    format: str = ""
    version: str | None = None
    parameters: dict[str, str] = field(default_factory=dict)
    """The training parameters that were stored."""
    attributes: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    """What only the same format's writer needs."""
    counts_gainless_splits: bool = True
    """Whether the library's own importances include splits that gained nothing."""


@dataclass(frozen=True, eq=False)
class Ensemble(Record):
    """A row's margins are `base_margin` plus one leaf of each tree, added in order."""

    trees: Trees
    round_start: Ints
    """Boosting round r owns the trees `round_start[r] : round_start[r + 1]`."""
    base_margin: Floats
    """One entry an output."""
    features: Features
    objective: Objective
    conventions: Conventions
    source: Source
    best_rounds: int | None = None
    """How many rounds early stopping found best."""
    stops_at_best: bool = False
    """Whether the model's author scored with `best_rounds` only."""
    missing: float = math.nan
    """The input value that stands for missing, beside NaN, unless the caller names another."""
    classes: tuple[Label, ...] | None = None
    coefficients: Floats | None = None
    """A linear model in place of trees: a row for each feature, then the bias. Missing values add nothing."""

    def __post_init__(self) -> None:
        self._freeze("round_start", np.int64, None)
        self._freeze("base_margin", np.float64, None)
        limits.check_count(self.n_outputs, "outputs", limits.MAX_OUTPUTS, least=1)
        check_offsets(self.round_start, len(self.trees), "rounds")
        if self.coefficients is not None:
            self._freeze("coefficients", np.float64, self.features.count + 1, self.n_outputs)
            if len(self.trees):
                raise ModelFormatError("a linear model cannot have trees too")
        if self.best_rounds is not None and not 1 <= self.best_rounds <= self.n_rounds:
            raise ModelFormatError(f"the best round is {self.best_rounds}, but there are {self.n_rounds} rounds")
        if self.classes is not None and len(self.classes) != max(2, self.n_outputs):
            raise ModelFormatError(f"there are {len(self.classes)} class labels for {self.n_outputs} outputs")
        self._check_trees()
        split_by_category = frozenset(self.trees.feature[self.trees.is_categorical].tolist())
        if not split_by_category <= self.features.categorical:
            features = replace(self.features, categorical=self.features.categorical | split_by_category)
            object.__setattr__(self, "features", features)

    @property
    def n_outputs(self) -> int:
        return len(self.base_margin)

    @property
    def n_rounds(self) -> int:
        return len(self.round_start) - 1

    @property
    def has_linear_terms(self) -> bool:
        """Whether it is a linear model, or has linear leaves."""
        return self.coefficients is not None or self.trees.linear is not None

    @property
    def margin_divisor(self) -> int:
        return max(1, self.n_rounds) if self.objective.averaged else 1

    @property
    def margin_factor(self) -> float:
        """What margins are multiplied by before the link. A format that cannot say so has it in its leaves."""
        return (self.objective.scale if self.objective.link is Link.SIGMOID else 1.0) / self.margin_divisor

    @cached_property
    def used_features(self) -> Ints:
        """The features that can affect a score, ascending."""
        if self.coefficients is not None:
            return np.arange(self.features.count)
        used = np.zeros(self.features.count, bool)
        used[self.trees.feature[self.trees.splits]] = True
        if self.trees.linear:
            used[self.trees.linear.features.items] = True
        return np.flatnonzero(used)

    def missing_value(self, missing: float | None = None) -> float:
        """The value that a `missing` argument makes stand for missing. `None` gives the model's own."""
        if missing is None:
            return self.missing
        if not isinstance(missing, Real):
            raise InputError(f"`missing` must be a number, not {missing!r}.")
        return float(missing)

    def count_rounds(self, rounds: Rounds = None) -> int:
        """How many rounds a `rounds` argument asks for. `None` gives what the model's author saw."""
        if rounds is None:
            return self.best_rounds if self.stops_at_best and self.best_rounds else self.n_rounds
        if rounds == "all":
            return self.n_rounds
        if rounds == "best":
            if self.best_rounds is None:
                raise InputError("This model records no best round. Leave out `rounds`, or give a count.")
            return self.best_rounds
        if isinstance(rounds, bool) or not isinstance(rounds, Integral) or not 1 <= int(rounds) <= self.n_rounds:
            raise InputError(f'`rounds` must be "all", "best" or a count from 1 to {self.n_rounds}, not {rounds!r}.')
        return int(rounds)

    def up_to(self, rounds: Rounds = None) -> Self:
        """The model without the trees that come after the given rounds."""
        return self.first_rounds(self.count_rounds(rounds))

    def first_rounds(self, count: int) -> Self:
        if count == self.n_rounds:
            return self
        return replace(
            self,
            trees=self.trees.take(np.arange(self.round_start[count])),
            round_start=self.round_start[: count + 1],
            best_rounds=self.best_rounds if self.best_rounds and self.best_rounds <= count else None,
        )

    def _check_trees(self) -> None:
        trees, count = self.trees, self.features.count
        trees.refuse(trees.feature >= count, f"it splits on a feature beyond the model's {count}")
        if trees.leaf_width not in (1, self.n_outputs):
            raise ModelFormatError(f"its leaves hold {trees.leaf_width} values, but it has {self.n_outputs} outputs")
        if (stray := (trees.output < 0) | (trees.output > self.n_outputs - trees.leaf_width)).any():
            raise ModelFormatError(f"tree {stray.argmax()}: it adds to an output beyond the model's {self.n_outputs}")
        if trees.linear and ((trees.linear.features.items < 0) | (trees.linear.features.items >= count)).any():
            raise ModelFormatError(f"a linear leaf uses a feature beyond the model's {count}")
