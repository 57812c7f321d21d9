"""Make one change to a model file. Most changes keep its container valid, so that they reach the code behind it."""

import copy
import io
import json
import math
import re
import struct
import zipfile
from collections.abc import Callable
from random import Random
from typing import Any

import numpy as np

from treeio.formats import ubjson

Mutator = Callable[[bytes, Random], bytes]

WHOLE_NUMBERS = [-(2**63), -(2**31), -2, -1, 0, 1, 2, 3, 64, 99_999, 9_999_999, 2**24, 2**31 - 1, 2**31, 2**63 - 1]
NUMBERS = [*WHOLE_NUMBERS, 0.5, -0.0, 1e-45, 1e-320, 3e38, 1e39, 1e308, -1e308, math.inf, -math.inf, math.nan, 10**400]
WORDS = ["", " ", "x", "c", "é", "\ud800", "\0", "\n", "[]", "[1,2]", "{}", "0x10", "1_0", "9" * 5000]
SHAPES = [None, True, [], [[]], [None], [1, "x"], [[1], [2, 3]], {}, {"left": 1}, {"x": {"y": []}}]
UNPARSEABLE = (ValueError, OverflowError, RecursionError, KeyError, TypeError, OSError, EOFError, struct.error)
"""What a mutator may raise when earlier changes have broken the container."""


def mutate_bytes(data: bytes, rng: Random) -> bytes:
    """Cut the file short, or overwrite, drop or repeat a few bytes."""
    at, size = rng.randrange(len(data) + 1), rng.choice([1, 1, 2, 8, 100])
    head, piece, tail = data[:at], data[at : at + size], data[at + size :]
    number = rng.choice(WHOLE_NUMBERS).to_bytes(8, "big", signed=True)[-size:]
    return head + rng.choice([b"", tail, 2 * piece + tail, rng.randbytes(size) + tail, number + tail])


def mutate_json(data: bytes, rng: Random) -> bytes:
    return json.dumps(_mutate_document(json.loads(data), rng), separators=(",", ":")).encode()


def mutate_ubjson(data: bytes, rng: Random) -> bytes:
    return ubjson.encode(_mutate_document(ubjson.decode(data), rng))


def mutate_text(data: bytes, rng: Random) -> bytes:
    """Change a line of LightGBM's format. The many parameters are chosen no more often than any other line."""
    lines = data.split(b"\n")
    at = rng.choices(range(len(lines)), [0.02 if line[:1] in b"[" else 1 for line in lines])[0]
    key, _, document = lines[at].partition(b":")
    if key == b"pandas_categorical":
        lines[at] = b"%b:%b" % (key, mutate_json(b"[%b]" % document, rng)[1:-1])
    elif rng.random() < 0.2:
        lines[at : at + 1] = rng.choice([[], [rng.choice(lines)], [lines[at], rng.choice(lines)]])
    else:
        parts = re.split(r"([= :\[\]])", lines[at].decode("latin-1"))
        word = rng.randrange(min(2, len(parts) - 1), len(parts), 2)
        parts[word] = str(rng.choice([_scalar(parts[word], rng), rng.choice(parts)]))
        lines[at] = "".join(parts).encode(errors="surrogatepass")
    return b"\n".join(lines)


def mutate_archive(data: bytes, rng: Random) -> bytes:
    """Change a member of a .treeio file, and give it a valid checksum."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise ValueError(error) from error
    name = rng.choice(["metadata.npy", rng.choice([*members, ""])])
    header, _, content = members[name].partition(b"\n")
    if rng.random() < 0.1:
        members[name] = mutate_bytes(members[name], rng)
    elif name == "metadata.npy":
        members[name] = npy(np.frombuffer(mutate_json(content, rng), np.uint8))
    elif found := re.search(rb"'([<|][biuf][148])'.*\(\d+,(?: (\d))?\)", header):
        array = _mutate_array(np.frombuffer(content, found[1].decode()), rng)
        members[name] = npy(array.reshape(-1, rng.choice([int(found[2])] * 9 + [1, 2])) if found[2] else array)
    return zipped(members)


def npy(array: np.ndarray) -> bytes:
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def zipped(members: dict[str, bytes], compression: int = zipfile.ZIP_STORED) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return file.getvalue()


def _mutate_document(document: Any, rng: Random) -> Any:
    """Choose a kind of field first, so that one count in a header is hit as often as a thousand thresholds."""
    kinds = list(_places(document).values())
    if not kinds:
        raise ValueError("the document is empty")
    holder, key = rng.choice(kind := rng.choice(kinds))
    old, choice = holder[key], rng.random()
    if choice < 0.1:
        del holder[key]
    elif choice < 0.25:  # A value that is right in another place makes a cycle, a shared child or a wrong length.
        other, other_key = rng.choice(rng.choice([kind, kind, rng.choice(kinds)]))
        holder[key] = copy.deepcopy(other[other_key])
    elif choice < 0.35:
        holder[key] = copy.deepcopy(rng.choice(SHAPES + WORDS + NUMBERS))
    elif isinstance(old, np.ndarray):
        holder[key] = _mutate_array(old, rng)
    elif isinstance(old, list):
        holder[key] = rng.choice([old[:-1], old + old[-1:], old[::-1], [], [*old, rng.choice(NUMBERS + WORDS)]])
    elif isinstance(old, str) and old.startswith("{"):
        holder[key] = mutate_json(old.encode(), rng).decode()
    else:
        holder[key] = _scalar(old, rng)
    return document


def _places(document: Any) -> dict[str, list[tuple[Any, Any]]]:
    """Every container and key, by the name of the field."""
    places: dict[str, list[tuple[Any, Any]]] = {}
    holders = [("", document)] if isinstance(document, dict | list) else []
    for name, holder in holders:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            field = key if isinstance(key, str) else f"{name}[]"
            places.setdefault(field, []).append((holder, key))
            if isinstance(holder[key], dict | list):
                holders.append((field, holder[key]))
    return places


def _scalar(old: Any, rng: Random) -> Any:
    if isinstance(old, bool):
        return not old
    if isinstance(old, int):
        return rng.choice([old - 1, old + 1, rng.randrange(-8, 16), rng.choice(NUMBERS)])
    if isinstance(old, str):
        is_whole = re.fullmatch(r"-?[0-9]{1,18}", old)
        return str(_scalar(int(old), rng) if is_whole else rng.choice(NUMBERS + WORDS))
    return rng.choice(NUMBERS)


@np.errstate(all="ignore")
def _mutate_array(array: np.ndarray, rng: Random) -> np.ndarray:
    choice = rng.random()
    if choice < 0.15 or len(array) == 0:
        return np.resize(array, rng.choice([0, max(0, len(array) - 1), len(array) + 1, 2 * len(array)]))
    if choice < 0.25:
        return array.astype(rng.choice(["u1", "i4", "i8", "f4", "f8"]))
    array, at = array.copy(), rng.randrange(len(array))
    value = rng.choice(NUMBERS[:-1] if array.dtype.kind == "f" else WHOLE_NUMBERS)
    array[slice(None) if choice < 0.3 else at] = np.array(rng.choice([value, rng.choice(array)])).astype(array.dtype)
    return array
