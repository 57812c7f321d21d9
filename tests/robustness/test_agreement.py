"""A slice of `python -m fuzz.agreement`: the libraries train random models, and treeio must answer as they do."""

import pytest

from fuzz.agreement import check

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LABELS_OF_UNUSED_COLUMNS, MIDPOINTS_OF_FLOAT32 = [61, 337], [143, 285]


@pytest.mark.parametrize("seed", [*range(40), *LABELS_OF_UNUSED_COLUMNS, *MIDPOINTS_OF_FLOAT32])
def test_a_random_model_agrees(seed, tmp_path):
    assert {"scores and leaves", "converted to treeio", "converted to onnx"} <= set(check(seed, tmp_path))
