"""What the content of one cell means, wherever it came from."""

import math
from decimal import Decimal
from numbers import Real

import numpy as np

MISSING_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n")
NUMBER_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(MISSING_WORDS, math.nan)
"""The words that a column of numbers may hold, in lower case."""


def plain(text: str) -> str:
    """Text without what people vary by accident: letter case and outer spaces."""
    return text.strip().casefold()


def as_number(value: object) -> float | None:
    """The number that a cell holds, NaN if it is missing, and `None` if it holds something else."""
    if value is None:
        return math.nan
    if isinstance(value, str):
        if (word := plain(value)) in NUMBER_WORDS:
            return NUMBER_WORDS[word]
        if "_" in word:  # Python would read 1_2 as twelve.
            return None
    elif not isinstance(value, Real | Decimal | np.bool_) or isinstance(value, np.timedelta64):
        return math.nan if type(value).__name__ in ("NAType", "NaTType") else None
    try:
        return float(value)
    except (ValueError, OverflowError):
        return None


def is_missing(value: object) -> bool:
    number = as_number(value)
    return number is not None and math.isnan(number)
