//! The TPC-DS queries, from a folder that `scripts/make_tpcds.py` has made.

use std::collections::BTreeMap;
use std::path::Path;

use crate::contest::Contest;

/// DataFusion joins it in an order that takes longer than all the others together.
const LEFT_OUT: usize = 72;

pub async fn run(folder: &Path, wanted: impl Fn(usize) -> bool, work: &Path) -> anyhow::Result<()> {
    let queries: BTreeMap<usize, String> =
        serde_json::from_slice(&std::fs::read(folder.join("queries.json"))?)?;
    let mut contest =
        Contest::new("TPC-DS", &crate::data::parquet_files(folder)?, None, work).await?;
    for (number, sql) in queries.iter().filter(|&(&number, _)| number != LEFT_OUT && wanted(number))
    {
        if let Err(error) = contest.time(&format!("Q{number}"), sql).await {
            println!(
                "| Q{number} | {} | | | | |",
                error.to_string().lines().next().unwrap_or_default()
            );
        }
    }
    contest.finish();
    Ok(())
}
