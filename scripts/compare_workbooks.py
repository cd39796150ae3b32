"""Time a workbook's freeze beside pandas with calamine, and measure memory for workbooks and zips.

Usage: python compare_workbooks.py BINARY CORPUS_FOLDER

Needs python-calamine. Our time includes starting the process; that of pandas does not.
"""

from __future__ import annotations

import argparse
import tempfile
import zipfile
from pathlib import Path

import pandas as pd

from timing import medians, peak_of

ROWS = 300_000


def compare_freeze(binary: Path, table: Path, work: Path) -> None:
    archive, book = work / "rows.pf", work / "rows.xlsx"
    peak_of(binary, "freeze", table, "-o", archive, "--level", "3", "--force")
    peak_of(binary, "unfreeze", archive, "-o", book, "--rows", f"0-{ROWS - 1}", "--force")
    own, other = medians(
        lambda: peak_of(binary, "freeze", book, "-o", archive, "--force"),
        lambda: pd.read_excel(book, engine="calamine").to_parquet(work / "rows.parquet"),
    )
    size = book.stat().st_size / 1e6
    print(f"| {table.stem} | {size:.0f} | {own:.2f} | {other:.2f} | {own / other:.2f} |")


def peaks(binary: Path, table: Path, times: int, work: Path) -> tuple[float, float]:
    """Of writing a workbook and of reading a zip, with the table's rows `times` over."""
    archive, text, packed = work / "rows.pf", work / "rows.csv", work / "rows.zip"
    peak_of(binary, "freeze", *[table] * times, "-o", archive, "--level", "3", "--force")
    writing = peak_of(binary, "unfreeze", archive, "-o", work / "rows.xlsx", "--force")
    peak_of(binary, "unfreeze", archive, "-o", text, "--force")
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as output:
        output.write(text, text.name)
    return writing, peak_of(binary, "freeze", packed, "-o", archive, "--level", "3", "--force")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure workbooks and zips.")
    parser.add_argument("binary", type=Path, help="a release build of the permafrost program")
    parser.add_argument("corpus", type=Path, help="the output of make_corpus.py")
    arguments = parser.parse_args()
    binary = arguments.binary.resolve()
    with tempfile.TemporaryDirectory() as work:
        print("| Workbook | MB | s | pandas s | Ratio |\n|---|--:|--:|--:|--:|")
        for name in ("vendas", "flights"):
            compare_freeze(binary, arguments.corpus / f"{name}.parquet", Path(work))
        print("\n| Peak MB | Once | Ten times | Growth |\n|---|--:|--:|--:|")
        table = arguments.corpus / "flights.parquet"
        short, long = (peaks(binary, table, times, Path(work)) for times in (1, 10))
        for job, one, ten in zip(("Writing a workbook", "Reading a zip"), short, long, strict=True):
            print(f"| {job} | {one:.0f} | {ten:.0f} | {ten / one:.2f} |")


if __name__ == "__main__":
    main()
