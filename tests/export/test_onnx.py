"""ONNX files give the model's answers in onnxruntime."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treeio
from tests.corpus import case
from tests.export.engines import onnx_session
from tests.export.models import ODD_TEXT, assert_agrees, chain, every_model, labelled, sample
from treeio.formats.onnx import write_onnx


@pytest.mark.parametrize("precision", ["float64", "float32"])
@every_model
def test_answers(name, precision):
    ensemble, rows = sample(name)
    with np.errstate(over="ignore"):
        rows = rows.astype(precision)

    [results] = onnx_session(write_onnx(ensemble, precision=precision)).run(["prediction"], {"features": rows})

    assert_agrees(results, ensemble, rows)
    assert results.dtype == ensemble.conventions.sum_precision


@pytest.mark.parametrize("golden", [case("xgboost", "3.4.1-regression-names"), case("lightgbm", "4.7.0-zero-missing")])
def test_saved_margins_are_the_librarys_bit_for_bit(golden, tmp_path):
    golden.load().save(tmp_path / "model.onnx", margin=True)

    [margins] = onnx_session((tmp_path / "model.onnx").read_bytes()).run(
        None, {"features": golden.rows().astype(float)}
    )

    assert_array_equal(margins, golden.array("margin"), strict=True)


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize(("labels", "unseen"), [(ODD_TEXT, ""), ([2**40 + 1, 2**40, -3], 0), ([True, False], np.nan)])
def test_named_inputs_take_labels(labels, unseen, precision):
    ensemble = labelled(labels, names=["__Cast1", 'a "b"'])
    sizes = np.resize([0.5, 0.75, np.nan], len(labels) + 1).astype(precision)
    session = onnx_session(write_onnx(ensemble, named_inputs=True, precision=precision))
    given = np.array([*labels, unseen], object if isinstance(unseen, str) else np.float64)

    [results] = session.run(None, {"__Cast1": sizes, 'a "b"': given})

    assert_agrees(results, ensemble, np.c_[sizes, [*range(len(labels)), np.nan]])
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == {'a "b"': labels}


@pytest.mark.parametrize("count", [0, 1, 2001])
def test_a_chain_2000_deep_on_any_number_of_rows(count):
    ensemble, rows = chain(2000), np.arange(count)[:, None] * 2 / 7

    [results] = onnx_session(write_onnx(ensemble)).run(None, {"features": rows})

    assert_agrees(results, ensemble, rows)


@pytest.mark.parametrize(
    ("ensemble", "message"),
    [
        (labelled("ab", names=["prediction", "kind"]), "'prediction' is empty or taken"),
        (labelled([2**60, 2**60 + 1]), "the same as float64"),
        (case("xgboost", "3.1.3-cat-non-ascii").load().ensemble, "with_labels"),
    ],
)
def test_inputs_that_cannot_be_named_are_refused(ensemble, message):
    with pytest.raises(treeio.ConversionError, match=message):
        write_onnx(ensemble, named_inputs=True)


def test_an_unknown_precision_is_refused():
    with pytest.raises(treeio.InputError, match="float16"):
        write_onnx(chain(1), precision="float16")


def test_the_softplus_of_a_huge_margin_is_that_margin():
    golden = case("lightgbm", "4.5.0-cross-entropy-lambda")
    ensemble, rows = replace(golden.load().ensemble, base_margin=[1000]), golden.rows()

    [results] = onnx_session(write_onnx(ensemble)).run(["prediction"], {"features": rows})

    assert results == pytest.approx(treeio.Model(ensemble).predict(rows, margin=True), rel=1e-14)
