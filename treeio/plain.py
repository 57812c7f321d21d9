"""What every result's `to_dict` is made of."""

import json
import math
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """The value in the types of strict JSON. NaN becomes `None`, and the infinities "Infinity" and "-Infinity"."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else json.dumps(value)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value
