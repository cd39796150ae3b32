//! Queries of ClickBench's kinds on three real tables, each repeated to about a million rows.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::contest::Contest;

const ROWS: usize = 1_000_000;
const QUERIES: [(&str, &str); 3] = [
    ("flights", include_str!("queries/flights.sql")),
    ("cities", include_str!("queries/cities.sql")),
    ("wind_mast", include_str!("queries/wind_mast.sql")),
];

/// Leaves Parquet's times in `real.json`, for `scripts/compare_duckdb.py`.
pub async fn run(corpus: &Path, wanted: impl Fn(usize) -> bool, work: &Path) -> anyhow::Result<()> {
    let mut parquet_seconds = BTreeMap::new();
    for (name, queries) in QUERIES {
        let (source, rows) = repeat(&corpus.join(name).with_extension("parquet"), work)?;
        let mut contest = Contest::new("Real", &[source], Some(rows), work).await?;
        for (number, sql) in (1..).zip(queries.lines()).filter(|(number, _)| wanted(*number)) {
            parquet_seconds.insert(sql, contest.time(&format!("{name} {number}"), sql).await?);
        }
        contest.finish();
    }
    Ok(std::fs::write(work.join("real.json"), serde_json::to_vec(&parquet_seconds)?)?)
}

/// Also returns the table's own rows, which a row group must not pass if it is to hold none twice.
fn repeat(source: &Path, work: &Path) -> anyhow::Result<(PathBuf, usize)> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(source)?)?;
    let (schema, rows) = (reader.schema().clone(), reader.metadata().file_metadata().num_rows());
    let path = work.join(source.file_name().unwrap_or_default());
    if !path.exists() {
        let batches = reader.build()?.collect::<Result<Vec<_>, _>>()?;
        let mut writer = ArrowWriter::try_new(File::create(&path)?, schema, None)?;
        for _ in 0..(ROWS as f64 / rows as f64).round() as usize {
            batches.iter().try_for_each(|batch| writer.write(batch))?;
            writer.flush()?;
        }
        writer.close()?;
    }
    Ok((path, rows as usize))
}
