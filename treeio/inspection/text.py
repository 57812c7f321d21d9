"""Numbers as text, for reading or to be read back."""

import json
import math
import re
from functools import partial
from typing import Any

import numpy as np
import orjson

from treeio.layout.arrays import Floats
from treeio.wording import listing

NEAR_ZERO = 1e-19
"""Wider than any source's zero band, so a threshold within it only parts zero from its neighbours."""


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def rounded(value: float, digits: int = 6, style: str = "") -> str:
    """A number for reading, with "+" or "," as its style. NaN, a statistic that is not recorded, is a dash."""
    if math.isnan(value):
        return "-"
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:{style}.0f}"
    return f"{value + 0.0:{style}.{digits}g}"


def threshold_text(value: float) -> str:
    """A threshold for reading. It keeps the half between two whole numbers, and the edge of a zero band is 0."""
    if 1e5 <= abs(value) < 1e15:
        return f"{value:.1f}".removesuffix(".0")
    return "0" if abs(value) < NEAR_ZERO else rounded(value)


def vector(values: Floats | list[float], digits: int = 6, style: str = "") -> str:
    """One number for each output."""
    spell = partial(rounded, digits=digits, style=style)
    return spell(values[0]) if len(values) == 1 else f"[{listing(values, 6, spell)}]"


def percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{share:.1%}"


@np.errstate(over="ignore")
def exact(values: Floats, precision: str = "float64") -> list[str]:
    """The shortest decimals that read back as the same numbers, in float32 if that is asked for and holds them all."""
    values = np.ascontiguousarray(values, np.float64).ravel()
    stored = values.astype(precision)
    if not np.array_equal(stored, values, equal_nan=True):
        stored = values
    listed = _as_json(stored)[1:-1].decode()
    if (values == np.trunc(values)).any():
        listed = listed.replace(".0,", ",").removesuffix(".0")
    texts = listed.split(",")[: len(values)]
    # JSON has no infinity, and a rare float32 is missed by way of the float64 that most programs read first.
    # That takes a decimal within 2^-53 of a tie, which nine digits cannot be between these sizes.
    extreme = np.flatnonzero(~((np.abs(values) >= 1e-4) & (np.abs(values) < 1e15)))
    read_back = np.array(orjson.loads(_as_json(stored[extreme])), np.float64).astype(stored.dtype)
    for index in extreme[read_back != stored[extreme]]:
        texts[index] = repr(float(values[index]))
    return texts


def _as_json(values: Floats) -> bytes:
    return orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)  # Several times faster than `repr`.


def json_text(value: Any, indent: bool = False) -> str:
    """JSON in which every character that is not printable is escaped."""
    text = orjson.dumps(value, option=orjson.OPT_INDENT_2 if indent else None).decode()
    return re.sub(r"[^\n -~]+", lambda run: run[0] if run[0].isprintable() else json.dumps(run[0])[1:-1], text)
