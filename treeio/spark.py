"""Score a Spark DataFrame. Needs the extra `spark`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from treeio.errors import InputError
from treeio.extras import needs_extra
from treeio.layout import Rounds
from treeio.model import Model
from treeio.tables.encoder import Encoder
from treeio.tables.names import feature_positions, find_columns
from treeio.tables.results import prediction_columns
from treeio.tables.unseen import Tally, Unseen, check_unseen

with needs_extra("spark"):
    import pyarrow as pa
    from pyspark import TaskContext
    from pyspark.sql import DataFrame
    from pyspark.sql.pandas.types import from_arrow_schema
    from pyspark.sql.types import StructType


def predict(
    model: Model,
    frame: DataFrame,
    margin: bool = False,
    rounds: Rounds = None,
    *,
    keep: Sequence[str] | None = None,
    missing: float | None = None,
    unseen: Unseen = "warn",
) -> DataFrame:
    """The frame with the result columns of `treeio predict` added. With `keep`, only those columns come before them.

    Columns are checked now, and rows are scored when Spark computes the result.
    """
    check_unseen(unseen)
    model, names = Model(model.ensemble.up_to(rounds)), frame.columns
    kept = list(range(len(names))) if keep is None else find_columns([keep] if isinstance(keep, str) else keep, names)
    features = feature_positions(model.ensemble.features, names, set() if keep is None else set(kept))
    results = _results(model, np.empty((0, len(features))), margin, missing, 1)
    if clash := {names[position].casefold() for position in kept} & {name.casefold() for name in results.schema.names}:
        raise InputError(f"The frame has a column {min(clash)!r} already. Rename it, or leave it out with `keep`.")
    schema = StructType([*(frame.schema[position] for position in kept), *from_arrow_schema(results.schema)])
    feature_names, sent = [names[position] for position in features], sorted({*kept, *features})
    kept, features = ([sent.index(position) for position in positions] for positions in (kept, features))
    shipped = frame.sparkSession.sparkContext.broadcast(model)

    def score(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        local, task = shipped.value, TaskContext.get()
        encoder, tally = Encoder(local.ensemble), Tally(unseen)
        for batch in batches:
            table = batch.select(features).rename_columns(feature_names)
            rows = encoder.encode(table, tally, missing).whole() if encoder.arrays_hold_codes else table
            scores = _results(local, rows, margin, missing, task.cpus() if task else 1)
            yield pa.record_batch([*batch.select(kept).columns, *scores.columns], schema.names)
        tally.warn()

    # Spark would take a name with a dot for a field of a struct.
    return frame.toDF(*map(str, range(len(names)))).select(*map(str, sent)).mapInArrow(score, schema)


def _results(model: Model, rows: Any, margin: bool, missing: float | None, threads: int) -> pa.RecordBatch:
    scores = model.predict(rows, margin, "all", threads, missing=missing)
    return pa.record_batch(prediction_columns(model.ensemble, scores, margin))
