"""Looking at a model, beside the library that made it."""

from collections.abc import Iterator

import numpy as np

import treeio
from benchmarks import timing
from benchmarks.timing import best_seconds, duration, print_table, process_seconds, ratio
from benchmarks.workloads import WORKLOADS, Workload

CHOSEN = ["xgb-100x4-5f", "xgb-500x6-30f", "xgb-200x6-adult", "lgb-500x31-30f", "lgb-200x255-30f", "lgb-300x63-flights"]


def check(workload: Workload) -> None:
    model, booster = treeio.load(workload.path), workload.booster()
    importance = model.importance()
    if workload.library == "lightgbm":
        gains = booster.feature_importance("gain")
    else:
        scores = booster.get_score(importance_type="total_gain")
        gains = [scores.get(name, 0) for name in importance.features]
    np.testing.assert_allclose(importance.total_gain, gains, rtol=1e-4)
    assert len(model.nodes()) == len(booster.trees_to_dataframe())


def inspect_rows(workloads: list[Workload]) -> Iterator[list[str]]:
    for workload in workloads:
        script = f"import {workload.library}; {workload.library}.Booster(model_file={str(workload.path)!r})"
        theirs, ours = process_seconds([["-c", script], ["-m", "treeio", "inspect", str(workload.path)]])
        yield [workload.name, duration(theirs), duration(ours), ratio(theirs / ours)]


def call_rows(workloads: list[Workload], ours: str, theirs: dict[str, str]) -> Iterator[list[str]]:
    for workload in workloads:
        calls = {
            "library": getattr(workload.booster(), theirs[workload.library]),
            "treeio": getattr(treeio.load(workload.path), ours),
        }
        library, own = best_seconds(calls, turns=2).values()
        yield [workload.name, duration(library), duration(own), ratio(library / own)]


def report_rows(workloads: list[Workload]) -> Iterator[list[str]]:
    for workload in workloads:
        model = treeio.load(workload.path)
        seconds = best_seconds({"report": model.report}, turns=1)["report"]
        size = len(model.report().html.encode())
        yield [workload.name, f"{model.ensemble.trees.n_nodes:,}", duration(seconds), f"{size / 1e6:.2f} MB"]


def main() -> None:
    only = timing.parser(__doc__).parse_args().only
    workloads = [WORKLOADS[name] for name in CHOSEN if name in WORKLOADS and only.search(name)]
    for workload in workloads:
        check(workload)
    header = ["Model", "Library", "treeio", "Ratio"]
    print_table(
        "`treeio inspect` as a process, and a script that only loads the model", header, inspect_rows(workloads)
    )
    frames = dict.fromkeys(["xgboost", "lightgbm"], "trees_to_dataframe")
    print_table("`nodes()` and `trees_to_dataframe()`", header, call_rows(workloads, "nodes", frames))
    dumps = {"xgboost": "get_dump", "lightgbm": "dump_model"}
    print_table("`dump()` and `get_dump()` or `dump_model()`", header, call_rows(workloads, "dump", dumps))
    print_table("`report()`", ["Model", "Nodes", "Time", "Size"], report_rows(workloads))


if __name__ == "__main__":
    main()
