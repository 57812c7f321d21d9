"""The real libraries' answers for a file, and small models that they train."""

from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

import treeio
from treeio.conversion.probes import probe_rows

XGBOOST = tuple(int(part) for part in xgboost.__version__.split(".")[:2])
SUFFIXES = ["json", "ubj", "txt"]


def open_in_library(path):
    return lightgbm.Booster(model_file=path) if path.suffix == ".txt" else xgboost.Booster(model_file=path)


def predict(booster, rows, margin=False):
    if isinstance(booster, lightgbm.Booster):
        return booster.predict(rows, raw_score=margin)
    if '"name":"gblinear"' in booster.save_config():
        return booster.predict(xgboost.DMatrix(rows), output_margin=margin, validate_features=False)
    return booster.inplace_predict(rows, predict_type="margin" if margin else "value", validate_features=False)


def contributions(booster, rows):
    if isinstance(booster, lightgbm.Booster):
        return booster.predict(rows, pred_contrib=True)
    matrix = xgboost.DMatrix(rows, feature_types=booster.feature_types, enable_categorical=True)
    return booster.predict(matrix, pred_contribs=True, validate_features=False).reshape(len(rows), -1)


def common_rows(model, limit=600):
    """Probes that both libraries read alike."""
    rows = probe_rows(model.ensemble, np.float32, limit)
    rows[(np.abs(rows) < 1e-30) | (rows == -0.5)] = 0
    return rows


def with_trees(model, **changes):
    return treeio.Model(replace(model.ensemble, trees=replace(model.ensemble.trees, **changes)))


def edited(model, field, node, value):
    column = getattr(model.ensemble.trees, field).copy()
    column[node] = value
    return with_trees(model, **{field: column})


def skip_if_too_old(case):
    if XGBOOST < (3, 4) and any(word in str(case) for word in ("expectile", "quantile-sorted", "vector-leaf")):
        pytest.skip("needs a newer XGBoost")


def numbers(n_rows=400, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + (X[:, 3] > 0)
    X[random.random(X.shape) < 0.1] = np.nan
    return X, y


def labelled(n_rows=600, **extra):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "x": random.normal(size=n_rows).astype(np.float32),
            "city": pd.Categorical.from_codes(
                random.integers(-1, 6, n_rows), ["Oslo", "Zürich", "Bern", "東京", "A b", "a"]
            ),
            "shop": pd.Categorical.from_codes(random.integers(0, 4, n_rows), [700, -3, 12, 5]),
            **{name: pd.Categorical.from_codes(random.integers(0, 2, n_rows), dtype=t) for name, t in extra.items()},
        }
    )
    codes = [frame[name].cat.codes.to_numpy() for name in frame.columns[1:]]
    return frame, frame["x"].to_numpy() + sum(np.sin(7.0 * code + i) for i, code in enumerate(codes))


def reordered(frame):
    """The same values under other codes."""
    names = frame.select_dtypes("category").columns
    return frame.assign(
        **{name: frame[name].cat.reorder_categories([*frame[name].cat.categories][::-1]) for name in names}
    )


def train_xgboost(X, y, rounds=8, **parameters):
    return xgboost.train({"max_depth": 4} | parameters, xgboost.DMatrix(X, y, enable_categorical=True), rounds)


def train_lightgbm(X, y, rounds=8, **parameters):
    small = {"verbose": -1, "num_leaves": 12, "min_data_per_group": 5, "min_data_in_leaf": 5, "cat_smooth": 1}
    return lightgbm.train(small | parameters, lightgbm.Dataset(X, y), rounds)
