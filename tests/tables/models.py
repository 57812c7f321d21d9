"""Small models from the real libraries, and the table that they were trained on."""

from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import xgboost

import treeio

CITIES = ["Zürich", "NA", "007", "New York", "oslo", "Lima"]
PLANS = [30, 10, 2, 1]


def table(count=400, seed=0):
    """Labels of every kind, in an order that is not alphabetical, and numbers of several types with gaps."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "net income": rng.normal(size=count) * 1000,
            "city": pd.Categorical(rng.choice(CITIES, count), CITIES),
            "age": rng.integers(18, 90, count),
            "plan": pd.Categorical(rng.choice(PLANS, count), PLANS),
            "ratio": rng.random(count, np.float32),
            "member": rng.random(count) < 0.5,
        }
    )
    for name in ["net income", "city", "plan"]:
        frame.loc[rng.random(count) < 0.1, name] = None
    return frame


def target(frame):
    """Depends on every column."""
    columns = [frame[name].cat.codes % 3 if frame[name].dtype == "category" else frame[name] for name in frame]
    return sum(column.astype(float).rank(pct=True).fillna(1.5) for column in columns).to_numpy()


def train_lightgbm(frame, parameters=None, **dataset):
    settings = {"verbose": -1, "min_data_per_group": 1, "cat_smooth": 1, "min_data_in_leaf": 5} | (parameters or {})
    booster = lightgbm.train(settings, lightgbm.Dataset(frame, target(pd.DataFrame(frame)), **dataset), 15)
    return booster, treeio.load(booster.model_to_string().encode())


def train_xgboost(frame):
    data = xgboost.DMatrix(frame, target(pd.DataFrame(frame)), enable_categorical=True)
    booster = xgboost.train({"max_depth": 4}, data, 15)
    model = treeio.load(bytes(booster.save_raw("json")))
    damaged = model.ensemble.features.damaged_labels  # XGBoost 3.1 to 3.3 cannot store "Zürich".
    return booster, model.with_labels({f: frame.iloc[:, f].cat.categories for f in damaged}) if damaged else model


@cache
def trained(library):
    """The library's own way to score a frame, and the model in treeio."""
    booster, model = {"lightgbm": train_lightgbm, "xgboost": train_xgboost}[library](table())
    return getattr(booster, "inplace_predict", booster.predict), model


@cache
def nameless():
    rows = np.random.default_rng(1).normal(size=(200, 3))
    return rows, train_lightgbm(rows)[1]
