"""The other ways to score a model. Each gets the input that it is fastest with, made before the clock starts."""

import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import catboost.utils
import daal4py
import lightgbm
import lignum
import numpy as np
import onnxmltools
import onnxruntime
import treelite
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.ensemble import RandomForestRegressor

from benchmarks.workloads import CACHE

Batches = list[np.ndarray]
Bind = Callable[[Batches, int], Callable[[], Batches]]
"""Given batches of rows and a number of threads, the call to time."""

onnxruntime.set_default_logger_severity(3)


@dataclass(frozen=True)
class Subject:
    """A live model, and its file if its library writes one that others read."""

    name: str
    native: object
    path: Path | None
    n_features: int
    is_classifier: bool


def each(score: Callable[[np.ndarray], np.ndarray], batches: Batches) -> Callable[[], Batches]:
    return lambda: [score(batch) for batch in batches]


def own_library(subject: Subject) -> Bind:
    native = subject.native

    def bind(batches: Batches, threads: int) -> Callable[[], Batches]:
        match native:
            case xgboost.Booster():
                native.set_param("nthread", threads)
                return each(native.inplace_predict, batches)
            case lightgbm.Booster():
                return each(partial(native.predict, num_threads=threads), batches)
            case catboost.CatBoost():
                return each(partial(native.predict, thread_count=threads), [*map(np.asfortranarray, batches)])
        return each(native.set_params(n_jobs=threads).predict, batches)

    return bind


def one_dal(subject: Subject) -> Bind:
    native = subject.native
    model = daal4py.mb.convert_model(_treelite(subject) if isinstance(native, RandomForestRegressor) else native)

    def bind(batches: Batches, threads: int) -> Callable[[], Batches]:
        daal4py.daalinit(threads)
        return each(model.predict_proba if subject.is_classifier else model.predict, batches)

    return bind


def lignum_interpreted(subject: Subject, compiled: bool = False) -> Bind:
    model = lignum.load(str(subject.path))
    if compiled:
        model.compile(work_dir=str(CACHE / "lignum"))
        model.compiled_min_rows = 1

    def bind(batches: Batches, threads: int) -> Callable[[], Batches]:
        return each(lambda rows: model.predict(rows, n_jobs=threads), [rows.astype(np.float64) for rows in batches])

    return bind


def onnx_runtime(subject: Subject) -> Bind:
    path, inputs = CACHE / f"{subject.name}.onnx", [("X", FloatTensorType([None, subject.n_features]))]
    if not path.exists():
        if isinstance(subject.native, lightgbm.Booster):
            graph = onnxmltools.convert_lightgbm(subject.native, initial_types=inputs, zipmap=False)
        elif isinstance(subject.native, catboost.CatBoost):
            graph = catboost.utils.convert_to_onnx_object(subject.native)
        else:
            unnamed = subject.native.copy()
            unnamed.feature_names = None
            graph = onnxmltools.convert_xgboost(unnamed, initial_types=inputs)
        path.write_bytes(graph.SerializeToString())

    def bind(batches: Batches, threads: int) -> Callable[[], Batches]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(path, options)
        name = session.get_inputs()[0].name
        return each(lambda rows: session.run(None, {name: rows})[-1], batches)

    return bind


def treelite_gtil(subject: Subject) -> Bind:
    model = _treelite(subject)
    return lambda batches, threads: each(partial(treelite.gtil.predict, model, nthread=threads), batches)


def _treelite(subject: Subject) -> treelite.Model:
    match subject.native:
        case xgboost.Booster():
            return treelite.frontend.from_xgboost(subject.native)
        case lightgbm.Booster():
            return treelite.frontend.from_lightgbm(subject.native)
    return treelite.sklearn.import_model(subject.native)


PEERS: dict[str, Callable[[Subject], Bind]] = {
    "own library": own_library,
    "oneDAL": one_dal,
    "lignum": lignum_interpreted,
    "lignum compiled": partial(lignum_interpreted, compiled=True),
    "onnxruntime": onnx_runtime,
    "Treelite": treelite_gtil,
}


def willing_peers(subject: Subject) -> Iterator[tuple[str, Bind]]:
    """The peers that take this model."""
    for name, prepare in PEERS.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                bind = prepare(subject)
            yield name, bind
        except Exception as error:  # Each refuses in its own way.
            print(f"{name} cannot take {subject.name}: {error!r:.120}", file=sys.stderr)
