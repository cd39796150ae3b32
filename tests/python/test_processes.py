"""Signals, threads, forks, abandoned readers and the command."""

import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import datafusion_permafrost as pf

NUMBERS = pa.table({"id": range(50_000)})


@pytest.fixture(autouse=True)
def archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pf.freeze(NUMBERS, "t.pf", chunk_rows=500, level=1)


def write_and_read(number):
    pf.freeze(NUMBERS.slice(number, 900), f"{number}.pf", chunk_rows=100)
    rows = pf.read_table(f"{number}.pf"), pf.read_table("t.pf", row_range=(number, number + 899))
    return rows[0] == rows[1] == NUMBERS.slice(number, 900)


def test_threads():
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(write_and_read, range(18)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child():
    unfinished = iter(pf.sql("SELECT * FROM 't.pf'"))
    next(unfinished)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert all(pool.map_async(write_and_read, range(4)).get(120))
    assert next(unfinished)


def test_forks_beside_idle_threads():
    script = """
import os, signal, pyarrow as pa, datafusion_permafrost as pf
numbers = pa.table({'id': range(900)})
for _ in range(10):
    pf.freeze(numbers, 'parent.pf')
    next(iter(pf.sql("SELECT * FROM 't.pf'")))
    if not (child := os.fork()):
        signal.alarm(60)
        pf.freeze(numbers, 'child.pf', chunk_rows=100)
        os._exit(pf.read_table('child.pf') != numbers)
    assert os.waitpid(child, 0)[1] == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=240)


@pytest.mark.parametrize(
    "work",
    [
        "pf.freeze(itertools.repeat(pf.read_table('t.pf')), 'new.pf')",
        "pf.sql('SELECT sum(value % 7) FROM range(1000000000000000)').to_arrow()",
        "pf.sql(\"COPY (SELECT * FROM range(1000000000000000)) TO 'new.pf'\")",
    ],
)
def test_ctrl_c_stops_endless_work_and_leaves_nothing(work, tmp_path):
    script = f"""
import itertools, os, signal, threading
import datafusion_permafrost as pf
signal.signal(signal.SIGINT, signal.default_int_handler)
pf.read_table('t.pf')
try:
    threading.Timer(0.5, os.kill, [os.getpid(), {signal.SIGINT}]).start()
    {work}
except KeyboardInterrupt:
    print(len(pf.read_table('t.pf')))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"50000\n", b"")
    assert [path.name for path in tmp_path.iterdir()] == ["t.pf"]


def test_readers_that_are_dropped_half_way():
    script = """
import pyarrow as pa, datafusion_permafrost as pf
query = pf.sql("SELECT * FROM 't.pf'")
for _ in range(20):
    next(iter(query))
    pa.RecordBatchReader.from_stream(query).read_next_batch()
    next(pf.dataset('t.pf').to_batches())
kept = [iter(query), pa.RecordBatchReader.from_stream(query)]
print(len(query.to_arrow()), all(map(next, kept)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"50000 True\n", b"")


def test_the_command():
    def run(*arguments):
        command = [sys.executable, "-m", "datafusion_permafrost", *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stdout

    assert run("--format", "csv", "-c", "SELECT count(*) n FROM 't.pf'") == (0, "n\n50000\n")
    assert run("verify", "missing.pf")[0] == 1
    assert run("--nonsense")[0] == 2
