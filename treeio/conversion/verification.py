"""Prove that two models agree, or find a row on which they do not."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from treeio.conversion.comparison import Comparison
from treeio.conversion.native import NativeFile, check_natively, native_file
from treeio.conversion.outline import conflicts, notes
from treeio.conversion.result import Mismatch, Verification
from treeio.formats.reading import ModelSource, content, read
from treeio.layout import Ensemble
from treeio.layout.arrays import Floats
from treeio.tables.encoder import Encoder

__all__ = ["Verification", "verify"]

_WHOLE_ROWS, _WHOLE_CELLS = 8192, 1 << 23


def verify(
    first: Ensemble | ModelSource, second: Ensemble | ModelSource, data: Any = None, native: bool = False
) -> Verification:
    """Each model is compared as it predicts by default. With `native`, a file also runs in its own library."""
    sources = [side if isinstance(side, Ensemble | str | os.PathLike) else content(side) for side in (first, second)]
    one, other = (source if isinstance(source, Ensemble) else read(source) for source in sources)
    file = native_file([(one, sources[0]), (other, sources[1])]) if native else None
    one, other = one.up_to(), other.up_to()
    if reason := next(conflicts(one, other), None):
        return Verification("treeio", mismatch=Mismatch(reason))
    if isinstance(data, str | os.PathLike):
        from treeio.tables.reading import read_table

        data = read_table(data, one, other)
    return _compare(Comparison(one, other), data, file)


def _compare(comparison: Comparison, data: Any, file: NativeFile | None) -> Verification:
    mismatch = next(filter(None, map(comparison.check, comparison.suspect_rows())), None)
    if mismatch is None:
        mismatch = next(filter(None, map(comparison.check, comparison.sample_rows(_WHOLE_ROWS, _WHOLE_CELLS))), None)
    n_data = 0
    for rows, other_rows in () if mismatch else _encoded(comparison, data):
        mismatch, n_data = comparison.check(rows, other_rows, n_data), n_data + len(rows)
        if mismatch:
            break
    found = Verification(
        engine="treeio",
        rows=max(comparison.n_probes + n_data, comparison.scored),
        whole_rows=comparison.scored,
        largest_difference=comparison.largest_difference,
        mismatch=mismatch,
        notes=() if mismatch and mismatch.data_row is None else tuple(notes(*comparison.models, comparison.domain)),
    )
    if file is None or mismatch:
        return found
    comparison.scored, comparison.largest_difference = 0, 0.0
    engine, mismatch = check_natively(comparison, file, [pair[file.side] for pair in _encoded(comparison, data)])
    return replace(
        found,
        engine=engine,
        rows=max(found.rows, comparison.scored),
        whole_rows=comparison.scored,
        largest_difference=comparison.largest_difference,
        mismatch=mismatch,
    )


def _encoded(comparison: Comparison, data: Any) -> Iterator[tuple[Floats, Floats]]:
    """Blocks of the data, as each model reads it: by its own names, labels and rule for sparse entries."""
    if data is not None:
        first, second = (Encoder(model).encode(data) for model in comparison.models)
        yield from ((first.block(*span), second.block(*span)) for span in first.spans())
