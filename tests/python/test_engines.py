"""Polars, DuckDB and DataFusion find the same rows as in memory, and fetch less than all."""

import datetime as dt
import functools
import http.server
import math
import operator
import random
import threading
from decimal import Decimal
from zoneinfo import ZoneInfo

import datafusion
import duckdb
import polars as pl
import pyarrow as pa
import pytest

import datafusion_permafrost as pf

ROWS = 120
START = dt.datetime(2021, 3, 27, 20, tzinfo=dt.UTC)
MOMENTS = [START + dt.timedelta(minutes=50 * step) for step in range(12)]
#: For each column, its type, its values and the name of its type in SQL.
COLUMNS = {
    "n": (pa.int16(), list(range(-5, 7)), "BIGINT"),
    "x": (pa.float64(), [-math.inf, -1.5, -0.0, 0.0, 0.1, 2.0, math.inf, math.nan], "DOUBLE"),
    "y": (pa.float32(), [-1.5, -0.0, 0.0, 0.1, math.nan], "DOUBLE"),
    "s": (pa.string_view(), ["", "A", "a", "a b", "é", "z" * 70, "z" * 71], "VARCHAR"),
    "d": (pa.decimal128(6, 2), [Decimal(n) / 4 for n in range(-4, 8)], "DECIMAL(9, 3)"),
    "t": (pa.timestamp("us", "Europe/Lisbon"), MOMENTS, "TIMESTAMPTZ"),
    "c": (pa.timestamp("ms"), [moment.replace(tzinfo=None) for moment in MOMENTS], "TIMESTAMP"),
    "day": (pa.date32(), [dt.date(2021, 1, day) for day in range(1, 9)], "DATE"),
}
OPERATORS = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A table whose values drift, so that bounds can prune, and its archive."""
    rng = random.Random(17)

    def drifting(values):
        places = (
            min(row * len(values) // ROWS + rng.randrange(2), len(values) - 1)
            for row in range(ROWS)
        )
        return [None if rng.random() < 0.1 else values[place] for place in places]

    arrays = {name: pa.array(drifting(values), kind) for name, (kind, values, _) in COLUMNS.items()}
    table, path = pa.table({"id": range(ROWS), **arrays}), tmp_path_factory.mktemp("e") / "t.pf"
    pf.freeze(table, path, chunk_rows=7, level=1, bloom_filter=["n", "x", "s"])
    return table, path


def condition(rng, depth=0):
    """The same random filter in SQL and for Polars."""
    if depth < 2 and rng.random() < 0.4:
        (left, first), (right, second) = condition(rng, depth + 1), condition(rng, depth + 1)
        joined = [
            (f"({left} AND {right})", first & second),
            (f"({left} OR {right})", first | second),
        ]
        return rng.choice([*joined, *joined, (f"(NOT {left})", ~first)])
    name = rng.choice(list(COLUMNS))
    _, values, sql_type = COLUMNS[name]
    a, b = rng.choice(values), rng.choice(values)
    if name == "t":
        a, b = (moment.astimezone(ZoneInfo("Europe/Lisbon")) for moment in (a, b))
    first, second = (f"CAST('{value}' AS {sql_type})" for value in (a, b))
    column, sign = pl.col(name), rng.choice(list(OPERATORS))
    compared = (f"{name} {sign} {first}", getattr(operator, OPERATORS[sign])(column, a))
    among = pl.Series([a, b]).cast(
        pl.DataFrame(pa.table({name: pa.array([], COLUMNS[name][0])}))[name].dtype
    )
    return rng.choice(
        [
            *[compared] * 5,
            (f"{name} IN ({first}, {second})", column.is_in(among.implode())),
            (f"{name} BETWEEN {first} AND {second}", column.is_between(pl.lit(a), pl.lit(b))),
            (f"{name} IS NULL", column.is_null()),
            (f"{name} IS NOT NULL", column.is_not_null()),
        ]
    )


def in_polars(frame, sql, expression):
    return sorted(frame.filter(expression).select("id").collect()["id"])


def in_duckdb(source, sql, expression):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.register("source", source)
        if isinstance(source, pa.Table):
            # A table of its own, since it would hand an Arrow table's filters to pyarrow.
            database.execute("CREATE TABLE own AS FROM source")
        name = "own" if isinstance(source, pa.Table) else "source"
        return sorted(
            row for (row,) in database.sql(f"SELECT id FROM {name} WHERE {sql}").fetchall()
        )


def in_datafusion(source, sql, expression):
    session = datafusion.SessionContext()
    if isinstance(source, pa.Table):
        session.register_record_batches("source", [source.to_batches()])
    else:
        session.register_table("source", source)
    return sorted(
        session.sql(f"SELECT id FROM source WHERE {sql}").to_arrow_table()["id"].to_pylist()
    )


each_engine = pytest.mark.parametrize(
    ("ids", "open_archive", "hold"),
    [
        (in_polars, pf.scan_polars, pl.LazyFrame),
        (in_duckdb, pf.dataset, pa.table),
        (in_datafusion, pf.table_provider, pa.table),
    ],
    ids=["polars", "duckdb", "datafusion"],
)


@each_engine
def test_random_filters(stored, ids, open_archive, hold):
    rng, archive, in_memory = random.Random(1), open_archive(stored[1]), hold(stored[0])
    for _ in range(150):
        both = condition(rng)
        try:
            expected = ids(in_memory, *both)
        except Exception as error:
            # DataFusion cannot plan some comparisons of zoned times, on any table.
            if "Cannot cast timezone" in str(error):
                continue
            raise
        assert ids(archive, *both) == expected, both[0]


class CountingServer(http.server.BaseHTTPRequestHandler):
    """Serves ranges of one file."""

    def __init__(self, content, served, *arguments):
        self.content, self.served = content, served
        super().__init__(*arguments)

    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Content-Length", len(self.content))
        self.end_headers()

    def do_GET(self):
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        body = self.content[first : last + 1]
        self.served.append(len(body))
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{last}/{len(self.content)}")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The URL of 40 chunks, their size, and the lengths of the answers so far."""
    rng, path, lengths = random.Random(2), tmp_path_factory.mktemp("s") / "t.pf", []
    noise = {name: [rng.getrandbits(63) for _ in range(200_000)] for name in ("a", "b")}
    pf.freeze(pa.table({"id": range(200_000), **noise}), path, chunk_rows=5000, level=1)
    handler = functools.partial(CountingServer, path.read_bytes(), lengths)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/t.pf", path.stat().st_size, lengths
        server.shutdown()


