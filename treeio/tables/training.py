"""Work out a new model's features and target from its training table."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from treeio.errors import InputError
from treeio.layout import Features, Label
from treeio.layout.arrays import Array
from treeio.tables.cells import as_number, is_missing
from treeio.tables.columns import Column, Factor, Table, factorize, take_column
from treeio.tables.frames import any_column, is_a, is_sparse, view
from treeio.tables.labels import find_feature
from treeio.tables.names import find_columns


def features_of(table: Any, categorical: Iterable[str | int] = ()) -> Features:
    """Text, unordered categories and the columns named in `categorical` are categorical.

    A frame's categories get labels. An array's are codes already.
    """
    seen = table if is_sparse(table) else view(table)
    if seen.shape[1] == 0:
        raise InputError("The table has no columns to train on.")
    features = Features(seen.shape[1], _real_names(seen.names) if isinstance(seen, Table) else None)
    chosen = {find_feature(features, key) for key in categorical}
    if not isinstance(seen, Table) or (not chosen and seen.floats(list(range(features.count))) is not None):
        return replace(features, categorical=frozenset(chosen))
    labels = {}
    for feature in range(features.count):
        column = take_column(seen, feature)
        if feature in chosen or _holds_labels(column):
            labels[feature] = _labels(features.name(feature), factorize(column))
            if not (isinstance(column, Factor) and column.ordered):
                chosen.add(feature)
    return replace(features, categorical=frozenset(chosen), labels=labels)


def split_target(table: Any, target: str) -> tuple[Table, Array]:
    """The table without the target's column, and that column's values."""
    seen = None if is_sparse(table) else view(table)
    if not isinstance(seen, Table) or seen.names is None:
        raise InputError(f"The table has no column names to find {target!r} among. Pass the target's values.")
    [at] = find_columns([target], seen.names)
    rest = seen.select([position for position in range(len(seen.names)) if position != at])
    return rest, _values(take_column(seen, at))


def target_values(target: Any) -> Array:
    """Numbers with NaN for missing, or objects with `None`, from a series or array of any library."""
    is_series = is_a(target, "pyarrow", "Array", "ChunkedArray") or np.ndim(target) == 1
    return _values(any_column(target)) if is_series else np.asarray(target)


def _values(column: Column) -> Array:
    if not isinstance(column, Factor):
        return column
    if column.values and all(isinstance(value, int | float) for value in column.values):
        return np.array([*column.values, *([np.nan] if (column.index < 0).any() else [])])[column.index]
    return np.array([*(None if _is_null(value) else value for value in column.values), None], object)[column.index]


def _real_names(names: tuple[str, ...] | None) -> tuple[str, ...] | None:
    if names is None or names == tuple(map(str, range(len(names)))):
        return None
    if len(set(names)) < len(names):
        raise InputError(f"The table has more than one column {Counter(names).most_common(1)[0][0]!r}. Rename one.")
    return names


def _is_null(value: object) -> bool:
    return not isinstance(value, str) and is_missing(value)


def _holds_labels(column: Column) -> bool:
    if not isinstance(column, Factor):
        return False
    return column.declared or any(isinstance(value, str) or as_number(value) is None for value in column.values)


def _labels(name: str, column: Factor) -> tuple[Label, ...]:
    labels = [value for value in (column.values if column.declared else column.present()) if not _is_null(value)]
    if column.declared:  # Intervals and dates are kept as their text, which is how they are looked up.
        return tuple(label if isinstance(label, Label) else str(label) for label in labels)
    if odd := [label for label in labels if not isinstance(label, Label)]:
        raise InputError(f"Column {name!r} holds {type(odd[0]).__name__} values. Make it numbers or text, or drop it.")
    return tuple(sorted(labels, key=lambda label: (isinstance(label, str), label)))
