"""Score rows in a real library. `verify` runs this file as a script: `libraries.py LIBRARY FOLDER`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Predict = Callable[[Any, bool], Any]

_SINGLE_ROWS = 256


def _xgboost(path: Path, rounds: int, missing: float) -> Predict:
    import xgboost

    booster = xgboost.Booster(model_file=bytearray(path.read_bytes()))
    is_linear = '"name":"gblinear"' in booster.save_config()

    def predict(rows: Any, margin: bool) -> Any:
        if is_linear:
            return booster.predict(xgboost.DMatrix(rows, missing=missing), margin, validate_features=False)
        # Unlike a DMatrix, this takes infinities.
        return booster.inplace_predict(rows, (0, rounds), "margin" if margin else "value", missing, False)

    return predict


def _lightgbm(path: Path, rounds: int, missing: float) -> Predict:
    import lightgbm

    booster = lightgbm.Booster(model_file=str(path))
    return lambda rows, margin: booster.predict(np.where(rows == missing, np.nan, rows), 0, rounds, raw_score=margin)


RUNNERS = {"xgboost": _xgboost, "lightgbm": _lightgbm}


def _answer(library: str, folder: Path) -> None:
    question = np.load(folder / "question.npz")
    rows = question["rows"]
    predict = RUNNERS[library](folder / "model", int(question["rounds"]), float(question["missing"]))
    # XGBoost walks a single row by other code than a batch, and a badly numbered tree misleads only that.
    single = np.unique(np.linspace(0, len(rows) - 1, _SINGLE_ROWS).astype(int))
    np.savez(
        folder / "answer.npz",
        version=sys.modules[library].__version__,
        margins=np.reshape(predict(rows, True), (len(rows), -1)).astype(np.float64),
        outputs=np.reshape(predict(rows, False), (len(rows), -1)).astype(np.float64),
        single_rows=single,
        single_margins=np.array([np.ravel(predict(rows[[row]], True)) for row in single], np.float64),
    )


if __name__ == "__main__":
    _answer(sys.argv[1], Path(sys.argv[2]))
