import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests.tables.models import nameless, table, trained
from treeio import InputError
from treeio.tables.names import find_columns


@pytest.mark.parametrize(
    ("wanted", "columns", "positions"),
    [
        (["a", "b"], ["x", "b", "x", "a"], [3, 1]),
        (["net_income", "Age"], [" age ", "Net  Income"], [1, 0]),
        (["a", "A"], ["A", "a"], [1, 0]),
        (["a", "A"], ["A", " a"], [1, 0]),
        (["a_b"], ["a b", "a_b"], [1]),
        (["café"], ["cafe\N{COMBINING ACUTE ACCENT}"], [0]),
        (["a", "a"], ["a", "a"], [0, 1]),
    ],
)
def test_columns_are_found(wanted, columns, positions):
    assert find_columns(wanted, columns) == positions


@pytest.mark.parametrize(
    ("wanted", "columns", "message"),
    [
        (["a", "b"], ["a", "b", "a"], "ambiguous"),
        (["age"], ["Age", "AGE"], "ambiguous"),
        (["ab", "Ab"], ["AB"], "ambiguous"),
        (["a", "A"], ["a"], "no column 'A'"),
        (["income", "age"], ["age", "incme", "id"], r"no column 'income' \(nearest: 'incme'\)"),
    ],
)
def test_doubt_is_an_error(wanted, columns, message):
    with pytest.raises(InputError, match=message):
        find_columns(wanted, columns)


def test_a_repeated_feature_column_is_refused_and_a_repeated_extra_is_not():
    own, model = trained("xgboost")
    frame = table()
    with pytest.raises(InputError, match="ambiguous"):
        model.predict(pd.concat([frame, frame["age"]], axis=1))
    extra = pd.Series(0, frame.index, name="extra")
    assert_array_equal(model.predict(pd.concat([extra, frame, extra], axis=1)), own(frame))


def test_a_dict_without_a_feature_names_it():
    row = table().iloc[0].rename({"age": "aeg"}).to_dict()
    with pytest.raises(InputError, match=r"'age' \(nearest: 'aeg'"):
        trained("xgboost")[1].predict(row)


@pytest.mark.parametrize("prefix", ["Column_", "f", "column_"])
def test_a_model_without_names_follows_its_default_names_in_any_order(prefix):
    rows, model = nameless()
    frame = pd.DataFrame(rows).add_prefix(prefix).iloc[:, [2, 0, 1]]
    assert_array_equal(model.predict(frame), model.predict(rows))
    assert_array_equal(model.predict(frame.iloc[0].to_dict()), model.predict(rows[:1]))


@pytest.mark.parametrize("columns", [["c", "a", "b"], [0, 1, 2], ["f1", "f2", "f3"]])
def test_a_model_without_names_goes_by_position(columns):
    rows, model = nameless()
    assert_array_equal(model.predict(pd.DataFrame(rows, columns=columns)), model.predict(rows))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([2, 0, 1], "out of order"),
        (["f1", "f10", "f2"], "out of order"),
        (["f1", "f0", "id"], "out of order"),
        (["id", "f0", "f1"], "out of order"),
        (["Unnamed: 0", "a", "b"], "row numbers"),
        (["a", "b"], "2 columns, but the model has 3"),
        (["a", "b", "c", "d"], "4 columns, but the model has 3"),
    ],
)
def test_a_model_without_names_refuses_columns_that_look_misplaced(columns, message):
    with pytest.raises(InputError, match=message):
        nameless()[1].predict(pd.DataFrame([range(len(columns))], columns=columns))
