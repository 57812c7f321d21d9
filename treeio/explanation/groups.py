"""Join columns, such as those of a one-hot encoding, so that they count as one reason."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

import numpy as np
import polars as pl

from treeio.errors import InputError
from treeio.explanation.rows import spell
from treeio.layout import Features
from treeio.layout.arrays import Floats, Ints, offsets
from treeio.tables.labels import find_feature

Groups = Mapping[str, str | Iterable[str | int]]
"""Each group's name, with its features: names, positions, or patterns in which `*` stands for any text."""


class Grouping:
    """The reasons that a row can have: each group, and each feature that is in none, in the model's order."""

    def __init__(self, features: Features, groups: Groups | None) -> None:
        if not isinstance(groups, Mapping | None):
            raise InputError(f'`groups` must map names to columns, as in {{"colour": "colour_*"}}, not {groups!r:.60}.')
        self._features = features
        names = [features.name(feature) for feature in range(features.count)]
        leader, taken = np.arange(features.count), np.zeros(features.count, bool)
        members = {str(name): _find_members(features, names, name, keys) for name, keys in (groups or {}).items()}
        for name, found in members.items():
            if taken[found].any():
                twice = features.name(found[taken[found].argmax()])
                raise InputError(f"The column {twice!r} is in the group {name!r} and in another. Leave it out of one.")
            taken[found], leader[found], names[found[0]] = True, found[0], name
        self._leaders, reason = np.unique(leader, return_inverse=True)
        self._order, self._starts = np.argsort(reason, kind="stable"), offsets(np.bincount(reason))[:-1]
        self._members = {int(reason[found[0]]): found for found in members.values()}
        self.names = [names[feature] for feature in self._leaders.tolist()]
        if clashes := [name for name in members if self.names.count(name) > 1]:
            raise InputError(f"The group {clashes[0]!r} has the name of a column that is not in it. Rename the group.")

    @np.errstate(all="ignore")  # A linear model's contributions may be infinite.
    def join(self, values: Floats) -> Floats:
        """From contributions with a column for each feature, those with one for each reason."""
        return np.add.reduceat(values[:, self._order], self._starts, axis=1) if self._members else values

    def spell(self, data: Floats, rows: Ints, reasons: Ints) -> pl.Series:
        """What each row holds for the reason beside it."""
        feature = self._leaders[reasons]
        text = spell(self._features, feature, data[rows, feature])
        for reason, members in self._members.items():
            if len(members) > 1 and len(at := np.flatnonzero(reasons == reason)):
                text.scatter(at, self._spell_group(self.names[reason], members, data[np.ix_(rows[at], members)]))
        return text

    def _spell_group(self, name: str, members: Ints, cells: Floats) -> pl.Series:
        """The category, where just one column is 1. Otherwise each column that is not 0, or "none"."""
        columns = [self._features.name(feature) for feature in members.tolist()]
        categories = [_category(name, column) for column in columns]
        is_set = ((cells != 0) | np.isin(members, list(self._features.labels))) & ~np.isnan(cells)
        row, member = np.nonzero(is_set)
        value = spell(self._features, members[member], cells[row, member])
        is_hot = pl.Series(is_set.sum(axis=1)[row] == 1) & (value == "1")
        part = pl.Series(categories).gather(member).zip_with(is_hot, pl.Series(columns).gather(member) + "=" + value)
        joined = pl.DataFrame({"row": row, "part": part}).group_by("row").agg(pl.col("part").str.join(", "))
        return pl.repeat("none", len(cells), eager=True).scatter(joined["row"], joined["part"])


def _find_members(features: Features, names: list[str], group: str, keys: str | Iterable[str | int]) -> Ints:
    found = []
    for key in keys if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]:
        if isinstance(key, str) and "*" in key and key not in names:
            found += [feature for feature, name in enumerate(names) if fnmatchcase(name, key)]
        else:
            found.append(find_feature(features, key))
    if not found:
        raise InputError(f"The group {group!r} matches no feature. Check {keys!r:.60} against the model's names.")
    return np.unique(found)


def _category(group: str, column: str) -> str:
    """`colour_red` in the group `colour` is `red`."""
    separator, rest = column[len(group) : len(group) + 1], column[len(group) + 1 :]
    return rest if column.startswith(group) and rest and not separator.isalnum() else column
