"""Run a model file in its own library, in a child process, since a bad file can abort that library."""

import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from treeio.conversion.comparison import Comparison, beyond
from treeio.conversion.result import Mismatch
from treeio.errors import InputError
from treeio.formats import libraries
from treeio.formats.archive.container import is_archive
from treeio.formats.reading import ModelSource, content
from treeio.formats.writing import choose_format
from treeio.layout import Ensemble
from treeio.layout.arrays import Floats

# The libraries need tens of nanoseconds for each row and tree.
_ROWS_TIMES_TREES, _CELLS = 200_000_000, 1 << 25


class NativeFile(NamedTuple):
    side: int
    library: str
    data: bytes


def native_file(sides: list[tuple[Ensemble, Ensemble | ModelSource]]) -> NativeFile:
    """The second model's file if a library runs it, or else the first's. A model in memory is written out."""
    for side, (ensemble, source) in reversed(list(enumerate(sides))):
        if (library := ensemble.source.library) in libraries.RUNNERS:
            if find_spec(library) is None:
                raise InputError(f"A native check of this model needs {library}. Run: pip install {library}")
            if isinstance(source, Ensemble) or is_archive(data := content(source)):
                data = choose_format("", library).write(ensemble)
            return NativeFile(side, library, data)
    raise InputError("A native check needs an XGBoost or LightGBM model, and neither of these is one. Leave it out.")


def check_natively(comparison: Comparison, file: NativeFile, data: list[Floats]) -> tuple[str, Mismatch | None]:
    """The library's name and release, and the first row on which it and treeio read the file differently."""
    own, rival = comparison.margins[file.side], comparison.margins[1 - file.side]
    probes = np.concatenate([*comparison.sample_rows(_ROWS_TIMES_TREES // max(1, len(own.ensemble.trees)), _CELLS)])
    rows = np.concatenate([probes, *data])
    try:
        answers = _run(file, own.ensemble, rows)
    except subprocess.CalledProcessError as error:
        said = [line for line in error.stderr.splitlines() if "Error" in line or "Fatal" in line][-1:]
        ending = "aborted on" if error.returncode < 0 else "cannot run"
        return file.library, Mismatch(
            f"{file.library} {ending} the file. {ascii(said[0])[1:-1] if said else ''}".strip()
        )

    engine, size = f"{file.library} {answers['version']}", np.abs(own.size(rows))
    # Both add the same leaves, but some releases do so in another order.
    allowed = comparison.epsilon * (4 + len(own.ensemble.trees) ** 0.5) * size
    margins, expected = answers["margins"] * own.factor, own(rows)
    comparison.tally(margins, rival(rows))
    single = answers["single_rows"]
    outputs = own.scorer.predict(rows).reshape(len(rows), -1).astype(np.float64)
    checks = [
        ("margin", np.arange(len(rows)), margins, expected, allowed),
        ("margin, scored alone,", single, answers["single_margins"] * own.factor, expected[single], allowed[single]),
        ("output", np.arange(len(rows)), answers["outputs"], outputs, 1e-5 * (1 + np.abs(outputs)) + allowed.max()),
    ]
    for what, positions, found, wanted, tolerance in checks:
        if (wrong := beyond(found, wanted, tolerance)).any():
            at, output = map(int, np.unravel_index(wrong.argmax(), wrong.shape))
            reason = f"In {engine} this row's {what} is {found[at, output]:.9g}, not {wanted[at, output]:.9g}."
            row = int(positions[at])
            data_row = row - len(probes) if row >= len(probes) else None
            return engine, replace(comparison.at_row(reason, rows[row]), output=output, data_row=data_row)
    return engine, None


def _run(file: NativeFile, ensemble: Ensemble, rows: Floats) -> dict[str, np.ndarray]:
    with TemporaryDirectory(prefix="treeio-") as name:
        folder = Path(name)
        (folder / "model").write_bytes(file.data)
        np.savez(folder / "question.npz", rows=rows, rounds=ensemble.n_rounds, missing=ensemble.missing)
        # -P keeps the script's neighbours, two of which are named after the libraries, off the child's path.
        command = [sys.executable, "-P", libraries.__file__, file.library, name]
        subprocess.run(command, check=True, capture_output=True, text=True, errors="replace")
        with np.load(folder / "answer.npz") as answers:
            return dict(answers)
