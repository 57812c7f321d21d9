"""The wheel holds the whole package under one name, and runs beside a user's own trainer.py."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.corpus import ROOT

IGNORED = shutil.ignore_patterns("__pycache__")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for name in "treeio", "runtime", "trainer":
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=IGNORED)
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    (wheel,) = source.glob("dist/*.whl")
    zipfile.ZipFile(wheel).extractall(site)
    return site


def files_under(folder):
    walk = os.walk(folder, followlinks=True)
    return {
        os.path.relpath(f"{at}/{name}", folder) for at, _, names in walk if "__pycache__" not in at for name in names
    }


def test_the_wheel_has_every_file_under_one_name(installed):
    assert [path.name for path in installed.iterdir() if path.suffix != ".dist-info"] == ["treeio"]
    assert files_under(installed / "treeio") == files_under(ROOT / "treeio")


def test_it_scores_beside_a_users_own_modules(installed, run_treeio, tmp_path):
    for name in "trainer.py", "runtime.py":
        (tmp_path / name).write_text("raise SystemExit('this belongs to the user')")
    arguments = "predict", ROOT / "examples/delay.json", ROOT / "examples/flights.csv"

    run = run_treeio(*arguments, env=os.environ | {"PYTHONPATH": str(installed)})

    assert len(run.stdout.splitlines()) == 2001, run.stderr
    assert any(installed.rglob("*.nbc")) or "NUMBA_CACHE_DIR" in os.environ
