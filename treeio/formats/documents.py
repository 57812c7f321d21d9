"""Parse JSON, and take typed fields from a parsed document with errors that say where."""

import json
import re
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import orjson

from treeio.errors import ModelFormatError
from treeio.layout.arrays import Array

T = TypeVar("T")

_ESCAPED_BACKSLASH_OR_BARE_U = re.compile(rb"\\\\|\\(?=u(?![0-9a-fA-F]{4}))")
_ESCAPED_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


def parse_json(data: bytes) -> Any:
    """Parse JSON as model files have it: with bare NaN and Infinity, and `C:\\users` unescaped."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        return parse_python_json(_ESCAPED_BACKSLASH_OR_BARE_U.sub(rb"\\\\", data))


def parse_python_json(data: bytes) -> Any:
    """The standard library is slower than orjson, but reads NaN and keeps whole numbers of any size."""
    try:
        document = json.loads(data.decode())
        if _ESCAPED_SURROGATE.search(data):  # One without its other half is no character, and could not be printed.
            json.dumps(document, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise ModelFormatError(
            f"the JSON is cut short or broken at line {error.lineno}, column {error.colno} ({error.msg})"
        ) from error
    except (ValueError, RecursionError) as error:
        raise ModelFormatError(f"the JSON cannot be read ({error})") from error
    return document


def numbers(values: Any, dtype: type[np.int64] | type[np.float64], where: str) -> Array:
    """A flat list of numbers as an array."""
    if isinstance(values, np.ndarray) and (np.can_cast(values.dtype, dtype) or not len(values)):
        return values.astype(dtype, copy=False)
    if isinstance(values, list | tuple) and (array := packed([values], dtype)) is not None:
        return array
    raise ModelFormatError(f"{where} is not a list of {'whole ' if dtype is np.int64 else ''}numbers")


def packed(lists: Iterable[Sequence[Any]], dtype: type[np.int64] | type[np.float64]) -> Array | None:
    """The lists joined, if they hold only numbers of this kind. `struct` is three times as quick at it as NumPy."""
    code = "q" if dtype is np.int64 else "d"
    try:
        return np.frombuffer(
            bytearray().join([struct.Struct(f"{len(each)}{code}").pack(*each) for each in lists]), dtype
        )
    except (struct.error, TypeError):
        return None


@dataclass(frozen=True)
class Section:
    """An object in a document, and the path that leads to it."""

    content: dict[str, Any]
    path: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.content, dict):
            raise ModelFormatError(f"{self.path or 'the model'} is not an object")

    def __contains__(self, key: str) -> bool:
        return key in self.content

    def where(self, key: str) -> str:
        return f"{self.path}.{key}".lstrip(".")

    def get(self, key: str, kind: type[T], default: T | None = None) -> T:
        """The field, which must be of this type, and must be there unless it has a default."""
        value = self._field(key, default)
        if not isinstance(value, kind):
            raise ModelFormatError(f"{self.where(key)} should be a {kind.__name__}, not a {type(value).__name__}")
        return value

    def section(self, key: str, default: dict[str, Any] | None = None) -> "Section":
        return Section(self._field(key, default), self.where(key))

    def sections(self, key: str, default: list[Any] | None = None) -> list["Section"]:
        where = self.where(key)
        return [Section(item, f"{where}[{i}]") for i, item in enumerate(self.get(key, list, default))]

    def parse(self, key: str, convert: Callable[[Any], T], default: Any = None) -> T:
        value = self._field(key, default)
        try:
            result = convert(value)
            if isinstance(result, int) and result.bit_length() > 64:
                raise OverflowError
        except (TypeError, ValueError, OverflowError) as error:
            raise ModelFormatError(f"{self.where(key)} has the unusable value {value!r:.60}") from error
        return result

    def integers(self, key: str, default: list[int] | None = None) -> Array:
        return numbers(self._field(key, default), np.int64, self.where(key))

    def floats(self, key: str) -> Array:
        return numbers(self._field(key, None), np.float64, self.where(key))

    def _field(self, key: str, default: Any) -> Any:
        value = self.content.get(key, default)
        if value is None:
            raise ModelFormatError(f"{self.where(key)} is missing")
        return value
