"""Universal Binary JSON, as XGBoost uses it. Typed arrays become NumPy views of the file."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from treeio.errors import ModelFormatError

_MAX_NESTING = 64
_CODES = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q", b"d": ">f", b"D": ">d"}
_SCALARS = {marker: struct.Struct(code) for marker, code in _CODES.items()}
_DTYPES = {marker: np.dtype(code) for marker, code in _CODES.items()}
_MARKERS = {dtype: marker for marker, dtype in _DTYPES.items()}
_CONSTANTS = {b"T": True, b"F": False, b"Z": None}
_LENGTH = struct.Struct(">cq")


def decode(data: bytes) -> Any:
    decoder = _Decoder(data)
    try:
        return decoder.value(0)
    except struct.error as error:
        raise decoder.broken("the file ends early") from error
    except UnicodeDecodeError as error:
        raise decoder.broken("a string is not UTF-8") from error


class _Decoder:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0

    def broken(self, problem: str) -> ModelFormatError:
        return ModelFormatError(f"the UBJSON is broken at byte {self.at:,} of {len(self.data):,}: {problem}")

    def value(self, nesting: int) -> Any:
        if nesting > _MAX_NESTING:
            raise self.broken(f"it nests more than {_MAX_NESTING} deep")
        marker = self.data[self.at : self.at + 1]
        self.at += 1
        if marker == b"[":
            return self._array(nesting + 1)
        if marker == b"S":
            return self._text()
        if marker == b"{":
            return self._object(nesting + 1)
        if scalar := _SCALARS.get(marker):
            (number,) = scalar.unpack_from(self.data, self.at)
            self.at += scalar.size
            return number
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        self.at -= 1
        raise self.broken(f"unknown marker {marker!r}" if marker else "the file ends early")

    def _skip(self, marker: bytes) -> bool:
        found = self.data.startswith(marker, self.at)
        self.at += found
        return found

    def _length(self, item_size: int = 1) -> int:
        marker, length = _LENGTH.unpack_from(self.data, self.at)
        if marker != b"L":
            raise self.broken(f"expected a length, found the marker {marker!r}")
        self.at += _LENGTH.size
        if not 0 <= length * item_size <= len(self.data) - self.at:
            raise self.broken(f"the file ends before the {length:,} items that it announces")
        return int(length)

    def _text(self) -> str:
        length = self._length()
        self.at += length
        return self.data[self.at - length : self.at].decode()

    def _object(self, nesting: int) -> dict[str, Any]:
        fields = {}
        while not self._skip(b"}"):
            key = self._text()
            fields[key] = self.value(nesting)
        return fields

    def _array(self, nesting: int) -> Any:
        header = self.data[self.at : self.at + 3]
        if header[::2] == b"$#" and (dtype := _DTYPES.get(header[1:2])) is not None:
            self.at += 3
            length = self._length(dtype.itemsize)
            array = np.frombuffer(self.data, dtype, length, self.at)
            self.at += array.nbytes
            return array
        if not self._skip(b"#"):
            raise self.broken("an array has no length")
        return [self.value(nesting) for _ in range(self._length())]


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
