"""A progress bar on standard error."""

import atexit
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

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
        atexit.register(bar.stop)  # An error may leave a generator suspended in here, and the cursor hidden.
        task = bar.add_task(description, total=None, note="")
        yield lambda share, note: bar.update(task, total=None if share is None else 1, completed=share, note=note)
