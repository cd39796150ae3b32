"""Time our program against permafrost-framework, on format 1 files that the package wrote.

Usage: python compare_framework.py BINARY [--keep FOLDER] [--runs N]

Both sides check the digests and decode every column. Our time includes starting the process;
the package's leaves out starting Python and importing it.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import subprocess
import tempfile
from pathlib import Path

import pyarrow as pa

from make_corpus import vendas
from timing import medians

with contextlib.redirect_stdout(io.StringIO()):  # The package prints while it is imported.
    import permafrost as package

ROWS = 1_000_000
CODEC_OPTIONS = {"lzma2": {}, "zstd": {"codec": package.CODEC_ZSTD}}


def write_with_package(archive: Path, options: dict[str, int]) -> None:
    unfinished = archive.with_suffix(".partial")
    package.freeze(vendas(ROWS).to_pandas(), str(unfinished), partition_by="ano", **options)
    unfinished.rename(archive)


def check_values(binary: Path, archive: Path, scratch: Path) -> None:
    output = scratch / "ours.arrow"
    subprocess.run(
        [binary, "unfreeze", archive, output, "--force"], check=True, capture_output=True
    )
    ours = pa.ipc.open_file(output.read_bytes()).read_all()
    theirs = pa.Table.from_pandas(package.unfreeze(str(archive)), preserve_index=False)
    if ours.num_rows != ROWS or not ours.equals(theirs.cast(ours.schema)):
        raise SystemExit(f"{archive}: the two readers return different values")


def median_times(binary: Path, archive: Path, runs: int) -> list[float]:
    """The package's time and ours."""
    literal = str(archive).replace("'", "''")
    command = [str(binary), "-q", "-c", f"EXPLAIN ANALYZE SELECT * FROM '{literal}'"]
    return medians(
        lambda: package.unfreeze(str(archive)),
        lambda: subprocess.run(command, check=True, capture_output=True),
        runs=runs,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare read times with permafrost-framework.")
    parser.add_argument("binary", type=Path, help="a release build of the permafrost program")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep and reuse the files here")
    parser.add_argument("--runs", type=int, default=7, help="timed reads on each side (default: 7)")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    binary = arguments.binary.resolve()

    print(f"vendas, {ROWS:,} rows; median of {arguments.runs} runs\n")
    print("| Codec | File | permafrost-framework | This program | Times faster |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for codec, options in CODEC_OPTIONS.items():
            archive = folder / f"vendas_{codec}.permafrost"
            if not archive.exists():
                write_with_package(archive, options)
            check_values(binary, archive, Path(scratch))
            theirs, ours = median_times(binary, archive, arguments.runs)
            size = archive.stat().st_size / 1e6
            print(
                f"| {codec} | {size:.2f} MB | {theirs:.3f} s | {ours:.3f} s | {theirs / ours:.1f} |"
            )


if __name__ == "__main__":
    main()
