"""What is done with a damaged file that loads. Each use must succeed or raise a `TreeioError`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import treeio

_VALUES = [0, 1, 2, 3, 7, 40, -1, 0.5, -0.5, 2**31, 1e300, np.inf, -np.inf, np.nan]
_CELLS = 1 << 18
_WIDE = 1000


def is_wide(model: treeio.Model) -> bool:
    """Such a model takes seconds to write out, however small its file, so it is only scored."""
    return max(model.ensemble.features.count, model.ensemble.n_outputs) > _WIDE


def rows_for(model: treeio.Model, count: int) -> np.ndarray:
    """Fewer rows for a model that claims to be wide, as the input and the result are the caller's to bound."""
    width = model.ensemble.features.count
    count = max(1, min(count, _CELLS // (width * model.ensemble.n_outputs)))
    return np.resize(np.random.default_rng(0).choice(_VALUES, 1009), (count, width))


def score(model: treeio.Model) -> None:
    for count in (1, 600):  # The walker, and the bit-sliced kernels.
        rows = rows_for(model, count)
        assert len(model.predict(rows, threads=1)) == len(rows)
    model.predict_leaves(rows[:3], threads=1)


def score_labels(model: treeio.Model) -> None:
    features = model.ensemble.features
    columns = {features.name(f): [(features.labels.get(f) or [0])[-1], None] for f in range(features.count)}
    model.predict(columns, threads=1)


def explain(model: treeio.Model) -> None:
    width, rows = model.ensemble.features.count, rows_for(model, 3)
    if width * model.ensemble.n_outputs <= _CELLS:
        model.explain(rows, threads=1)
        model.explain(rows, background=rows, threads=1)
    if width**2 * model.ensemble.n_outputs <= _CELLS:
        model.interactions(rows, threads=1)


def inspect(model: treeio.Model) -> None:
    str(model.summary())
    str(model.importance())
    model.dump()
    model.nodes()
    str(model.trace(rows_for(model, 1)))


def convert(model: treeio.Model, suffix: str) -> None:
    with TemporaryDirectory() as folder:
        model.save(Path(folder, f"model.{suffix}"))


USES: dict[str, Callable[[treeio.Model], None]] = {
    "score": score,
    "labels": score_labels,
    "explain": explain,
    "inspect": inspect,
    **{suffix: partial(convert, suffix=suffix) for suffix in ("treeio", "json", "ubj", "txt", "onnx", "sql", "c")},
}
