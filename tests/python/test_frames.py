"""pandas frames come back equal."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import datafusion_permafrost as pf

MOMENTS = pd.date_range("2021-03-27", periods=4, freq="D")
COLUMNS = {
    **{kind: np.arange(4).astype(kind) for kind in ("int8", "uint16", "int64", "uint64", "bool")},
    **{kind: np.array([-0.0, np.nan, np.inf, 0.1], kind) for kind in ("f2", "f4", "f8")},
    **{kind: pd.array([1, None, 0, 1], kind) for kind in ("Int8", "UInt64", "Float32", "boolean")},
    **{kind: pd.array(["a", None, "", "é\0"], kind) for kind in ("str", "string", "object")},
    **{unit: MOMENTS.as_unit(unit).insert(1, pd.NaT)[:4] for unit in ("s", "ms", "us", "ns")},
    "zone": MOMENTS.tz_localize("Europe/Lisbon"),
    "offset": MOMENTS.tz_localize(dt.timezone(dt.timedelta(hours=-3))),
    "timedelta": pd.to_timedelta([1, None, -5, 10**15]),
    "period": pd.period_range("2021-01", periods=4, freq="M"),
    "interval": pd.interval_range(0, 4),
    "category": pd.Categorical(["b", None, "a", "b"], ["z", "b", "a"]),
    "ordered": pd.Categorical([3, 1, 3, None], [3, 2, 1], ordered=True),
    "bins": pd.cut([1, 5, 5, 9], [0, 2, 4, 10]),
    "dated category": pd.Categorical(MOMENTS.tz_localize("UTC")[[3, 1, 1, 3]]),
    "empty category": pd.Categorical([None] * 4, ["x"]),
    "date": [dt.date(1, 1, 1), None, dt.date(2021, 2, 3), dt.date(9999, 12, 31)],
    "time": [dt.time(1, 2, 3, 4), None, dt.time(), dt.time(23, 59)],
    "decimal": [Decimal("1.50"), None, Decimal("-0.01"), Decimal(10**20)],
    "bytes": [b"\xff", None, b"", b"a"],
    "boxed integers": np.array([2**62 + 1, None, 0, -1], object),
    "boxed booleans": [True, None, False, True],
    "nothing": [None] * 4,
    "lists": [[1, 2], None, [], [3]],
    "dicts": [{"a": 1, "b": "x"}, None, {"a": 2, "b": None}, {"a": None, "b": "y"}],
    "arrow integers": pd.array([1, None, 3, 4], pd.ArrowDtype(pa.int16())),
    "arrow text": pd.array(["a", None, "b", "c"], pd.ArrowDtype(pa.string())),
    "arrow decimals": pd.array([1, None, 3, 4], pd.ArrowDtype(pa.decimal128(5, 2))),
    "arrow lists": pd.array([[1], None, [], [2]], pd.ArrowDtype(pa.list_(pa.int8()))),
    "complex": np.array([1 + 2j, 0, np.nan, -1j]),
    "sparse": pd.arrays.SparseArray([0, 0, 7, 0]),
}
INDEXES = {
    "stepped": pd.RangeIndex(10, 2, -2),
    "named range": pd.RangeIndex(4, name="row"),
    "named like a column": pd.Index([7, 5, 5, 1], name="a"),
    "text": pd.Index(["x", None, "y", "z"], name="code"),
    "daily": MOMENTS.tz_localize("America/Sao_Paulo"),
    "periods": COLUMNS["period"],
    "intervals": COLUMNS["interval"],
    "categories": pd.CategoricalIndex(COLUMNS["category"], name="kind"),
    "nullable": pd.Index(COLUMNS["Int8"]),
    "levels": pd.MultiIndex.from_arrays([COLUMNS["ordered"], MOMENTS], names=["rank", None]),
    "numbered levels": pd.MultiIndex.from_arrays([[1, 1, 2, 2], list("abab")], names=[0, 1]),
}
LABELS = {
    "range": pd.RangeIndex(2),
    "integers": pd.Index([2021, 7], name="year"),
    "floats": pd.Index([0.5, 2.0]),
    "booleans": pd.Index([False, True]),
    "mixed": pd.Index([1, "a"]),
    "alike": pd.Index([1, "1"]),
    "repeated": pd.Index(["a", "a"]),
    "dates": MOMENTS[:2],
    "categories": pd.CategoricalIndex(["b", "a"], ["a", "b", "c"]),
    "levels": pd.MultiIndex.from_tuples([("sum", 1), ("max", 2)], names=["how", None]),
    "tuples": pd.Index([("a", 1), "b"], tupleize_cols=False),
    "odd text": pd.Index(['a.b "c"', ""]),
}


@pytest.fixture
def again(tmp_path):
    def round_trip(frame, **options):
        pf.freeze(frame, tmp_path / "t.permafrost", **options)
        return pf.unfreeze(tmp_path / "t.permafrost")

    return round_trip


@pytest.mark.parametrize("rows", [4, 0])
@pytest.mark.parametrize("name", COLUMNS)
def test_every_dtype(again, name, rows):
    values = COLUMNS[name]
    frame = pd.DataFrame({"a": pd.Series(values, dtype=getattr(values, "dtype", object))})[:rows]
    assert_frame_equal(again(frame, chunk_rows=3), frame, check_exact=True)


@pytest.mark.parametrize("rows", [4, 0])
@pytest.mark.parametrize("name", INDEXES)
def test_indexes(again, name, rows):
    frame = pd.DataFrame({"a": range(4)}, INDEXES[name])[:rows]
    assert_frame_equal(again(frame), frame)


@pytest.mark.parametrize("name", LABELS)
def test_column_labels(again, name):
    frame = pd.DataFrame(np.arange(6).reshape(3, 2), columns=LABELS[name])
    assert_frame_equal(again(frame), frame)


@pytest.mark.parametrize("rows", [3, 0])
def test_a_frame_without_columns(again, rows):
    frame = pd.DataFrame(index=range(rows))
    assert_frame_equal(again(frame), frame)


def test_grouped_and_filtered_rows_keep_their_labels(again, tmp_path):
    frame = pd.DataFrame({"ano": [2022, 2021, 2022, 2021], "total": [1.5, 2.5, 3.5, 4.5]})
    assert_frame_equal(again(frame, partition_by="ano"), frame.iloc[[1, 3, 0, 2]])
    some = pf.unfreeze(tmp_path / "t.permafrost", filter={"ano": 2022}, columns=["total"])
    assert_frame_equal(some, frame.loc[[0, 2], ["total"]])


def test_delete_erases_a_category_with_its_rows(again, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    again(pd.DataFrame({"name": pd.Categorical(["Ana", "Rui", "Ana"], ["Rui", "Eva", "Ana"])}))
    table = "CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION 't.permafrost'"
    pf.sql(f"{table}; DELETE FROM t WHERE name = 'Rui'")
    left = pf.unfreeze("t.permafrost")["name"]
    assert (list(left), list(left.cat.categories)) == (["Ana", "Ana"], ["Eva", "Ana"])
    assert b"Rui".hex() not in str(pf.read_table("t.permafrost").schema.field(0).metadata)


def test_values_of_mixed_types_are_refused_by_their_column(again):
    with pytest.raises(TypeError, match="odd"):
        again(pd.DataFrame({"odd": [1, "a"]}))
