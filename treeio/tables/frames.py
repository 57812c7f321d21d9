"""See pandas, polars and Arrow frames, dicts and records as a `Table`.

Each library is asked for its own category codes, which is many times faster than going through the labels.
None is imported here unless the caller's table shows that it is loaded already.
"""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from treeio.errors import InputError
from treeio.layout.arrays import Array, Floats, Ints
from treeio.tables.columns import Column, Factor, Table, column_of, unmasked

MANY_ROWS = 10_000
"""Each call to a frame library has a fixed cost. From about here, that matters less than the cost of each cell."""
_FEW_COLUMNS = 8


def is_a(value: object, library: str, *types: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in types))


def is_sparse(value: object) -> bool:
    return is_a(value, "scipy.sparse", "sparray", "spmatrix")


def view(table: Any) -> Table | Array:
    """A `Table`, or a matrix where the input is nothing but numbers by position."""
    if isinstance(table, Table):
        return table
    if is_a(table, "pandas", "DataFrame"):
        return _pandas_table(table)
    if is_a(table, "polars", "DataFrame"):
        return _polars_table(table)
    if is_a(table, "polars", "LazyFrame"):
        return view(table.collect())
    if is_a(table, "pyarrow", "Table", "RecordBatch"):
        return Table(tuple(table.column_names), table.shape, lambda i: _arrow_column(table.column(i)))
    if is_a(table, "pandas", "Series") and not is_a(table.index, "pandas", "RangeIndex"):
        return _dict_table(list(table.index), list(table))
    if isinstance(table, Mapping):
        return _dict_table(list(table), list(table.values()))
    if isinstance(table, list | tuple) and table and isinstance(table[0], Mapping):
        return _records_table(table)
    if names := getattr(getattr(table, "dtype", None), "names", None):
        return _dict_table(names, [table[name] for name in names])
    if hasattr(table, "columns") or hasattr(table, "column_names"):  # As an array it would lose its names.
        raise InputError(f"treeio cannot read a {type(table).__name__} of this kind. Convert it to pandas or polars.")
    return _positional(table)


def any_column(values: Any) -> Column:
    """A column from a series or array of any library, or from a list."""
    if is_a(values, "pandas", "Series", "Index", "Categorical"):
        return _pandas_column(sys.modules["pandas"].Series(values))
    if is_a(values, "polars", "Series"):
        return _polars_column(values)
    if is_a(values, "pyarrow", "Array", "ChunkedArray"):
        return _arrow_column(values)
    return column_of(values)


def _name(key: object) -> str:
    return " ".join(map(str, key)) if isinstance(key, tuple) else str(key)  # As XGBoost names a MultiIndex.


def _pandas_table(frame: Any) -> Table:
    def floats(positions: list[int]) -> Floats | None:
        is_whole = positions == list(range(len(keys)))
        if len(frame) > MANY_ROWS and not (is_whole and _is_one_array(frame)):
            return None
        dtypes = set(frame.dtypes.to_numpy()[positions])
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            return None
        chosen = frame if is_whole else frame.take(positions, axis=1)
        return np.asarray(chosen.to_numpy(np.result_type(np.float32, *dtypes)))

    @cache
    def plain_numbers() -> dict[int, Array]:
        """With few rows, pandas gives all the columns of one dtype as quickly as a few of them."""
        positions = defaultdict(list)
        for position, dtype in enumerate(frame.dtypes.tolist()):
            if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
                positions[dtype].append(position)
        shared = [each for each in positions.values() if len(each) > _FEW_COLUMNS]
        return {
            i: values for each in shared for i, values in zip(each, frame.take(each, axis=1).to_numpy().T, strict=True)
        }

    def column(position: int) -> Column:
        if len(frame) < MANY_ROWS / 10 and len(keys) > 2 * _FEW_COLUMNS and position in plain_numbers():
            return plain_numbers()[position]
        return _pandas_column(frame[keys[position]] if frame.columns.is_unique else frame.iloc[:, position])

    keys = frame.columns.tolist()
    return Table(tuple(map(_name, keys)), frame.shape, column, floats)


def _is_one_array(frame: Any) -> bool:
    """Whether `to_numpy` gives floats without a copy."""
    head = frame.iloc[:2]
    return head.to_numpy().dtype.kind == "f" and np.may_share_memory(head.to_numpy(), head.to_numpy())


def _pandas_column(series: Any) -> Column:
    dtype = series.dtype
    if is_a(dtype, "pandas", "CategoricalDtype"):
        return Factor(dtype.categories.tolist(), series.array.codes, declared=True, ordered=bool(dtype.ordered))
    if dtype.kind in "biuf" and isinstance(dtype, np.dtype):
        return np.asarray(series.values)
    if dtype.kind in "biuf":
        return np.asarray(series.to_numpy(np.float64, na_value=np.nan) if series.hasnans else series.to_numpy())
    index, values = series.factorize()
    return Factor(values.tolist(), index)


def _polars_table(frame: Any) -> Table:
    def floats(positions: list[int]) -> Floats | None:
        if len(frame) > MANY_ROWS:
            return None
        chosen = frame if positions == list(range(frame.width)) else frame[:, positions]
        return np.asarray(chosen.to_numpy()) if all(dtype.is_float() for dtype in set(chosen.dtypes)) else None

    return Table(tuple(frame.columns), frame.shape, lambda i: _polars_column(frame.to_series(i)), floats)


