"""Time the benchmark suite `real` in DuckDB, on its own format.

Usage: python compare_duckdb.py FOLDER

FOLDER is the one that the suite was given as `--keep`. It has the tables, and Parquet's times.
"""

from __future__ import annotations

import argparse
import json
import re
import statistics
import tempfile
from functools import partial
from pathlib import Path

import duckdb

from timing import medians


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the suite `real` in DuckDB.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    parquet_seconds: dict[str, float] = json.loads((folder / "real.json").read_text())
    print("| Table | Time / Parquet | Size / Parquet |\n|---|--:|--:|")
    for parquet in sorted(folder.glob("Real *.parquet")):
        name = parquet.stem.removeprefix("Real ")
        with tempfile.TemporaryDirectory() as work:
            path = Path(work, "t.duckdb")
            with duckdb.connect(path) as database:
                database.read_parquet(str(parquet)).create(name)
            with duckdb.connect(path, read_only=True) as database:
                ratios = [
                    medians(partial(fetch, database, sql))[0] / seconds
                    for sql, seconds in parquet_seconds.items()
                    if re.search(rf"FROM {name}\b", sql)
                ]
            size = path.stat().st_size / parquet.stat().st_size
        print(f"| {name} | {statistics.geometric_mean(ratios):.2f} | {size:.2f} |")


def fetch(database: duckdb.DuckDBPyConnection, sql: str) -> object:
    return database.sql(sql).to_arrow_table()


if __name__ == "__main__":
    main()
