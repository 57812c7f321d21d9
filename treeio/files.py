"""Write a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from treeio.errors import InputError

StrPath = str | os.PathLike[str]

DRAFTS: set[Path] = set()
"""The drafts being written, for a process that must exit without unwinding."""


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a draft to write to, which takes the place of `path` only if the block succeeds."""
    refuse_unwritable(path)
    given, target = Path(path), Path(path).resolve()
    if given.exists() and not given.is_file():  # A pipe or /dev/null must not be renamed over.
        yield given
        return
    draft = target.with_name(f".treeio-{secrets.token_hex(4)}{given.suffix}")
    DRAFTS.add(draft)
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
        DRAFTS.discard(draft)


def refuse_unwritable(path: StrPath) -> None:
    """Refuse a path that `replacing` could not write, for callers with long work to do first."""
    given, folder = Path(path), Path(path).resolve().parent
    if given.is_dir():
        raise InputError(f"{given} is a folder. Give the name of a file to write.")
    if given.exists() and not given.is_file():
        return
    if not folder.is_dir():
        raise InputError(f"Cannot write {given}: the folder {given.parent} does not exist. Create it first.")
    if not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {given}: the folder {given.parent} is read-only. Choose another.")


def refuse_overwriting(output: StrPath | None, *inputs: StrPath | None) -> None:
    """Refuse an output that is one of the inputs, or lies in an input folder. `-` is standard input."""
    if output is None:
        return
    target = Path(output)
    sources = (Path("/dev/stdin" if str(name) == "-" else name) for name in inputs if name is not None)
    for source in filter(Path.exists, sources):
        if (target.is_file() and target.samefile(source)) or source.resolve() in target.resolve().parents:
            raise InputError(f"Writing {target} would change the input {source}. Choose another output.")
