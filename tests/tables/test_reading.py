import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.corpus import case
from tests.tables.models import PLANS, nameless, table, trained
from treeio import InputError
from treeio.tables import streams
from treeio.tables.empty_rows import EmptyRowWarning
from treeio.tables.encoder import Encoder
from treeio.tables.reading import read_batches, read_table, read_training_table
from treeio.tables.unseen import UnseenLabelWarning
from treeio.tables.writing import write_results

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
FRAME = table(90).astype({"ratio": float, "plan": "Int64"}).assign(note='a, "b";\nc')
CLEAN = FRAME.to_csv(index=False)
BARE = FRAME.drop(columns="note").to_csv(index=False)
HEADER = "net income,city,age,plan,ratio,member\n"


@pytest.fixture(params=[1 << 23, 700], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", request.param)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (path := tmp_path / "data [1]*.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def named():
    return trained("lightgbm")[1].with_labels({"plan": PLANS}).ensemble


def rows_of(path, ensemble=None, **options):
    return np.concatenate([batch.rows for batch in read_batches(path, ensemble or named(), **options)])


def with_missing_as(word):
    return FRAME.assign(city=FRAME["city"].astype(object).fillna("")).to_csv(index=False, na_rep=word)


SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "semicolons and decimal points": FRAME.to_csv(index=False, sep=";"),
    "tabs and decimal commas": FRAME.to_csv(index=False, sep="\t", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": BARE.replace("\n", "\r"),
    "utf-16": FRAME.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": '"Customers by age, city\nExported 2024-01-01;;\n,,,,,,\n\n' + CLEAN,
    "blank lines": BARE.replace("\n", "\n\n  \n", 40) + "\n\n",
    "no last line end": CLEAN.rstrip(),
    "index": FRAME.to_csv(),
    "NA": with_missing_as("NA"),
    "null": with_missing_as("NULL"),
    "spaces": BARE.replace(",", ", ").replace("New York", '"New York"'),
    "trailing separators": BARE.replace("\n", ",\n"),
    "trailing separators in rows": BARE.replace("\n", ",\n").replace("member,", "member"),
    "header in capitals": FRAME.rename(columns=str.upper).to_csv(index=False),
    "stray quotes": BARE.replace("\n", ',5" disk\n'),
    "typographic minus": BARE.replace("\n-", "\n\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_an_untidy_file_reads_exactly_as_the_frame(form, saved, blocks):
    assert_array_equal(rows_of(saved(SAVED_AS[form])), Encoder(named()).matrix(FRAME))


@given(st.lists(st.floats(allow_nan=False), min_size=3, max_size=3), st.sampled_from(["{!r}", "{:.25e}", " {!r} "]))
def test_floats_are_read_exactly(tmp_path_factory, values, form):
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    path.write_text("a,b,c\n" + ",".join(map(form.format, values)))
    assert rows_of(path, nameless()[1].ensemble).tolist() == [values]


@pytest.mark.parametrize(("separator", "mark"), [",.", ";,", ";.", "\t,"])
def test_a_column_may_turn_fractional_late(separator, mark, saved, blocks):
    text = "a,b,c\n" + "1,2,3\n" * 500 + "1,2.5,NA\n"
    rows = rows_of(saved(text.replace(",", separator).replace(".", mark)), nameless()[1].ensemble)
    assert_array_equal(rows, [[1, 2, 3]] * 500 + [[1, 2.5, np.nan]])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding, saved, blocks):
    text = HEADER + "1,Lima,1,1,1,1\n" * 200 + "1,Zürich,1,1,1,1\n" * 200
    assert rows_of(saved(text.encode(encoding)))[:, 1].tolist() == [5] * 200 + [0] * 200


GOOD = "1.5,Lima,20,1,0.5,true\n" * 60


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\n" + HEADER + GOOD + "\n1,Lima,old,1,x,1\n", "Line 65, column 'age': 'old' is not a number"),
        (CLEAN + "1,Lima,#DIV/0!,1,1,1,\n", "Line 182, column 'age': '#DIV/0!'"),
        (HEADER + GOOD + '"1,234",Lima,1,1,1,1\n', "Line 62, column 'net income': '1,234'.*thousands"),
        (HEADER + GOOD + '"1,5",Lima,1,1,1,1\n', "Line 62, column 'net income': '1,5'"),
        ((HEADER + GOOD).replace(",", ";").replace(".", ",") + "1.234;Lima;1;1;1;1\n", "Line 62.*'1.234'.*comma"),
        (HEADER.replace(",", ";") + "1.234;Lima;1;1;1;1\n", "Line 2.*'1.234'.*thousands"),
        (HEADER.replace(",", "\t") + "1,234\tLima\t1\t1\t1\t1\n", "Line 2.*'1,234'.*thousands"),
        (HEADER + GOOD + "1,234,Lima,1,1,1,1\n" + GOOD, "Line 62 has 7 cells, but the table has 6"),
        (HEADER + GOOD + "1,Lima,1", "Line 62 has 3 cells"),
        (HEADER + GOOD + '1,"Lima,1,1,1,1\n' + GOOD, "Line 62: a quotation mark is never closed"),
        (HEADER.replace("age", "aeg") + GOOD, r"no column 'age' \(nearest: 'aeg'"),
        (HEADER.replace("\n", ",age\n") + GOOD.replace("\n", ",1\n"), "ambiguous"),
        (GOOD, "Add a header line"),
        ("\n\n", "empty"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x00", "not a CSV"),
        (b"PAR1\x15\x04\x15", "cannot be read as Parquet"),
        (gzip.compress(CLEAN.encode())[:-20], "cut short"),
    ],
    ids=lambda value: str(value)[:30] if len(value) < 70 else "",
)
def test_a_bad_file_names_the_place_and_the_cause(content, message, saved, blocks):
    with pytest.raises(InputError, match=rf"data \[1\]\*.csv: .*{message}"):
        rows_of(saved(content))


def test_kept_columns_are_untouched(saved, blocks):
    text = HEADER.replace("\n", ",id\n") + "1.50,lima,020,1,1,1,007\n2,NA,NA,1,1,1, NA\n" * 40
    kept = pl.concat(batch.kept for batch in read_batches(saved(text), named(), ["id", "Age", "net income", "city"]))
    assert kept.columns == ["id", "age", "net income", "city"]
    assert kept.rows() == [("007", "020", "1.50", "lima"), (" NA", "NA", "2", "NA")] * 40


def test_one_warning_counts_the_unseen_labels_of_the_whole_file(saved, blocks):
    with pytest.warns(UnseenLabelWarning, match="'city' has 'Rome' in 120 rows") as caught:
        rows_of(saved(HEADER + GOOD.replace("Lima", "Rome") * 2))
    assert len(caught) == 1


@pytest.mark.parametrize(
    "text",
    [
        HEADER + GOOD + ",,,,,\n" + GOOD,
        HEADER + GOOD * 2 + ",,,,,\n" * 300,
        f"id,{HEADER}" + "7,,Lima,1,1,1,1\n" * 60 + ",,,,,,\n" + "8,1,Lima,1,1,1,1\n" * 60,
    ],
    ids=["no other gaps", "after the data", "an identifier"],
)
def test_spacers_are_skipped(text, saved, blocks):
    with pytest.warns(EmptyRowWarning, match="skipped"):
        assert len(rows_of(saved(text))) == 120


@pytest.mark.parametrize("name", ["3.4.1-cat-strings-ubj", "3.1.3-cat-integers-ubj", "3.5.0-cat-non-ascii"])
def test_a_record_with_every_value_missing_is_scored(name):
    golden = case("xgboost", name)
    model = golden.load()
    with pytest.warns(EmptyRowWarning, match="1 empty row was read as missing"):
        scores = model.predict(read_table(golden.folder / "input.csv", model.ensemble))
    assert_allclose(scores, golden.array("output"), rtol=1e-6)


@pytest.mark.parametrize(
    "write",
    [
        lambda frame: frame.to_csv(index=False, header=False),
        lambda frame: frame.to_csv(index=False, header=False, sep=";", decimal=","),
        lambda frame: frame.to_csv(index=False),
        lambda frame: frame.to_csv(),
        lambda frame: "Readings\n\n" + frame.to_csv(header=["a", "b", "c"], sep="\t"),
        lambda frame: "Readings,,\n,,\n" + frame.to_csv(header=["a", "b", "c"], index=False),
        lambda frame: frame.add_prefix("Column_").iloc[:, ::-1].to_csv(index=False),
    ],
)
def test_a_model_without_names_loses_no_row_and_gains_no_column(write, saved, blocks):
    rows, model = nameless()
    assert_array_equal(rows_of(saved(write(pd.DataFrame(rows))), model.ensemble), rows)


def test_a_model_without_names_passes_over_kept_columns(saved):
    path = saved("a,id,b,c\n1,x,2,3\n")
    assert rows_of(path, nameless()[1].ensemble, keep=["id"]).tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,2\n5,6,7\n", "could be a header or a row"),
        ("2,0,1\n0.5,6,7\n", "out of order"),
        (",a,b\n0,1.5,2.5\n", "2 columns, but the model has 3"),
        ("0,1.5,2.5,3.5\n1,1.5,2.5,3.5\n", "4 columns, but the model has 3"),
        ("1.5,oops,3\n1,2,3\n", "Line 1, column 'f1': 'oops'"),
        ("1.5,2\n1,2,3\n1,2,3\n", "2 columns|Line 1 has 2"),
    ],
)
def test_a_model_without_names_refuses_a_doubtful_file(text, message, saved):
    with pytest.raises(InputError, match=message):
        rows_of(saved(text), nameless()[1].ensemble)