def _polars_column(series: Any) -> Column:
    import polars as pl

    dtype = series.dtype
    if dtype.is_decimal() or dtype in (pl.Null, pl.Int128) or (dtype == pl.Boolean and series.has_nulls()):
        series = series.cast(pl.Float64)
    if series.dtype.is_float() and len(series) > MANY_ROWS and series.has_nulls():
        series = series.fill_null(np.nan)  # Several times faster than what `to_numpy` does about nulls.
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return np.asarray(series.to_numpy())
    if dtype not in (pl.String, pl.Categorical, pl.Enum) or (dtype == pl.String and len(series) < MANY_ROWS / 10):
        return column_of(series.to_list())
    if dtype == pl.String or (dtype == pl.Categorical and (series.to_physical().max() or 0) > len(series) + MANY_ROWS):
        series = series.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    codes = series.to_physical()
    index = (codes.cast(pl.Int64).fill_null(-1) if codes.has_nulls() else codes).to_numpy()
    if dtype == pl.Enum:
        return Factor(dtype.categories.to_list(), index, declared=True)
    return replace(_sorted_labels(series, index.astype(np.intp, copy=False)), declared=dtype != pl.String)


def _sorted_labels(series: Any, codes: Ints) -> Factor:
    """A polars Categorical's own codes may be shared by the whole process, in the order in which it met the labels."""
    row_with = np.full(codes.max(initial=0) + 2, -1)
    row_with[codes] = np.arange(len(codes))
    held = np.flatnonzero(row_with[:-1] >= 0)
    labels = series.gather(row_with[held]).cast(str)
    order, place = labels.arg_sort(), np.full(len(row_with), -1, np.int32)
    place[held[order]] = np.arange(len(held))
    return Factor(labels[order].to_list(), place[codes])


def _arrow_column(array: Any) -> Column:
    import pyarrow as pa

    kind = array.type
    if pa.types.is_decimal(kind):
        array = array.cast(pa.string()).cast(pa.float64())  # The direct cast is not correctly rounded.
    elif pa.types.is_null(kind) or (pa.types.is_boolean(kind) and array.null_count):
        array = array.cast(pa.float32())
    if pa.types.is_floating(array.type) and array.null_count and kind != pa.float16():
        array = array.fill_null(np.nan)  # Quicker than in `to_numpy` here too.
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type) or pa.types.is_boolean(array.type):
        return np.asarray(array.to_numpy(zero_copy_only=False))
    if pa.types.is_nested(kind):
        return column_of(array.to_pylist())
    coded = array.dictionary_encode()
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    index = coded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    return Factor(coded.dictionary.to_pylist(), index, pa.types.is_dictionary(kind), coded.type.ordered)


def _dict_table(keys: Sequence[object], values: Sequence[Any]) -> Table:
    """One row, or a column for each key."""
    names = tuple(map(_name, keys))
    lengths = [_length(value) for value in values]
    if None in lengths:
        return Table(names, (1, len(names)), lambda i: column_of([values[i]] if lengths[i] != 1 else list(values[i])))
    for name, length in zip(names, lengths, strict=True):
        if length != lengths[0]:
            raise InputError(f"Column {name!r} has {length} values, but column {names[0]!r} has {lengths[0]}.")
    return Table(names, (len(values[0]) if values else 0, len(names)), lambda i: any_column(values[i]))


def _length(value: Any) -> int | None:
    is_column = hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)
    return len(value) if is_column and getattr(value, "ndim", None) != 0 else None


def _records_table(records: Sequence[Any]) -> Table:
    def column(position: int) -> Column:
        key = keys[position]
        try:
            return column_of([record[key] for record in records])
        except KeyError:
            row = next(row for row, record in enumerate(records) if key not in record)
            raise InputError(f"Row {row} has no {key!r}. Give None for a missing value.") from None

    if not all(issubclass(kind, Mapping) for kind in set(map(type, records))):
        row = next(row for row, record in enumerate(records) if not isinstance(record, Mapping))
        raise InputError(f"Row {row} is not a dict, as the first row is. Give every row in the same form.")
    keys = list(records[0])
    return Table(tuple(map(_name, keys)), (len(records), len(keys)), column)


def _positional(rows: Any) -> Table | Array:
    try:
        array = np.asanyarray(rows)
    except ValueError as error:
        raise InputError("The rows differ in length. Give each row one value for each feature.") from error
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufOUT":
        found = f"{array.ndim} dimensions of {array.dtype}" if array.ndim else f"a {type(rows).__name__}"
        raise InputError(f"Expected a table (an array, a frame, a sparse matrix, a dict or a list), but got {found}.")
    if array.dtype.kind in "biuf":
        return np.atleast_2d(unmasked(array))
    cells = np.atleast_2d(np.array(rows, object))  # Read again, so that numbers beside text stay numbers.
    if all(issubclass(kind, int | float | np.number | None) for kind in set(map(type, cells.flat))):
        return cells.astype(np.float64)
    return Table(None, (len(cells), cells.shape[1]), lambda i: column_of(cells[:, i].tolist()))
