//! Sessions, timing and the comparison of answers.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::config::TableParquetOptions;
use datafusion::dataframe::DataFrameWriteOptions;
use datafusion::prelude::{DataFrame, ParquetReadOptions, SessionContext};
use datafusion_permafrost::{
    PermafrostTable, ReadOptions, WriteOptions, freeze, register_permafrost,
};
use futures::TryStreamExt;

pub fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

pub fn size(path: &Path) -> anyhow::Result<f64> {
    Ok(std::fs::metadata(path)?.len() as f64)
}

/// Registers a Parquet file, an archive or a folder of archives.
pub async fn register(ctx: &SessionContext, name: &str, path: &Path) -> anyhow::Result<()> {
    if path.extension().is_some_and(|extension| extension == "parquet") {
        ctx.register_parquet(name, text(path), ParquetReadOptions::default()).await?;
    } else {
        register_permafrost(ctx)?;
        ctx.register_table(
            name,
            std::sync::Arc::new(PermafrostTable::open(ctx, &text(path), ReadOptions::new()).await?),
        )?;
    }
    Ok(())
}

/// A session in which `path` is the table `t`.
pub async fn session(path: &Path) -> anyhow::Result<SessionContext> {
    let ctx = SessionContext::new();
    register(&ctx, "t", path).await?;
    Ok(ctx)
}

/// Writes as `COPY` does, with DataFusion's default compression unless another is named.
pub async fn write_parquet(
    table: DataFrame,
    path: &Path,
    compression: Option<&str>,
) -> anyhow::Result<()> {
    write_parquet_with(table, path, |options| {
        options.global.compression =
            compression.map(str::to_owned).or(options.global.compression.take());
    })
    .await
}

pub async fn write_parquet_with(
    table: DataFrame,
    path: &Path,
    change: impl FnOnce(&mut TableParquetOptions),
) -> anyhow::Result<()> {
    let mut options = TableParquetOptions::default();
    change(&mut options);
    table.write_parquet(&text(path), DataFrameWriteOptions::new(), Some(options)).await?;
    Ok(())
}

pub async fn write_archive(
    table: DataFrame,
    path: &Path,
    options: &WriteOptions,
) -> anyhow::Result<()> {
    freeze(table, &text(path), &options.clone().with_overwrite(true)).await?;
    Ok(())
}

/// Plans and runs a query, and drops each batch as it comes.
pub async fn drain(ctx: &SessionContext, sql: &str) -> anyhow::Result<()> {
    let mut batches = ctx.sql(sql).await?.execute_stream().await?;
    while batches.try_next().await?.is_some() {}
    Ok(())
}

/// The median seconds of each of `N` sides of a job, run in turns so that noise falls on all alike.
pub async fn medians<const N: usize>(
    job: impl AsyncFn(usize) -> anyhow::Result<()>,
) -> anyhow::Result<[f64; N]> {
    let (started, mut times) = (Instant::now(), [const { Vec::new() }; N]);
    while times[0].len() < 3 || times[0].len() < 101 && started.elapsed() < Duration::from_secs(1) {
        for (side, times) in times.iter_mut().enumerate() {
            times.push(seconds(job(side)).await?);
        }
    }
    Ok(times.map(median))
}

pub async fn race(
    ours: impl AsyncFn() -> anyhow::Result<()>,
    theirs: impl AsyncFn() -> anyhow::Result<()>,
) -> anyhow::Result<[f64; 2]> {
    medians(async |side| if side == 0 { ours().await } else { theirs().await }).await
}

pub async fn seconds(job: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<f64> {
    let started = Instant::now();
    job.await.map(|()| started.elapsed().as_secs_f64())
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn geometric_mean(values: impl Iterator<Item = f64>) -> f64 {
    let logarithms: Vec<f64> = values.map(f64::ln).collect();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}

/// Fails unless both sessions give the same rows, in any order.
pub async fn check_same_answer(
    ours: &SessionContext,
    theirs: &SessionContext,
    sql: &str,
) -> anyhow::Result<()> {
    let answer = async |ctx: &SessionContext| rows(&ctx.sql(sql).await?.collect().await?);
    ensure!(answer(ours).await? == answer(theirs).await?, "the answers differ for {sql}");
    Ok(())
}

fn rows(batches: &[RecordBatch]) -> anyhow::Result<Vec<Vec<String>>> {
    let row = |batch: &RecordBatch, row: usize| {
        batch.columns().iter().map(|column| array_value_to_string(column, row)).collect()
    };
    let all =
        batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |index| row(batch, index)));
    let mut rows: Vec<Vec<String>> = all.collect::<Result<_, _>>()?;
    rows.sort_unstable();
    Ok(rows)
}
