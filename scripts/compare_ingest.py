"""Time `permafrost freeze --level 3` beside DuckDB's copy to Parquet, on CSV and JSON Lines.

Usage: python compare_ingest.py BINARY CORPUS_FOLDER

Both look at every row to find the types. Our time includes starting the process.
"""

from __future__ import annotations

import argparse
import subprocess
import tempfile
from pathlib import Path

import duckdb

from timing import medians

#: Flights as events with objects, a list, and a member that is often missing.
NESTED = """
    {'year': year, 'month': month, 'day': day} AS date,
    {'carrier': carrier, 'number': flight, 'plane': {'tail': tailnum}} AS flight,
    [{'airport': origin, 'time': dep_time, 'delay': dep_delay},
     {'airport': dest, 'time': arr_time, 'delay': arr_delay}] AS stops,
    CASE WHEN dep_delay > 30 THEN ['late', origin] END AS tags
"""
INPUTS = {
    "lineitem.csv": "*",
    "flights.csv": "*",
    "vendas.csv": "*",
    "lineitem.jsonl": "*",
    "vendas.jsonl": "*",
    "flights.jsonl": NESTED,
}


def compare(binary: Path, database: duckdb.DuckDBPyConnection, source: Path) -> list[float]:
    def theirs() -> None:
        read = database.read_csv if source.suffix == ".csv" else database.read_json
        rows = read(str(source), sample_size=-1)
        rows.write_parquet(str(source.with_suffix(".parquet")), compression="zstd")

    command = [str(binary), "freeze", str(source), "--level", "3", "--force"]
    return medians(lambda: subprocess.run(command, check=True, capture_output=True), theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare ingest with DuckDB's.")
    parser.add_argument("binary", type=Path, help="a release build of the permafrost program")
    parser.add_argument("corpus", type=Path, help="the output of make_corpus.py")
    arguments, database = parser.parse_args(), duckdb.connect()
    print("| Input | MB | s | DuckDB s | Ratio |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as work:
        for name, columns in INPUTS.items():
            source = Path(work, name)
            table = database.read_parquet(str(arguments.corpus / f"{source.stem}.parquet"))
            table.project(columns).create_view("rows")
            database.execute("COPY rows TO ?", [str(source)])
            own, other = compare(arguments.binary.resolve(), database, source)
            size = source.stat().st_size / 1e6
            print(f"| {name} | {size:.0f} | {own:.2f} | {other:.2f} | {own / other:.2f} |")


if __name__ == "__main__":
    main()
