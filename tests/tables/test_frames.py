import pickle
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from numpy.testing import assert_array_equal
from xgboost import XGBRegressor

from tests.tables.models import PLANS, nameless, table, train_lightgbm, train_xgboost, trained
from treeio import InputError, from_model
from treeio.tables import encoder
from treeio.tables.encoder import Encoder

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
libraries = pytest.mark.parametrize("library", ["xgboost", "lightgbm"])


def plain(frame):
    return frame.astype({"city": "str", "plan": "Int64"})


def recategorized(frame):
    cities = ["unused", *sorted(frame["city"].cat.categories)]
    return frame.assign(
        city=frame["city"].cat.set_categories(cities), plan=frame["plan"].cat.set_categories([1, 2, 10, 30])
    )


def among_shared_categories(frame, count):
    labels = [f"other {i}" for i in range(count)] + [*frame["city"].cat.categories[::-1]]
    others = pl.Series(labels, dtype=pl.Categorical)
    return pl.from_pandas(plain(frame)).cast({"city": others.dtype})


def in_two_dictionaries(frame):
    return pa.concat_tables(pa.Table.from_pandas(half) for half in (frame[:100], recategorized(frame)[100:]))


FORMS = {
    "pandas": lambda frame: frame,
    "pandas with other codes": recategorized,
    "pandas text": plain,
    "pandas objects": lambda frame: frame.astype(object),
    "pandas nullable": lambda frame: plain(frame).astype({"net income": "Float64", "member": "boolean"}),
    "pandas on arrow": lambda frame: pa.Table.from_pandas(plain(frame)).to_pandas(types_mapper=pd.ArrowDtype),
    "polars text": lambda frame: pl.from_pandas(plain(frame)),
    "polars shared categories": lambda frame: among_shared_categories(frame, 300),
    "polars with very many shared categories": lambda frame: among_shared_categories(frame, 20_000),
    "polars categorical": lambda frame: pl.from_pandas(plain(frame)).cast({"city": pl.Categorical}),
    "polars enum": lambda frame: pl.from_pandas(plain(frame)).cast(
        {"city": pl.Enum(sorted(frame["city"].cat.categories))}
    ),
    "polars lazy": lambda frame: pl.from_pandas(plain(frame)).lazy(),
    "arrow text": lambda frame: pa.Table.from_pandas(plain(frame)),
    "arrow dictionaries": in_two_dictionaries,
    "arrow batch": lambda frame: pa.RecordBatch.from_pandas(recategorized(frame)),
    "dict of lists": lambda frame: frame.to_dict("list"),
    "dict of series": lambda frame: dict(frame.items()),
    "records": lambda frame: frame.to_dict("records"),
    "records with None": lambda frame: pl.from_pandas(plain(frame)).to_dicts(),
    "structured array": lambda frame: frame.to_records(index=False),
}


@libraries
@pytest.mark.parametrize("form", FORMS)
def test_every_form_scores_as_the_library_scores_the_training_frame(library, form):
    own, model = trained(library)
    frame = table(seed=1)
    shuffled = frame[frame.columns[::-1]].assign(note="x", when=pd.Timestamp("2020-01-01"))
    scores = model.predict(FORMS[form](shuffled))
    assert_array_equal(scores, own(frame), strict=True)


@libraries
@pytest.mark.parametrize("form", FORMS)
def test_a_table_without_rows_gives_no_scores(library, form):
    assert trained(library)[1].predict(FORMS[form](table()[:0])).shape == (0,)


@libraries
def test_single_rows_score_as_in_the_frame(library):
    own, model = trained(library)
    frame = table(60, seed=2)
    forms = [
        frame.to_dict("records"),
        pl.from_pandas(plain(frame)).to_dicts(),
        frame.rename(columns=str.upper).to_dict("records"),
        [{name: [value] for name, value in row.items()} for row in frame.to_dict("records")],
        [row for _, row in frame.iterrows()],
        frame.to_numpy().tolist(),
    ]
    known = frame["city"].notna().to_numpy()  # A list without any text is codes.
    for rows in forms:
        chosen = known if isinstance(rows[0], list) else np.ones(len(frame), bool)
        scores = np.concatenate([model.predict(rows[i]) for i in np.flatnonzero(chosen)])
        assert_array_equal(scores, own(frame)[chosen], strict=True)


@libraries
def test_blocks_join_into_the_same_scores_leaves_and_base_margins(library, monkeypatch):
    _, model = trained(library)
    frame, start = table(1300), np.linspace(0, 1, 1300)
    whole = model.predict(frame, base_margin=start), model.predict_leaves(frame)
    monkeypatch.setattr(encoder, "BLOCK_CELLS", 512 * 6)
    encoded = Encoder(model.ensemble).encode(frame)
    assert [len(encoded.block(*span)) for span in encoded.spans()] == [512, 512, 276]
    assert_array_equal(model.predict(frame, threads=2, base_margin=start), whole[0])
    assert_array_equal(model.predict_leaves(frame, threads=2), whole[1])
    with pytest.raises(InputError, match="base_margin"):
        model.predict(frame, threads=2, base_margin=np.zeros(1301))


@pytest.mark.parametrize("train", [train_lightgbm, train_xgboost])
def test_mixed_types_reach_the_library_s_leaves(train):
    rng = np.random.default_rng(0)
    # Above 2**24, float32 merges neighbouring integers. LightGBM keeps them apart in a frame, and not in an array.
    frame = pd.DataFrame(
        {
            "id": 2**24 + rng.integers(0, 40, 500),
            "small": rng.integers(-100, 100, 500).astype(np.int8),
            "single": rng.random(500, np.float32),
            "double": 1 + rng.integers(0, 50, 500) * 1e-8,
        }
    )
    booster, model = train(frame)
    own = getattr(booster, "inplace_predict", booster.predict)
    for form in (frame, pl.from_pandas(frame), pa.Table.from_pandas(frame), frame.to_dict("records")):
        assert_array_equal(model.predict(form), own(frame))
    integers = frame.to_numpy().astype(np.int64)
    assert_array_equal(model.predict(integers), own(integers))


