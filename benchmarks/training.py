"""Train beside LightGBM, XGBoost, scikit-learn and boosters with matched parameters: time, accuracy and memory."""

import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import metrics

from benchmarks import workloads
from benchmarks.timing import best_seconds, clock, duration, mean_ratio, parser, print_table, ratio
from benchmarks.trainers import QUANTILE, QUERY_SIZE, TRAINERS, Job, Predict, UnsupportedError

SEEDS, MOST_ROWS_FOR_ACCURACY = 5, 100_000
SLOW_SECONDS = 0.5
"""A run that takes longer than this is timed once."""

Table = tuple[Any, np.ndarray]


@dataclass(frozen=True)
class Case:
    name: str
    table: Callable[[], Table]
    objective: str = "squared_error"
    rounds: int = 100
    leaves: int | None = None
    timed: bool = True

    def job(self) -> Job:
        return Job(*self.table(), self.objective, self.rounds, self.leaves)

    def __str__(self) -> str:
        return f"{self.name}, {self.rounds} rounds of {f'{self.leaves} leaves' if self.leaves else 'depth 6'}"


def synthetic(rows: int, features: int, classes: int = 0) -> Table:
    frame, y = workloads.synthetic.__wrapped__(rows, features, classes)  # Too large to keep in its cache.
    return np.ascontiguousarray(frame.to_numpy()), y


def one_hot_adult() -> Table:
    frame, y = workloads.adult()
    return sparse.csr_matrix(pd.get_dummies(frame).to_numpy(np.float32)), y


def heavy_tailed() -> Table:
    X, y = synthetic(50_000, 20)
    return X, np.exp(1.5 * y / y.std())


def rare_class() -> Table:
    X, y = synthetic(100_000, 20)
    return X, 1.0 * (y > np.quantile(y, 0.99))


def graded_queries() -> Table:
    X, y = synthetic(40_000, 30)
    return X, np.digitize(y, np.quantile(y, [0.5, 0.8, 0.93, 0.98]))


_REAL = [
    Case("California", workloads.california),
    Case("California", workloads.california, leaves=31),
    Case("Adult", workloads.adult, "binary", leaves=31),
    Case("Adult one-hot sparse", one_hot_adult, "binary"),
    Case("flights", workloads.flights, leaves=63),
]
CASES = [
    *(_REAL if workloads.DATA.is_dir() else []),
    Case("2k x 10", partial(synthetic, 2_000, 10)),
    Case("400k x 30", partial(synthetic, 400_000, 30), rounds=50),
    Case("2M x 20", partial(synthetic, 2_000_000, 20), rounds=20),
    Case("20k x 500", partial(synthetic, 20_000, 500), rounds=20),
    Case("5 classes 50k x 20", partial(synthetic, 50_000, 20, 5), "multiclass", rounds=40, leaves=31),
    Case("quantile 50k x 20", partial(synthetic, 50_000, 20), "quantile"),
    Case("ranking 40k x 30", graded_queries, "lambdarank", rounds=50, leaves=31),
    Case("heavy tail 50k x 20", heavy_tailed, timed=False),
    Case("1% positive 100k x 20", rare_class, "binary", timed=False),
]


def ranking_loss(y: np.ndarray, scores: np.ndarray) -> float:
    return 1 - metrics.ndcg_score(2.0 ** y.reshape(-1, QUERY_SIZE) - 1, scores.reshape(-1, QUERY_SIZE), k=10)


def class_loss(y: np.ndarray, shares: np.ndarray) -> float:
    return -np.log(shares[np.arange(len(y)), y]).mean()


LOSSES = {
    "squared_error": ("RMSE", metrics.root_mean_squared_error),
    "binary": ("log loss", metrics.log_loss),
    "multiclass": ("log loss", class_loss),
    "quantile": ("pinball", partial(metrics.mean_pinball_loss, alpha=QUANTILE)),
    "lambdarank": ("1 - NDCG@10", ranking_loss),
}


def loss_of(predict: Predict, job: Job) -> float:
    return float(LOSSES[job.objective][1](job.y, predict(job.X)))


def part_of(job: Job, rows: np.ndarray) -> Job:
    return replace(job, X=job.X.iloc[rows] if isinstance(job.X, pd.DataFrame) else job.X[rows], y=job.y[rows])