@each_engine
def test_chunks_are_skipped(served, ids, open_archive, hold):
    url, size, lengths = served
    lengths.clear()
    assert len(ids(open_archive(url), "a >= 0", pl.col("a") >= 0)) == 200_000
    assert sum(lengths) > size / 3
    lengths.clear()
    few = (pl.col("a") >= 0) & pl.col("id").is_between(7000, 7002)
    assert ids(open_archive(url), "a >= 0 AND id BETWEEN 7000 AND 7002", few) == [7000, 7001, 7002]
    assert sum(lengths) < size / 8


def test_a_limit_in_polars_keeps_its_place_beside_a_filter(stored):
    archive, in_memory = pf.scan_polars(stored[1]), pl.LazyFrame(stored[0])
    for query in (
        lambda frame: frame.head(30).filter(pl.col("id") > 20),
        lambda frame: frame.filter(pl.col("id") > 20).head(3),
        lambda frame: frame.select(pl.len()),
    ):
        assert query(archive).collect().equals(query(in_memory).collect())


def test_another_major_version_of_datafusion_is_refused(stored, monkeypatch):
    monkeypatch.setattr(datafusion, "__version__", "999.0.0")
    with pytest.raises(pf.UnsupportedError, match="999"):
        datafusion.SessionContext().register_table("t", pf.table_provider(stored[1]))


def test_polars_scans_beside_a_type_that_python_defines(tmp_path):
    class Own(pa.ExtensionType):
        def __init__(self):
            super().__init__(pa.int64(), "test.own")

        def __arrow_ext_serialize__(self):
            return b""

        @classmethod
        def __arrow_ext_deserialize__(cls, storage, serialized):
            return cls()

    pa.register_extension_type(Own())
    try:
        own = pa.ExtensionArray.from_storage(Own(), pa.array([7]))
        pf.freeze(pa.table({"id": [1], "own": own}), tmp_path / "t.pf")
        assert pf.scan_polars(tmp_path / "t.pf").select("id").collect().to_dicts() == [{"id": 1}]
    finally:
        pa.unregister_extension_type("test.own")
