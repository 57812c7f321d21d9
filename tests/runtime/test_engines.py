"""Both engines against the plain NumPy reference, on models that no library would train."""

import ctypes
import mmap
import os
import platform
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tests.corpus import ROOT
from tests.synthetic import edge_rows, random_ensemble
from treeio.formats.lightgbm.reader import CONVENTIONS as LIGHTGBM
from treeio.formats.xgboost.reader import CONVENTIONS as XGBOOST
from treeio.layout import Features, fold
from treeio.layout.routing import reached_leaves
from treeio.runtime.engines import Slicer, Walker
from treeio.runtime.simd import CPU_FEATURES
from treeio.runtime.slicing.program import suits_levels

KINDS = {
    "xgboost-float32": (XGBOOST, np.float32),
    "xgboost-float64": (XGBOOST, np.float64),
    "lightgbm-float32": (LIGHTGBM, np.float32),
    "lightgbm-float64": (LIGHTGBM, np.float64),
}
every_kind = pytest.mark.parametrize(("conventions", "dtype"), KINDS.values(), ids=KINDS)


def check_engines(ensemble, dtype, count, layout=np.ascontiguousarray):
    trees, rules = ensemble.trees, fold(ensemble)
    with np.errstate(over="ignore"):
        rows = layout(edge_rows(ensemble, count).astype(dtype))
    leaves = reached_leaves(trees, rules, rows)
    expected = np.zeros((len(rows), ensemble.n_outputs), rules.value.dtype)
    for tree, first in enumerate(trees.output):
        expected[:, first : first + trees.leaf_width] += rules.value[leaves[:, tree]]

    for engine in Walker, Slicer:
        margins = np.zeros_like(expected)
        engine(ensemble, rules, dtype).add_trees(rows, margins, np.nan, len(trees))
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
    layout=st.sampled_from([np.ascontiguousarray, np.asfortranarray]),
)
def test_small_trees(conventions, dtype, seed, leaves, shape, largest_code, count, layout):
    check_engines(random_ensemble(seed, leaves, conventions, *shape, largest_code), dtype, count, layout)


@every_kind
def test_every_size_of_tree_and_thousands_of_cuts(conventions, dtype):
    leaves = [size + step for size in (8, 16, 32, 64, 128, 256, 512, 2048) for step in (-1, 0, 1)]

    check_engines(random_ensemble(1, [*leaves, 4096], conventions, largest_code=100), dtype, 3000)


@every_kind
def test_full_and_nearly_full_trees_among_others(conventions, dtype):
    leaves = [count for depth in range(2, 13) for count in (2**depth, 9, 2**depth * 2 // 3)]
    ensemble = random_ensemble(2, leaves, conventions, 2, balanced=0.7)

    by_levels = suits_levels(ensemble.trees)
    assert not by_levels.all()
    assert set(ensemble.trees.tree_depth[by_levels]) >= set(range(2, 13))
    check_engines(ensemble, dtype, 3000)


@every_kind
def test_symmetric_trees_and_those_one_split_away(conventions, dtype):
    ensemble = random_ensemble(3, [2**depth for depth in range(13) for _ in range(2)], conventions, balanced=1)
    trees = ensemble.trees
    like = trees.roots[trees.tree] + (1 << trees.depth) - 1
    odd = trees.roots[1::2] + np.maximum(0, np.diff(trees.start)[1::2] // 2 - 1)
    like[odd] = odd
    tests = {name: getattr(trees, name)[like] for name in ("feature", "threshold", "kind", "default_left")}

    check_engines(replace(ensemble, trees=replace(trees, categories=trees.categories.take(like), **tests)), dtype, 3000)


@every_kind
@pytest.mark.parametrize("width", [7, 16, 17, 40, 100])
def test_features_anywhere_in_rows_of_any_layout(conventions, dtype, width):
    ensemble = random_ensemble(width, [30] * 5, conventions)
    place = np.append(np.random.default_rng(width).permutation(width - 1)[:5], [width - 1, -1])
    trees = replace(ensemble.trees, feature=place[ensemble.trees.feature])
    ensemble = replace(ensemble, trees=trees, features=Features(width))
    layouts = [
        np.ascontiguousarray,
        np.asfortranarray,
        lambda rows: rows[::-1],
        lambda rows: rows[:, ::-1].copy()[:, ::-1],
        lambda rows: rows.repeat(2, axis=1)[:, ::2],
        lambda rows: np.hstack([rows, rows])[::2, :width],
        lambda rows: np.broadcast_to(rows[0], rows.shape),
        lambda rows: np.lib.stride_tricks.sliding_window_view(rows.ravel()[:600], width),
    ]
    for layout in layouts:
        check_engines(ensemble, dtype, 1040, layout)


@pytest.mark.skipif(sys.platform != "linux", reason="it calls mprotect")
@pytest.mark.parametrize("order", "CF")
def test_nothing_past_the_last_row_is_read(order):
    def before_a_locked_page(rows):
        memory = np.frombuffer(mmap.mmap(-1, 9 * mmap.PAGESIZE), np.uint8)
        locked = ctypes.c_void_p(memory.ctypes.data + 8 * mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(locked, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
        placed = memory[: 8 * mmap.PAGESIZE][-rows.nbytes :].view(rows.dtype).reshape(rows.shape, order=order)
        placed[:] = rows
        return placed

    for count in 16, 17, 512, 513:
        check_engines(random_ensemble(3, [30] * 5, XGBOOST), np.float32, count, before_a_locked_page)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the targets are x86's")
@pytest.mark.parametrize(("cpu", "features"), [("haswell", "+avx,+avx2"), ("x86-64", "")])
def test_other_processors_get_the_same_bits(cpu, features):
    if not set(filter(None, features.split(","))) <= set(CPU_FEATURES):
        pytest.skip("this processor cannot run that code")
    environment = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "xgboost-float32 or lightgbm-float64"]

    run = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)

    assert run.returncode == 0, run.stdout
