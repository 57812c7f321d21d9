"""Draw a small, untidy table and training parameters from a seed, and have XGBoost or LightGBM train on them."""

from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from numpy.random import Generator

_XGBOOST_OBJECTIVES = """reg:squarederror reg:absoluteerror reg:pseudohubererror reg:squaredlogerror reg:logistic
    reg:quantileerror reg:gamma reg:tweedie count:poisson survival:cox binary:logistic binary:logitraw binary:hinge
    multi:softprob multi:softprob multi:softmax rank:pairwise rank:ndcg"""
_LIGHTGBM_OBJECTIVES = """regression regression regression_l1 huber fair quantile mape poisson gamma tweedie binary
    binary multiclass multiclass multiclassova cross_entropy cross_entropy_lambda lambdarank rank_xendcg"""
_MANY_TARGETS = ("reg:squarederror", "binary:logistic")
_SHARES = ("reg:logistic", "cross_entropy", "cross_entropy_lambda")


def pick(rng: Generator, *choices: Any) -> Any:
    return choices[rng.integers(len(choices))]


def draw_table(rng: Generator, categories: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """The table, and a signal between 0 and 1 in which every column has a part."""
    count = pick(rng, 40, 200, 600)
    columns, signal = {}, rng.normal(size=count)
    for position in range(rng.integers(1, 8)):
        column = _categories(rng, count) if categories and rng.random() < 0.35 else _numbers(rng, count)
        columns[f"x{position}"] = column = pd.Series(column).mask(rng.random(count) < pick(rng, 0, 0, 0.05, 0.5))
        rank = pd.factorize(column, sort=True)[0]
        signal += 2 * np.sin(pick(rng, 1, 9 / (1 + rank.max(initial=0))) * rank + position) + 2 * (rank < 0)
    return pd.DataFrame(columns), (np.argsort(np.argsort(signal)) + 0.5) / count


def _numbers(rng: Generator, count: int) -> np.ndarray:
    x = rng.normal(size=count)
    sparse, whole = x * (rng.random(count) < 0.3), np.rint(3 * x)
    return pick(rng, x, x, x.round(1), sparse, whole, 1.0 * (x > 0), x * 1e-36, x * 1e30, whole + 2**24, 0 * x + 7)


def _categories(rng: Generator, count: int) -> pd.Categorical:
    size = pick(rng, 2, 4, 12, 70, 300)
    labels = pick(rng, [f"label {code}" for code in rng.permutation(size)], rng.permutation(size) * 10 - 30)
    return pd.Categorical.from_codes(rng.integers(size, size=count), labels)


def _target(objective: str, share: np.ndarray, n_classes: int) -> np.ndarray:
    if objective.startswith(("binary", "multi", "rank", "lambdarank")):
        return np.floor(share * (2 if objective.startswith("binary") else n_classes))
    return share if objective in _SHARES else 0.1 + 20 * share**2


def train_xgboost(rng: Generator) -> tuple[xgboost.Booster, pd.DataFrame]:
    objective, n_classes = pick(rng, *_XGBOOST_OBJECTIVES.split()), pick(rng, 2, 3, 5)
    style = pick(
        rng,
        {},
        {"tree_method": "approx"},
        {"tree_method": "exact", "gamma": 0.2},
        {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 40},
        {"num_parallel_tree": 3, "subsample": 0.6, "colsample_bynode": 0.7},
        {"booster": "dart", "rate_drop": 0.5},
        {"multi_strategy": "multi_output_tree"} if objective in (*_MANY_TARGETS, "multi:softprob") else {},
    )
    if objective in ("reg:absoluteerror", "reg:quantileerror"):
        style.pop("num_parallel_tree", None)
    frame, share = draw_table(rng, categories=not {"gamma", "multi_strategy"} & style.keys())
    y = _target(objective, share, n_classes)
    if objective in _MANY_TARGETS and rng.random() < 0.4:
        y = np.c_[y, rng.permutation(y)]
    parameters = {
        "objective": objective,
        "eta": pick(rng, 0.1, 0.5),
        "max_depth": pick(rng, 1, 3, 6, 10),
        "max_bin": pick(rng, 4, 256),
        "min_child_weight": pick(rng, 0, 1, 5),
        "max_cat_to_onehot": pick(rng, 1, 4, 100),
        "seed": rng.integers(1000),
        "verbosity": 0,
        **pick(rng, {}, {}, {"base_score": 0.3}),
        **({"num_class": n_classes} if objective.startswith("multi") else {}),
        **({"quantile_alpha": pick(rng, 0.3, [0.4, 0.5, 0.6])} if "quantile" in objective else {}),
    }
    weight = None if objective.startswith("rank") else pick(rng, None, rng.random(len(y)))
    data = xgboost.DMatrix(frame, y, weight=weight, enable_categorical=True)
    return xgboost.train(parameters | style, data, pick(rng, 1, 3, 8)), frame


def train_lightgbm(rng: Generator) -> tuple[lightgbm.Booster, pd.DataFrame]:
    objective, n_classes = pick(rng, *_LIGHTGBM_OBJECTIVES.split()), pick(rng, 2, 3, 5)
    style = pick(
        rng,
        {},
        {},
        {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0},
        {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7},
        {"extra_trees": True},
        {"data_sample_strategy": "goss"},
        {} if objective == "regression_l1" else {"linear_tree": True, "linear_lambda": 0.1, "zero_as_missing": False},
    )
    frame, share = draw_table(rng, categories=True)
    frame["spare"] = rng.normal(size=len(frame))  # LightGBM will not always train if every column is constant.
    parameters = {
        "objective": objective,
        "num_class": n_classes if objective.startswith("multi") else 1,
        "learning_rate": pick(rng, 0.1, 0.5),
        "num_leaves": pick(rng, 2, 7, 31),
        "max_bin": pick(rng, 4, 255),
        "min_data_in_leaf": pick(rng, 1, 5),
        "min_data_per_group": 3,
        "cat_smooth": 1,
        "max_cat_to_onehot": pick(rng, 1, 4, 100),
        "sigmoid": pick(rng, 1, 0.7),
        "reg_sqrt": pick(rng, False, False, False, True),
        "boost_from_average": pick(rng, True, False),
        "seed": rng.integers(1000),
        "verbose": -1,
        **pick(rng, {}, {}, {"zero_as_missing": True}, {"use_missing": False}),
    }
    group = [len(frame)] if "rank" in objective else None
    weight = pick(rng, None, 0.1 + rng.random(len(frame)))
    data = lightgbm.Dataset(frame, _target(objective, share, n_classes), weight=weight, group=group)
    return lightgbm.train(parameters | style, data, pick(rng, 1, 3, 8)), frame
