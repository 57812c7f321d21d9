"""The steps that turn a table's columns into what splits test: `x3` is feature 3's value, and `c3` its category."""

import math

import numpy as np

from treeio.formats.sql.dialects import Dialect
from treeio.layout import Conventions, Ensemble, Label

Step = dict[str, str]
"""The columns of one SELECT, by name."""


def input_steps(ensemble: Ensemble, dialect: Dialect, source: str) -> list[Step]:
    features, trees = ensemble.features, ensemble.trees
    read = {}
    for feature in ensemble.used_features.tolist():
        # Qualified, because SQLite takes a quoted name that it cannot find for a string.
        column, labels = f"{source}.{dialect.name(features.name(feature))}", features.labels.get(feature)
        read[f"x{feature}"] = _code(column, labels, dialect) if labels else dialect.as_number.format(column)
    steps = [read]
    if not math.isnan(ensemble.missing):
        low, high = map(dialect.number, _rounding_to(ensemble.missing, ensemble.conventions))
        steps.append({x: f"CASE WHEN {x} NOT BETWEEN {low} AND {high} THEN {x} END" for x in read})
    if categorical := np.unique(trees.feature[trees.is_categorical]).tolist():
        codes = {
            f"c{f}": f"x{f}" if f in features.labels else _category(f"x{f}", ensemble.conventions, dialect)
            for f in categorical
        }
        steps.append({x: x for x in read} | {name: f"CAST({code} AS INTEGER)" for name, code in codes.items()})
    return steps


def _code(column: str, labels: tuple[Label, ...], dialect: Dialect) -> str:
    """NULL for an unseen label."""
    number = dialect.as_number.format(column)
    if any(isinstance(label, str) for label in labels):
        value, keys = dialect.as_text.format(column), [dialect.text(str(label)) for label in labels]
    elif all(isinstance(label, bool) for label in labels):
        value, keys = f"CAST({column} AS INTEGER)", [f"{label:d}" for label in labels]
    elif labels == tuple(range(len(labels))):
        return f"CASE WHEN {number} BETWEEN 0 AND {len(labels) - 1} AND {number} = round({number}) THEN {number} END"
    elif all(isinstance(label, int) for label in labels) and max(abs(int(label)) for label in labels) >= 2**53:
        value, keys = dialect.as_text.format(column), [dialect.text(str(label)) for label in labels]
    else:
        value, keys = number, [dialect.number(float(label)) for label in labels]
    return f"CASE {value} {' '.join(f'WHEN {key} THEN {code}' for code, key in enumerate(keys))} END"


def _category(x: str, conventions: Conventions, dialect: Dialect) -> str:
    """The whole part of a value, and -1 if that is no category."""
    rounded = x
    if conventions.input_precision == "float32":  # Veltkamp's splitting rounds to 24 bits; SQLite has no float32.
        rounded = f"{x} * {2**29 + 1} - ({x} * {2**29 + 1} - {x})"
    if conventions.negative_fraction_is_category_zero:
        lowest = math.nextafter(_rounding_to(-1, conventions)[1], 0)
    else:
        lowest = _rounding_to(0, conventions)[0]
    invalid = f"{x} < {dialect.number(lowest)} OR {x} >= {dialect.number(_rounding_to(2**31, conventions)[0])}"
    return f"CASE WHEN {invalid} THEN -1 WHEN {x} < 0.5 THEN 0 ELSE floor({rounded}) END"


@np.errstate(over="ignore")
def _rounding_to(value: float, conventions: Conventions) -> tuple[float, float]:
    """The least and the greatest float64 that the model reads as this value."""
    if conventions.input_precision == "float64":
        return float(value), float(value)
    rounded = np.float32(value)
    neighbours = np.nextafter(rounded, np.array([-np.inf, np.inf], np.float32))
    ends = np.array([neighbours, [rounded] * 2], np.float64).clip(-(2.0**128), 2.0**128).mean(axis=0)
    ends = np.where(ends.astype(np.float32) == rounded, ends, np.nextafter(ends, float(rounded)))
    return min(float(ends[0]), float(rounded)), max(float(ends[1]), float(rounded))
