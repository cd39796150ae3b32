//! Permafrost beside Parquet, in one process and one DataFusion. `docs/benchmarks.md` has the
//! method and the results.

mod contest;
mod data;
mod encryption;
mod filters;
mod life;
mod lookups;
mod measure;
mod real;
mod scale;
mod tables;
mod tpcds;
mod tpch;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Suite {
    /// Sizes of each table
    Size,
    /// Full scans of each table
    Scan,
    /// Writes of each table
    Freeze,
    /// A grouped year and a single row of `vendas`
    Queries,
    /// Queries of ClickBench's kinds on three real tables, with `--corpus`
    Real,
    /// The 22 TPC-H queries
    Tpch,
    /// The TPC-DS queries, with `--tpcds`
    Tpcds,
    /// Filters and groupings on each table
    Filters,
    /// One id by a Bloom filter, and top-k
    Lookups,
    /// Two cores against one (needs `taskset`)
    Cores,
    /// Peak memory at 2 and 20 million rows (Linux)
    Memory,
    /// Planning over 100 and 1,000 files
    Files,
    /// `add`, `diff`, `DELETE` and `compact` (Linux)
    Life,
    /// Each table encrypted, against itself plain
    Encryption,
}

#[derive(Debug, Parser)]
struct Args {
    /// What to measure [default: everything]
    suites: Vec<Suite>,
    /// A folder of Parquet files to measure, instead of generated vendas, lineitem and orders
    #[arg(long)]
    corpus: Option<PathBuf>,
    /// The scale of the TPC-H queries
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// A folder from scripts/make_tpcds.py
    #[arg(long)]
    tpcds: Option<PathBuf>,
    /// Only these queries of `real`, TPC-H or TPC-DS
    #[arg(long, value_delimiter = ',')]
    only: Vec<usize>,
    /// Keep the files in this folder, and query those that are there
    #[arg(long)]
    keep: Option<PathBuf>,
    /// Also write the results for each table to this JSON file
    #[arg(long)]
    json: Option<PathBuf>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    if !args.bench {
        // `cargo test --all-targets` runs this too, without optimisation.
        return Ok(());
    }
    let wants = |suite: Suite| args.suites.is_empty() || args.suites.contains(&suite);
    let temporary = tempfile::tempdir()?;
    let work = temporary.path();
    let kept = args.keep.as_deref().unwrap_or(work);
    std::fs::create_dir_all(kept)?;
    let wanted = |query: usize| args.only.is_empty() || args.only.contains(&query);
    let per_table = [
        Suite::Size,
        Suite::Scan,
        Suite::Freeze,
        Suite::Queries,
        Suite::Filters,
        Suite::Cores,
        Suite::Encryption,
    ];
    let sources = match &args.corpus {
        Some(folder) => data::parquet_files(folder)?,
        None if per_table.into_iter().any(wants) => data::generate(work)?,
        None => Vec::new(),
    };
    let results =
        tables::run(&sources, work, wants(Suite::Size), wants(Suite::Scan), wants(Suite::Freeze))
            .await?;
    if let Some(path) = &args.json {
        std::fs::write(path, serde_json::to_string_pretty(&results)? + "\n")?;
    }
    let source =
        |name: &str| sources.iter().find(|path| path.file_stem().is_some_and(|stem| stem == name));
    if let Some(vendas) = source("vendas").filter(|_| wants(Suite::Queries)) {
        tables::queries(vendas, work).await?;
    }
    if let Some(corpus) = args.corpus.as_ref().filter(|_| wants(Suite::Real)) {
        real::run(corpus, wanted, kept).await?;
    }
    if wants(Suite::Tpch) {
        tpch::run(args.scale, wanted, kept).await?;
    }
    if let Some(folder) = args.tpcds.as_ref().filter(|_| wants(Suite::Tpcds)) {
        tpcds::run(folder, wanted, kept).await?;
    }
    if wants(Suite::Filters) {
        filters::run(&sources, kept).await?;
    }
    if wants(Suite::Lookups) {
        lookups::run(work).await?;
    }
    if let Some(lineitem) = source("lineitem").filter(|_| wants(Suite::Cores)) {
        scale::cores(lineitem, work)?;
    }
    if wants(Suite::Memory) {
        scale::memory(work)?;
    }
    if wants(Suite::Files) {
        scale::files(work).await?;
    }
    if wants(Suite::Encryption) {
        encryption::run(&sources, work).await?;
    }
    if wants(Suite::Life) {
        life::run(work)?;
    }
    Ok(())
}
