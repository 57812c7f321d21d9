"""Tell the user, on standard error, what is taking the time."""

from __future__ import annotations

import atexit
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from treeio.tables.reading import Batch

Advance = Callable[[float | None, str], None]


@contextmanager
def progress(description: str, shown: bool = True) -> Iterator[Advance]:
    """Yield `advance(share, note)`, which moves a bar on a terminal and does nothing elsewhere."""
    if not (shown and sys.stderr.isatty()):
        yield lambda share, note: None
        return
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[note]}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        atexit.register(bar.stop)  # An error may leave `tracked` suspended, and the cursor hidden.
        task = bar.add_task(description, total=None, note="")
        yield lambda share, note: bar.update(task, total=None if share is None else 1, completed=share, note=note)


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
