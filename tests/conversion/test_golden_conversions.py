"""Every golden model, written in every model format, against the real library."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treeio
from tests.conversion import oracles
from tests.corpus import CASES, public_models

NO_SUCH_LINK = ("xentlambda", "cross-entropy-lambda", "sqrt", "2.0.3-softmax", "hinge", "expectile", "quantile-sorted")
OWN_SUFFIXES = {"xgboost": ["json", "ubj"], "lightgbm": ["txt"]}
OTHER_SUFFIX = {"xgboost": "txt", "lightgbm": "json"}
TREES = [case for case in CASES if "linear" not in str(case)]


def convert(case, path):
    model = case.load()
    model.save(path, margin=any(word in str(case) for word in NO_SUCH_LINK))
    return model, oracles.open_in_library(path)


@pytest.mark.parametrize("case", TREES, ids=str)
def test_the_other_library_predicts_the_same(case, tmp_path):
    path = tmp_path / f"model.{OTHER_SUFFIX[case.library]}"
    model, booster = convert(case, path)
    rows = oracles.common_rows(model)
    expected = model.predict(rows, margin=any(word in str(case) for word in NO_SUCH_LINK))

    assert_allclose(oracles.predict(booster, rows), expected, rtol=2e-5, atol=2e-6)
    alone = np.concatenate([oracles.predict(booster, rows[[i]]) for i in range(0, len(rows), 40)])
    assert_allclose(alone, expected[::40], rtol=2e-5, atol=2e-6)


@pytest.mark.parametrize("case", [case for case in TREES if "vector-leaf" not in str(case)], ids=str)
def test_both_libraries_give_the_same_shap_values(case, tmp_path):
    oracles.skip_if_too_old(case)
    model, booster = convert(case, tmp_path / f"model.{OTHER_SUFFIX[case.library]}")
    if not len(model.ensemble.trees) or not np.isnan(model.ensemble.missing):
        pytest.skip("the library's own contributions need trees, and NaN for missing")
    own = tmp_path / f"own.{OWN_SUFFIXES[case.library][0]}"
    model.save(own, rounds=model.ensemble.count_rounds())
    rows = oracles.common_rows(model, 60).clip(-1e9, 1e9)
    factor = model.ensemble.margin_factor if case.library == "lightgbm" else 1

    expected = oracles.contributions(oracles.open_in_library(own), rows) * factor

    assert np.isfinite(expected).all()
    assert_allclose(oracles.contributions(booster, rows), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_round_trip_changes_no_bit_and_keeps_what_the_file_said(case, tmp_path):
    model, rows = case.load(), case.rows()
    for suffix in OWN_SUFFIXES[case.library]:
        model.save(path := tmp_path / f"model.{suffix}")
        copy = treeio.load(path)

        for rounds in (None, "all"):
            assert_array_equal(copy.predict(rows, rounds=rounds), model.predict(rows, rounds=rounds), strict=True)
        assert_array_equal(copy.predict_leaves(rows), model.predict_leaves(rows))
        before, after = model.ensemble, copy.ensemble
        assert after.features == before.features
        assert after.source.attributes == before.source.attributes
        assert after.source.parameters.items() >= before.source.parameters.items()
        assert_array_equal(after.trees.cover, before.trees.cover)
        assert_array_equal(after.trees.gain[after.trees.splits], np.nan_to_num(before.trees.gain[before.trees.splits]))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_its_own_library_reads_a_round_trip_as_treeio_reads_the_original(case, tmp_path):
    oracles.skip_if_too_old(case)
    model = case.load()
    rows = oracles.common_rows(model)
    expected = model.predict(rows, margin=True, rounds="all", missing=np.nan)
    for suffix in OWN_SUFFIXES[case.library]:
        model.save(path := tmp_path / f"model.{suffix}")

        margins = oracles.predict(oracles.open_in_library(path), rows, margin=True)

        assert_allclose(margins, expected, rtol=0, atol=2e-5 if "dart" in str(case) or "expectile" in str(case) else 0)


@pytest.mark.parametrize("case", [case for case in CASES if any(w in str(case) for w in NO_SUCH_LINK)], ids=str)
def test_a_link_that_the_target_lacks_is_refused(case, tmp_path):
    with pytest.raises(treeio.ConversionError, match=r"has no objective .* margin=True"):
        case.load().save(tmp_path / f"model.{OTHER_SUFFIX[case.library]}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("case", [case for case in CASES if case not in TREES], ids=str)
def test_a_linear_model_is_refused_by_the_other_format(case, tmp_path):
    with pytest.raises(treeio.ConversionError, match=r"linear.*\.treeio"):
        case.load().save(tmp_path / f"model.{OTHER_SUFFIX[case.library]}")


@pytest.mark.parametrize("path", public_models("xgboost") + public_models("lightgbm"))
def test_published_models_convert(path, tmp_path):
    model = treeio.load(path)
    model = treeio.Model(model.ensemble.up_to(min(5, model.ensemble.n_rounds) or None))
    rows = oracles.common_rows(model, 100)
    own = OWN_SUFFIXES[model.ensemble.source.library]
    for suffix in own if "linear" in path.name else oracles.SUFFIXES:
        model.save(written := tmp_path / f"model.{suffix}", margin=True, codes=True)

        margins = oracles.predict(oracles.open_in_library(written), rows)

        assert_allclose(margins, model.predict(rows, margin=True), rtol=1e-5, atol=1e-5)
