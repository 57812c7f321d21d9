"""Run a model file in its own library, in a child process, since a bad file can abort that library."""

import math
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from treeio.conversion.comparison import Comparison, Margins, at_row, beyond, distance
from treeio.conversion.probes import probe_rows
from treeio.conversion.result import Mismatch, Verification
from treeio.errors import InputError
from treeio.formats import libraries
from treeio.formats.archive.container import is_archive
from treeio.formats.writing import choose_format
from treeio.layout import Ensemble, Link
from treeio.layout.arrays import Array, Floats, Ints

# The libraries need tens of nanoseconds for each row and tree.
_ROWS_TIMES_TREES, _CELLS = 200_000_000, 1 << 25


class NativeFile(NamedTuple):
    side: int
    """Which of the two models it is."""
    library: str
    data: bytes


class _Check(NamedTuple):
    what: str
    rows: Ints
    found: Floats
    wanted: Floats
    allowed: Floats


class _CannotRunError(Exception):
    pass


def native_file(models: list[Ensemble], files: list[bytes | None]) -> NativeFile:
    """The second model's file if a library runs it, or else the first's. A model in memory is written out."""
    for side in (1, 0):
        library, data = models[side].source.library, files[side]
        if library in libraries.RUNNERS:
            if data is None or is_archive(data):
                data = choose_format("", library).write(models[side])
            return NativeFile(side, library, data)
    raise InputError("A native check needs an XGBoost, LightGBM or ONNX file, and neither model is one. Leave it out.")


def verify_natively(comparison: Comparison, file: NativeFile, data: list[Floats]) -> Verification:
    """The models agree as treeio reads them. This checks that the library reads the file the same way."""
    own, rival = comparison.margins[file.side], comparison.margins[1 - file.side]
    probes = np.concatenate([*comparison.sample_rows(_row_limit(own.ensemble), _CELLS)])
    rows = np.concatenate([probes, *data])
    try:
        answers = _run(file, own.ensemble, rows)
    except _CannotRunError as error:
        return Verification(file.library, mismatch=Mismatch(str(error)))
    margins, expected, allowed = answers["margins"] * own.factor, own(rows), _rounding(own, rows)
    alone = answers["single_rows"]
    checks = [
        _Check("margin", np.arange(len(rows)), margins, expected, allowed),
        _Check("margin, scored alone,", alone, answers["single_margins"] * own.factor, expected[alone], allowed[alone]),
        _output_check(own, rows, answers["outputs"]),
    ]
    return _result(answers, own.ensemble, rows, len(probes), checks, distance(margins, rival(rows)))


def verify_onnx(ensemble: Ensemble, graph: bytes, data: list[Floats]) -> Verification:
    """treeio does not read ONNX, so the probes come from the model alone, and only outputs can be compared."""
    limit = max(2, min(_row_limit(ensemble), _CELLS // ensemble.features.count)) // 2
    probes = np.concatenate([probe_rows(ensemble, dtype, limit) for dtype in (np.float64, np.float32)])
    rows = np.concatenate([probes, *data])
    try:
        answers = _run(NativeFile(1, "onnxruntime", graph), ensemble, rows)
    except _CannotRunError as error:
        return Verification("onnxruntime", mismatch=Mismatch(str(error)))
    rows = rows.astype(str(answers["dtype"]))
    check = _output_check(Margins(ensemble), rows, answers["outputs"])
    if check.found.shape != check.wanted.shape:
        reason = f"The graph has {check.found.shape[1]} outputs and the model {check.wanted.shape[1]}."
        return Verification(str(answers["engine"]), mismatch=Mismatch(reason))
    result = _result(answers, ensemble, rows, len(probes), [check], distance(check.found, check.wanted))
    if rows.dtype.itemsize < np.dtype(ensemble.conventions.input_precision).itemsize:
        note = "The graph takes float32, so it is compared on rows rounded to float32."
        return replace(result, notes=(note,), float32_only=True)
    return result


def _row_limit(ensemble: Ensemble) -> int:
    return _ROWS_TIMES_TREES // max(1, len(ensemble.trees))


def _rounding(model: Margins, rows: Floats) -> Floats:
    """How far two sums of the same leaves can lie apart. Some releases add them in another order."""
    epsilon = float(np.finfo(model.ensemble.conventions.sum_precision).eps)
    return np.abs(model.size(rows)) * (epsilon * (4 + math.sqrt(len(model.ensemble.trees))))


def _output_check(model: Margins, rows: Floats, found: Floats) -> _Check:
    outputs = model.scorer.predict(rows).reshape(len(rows), -1)
    # No link is steeper than this, and each library rounds its exponentials in its own way.
    slope = 1 + 2 * np.abs(outputs) * (model.ensemble.objective.link is not Link.IDENTITY)
    allowed = slope * (_rounding(model, rows).max(axis=1, keepdims=True) + 8 * np.finfo(outputs.dtype).eps)
    return _Check("output", np.arange(len(rows)), found, outputs.astype(np.float64), allowed)


def _result(
    answers: dict[str, Array], ensemble: Ensemble, rows: Floats, n_probes: int, checks: list[_Check], gaps: Floats
) -> Verification:
    result = Verification(str(answers["engine"]), len(rows), len(rows), float(gaps.max()))
    for what, positions, found, wanted, allowed in checks:
        if (wrong := beyond(found, wanted, allowed)).any():
            at, output = map(int, np.unravel_index(wrong.argmax(), wrong.shape))
            reason = f"In {result.engine} this row's {what} is {found[at, output]:.9g}, not {wanted[at, output]:.9g}."
            row = int(positions[at])
            data_row = row - n_probes if row >= n_probes else None
            mismatch = replace(at_row(reason, ensemble, rows[row]), output=output, data_row=data_row)
            return replace(result, mismatch=mismatch)
    return result


def _run(file: NativeFile, ensemble: Ensemble, rows: Floats) -> dict[str, Array]:
    if find_spec(file.library) is None:
        raise InputError(f"Running this file needs {file.library}. Run: pip install {file.library}")
    with TemporaryDirectory(prefix="treeio-") as name:
        folder = Path(name)
        (folder / "model").write_bytes(file.data)
        np.savez(folder / "question.npz", rows=rows, rounds=ensemble.n_rounds, missing=ensemble.missing)
        # -P keeps the script's neighbours, which are named after the libraries, off the child's path.
        command = [sys.executable, "-P", libraries.__file__, file.library, name]
        child = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if child.returncode == libraries.UNSUPPORTED:
            raise InputError(child.stdout.strip())
        if child.returncode:
            said = "".join([line for line in child.stderr.splitlines() if "Error" in line or "Fatal" in line][-1:])
            ending = "aborted on" if child.returncode < 0 else "cannot run"
            raise _CannotRunError(f"{file.library} {ending} the file. {ascii(said[:300])[1:-1]}".strip())
        with np.load(folder / "answer.npz") as answers:
            return dict(answers)
