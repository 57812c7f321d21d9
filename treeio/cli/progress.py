"""Tell the user, on standard error, what is taking the time."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from treeio.progress import progress

if TYPE_CHECKING:
    from treeio.tables.reading import Batch


def tracked(batches: Iterable[Batch], description: str, shown: bool = True) -> Iterator[Batch]:
    """The batches, with a bar that follows them. Leave it out where results go to the same terminal."""
    with progress(description, shown) as advance:
        n_rows = 0
        for batch in batches:
            yield batch
            n_rows += len(batch.rows)
            advance(batch.done, f"{n_rows:,} rows")


@cache
def announce_compiling() -> None:
    """Say so, once, if a kernel turns out not to be in the cache."""
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        is_due = True

        def on_start(self, _: object) -> None:
            if self.is_due:
                self.is_due = False
                print("treeio: compiling for this machine, which takes a few seconds once.", file=sys.stderr)

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Notice())