def test_parquet_parts_are_read_in_order_whatever_their_types(tmp_path):
    frame = pl.from_pandas(FRAME)
    for number, part in enumerate(frame.iter_slices(8)):
        part = part.cast({"age": pl.Float32}).select(part.columns[::-1]) if number % 2 else part
        part.write_parquet(tmp_path / f"part.{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert_array_equal(rows_of(tmp_path), Encoder(named()).matrix(FRAME))
    assert_array_equal(Encoder(named()).matrix(read_table(tmp_path, named())), Encoder(named()).matrix(FRAME))


def test_a_partition_folder_s_name_is_a_column_that_keeps_its_text(tmp_path):
    frame = FRAME.dropna().astype({"city": str}).sort_values("city", kind="stable").query("city in ['007', 'New York']")
    frame.to_parquet(tmp_path / "data", partition_cols=["city"])
    batches = list(read_batches(tmp_path / "data", named(), ["city"]))
    assert_array_equal(np.concatenate([batch.rows for batch in batches]), Encoder(named()).matrix(frame))
    assert pl.concat(batch.kept for batch in batches)["city"].to_list() == frame["city"].tolist()


def test_a_bad_parquet_cell_is_counted_from_the_start(tmp_path):
    for name, last in ("1", "3"), ("2", "three"):
        pl.DataFrame({"a": [1, 1], "b": [2, 2], "c": ["3", last]}).write_parquet(tmp_path / name)
    with pytest.raises(InputError, match="Row 3, column 'f2': 'three'"):
        rows_of(tmp_path, nameless()[1].ensemble)


def test_a_file_without_a_header_may_start_with_missing_values(saved):
    with pytest.warns(EmptyRowWarning, match="read as missing"):
        assert len(rows_of(saved(",,\n1.5,,3\n"), nameless()[1].ensemble)) == 2


@pytest.mark.parametrize("write", ["write_csv", "write_parquet"])
def test_names_are_not_patterns(write, tmp_path):
    getattr(pl.DataFrame({"*": [1.5], "^.*$": ["x"], "b": [2], "c": [True]}), write)(tmp_path / "data")
    [batch] = read_batches(tmp_path / "data", nameless()[1].ensemble, ["^.*$"])
    assert batch.rows.tolist() == [[1.5, 2, 1]]
    write_results(tmp_path / "out.parquet", [batch.beside({"score": [1]})])
    assert pl.read_parquet(tmp_path / "out.parquet").to_dicts() == [{"^.*$": "x", "score": 1}]


def test_a_file_with_no_rows_gives_one_empty_batch(saved, tmp_path):
    pl.from_pandas(FRAME[:0]).write_parquet(tmp_path / "empty")
    assert rows_of(saved(HEADER)).shape == rows_of(tmp_path / "empty").shape == (0, 6)


def test_a_training_file_s_types_follow_from_all_its_rows(saved, blocks):
    text = "Sales by price\n;price;late;code;sold;n\n" + "0;1;2;7;True;NA\n" * 200 + "1;2;2,5;x;false;3\n" * 100
    frame = read_training_table(saved(text), "Price")
    types = {"price": pl.Int64, "late": pl.Float64, "code": pl.String, "sold": pl.Boolean, "n": pl.Int64}
    assert frame.schema == types
    assert (frame.row(0), frame.row(-1)) == ((1, 2.0, "7", True, None), (2, 2.5, "x", False, 3))


def test_a_stray_word_does_not_turn_a_training_column_into_labels(saved, blocks):
    with pytest.raises(InputError, match="Line 2, column 'x': '1,200' is not a plain number"):
        read_training_table(saved('y,x\n1,"1,200"\n2,900\n'), "y")
    path = saved("y,x\n" + "1,2\n" * 300 + "1,2o\n")
    with pytest.raises(InputError, match="Line 302, column 'x': '2o' is not a plain number"):
        read_training_table(path, "y")
    assert read_training_table(path, "y", categorical=["x"])["x"][-2:].to_list() == ["2", "2o"]