def shuffled_rows(job: Job, seed: int, most: int) -> np.ndarray:
    """One line of row numbers for each query, or for each row if there are no queries."""
    size = QUERY_SIZE if job.objective == "lambdarank" else 1
    return np.random.default_rng(seed).permutation(len(job.y) // size)[: most // size, None] * size + np.arange(size)


def accuracy_rows(cases: Sequence[Case], names: Sequence[str]) -> Iterator[list[str]]:
    for case in cases:
        job, losses = case.job(), np.zeros(len(names))
        for seed in range(SEEDS):
            rows = shuffled_rows(job, seed, MOST_ROWS_FOR_ACCURACY)
            held_out, fitted = (part_of(job, part.ravel()) for part in np.split(rows, [len(rows) // 4]))
            losses += [loss_of(TRAINERS[name](fitted, 1), held_out) / SEEDS for name in names]
        excess = losses[0] / losses[1:].min() - 1
        yield [str(case), LOSSES[case.objective][0], *(f"{loss:.5g}" for loss in losses), f"{excess:+.2%}"]


def time_job(job: Job, threads: int) -> tuple[dict[str, float], dict[str, float]]:
    """The seconds that each library took, and its loss on a sample of the training rows."""
    sample = part_of(job, shuffled_rows(job, 0, 20_000).ravel())
    seconds, losses = {}, {}
    for name, trainer in TRAINERS.items():
        with suppress(UnsupportedError):
            trainer(replace(sample, rounds=2), threads)  # Imports the library and loads its kernels.
            start = clock()
            predict = trainer(job, threads)
            seconds[name] = clock() - start
            losses[name] = loss_of(predict, sample)
    quick = {name: partial(TRAINERS[name], job, threads) for name in seconds if seconds[name] < SLOW_SECONDS}
    return seconds | {name: min(best, seconds[name]) for name, best in best_seconds(quick, 2).items()}, losses


def time_rows(cases: Sequence[Case], threads: int) -> Iterator[list[str]]:
    ratios = []
    for case in cases:
        seconds, losses = time_job(case.job(), threads)
        assert losses["treeio"] <= 1.1 * losses["LightGBM"], f"{case}: {losses}"
        ratios.append(min(seconds[name] for name in seconds if name != "treeio") / seconds["treeio"])
        cells = (duration(seconds[name]) if name in seconds else "unsupported" for name in TRAINERS)
        yield [str(case), *cells, ratio(ratios[-1])]
    yield ["Geometric mean", *[""] * len(TRAINERS), mean_ratio(ratios)]


@contextmanager
def saved(table: Table) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, array in zip("Xy", table, strict=True):
            np.save(Path(folder, name), array)
        yield folder


def run_alone(name: str, folder: str, rounds: int, **variables: str) -> tuple[float, float]:
    """Seconds and peak MB of a new process that trains on the arrays in a folder."""
    command = [sys.executable, "-m", "benchmarks.trainers", name, folder, str(rounds)]
    seconds, peak = subprocess.check_output(command, env=os.environ | variables, text=True).split()[-2:]
    return float(seconds), float(peak)


def report_accuracy(cases: Sequence[Case]) -> None:
    names = ["treeio", "LightGBM", "XGBoost"]
    title = f"Loss on a held-out quarter of at most {MOST_ROWS_FOR_ACCURACY:,} rows, mean of {SEEDS} splits"
    print_table(title, ["Table", "Loss", *names, "Above the better"], accuracy_rows(cases, names))


def report_time(cases: Sequence[Case], thread_counts: Sequence[int]) -> None:
    for threads in thread_counts if (timed := [case for case in cases if case.timed]) else []:
        title = f"Training on {threads} thread{'s' * (threads > 1)}, binning included"
        print_table(title, ["Table", *TRAINERS, "Fastest peer / treeio"], time_rows(timed, threads))


def report_memory() -> None:
    with saved(synthetic(2_000, 10)) as folder, tempfile.TemporaryDirectory() as kernels:
        times = [run_alone("treeio", folder, 1, NUMBA_CACHE_DIR=kernels)[0] for _ in range(2)]
        run_alone("treeio", folder, 1)  # So that the compiler's memory is not counted below.
    print_table("A process's first call, imports included", ["Compiling", "Cached"], [map(duration, times)])
    table = synthetic(2_000_000, 20)
    size = math.ceil(sum(array.nbytes for array in table) / 1e6)
    with saved(table) as folder:
        peaks = {name: run_alone(name, folder, 10)[1] for name in TRAINERS}
    rows = ([name, f"{peak:,.0f} MB", ratio(peak / peaks["LightGBM"])] for name, peak in peaks.items())
    title = f"Peak memory of a process that loads 2M x 20 ({size} MB) and trains 10 rounds on 2 threads"
    print_table(title, ["Library", "Peak", "Of LightGBM's"], rows)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--part", choices=["time", "accuracy", "memory"], help="run only this part")
    options.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="the thread counts to time")
    arguments = options.parse_args()
    cases = [case for case in CASES if arguments.only.search(str(case))]
    parts = {
        "time": partial(report_time, cases, arguments.threads),
        "accuracy": partial(report_accuracy, cases),
        "memory": report_memory,
    }
    for name in [arguments.part] if arguments.part else parts:
        parts[name]()


if __name__ == "__main__":
    main()
