"""Explain a file batch by batch, in memory that does not grow with it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from treeio.explanation.explainer import Explainer
from treeio.explanation.groups import Groups
from treeio.layout import Ensemble
from treeio.layout.routing import mark_missing
from treeio.tables.encoder import Encoder
from treeio.tables.reading import Batch
from treeio.tables.unseen import Unseen
from treeio.tables.writing import without_formulas

_CELLS_AT_ONCE = 1 << 21


def explain_batches(
    ensemble: Ensemble,
    batches: Iterable[Batch],
    *,
    top: int | None = None,
    groups: Groups | None = None,
    background: pl.DataFrame | None = None,
    threads: int | None = None,
    missing: float | None = None,
    unseen: Unseen = "warn",
    for_spreadsheet: bool = False,
) -> Iterator[pl.DataFrame]:
    """The kept columns, and beside them the `top` reasons or else every contribution."""
    explainer, missing = Explainer(ensemble), ensemble.missing_value(missing)
    typical = None if background is None else explainer.read_background(background, missing, unseen)
    step, done = max(1, _CELLS_AT_ONCE // (ensemble.features.count * ensemble.n_outputs)), 0
    for batch in batches:
        matrix = batch.rows if isinstance(batch.rows, np.ndarray) else Encoder(ensemble).matrix(batch.rows)
        for first in range(0, max(1, len(matrix)), step):
            rows = mark_missing(ensemble, matrix[first : first + step], missing)
            why = explainer.explain_matrix(rows, typical, threads, batch.labels)
            frame, kept = (
                why.to_frame(groups) if top is None else why.reasons(top, groups),
                batch.kept.slice(first, step),
            )
            if ensemble.n_outputs > 1:
                kept = kept[frame["row"]] if kept.width else kept
                frame = frame.with_columns(pl.col("row") + done)
            yield replace(batch, kept=kept).beside((without_formulas(frame) if for_spreadsheet else frame).to_dict())
            done += len(rows)
