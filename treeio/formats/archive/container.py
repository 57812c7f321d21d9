"""Take arrays out of an `.npz` container without believing any size that it claims."""

import io
import math
import re
import struct
import zipfile

import numpy as np

from treeio.errors import ModelFormatError
from treeio.formats.archive import schema
from treeio.layout.arrays import Array

# NumPy's own reader evaluates the header, and allocates whatever shape it finds there.
_NPY_HEADER = re.compile(
    rb"\x93NUMPY\x01\x00..\{'descr': '(...)', 'fortran_order': False, 'shape': \((\d{1,12}),(?: (\d{1,12}))?\), \} *\n",
    re.DOTALL,
)
_DAMAGE = (zipfile.BadZipFile, EOFError, OSError, OverflowError, RuntimeError, ValueError, struct.error)


def is_archive(data: bytes) -> bool:
    """The metadata comes first, so a file that is cut short is recognised too."""
    return data.startswith(b"PK\x03\x04") and data.startswith(f"{schema.METADATA}.npy".encode(), 30)


class Container:
    def __init__(self, data: bytes) -> None:
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except _DAMAGE as error:
            raise ModelFormatError(f"the .treeio file is cut short or damaged ({error})") from error
        if sum(member.file_size for member in self._zip.infolist()) > len(data):
            raise ModelFormatError("its arrays claim more bytes than the file has, so it is damaged or recompressed")

    def __getitem__(self, name: str) -> Array:
        content, expected = self._content(name), schema.MEMBERS[name]
        if not (header := _NPY_HEADER.match(content)):
            raise ModelFormatError(f"the array {name!r} does not have a usable header")
        dtype, shape = header[1].decode("latin-1"), [int(size) for size in header.groups()[1:] if size]
        if dtype not in expected.dtypes or len(shape) != expected.dimensions:
            raise ModelFormatError(f"the array {name!r} cannot have the type {dtype!r} and the shape {shape}")
        if math.prod(shape) * np.dtype(dtype).itemsize != len(content) - header.end():
            raise ModelFormatError(f"the array {name!r} claims the shape {shape}, which its size does not bear out")
        if dtype == "|b1":  # Any other byte than 0 or 1 would not be a valid boolean.
            return np.frombuffer(content, np.uint8, offset=header.end()).astype(bool)
        return np.require(np.frombuffer(content, dtype, offset=header.end()).reshape(shape), requirements="A")

    def _content(self, name: str) -> bytes:
        try:
            member = self._zip.getinfo(f"{name}.npy")
        except KeyError:
            raise ModelFormatError(f"the array {name!r} is missing") from None
        if member.compress_type != zipfile.ZIP_STORED or member.compress_size != member.file_size:
            raise ModelFormatError(f"the array {name!r} is damaged or recompressed")
        try:
            return self._zip.read(member)  # This checks the CRC.
        except _DAMAGE as error:
            raise ModelFormatError(f"the array {name!r} is damaged ({error})") from error
