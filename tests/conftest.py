import os
import subprocess
import sys

import pytest
from hypothesis import settings

# The oracles' OpenMP threads spin while they wait, which starves parallel test workers.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def run_treeio(tmp_path):
    """Run the real command in an empty folder."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "treeio", *map(str, arguments)]
        return subprocess.run(command, **{"cwd": tmp_path, "capture_output": True, "encoding": "utf-8"} | options)

    return run
