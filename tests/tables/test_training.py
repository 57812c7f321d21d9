import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from tests.tables.models import CITIES, table
from treeio import InputError
from treeio.layout import Features
from treeio.tables.encoder import Encoder
from treeio.tables.reading import read_training_table
from treeio.tables.training import features_of, split_target, target_values


def test_categories_keep_their_order_text_is_sorted_and_ordered_ones_stay_numeric():
    size = pd.Categorical(["S", "L"] * 200, ["S", "M", "L"], ordered=True)
    frame = table().assign(size=size, text=["b", None, "a", "b"] * 100, zone=[7, 3] * 200)
    features = features_of(frame, categorical=["Zone"])
    assert features.names == tuple(frame.columns)
    assert features.categorical == {1, 3, 7, 8}
    assert features.labels == {1: tuple(CITIES), 3: (30, 10, 2, 1), 6: ("S", "M", "L"), 7: ("a", "b"), 8: (3, 7)}
    assert_array_equal(Encoder(features).matrix(frame)[:2, 6:], [[0, 1, 1], [2, np.nan, 0]])


def test_an_array_has_codes_and_no_names():
    assert features_of(np.zeros((2, 3)), [1]) == Features(3, categorical=frozenset([1]))
    assert features_of(pd.DataFrame(np.zeros((2, 3)))) == Features(3)


def test_the_target_is_taken_out():
    rest, target = split_target(pl.DataFrame({"a": [1, 2], "Kind": ["x", None], "b": [3, 4]}), "kind")
    assert target.tolist() == ["x", None]
    assert Encoder(features_of(rest)).matrix(rest).tolist() == [[1, 3], [2, 4]]
    assert target_values(pd.Series([3, 5], dtype="category")).tolist() == [3, 5]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "more than one column 'a'"),
        (pd.DataFrame({"when": [pd.Timestamp("2020")]}), "'when' holds Timestamp"),
    ],
)
def test_what_cannot_be_a_feature_is_refused(frame, message):
    with pytest.raises(InputError, match=message):
        features_of(frame)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_frame_of_floats_keeps_its_columns_around_the_target(make):
    rest, target = split_target(make({"a": [1.0], "y": [2.0], "b": [3.0]}), "y")
    assert features_of(rest) == Features(2, ("a", "b"))
    assert Encoder(Features(2, ("b", "a"))).matrix(rest).tolist() == [[3, 1]]
    assert target.tolist() == [2]


def test_columns_with_points_outvote_a_stray_decimal_comma(tmp_path):
    (tmp_path / "data.tsv").write_text("y\tx\n1.5\t2,5\n2.5\t3\n")
    with pytest.raises(InputError, match="column 'x': '2,5'"):
        read_training_table(tmp_path / "data.tsv", "y")
