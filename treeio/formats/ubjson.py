"""Universal Binary JSON, as XGBoost uses it. Typed arrays become NumPy views of the file."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from treeio.errors import ModelFormatError

_MAX_NESTING = 64
_CODES = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q", b"d": ">f", b"D": ">d"}
_SCALARS = {marker: struct.Struct(code) for marker, code in _CODES.items()}
_MARKERS = {np.dtype(code): marker for marker, code in _CODES.items()}
_TYPED_ARRAYS = {b"[$%b#L" % marker: dtype for dtype, marker in _MARKERS.items()}
_CONSTANTS = {b"T": True, b"F": False, b"Z": None}
_LENGTH = struct.Struct(">cq")


def decode(data: bytes) -> Any:
    try:
        return _value(data, 0, 0)[0]
    except struct.error as error:
        raise _broken(data, len(data), "the file ends early") from error


def _value(data: bytes, at: int, nesting: int) -> tuple[Any, int]:
    """The value that starts here, and where it ends. Nearly all of a model's are typed arrays, so those come first."""
    if (dtype := _TYPED_ARRAYS.get(data[at : at + 5])) is not None:
        length, first = _LENGTH.unpack_from(data, at + 4)[1], at + 13
        if not first <= (end := first + length * dtype.itemsize) <= len(data):
            raise _bad_length(data, at + 4)
        return np.frombuffer(data, dtype, length, first), end
    marker = data[at : at + 1]
    if marker == b"S":
        return _text(data, at + 1)
    if scalar := _SCALARS.get(marker):
        return scalar.unpack_from(data, at + 1)[0], at + 1 + scalar.size
    if marker in _CONSTANTS:
        return _CONSTANTS[marker], at + 1
    if nesting == _MAX_NESTING:
        raise _broken(data, at, f"it nests more than {_MAX_NESTING} deep")
    if marker == b"{":
        return _object(data, at + 1, nesting + 1)
    if data.startswith(b"[#L", at):
        return _list(data, at + 2, nesting + 1)
    raise _broken(data, at, f"no value starts with {data[at : at + 5]!r}" if marker else "the file ends early")


def _text(data: bytes, at: int) -> tuple[str, int]:
    (marker, length), first = _LENGTH.unpack_from(data, at), at + 9
    if marker != b"L" or not first <= (end := first + length) <= len(data):
        raise _bad_length(data, at)
    try:
        return data[first:end].decode(), end
    except UnicodeDecodeError as error:
        raise _broken(data, at, "a string is not UTF-8") from error


def _object(data: bytes, at: int, nesting: int) -> tuple[dict[str, Any], int]:
    fields = {}
    while data[at : at + 1] != b"}":
        key, at = _text(data, at)
        fields[key], at = _value(data, at, nesting)
    return fields, at + 1


def _list(data: bytes, at: int, nesting: int) -> tuple[list[Any], int]:
    length, end, items = _LENGTH.unpack_from(data, at)[1], at + 9, []
    if not 0 <= length <= len(data) - end:
        raise _bad_length(data, at)
    for _ in range(length):
        item, end = _value(data, end, nesting)
        items.append(item)
    return items, end


def _bad_length(data: bytes, at: int) -> ModelFormatError:
    marker, length = _LENGTH.unpack_from(data, at)
    if marker != b"L":
        return _broken(data, at, f"expected a length, found the marker {marker!r}")
    return _broken(data, at, f"the file ends before the {length:,} items that it announces")


def _broken(data: bytes, at: int, problem: str) -> ModelFormatError:
    return ModelFormatError(f"the UBJSON is broken at byte {at:,} of {len(data):,}: {problem}")


def encode(value: Any) -> bytes:
    """NumPy arrays become typed arrays, and lists untyped ones. XGBoost tells the two apart."""
    return b"".join(_encoded(value))


def _encoded(value: Any) -> Iterator[bytes]:
    match value:
        case np.ndarray():
            dtype = value.dtype.newbyteorder(">")
            yield b"[$%b#%b%b" % (_MARKERS[dtype], _LENGTH.pack(b"L", len(value)), value.astype(dtype).tobytes())
        case dict():
            yield b"{"
            for key, item in value.items():
                yield _encoded_text(key)
                yield from _encoded(item)
            yield b"}"
        case list():
            yield b"[#" + _LENGTH.pack(b"L", len(value))
            for item in value:
                yield from _encoded(item)
        case str():
            yield b"S" + _encoded_text(value)
        case None | bool():
            yield next(marker for marker, constant in _CONSTANTS.items() if constant is value)
        case int():
            yield b"L" + _SCALARS[b"L"].pack(value)
        case _:
            yield b"d" + _SCALARS[b"d"].pack(value)


def _encoded_text(text: str) -> bytes:
    data = text.encode()
    return _LENGTH.pack(b"L", len(data)) + data
