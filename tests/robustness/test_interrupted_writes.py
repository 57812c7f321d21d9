"""A kill or a full disk in the middle of a write leaves the old file whole."""

import signal
import subprocess
import sys

import pytest

from tests.corpus import ROOT

resource = pytest.importorskip("resource")
DELAY, FLIGHTS = ROOT / "examples" / "delay.json", ROOT / "examples" / "flights.csv"

# Past this limit a write fails as on a full disk. If its signal is not ignored, the process dies in mid-write.
COMMAND = """
import resource, signal, sys
from treeio.cli.app import main
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv.pop(1)))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
main()
"""


def run_with_little_room(reaction, arguments, folder):
    command = [sys.executable, "-B", "-c", COMMAND, reaction, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize(
    "arguments",
    [
        ("convert", DELAY, "out.treeio"),
        ("convert", DELAY, "out.c.gz"),
        ("predict", DELAY, FLIGHTS, "-o", "out.csv"),
        ("predict", DELAY, FLIGHTS, "-o", "out.parquet"),
    ],
    ids=lambda arguments: arguments[-1],
)
def test_a_full_disk_is_an_error_that_leaves_only_the_old_file(arguments, tmp_path):
    (tmp_path / arguments[-1]).write_text("old")

    done = run_with_little_room("SIG_IGN", arguments, tmp_path)

    assert done.returncode == 2, done.stderr
    assert "too large" in done.stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_kill_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.c").write_text("old")

    done = run_with_little_room("SIG_DFL", ("convert", DELAY, path), tmp_path)

    assert done.returncode == -signal.SIGXFSZ
    assert path.read_text() == "old"
    assert [draft.stat().st_size for draft in tmp_path.glob(".treeio-*")] == [2000]
