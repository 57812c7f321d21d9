"""Loading a model and preparing to score, beside its own library's load: python -m benchmarks.loading"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import lightgbm
import numpy as np
import xgboost
from threadpoolctl import threadpool_limits

import treeio
from benchmarks import timing
from benchmarks.workloads import WORKLOADS, Workload


def measure(workload: Workload, path: Path) -> list[str]:
    rows = workload.rows(512)  # A whole block, so that the batch kernel's plan is made.
    library = xgboost if workload.library == "xgboost" else lightgbm
    booster = library.Booster(model_file=path)
    expected = booster.inplace_predict(rows) if library is xgboost else booster.predict(rows)
    np.testing.assert_allclose(treeio.load(path).predict(rows), expected, rtol=1e-14)
    seconds = timing.best_seconds(
        {
            "library": lambda: library.Booster(model_file=path),
            "load": lambda: treeio.load(path),
            "ready": lambda: treeio.load(path).predict(rows, threads=1),
        },
        turns=5,
    )
    return [path.name, *map(timing.duration, seconds.values()), timing.ratio(seconds["ready"] / seconds["library"])]


def lines(workloads: list[Workload]) -> Iterator[list[str]]:
    for workload in workloads:
        yield measure(workload, workload.path)
        if workload.name == "xgb-500x6-30f":
            with tempfile.TemporaryDirectory() as folder:
                workload.booster().save_model(path := Path(folder, f"{workload.name}.ubj"))
                yield measure(workload, path)


def main() -> None:
    only = timing.parser(__doc__).parse_args().only
    header = ["File", "Own library", "treeio", "treeio, with 512 rows scored", "Time over the library's"]
    with threadpool_limits(1):
        timing.print_table("Loading", header, lines([w for name, w in WORKLOADS.items() if only.search(name)]))


if __name__ == "__main__":
    main()
