"""Every golden model gives the answers of the release that wrote it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.corpus import CASES

# Invalid category codes follow today's rule, which test_xgboost_oracle.py checks for this file.
ANSWERED = [case for case in CASES if case.folder.name != "1.6.2-cat-invalid"]


def margin_tolerance(case):
    adds_base_margin_last = case.library == "xgboost" and case.meta["release"] < "1.3"
    return 2e-6 if adds_base_margin_last or "expectile" in case.folder.name else 0


@pytest.mark.parametrize("copies", [1, 20], ids=["few rows", "many rows"])
@pytest.mark.parametrize("case", ANSWERED, ids=str)
def test_margins(case, copies):
    rows, expected = (np.concatenate([array] * copies) for array in (case.rows(), case.array("margin")))

    margins = case.load().predict(rows, margin=True, rounds="all", missing=case.meta.get("missing"))

    assert_allclose(margins, expected, rtol=0, atol=margin_tolerance(case), strict=True)


@pytest.mark.parametrize("case", ANSWERED, ids=str)
def test_outputs(case):
    outputs = case.load().predict(case.rows(), rounds="all", missing=case.meta.get("missing"))

    rtol = 3e-7 if case.library == "xgboost" else 1e-14
    assert_allclose(outputs, case.array("output"), rtol=rtol, atol=margin_tolerance(case), strict=True)


@pytest.mark.parametrize("case", [case for case in CASES if case.has("margin_best")], ids=str)
def test_a_model_saved_by_the_wrapper_stops_at_its_best_round(case):
    model = case.load()

    assert_array_equal(model.predict(case.rows(), margin=True), case.array("margin_best"))
    assert_array_equal(model.predict(case.rows(), margin=True, rounds="best"), case.array("margin_best"))


@pytest.mark.parametrize("case", [case for case in CASES if "categories" in case.meta], ids=str)
def test_stored_labels_are_the_training_labels_or_marked_as_damaged(case):
    features = case.load().ensemble.features
    stored = {features.name(feature): list(labels) for feature, labels in features.labels.items()}
    damaged = {features.name(feature) for feature in features.damaged_labels}

    recorded = case.meta["categories"] if case.meta["release"] >= "3.1" else {}
    assert bool(damaged) == case.meta.get("category_names_damaged", False)
    assert stored == {name: labels for name, labels in recorded.items() if name not in damaged}
