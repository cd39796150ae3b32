//! An archive's life: adding, proving, erasing, merging and expiring.

mod adding;
mod catalog;
mod crashes;
mod erasing;
mod keeping;
mod manifest;
mod manual;
pub mod model;
mod owning;
mod proving;
mod rewrites;

use datafusion_permafrost::*;

use crate::support::Lab;

const LONG_AGO: &str = "2001-01-01";

fn quick() -> WriteOptions {
    WriteOptions::new().with_level(1).with_chunk_rows(8)
}

fn adding(write: WriteOptions) -> AddOptions {
    AddOptions::new(FreezeFileOptions::new(write))
}

/// Writes a CSV file with these ids, and returns its path.
fn export(lab: &Lab, name: &str, ids: impl IntoIterator<Item = i64>) -> String {
    let rows = String::from_iter(ids.into_iter().map(|id| format!("{id},name {id}\n")));
    lab.write(name, format!("id,name\n{rows}"));
    lab.path(name)
}

async fn create_table(lab: &Lab, location: &str) {
    lab.rows("DROP TABLE IF EXISTS t").await;
    lab.rows(&format!("CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION '{location}'")).await;
}

async fn ids_in(lab: &Lab, location: &str) -> Vec<i64> {
    let ids = lab.rows(&format!("SELECT id FROM '{location}' ORDER BY id")).await;
    ids.iter().map(|id| id.parse().unwrap()).collect()
}
