"""C files compile without a warning, and give the model's answers."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treeio
from tests.corpus import case
from tests.export.engines import STRICT_C, Compiled
from tests.export.models import ODD_TEXT, assert_agrees, chain, every_model, labelled, sample
from tests.programs import program
from treeio.formats.c import write_c
from treeio.formats.exports import result_width
from treeio.layout import LabelList

CALLER = r"""
#define RISK_DECLARATIONS_ONLY
#include "risk.c"
#include <stdio.h>
int main(void) {
    double row[RISK_FEATURES] = {0.5, 0}, result[RISK_RESULTS];
    row[1] = risk_code(1, "it's");
    risk_predict(row, 1, result);
    printf("%s|%.17g", risk_feature_names[0], result[0]);
    return 0;
}
"""


@every_model
def test_answers(name, tmp_path):
    ensemble, rows = sample(name)
    width = result_width(ensemble)

    results = Compiled(write_c(ensemble), tmp_path).predict(rows, (len(rows), width) if width > 1 else len(rows))

    assert_agrees(results, ensemble, rows)


@pytest.mark.parametrize("golden", [case("xgboost", "2.0.3-vector-leaf"), case("lightgbm", "4.7.0-linear")], ids=str)
def test_saved_margins_are_the_librarys_bit_for_bit(golden, tmp_path):
    golden.load().save(tmp_path / "saved.c", margin=True)
    expected = golden.array("margin")

    margins = Compiled((tmp_path / "saved.c").read_bytes(), tmp_path).predict(golden.rows(), expected.shape)

    assert_array_equal(margins, expected)


def test_a_chain_2000_deep(tmp_path):
    ensemble, rows = chain(2000), np.arange(2001)[:, None] * 2 / 7

    assert_agrees(Compiled(write_c(ensemble), tmp_path).predict(rows, len(rows)), ensemble, rows)


def test_labels_stay_text(tmp_path):
    compiled = Compiled(write_c(labelled(ODD_TEXT)), tmp_path)

    assert [compiled.code(1, label) for label in ODD_TEXT] == list(range(len(ODD_TEXT)))
    assert np.isnan([compiled.code(1, "other"), compiled.code(0, ODD_TEXT[0]), compiled.code(2, "")]).all()


def test_labels_that_the_file_leaves_open_are_coded_if_they_can_be(tmp_path, tmp_path_factory):
    def with_open_lists(*lists):
        ensemble = labelled(["a", "b"])
        unpaired = tuple(LabelList(labels, (0, 1)) for labels in lists)
        return replace(ensemble, features=replace(ensemble.features, labels={}, unpaired_labels=unpaired))

    assert Compiled(write_c(with_open_lists(("a", "b"))), tmp_path).code(1, "b") == 1
    ambiguous, rows = with_open_lists(("a", "b"), ("b", "c")), np.array([[0.5, 1]])
    compiled = Compiled(write_c(ambiguous), tmp_path_factory.mktemp("ambiguous"))
    assert_agrees(compiled.predict(rows, 1), ambiguous, rows)
    assert not hasattr(compiled.library, "model_code")


def test_another_file_can_call_it_by_its_prefix(tmp_path):
    ensemble = labelled(ODD_TEXT, names=["".join(ODD_TEXT), "kind"])
    (tmp_path / "risk.c").write_bytes(write_c(ensemble, prefix="risk"))
    (tmp_path / "main.c").write_text(CALLER)
    subprocess.run([program("cc"), *STRICT_C, "-O2", "main.c", "risk.c", "-o", "main", "-lm"], cwd=tmp_path, check=True)

    name, result = subprocess.check_output([tmp_path / "main"], encoding="utf-8").split("|")

    assert name == "".join(ODD_TEXT)
    assert_agrees(np.array([float(result)]), ensemble, np.array([[0.5, 1]]))


def test_fast_math_which_would_lose_missing_values_does_not_compile(tmp_path):
    (tmp_path / "model.c").write_bytes(write_c(chain(1)))

    run = subprocess.run([program("cc"), "-ffast-math", "-c", "model.c"], cwd=tmp_path, capture_output=True, text=True)

    assert run.returncode != 0
    assert "without -ffast-math" in run.stderr


def test_what_c_cannot_spell_is_refused():
    with pytest.raises(treeio.InputError, match="prefix"):
        write_c(chain(1), prefix="my model")
    with pytest.raises(treeio.ConversionError, match="NUL"):
        write_c(labelled(["a\0b"]))
