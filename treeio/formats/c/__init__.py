"""Write a model as one C99 file."""

from treeio.formats.c.writer import write_c

__all__ = ["write_c"]
