"""Find the model's features among a table's columns."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches

from treeio.errors import InputError
from treeio.layout import Features
from treeio.wording import quoted

_NUMBERED = re.compile(r"(f|column_|)(\d{1,9})")


def loose(name: str) -> str:
    """A name without its letter case and stray spaces, and with LightGBM's underscores for spaces."""
    return "_".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


def is_index(name: str) -> bool:
    """Whether this is what pandas and R call the row numbers that they save with a table."""
    return loose(name) in ("", "unnamed:_0", "index_level_0")


def match_features(features: Features, columns: Sequence[str] | None, width: int) -> list[int]:
    """The position of each feature's column."""
    if features.names is not None and columns is not None:
        return find_columns(features.names, columns)
    check_width(features, width)
    return list(range(width)) if columns is None else _by_position(columns)


def feature_positions(features: Features, names: Sequence[str], spoken_for: set[int]) -> list[int]:
    """The same, where row numbers and the columns `spoken_for` do not count against a model without names."""
    if features.names is not None:
        return find_columns(features.names, names)
    positions = [position for position, name in enumerate(names) if not is_index(name)]
    if len(positions) > features.count:
        positions = [position for position in positions if position not in spoken_for]
    if len(positions) > features.count:
        check_width(features, len(positions), " Drop the others, or name them with `keep` if there is that option.")
    return [positions[i] for i in match_features(features, [names[i] for i in positions], len(positions))]


def check_width(features: Features, width: int, advice: str = "") -> None:
    if width != features.count:
        how = f" ({quoted(features.names)})" if features.names else " and no names, so they go by position"
        raise InputError(
            f"The table has {width:,} columns, but the model has {features.count:,} features{how}. "
            f"Give exactly those columns, in the order of training.{advice}"
        )


def find_columns(wanted: Sequence[str], columns: Sequence[str]) -> list[int]:
    """The position of each wanted column. An exact name wins, and a loose one must be the only one that fits."""
    if tuple(wanted) == tuple(columns):
        return list(range(len(columns)))
    found: dict[int, int] = {}
    for spelling in (str, loose):
        taken = set(found.values())
        offered = _grouped(columns, (i for i in range(len(columns)) if i not in taken), spelling)
        for key, seekers in _grouped(wanted, (i for i in range(len(wanted)) if i not in found), spelling).items():
            positions = offered.get(key, [])
            if len(positions) == len(seekers) == 1:
                found[seekers[0]] = positions[0]
            elif positions:
                raise InputError(
                    f"It is ambiguous which of the columns {quoted([columns[i] for i in positions])} "
                    f"is {quoted([wanted[i] for i in seekers])}. Rename or drop the wrong ones."
                )
        if len(found) == len(wanted):
            return [found[i] for i in range(len(wanted))]
    taken = set(found.values())
    absent = [name for i, name in enumerate(wanted) if i not in found]
    raise InputError(_absence(absent, [name for i, name in enumerate(columns) if i not in taken]))


def _grouped(names: Sequence[str], positions: Iterable[int], spelling: Callable[[str], str]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for position in positions:
        groups[spelling(names[position])].append(position)
    return groups


def _absence(absent: list[str], spare: list[str]) -> str:
    spellings = {loose(name): name for name in spare[:5000]}
    described = []
    for name in absent[:5]:
        nearest = [spellings[near] for near in get_close_matches(loose(name), spellings, n=2, cutoff=0.5)]
        described.append(f"{name!r} (nearest: {quoted(nearest)})" if nearest else repr(name))
    more = f" and {len(absent) - 5:,} more" if len(absent) > 5 else ""
    others = f" Its other columns are {quoted(spare)}." if spare else ""
    return f"The table has no column {', '.join(described)}{more}.{others} Add or rename what is missing."


def _by_position(columns: Sequence[str]) -> list[int]:
    """Columns in their own order, unless their names show that the order is wrong."""
    if is_index(columns[0]):
        raise InputError(
            f"The first column, {columns[0]!r}, holds row numbers, and this model takes columns by position. Drop it."
        )
    matches = {i: match for i, name in enumerate(columns) if (match := _NUMBERED.fullmatch(loose(name)))}
    numbers = [int(match[2]) for match in matches.values()]
    shifts = [int(match[2]) - i for i, match in matches.items() if match[1]]
    if len(shifts) == len(columns) and sorted(numbers) == list(range(len(columns))):
        return sorted(range(len(columns)), key=numbers.__getitem__)
    if len(matches) == len(columns):
        in_order = numbers == sorted(set(numbers))
    else:  # Among other names, a default name must stand at its own number, counting from 0 or from 1.
        in_order = len(shifts) < 2 or set(shifts) in ({0}, {1})
    if in_order:
        return list(range(len(columns)))
    raise InputError(
        f"This model has no feature names and takes columns by position, but the columns {quoted(columns)} "
        "are out of order. Sort them, or pass an array if this is the order of training."
    )
