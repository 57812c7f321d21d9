"""The cache of compiled kernels, seen from fresh processes."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.corpus import ROOT

CALLER = """
from treeio.runtime.callee import step
from treeio.runtime.jit import kernel

@kernel
def run(x):
    return step(x)
"""
CALLEE = "from treeio.runtime.jit import helper\n\n@helper\ndef step(x):\n    return x + {}\n"


@pytest.fixture
def install(tmp_path):
    """A copy of the package, with a tiny kernel that calls into another file."""
    shutil.copytree(ROOT / "treeio", tmp_path / "treeio", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "treeio/runtime/caller.py").write_text(CALLER)
    (tmp_path / "treeio/runtime/callee.py").write_text(CALLEE.format(1))
    return tmp_path


def start(install, argument="1", **environment):
    script = f"from treeio.runtime.caller import run; print(run({argument}), len(run.stats.cache_hits))"
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | environment
    command = [sys.executable, "-B", "-c", script]
    return subprocess.Popen(command, cwd=install, env=environment, stdout=subprocess.PIPE, text=True)


def result_and_hits(process):
    return process.communicate()[0].split()


def test_a_kernel_is_reused_until_something_that_it_calls_changes(install):
    assert result_and_hits(start(install)) == ["2", "0"]
    assert result_and_hits(start(install)) == ["2", "1"]

    (install / "treeio/runtime/callee.py").write_text(CALLEE.format(5))

    assert result_and_hits(start(install)) == ["6", "0"]


def test_eight_processes_can_fill_a_cold_cache_at_once(install):
    expected = {"1": "2", "1.5": "2.5"}
    started = [(argument, start(install, argument)) for argument in list(expected) * 4]

    for argument, process in started:
        assert result_and_hits(process)[0] == expected[argument]
    for argument, answer in expected.items():
        assert result_and_hits(start(install, argument)) == [answer, "1"]


def test_a_damaged_cache_file_is_compiled_again(install):
    result_and_hits(start(install))
    (compiled,) = install.rglob("*.nbc")
    compiled.write_bytes(compiled.read_bytes()[:100])

    assert result_and_hits(start(install)) == ["2", "0"]


def test_kernels_run_with_nowhere_to_keep_them(install):
    blocked = install / "treeio/runtime/__pycache__"
    blocked.touch()  # A file in the folder's place stops even root from writing there.

    assert result_and_hits(start(install, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))) == ["2", "0"]
