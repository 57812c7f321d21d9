"""Compare treeio with XGBoost and LightGBM on random models: `python -m fuzz.agreement [--models 1000] [--first 0]`."""

import argparse
import re
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import treeio
from fuzz.training import pick, train_lightgbm, train_xgboost
from tests.conversion import oracles
from tests.synthetic import edge_rows
from treeio.layout import Link

Booster = xgboost.Booster | lightgbm.Booster

_FAIR_REFUSALS = r"has no objective|leaves are linear|would grow by|must know whose the labels"


def check(seed: int, folder: Path) -> Iterator[str]:
    """Train one model, and name each comparison as it passes. Even seeds are XGBoost's."""
    rng = np.random.default_rng(seed)
    try:
        booster, frame = train_lightgbm(rng) if seed % 2 else train_xgboost(rng)
    except lightgbm.basic.LightGBMError:  # Now and then it fails one of its own checks.
        yield "not trained"
        return
    booster.save_model(path := folder / f"source.{'txt' if seed % 2 else pick(rng, 'json', 'ubj')}")
    booster, model = oracles.open_in_library(path), treeio.load(path)
    rows = np.concatenate([_codes(frame)[:50], edge_rows(model.ensemble, 600, seed)]).clip(-3e38, 3e38)
    frame = oracles.reordered(frame)

    _compare_scores(model, booster, rows, frame)
    yield "scores and leaves"
    if _can_explain(model):
        _assert_close(_contributions(model, rows[::8]), oracles.contributions(booster, rows[::8]), model)
        yield "SHAP"
    for suffix in ("treeio", "json", "ubj", "txt", "onnx"):
        try:
            model.save(target := folder / f"converted.{suffix}")
        except treeio.ConversionError as error:
            if suffix in ("treeio", path.suffix[1:]) or not re.search(_FAIR_REFUSALS, str(error)):
                raise
            yield f"refused as {suffix}"
        else:
            _compare_file(model, target, rows, frame)
            yield f"converted to {suffix}"


def _codes(frame: pd.DataFrame) -> np.ndarray:
    categories = frame.select_dtypes("category")
    return frame.assign(**{name: frame[name].cat.codes.replace(-1, np.nan) for name in categories}).to_numpy(float)


def _compare_scores(model: treeio.Model, booster: Booster, rows: np.ndarray, frame: pd.DataFrame) -> None:
    for table in (rows, rows[:1], frame):
        margins, outputs, leaves = _answers(booster, table)
        assert_allclose(model.predict(table, margin=True), margins, rtol=0, atol=0, strict=True)
        assert_allclose(model.predict(table), outputs, rtol=4 * np.finfo(outputs.dtype).eps, strict=True)
        assert_array_equal(model.predict_leaves(table), leaves.reshape(len(table), -1))


def _answers(booster: Booster, table: np.ndarray | pd.DataFrame) -> list[np.ndarray]:
    if isinstance(booster, lightgbm.Booster):
        return [booster.predict(table, **option) for option in ({"raw_score": True}, {}, {"pred_leaf": True})]
    described = {"feature_types": booster.feature_types} if isinstance(table, np.ndarray) else {}
    matrix = xgboost.DMatrix(table, enable_categorical=True, **described)
    options = {"output_margin": True}, {}, {"pred_leaf": True}
    return [booster.predict(matrix, validate_features=False, **option) for option in options]


def _can_explain(model: treeio.Model) -> bool:
    """Neither library explains linear or vector leaves, and they have no common answer where a cover is zero."""
    trees = model.ensemble.trees
    return not trees.linear and trees.leaf_width == 1 and bool((trees.cover[trees.parent >= 0] > 0).all())


def _contributions(model: treeio.Model, rows: np.ndarray) -> np.ndarray:
    """As the libraries lay them out: for each output, the features and then the base value."""
    why, n_outputs = model.explain(rows), model.ensemble.n_outputs
    parts = why.values.reshape(len(rows), -1, n_outputs), why.base_values.reshape(len(rows), 1, n_outputs)
    return np.concatenate(parts, axis=1).transpose(0, 2, 1).reshape(len(rows), -1)


def _compare_file(model: treeio.Model, path: Path, rows: np.ndarray, frame: pd.DataFrame) -> None:
    if path.suffix == ".treeio":
        assert_array_equal(treeio.load(path).predict(frame), model.predict(frame), strict=True)
        return
    if path.suffix == ".onnx":
        if model.ensemble.trees.linear:  # The graph adds in another order, and huge terms would swamp the others.
            rows = rows.clip(-1e8, 1e8)
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        (found,) = session.run(None, {session.get_inputs()[0].name: rows})
        _assert_outputs(found, model, rows)
        return
    # Leave out what the formats read differently by nature.
    rows, coded = np.where(np.abs(rows) < 1e-30, 0, rows).astype(np.float32), list(model.ensemble.features.categorical)
    rows[:, coded] = np.trunc(rows[:, coded])
    frame = frame.assign(**{name: _plain(frame[name]) for name in frame.select_dtypes("number")})
    booster, copy = oracles.open_in_library(path), treeio.load(path)
    for table in (rows, rows[-1:], frame):
        _assert_outputs(_answers(booster, table)[1], model, table)
    if _can_explain(model) and _can_explain(copy):
        factor = model.ensemble.margin_factor / copy.ensemble.margin_factor
        _assert_close(oracles.contributions(booster, rows[::16]), _contributions(model, rows[::16]) * factor, model)


def _plain(column: pd.Series) -> pd.Series:
    return column.mask(column.abs() < 1e-30, 0).astype(np.float32)


def _assert_outputs(found: np.ndarray, model: treeio.Model, table: np.ndarray | pd.DataFrame) -> None:
    expected = model.predict(table)
    found = found.reshape(expected.shape)
    if model.ensemble.objective.link in (Link.ARGMAX, Link.STEP):  # A sum in another precision can break a tie.
        margins = np.c_[model.predict(table, margin=True), np.zeros(len(table))]
        clear = np.diff(np.sort(margins), axis=1).min(axis=1) > 1e-5
        found, expected = found[clear], expected[clear]
    if model.ensemble.objective.link is Link.SOFTPLUS:  # LightGBM's overflows past 709, and an export's does not.
        found = np.where(np.isinf(expected) & (found > 709), np.inf, found)
    _assert_close(found, expected, model)


def _assert_close(found: np.ndarray, expected: np.ndarray, model: treeio.Model) -> None:
    """To within the rounding of float32 sums of the model's leaves."""
    trees = model.ensemble.trees
    tolerance = 1e-5 * np.abs(trees.value[trees.is_leaf]).max(initial=1)
    assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments, passed, failed = parser.parse_args(), Counter[str](), []
    warnings.simplefilter("ignore")
    for seed in range(arguments.first, arguments.first + arguments.models):
        try:
            with TemporaryDirectory() as folder:
                passed.update(check(seed, Path(folder)))
        except Exception:
            failed.append(seed)
            print(f"Seed {seed}: {traceback.format_exc()}", flush=True)
    print(*(f"{count:6,} {what}" for what, count in sorted(passed.items())), f"Failed seeds: {failed}", sep="\n")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
