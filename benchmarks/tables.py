"""Time one row, frames and files, beside the fastest other way to do the same."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import lignum
import numpy as np
import polars as pl
import psutil
import pyarrow as pa
import xgboost
from numpy.testing import assert_allclose
from scipy import sparse

import treeio
from benchmarks.timing import best_seconds, duration, parser, print_table, ratio
from benchmarks.workloads import WORKLOADS, Workload

NUMERIC = ["xgb-100x4-5f", "xgb-500x6-30f", "lgb-500x31-30f", "xgb-300x8-california"]
LABELLED = ["xgb-200x6-adult", "lgb-100x31-adult", "lgb-300x63-flights"]
FRAME_ROWS = 100_000
SCRIPT = """
import sys, polars, xgboost
model, data, output = sys.argv[1:]
booster = xgboost.Booster(model_file=model)
frame = polars.read_csv(data).select(booster.feature_names)
polars.DataFrame({"prediction": booster.inplace_predict(frame.to_numpy())}).write_csv(output)
"""


def own_predict(workload: Workload):
    booster = workload.booster()
    return booster.inplace_predict if workload.library == "xgboost" else partial(booster.predict, num_threads=1)


def timed(calls: dict) -> dict:
    """Each call's time, once all have given the first one's answer."""
    expected, *others = (np.ravel(call()) for call in calls.values())
    for answer in others:
        assert_allclose(answer, expected, rtol=1e-5, atol=1e-5)
    return best_seconds(calls)


def one_row(workload: Workload) -> list[str]:
    model, row = treeio.load(workload.path), workload.rows(1, np.float64)
    calls = {
        "own": partial(own_predict(workload), row),
        "lignum": partial(lignum.load(str(workload.path)).predict, row, n_jobs=1),
        "array": partial(model.predict, row),
        "dict": partial(model.predict, workload.frame(1).to_dict("records")[0]),
    }
    took = timed(calls)
    ratios = took["lignum"] / took["array"], took["own"] / took["array"], took["dict"] / took["array"]
    return [workload.name, duration(took["array"]), duration(took["dict"]), *map(ratio, ratios)]


def frames(workload: Workload) -> list[str]:
    model, frame = treeio.load(workload.path), workload.frame(FRAME_ROWS)
    text = frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str"))
    rows = workload.rows(FRAME_ROWS, np.float32 if (frame.dtypes == np.float32).all() else np.float64)
    tables = {"array": rows, "pandas": frame, "polars": pl.from_pandas(text), "arrow": pa.table(text)}
    calls = {name: partial(model.predict, table, threads=1) for name, table in tables.items()}
    took = timed({"own": partial(own_predict(workload), frame)} | calls)
    slowdowns = [ratio(took[name] / took["array"]) for name in ("pandas", "polars", "arrow")]
    return [workload.name, duration(took["array"] / FRAME_ROWS), *slowdowns, ratio(took["own"] / took["pandas"])]


def wide_sparse() -> list[str]:
    """Like a bag of words: 40 entries a row, most of them in a few of 100,000 columns."""
    rng, width = np.random.default_rng(0), 100_000
    columns = (width ** rng.random((FRAME_ROWS, 40))).astype(np.int32)
    matrix = sparse.csr_matrix((np.ones(columns.size, np.float32), columns.ravel(), np.arange(FRAME_ROWS + 1) * 40))
    matrix.sum_duplicates()
    sample = matrix[:10_000]
    data = xgboost.DMatrix(sample, sample @ rng.normal(size=matrix.shape[1]))
    booster = xgboost.train({"nthread": 1, "eta": 0.1}, data, 100)
    model = treeio.from_model(booster)
    took = timed({"own": partial(booster.inplace_predict, matrix), "ours": partial(model.predict, matrix, threads=1)})
    return [
        f"{len(model.ensemble.used_features):,}",
        duration(took["ours"] / FRAME_ROWS),
        ratio(took["own"] / took["ours"]),
    ]


def run(*arguments: object) -> tuple[float, int]:
    """A Python process's seconds and peak memory."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, arguments)])
    while True:
        peak = max(peak, process.memory_info().rss)
        try:
            if status := process.wait(0.01):
                raise subprocess.CalledProcessError(status, process.args)
            return time.perf_counter() - start, peak
        except psutil.TimeoutExpired:
            pass


def files(workload: Workload, counts: list[int], folder: Path) -> Iterator[list[str]]:
    data, ours, theirs = folder / "rows.csv", folder / "ours.csv", folder / "theirs.csv"
    for count in counts:
        frame = pl.from_pandas(workload.frame(min(count, FRAME_ROWS)))
        text = frame.write_csv(include_header=False)
        with data.open("w") as file:
            file.write(frame.clear().write_csv())
            file.writelines([text] * (count // len(frame)))
        command = ["-m", "treeio", "predict", workload.path, data, "-o", ours]
        if count > 2_000_000:  # The script would need many gigabytes.
            seconds, peak = run(*command)
            yield [f"{count:,}", duration(seconds), f"{peak / 1e6:.0f} MB", "", "", ""]
            continue
        turns = [(run(*command), run("-c", SCRIPT, workload.path, data, theirs)) for _ in range(3)]
        assert_allclose(pl.read_csv(ours), pl.read_csv(theirs), rtol=1e-5, atol=1e-5)
        (seconds, peak), (script, script_peak) = map(min, zip(*turns, strict=True))
        sizes = [f"{size / 1e6:.0f} MB" for size in (peak, script_peak)]
        yield [f"{count:,}", duration(seconds), sizes[0], duration(script), sizes[1], ratio(script / seconds)]


def main() -> None:
    wanted = parser(__doc__).parse_args().only.search

    def chosen(section: str) -> list[Workload]:
        return [WORKLOADS[name] for name in NUMERIC + LABELLED if name in WORKLOADS and wanted(f"{section}-{name}")]

    if workloads := chosen("row"):
        header = ["Model", "Array", "Dict", "Faster than pylignum", "Faster than its library", "Dict over array"]
        print_table("One row through Model.predict", header, map(one_row, workloads))
    if workloads := chosen("frame"):
        over = [f"{name} over array" for name in ("pandas", "polars", "Arrow")]
        header = ["Model", "Array, a row", *over, "pandas, faster than its library"]
        title = f"Frames of {FRAME_ROWS:,} rows on one thread (labels are categories in pandas, and text elsewhere)"
        print_table(title, header, map(frames, workloads))
    if wanted("sparse"):
        header = ["Features used", "treeio, a row", "Faster than XGBoost"]
        print_table("A sparse matrix of 100,000 columns with 100 trees, on one thread", header, [wide_sparse()])
    if counts := [count for count in (100, 2_000_000, 20_000_000) if wanted(f"file-{count}-rows")]:
        header = ["Rows", "treeio", "Peak memory", "polars + XGBoost", "Its peak memory", "Faster"]
        with tempfile.TemporaryDirectory() as folder:
            rows = files(WORKLOADS["xgb-500x6-30f"], counts, Path(folder))
            print_table("CSV of 30 columns to CSV with 500 trees, whole process on every core", header, rows)


if __name__ == "__main__":
    main()
