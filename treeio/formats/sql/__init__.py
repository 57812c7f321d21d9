"""Write a model as one SQL query."""

from treeio.formats.sql.writer import write_sql

__all__ = ["write_sql"]
