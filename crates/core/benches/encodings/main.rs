//! The size and speed of the encodings on a folder of Parquet files, without I/O or the engine.
//!
//! Tables are cut, planned and encoded by the writer's own code. What a file adds is left out:
//! digests, bounds, the index and the read-back.

mod arguments;
mod measure;
mod report;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arguments::{Arguments, USAGE};
use arrow::array::RecordBatch;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use permafrost_core::file::cut_into_chunks;
use permafrost_format::options::WriteOptions;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const BATCH_ROWS: usize = 8192;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let Some(arguments) = Arguments::parse(std::env::args().skip(1).collect())? else {
        print!("{USAGE}");
        return Ok(());
    };
    let tables = find_tables(&arguments)?;
    // On one thread, a time is the work done, however many cores there are.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    report::print_heading(&arguments);
    let mut measured = Vec::new();
    for (name, path) in tables {
        let in_table = |error| format!("{name}: {error}");
        let chunks = read_chunks(&path, &arguments.options).map_err(in_table)?;
        if chunks.is_empty() {
            eprintln!("{name} has no rows, and is left out");
            continue;
        }
        let table = measure::table(&chunks, &arguments).map_err(in_table)?;
        report::print_table(&name, &table);
        measured.push(table);
    }
    report::print_means(&measured);
    Ok(())
}

/// The names and paths of the tables to measure.
fn find_tables(arguments: &Arguments) -> Result<Vec<(String, PathBuf)>> {
    let folder = std::path::absolute(&arguments.folder)?;
    let in_folder = |problem: String| format!("{}: {problem}", folder.display());
    let mut tables = Vec::new();
    for entry in std::fs::read_dir(&folder).map_err(|error| in_folder(error.to_string()))? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".parquet") {
            tables.push((name.to_owned(), entry.path()));
        }
    }
    for wanted in &arguments.tables {
        if !tables.iter().any(|(name, _)| name == wanted) {
            return Err(in_folder(format!("there is no {wanted}.parquet")).into());
        }
    }
    tables.retain(|(name, _)| arguments.tables.is_empty() || arguments.tables.contains(name));
    if tables.is_empty() {
        return Err(in_folder("there are no Parquet files".to_owned()).into());
    }
    tables.sort();
    Ok(tables)
}

fn read_chunks(path: &Path, options: &WriteOptions) -> Result<Vec<RecordBatch>> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?;
    let mut batches = Vec::new();
    for batch in builder.with_batch_size(BATCH_ROWS).build()? {
        batches.push(batch?);
    }
    Ok(cut_into_chunks(batches, options)?)
}
