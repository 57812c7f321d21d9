"""The models that the benchmarks share. Each is trained by its own library once, and kept in benchmarks/.cache."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import xgboost

CACHE = Path(__file__).parent / ".cache"
DATA = Path(os.environ.get("TREEIO_DATA", Path(__file__).parents[2] / "shared" / "data"))
"""Holds california.parquet, adult.parquet and flights.parquet. Without them only synthetic models are run."""

Table = tuple[pd.DataFrame, np.ndarray]


def _labelled(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number").columns, "category"))


@cache
def california() -> Table:
    frame = pd.read_parquet(DATA / "california.parquet")
    return frame.drop(columns="MedHouseVal"), frame["MedHouseVal"].to_numpy()


@cache
def adult() -> Table:
    frame = _labelled(pd.read_parquet(DATA / "adult.parquet"))
    return frame.drop(columns="income"), frame["income"].astype(str).str.contains(">").to_numpy(float)


@cache
def flights() -> Table:
    frame = pd.read_parquet(DATA / "flights.parquet").dropna(subset="arr_delay")
    numeric = ["month", "day", "dep_time", "sched_dep_time", "dep_delay", "sched_arr_time", "flight", "distance"]
    return _labelled(frame[[*numeric, "carrier", "origin", "dest"]]), frame["arr_delay"].to_numpy()


@cache
def synthetic(rows: int, features: int, classes: int = 0) -> Table:
    """Normal features with 2% missing, and a noisy target with interactions in which every feature has a part."""
    rng = np.random.default_rng(features)
    X = rng.standard_normal((rows, features), np.float32)
    weights = rng.normal(size=features) / np.sqrt(1 + np.arange(features))
    y = (np.sin(2 * X) + X * np.roll(X, 1, axis=1) / 2) @ weights + rng.normal(size=rows) / 2
    X[rng.random(X.shape, np.float32) < 0.02] = np.nan
    if classes:
        y = np.digitize(y, np.quantile(y, np.linspace(0, 1, classes + 1)[1:-1]))
    return pd.DataFrame(X, columns=[f"x{i}" for i in range(features)]), y


@cache
def mixed(rows: int, features: int) -> Table:
    """Like a business's table: skewed amounts, counts, flags, gaps, and labels in every tenth column. A 0/1 target."""
    rng = np.random.default_rng(rows + features)
    columns, score = {}, np.zeros(rows)
    for i in range(features):
        if i % 10 == 3:
            codes = rng.zipf(1.3, rows) % (n_labels := 8 + i // 4)
            columns[f"label{i}"] = pd.Categorical.from_codes(codes, [f"kind {k:03}" for k in range(n_labels)])
            effect = rng.normal(size=n_labels)[codes]
        else:
            values = [rng.lognormal(3, 1, rows), rng.poisson(4, rows), rng.random(rows) < 0.2][i % 3].astype(float)
            columns[f"number{i}"] = np.where(rng.random(rows) < 0.05 * (i % 2), np.nan, values)
            effect = np.cos(values / values.std())
        score += effect * (1 + np.tanh(score)) * rng.normal() / np.sqrt(1 + i)
    return pd.DataFrame(columns), (score + rng.logistic(size=rows) / 2 > np.median(score)).astype(float)


@dataclass(frozen=True)
class Workload:
    name: str
    library: str
    table: Callable[[], Table]
    rounds: int
    parameters: dict

    @property
    def path(self) -> Path:
        path = CACHE / f"{self.name}.{'json' if self.library == 'xgboost' else 'txt'}"
        if not path.exists():
            CACHE.mkdir(exist_ok=True)
            draft = path.with_stem(f"draft-{os.getpid()}")
            self._train().save_model(draft)
            draft.replace(path)
        return path

    def booster(self, threads: int = 1) -> xgboost.Booster | lightgbm.Booster:
        """The model in its own library. LightGBM takes its threads at each call."""
        if self.library == "lightgbm":
            return lightgbm.Booster(model_file=self.path)
        booster = xgboost.Booster(model_file=self.path)
        booster.set_param("nthread", threads)
        return booster

    def frame(self, count: int) -> pd.DataFrame:
        """Rows drawn from the table, with names and labels."""
        frame, _ = self.table()
        return frame.sample(count, replace=count > len(frame), random_state=1).reset_index(drop=True)

    def rows(self, count: int, dtype: type = np.float32) -> np.ndarray:
        """The same rows as a row-major matrix, with codes for labels."""
        frame = self.frame(count)
        for name in frame.select_dtypes("category"):
            frame[name] = frame[name].cat.codes.replace(-1, np.nan)
        return np.ascontiguousarray(frame.to_numpy(dtype))

    def _train(self) -> xgboost.Booster | lightgbm.Booster:
        X, y = self.table()
        if self.library == "lightgbm":
            return lightgbm.train({"verbose": -1} | self.parameters, lightgbm.Dataset(X, y), self.rounds)
        return xgboost.train(
            {"eta": 0.1} | self.parameters, xgboost.DMatrix(X, y, enable_categorical=True), self.rounds
        )


_usual = partial(synthetic, 50_000, 30)
_SYNTHETIC = [
    Workload("xgb-100x4-5f", "xgboost", partial(synthetic, 50_000, 5), 100, {"max_depth": 4}),
    Workload("xgb-500x6-30f", "xgboost", _usual, 500, {"max_depth": 6}),
    Workload("xgb-100x10-30f", "xgboost", _usual, 100, {"max_depth": 10}),
    Workload("xgb-200x6-1000f", "xgboost", partial(synthetic, 5_000, 1000), 200, {"colsample_bytree": 0.1}),
    Workload(
        "xgb-500x6-5-classes",
        "xgboost",
        partial(synthetic, 20_000, 20, 5),
        100,
        {"objective": "multi:softprob", "num_class": 5},
    ),
    Workload("lgb-500x31-30f", "lightgbm", _usual, 500, {"num_leaves": 31}),
    Workload("lgb-200x255-30f", "lightgbm", _usual, 200, {"num_leaves": 255}),
]
_REAL = [
    Workload("xgb-300x8-california", "xgboost", california, 300, {"max_depth": 8}),
    Workload("lgb-1000x31-california", "lightgbm", california, 1000, {}),
    Workload("xgb-200x6-adult", "xgboost", adult, 200, {"objective": "binary:logistic"}),
    Workload("lgb-100x31-adult", "lightgbm", adult, 100, {"objective": "binary"}),
    Workload("lgb-300x63-flights", "lightgbm", flights, 300, {"num_leaves": 63}),
]
WORKLOADS = {workload.name: workload for workload in _SYNTHETIC + (_REAL if DATA.is_dir() else [])}
"""Named library-TREESxSIZE-data, where size is depth for XGBoost and leaves for LightGBM."""
