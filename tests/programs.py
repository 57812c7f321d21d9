"""The system programs that some tests need."""

import os
import shutil
from pathlib import Path

import pytest


def program(name, *folders):
    """Its path. Without it the test skips, or fails in CI."""
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return Path(found)
