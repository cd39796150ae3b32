"""Each awkward column, through each way in and each way out, comes back the same or is refused.

A new way joins its list here.
"""

import datetime
import decimal
import io
import json
import uuid
import warnings
import zipfile

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest

import datafusion_permafrost as pf
import postgres

Decimal, Day, Moment = decimal.Decimal, datetime.date, datetime.datetime

#: The first value alone suggests a type that the others do not fit.
COLUMNS = {
    "codes": pa.array(["1310", "01310", None]),
    "versions": pa.array(["1.1", "1.10", "2.5"]),
    "not_dates": pa.array(["2024.01.15", "03:16", "NA"]),
    "empty_text": pa.array([None, "", 'a,"b"\nc']),
    "long_ids": pa.array([1, 1234567890123456789, None]),
    "unsigned": pa.array([0, 2**64 - 1, None], pa.uint64()),
    "floats": pa.array([10.0, 10.75, 1e-12]),
    "decimals": pa.array([Decimal("1.5"), Decimal("12345678901234567890.26"), None]),
    "moments": pa.array([Moment(2021, 1, 1), Moment(2021, 1, 2, 10, 30, 0, 123456), None]),
    "days": pa.array([Day(1, 1, 1), None, Day(9999, 12, 31)]),
    "flags": pa.array([True, None, False]),
    "lists": pa.array([[], [1234567890123456789, None], None]),
    "objects": pa.array([{"a": 1, "b": None}, {"a": 2, "b": "007"}, None]),
    "nothing": pa.nulls(3),
}
NESTED = ("lists", "objects")
#: A cell holds no nested value and no empty text.
NOT_IN_CELLS = (*NESTED, "empty_text")
#: One of the two files would have only text in these, which then stays text.
TEXT_IN_CELLS = ("long_ids", "unsigned", "decimals", "days")


def table_of(name):
    return pa.table({"id": [0, 1, 2], "v": COLUMNS[name]})


def spelt(value):
    match value:
        case None | bool() | str():
            return json.dumps(value)
        case list():
            return f"[{','.join(map(spelt, value))}]"
        case dict():
            return "{" + ",".join(f'"{key}":{spelt(it)}' for key, it in value.items()) + "}"
        case datetime.date():
            return f'"{value.isoformat()}"'
    return str(value)


def as_cell(value):
    """Text, where a cell of the value's own type would change it."""
    is_long = isinstance(value, int | Decimal) and len(str(value)) > 15
    return str(value) if is_long or (type(value) is Day and value.year < 1900) else value


