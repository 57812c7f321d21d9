"""Score rows in a real library. `verify` runs this file as a script: `libraries.py LIBRARY FOLDER`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Answers = dict[str, Any]

UNSUPPORTED = 3
"""The exit status for a file that may be sound, but that this script cannot feed."""

_SINGLE_ROWS = 256


def is_onnx(data: bytes) -> bool:
    """ONNX has no signature, but its first field is a version number, which no other model file starts with."""
    return data.startswith(b"\x08")


def _xgboost(path: Path, rows: Any, rounds: int, missing: float) -> Answers:
    import xgboost

    booster = xgboost.Booster(model_file=bytearray(path.read_bytes()))
    is_linear = '"name":"gblinear"' in booster.save_config()

    def predict(rows: Any, margin: bool) -> Any:
        if is_linear:
            matrix = xgboost.DMatrix(rows, missing=missing)
            return booster.predict(matrix, output_margin=margin, validate_features=False)
        kind = "margin" if margin else "value"  # Unlike a DMatrix, the call below takes infinities.
        return booster.inplace_predict(
            rows, iteration_range=(0, rounds), predict_type=kind, missing=missing, validate_features=False
        )

    return _scores(predict, rows)


def _lightgbm(path: Path, rows: Any, rounds: int, missing: float) -> Answers:
    import lightgbm

    booster = lightgbm.Booster(model_file=str(path))
    rows = np.where(rows == missing, np.nan, rows)
    return _scores(lambda rows, margin: booster.predict(rows, num_iteration=rounds, raw_score=margin), rows)


def _onnxruntime(path: Path, rows: Any, *_: float) -> Answers:
    import onnxruntime

    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    matrix, *others = session.get_inputs()
    if others or len(matrix.shape) != 2 or len(session.get_outputs()) != 1:
        print("treeio can verify an ONNX graph only if it takes one matrix and has one output. Export it that way.")
        sys.exit(UNSUPPORTED)
    dtype = "float32" if matrix.type == "tensor(float)" else "float64"
    with np.errstate(over="ignore"):
        (outputs,) = session.run(None, {matrix.name: rows.astype(dtype)})
    return {"outputs": _table(outputs, len(rows)), "dtype": dtype}


def _scores(predict: Callable[[Any, bool], Any], rows: Any) -> Answers:
    # XGBoost walks a single row by other code than a batch, and a badly numbered tree can mislead only that.
    single = np.unique(np.linspace(0, len(rows) - 1, _SINGLE_ROWS).astype(int))
    return {
        "margins": _table(predict(rows, True), len(rows)),
        "outputs": _table(predict(rows, False), len(rows)),
        "single_rows": single,
        "single_margins": _table([predict(rows[[row]], True) for row in single], len(single)),
    }


def _table(scores: Any, n_rows: int) -> Any:
    return np.array(scores, np.float64).reshape(n_rows, -1)


RUNNERS: dict[str, Callable[[Path, Any, int, float], Answers]] = {
    "xgboost": _xgboost,
    "lightgbm": _lightgbm,
    "onnxruntime": _onnxruntime,
}


def _answer(library: str, folder: Path) -> None:
    question = np.load(folder / "question.npz")
    answers = RUNNERS[library](folder / "model", question["rows"], int(question["rounds"]), float(question["missing"]))
    np.savez(folder / "answer.npz", engine=f"{library} {sys.modules[library].__version__}", **answers)


if __name__ == "__main__":
    _answer(sys.argv[1], Path(sys.argv[2]))
