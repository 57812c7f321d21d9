"""Public calls and commands on tiny, usual and large models, beside their best peers: python -m benchmarks.sweep"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import lightgbm
import lignum
import numpy as np
import polars as pl
import treelite
import xgboost
from threadpoolctl import threadpool_limits

import treeio
from benchmarks import timing
from benchmarks.workloads import Workload, mixed

SIZES = {
    # Rounds, XGBoost's depth, LightGBM's leaves, features, rows to score and rows to explain.
    "tiny": (10, 3, 7, 6, 20, 20),
    "usual": (400, 7, 48, 40, 5_000, 200),
    "large": (1_000, 9, 160, 120, 20_000, 20),
}

Call = Callable[[], object]


class Case:
    """A model and its rows, with the ways in which its own library does each job."""

    def __init__(self, size: str, library: str) -> None:
        rounds, depth, leaves, features, rows, self.n_explained = SIZES[size]
        self.is_xgboost = library == "xgboost"
        parameters = (
            {"objective": "binary:logistic", "max_depth": depth, "eta": 0.02}
            if self.is_xgboost
            else {"objective": "binary", "num_leaves": leaves, "learning_rate": 0.02}
        )
        table = partial(mixed, max(500, 2 * rows), features)
        self.workload = workload = Workload(f"{size}-{library}", library, table, rounds, parameters)
        self.path, self.booster, self.model = workload.path, workload.booster(), treeio.load(workload.path)
        self.frame, self.rows = workload.frame(rows), workload.rows(rows)
        self.text = pl.from_pandas(self.frame).cast({pl.Categorical: pl.String})
        self.rounds = min(rounds, 50)
        """For training."""

    def open(self, path: Path) -> object:
        return (xgboost if self.is_xgboost else lightgbm).Booster(model_file=path)

    def predict(self, rows: object) -> np.ndarray:
        return self.booster.inplace_predict(rows) if self.is_xgboost else self.booster.predict(rows, num_threads=1)

    def special(self, kind: str, rows: np.ndarray) -> np.ndarray:
        """`kind` is XGBoost's name for it."""
        if self.is_xgboost:
            return self.booster.predict(xgboost.DMatrix(rows, nthread=1), validate_features=False, **{kind: True})
        return self.booster.predict(rows, num_threads=1, **{kind.removesuffix("s"): True})

    def dependence(self, rows: np.ndarray, grid: tuple[float, ...]) -> list[float]:
        return [self.predict(np.c_[np.full(len(rows), x, rows.dtype), rows[:, 1:]]).mean() for x in grid]

    def importances(self) -> list[object]:
        if self.is_xgboost:
            return [self.booster.get_score(importance_type=kind) for kind in ("weight", "total_gain", "total_cover")]
        return [self.booster.feature_importance(kind) for kind in ("split", "gain")]

    def train(self) -> object:
        X, y = self.workload.table()
        if self.is_xgboost:
            data = xgboost.DMatrix(X, y, enable_categorical=True, nthread=1)
            return xgboost.train(self.workload.parameters | {"nthread": 1}, data, self.rounds)
        parameters = self.workload.parameters | {"num_threads": 1, "verbose": -1}
        return lightgbm.train(parameters, lightgbm.Dataset(X, y), self.rounds)

    def check(self) -> None:
        model, few = self.model, self.rows[:5]
        for ours, theirs in (self.rows, self.rows), (self.frame, self.frame), (self.text, self.frame):
            np.testing.assert_allclose(model.predict(ours), self.predict(theirs), rtol=1e-6)
        np.testing.assert_array_equal(model.predict_leaves(few), self.special("pred_leaf", few))
        np.testing.assert_allclose(model.explain(few).values, self.special("pred_contribs", few)[:, :-1], atol=1e-4)


