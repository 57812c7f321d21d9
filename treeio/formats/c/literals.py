"""Numbers, arrays and text as C source."""

import re
from collections.abc import Sequence

import numpy as np
import orjson

from treeio.errors import ConversionError
from treeio.layout.arrays import Array

TYPES = {"float32": "float", "float64": "double"}

_SPECIAL = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}
_PER_LINE = 16
# A question mark could start a trigraph.
_OCTAL = {byte: f"\\{byte:03o}" for byte in range(256) if not 32 <= byte < 127 or chr(byte) in '"\\?'}


def number(value: float) -> str:
    """In hexadecimal, which every compiler reads exactly."""
    text = float(value).hex()
    return _SPECIAL.get(text) or text.replace("0000000p", "p")


def array(name: str, values: Array) -> str:
    """A static array of the narrowest type that holds the values. C has no empty arrays, so those get a zero."""
    values = values.ravel() if values.size else np.zeros(1, values.dtype)
    if values.dtype.kind == "f":
        kind, items = TYPES[values.dtype.name], ",".join(map(number, values.tolist()))
    else:
        bits = next(bits for bits in (8, 16, 32) if np.abs(values).max() < 2 ** (bits - 1))
        kind, items = f"int{bits}_t", orjson.dumps(values.tolist())[1:-1].decode()
    lines = re.findall(rf"(?:[^,]+,){{1,{_PER_LINE}}}", f"{items},")
    return "\n".join([f"static const {kind} {name}[] = {{", *lines, "};"])


def strings(texts: Sequence[str]) -> str:
    """The items of an array of strings."""
    return "\n".join(f'    "{_escaped(text)}",' for text in texts or [""])


def _escaped(text: str) -> str:
    if "\0" in text:
        raise ConversionError(f"A C string cannot hold the NUL character in {text!r:.60}. Save the model as ONNX.")
    return text.encode(errors="surrogatepass").decode("latin-1").translate(_OCTAL)
