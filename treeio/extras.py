"""Say which extra to install when an optional library is absent."""

from collections.abc import Iterator
from contextlib import contextmanager

from treeio.errors import TreeioError


class MissingExtraError(TreeioError, ImportError):
    """An optional library is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of the libraries that `extra` installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'This needs {error.name}, which is not installed. In your clone of treeio, run: pip install ".[{extra}]"'
        ) from error
