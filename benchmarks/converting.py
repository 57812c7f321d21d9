"""Time `Model.save` with its proof, how that grows with the model, and loading a `.treeio` file."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import treeio
from benchmarks.timing import best_seconds, duration, parser, print_table, ratio
from benchmarks.workloads import WORKLOADS, Workload

SUFFIXES = ("json", "ubj", "txt", "treeio")
GROWN = "xgb-500x6-30f"


def open_in_library(path: Path) -> xgboost.Booster | lightgbm.Booster:
    if path.suffix == ".txt":
        return lightgbm.Booster(model_file=path)
    return xgboost.Booster({"nthread": 1}, model_file=path)


def check(model: treeio.Model, path: Path, rows: np.ndarray) -> None:
    expected = model.predict(rows)
    if path.suffix == ".treeio":
        assert_array_equal(treeio.load(path).predict(rows), expected)
    else:
        booster = open_in_library(path)
        found = booster.predict(rows) if path.suffix == ".txt" else booster.inplace_predict(rows)
        assert_allclose(found, expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max())


def saving(workloads: list[Workload], folder: Path) -> Iterator[list[str]]:
    for workload in workloads:
        model, rows = treeio.load(workload.path), workload.rows(500)
        paths = {suffix: folder / f"{workload.name}.{suffix}" for suffix in SUFFIXES}
        for path in paths.values():
            model.save(path)
            check(model, path, rows)
        seconds = best_seconds({suffix: partial(model.save, path) for suffix, path in paths.items()}, turns=1)
        yield [workload.name, f"{model.ensemble.trees.n_nodes:,}", *map(duration, seconds.values())]


def loading(workloads: list[Workload], folder: Path) -> Iterator[list[str]]:
    for workload in workloads:
        own = partial(treeio.load, folder / f"{workload.name}.treeio")
        library, ours = best_seconds({"library": partial(open_in_library, workload.path), "treeio": own}).values()
        yield [workload.name, duration(library), duration(ours), ratio(library / ours)]


def growing(folder: Path) -> Iterator[list[str]]:
    ensemble = treeio.load(WORKLOADS[GROWN].path).ensemble
    for count in (125, 500, 2000, 8000):
        trees = ensemble.trees.take(np.arange(count) % len(ensemble.trees))
        model = treeio.Model(replace(ensemble, trees=trees, round_start=np.arange(count + 1)))
        (seconds,) = best_seconds({"save": partial(model.save, folder / "grown.txt")}, turns=1).values()
        yield [f"{count:,}", f"{trees.n_nodes:,}", duration(seconds), duration(seconds / trees.n_nodes)]


def main() -> None:
    only = parser(__doc__).parse_args().only
    workloads = [workload for name, workload in WORKLOADS.items() if only.search(name)]
    with TemporaryDirectory() as name:
        folder = Path(name)
        header = ["Model", "Nodes", "XGBoost JSON", "XGBoost UBJSON", "LightGBM", ".treeio"]
        print_table("Saving, proof included", header, saving(workloads, folder))
        header = ["Model", "Its library, JSON or text", ".treeio", "Speed-up"]
        print_table("Loading", header, loading(workloads, folder))
        if only.search(GROWN):
            header = ["Trees", "Nodes", "Time", "Time a node"]
            print_table("XGBoost to LightGBM as the model grows, proof included", header, growing(folder))


if __name__ == "__main__":
    main()
