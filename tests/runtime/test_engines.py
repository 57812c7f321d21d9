"""Both engines against the plain NumPy reference, on models that no library would train."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tests.corpus import ROOT
from tests.synthetic import edge_rows, random_ensemble
from treeio.formats.lightgbm.reader import CONVENTIONS as LIGHTGBM
from treeio.formats.xgboost.reader import CONVENTIONS as XGBOOST
from treeio.layout import fold
from treeio.layout.routing import reached_leaves
from treeio.runtime.engines import Slicer, Walker
from treeio.runtime.simd import CPU_FEATURES

KINDS = {
    "xgboost-float32": (XGBOOST, np.float32),
    "xgboost-float64": (XGBOOST, np.float64),
    "lightgbm-float32": (LIGHTGBM, np.float32),
    "lightgbm-float64": (LIGHTGBM, np.float64),
}
every_kind = pytest.mark.parametrize(("conventions", "dtype"), KINDS.values(), ids=KINDS)


def check_engines(ensemble, dtype, count, order="C"):
    trees, rules = ensemble.trees, fold(ensemble)
    with np.errstate(over="ignore"):
        rows = edge_rows(ensemble, count).astype(dtype, order=order)
    leaves = reached_leaves(trees, rules, rows)
    expected = np.zeros((count, ensemble.n_outputs), rules.value.dtype)
    for tree, first in enumerate(trees.output):
        expected[:, first : first + trees.leaf_width] += rules.value[leaves[:, tree]]

    for engine in Walker, Slicer:
        margins = np.zeros_like(expected)
        engine(ensemble, rules, dtype).add_trees(rows, margins, np.nan)
        assert_array_equal(margins, expected, err_msg=engine.__name__)
    found = np.zeros(leaves.shape, np.int32)
    Walker(ensemble, rules, dtype).find_leaves(rows, found, np.nan)
    assert_array_equal(found, leaves)


@every_kind
@given(
    seed=st.integers(0, 10**6),
    leaves=st.lists(st.integers(1, 70), max_size=20),
    shape=st.sampled_from([(1, 1), (3, 1), (3, 3)]),
    largest_code=st.sampled_from([3, 40, 200, 3000, 2**24 - 1]),
    count=st.sampled_from([0, 1, 15, 17, 511, 512, 513, 1100]),
    order=st.sampled_from("CF"),
)
def test_small_trees(conventions, dtype, seed, leaves, shape, largest_code, count, order):
    check_engines(random_ensemble(seed, leaves, conventions, *shape, largest_code), dtype, count, order)


@every_kind
def test_every_size_of_tree_and_thousands_of_cuts(conventions, dtype):
    leaves = [size + step for size in (8, 16, 32, 64, 128, 256, 512, 2048) for step in (-1, 0, 1)]

    check_engines(random_ensemble(1, [*leaves, 4096], conventions, largest_code=100), dtype, 3000)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the targets are x86's")
@pytest.mark.parametrize(("cpu", "features"), [("haswell", "+avx,+avx2"), ("x86-64", "")])
def test_other_processors_get_the_same_bits(cpu, features):
    if not set(filter(None, features.split(","))) <= set(CPU_FEATURES):
        pytest.skip("this processor cannot run that code")
    environment = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "xgboost-float32 or lightgbm-float64"]

    run = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)

    assert "4 passed" in run.stdout, run.stdout
