"""Time ONNX export beside onnxmltools, and the writing and compiling of SQL and C."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxmltools
import onnxruntime
from onnxmltools.convert.common.data_types import FloatTensorType

import treeio
from benchmarks.timing import best_seconds, duration, mean_ratio, parser, print_table, ratio
from benchmarks.workloads import WORKLOADS, Workload
from treeio.formats.c import write_c
from treeio.formats.onnx import write_onnx
from treeio.formats.sql import write_sql

ROWS = 2000


def wrong_rows(onnx_file: bytes, rows: np.ndarray, expected: np.ndarray) -> int:
    """How many rows onnxruntime scores otherwise than the model's own library."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    results = onnxruntime.InferenceSession(onnx_file, options).run(None, {"features": rows})[-1].reshape(len(rows), -1)
    expected = expected.reshape(len(rows), -1)
    return int((~np.isclose(results[:, -expected.shape[1] :], expected, rtol=1e-4, atol=1e-4)).any(axis=1).sum())


def onnx_row(workload: Workload, ratios: dict[str, list[float]]) -> list[object]:
    booster, rows = workload.booster(), workload.rows(ROWS)
    inputs = [("features", FloatTensorType([None, rows.shape[1]]))]
    if workload.library == "xgboost":
        booster.feature_names = None  # onnxmltools takes only f0, f1 and so on.
        expected, convert, options = booster.inplace_predict(rows), onnxmltools.convert_xgboost, {}
    else:
        expected, convert, options = booster.predict(rows), onnxmltools.convert_lightgbm, {"zipmap": False}
    calls = {
        "booster": lambda: write_onnx(treeio.from_model(booster).ensemble, precision="float32"),
        "file": lambda: write_onnx(treeio.load(workload.path).ensemble, precision="float32"),
    }
    assert all(wrong_rows(call(), rows, expected) == 0 for call in calls.values())

    def peer() -> bytes:
        return convert(booster, initial_types=inputs, **options).SerializeToString()

    try:
        wrong = wrong_rows(peer(), rows, expected)
    except Exception as error:  # onnxmltools and onnxruntime raise many kinds.
        return [workload.name, *map(duration, best_seconds(calls).values()), type(error).__name__, "", ""]
    seconds = best_seconds(calls | {"peer": peer}, turns=2)
    ratios.setdefault(workload.library, []).append(speedup := seconds["peer"] / seconds["booster"])
    return [workload.name, *map(duration, seconds.values()), ratio(speedup), f"{wrong} of {ROWS}"]


def source_row(workload: Workload) -> list[object]:
    ensemble = treeio.load(workload.path).ensemble
    seconds = best_seconds({"sql": lambda: write_sql(ensemble), "c": lambda: write_c(ensemble)}, turns=2)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.c").write_bytes(write_c(ensemble))
        start = time.perf_counter()
        subprocess.run(["cc", "-std=c99", "-O2", "-c", "model.c"], cwd=folder, check=True)
        compiling = time.perf_counter() - start
    return [workload.name, f"{ensemble.trees.n_nodes:,}", *map(duration, [*seconds.values(), compiling])]


def main() -> None:
    only = parser(__doc__).parse_args().only
    workloads = [workload for name, workload in WORKLOADS.items() if only.search(name)]
    ratios: dict[str, list[float]] = {}
    print_table(
        "Writing ONNX",
        ["Model", "treeio, from a booster", "treeio, from a file", "onnxmltools", "Ratio", "onnxmltools' wrong rows"],
        (onnx_row(workload, ratios) for workload in workloads),
    )
    for library, values in ratios.items():
        print(f"\nGeometric mean for {library}, both starting from a booster: {mean_ratio(values)}")
    print_table("Writing SQL and C", ["Model", "Nodes", "SQL", "C", "cc -O2"], map(source_row, workloads))


if __name__ == "__main__":
    main()
