//! Freezing, auditing, verifying and unfreezing without SQL: `cargo run --example archive`

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array, Int64Array, RecordBatch};
use datafusion::arrow::util::pretty::print_batches;
use datafusion::prelude::SessionContext;
use datafusion_permafrost::{
    Filter, UnfreezeOptions, VerifyOptions, WriteOptions, audit, freeze, unfreeze, verify,
};
use futures::TryStreamExt;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    std::env::set_current_dir(&folder)?;
    let (ctx, path) = (SessionContext::new(), "vendas.permafrost");

    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..50_000));
    let years: ArrayRef =
        Arc::new(Int32Array::from_iter_values((0..50_000).map(|id| 2020 + id % 5)));
    let table = ctx.read_batch(RecordBatch::try_from_iter([("id", ids), ("ano", years)])?)?;

    let frozen = freeze(table, path, &WriteOptions::new().with_partition_by(["ano"])).await?;
    println!("froze {} rows at a ratio of {:.0}", frozen.rows, frozen.ratio);

    for chunk in audit(&ctx, path).await?.index_entries {
        println!("{}: rows {} to {}", chunk.part_key, chunk.row_start, chunk.row_end);
    }

    let checks = VerifyOptions::new().with_deep(true).with_expected_digest(&frozen.digest);
    println!("intact: {}", verify(&ctx, path, &checks).await?.iter().all(|report| report.ok));

    let selection = UnfreezeOptions::new()
        .with_filter(Filter::equals("ano", 2021))
        .with_filter(Filter::between("id", 0, 20));
    let batches: Vec<RecordBatch> = unfreeze(&ctx, path, &selection).await?.try_collect().await?;
    Ok(print_batches(&batches)?)
}
