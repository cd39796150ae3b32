"""Time `freeze` and `unfreeze` of a PostgreSQL table beside `pg_dump` and `pg_restore`.

Usage: python compare_databases.py BINARY LINEITEM.parquet URL

It creates the database `permafrost_benchmark` on that server, and drops it at the end.
"""

from __future__ import annotations

import argparse
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from timing import medians, peak_of

DATABASE = "permafrost_benchmark"


def execute(url: str, statement: str) -> None:
    subprocess.run(["psql", "-qXc", statement, url], check=True, stderr=subprocess.DEVNULL)


def report(measure: str, own: float, other: float) -> None:
    print(f"| {measure} | {own:.2f} | {other:.2f} | {own / other:.2f} |", flush=True)


def compare(binary: Path, table: Path, url: str, work: Path) -> None:
    archive, dump = work / "rows.pf", work / "rows.dump"

    def freeze(name: str, *options: str) -> float:
        return peak_of(binary, "freeze", url, "--table", name, "-o", archive, "--force", *options)

    def unfreeze(name: str) -> float:
        execute(url, f"DROP TABLE IF EXISTS {name}")
        return peak_of(binary, "unfreeze", archive, "-o", url, "--table", name)

    def restore() -> float:
        execute(url, "DROP TABLE lineitem")
        return peak_of("pg_restore", "-d", url, dump)

    peak_of(binary, "freeze", table, "-o", archive, "--level", "3")
    unfreeze("lineitem")
    print("| Measure | Ours | PostgreSQL's | Ratio |\n|---|--:|--:|--:|")
    times = medians(
        lambda: freeze("lineitem", "--level", "3"),
        lambda: peak_of("pg_dump", "-Fc", "-t", "lineitem", "-f", dump, url),
    )
    report("`freeze --level 3`, s", *times)
    freeze("lineitem")
    report("Size at the default level, MB", archive.stat().st_size / 1e6, dump.stat().st_size / 1e6)
    report("`unfreeze`, s", *medians(lambda: unfreeze("lineitem"), restore))

    execute(url, "CREATE VIEW long AS SELECT lineitem.* FROM generate_series(1, 10), lineitem")
    short, long = ((freeze(it, "--level", "3"), unfreeze("back")) for it in ("lineitem", "long"))
    print("\n| Peak MB | Ten times the rows | Once | Growth |\n|---|--:|--:|--:|")
    for command, ten, one in zip(("`freeze`", "`unfreeze`"), long, short, strict=True):
        report(command, ten, one)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare with pg_dump and pg_restore.")
    parser.add_argument("binary", type=Path, help="a release build of the permafrost program")
    parser.add_argument("table", type=Path, help="lineitem.parquet, from make_corpus.py")
    parser.add_argument("url", help="any database of a server on which you may create one")
    arguments = parser.parse_args()
    execute(arguments.url, f"CREATE DATABASE {DATABASE}")
    try:
        with tempfile.TemporaryDirectory() as work:
            url = urlsplit(arguments.url)._replace(path=f"/{DATABASE}").geturl()
            compare(arguments.binary.resolve(), arguments.table, url, Path(work))
    finally:
        execute(arguments.url, f"DROP DATABASE {DATABASE}")


if __name__ == "__main__":
    main()
