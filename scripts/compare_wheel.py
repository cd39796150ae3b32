"""Time the Python package beside pyarrow, Vortex, permafrost-framework, Polars and DuckDB.

Usage: python compare_wheel.py CORPUS_FOLDER

It needs a release build of the wheel, the packages of requirements.txt, and vortex-data.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import statistics
import tempfile
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq
import vortex

import datafusion_permafrost as pf
from timing import medians

with contextlib.redirect_stdout(io.StringIO()):  # The package prints while it is imported.
    import permafrost as package


def measure_table(source: Path, work: Path) -> list[float]:
    """Our read time against Parquet's, then our size and read time against each Vortex preset's."""
    table = pq.read_table(source)
    archive, parquet, plain, compact = (work / name for name in ("t.pf", "t.parquet", "a", "b"))
    pf.freeze(table, archive)
    pq.write_table(table, parquet, compression="zstd")
    vortex.io.VortexWriteOptions.default().write(table, str(plain))
    vortex.io.VortexWriteOptions.compact().write(table, str(compact))
    own, *others = medians(
        lambda: pf.read_table(archive),
        lambda: pq.read_table(parquet),
        lambda: vortex.open(str(plain)).to_arrow().read_all(),
        lambda: vortex.open(str(compact)).to_arrow().read_all(),
    )
    sizes = [archive.stat().st_size / path.stat().st_size for path in (plain, compact)]
    return [own / others[0], sizes[0], own / others[1], sizes[1], own / others[2]]


def compare_tables(corpus: Path, work: Path) -> None:
    print("| Table | Read / Parquet | Size / Vortex | Read / Vortex | Size / compact | Read |")
    print("|---|--:|--:|--:|--:|--:|")
    rows = {path.stem: measure_table(path, work) for path in sorted(corpus.glob("*.parquet"))}
    rows["Geometric mean"] = list(map(statistics.geometric_mean, zip(*rows.values(), strict=True)))
    for name, ratios in rows.items():
        print(f"| {name} | {' | '.join(f'{ratio:.2f}' for ratio in ratios)} |")


def compare_packages(vendas: Path, work: Path, name: str, codec: int) -> None:
    frame, ours, theirs = (
        pq.read_table(vendas).to_pandas(),
        work / "ours.pf",
        str(work / "theirs.pf"),
    )
    writes = medians(
        lambda: pf.freeze(frame, ours, codec, partition_by="ano"),
        lambda: package.freeze(frame, theirs, codec, partition_by="ano"),
    )
    reads = medians(lambda: pf.unfreeze(ours), lambda: package.unfreeze(theirs))
    for job, (own, other) in (("freeze", writes), ("unfreeze", reads)):
        print(
            f"{job} with {name}: {own:.3f} s against {other:.3f} s, {other / own:.1f} times faster"
        )


def compare_engines(vendas: Path, work: Path) -> None:
    table, archive, parquet = pq.read_table(vendas), work / "t.pf", work / "t.parquet"
    pf.freeze(table, archive)
    pq.write_table(table, parquet, compression="zstd")
    database = duckdb.connect()

    def in_polars(frame: pl.LazyFrame) -> object:
        return frame.filter(ano=2021).group_by("regiao").agg(pl.sum("total")).collect()

    def in_duckdb(rows: duckdb.DuckDBPyRelation) -> object:
        return rows.filter("ano = 2021").aggregate("regiao, sum(total)").fetchall()

    times = {
        "Polars": medians(
            lambda: in_polars(pf.scan_polars(archive)), lambda: in_polars(pl.scan_parquet(parquet))
        ),
        "DuckDB": medians(
            lambda: in_duckdb(database.from_arrow(pf.dataset(archive))),
            lambda: in_duckdb(database.read_parquet(str(parquet))),
        ),
    }
    for engine, (own, other) in times.items():
        print(f"{engine}: {own * 1e3:.1f} ms against {other * 1e3:.1f} ms, {own / other:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the Python package beside its peers.")
    parser.add_argument("corpus", type=Path, help="the output of make_corpus.py")
    corpus = parser.parse_args().corpus
    with tempfile.TemporaryDirectory() as folder:
        work, vendas = Path(folder), corpus / "vendas.parquet"
        compare_tables(corpus, work)
        compare_engines(vendas, work)
        for name, codec in (("zstd", pf.CODEC_ZSTD), ("LZMA2", pf.CODEC_LZMA2)):
            compare_packages(vendas, work, name, codec)


if __name__ == "__main__":
    main()
