"""An SQLite file that the calling program has open, through another copy of SQLite."""

import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest

import datafusion_permafrost as pf

KEY = b"k" * 32


@pytest.fixture(autouse=True)
def application(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pf.freeze(pa.table({"id": [1, 2]}), "t.pf", key=KEY)
    with closing(sqlite3.connect("shop.db", isolation_level=None)) as connection:
        connection.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY)")
        connection.execute("INSERT INTO orders VALUES (1), (2)")
        yield connection


def in_another_program(statement):
    script = (
        "import sqlite3, sys; it = sqlite3.connect('shop.db', 0, isolation_level=None); "
        "print(it.execute(sys.argv[1]).fetchall()); it.close()"
    )
    return subprocess.run([sys.executable, "-c", script, statement], capture_output=True, text=True)


def is_refused(message, function, *arguments):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
    return True


def under_another_name():
    Path("shop").symlink_to("shop.db")
    return is_refused("its tables are orders", pf.freeze, "shop", "o.pf")


CALLS = {
    "freeze": lambda: pf.freeze(Path("shop.db"), "o.pf", table="orders")["rows"] == 2,
    "no table": lambda: is_refused("its tables are orders", pf.freeze, "shop.db", "o.pf"),
    "no suffix": under_another_name,
    "glob": lambda: is_refused("add it alone", pf.freeze, "*.db", "o.pf"),
    "as an archive": lambda: is_refused("has it open", pf.read_table, "shop.db"),
    "as the output": lambda: is_refused("has it open", pf.freeze, pa.table({"a": [1]}), "shop.db"),
    "in SQL": lambda: is_refused("has it open", pf.sql, "SELECT * FROM read_source('shop.db')"),
    "url": lambda: pf.add(Path("shop.db").resolve().as_uri(), "t/", table="orders")["rows"] == 2,
    "check": lambda: not pf.check("shop.db", "t.pf", key=KEY)[0]["ok"],
    "add": lambda: pf.add("shop.db", "t/", table="orders", delete_source=True)["deleted"] == 2,
    "diff": lambda: pf.diff("t.pf", "shop.db", query="SELECT * FROM orders", key=KEY)["same"],
    "export": lambda: pf.export("t.pf", "shop.db", table="back", filter={"id": 2}, key=KEY) == 1,
}


@pytest.mark.parametrize("call", CALLS)
def test_no_later_commit_is_lost(call, application):
    application.execute("PRAGMA journal_mode = WAL")
    application.execute("SELECT * FROM orders").fetchall()
    assert CALLS[call]()
    # A program that finds no lock takes itself for the last one, and deletes the log.
    in_another_program("SELECT * FROM orders")
    application.execute("INSERT INTO orders VALUES (3)")
    in_another_program("INSERT INTO orders VALUES (4)")
    application.close()
    assert in_another_program("SELECT * FROM orders WHERE id > 2").stdout == "[(3,), (4,)]\n"


def test_an_open_transaction_keeps_its_lock(application):
    application.execute("BEGIN IMMEDIATE")
    assert CALLS["freeze"]()
    assert "locked" in in_another_program("INSERT INTO orders VALUES (4)").stderr


def test_errors_and_warnings_reach_the_caller(application):
    with pytest.raises(pf.MissingKeyError):
        pf.export("t.pf", "shop.db", table="back")
    application.execute("CREATE TABLE back (id INTEGER AS (1), other)")
    pf.freeze(pa.table({"id": [1], "other": [2]}), "two.pf")
    with pytest.warns(pf.PermafrostWarning, match="computes its column") as caught:
        pf.export("two.pf", "shop.db", table="back", append=True)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_endless_work_ends_with_its_caller(stop):
    script = """
import signal, datafusion_permafrost as pf
signal.signal(signal.SIGINT, signal.default_int_handler)
never = 'id IN (WITH RECURSIVE n (i) AS (SELECT 9 UNION ALL SELECT i FROM n) SELECT max(i) FROM n)'
try:
    pf.add('shop.db', 't/', table='orders', where=f'id = 2 OR {never}', delete_source=True)
except KeyboardInterrupt:
    print('stopped')
"""
    caller = subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    while "locked" not in in_another_program("BEGIN IMMEDIATE").stderr:
        assert caller.poll() is None
        time.sleep(0.1)
    caller.send_signal(stop)
    assert caller.communicate(timeout=120)[0] == b"stopped\n" * (stop == signal.SIGINT)
    assert in_another_program("BEGIN IMMEDIATE").stderr == ""
    assert in_another_program("SELECT * FROM orders").stdout == "[(1,), (2,)]\n"
