"""Files that pyarrow writes go in exactly, and those that we write come out so in pyarrow."""

import json
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def write_int96(moments, path):
    lists = pa.ListArray.from_arrays(range(len(moments) + 1), moments)
    table = pa.table({"id": range(len(moments)), "at": moments, "nested": lists})
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    return table


@pytest.mark.parametrize(
    "moments",
    [
        pa.array([datetime(9999, 12, 31), None, datetime(1, 1, 1, microsecond=1)]),
        pa.array([-1, 1_600_000_000_123_456_789], pa.timestamp("ns")),
    ],
)
def test_int96_gets_a_unit_that_holds_every_value(run, tmp_path, moments):
    table = write_int96(moments, tmp_path / "t.parquet")
    run("freeze", tmp_path / "t.parquet")
    run("unfreeze", tmp_path / "t.permafrost", tmp_path / "t.arrow")
    assert pa.ipc.open_file(tmp_path / "t.arrow").read_all().equals(table)


def test_a_page_that_fails_its_checksum_is_refused(run, tmp_path):
    path = tmp_path / "t.parquet"
    plain = {"compression": "none", "use_dictionary": False}
    pq.write_table(pa.table({"x": range(1000)}), path, write_page_checksum=True, **plain)
    damaged = bytearray(path.read_bytes())
    damaged[4000] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(AssertionError, match="checksum"):
        run("freeze", path)


def test_exports_keep_dates_and_null_entries(run, tmp_path):
    table = pa.table(
        {
            "day": pa.array([date(2021, 1, 31), None], pa.date64()),
            "times": pa.array([[datetime(2021, 1, 31, 10)], []], pa.list_(pa.timestamp("s"))),
            "code": pa.array([7, None]).dictionary_encode(null_encoding="encode"),
        }
    )
    with pa.ipc.new_file(tmp_path / "t.arrow", table.schema) as writer:
        writer.write(table)
    archive = tmp_path / "t.permafrost"
    run("freeze", tmp_path / "t.arrow")
    run("unfreeze", archive, tmp_path / "t.json")
    assert [row["code"] for row in json.loads((tmp_path / "t.json").read_text())] == [7, None]
    run("unfreeze", archive, tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == table.to_pylist()
