"""A table's cells as the model reads them, and as people do."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from treeio.layout import Features
from treeio.layout.arrays import Floats, Ints, offsets
from treeio.tables.pairing import Labels

if TYPE_CHECKING:
    import polars as pl


def with_table_labels(features: Features, labels: Labels) -> Features:
    """The features with the label lists that only a table could pair with them."""
    return replace(features, labels=features.labels | labels, unpaired_labels=()) if labels else features


def spell(features: Features, feature: Ints, values: Floats) -> pl.Series:
    """Each value as text: the label where its feature has one for it, and null where it is missing."""
    import polars as pl

    text = pl.Series(values, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
    if hashed := list(features.label_hashes.keys() - features.labels.keys()):  # Their codes would tell people nothing.
        text.scatter(np.flatnonzero(np.isin(feature, hashed) & ~np.isnan(values)), "(label not stored)")
    labelled = [f for f in np.flatnonzero(np.bincount(feature)).tolist() if f in features.labels]
    if not labelled:
        return text
    counts = np.zeros(features.count, np.int64)
    counts[labelled] = [len(features.labels[f]) for f in labelled]
    labels = pl.Series([str(label) for f in labelled for label in features.labels[f]], dtype=pl.String)
    known = (values >= 0) & (values < counts[feature]) & (values == np.trunc(values))
    position = np.where(known, offsets(counts)[feature] + values, len(labels) + np.arange(len(values)))
    return pl.concat([labels, text]).gather(position.astype(np.int64))
