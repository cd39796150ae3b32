"""What it costs to give text files back byte for byte, beside their values alone and beside xz.

Usage: python compare_originals.py BINARY FOLDER

FOLDER has CSV files without line breaks in their fields. It needs `xz`.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from timing import medians, peak_of


def ratios(binary: Path, source: Path, work: Path) -> list[float]:
    whole, values, packed = work / "whole.pf", work / "values.pf", work / "x.xz"
    freeze = partial(peak_of, binary, "freeze", source, "--parity=0", "--force", "-o")
    quick = medians(
        lambda: freeze(whole, "--level=3"), lambda: freeze(values, "--level=3", "--no-originals")
    )
    usual = medians(lambda: freeze(whole), lambda: freeze(values, "--no-originals"))
    with packed.open("wb") as output:
        subprocess.run(["xz", "-9", "-c", source], stdout=output, check=True)
    back = medians(
        lambda: peak_of(binary, "extract", whole, "-o", "-"), lambda: peak_of("xz", "-dc", packed)
    )
    sizes = [whole.stat().st_size / other.stat().st_size for other in (values, packed)]
    return sizes + [own / other for own, other in (usual, quick, back)]


def peaks(binary: Path, source: Path, times: int, work: Path) -> list[float]:
    longer, archive = work / "longer.csv", work / "longer.pf"
    with longer.open("wb") as output:
        for turn in range(times):
            with source.open("rb") as lines:
                header = next(lines)
                output.write(b"" if turn else header)
                output.writelines(lines)
    return [
        peak_of(binary, "freeze", longer, "-o", archive, "--force"),
        peak_of(binary, "extract", archive, "-o", "-"),
        peak_of(binary, "check", longer, "--in", archive),
    ]


def print_row(name: str, cells: list[float]) -> None:
    print(f"| {name} | {' | '.join(f'{cell:.3f}' for cell in cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure what the spelling costs.")
    parser.add_argument("binary", type=Path, help="a release build of the permafrost program")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    binary, sources = arguments.binary.resolve(), sorted(arguments.folder.glob("*.csv"))
    print("| File | Size / values | Size / xz | Freeze / values | At level 3 | Extract / xz |")
    with tempfile.TemporaryDirectory() as work:
        rows = []
        for source in sources:
            rows.append(ratios(binary, source, Path(work)))
            print_row(source.stem, rows[-1])
        print_row("Geometric mean", list(map(statistics.geometric_mean, zip(*rows, strict=True))))
        largest = max(sources, key=lambda source: source.stat().st_size)
        print("\n| Peak MB | freeze | extract | check |")
        for times in (2, 20):
            print_row(f"{largest.stem}, {times} times", peaks(binary, largest, times, Path(work)))


if __name__ == "__main__":
    main()
