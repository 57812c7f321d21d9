"""Batch scoring beside every peer: python -m benchmarks.scoring"""

import multiprocessing
import os
import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import catboost
import numpy as np
from sklearn.ensemble import RandomForestRegressor

import treeio
from benchmarks import timing, workloads
from benchmarks.peers import PEERS, Subject, each, willing_peers

LARGE = 20_000
SMALL = (1, 16, 128, 1024)
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+bmi,+bmi2,+fma,+popcnt,+sse4.2"}


@dataclass
class Result:
    name: str
    model: treeio.Model
    rows: np.ndarray
    seconds: dict[tuple[int, int], dict[str, float]] = field(default_factory=dict)
    """By rows and threads, then by contender."""
    inexact: set[str] = field(default_factory=set)

    def fastest_peer(self, rows: int, threads: int) -> float:
        return min(seconds for name, seconds in self.seconds[rows, threads].items() if name != "treeio")

    def lead(self, rows: int, threads: int) -> float:
        return self.fastest_peer(rows, threads) / self.seconds[rows, threads]["treeio"]


def subjects(wanted: Callable[[str], object]) -> Iterator[tuple[Subject, np.ndarray]]:
    for name, workload in workloads.WORKLOADS.items():
        if wanted(name):
            rows = workload.rows(LARGE)
            yield (
                Subject(name, workload.booster(), workload.path, rows.shape[1], "objective" in workload.parameters),
                rows,
            )
    frame, y = workloads.synthetic(50_000, 30)
    X = np.ascontiguousarray(frame.fillna(0))
    if wanted(name := "forest-50x-deep-30f"):
        forest = RandomForestRegressor(50, max_features=3, n_jobs=-1, random_state=0).fit(X[LARGE:], y[LARGE:])
        yield Subject(name, forest, None, 30, False), X[:LARGE]
    if wanted(name := "catboost-1000x6-30f"):
        path = workloads.CACHE / f"{name}.cbm"
        if not path.exists():
            catboost.CatBoostRegressor(verbose=0, allow_writing_files=False).fit(X, y).save_model(path)
        yield Subject(name, catboost.CatBoostRegressor().load_model(path), path, 30, False), X[:LARGE]


def measure(subject: Subject, rows: np.ndarray) -> Result:
    result = Result(subject.name, treeio.from_model(subject.native), rows)
    peers = dict(willing_peers(subject))
    expected = peers["own library"]([rows], 1)()[0]
    np.testing.assert_allclose(result.model.predict(rows), expected, rtol=1e-6, atol=1e-12)
    for name, bind in peers.items():
        answers = bind([rows], 1)()[0].reshape(len(rows), -1)
        answers = answers[:, -1] if expected.ndim == 1 else answers
        if answers.shape != expected.shape or not np.allclose(answers, expected, rtol=1e-3, atol=1e-3):
            result.inexact.add(name)
    for count, threads in [(LARGE, 1), (LARGE, 2), *((count, 1) for count in SMALL)]:
        # Scoring the same few rows over and over would let the CPU learn their branches by heart.
        batches = [rows[first : first + count] for first in range(0, min(1024, 256 * count), count)]
        calls = {name: bind(batches, threads) for name, bind in peers.items()}
        predict = result.model.predict
        calls["treeio"] = each(lambda batch, predict=predict, threads=threads: predict(batch, threads=threads), batches)
        seconds = timing.best_seconds(calls, turn_seconds=0.03)
        result.seconds[count, threads] = {name: total / len(batches) for name, total in seconds.items()}
    return result


def seconds_alone(model: treeio.Model, rows: np.ndarray) -> float:
    model.predict(rows)
    return timing.best_seconds({"treeio": lambda: model.predict(rows, threads=1)})["treeio"]


def report_large(results: list[Result]) -> None:
    def line(result: Result) -> list[str]:
        seconds = result.seconds[LARGE, 1]
        times = [
            f"{seconds[name] / LARGE * 1e9:,.0f}{'†' * (name in result.inexact)}" if name in seconds else ""
            for name in [*PEERS, "treeio"]
        ]
        return [result.name, *times, *(timing.ratio(result.lead(LARGE, threads)) for threads in (1, 2))]

    means = [timing.mean_ratio(result.lead(LARGE, threads) for result in results) for threads in (1, 2)]
    timing.print_table(
        f"{LARGE:,} rows: nanoseconds a row on one thread, and treeio's lead over the fastest peer",
        ["Model", *PEERS, "treeio", "Lead", "Lead, 2 threads"],
        [*map(line, results), ["Geometric mean", *[""] * (len(PEERS) + 1), *means]],
    )
    print("\nA blank: the model cannot be given to that peer. †: off by over 0.001 on some rows, and still counted.")


def report_small(results: list[Result], avx2: list[float] | None) -> None:
    columns = {f"Lead at {count:,}": [result.lead(count, 1) for result in results] for count in SMALL}
    if avx2:
        pairs = list(zip(results, avx2, strict=True))
        columns["AVX2: lead"] = [result.fastest_peer(LARGE, 1) / seconds for result, seconds in pairs]
        columns["AVX2: time over native"] = [seconds / result.seconds[LARGE, 1]["treeio"] for result, seconds in pairs]
    lines = [
        [result.name, timing.duration(result.seconds[1, 1]["treeio"]), *map(timing.ratio, ratios)]
        for result, *ratios in zip(results, *columns.values(), strict=True)
    ]
    timing.print_table(
        f"Few rows, and {LARGE:,} rows with treeio compiled for AVX2 only, on one thread",
        ["Model", "One row", *columns],
        [*lines, ["Geometric mean", "", *map(timing.mean_ratio, columns.values())]],
    )


def main() -> None:
    arguments = timing.parser(__doc__).parse_args()
    results = [measure(subject, rows) for subject, rows in subjects(arguments.only.search)]
    report_large(results)
    avx2 = None
    if platform.machine() in ("x86_64", "AMD64"):
        before = os.environ.copy()
        os.environ.update(AVX2)  # Numba reads this once, so it takes a new process.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            os.environ.clear()
            os.environ.update(before)
            avx2 = pool.starmap(seconds_alone, [(result.model, result.rows) for result in results])
    report_small(results, avx2)


if __name__ == "__main__":
    main()