def calls(case: Case) -> Iterator[tuple[str, Call, *tuple[Call, ...]]]:
    """Each job's name, treeio's call, and its peers' calls."""
    model, booster, path, rows, frame = case.model, case.booster, case.path, case.rows, case.frame
    few, doubles, record = rows[: case.n_explained], rows.astype(np.float64), case.text.row(0, named=True)
    predict, other = partial(model.predict, threads=1), lignum.load(str(path))

    yield "load", partial(treeio.load, path), partial(case.open, path), partial(lignum.load, str(path))
    if case.is_xgboost:
        booster.save_model(binary := Path("model.ubj"))
        yield "load UBJSON", partial(treeio.load, binary), partial(case.open, binary)
    into_treelite = [] if case.is_xgboost else [partial(treelite.frontend.from_lightgbm, booster)]  # It refuses labels.
    yield "from_model", partial(treeio.from_model, booster), *into_treelite
    yield (
        "load and predict",
        lambda: treeio.load(path).predict(rows, threads=1),
        lambda: (case.open(path), case.predict(rows)),
        lambda: lignum.load(str(path)).predict(doubles, n_jobs=1),
    )
    yield (
        "predict: array",
        partial(predict, rows),
        partial(case.predict, rows),
        partial(other.predict, doubles, n_jobs=1),
    )
    yield "predict: pandas", partial(predict, frame), partial(case.predict, frame)
    yield "predict: polars text", partial(predict, case.text), partial(case.predict, frame)
    yield "predict: one row of pandas", partial(predict, frame[:1]), partial(case.predict, frame[:1])
    yield "predict: one dict", partial(predict, record), partial(other.predict, doubles[:1], n_jobs=1)
    counts = range(1, model.ensemble.n_rounds + 1, model.ensemble.n_rounds // 10)
    staged = [
        {"iteration_range": (0, n)} if case.is_xgboost else {"num_iteration": n, "num_threads": 1} for n in counts
    ]
    by_stage = booster.inplace_predict if case.is_xgboost else booster.predict
    yield (
        "predict: ten values of rounds",
        lambda: [predict(rows[:1000], rounds=count) for count in counts],
        lambda: [by_stage(rows[:1000], **stage) for stage in staged],
    )
    yield "predict_leaves", partial(model.predict_leaves, rows, threads=1), partial(case.special, "pred_leaf", rows)

    yield "explain", partial(model.explain, few, threads=1), partial(case.special, "pred_contribs", few)
    yield (
        "load and explain one row",
        lambda: treeio.load(path).explain(rows[:1], threads=1),
        lambda: (case.open(path), case.special("pred_contribs", rows[:1])),
    )
    yield "explain: background", partial(model.explain, few, rows[-20:], threads=1)
    why = model.explain(few)
    yield "reasons", partial(why.reasons, 3)
    yield "to_frame", why.to_frame
    yield "to_shap", why.to_shap
    for plot in treeio.plots.plot_waterfall, treeio.plots.plot_beeswarm, treeio.plots.plot_dependence:
        yield plot.__name__, lambda plot=plot: plot(why).save("why.svg")
    pairs = [partial(case.special, "pred_interactions", few[:10])] * case.is_xgboost
    yield "interactions", partial(model.interactions, few[:10], threads=1), *pairs
    dependence = partial(model.partial_dependence, rows[:200], 0, threads=1)
    yield "partial_dependence", dependence, partial(case.dependence, rows[:200], dependence().grid)

    yield "summary", model.summary
    yield "dump", model.dump, booster.get_dump if case.is_xgboost else booster.dump_model
    yield "nodes", model.nodes, booster.trees_to_dataframe
    yield "importance", model.importance, case.importances
    yield "trace", partial(model.trace, record)
    yield "plot_tree", lambda: model.plot_tree().save("tree.svg")
    yield "plot_importance", lambda: model.plot_importance().save("importance.svg")
    yield "report", model.report
    yield "report: data", partial(model.report, frame)
    yield "diff", partial(treeio.diff, model, treeio.Model(model.ensemble.up_to(5)), frame)
    yield "verify", partial(treeio.verify, model, treeio.load(path))

    yield "save: same format, with proof", partial(model.save, path.name), partial(booster.save_model, path.name)
    # LightGBM's file does not say which columns its labels belong to.
    labels = {name: [*frame[name].cat.categories] for name in frame.select_dtypes("category")}
    yield "with_labels", partial(model.with_labels, labels)
    save = model.with_labels(labels).save
    yield "save: other library, with proof", partial(save, "other.txt" if case.is_xgboost else "other.json")
    for suffix in "treeio", "onnx", "sql", "c":
        yield f"save: .{suffix}", partial(save, f"model.{suffix}")
    depth, leaves = (case.workload.parameters.get(name) for name in ("max_depth", "num_leaves"))
    shape = {"max_depth": depth, "max_leaves": leaves or 2**depth, "learning_rate": 0.02, "rounds": case.rounds}
    yield "train", partial(treeio.train, *case.workload.table(), objective="binary", threads=1, **shape), case.train


def commands(case: Case) -> Iterator[tuple[str, *tuple[str, ...]]]:
    """Each command, and what a script that has opened the model in its library as `b` does instead."""
    case.text.write_csv("rows.csv")
    case.text[: case.n_explained].write_csv("few.csv")
    case.text.with_columns(y=case.model.predict(case.text) > 0.5).write_csv("train.csv")
    labels = dict.fromkeys(case.frame.select_dtypes("category"), "category")
    rows, few = (f"pandas.read_csv('{name}.csv', dtype={labels})" for name in ("rows", "few"))
    score, explain = f"b.predict({rows})", f"b.predict({few}, pred_contrib=True)"
    if case.is_xgboost:
        score, explain = f"b.inplace_predict({rows})", f"b.predict(lib.DMatrix({few}), pred_contribs=True)"
    yield "inspect MODEL", ""
    yield "dump MODEL", "print(b.get_dump())" if case.is_xgboost else "print(b.dump_model())"
    yield "importance MODEL", "b.get_score()" if case.is_xgboost else "b.feature_importance()"
    yield ("trace MODEL rows.csv",)
    yield ("plot MODEL -o tree.svg",)
    yield ("report MODEL -o report.html",)
    yield ("diff MODEL MODEL --data rows.csv",)
    yield "predict MODEL rows.csv -o out.csv", f"pandas.DataFrame({score}).to_csv('out.csv')"
    yield "explain MODEL few.csv -o out.csv", f"pandas.DataFrame({explain}).to_csv('out.csv')"
    yield ("convert MODEL out.treeio",)
    yield ("verify MODEL MODEL",)
    yield ("train train.csv --target y -o out.treeio",)


def measure(case: Case, wanted: Callable[[str], object]) -> Iterator[tuple[str, list[float]]]:
    """Each job's name, and the seconds of treeio and of its peers."""
    with threadpool_limits(1):
        for name, *contenders in calls(case):
            if wanted(name):
                yield name, [*timing.best_seconds(dict(enumerate(contenders)), turns=2).values()]
    opened = f"import pandas, {case.workload.library} as lib; b = lib.Booster(model_file={str(case.path)!r}); "
    for command, *scripts in commands(case):
        if wanted(name := f"`treeio {command.split()[0]}`"):
            ours = ["-m", "treeio", *(case.path if word == "MODEL" else word for word in command.split())]
            yield name, timing.process_seconds([ours, *(["-c", opened + script] for script in scripts)], turns=2)


def main() -> None:
    arguments = timing.parser(__doc__)
    arguments.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    chosen = arguments.parse_args()
    columns = [(size, library) for size in chosen.sizes for library in ("xgboost", "lightgbm")]
    cells: dict[str, dict[tuple[str, str], str]] = defaultdict(dict)
    for column in columns:
        (case := Case(*column)).check()
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for name, (ours, *peers) in measure(case, chosen.only.search):
                cells[name][column] = timing.duration(ours) + (f" ({timing.ratio(min(peers) / ours)})" if peers else "")
                print(*column, name, cells[name][column], file=sys.stderr)
    timing.print_table(
        "treeio's time, and its lead over the fastest peer",
        ["Job", *map(" ".join, columns)],
        [[name, *(row.get(column, "") for column in columns)] for name, row in cells.items()],
    )


if __name__ == "__main__":
    main()
