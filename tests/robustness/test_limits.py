"""A file past a limit is refused, and a small file that claims huge sizes allocates nothing huge."""

import gzip
import tracemalloc
from contextlib import contextmanager, suppress

import pytest

import treeio
from fuzz.uses import USES
from tests.robustness import hostile
from treeio.conversion.probes import Domain, Probes
from treeio.layout import limits


@contextmanager
def memory_within(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", hostile.REFUSED)
def test_a_hostile_file_is_refused_in_little_memory(name):
    make, message = hostile.REFUSED[name]
    data = make()

    with memory_within(100), pytest.raises(treeio.ModelFormatError, match=message):
        treeio.load(data)


@pytest.mark.parametrize("name", hostile.ACCEPTED)
def test_a_file_at_a_limit_loads_and_scores_in_little_memory(name):
    data = hostile.ACCEPTED[name]()
    USES["score"](treeio.load(data))  # Compiling kernels is not what is measured.

    with memory_within(100):
        USES["score"](treeio.load(data))


@pytest.mark.parametrize("name", ["most outputs", "largest code", "large codes in many splits"])
def test_a_file_that_would_be_huge_is_not_written(name, tmp_path):
    model = treeio.load(hostile.ACCEPTED[name]())

    with memory_within(100), pytest.raises(treeio.ConversionError, match=r"LightGBM .* \.treeio"):
        model.save(tmp_path / "model.txt")


@pytest.mark.parametrize("name", ["chain", "chain of equal splits", "chain of categories"])
def test_probes_grow_in_line_with_a_chain(name):
    ensemble = treeio.load(hostile.ACCEPTED[name]()).ensemble

    assert len(Probes(ensemble, Domain())) < 10 * ensemble.trees.n_nodes


@pytest.mark.parametrize("use", ["explain", "inspect", "json", "onnx", "sql", "c"])
def test_nothing_recurses_over_a_chain(use):
    USES[use](treeio.load(hostile.xgboost([hostile.chain(1100)])))


def test_a_file_over_the_size_limit_is_not_read(tmp_path):
    with (path := tmp_path / "model.json").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)

    with memory_within(1), pytest.raises(treeio.ModelFormatError, match="limit of 1,024 MiB"):
        treeio.load(path)


@pytest.mark.parametrize(
    ("limit", "data", "message"),
    [
        ("MAX_FILE_BYTES", gzip.compress(bytes(2000)), "larger than"),
        ("MAX_LISTED_CATEGORIES", hostile.lightgbm(hostile.lightgbm_set(40) + f"{2**32 - 1} " * 40), "categories"),
    ],
    ids=["unzipped size", "categories"],
)
def test_limits_that_take_a_large_file_to_pass(limit, data, message, monkeypatch):
    monkeypatch.setattr(limits, limit, 1000)

    with pytest.raises(treeio.ModelFormatError, match=message):
        treeio.load(data)


@pytest.mark.parametrize("depth", [100, 900, 1020])
def test_nested_values_in_a_field_that_is_kept_do_no_harm(depth):
    data = hostile.xgboost().replace(b'"feature_types": []', b'"feature_types": [%b]' % hostile.nested(depth))

    with suppress(treeio.ModelFormatError):  # Python 3.11 cannot print the deepest.
        assert treeio.load(data).ensemble.source.details["feature_types"] == [hostile.nested(depth).decode()]
