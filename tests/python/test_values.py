"""Values that pandas, Polars, pyarrow or DuckDB would change on their way."""

import datetime
import io
import json
import sqlite3
import subprocess
import sys
import uuid
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest

import datafusion_permafrost as pf

NAN = float("nan")
DAY, NOON = datetime.date(2021, 1, 1), datetime.datetime(2021, 1, 2, 12)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.permafrost"


def test_frames_in_turn_keep_their_index(path, tmp_path):
    text = "sku,n\na,1\nb,2\nc,3\n"
    for index in ("sku", "n", None):
        whole = pd.read_csv(io.StringIO(text), index_col=index)
        pf.freeze(pd.read_csv(io.StringIO(text), index_col=index, chunksize=2), path)
        pf.freeze(pf.peek(path, batch_size=1), tmp_path / "again.permafrost")
        pd.testing.assert_frame_equal(pf.unfreeze(tmp_path / "again.permafrost"), whole)
        assert len(pf.read_table(path).column_names) == 2


@pytest.mark.parametrize(
    ("first", "second", "both"),
    [
        (NAN, "01310", [None, "01310"]),
        (Decimal("1.5"), 1.26, [Decimal("1.5"), Decimal("1.26")]),
        (1, 2.5, [1, 2.5]),
        ({"a": 1}, {"a": 2, "b": "x"}, [{"a": 1, "b": None}, {"a": 2, "b": "x"}]),
    ],
)
def test_frames_in_turn_get_one_type(path, first, second, both):
    pf.freeze((pd.DataFrame({"v": [value]}) for value in (first, second)), path)
    assert pf.read_table(path)["v"].to_pylist() == both


def test_frames_of_different_periods_are_refused(path):
    frames = (pd.DataFrame({"p": [pd.Period("2024-01-05", freq)]}) for freq in "MD")
    with pytest.raises(ValueError, match="periods"):
        pf.freeze(frames, path)


def test_frames_are_pulled_on_the_callers_thread(path):
    database = sqlite3.connect(":memory:")
    pf.freeze(pd.read_sql("SELECT 1 AS n UNION SELECT 2", database, chunksize=1), path)
    assert pf.read_table(path).to_pydict() == {"n": [1, 2]}


@pytest.mark.parametrize(
    "values",
    [
        [DAY, NOON],
        [NOON, 5],
        [NOON, NOON.replace(tzinfo=datetime.UTC)],
        [[DAY], [NOON]],
        [pd.Timestamp("2021-01-01 00:00:00.000000001")],
        [datetime.time(1, tzinfo=datetime.UTC)],
        ["a", b"b"],
    ],
)
def test_objects_that_one_type_would_change_are_refused(path, values):
    with pytest.raises(TypeError, match="mixed"):
        pf.freeze(pd.DataFrame({"mixed": pd.Series(values, dtype=object)}), path)


def test_integers_beside_a_null_stay_integers(path):
    pf.freeze(pa.table({"n": [1234567890123456789, None]}), path)
    query = pf.sql(f"SELECT * FROM '{path}'")
    for frame in (pf.unfreeze(path), next(pf.peek(path)), query.to_pandas()):
        assert (frame["n"].dtype, frame["n"][0]) == ("Int64", 1234567890123456789)


def test_json_has_every_digit_and_a_named_index(path):
    moment = pd.Timestamp("2021-01-01 00:00:00.000000001")
    pf.freeze(pd.DataFrame({"k": ["a"], "x": [1e-12], "t": [moment]}).set_index("k"), path)
    rows = json.loads(pf.unfreeze(path, output_format="json"))
    assert rows == [{"k": "a", "x": 1e-12, "t": moment.isoformat()}]


def test_files_that_differ_in_their_enums_keep_every_value(tmp_path, run):
    for name, values in enumerate((["old"], ["old", "new"])):
        frame = pl.DataFrame({"e": values}, schema={"e": pl.Enum(values)})
        pf.freeze(frame, tmp_path / "t" / f"{name}.permafrost")
    run("unfreeze", tmp_path / "t", "-o", tmp_path / "t.parquet")
    for frame in (
        pf.scan_polars(tmp_path / "t").collect(),
        pl.read_parquet(tmp_path / "t.parquet"),
    ):
        assert frame["e"].to_list() == ["old", "old", "new"]


def test_what_pandas_says_of_only_one_file_is_not_said_of_all(tmp_path):
    for name, (freq, levels, number) in enumerate((("M", "ab", 1), ("D", "ba", 2.5))):
        columns = {
            "p": pd.period_range("2021-01-01", periods=1, freq=freq),
            "c": pd.Categorical([levels[0]], list(levels), ordered=True),
            "n": pd.array([number]),
        }
        pf.freeze(pd.DataFrame(columns), tmp_path / f"{name}.permafrost")
    frame = pf.unfreeze(tmp_path)
    assert not isinstance(frame["p"].dtype, pd.PeriodDtype)
    assert (list(frame["c"]), frame["c"].cat.ordered) == (["a", "b"], False)
    assert list(frame["n"]) == [1, 2.5]


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_a_filter_on_times_is_exact(path, unit):
    nano = pd.Timedelta(1, "ns")
    pf.freeze(pa.table({"t": pa.array([NOON], pa.timestamp(unit)), "d": [DAY]}), path)
    noon = pd.Timestamp(NOON)
    for condition, rows in [
        ({"t": (DAY, NOON)}, 1),
        ({"t": (noon + nano, noon + 2 * nano)}, 0),
        ({"t": (noon - nano, noon + nano)}, 1),
        ({"t": noon + nano}, 0),
        ({"d": (datetime.datetime(2021, 1, 1, 1), NOON)}, 0),
    ]:
        assert len(pf.read_table(path, filter=condition)) == rows, condition


