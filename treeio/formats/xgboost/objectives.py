"""XGBoost's objectives: the loss, the link, and the margin that a base score stands for."""

from typing import Any

import numpy as np

from treeio.errors import ModelFormatError
from treeio.formats.documents import Section
from treeio.formats.xgboost.floats import as_float32, log32
from treeio.layout import Link, Objective
from treeio.layout.arrays import Floats

Version = tuple[int, ...]

OBJECTIVES = {
    "reg:squarederror": ("squared_error", Link.IDENTITY),
    "reg:linear": ("squared_error", Link.IDENTITY),
    "reg:squaredlogerror": ("squared_log_error", Link.IDENTITY),
    "reg:absoluteerror": ("absolute_error", Link.IDENTITY),
    "reg:pseudohubererror": ("pseudo_huber", Link.IDENTITY),
    "reg:quantileerror": ("quantile", Link.IDENTITY),
    "reg:expectileerror": ("expectile", Link.RISING),
    "reg:logistic": ("cross_entropy", Link.SIGMOID),
    "reg:gamma": ("gamma", Link.EXP),
    "reg:tweedie": ("tweedie", Link.EXP),
    "count:poisson": ("poisson", Link.EXP),
    "binary:logistic": ("binary", Link.SIGMOID),
    "binary:logitraw": ("binary", Link.IDENTITY),
    "binary:hinge": ("hinge", Link.STEP),
    "multi:softprob": ("multiclass", Link.SOFTMAX),
    "multi:softmax": ("multiclass", Link.ARGMAX),
    "rank:ndcg": ("lambdarank", Link.IDENTITY),
    "rank:pairwise": ("pairwise", Link.IDENTITY),
    "rank:map": ("rank_map", Link.IDENTITY),
    "survival:cox": ("cox", Link.EXP),
    "survival:aft": ("aft", Link.EXP),
}


def number_list(text: Any) -> list[float]:
    """Parse a parameter such as `5E-1` or `[0.1,0.9]`."""
    return [float(word) for word in str(text).strip("[]() ").rstrip(",").split(",")]


def objective_parameters(block: Section) -> dict[str, str]:
    groups = (group for group in block.content.values() if isinstance(group, dict))
    return {name: str(value) for group in groups for name, value in group.items()}


def read_objective(block: Section, version: Version, n_outputs: int) -> Objective:
    name = block.get("name", str)
    if name not in OBJECTIVES:
        raise ModelFormatError(
            f"treeio does not know the objective {name!r:.60}, so it cannot tell what the margins mean. "
            "Is the model from a newer XGBoost, or from a plugin?"
        )
    loss, link = OBJECTIVES[name]
    if loss == "quantile" and n_outputs > 1 and version >= (3, 4):
        link = Link.SORTED
    if link is Link.RISING and n_outputs == 1:
        link = Link.IDENTITY
    parameters = Section(objective_parameters(block), block.path)
    settings = {
        setting: parameters.parse(key, convert)
        for setting, key, convert in [
            ("quantiles", "quantile_alpha", number_list),
            ("expectiles", "expectile_alpha", number_list),
            ("huber_delta", "huber_slope", float),
            ("tweedie_power", "tweedie_variance_power", float),
        ]
        if key in parameters
    }
    return Objective(name, loss, link, settings=settings)


@np.errstate(all="ignore")
def base_margin(base_score: list[float], objective: Objective, version: Version, n_outputs: int) -> Floats:
    if len(base_score) not in (1, n_outputs):
        raise ModelFormatError(f"there are {len(base_score)} base scores for {n_outputs} outputs")
    score = np.broadcast_to(as_float32(np.array(base_score)), n_outputs)
    margin: Floats = score
    if objective.link is Link.SIGMOID or (objective.name == "binary:logitraw" and version < (1, 3)):
        if version >= (3, 2):
            score = score.clip(np.float32(1e-6), 1 - np.float32(1e-6))
        margin = -log32(1 / score - 1)
    elif objective.link is Link.EXP:
        margin = log32(score)
    elif objective.link is Link.RISING:
        gap = np.maximum(np.diff(score) - np.float32(1e-6), np.float32(1e-6))
        margin = np.concatenate([score[:1], gap + log32(-np.expm1(-gap))])
    if np.isnan(margin).any():
        raise ModelFormatError(f"the base score {base_score[:5]} is impossible for {objective.name}")
    return margin
