"""Reproduce XGBoost's float32 numbers to the last bit."""

import ctypes
import os
from decimal import Decimal

import numpy as np

from treeio.layout.arrays import Floats

# NumPy's float32 logarithm can be one step away from the C library's, which XGBoost calls.
_C_LIBRARY = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
_FLOAT_TO_FLOAT = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)
log32 = np.vectorize(_FLOAT_TO_FLOAT(("logf", _C_LIBRARY)), otypes=[np.float32])


@np.errstate(over="ignore", invalid="ignore")
def as_float32(values: Floats) -> Floats:
    """Round float64 readings of decimal text as if the text had been read straight into float32."""
    rounded = values.astype(np.float32)
    # Rounding twice errs only if the first rounding landed exactly halfway between two float32.
    halfway = values.view(np.int64) & 0x1FFFFFFF == 0x10000000
    for index in np.flatnonzero(halfway & np.isfinite(rounded)):
        value = float(values[index])
        side = Decimal(repr(value)).compare(Decimal(value))
        rounded[index] = np.nextafter(value, float(side) * np.inf) if side else value
    return rounded