def save(table, path):
    """As a program would that knows nothing of types."""
    if path.suffix == ".parquet":
        pq.write_table(table, path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in [("id", "v"), *((it["id"], as_cell(it["v"])) for it in table.to_pylist())]:
            book.active.append(row)
        book.save(path)
    elif path.suffix == ".zip":
        inner = save(table, path.with_name("inner.csv"))
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
            packed.write(inner, inner.name)
    elif path.suffix == ".jsonl":
        path.write_text("".join(spelt(row) + "\n" for row in table.to_pylist()))
    else:
        cell = lambda it: "" if it is None else '"' + str(it).replace('"', '""') + '"'  # noqa: E731
        rows = [f"{row['id']},{cell(row['v'])}\n" for row in table.to_pylist()]
        path.write_text("id,v\n" + "".join(rows))
    return path


def in_parts(table, folder, suffix):
    return [save(table[:1], folder / f"1{suffix}"), save(table[1:], folder / f"2{suffix}")]


def own_types(table):
    """Frames whose types come from their own values."""
    return [pd.DataFrame([row], dtype=object) for row in table.to_pylist()]


def by_command(suffix, command):
    def way(table, folder, run):
        parts, target = in_parts(table, folder, suffix), folder / "t"
        if command == "freeze":
            run("freeze", *parts, "-o", target / "a.permafrost")
        for part in parts if command == "add" else []:
            pf.add(part, target)

    return way


def by_copy(suffix):
    def way(table, folder, run):
        source = save(table, folder / f"all{suffix}")
        run("-c", f"COPY (SELECT * FROM '{source}') TO '{folder}/t/' STORED AS PERMAFROST")

    return way


def by_insert(suffix):
    def way(table, folder, run):
        first, rest = in_parts(table, folder, suffix)
        pf.add(first, folder / "t")
        pf.sql(f"INSERT INTO '{folder}/t/' SELECT * FROM read_source('{rest}')")

    return way


def by_call(rows_of):
    return lambda table, folder, run: pf.freeze(rows_of(table), folder / "t" / "a.permafrost")


WAYS_IN = {
    **{
        f"{name}{suffix}": way(suffix)
        for suffix in (".csv", ".jsonl", ".parquet", ".xlsx", ".zip")
        for name, way in {
            "freeze": lambda suffix: by_command(suffix, "freeze"),
            "add": lambda suffix: by_command(suffix, "add"),
            "copy": by_copy,
            "insert": by_insert,
        }.items()
    },
    "arrow": by_call(lambda table: table),
    "polars": by_call(pl.DataFrame),
    "pandas": by_call(lambda table: pd.DataFrame(table.to_pylist(), dtype=object)),
    "pandas frames": by_call(own_types),
    "arrow tables": by_call(lambda table: (table[row : row + 1] for row in range(len(table)))),
}


def exported(name, read):
    def way(path, run):
        run("unfreeze", path, "-o", path.parent / name, "--force")
        return read(path.parent / name)

    return way


def rows_of(frame):
    return frame.astype(object).to_dict("records")


def from_json(text):
    return json.loads(text, parse_float=Decimal)


def by_duckdb(path, run):
    with duckdb.connect() as connection:
        return pa.table(connection.from_arrow(pf.dataset(path))).to_pylist()


def read_again(name):
    """What such a file has as text is read back with the archive's types."""

    def way(path, run):
        file, again = path.parent / name, path.parent / "again.permafrost"
        pf.export(path, file, overwrite=True)
        pf.freeze(file, again, types_from=path)
        return pf.read_table(again).to_pylist()

    return way


def frozen_again(path, run):
    pf.sql(f"COPY (SELECT * FROM '{path}/') TO '{path}.permafrost'")
    return pf.read_table(f"{path}.permafrost").to_pylist()


WAYS_OUT = {
    "read_table": lambda path, run: pf.read_table(path).to_pylist(),
    "unfreeze": lambda path, run: rows_of(pf.unfreeze(path)),
    "peek": lambda path, run: [row for frame in pf.peek(path) for row in rows_of(frame)],
    "sql to pandas": lambda path, run: rows_of(pf.sql(f"SELECT * FROM '{path}/'").to_pandas()),
    "json": lambda path, run: from_json(pf.unfreeze(path, output_format="json")),
    "parquet bytes": lambda path, run: pq.read_table(
        io.BytesIO(pf.unfreeze(path, output_format="parquet"))
    ).to_pylist(),
    "polars": lambda path, run: pf.scan_polars(path).collect().to_dicts(),
    "duckdb": by_duckdb,
    "copy": frozen_again,
    "out.parquet": exported("out.parquet", lambda file: pq.read_table(file).to_pylist()),
    "out.arrow": exported("out.arrow", lambda file: feather.read_table(file).to_pylist()),
    "out.xlsx": read_again("out.xlsx"),
    "out.csv": read_again("out.csv"),
    "out.json": exported("out.json", lambda file: from_json(file.read_text())),
}


#: The columns that a way out has no room for.
NOT_IN = {"out.xlsx": NOT_IN_CELLS, "out.csv": NESTED}


def check_each_way_out(folder, column, given, run):
    for name, way_out in WAYS_OUT.items():
        if column not in NOT_IN.get(name, ()):
            rows = sorted(way_out(folder, run), key=lambda row: row["id"])
            back = [row.get("v") for row in rows]
            assert is_same(given, back), (name, back)


def is_same(given, back):
    """Another type will do, if it holds the very value."""
    if hasattr(back, "tolist"):
        back = back.tolist()
    if isinstance(given, list):
        return len(given) == len(back) and all(map(is_same, given, back))
    if isinstance(given, dict):
        return all(is_same(value, back.get(key)) for key, value in given.items())
    if given is None or pd.isna(back):
        return given is None and pd.isna(back)
    if isinstance(given, datetime.date):
        return pd.Timestamp(given) == pd.Timestamp(back)
    if isinstance(given, str | bool):
        return type(given) is type(back) and given == back
    return Decimal(str(given)) == Decimal(str(back))


def pairs():
    for way in WAYS_IN:
        for column in COLUMNS:
            # CSV has no nested values, and pyarrow refuses an object above the greatest Int64.
            is_unsayable = way.endswith((".csv", ".zip")) and column in NESTED
            is_unsayable |= way.endswith(".xlsx") and column in (*NOT_IN_CELLS, *TEXT_IN_CELLS)
            is_unsayable |= way.startswith("pandas") and column == "unsigned"
            # The first file makes these numbers, and a folder's type settles what `1.10` is.
            is_settled = way in ("add.csv", "insert.csv", "add.zip", "insert.zip")
            is_settled &= column == "versions"
            if not (is_unsayable or is_settled):
                yield column, way


@pytest.mark.parametrize(("column", "way_in"), list(pairs()))
def test_each_value_comes_back_or_is_refused(column, way_in, tmp_path, run):
    warnings.simplefilter("ignore")
    table = table_of(column)
    try:
        WAYS_IN[way_in](table, tmp_path, run)
    except (ValueError, pf.PermafrostError) as refusal:
        # Only a table that has its types already may refuse a value.
        says_why = '"v"' in str(refusal) or "Cannot automatically convert" in str(refusal)
        if way_in.startswith(("insert", "add")) and says_why:
            return
        raise

    check_each_way_out(tmp_path / "t", column, table["v"].to_pylist(), run)

    if way_in.startswith(("freeze", "add")):
        sources = sorted(tmp_path.glob("[12].*"))
        assert [it["ok"] for it in pf.check(sources, tmp_path / "t")] == [True, True]
        pf.compact(tmp_path / "t")
        pf.freeze(tmp_path / "t", tmp_path / "whole.permafrost", sort_by="id DESC")
        pf.extract(tmp_path / "whole.permafrost", tmp_path / "back")
        for source in sources if way_in.endswith((".csv", ".jsonl")) else []:
            assert (tmp_path / "back" / source.name).read_bytes() == source.read_bytes()


@pytest.fixture(scope="module")
def postgres_url():
    with postgres.server() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    is_file = request.param == "sqlite"
    return str(tmp_path / "shop.db") if is_file else request.getfixturevalue("postgres_url")


#: It has no booleans. An integer beyond its own is text there, and so the folder's column is.
IN_SQLITE = {"flags": [1, None, 0], "unsigned": ["0", str(2**64 - 1), None]}


def held_by(database, name):
    """The values of a column in that database. What it has no type for is text there."""
    is_sqlite = database.endswith(".db")
    if is_sqlite and name in IN_SQLITE:
        return IN_SQLITE[name]
    if name == "objects" or (is_sqlite and name == "lists"):
        return [it if it is None else spelt(it) for it in COLUMNS[name].to_pylist()]
    return COLUMNS[name].to_pylist()


@pytest.mark.parametrize("column", COLUMNS)
def test_each_value_goes_through_a_database_and_out_each_way(column, database, tmp_path, run):
    warnings.simplefilter("ignore")
    first, name = tmp_path / "first.permafrost", f"t{uuid.uuid4().hex}"
    pf.freeze(table_of(column), first)
    pf.export(first, database, table=name)
    for rows in ("id = 0", "id > 0"):
        pf.add(database, tmp_path / "t", table=name, where=rows, delete_source=True)
    pf.compact(tmp_path / "t")
    pf.export(tmp_path / "t", database, table=name, append=True)
    assert pf.diff(database, tmp_path / "t", table=name)["same"]

    pf.export(tmp_path / "t", database, table=f"{name}_part", where="id > 0")
    assert not pf.diff(database, tmp_path / "t", table=f"{name}_part")["same"]

    check_each_way_out(tmp_path / "t", column, held_by(database, column), run)


SECRET, KEY = "erased-name", "ab" * 32


@pytest.mark.parametrize("column", COLUMNS)
def test_each_value_outlives_the_upkeep_of_its_folder(column, tmp_path, run, monkeypatch):
    warnings.simplefilter("ignore")
    monkeypatch.setenv("PERMAFROST_KEY", KEY)
    table, folder = table_of(column), tmp_path / "t"
    sources = in_parts(table, tmp_path, ".jsonl")
    expired = save(table[1:2].set_column(0, "id", pa.array([9])), tmp_path / "old.jsonl")
    pf.add(sources, folder, encrypt=True, parity=50)
    pf.add(expired, folder, expires="2001-01-01")

    pf.prune(folder, delete=True)
    (tmp_path / "new.key").write_text("cd" * 32)
    run("rekey", folder, "--new-key-file", tmp_path / "new.key")
    monkeypatch.setenv("PERMAFROST_KEY", "cd" * 32)
    for file in folder.glob("*.permafrost"):
        damaged = bytearray(file.read_bytes())
        damaged[len(damaged) // 4] ^= 1
        file.write_bytes(damaged)
    pf.repair(folder)

    assert [it["ok"] for it in pf.verify(folder, deep=True)] == [True, True]
    check_each_way_out(folder, column, table["v"].to_pylist(), run)
    assert [it["exact"] for it in pf.extract(folder, tmp_path / "back")] == [True, True]
    for source in sources:
        assert (tmp_path / "back" / source.name).read_bytes() == source.read_bytes()


def people(*names, kept=("ana", SECRET, "bia")):
    column = pd.Categorical(names, categories=kept)
    return pd.DataFrame({"id": range(len(names)), "name": column})


#: Each is given a folder `t/` of two files, and writes where it likes.
WRITES = {
    "freeze": lambda at, run: run("freeze", at / "t", "-o", at / "o.permafrost"),
    "freeze into": lambda at, run: pf.freeze(pa.table({"id": [9]}), at / "t" / "o.permafrost"),
    "add": lambda at, run: pf.add(save(pa.table({"id": [9], "v": [1]}), at / "x.csv"), at / "t"),
    "compact": lambda at, run: pf.compact(at / "t"),
    "salvage": lambda at, run: pf.salvage(next(at.glob("t/*.permafrost")), at / "o.permafrost"),
    "freeze a query": lambda at, run: pf.freeze(
        pf.sql(f"SELECT * FROM '{at}/t/'"), at / "o.permafrost"
    ),
    "copy": lambda at, run: pf.sql(f"COPY (SELECT * FROM '{at}/t/') TO '{at}/o.permafrost'"),
    "copy to a folder": lambda at, run: pf.sql(
        f"COPY (SELECT * FROM '{at}/t/') TO '{at}/o/' STORED AS PERMAFROST"
    ),
    "insert": lambda at, run: pf.sql(f"INSERT INTO '{at}/t/' SELECT * FROM '{at}/t/'"),
    "overwrite": lambda at, run: pf.sql(f"INSERT OVERWRITE '{at}/t/' SELECT * FROM '{at}/t/'"),
    "delete": lambda at, run: pf.sql(f"DELETE FROM '{at}/t/' WHERE id = 0"),
}


@pytest.mark.parametrize("write", WRITES)
def test_encrypted_rows_stay_encrypted_and_erased_values_stay_gone(
    write, tmp_path, run, monkeypatch
):
    monkeypatch.setenv("PERMAFROST_KEY", KEY)
    pf.freeze(people("ana", SECRET), tmp_path / "t" / "a.permafrost", encrypt=True)
    pf.freeze(people("bia", "ana"), tmp_path / "t" / "b.permafrost", encrypt=True)
    pf.add(tmp_path / "t", tmp_path / "t")
    pf.sql(f"DELETE FROM '{tmp_path}/t/' WHERE name = '{SECRET}'")

    WRITES[write](tmp_path, run)

    for file in tmp_path.rglob("*.permafrost"):
        assert pf.audit(file)["encrypted"], file
        sink = io.BytesIO()
        feather.write_feather(pf.read_table(file), sink, compression="uncompressed")
        for spelling in (SECRET, SECRET.encode().hex()):
            assert spelling.encode() not in sink.getvalue(), file
