"""A small training table, and rows that sit on and beside a model's thresholds."""

import numpy as np
import pandas as pd

CITIES = ["Oslo", "São Paulo", "東京", "O'Fallon", "Lima"]
SHOPS = [3, 7, 11, 40]


def table(rows=400, seed=0, missing=True):
    """Three numeric columns, a text column and a column of numbers that are labels."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.normal(size=rows),
            "city": rng.choice(CITIES, rows),
            "spend": rng.exponential(size=rows).round(1),
            "shop": rng.choice(SHOPS, rows),
            "score": rng.normal(size=rows) * 1e3,
        }
    )
    signal = frame.age + np.sin(frame.spend * 3) + frame.score / 2e3
    signal += (
        2.0 * frame.city.isin(CITIES[1:3]) - frame.city.eq("O'Fallon") - 1.5 * frame.shop.eq(7) + frame.shop.eq(40)
    )
    if missing:
        frame.loc[rng.random(rows) < 0.15, "age"] = np.nan
    return frame, signal.to_numpy()


def matrix(missing=True):
    frame, signal = table(missing=missing)
    return frame.drop(columns="city").to_numpy(np.float64), signal


def target(signal, kind):
    if kind == "two classes":
        return np.where(signal > np.median(signal), "yes", "no")
    if kind == "three classes":
        return np.array(["low", "mid", "top"])[np.digitize(signal, np.quantile(signal, [0.3, 0.7]))]
    return {"number": signal, "count": np.exp(signal / 3).round() + 1, "two numbers": np.c_[signal, signal**2]}[kind]


def edge_rows(model, rows, extra=(np.nan, 0.0)):
    """The rows, then copies with one value on or beside each threshold, in float32 steps and in float64 steps."""
    trees, rng = model.ensemble.trees, np.random.default_rng(0)
    blocks = [rows]
    for feature in np.unique(trees.feature[trees.splits]):
        cuts = np.unique(trees.threshold[(trees.feature == feature) & ~trees.is_categorical])
        cuts = cuts[np.abs(cuts) < 1e38]
        if len(cuts) == 0:
            continue
        near = [
            np.nextafter(cuts.astype(np.float32), np.float32(side)).astype(np.float64) for side in (-np.inf, np.inf)
        ]
        values = np.concatenate([cuts, *near, *((cuts.astype(np.float32) + step) / 2 for step in near)])
        values = np.concatenate([values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf), extra]).repeat(3)
        block = rows[rng.integers(len(rows), size=len(values))]
        block[:, feature] = values
        blocks.append(block)
    return np.concatenate(blocks)


def answers(estimator, rows):
    """What treeio should predict for a scikit-learn style estimator."""
    if not hasattr(estimator, "predict_proba"):
        return estimator.predict(rows)
    probabilities = estimator.predict_proba(rows)
    return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
