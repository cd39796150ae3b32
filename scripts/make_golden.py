"""Write the golden files of format 2 that are missing.

Usage: python make_golden.py BINARY [FOLDER]

Each case is an archive, NAME.permafrost, and the rows that it must give, NAME.arrow. Those come
from the source table, never from the archive. An existing file is never replaced: it stands for
what an earlier release wrote. To cover something new, add a case under a new name.
"""

from __future__ import annotations

import argparse
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

import golden_assembled
import golden_sources
import golden_tables as tables

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "format-2"
#: The secrets of the encrypted cases, which protect nothing else.
IDENTITY, KEY = (FOLDER.with_name("keys") / name for name in ("identity.txt", "key.txt"))
RECIPIENT = IDENTITY.read_text().split("public key: ")[1].split()[0]


def unchanged(table: pa.Table) -> pa.Table:
    return table


@dataclass
class Case:
    source: Callable[[], pa.Table]
    options: str = ""
    #: What freezing with these options does to the source.
    effect: Callable[[pa.Table], pa.Table] = unchanged
    #: Makes the archive in place of the program.
    assemble: Callable[[], bytes] | None = None


def sorted_by(*columns: str) -> Callable[[pa.Table], pa.Table]:
    """A stable sort with NULL last."""
    return lambda table: table.sort_by([(column, "ascending") for column in columns])


def rounded(digits: int) -> Callable[[pa.Table], pa.Table]:
    """Keep so many significant digits of the column `reading`."""

    def effect(table: pa.Table) -> pa.Table:
        readings = table["reading"].to_pylist()
        kept = [None if value is None else float(f"{value:.{digits}g}") for value in readings]
        return table.set_column(table.column_names.index("reading"), "reading", [kept])

    return effect


FORCED_PREDICTORS = " ".join(
    f"--predictor {name}={name}" for name in tables.forced_predictors().column_names
)
NO_RANKS = " ".join(f"--predictor {name}=offset" for name in tables.repeats().column_names)
BOUNDED = ",".join(
    f'"{field.name}"'
    for field in tables.flat_types().schema
    if not (pa.types.is_null(field.type) or pa.types.is_interval(field.type))
)
CASES = {
    "flat_types": Case(tables.flat_types, "--chunk-rows 40"),
    "nested_types": Case(tables.nested_types, "--chunk-rows 40"),
    "encoded_types": Case(tables.encoded_types, "--chunk-rows 40"),
    "unions": Case(tables.unions, "--chunk-rows 40"),
    "empty": Case(lambda: tables.metadata().slice(0, 0)),
    "one_row": Case(lambda: tables.flat_types().slice(0, 1)),
    "metadata": Case(tables.metadata, "--comment coração --retention-days 3650"),
    "floats": Case(tables.floats),
    "text": Case(tables.text),
    "text_lzma2": Case(tables.text, "-c lzma2"),
    "bounds": Case(tables.bounds, "--chunk-rows 2"),
    "packers": Case(tables.packers),
    "repeats": Case(tables.repeats, NO_RANKS),
    "repeats_lzma2": Case(tables.repeats, f"{NO_RANKS} -c lzma2"),
    "skewed": Case(tables.skewed),
    "linear": Case(tables.linear),
    "ranked": Case(tables.ranked),
    "products": Case(tables.products),
    "lookups": Case(tables.lookups),
    "chains": Case(tables.chains),
    "forced_predictors": Case(tables.forced_predictors, FORCED_PREDICTORS),
    "wide_dictionary": Case(tables.wide_values, "--predictor amount=dictionary"),
    "partitioned": Case(tables.sales, "-p year --chunk-rows 100", sorted_by("year")),
    "partitioned_twice": Case(tables.sales, "-p region,year", sorted_by("region", "year")),
    "quant_high": Case(tables.readings, "-q high", rounded(7)),
    "quant_medium": Case(tables.readings, "-q medium", rounded(5)),
    "quant_low": Case(tables.readings, "-q low", rounded(3)),
    "parity": Case(tables.sales, "-p year --chunk-rows 100", sorted_by("year")),
    "parity_50": Case(tables.metadata, "--parity 50"),
    "expiry": Case(tables.metadata, "--expires 2099-12-31"),
    "encrypted": Case(
        tables.sales,
        f"-p year --chunk-rows 100 --recipient {RECIPIENT}",
        sorted_by("year"),
    ),
    "encrypted_twice": Case(tables.metadata, f"--parity 0 --recipient {RECIPIENT} --encrypt"),
    "templates": Case(tables.templates),
    "names": Case(tables.names),
    "large_text": Case(tables.large_text),
    "series": Case(tables.series),
    "filters": Case(tables.flat_types, f"--chunk-rows 40 --bloom-filter '{BOUNDED}'"),
    "sorted": Case(
        tables.sales,
        f"--sort-by region,year --bloom-filter id --chunk-rows 100 --recipient {RECIPIENT}",
        sorted_by("region", "year"),
    ),
    "sums": Case(tables.flat_types, "--chunk-rows 25"),
    "assembled": Case(golden_assembled.table, assemble=golden_assembled.archive),
}
#: Archives in the folder `spelling`, each with its source there and its options.
SPELT = {
    **{name: (name, "--chunk-rows 10") for name in golden_sources.FILES},
    "grouped": ("numbers.csv", "-p a --sort-by 'b DESC' --types d=double,j=int --chunk-rows 5"),
    "encrypted": ("spreadsheet.csv", f"--recipient {RECIPIENT}"),
}


