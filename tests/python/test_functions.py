"""The functions' arguments, results and errors."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import pandas as pd
import permafrost as package
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import datafusion_permafrost as pf

SALES = pd.DataFrame(
    {
        "id": range(600),
        "ano": [2021 + row // 200 for row in range(600)],
        "regiao": ["Sul", "Norte", "d'Oeste"] * 200,
        "total": [row / 4 for row in range(600)],
    }
)


@pytest.fixture(autouse=True)
def archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pf.freeze(SALES, "v.permafrost", partition_by="ano", chunk_rows=100)


def example(module, path):
    options = {"codec": module.CODEC_LZMA2, "quant": module.QUANT_NONE, "chunk_rows": 100}
    metrics = module.freeze(
        SALES, path, partition_by="ano", comment="c", retention_days=9, **options
    )
    frames = [
        module.unfreeze(path, verify=True),
        module.unfreeze(path, filter={"ano": 2023}),
        module.unfreeze(path, row_range=(0, 99)),
    ]
    return metrics, module.audit(path), frames


def test_only_the_import_differs_from_the_other_package():
    theirs, ours = example(package, "theirs.permafrost"), example(pf, "ours.permafrost")
    assert set(theirs[0]) - set(ours[0]) == set()
    assert (
        set(theirs[1]) - set(ours[1])
        == set(theirs[1]) - set(pf.audit("theirs.permafrost"))
        == set()
    )
    for key in ("codec", "orig_rows", "n_chunks", "columns", "partition_col", "comment"):
        assert ours[1][key] == theirs[1][key]
    for own, other in zip(ours[2], theirs[2], strict=True):
        assert_frame_equal(own, other, check_dtype=False, check_categorical=False)
    assert_frame_equal(
        pf.thaw("theirs.permafrost"), theirs[2][0], check_dtype=False, check_categorical=False
    )
    for name in (
        "CODEC_ZSTD",
        "CODEC_LZMA2",
        "QUANT_NONE",
        "QUANT_HIGH",
        "QUANT_MEDIUM",
        "QUANT_LOW",
    ):
        assert getattr(pf, name) == getattr(package, name)


def test_every_kind_of_source():
    SALES.to_csv("v.csv", index=False, sep=";")
    table = pa.Table.from_pandas(SALES)
    frame, parts = pl.DataFrame(table), (SALES[:7], SALES[7:])
    query = pf.sql("SELECT * FROM 'v.permafrost' ORDER BY id")
    for source in (
        table,
        table.to_reader(),
        frame,
        frame.lazy(),
        iter(parts),
        Path("v.csv"),
        query,
    ):
        assert pf.freeze(source, "new.pf", codec="zstd", level=3, sort_by="id")["rows"] == 600
        assert pf.read_table("new.pf").to_pydict() == table.to_pydict()


def test_filters_are_typed_values():
    day, moment = dt.date(2021, 1, 2), dt.datetime(2021, 1, 2, tzinfo=dt.UTC)
    columns = {"s": "'; DROP", "day": day, "t": moment, "d": Decimal("1.50"), "b": b"\0", "f": 0.1}
    pf.freeze(pa.table({name: [value, None] for name, value in columns.items()}), "t.pf")
    for name, value in columns.items():
        for wanted, rows in (
            (value, [value]),
            ([value, None], [value, None]),
            (None, [None]),
            ([], []),
        ):
            assert pf.read_table("t.pf", [name], {name: wanted})[0].to_pylist() == rows
    assert len(pf.read_table("v.permafrost", filter={"id": (5, 9), "regiao": ["d'Oeste"]})) == 2


@pytest.mark.parametrize("output_format", ["records", "json", "csv"])
def test_other_outputs_are_those_of_the_other_package(output_format):
    package.freeze(SALES, "theirs.pf")
    ours, theirs = (
        m.unfreeze("theirs.pf", output_format=output_format, sep=";") for m in (pf, package)
    )
    assert ours == theirs


def test_peek_gives_frames_of_the_asked_size():
    frames = list(pf.peek("v.permafrost", batch_size=250))
    assert list(map(len, frames)) == [250, 250, 100]
    assert_frame_equal(pd.concat(frames, ignore_index=True), SALES)
    assert list(map(len, pf.peek("v.permafrost", filter={"ano": 2022}))) == [100, 100]


def test_a_query_gives_each_kind_of_frame():
    result = pf.sql("SELECT ano, count(*) AS n FROM 'v.permafrost' WHERE ano = 2021 GROUP BY ano")
    expected = {"ano": [2021], "n": [200]}
    assert result.to_arrow().to_pydict() == pa.table(result).to_pydict() == expected
    assert (
        result.to_pandas().to_dict("list")
        == result.to_polars().to_dict(as_series=False)
        == expected
    )


def test_an_archives_life():
    for month in (1, 2):
        Path(f"{month}.csv").write_text(f"id,total\n{month},1.5\n")
        assert pf.add(f"{month}.csv", "months/", expires=dt.date(2999, 1, 1))["rows"] == 1
    assert not pf.diff("1.csv", "2.csv", by="id")["same"]
    assert pf.compact("months/")["files_after"] == 1
    assert pf.prune("months/", delete=True)["expired"] == []
    assert [report["ok"] for report in pf.verify("months/", deep=True)] == [True]


def damage(path):
    content = bytearray(Path(path).read_bytes())
    content[pf.audit(path)["index_entries"][1]["byte_offset"] + 230] ^= 1
    Path(path).write_bytes(content)


def test_damage_is_healed_with_a_warning_or_raised():
    damage("v.permafrost")
    with pytest.warns(pf.PermafrostWarning, match="parity"):
        assert_frame_equal(pf.unfreeze("v.permafrost"), SALES)
    assert not pf.verify("v.permafrost")[0]["ok"]
    pf.repair("v.permafrost")
    assert pf.verify("v.permafrost")[0]["ok"]

    pf.freeze(SALES, "bare.pf", parity=0, chunk_rows=100)
    damage("bare.pf")
    for read in (lambda: pf.unfreeze("bare.pf"), pf.sql("SELECT * FROM 'bare.pf'").to_arrow):
        with pytest.raises(pf.DamagedError, match=r"bare\.pf"):
            read()
    pf.salvage("bare.pf", "saved.pf")
    assert len(pf.read_table("saved.pf")) >= 500


def test_keys():
    pf.freeze(SALES, "secret.pf", key=bytes(range(32)))
    assert_frame_equal(pf.unfreeze("secret.pf", key=bytes(range(32))), SALES)
    with pytest.raises(pf.MissingKeyError):
        pf.unfreeze("secret.pf")
    with pytest.raises(pf.WrongKeyError):
        pf.unfreeze("secret.pf", key=bytes(32))


def test_a_failing_source_writes_nothing():
    def frames():
        yield SALES
        raise OSError("the tape has torn")

    with pytest.raises(OSError, match="the tape has torn"):
        pf.freeze(frames(), "new.pf")
    assert not Path("new.pf").exists()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("codec", 9), ("codec", "gzip"), ("quant", -1), ("level", 99), ("level", 1.5)),
        *(("chunk_rows", 0), ("chunk_rows", 2**70), ("retention_days", -1), ("parity", 51)),
        *(("partition_by", "nothing"), ("sort_by", "nothing"), ("bloom_filter", "nothing")),
        *(("key", b"short"), ("key", 5), ("comment", []), ("comment", "\ud800"), ("nonsense", 1)),
        *(("df", 5), ("df", {"a": [1]}), ("df", None), ("path", None), ("path", "a\0.pf")),
    ],
)
def test_a_wrong_argument_of_freeze_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        pf.freeze(**{"df": SALES, "path": "new.pf", name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("filter", "ano = 1"), ("filter", {"nothing": 1}), ("filter", {"ano": "x"})),
        *(("filter", {"ano": object()}), ("filter", {"ano": 2**70}), ("filter", {"ano": [[1]]})),
        *(("row_range", (5, 1)), ("row_range", (-1, 1)), ("row_range", 5), ("verify", "no")),
        *(("columns", ["nothing"]), ("engine", "spark"), ("path", 5)),
    ],
)
def test_a_wrong_argument_of_unfreeze_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        pf.unfreeze(**{"path": "v.permafrost", name: value})


def test_errors_have_their_classes():
    Path("text.pf").write_text("no archive")
    with pytest.raises(FileNotFoundError):
        pf.audit("missing.pf")
    with pytest.raises(pf.NotPermafrostError):
        pf.read_table("text.pf")
    with pytest.raises(FileExistsError):
        pf.freeze(SALES, "v.permafrost", overwrite=False)
    for query in ("SELEC", "SELECT " + "(" * 100_000, "SELECT 1" + "+1" * 20_000 + " FROM missing"):
        with pytest.raises(ValueError):  # noqa: PT011
            pf.sql(query)


def test_freeze_replaces_only_an_archive_unless_it_is_told_to(tmp_path):
    rows, other = pa.table({"id": [1]}), tmp_path / "orders.csv"
    other.write_text("id\n7\n")
    for target in (other, other.as_uri()):
        with pytest.raises(FileExistsError):
            pf.freeze(rows, target)
    assert other.read_text() == "id\n7\n"
    pf.freeze(rows, other, overwrite=True)

    (tmp_path / "empty").touch()
    (tmp_path / "damaged.permafrost").write_text("x")
    for name in ("orders.csv", "empty", "damaged.permafrost"):
        pf.freeze(pa.table({"id": [2]}), tmp_path / name)
        assert pf.read_table(tmp_path / name)["id"].to_pylist() == [2]
