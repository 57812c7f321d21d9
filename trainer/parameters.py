"""The training parameters, with their defaults and their limits."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, Self

from treeio.errors import InputError
from treeio.wording import did_you_mean

MAX_LEAVES = 32_768

_OTHER_NAMES = {
    "rounds": "n_estimators num_boost_round num_iterations max_iter",
    "learning_rate": "eta",
    "max_leaves": "num_leaves max_leaf_nodes",
    "min_rows": "min_data_in_leaf min_child_samples min_samples_leaf",
    "min_hessian": "min_child_weight min_sum_hessian_in_leaf",
    "min_gain": "gamma min_split_gain min_gain_to_split",
    "l1": "reg_alpha lambda_l1",
    "l2": "reg_lambda lambda_l2 l2_regularization",
    "row_share": "subsample bagging_fraction",
    "column_share": "colsample_bytree feature_fraction",
    "monotone": "monotone_constraints monotonic_cst",
    "interactions": "interaction_constraints interaction_cst",
    "early_stopping": "early_stopping_rounds",
    "seed": "random_state",
    "threads": "n_jobs nthread num_threads",
    "weight": "sample_weight",
    "validation": "eval_set valid_sets",
    "start_from": "init_model xgb_model",
    "groups": "group qid",
}


@dataclass(frozen=True)
class Parameters:
    rounds: int = 100
    learning_rate: float = 0.1
    max_depth: int | None = None
    """6 if `max_leaves` is not given either."""
    max_leaves: int | None = None
    growth: Literal["leaf", "depth"] = "leaf"
    """Whether the leaf with the most to gain is split next, or the tree is filled level by level."""
    max_bins: int = 255
    min_rows: int = 20
    min_hessian: float = 1e-3
    min_gain: float = 0.0
    l1: float = 0.0
    l2: float = 1.0
    category_smoothing: float = 10.0
    """Added to `l2` in categorical splits, and to a category's hessian when the categories are sorted."""
    row_share: float = 1.0
    column_share: float = 1.0
    goss: tuple[float, float] | None = None
    """The share of rows kept for their large gradients, and the share drawn from the others."""
    monotone: Mapping[Any, int] | Sequence[int] | None = None
    """1 or -1 for each feature in which predictions may only rise or only fall."""
    interactions: Sequence[Sequence[Any]] | None = None
    """Groups of features that may share a path. Features in no group form one more."""
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None
    quantiles: float | Sequence[float] = 0.5
    huber_delta: float = 1.0
    tweedie_power: float = 1.5
    metrics: str | Sequence[str] | None = None
    early_stopping: int | None = None
    """Stop once the first metric on the first validation set has not improved for this many rounds."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least, most in [
            ("rounds", 1, 10**7),
            ("max_bins", 2, 255),
            ("min_rows", 1, 2**31),
            ("seed", 0, 2**64),
        ]:
            self._check(name, Integral, least, most)
        for name, least, most in [
            ("max_depth", 1, 10_000),
            ("max_leaves", 2, MAX_LEAVES),
            ("early_stopping", 1, 10**7),
        ]:
            if getattr(self, name) is not None:
                self._check(name, Integral, least, most)
        for name in "min_hessian", "min_gain", "l1", "l2", "category_smoothing":
            self._check(name, Real, 0, math.inf)
        for name in "learning_rate", "huber_delta", "row_share", "column_share":
            self._check(name, Real, 0, 1 if name.endswith("share") else math.inf, above=True)
        self._check("tweedie_power", Real, 1, 2, above=True, below=True)
        if self.growth not in ("leaf", "depth"):
            raise InputError(f'`growth` must be "leaf" or "depth", not {self.growth!r}.')
        shares = self.quantile_list
        if not (shares and _are_shares(shares) and shares == sorted(set(shares))):
            raise InputError(f"`quantiles` must be rising numbers between 0 and 1, not {self.quantiles!r}.")
        if self.goss is not None:
            if not (_are_shares(self.goss) and len(self.goss) == 2 and sum(self.goss) <= 1):
                raise InputError(
                    f"`goss` must be two shares that add up to at most 1, such as (0.2, 0.1), not {self.goss!r}."
                )
            if self.row_share < 1:
                raise InputError("`goss` and `row_share` both choose rows. Give one of them.")

    @classmethod
    def named(cls, given: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        for name in given.keys() - known:
            ours = next((own for own, others in _OTHER_NAMES.items() if name in others.split()), name)
            advice = did_you_mean(ours, [*known, *_OTHER_NAMES]) or f" The parameters are {', '.join(known)}."
            raise InputError(f"There is no training parameter {name!r}.{advice}")
        return cls(**given)

    @property
    def quantile_list(self) -> list[float]:
        return list(self.quantiles) if hasattr(self.quantiles, "__iter__") else [self.quantiles]

    @property
    def depth_limit(self) -> int:
        return self.max_depth or (min(self.max_leaves - 1, 10_000) if self.max_leaves else 6)

    @property
    def leaf_limit(self) -> int:
        return min(self.max_leaves or MAX_LEAVES, 1 << self.depth_limit)

    def _check(
        self, name: str, kind: type, least: float, most: float, above: bool = False, below: bool = False
    ) -> None:
        value: Any = getattr(self, name)
        is_number = isinstance(value, kind) and not isinstance(value, bool)
        if is_number and least <= value <= most and value not in (math.inf, *[least] * above, *[most] * below):
            # NumPy's integers overflow in the limits that are worked out from these.
            object.__setattr__(self, name, int(value) if isinstance(value, Integral) else float(value))
            return
        lower = f"above {least}" if above else f"at least {least}"
        upper = "" if most == math.inf else f" and {'below' if below else 'at most'} {most:,}"
        number = "a whole number" if kind is Integral else "a number"
        raise InputError(f"`{name}` must be {number}, {lower}{upper}, not {getattr(self, name)!r}.")


def as_list(name: str, given: Any) -> list[Any]:
    """An argument that lists things. A string is one of them, and `None` is none."""
    if given is not None and not isinstance(given, Iterable):
        raise InputError(f"`{name}` must be a list, not {given!r}. Put it in square brackets.")
    return [] if given is None else [given] if isinstance(given, str) else list(given)


def _are_shares(values: Any) -> bool:
    return hasattr(values, "__len__") and all(isinstance(value, Real) and 0 < float(value) < 1 for value in values)
