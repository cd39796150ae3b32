//! One id among many, and the greatest few.

use std::path::Path;

use datafusion::prelude::SessionContext;
use datafusion_permafrost::WriteOptions;

use crate::measure::{check_same_answer, drain, race, session, write_archive, write_parquet_with};

/// Multiplying by it modulo a prime scatters the ids.
const STEP: i64 = 48_271_048_271;
const PRIME: i64 = 1_000_000_000_039;

pub async fn run(work: &Path) -> anyhow::Result<()> {
    let ctx = SessionContext::new();
    let (archive, parquet) = (work.join("ids.permafrost"), work.join("ids.parquet"));
    let rows = format!(
        "SELECT value * {STEP} % {PRIME} AS id, value % 1000 AS amount FROM range(20000000)"
    );
    let (rows, quick) = (ctx.sql(&rows).await?, WriteOptions::new().with_level(3));
    write_archive(rows.clone(), &archive, &quick.clone().with_bloom_filter(["id"])).await?;
    write_parquet_with(rows, &parquet, |options| {
        options.column_specific_options.entry("id".to_owned()).or_default().bloom_filter_enabled =
            Some(true);
    })
    .await?;
    let (ours, theirs) = (session(&archive).await?, session(&parquet).await?);
    let sql = format!("SELECT * FROM t WHERE id = {}", 12_345_678 * STEP % PRIME);
    check_same_answer(&ours, &theirs, &sql).await?;
    let [own, other] =
        race(async || drain(&ours, &sql).await, async || drain(&theirs, &sql).await).await?;
    println!(
        "\nOne id among 20 million takes {:.2} ms, and {:.2} ms in Parquet with its Bloom filter.",
        own * 1e3,
        other * 1e3
    );

    let mut sessions = Vec::new();
    for chunks in [2_000, 20_000] {
        let path = work.join(format!("top{chunks}.permafrost"));
        let rows = ctx.sql(&format!("SELECT value AS id FROM range({chunks}00)")).await?;
        write_archive(rows, &path, &quick.clone().with_chunk_rows(100)).await?;
        sessions.push(session(&path).await?);
    }
    let sql = "SELECT * FROM t ORDER BY id DESC LIMIT 3";
    let [few, many] =
        race(async || drain(&sessions[0], sql).await, async || drain(&sessions[1], sql).await)
            .await?;
    println!(
        "The top 3 take {:.2} ms in 2,000 chunks, and {:.2} ms in 20,000.",
        few * 1e3,
        many * 1e3
    );
    Ok(())
}
