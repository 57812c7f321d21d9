"""Prove that two models agree, or find a row on which they do not."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from treeio.conversion.comparison import Comparison
from treeio.conversion.native import native_file, verify_natively, verify_onnx
from treeio.conversion.notes import notes
from treeio.conversion.outline import conflicts
from treeio.conversion.result import Mismatch, Verification
from treeio.errors import InputError
from treeio.formats.libraries import is_onnx
from treeio.formats.reading import ModelSource, content, errors_naming, parse
from treeio.layout import Ensemble
from treeio.layout.arrays import Floats
from treeio.tables.encoder import Encoder

__all__ = ["Verification", "verify"]

# Scoring every probe with every tree would take time in the square of the model's size.
_WHOLE_ROWS, _WHOLE_CELLS = 8192, 1 << 23


@np.errstate(all="ignore")  # Probes and leaves may be infinite.
def verify(
    first: Ensemble | ModelSource,
    second: Ensemble | ModelSource,
    data: Any = None,
    native: bool = False,
    converted: bool = False,
) -> Verification:
    """Each model is compared as it predicts by default. With `native`, a file also runs in its own library.

    `converted` says that the second model was made from the first, which otherwise has to be told from their cuts.
    """
    opened = [_open(first), _open(second)]
    whole, files = [model for model, _ in opened if model], [file for _, file in opened]
    models = [model.up_to() for model in whole]
    if not models:
        raise InputError("Both files are ONNX, which treeio can run but not read. Give the model that they came from.")
    if len(models) == 1:
        graph = next(file for model, file in opened if file and not model)
        return verify_onnx(models[0], graph, [rows for (rows,) in _blocks(models, _table(models, data))])
    file = native_file(whole, files) if native else None
    if reason := next(conflicts(*models), None):
        return Verification("treeio", mismatch=Mismatch(reason))
    comparison, table = Comparison(models[0], models[1], converted), _table(models, data)
    result = _compare(comparison, _blocks(models, table))
    if file is None or not result:
        return result
    rerun = verify_natively(comparison, file, [rows[file.side] for rows in _blocks(models, table)])
    return replace(rerun, rows=max(result.rows, rerun.rows), notes=result.notes, float32_only=result.float32_only)


def _open(source: Ensemble | ModelSource) -> tuple[Ensemble | None, bytes | None]:
    """The model, unless it is an ONNX graph, and its file if it has one."""
    if isinstance(source, Ensemble):
        return source, None
    with errors_naming(source):
        data = content(source)
        return None if is_onnx(data) else parse(data), data


def _compare(comparison: Comparison, blocks: Iterator[list[Floats]]) -> Verification:
    probes = chain(comparison.suspect_rows(), comparison.sample_rows(_WHOLE_ROWS, _WHOLE_CELLS))
    mismatch, n_data = next(filter(None, map(comparison.check, probes)), None), 0
    # What the formats change by nature explains a difference on the data, but not one on a probe.
    remarks, float32_only = ([], False) if mismatch else notes(*comparison.models, comparison.domain)
    while mismatch is None and (block := next(blocks, None)):
        mismatch = comparison.check(block[0], block[1], n_data)
        n_data += len(block[0])
    rows = max(comparison.n_probes + n_data, comparison.scored)
    difference = comparison.largest_difference
    return Verification("treeio", rows, comparison.scored, difference, mismatch, tuple(remarks), float32_only)


def _table(models: list[Ensemble], data: Any) -> Any:
    if not isinstance(data, str | os.PathLike):
        return data
    from treeio.tables.reading import read_table

    return read_table(data, *models)


def _blocks(models: list[Ensemble], table: Any) -> Iterator[list[Floats]]:
    """Blocks of the table as each model reads it: by its own names, labels and rule for sparse entries."""
    if table is not None:
        encoded = [Encoder(model).encode(table) for model in models]
        yield from ([each.block(*span) for each in encoded] for span in encoded[0].spans())
