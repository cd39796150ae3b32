"""Files that pyarrow writes go in exactly, and those that we write come out so in pyarrow."""

import json
from datetime import date, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.csv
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


def test_logical_types_and_footer_keys_come_back(run, tmp_path):
    ids = pa.array([bytes(16), bytes(range(16))], pa.uuid())
    table = pa.table({"id": ids, "body": pa.array(["{}", "[1]"], pa.json_())})
    with pq.ParquetWriter(tmp_path / "t.parquet", table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"origin": "ledger 7"})
    run("freeze", tmp_path / "t.parquet")
    run("unfreeze", tmp_path / "t.permafrost", tmp_path / "back.parquet")
    back = pq.ParquetFile(tmp_path / "back.parquet")
    assert [column.logical_type.type for column in back.schema] == ["UUID", "JSON"]
    assert back.metadata.metadata[b"origin"] == b"ledger 7"
    assert back.read().to_pylist() == table.to_pylist()


@pytest.mark.parametrize("name", ["invoice", None, "total"])
def test_each_row_keeps_its_pandas_label(run, tmp_path, name):
    frame = pd.DataFrame({"ano": [2022, 2021, 2022, 2021], "total": [1.0, 2.0, 3.0, 4.0]})
    frame.index = pd.RangeIndex(100, 104, name=name)
    frame.to_parquet(tmp_path / "t.parquet")
    archive = tmp_path / "t.permafrost"
    run("freeze", tmp_path / "t.parquet", "-p", "ano")
    run("unfreeze", archive, tmp_path / "all.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "all.parquet").sort_index(), frame)
    run("unfreeze", archive, tmp_path / "some.arrow", "--where", "ano = 2021")
    pd.testing.assert_frame_equal(
        pd.read_feather(tmp_path / "some.arrow"), frame[frame.ano == 2021]
    )


def test_a_filtered_export_holds_no_other_text(run, tmp_path):
    notes = pa.array([f"private note number {n}" for n in range(4)], pa.string_view())
    entries = notes.cast(pa.string()).dictionary_encode()
    table = pa.table({"id": range(4), "view": notes, "entry": entries})
    with pa.ipc.new_file(tmp_path / "t.arrow", table.schema) as writer:
        writer.write(table)
    run("freeze", tmp_path / "t.arrow")
    run("unfreeze", tmp_path / "t.permafrost", tmp_path / "some.arrow", "--where", "id % 2 = 0")
    exported = (tmp_path / "some.arrow").read_bytes()
    assert [n for n in range(4) if f"number {n}".encode() in exported] == [0, 2]


def test_a_last_null_is_a_row_for_other_readers(run, tmp_path):
    (tmp_path / "t.jsonl").write_text('{"a":1}\n{"a":null}\n')
    run("freeze", tmp_path / "t.jsonl")
    run("unfreeze", tmp_path / "t.permafrost", tmp_path / "t.csv")
    assert pyarrow.csv.read_csv(tmp_path / "t.csv")["a"].to_pylist() == [1, None]
    assert pd.read_csv(tmp_path / "t.csv")["a"].isna().tolist() == [False, True]
