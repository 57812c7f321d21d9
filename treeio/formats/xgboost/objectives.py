"""XGBoost's objectives: the loss, the link, and the margin that a base score stands for."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from treeio.errors import ModelFormatError
from treeio.formats.documents import Section
from treeio.formats.portability import refuse_link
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

_NEAREST_LOSS = {"huber": "pseudo_huber", "fair": "pseudo_huber", "rank_xendcg": "lambdarank"}
_USUAL_NAME = {
    Link.IDENTITY: "reg:squarederror",
    Link.SIGMOID: "binary:logistic",
    Link.EXP: "count:poisson",
    Link.STEP: "binary:hinge",
    Link.SOFTMAX: "multi:softprob",
    Link.ARGMAX: "multi:softmax",
}


def number_list(text: Any) -> list[float]:
    """Parse a parameter such as `5E-1` or `[0.1,0.9]`."""
    return [float(word) for word in str(text).strip("[]() ").rstrip(",").split(",")]


def objective_block(block: Section) -> dict[str, Any]:
    """The objective's name and its groups of parameters, all as text."""
    return {
        key: {name: str(value) for name, value in group.items()} if isinstance(group, dict) else str(group)
        for key, group in block.content.items()
    }


def objective_parameters(block: Section) -> dict[str, str]:
    groups = (group for group in objective_block(block).values() if isinstance(group, dict))
    return {name: value for group in groups for name, value in group.items()}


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


def write_objective(objective: Objective, n_outputs: int, details: Section, version: Version) -> dict[str, Any]:
    """The block that the model came with if it still describes it, or else one with the same link."""
    if "objective" in details and read_objective(details.section("objective"), version, n_outputs) == objective:
        block = objective_block(details.section("objective"))
    else:
        block = {"name": _nearest_name(objective, n_outputs)}
    settings = objective.settings
    # Some releases cannot load an objective without its group of parameters, and others no longer write it.
    groups: dict[str, dict[str, Any]] = {
        r"reg:(squared.*|linear|logistic|gamma)|binary:logi.*": {"reg_loss_param": {"scale_pos_weight": 1}},
        "multi:.*": {"softmax_multiclass_param": {"num_class": n_outputs}},
        "count:poisson": {"poisson_regression_param": {"max_delta_step": 0.7}},
        "reg:tweedie": {"tweedie_regression_param": {"tweedie_variance_power": settings.get("tweedie_power", 1.5)}},
        "reg:pseudohubererror": {"pseudo_huber_param": {"huber_slope": settings.get("huber_delta", 1)}},
        "reg:quantileerror": {"quantile_loss_param": {"quantile_alpha": settings.get("quantiles")}},
        "rank:.*": {"lambda_rank_param": {"num_pairsample": 1, "fix_list_weight": 0}},
    }
    needed = next((group for pattern, group in groups.items() if re.fullmatch(pattern, block["name"])), {})
    return {name: {key: str(value) for key, value in group.items()} for name, group in needed.items()} | block


def _nearest_name(objective: Objective, n_outputs: int) -> str:
    loss, link = _NEAREST_LOSS.get(objective.loss, objective.loss), objective.link
    if loss == "quantile" and len(objective.settings.get("quantiles", ())) != 1:
        loss = "squared_error"
    # These need parameters that only XGBoost records, or take one output only.
    if loss not in ("aft", "expectile") and (n_outputs == 1 or link is not Link.IDENTITY):
        for name, meaning in OBJECTIVES.items():
            if meaning == (loss, link):
                return name
    if link not in _USUAL_NAME:
        raise refuse_link(objective, n_outputs, "XGBoost")
    return _USUAL_NAME[link]


def write_base_score(margin: Floats, block: dict[str, Any], stored: list[float], version: Version) -> str | None:
    """A base score that gives exactly this margin, if possible the stored one. `None` if it must go into the trees.

    Before 3.1, XGBoost silently takes 0.5 for a list, or for a number of over nine digits. So no list is made up.
    """
    objective = read_objective(Section(block), version, len(margin))
    neutral = {Link.SIGMOID: 0.5, Link.EXP: 1.0}.get(objective.link, 0.0)
    margin = margin.astype(np.float32)
    scores = [stored] if objective.link is Link.RISING else [stored[:1], stored, [neutral], [float(margin[0])]]
    for score in scores:
        with suppress(ModelFormatError):
            if all((base_margin(score, objective, rules, len(margin)) == margin).all() for rules in (version, (9999,))):
                words = [np.format_float_scientific(np.float32(value), trim="-").upper() for value in score]
                return words[0] if len(words) == 1 else f"[{','.join(words)}]"
    return None
