"""Small tables to train on, and a look at the trees that come out."""

import numpy as np
import pandas as pd


def numbers(count=2000, width=5, seed=0, missing=0.0):
    """Rows of float32 values, and a noisy target in which the first four columns have a part."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, width)).astype(np.float32)
    y = X[:, 0] + np.sin(3 * X[:, 1]) + X[:, 2] * X[:, 3] + rng.normal(size=count) / 4
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def shops(count=2000, seed=0):
    """A frame with two columns of text and some empty cells, and a noisy target."""
    rng = np.random.default_rng(seed)
    town, kind = rng.integers(30, size=count), rng.integers(3, size=count)
    area, age = rng.normal(size=(2, count)).astype(np.float32)
    y = np.sin(7 * town) + kind % 2 + area + age * area / 2 + rng.normal(size=count) / 4
    frame = pd.DataFrame(
        {"area": area, "town": [f"town {i}" for i in town], "age": age, "kind": np.array(["deli", "bar", "café"])[kind]}
    )
    return frame.mask(rng.random(frame.shape) < 0.02), y


def target_for(objective, y):
    """A target that suits the objective, made from any numbers."""
    share = (np.argsort(np.argsort(y)) + 0.5) / len(y)
    match objective:
        case "binary":
            return np.floor(2 * share)
        case "multiclass" | "lambdarank" | "poisson" | "tweedie":
            return np.floor(4 * share**2)
        case "gamma":
            return np.exp(y / 2)
    return y


def queries_for(objective, y):
    return np.arange(len(y)) // 20 if objective == "lambdarank" else None


OBJECTIVES = (
    *("squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"),
    *("binary", "multiclass", "lambdarank"),
)


def paths(model):
    """For each tree, the features tested on the way to each of its leaves."""
    trees = model.ensemble.trees
    for features in np.split(trees.feature, trees.start[1:-1]):
        above = [()]
        for node, feature in enumerate(features):
            above += [(*above[node], int(feature))] * 2 * int(feature >= 0)
        yield [path for path, feature in zip(above, features, strict=True) if feature < 0]


def same_partition(one, other):
    """Whether two arrays of leaf numbers group the rows alike."""
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


def rmse(y, scores):
    return np.sqrt(np.mean((y - scores) ** 2))
