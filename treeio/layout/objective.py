"""What a model was trained to do, and how its margins become outputs."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from treeio.errors import ModelFormatError


class Link(StrEnum):
    """The function from a row's margins m to its outputs."""

    IDENTITY = "identity"
    SIGMOID = "sigmoid"
    """`1 / (1 + exp(-scale * m))` for each output."""
    EXP = "exp"
    SOFTPLUS = "softplus"
    SIGNED_SQUARE = "signed_square"
    STEP = "step"
    """1 where m > 0, else 0."""
    SOFTMAX = "softmax"
    ARGMAX = "argmax"
    """One output: the position of the largest margin."""
    SORTED = "sorted"
    """The margins in ascending order, so that quantiles do not cross."""
    RISING = "rising"
    """The first margin, then each output `1e-6 + softplus(m)` above the last, so that expectiles do not cross."""


class Task(StrEnum):
    REGRESSION = "regression"
    BINARY = "binary"
    """One yes-or-no question for each output."""
    MULTICLASS = "multiclass"
    RANKING = "ranking"
    SURVIVAL = "survival"
    UNKNOWN = "unknown"


TASK_OF_LOSS = {
    **dict.fromkeys(
        ["squared_error", "squared_log_error", "absolute_error", "percentage_error", "huber", "pseudo_huber", "fair"],
        Task.REGRESSION,
    ),
    **dict.fromkeys(
        ["quantile", "expectile", "poisson", "gamma", "tweedie", "cross_entropy", "cross_entropy_lambda"],
        Task.REGRESSION,
    ),
    **dict.fromkeys(["binary", "hinge", "class_share"], Task.BINARY),
    **dict.fromkeys(["multiclass", "one_vs_all"], Task.MULTICLASS),
    **dict.fromkeys(["lambdarank", "pairwise", "rank_map", "rank_xendcg"], Task.RANKING),
    **dict.fromkeys(["cox", "aft"], Task.SURVIVAL),
}


@dataclass(frozen=True)
class Objective:
    name: str
    """As the source spells it."""
    loss: str = "custom"
    """The same in every format: a key of `TASK_OF_LOSS`, or "custom"."""
    link: Link = Link.IDENTITY
    scale: float = 1.0
    averaged: bool = False
    """Whether margins are divided by the number of rounds before the link."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The loss's own parameters, where recorded: `quantiles`, `expectiles`, `huber_delta`, `tweedie_power`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "link", Link(self.link))
        if not 0 < self.scale < math.inf:
            raise ModelFormatError(f"the objective's sigmoid is scaled by {self.scale}, which is not a positive number")

    @property
    def task(self) -> Task:
        return TASK_OF_LOSS.get(self.loss, Task.UNKNOWN)

    @property
    def class_threshold(self) -> float:
        """The prediction above which a binary model chooses its second class: 0 for a margin, else a half."""
        return 0.0 if self.link is Link.IDENTITY and self.loss != "class_share" else 0.5
