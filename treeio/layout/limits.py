"""The largest model that treeio accepts. Each limit is far above real use."""

from treeio.errors import ModelFormatError

MAX_FILE_BYTES = 1 << 30
MAX_GZIP_RATIO = 200
ANY_GZIP_BYTES = 16 << 20
"""Up to this size a gzipped file may grow by any ratio."""
MAX_NODES = 50_000_000
MAX_DEPTH = 10_000
MAX_FEATURES = 2_500_000
MAX_OUTPUTS = 100_000
MAX_LISTED_CATEGORIES = 100_000_000
MAX_ONE_HOT_CODES = 2_000_000
"""A label that is a number brings in a code for each smaller number, so a file need not list them."""


def check_count(count: int, what: str, limit: int, least: int = 0) -> int:
    """Return `count`. Readers call this before they allocate anything of a size that a file only claims."""
    if count < least:
        raise ModelFormatError(f"the model has {count:,} {what}, but needs at least {least}")
    if count > limit:
        raise ModelFormatError(f"the model has {count:,} {what}, and treeio's limit is {limit:,}")
    return count
