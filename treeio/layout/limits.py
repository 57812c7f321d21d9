"""The largest model that treeio accepts. Each limit is far above real use."""

from treeio.errors import ModelFormatError

MAX_FILE_BYTES = 1 << 30
MAX_NODES = 50_000_000
MAX_DEPTH = 10_000
MAX_FEATURES = 10_000_000
MAX_OUTPUTS = 100_000
MAX_LISTED_CATEGORIES = 100_000_000


def check_count(count: int, what: str, limit: int, least: int = 0) -> int:
    """Return `count`. Readers call this before they allocate anything of a size that a file only claims."""
    if count < least:
        raise ModelFormatError(f"the model has {count:,} {what}, but needs at least {least}")
    if count > limit:
        raise ModelFormatError(f"the model has {count:,} {what}, and treeio's limit is {limit:,}")
    return count