def write_arrow(table: pa.Table, path: Path, compression: pa.Codec | None = None) -> None:
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_file(path, table.schema, options=options) as writer:
        writer.write_table(table)


def freeze(binary: Path, table: pa.Table, options: str, archive: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "source.arrow"
        write_arrow(table, source)
        command = [str(binary), "freeze", str(source), str(archive), *shlex.split(options)]
        subprocess.run([*command, "--key-file", KEY], check=True, stdout=subprocess.DEVNULL)


def make(binary: Path, case: Case, archive: Path, expected: Path) -> None:
    table = case.source()
    if case.assemble:
        archive.write_bytes(case.assemble())
    else:
        freeze(binary, table, case.options, archive)
    write_arrow(case.effect(table), expected, pa.Codec("zstd", 19))


def make_folder(binary: Path, archives: Path) -> None:
    """A folder with a manifest: three months, one of them corrected, and one row erased."""
    with tempfile.TemporaryDirectory() as work:

        def run(*arguments: str) -> None:
            subprocess.run([binary, *arguments], check=True, cwd=work, stdout=subprocess.DEVNULL)

        months = [("01", "1,1.50"), ("02", "2,9.99"), ("03", "3,3.25\n4,4.00"), ("02", "2,2.75")]
        for month, rows in months:
            Path(work, f"{month}.csv").write_text(f"id,total\n{rows}\n")
            run("add", f"{month}.csv", "--to", "months/", "--replace", "--types=total=decimal(6,2)")
        table = "CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION 'months/'"
        run("-q", "-c", f"{table}; DELETE FROM t WHERE id = 4")
        shutil.copytree(Path(work, "months"), archives)


def make_spelt(binary: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, (source, options) in SPELT.items():
        archive = folder / f"{name}.permafrost"
        if not (folder / source).exists():
            (folder / source).write_bytes(golden_sources.FILES[source])
        if not archive.exists():
            command = [str(binary), "freeze", str(folder / source), "-o", str(archive)]
            subprocess.run([*command, *shlex.split(options)], check=True, stdout=subprocess.DEVNULL)
            print(f"wrote {archive.name}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the golden files that are missing.")
    parser.add_argument("binary", type=Path, help="the permafrost program")
    parser.add_argument("folder", type=Path, nargs="?", default=FOLDER)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name, case in CASES.items():
        archive = arguments.folder / f"{name}.permafrost"
        expected = archive.with_suffix(".arrow")
        if not archive.exists() and not expected.exists():
            make(arguments.binary, case, archive, expected)
            print(f"wrote {name}")
    make_spelt(arguments.binary, arguments.folder.with_name("spelling"))
    for months in map(arguments.folder.with_name, ("manifest-1", "catalog")):
        if not months.exists():
            make_folder(arguments.binary.resolve(), months)
            print(f"wrote {months.name}")


if __name__ == "__main__":
    main()
