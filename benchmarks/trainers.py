"""Each library's way to train the same model. A library is imported when it is used, as memory is measured here too."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import clock

LEARNING_RATE, L2, MIN_ROWS, BINS, QUANTILE, QUERY_SIZE = 0.1, 1.0, 20, 255, 0.9, 25

Predict = Callable[[Any], np.ndarray]


class UnsupportedError(Exception):
    """The library has no such objective, or does not take such a table."""


@dataclass(frozen=True)
class Job:
    X: Any
    y: np.ndarray
    objective: str = "squared_error"
    """For lambdarank, each run of `QUERY_SIZE` rows is a query."""
    rounds: int = 100
    leaves: int | None = None
    """Grow leaf-wise to this many leaves, or else to depth 6."""

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1 if self.objective == "multiclass" else 1

    @property
    def least_leaf(self) -> tuple[int, float]:
        """Rows and hessian. XGBoost can only limit the hessian, which counts rows in regression but not for classes."""
        return (1, 1.0) if self.objective in ("binary", "multiclass") else (MIN_ROWS, 1e-3)

    @property
    def queries(self) -> np.ndarray | None:
        return np.arange(len(self.y)) // QUERY_SIZE if self.objective == "lambdarank" else None

    def spelt(self, **names: Any) -> Any:
        if self.objective not in names:
            raise UnsupportedError
        return names[self.objective]


def with_treeio(job: Job, threads: int) -> Predict:
    import treeio

    shape = {"max_leaves": job.leaves} if job.leaves else {"max_depth": 6, "max_leaves": 64}
    settings = {"learning_rate": LEARNING_RATE, "l2": L2, "max_bins": BINS, **shape}
    settings["min_rows"], settings["min_hessian"] = job.least_leaf
    settings |= {"quantiles": QUANTILE} if job.objective == "quantile" else {}
    model = treeio.train(
        job.X, job.y, job.objective, groups=job.queries, rounds=job.rounds, threads=threads, **settings
    )
    return model.predict


def with_lightgbm(job: Job, threads: int, quantized: bool = False) -> Predict:
    import lightgbm

    settings = {
        "objective": "regression" if job.objective == "squared_error" else job.objective,
        "num_class": job.n_classes,
        "alpha": QUANTILE,
        "learning_rate": LEARNING_RATE,
        "max_depth": -1 if job.leaves else 6,
        "num_leaves": job.leaves or 64,
        "lambda_l2": L2,
        "min_data_in_leaf": job.least_leaf[0],
        "min_sum_hessian_in_leaf": job.least_leaf[1],
        "max_bin": BINS,
        "use_quantized_grad": quantized,
        "num_threads": threads,
        "verbose": -1,
    }
    sizes = None if job.queries is None else np.bincount(job.queries)
    return lightgbm.train(settings, lightgbm.Dataset(job.X, job.y, group=sizes), job.rounds).predict


def with_xgboost(job: Job, threads: int) -> Predict:
    import xgboost

    settings = job.spelt(
        squared_error={"min_child_weight": MIN_ROWS},
        quantile={"objective": "reg:quantileerror", "quantile_alpha": QUANTILE, "min_child_weight": MIN_ROWS},
        binary={"objective": "binary:logistic", "min_child_weight": job.least_leaf[1]},
        multiclass={"objective": "multi:softprob", "num_class": job.n_classes, "min_child_weight": job.least_leaf[1]},
        lambdarank={"objective": "rank:ndcg"},
    )
    settings |= {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": job.leaves} if job.leaves else {}
    settings |= {"tree_method": "hist", "eta": LEARNING_RATE, "lambda": L2, "max_bin": BINS, "nthread": threads}
    data = xgboost.QuantileDMatrix(
        job.X, job.y, qid=job.queries, max_bin=BINS, nthread=threads, enable_categorical=True
    )
    return xgboost.train(settings, data, job.rounds).inplace_predict


def with_scikit_learn(job: Job, threads: int) -> Predict:
    from scipy.sparse import issparse
    from sklearn.ensemble import HistGradientBoostingClassifier as Classifier
    from sklearn.ensemble import HistGradientBoostingRegressor as Regressor
    from threadpoolctl import threadpool_limits

    if issparse(job.X):
        raise UnsupportedError
    quantile = partial(Regressor, "quantile", quantile=QUANTILE)
    model = job.spelt(squared_error=Regressor, quantile=quantile, binary=Classifier, multiclass=Classifier)(
        max_iter=job.rounds,
        learning_rate=LEARNING_RATE,
        max_depth=None if job.leaves else 6,
        max_leaf_nodes=job.leaves or 64,
        l2_regularization=L2,
        min_samples_leaf=MIN_ROWS,  # It cannot limit the hessian.
        max_bins=BINS,
        early_stopping=False,
    )
    with threadpool_limits(threads, "openmp"):
        model.fit(job.X, job.y)
    if job.objective == "binary":
        return lambda X: model.predict_proba(X)[:, 1]
    return model.predict_proba if job.objective == "multiclass" else model.predict


def with_boosters(job: Job, threads: int) -> Predict:
    from boosters import Dataset, GBDTConfig, GBDTModel, GrowthStrategy, Objective

    config = GBDTConfig(
        objective=job.spelt(
            squared_error=Objective.squared,
            quantile=partial(Objective.pinball, [QUANTILE]),
            binary=Objective.logistic,
            multiclass=partial(Objective.softmax, job.n_classes),
        )(),
        n_estimators=job.rounds,
        learning_rate=LEARNING_RATE,
        growth_strategy=GrowthStrategy.Leafwise if job.leaves else GrowthStrategy.Depthwise,
        max_depth=6,
        n_leaves=job.leaves or 64,
        l2=L2,
        min_samples_leaf=job.least_leaf[0],
        min_child_weight=job.least_leaf[1],
        max_bins=BINS,
    )
    model = GBDTModel.train(Dataset(job.X, job.y.astype(np.float32)), config, n_threads=threads)
    return lambda X: model.predict(Dataset(X)).squeeze()


TRAINERS: dict[str, Callable[[Job, int], Predict]] = {
    "treeio": with_treeio,
    "LightGBM": with_lightgbm,
    "LightGBM quantized": partial(with_lightgbm, quantized=True),
    "XGBoost": with_xgboost,
    "scikit-learn": with_scikit_learn,
    "boosters": with_boosters,
}


def _measure_alone(name: str, folder: str, rounds: str) -> None:
    """Train on the arrays in a folder, and print the seconds taken and this process's peak memory in MB."""
    job = Job(np.load(Path(folder, "X.npy")), np.load(Path(folder, "y.npy")), rounds=int(rounds))
    start = clock()
    TRAINERS[name](job, 2)
    # `getrusage` would count the parent's memory too.
    [peak] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(clock() - start, int(peak) * 1024 / 1e6)


if __name__ == "__main__":
    _measure_alone(*sys.argv[1:])
