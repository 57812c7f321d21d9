"""Rows with their targets, as the user gives them and as the trainer takes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from treeio.layout.arrays import Array, Floats, Ints

TRAINING = "training"


class Examples(NamedTuple):
    X: Any
    y: Any
    weight: Any = None
    groups: Any = None


Validation = float | tuple[Any, ...] | Mapping[str, tuple[Any, ...]] | None


@dataclass(frozen=True)
class Part:
    """The training set or one validation set, checked and encoded."""

    rows: Any
    """A dense matrix or a CSR one."""
    y: Array
    weight: Floats
    query: Ints | None
    """For ranking, the number of each row's query, from 0."""

    @cached_property
    def uneven_weight(self) -> Floats | None:
        """The weights, unless all are equal."""
        return None if self.weight.min() == self.weight.max() else self.weight

    def take(self, chosen: Ints) -> Self:
        query = None if self.query is None else np.unique(self.query[chosen], return_inverse=True)[1]
        return type(self)(self.rows[chosen], self.y[chosen], self.weight[chosen], query)