@pytest.mark.parametrize("threads", [1, 3])
def test_long_numeric_frames_with_gaps(threads):
    _, model = nameless()
    rows = np.random.default_rng(0).normal(size=(300_000, 3))
    rows[rows > 1] = np.nan
    one_array, columns = pd.DataFrame(rows), pd.DataFrame(dict(enumerate(rows.T)), copy=False)
    for form in (one_array, columns, pl.from_pandas(columns.add_prefix("f")), pa.Table.from_pandas(columns)):
        assert_array_equal(model.predict(form, threads=threads), model.predict(rows))
    assert np.shares_memory(Encoder(model.ensemble).matrix(one_array), one_array.to_numpy())


def test_decimals_are_rounded_once():
    texts = ["0.1", "1.1", "123456.789012", "0.000007"]
    cells = {f"f{i}": [Decimal(text) for text in texts] for i in range(3)}
    for form in (cells, pl.DataFrame(cells), pa.table(cells), pd.DataFrame(cells)):
        assert Encoder(nameless()[1].ensemble).matrix(form)[:, 0].tolist() == list(map(float, texts))


def test_arrays_lists_and_masks():
    rows, model = nameless()
    scores = model.predict(rows)
    encoded = Encoder(model.ensemble).encode(rows)
    assert encoded.block(*encoded.spans()[0]) is rows
    assert_array_equal(model.predict(rows.tolist()), scores)
    assert_array_equal(model.predict(rows[3]), scores[3:4])
    assert_array_equal(model.predict(rows.astype(">f8")), scores)
    assert_array_equal(model.predict(pickle.loads(pickle.dumps(rows))), scores)
    assert_array_equal(model.predict([None, 1, 2.5]), model.predict(np.array([np.nan, 1, 2.5])))
    assert_array_equal(model.predict(np.ma.masked_less(rows, 0)), model.predict(np.where(rows < 0, np.nan, rows)))
    assert model.predict([]).shape == (0,)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("flights.csv", "Expected a table"),
        (None, "Expected a table"),
        (np.zeros((2, 3, 3)), "3 dimensions"),
        (np.zeros((2, 3), complex), "complex"),
        (np.zeros((2, 4), int), "4 columns, but the model has 3"),
        ([[1, 2, 3], [1, 2]], "differ in length"),
        ([[1, 2, 3], [1, "two", 3]], "Row 1, column 'f1': 'two' is not a number"),
        ({"a": 1, "b": "1_0", "c": 3}, "'1_0' is not a number"),
        ({"a": [1, 2], "b": [1], "c": [1, 2]}, "'b' has 1 values"),
        ({"a": [1, 2], "b": 1, "c": 2}, "'a' must hold one number or label"),
        ([{"a": 1, "b": 2, "c": 3}, {"a": 1, "c": 3}], "Row 1 has no 'b'"),
        ([{"a": 1, "b": 2, "c": 3}, [1, 2, 3]], "Row 1 is not a dict"),
        (pd.DataFrame({"a": [1], "b": [pd.Timestamp("2020")], "c": [1]}), "column 'f1'.*not a number"),
        (pl.DataFrame({"a": [1], "b": [[1, 2]], "c": [1]}), "'b' must hold one number or label"),
    ],
)
def test_bad_tables_say_what_is_wrong(bad, message):
    with pytest.raises(InputError, match=message):
        nameless()[1].predict(bad)


cell = st.one_of(st.none(), st.floats(), st.integers(-(2**40), 2**40), st.booleans())
city = st.sampled_from([None, float("nan"), "NA", "na", " OSLO", "007", 7, "7", "", "Paris"])
plan = st.sampled_from([None, 1, 2.0, "10", True, 0, 3.5])


@libraries
@given(
    row=st.fixed_dictionaries(
        {"net income": cell, "city": city, "age": cell, "plan": plan, "ratio": cell, "member": cell}
    )
)
def test_the_quick_way_for_a_dict_agrees_with_the_general_one(library, row):
    model = trained(library)[1].with_labels({"plan": PLANS})
    with warnings.catch_warnings(record=True) as quick:
        warnings.simplefilter("always")
        score = model.predict(row)
    with warnings.catch_warnings(record=True) as general:
        warnings.simplefilter("always")
        assert_array_equal(score, model.predict([row]), strict=True)
    assert [str(warning.message) for warning in quick] == [str(warning.message) for warning in general]


@libraries
def test_a_few_rows_of_a_wide_frame_of_many_dtypes(library):
    rng, dtypes = np.random.default_rng(0), ["float64", "int64", "float32", "bool", "Int64"]
    columns = {f"x{i}": pd.Series(rng.integers(0, 9, 1200)).astype(dtypes[i % 5]) for i in range(50)}
    frame = pd.DataFrame(columns).assign(kind=pd.Categorical(rng.choice(["a", "b"], 1200)))
    y = frame.drop(columns="kind").to_numpy(float) @ rng.normal(size=50)
    booster = (XGBRegressor(enable_categorical=True) if library == "xgboost" else LGBMRegressor(verbose=-1)).fit(
        frame, y
    )

    for count in 1, 50, 1200:
        assert_array_equal(from_model(booster).predict(frame.iloc[:count, ::-1]), booster.predict(frame[:count]))