def test_a_filter_takes_a_uuid_or_its_text(path):
    ids = [uuid.UUID(int=number) for number in (1, 2)]
    pf.freeze(pa.table({"id": pa.array([it.bytes for it in ids], pa.uuid())}), path)
    for wanted in (ids[0], str(ids[0])):
        assert pf.read_table(path, filter={"id": wanted})["id"].to_pylist() == ids[:1]


@pytest.mark.parametrize(
    "condition",
    ["x > 2", "x >= 2", "x < 2", "x <> 1", "x = 0", "x IN (0, 3)", "x > 2 OR x < 0", "x = 'nan'"],
)
def test_duckdb_answers_as_on_its_own_table(path, condition):
    table = pa.table({"x": [1.0, 3.0, NAN, -0.0, None]})
    pf.freeze(table, path, chunk_rows=1)
    with duckdb.connect() as connection:
        connection.from_arrow(table).create("own")
        connection.register("frozen", pf.dataset(path))
        query = f"SELECT count(*) FROM {{}} WHERE {condition}"
        own, frozen = (connection.sql(query.format(it)).fetchall() for it in ("own", "frozen"))
    assert frozen == own


def test_a_filter_as_older_duckdb_hands_it_over_keeps_nan(path):
    pf.freeze(pa.table({"x": [1.0, 3.0, NAN]}), path)
    above = pc.field("x") > 2.0
    assert len(pf.dataset(path).scanner(filter=above).to_table()) == 2
    assert len(pf.dataset(path).to_table(filter=above)) == 1


@pytest.mark.parametrize(
    "use", ["ds.Scanner.from_dataset(d).to_table()", "pa.table({'n': [1]}).join(d, 'n')"]
)
def test_pyarrow_raises_on_what_a_dataset_cannot_do(path, use):
    pf.freeze(pa.table({"n": [1]}), path)
    imports = "import sys, pyarrow as pa, pyarrow.dataset as ds, datafusion_permafrost as pf"
    program = f"{imports}; d = pf.dataset(sys.argv[1]); {use}"
    result = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
    assert result.returncode == 1
    assert "to_table first" in result.stderr


def test_polars_may_have_columns_without_values(path):
    frame = pl.DataFrame({"id": [1, 2], "none": [None, None], "empty": [[], []]})
    pf.freeze(frame, path)
    assert pf.unfreeze(path, engine="polars").to_dicts() == frame.to_dicts()


def test_polars_reads_beside_an_interval(path):
    pf.freeze(pa.table({"id": [1], "i": pa.array([(1, 2, 3)], pa.month_day_nano_interval())}), path)
    assert pf.scan_polars(path).select("id").collect().to_dicts() == [{"id": 1}]
    assert pf.scan_polars(path).collect()["i"][0] == {"months": 1, "days": 2, "nanoseconds": 3}


def names_it(table):
    sink = io.BytesIO()
    feather.write_feather(table, sink, compression="uncompressed")
    return any(word in sink.getvalue() for word in (b"secret", b"secret".hex().encode()))


CATEGORIES = ["secret", "kept"]
FRAMES = {
    "pandas": lambda names: pd.DataFrame({"id": names, "c": pd.Categorical(names, CATEGORIES)}),
    "polars": lambda names: pl.DataFrame(
        {"id": names, "c": pl.Series(names, dtype=pl.Enum(CATEGORIES))}
    ),
    "nested": lambda names: pl.DataFrame(
        {"id": names, "c": pl.Series([[it] for it in names], dtype=pl.List(pl.Enum(CATEGORIES)))}
    ),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_category_that_is_left_out_or_erased_is_in_no_file(tmp_path, run, kind):
    folder, rest = tmp_path / "t", "id <> 'secret'"
    pf.freeze(FRAMES[kind](CATEGORIES), folder / "a.permafrost")
    pf.freeze(FRAMES[kind](["kept"]), folder / "b.permafrost")

    run("unfreeze", folder, "-o", tmp_path / "export.parquet", "--where", rest)
    for name in ("copy.permafrost", "copy.parquet"):
        pf.sql(f"COPY (SELECT * FROM '{folder}/' WHERE {rest}) TO '{tmp_path / name}'")
    pf.sql(f"DELETE FROM '{folder}/' WHERE id = 'secret'")

    for file in [*tmp_path.rglob("*.permafrost"), *tmp_path.glob("*.parquet")]:
        assert not names_it((pq if file.suffix == ".parquet" else pf).read_table(file)), file
    assert len(pf.read_table(folder)) == 2
