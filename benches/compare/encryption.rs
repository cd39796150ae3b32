//! What encryption to one age recipient costs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::prelude::SessionContext;
use datafusion_permafrost::{Key, PermafrostTable, ReadOptions, WriteOptions};

use crate::measure::{drain, geometric_mean, race, session, size, text, write_archive};

pub async fn run(sources: &[PathBuf], work: &Path) -> anyhow::Result<()> {
    let key = Key::new(Key::generate())?;
    let paths = ["encrypted.permafrost", "plain.permafrost"].map(|name| work.join(name));
    let mut ratios = Vec::new();
    println!("\n| Encrypted against plain | MB | Size | Freeze | Freeze at level 3 | Scan |");
    println!("|---|--:|--:|--:|--:|--:|");
    for source in sources {
        let table = session(source).await?.table("t").await?.cache().await?;
        let freezes = async |plain: WriteOptions| {
            let encrypted = plain.clone().with_recipients(key.recipients());
            let write = |file: usize, options| write_archive(table.clone(), &paths[file], options);
            race(async || write(0, &encrypted).await, async || write(1, &plain).await).await
        };
        let quick = freezes(WriteOptions::new().with_level(3)).await?;
        let default = freezes(WriteOptions::new()).await?;
        let scan = async |file: usize| {
            let (ctx, read) = (SessionContext::new(), ReadOptions::new().with_key(key.clone()));
            let table = PermafrostTable::open(&ctx, &text(&paths[file]), read).await?;
            ctx.register_table("t", Arc::new(table))?;
            drain(&ctx, "SELECT * FROM t").await
        };
        let scans = race(async || scan(0).await, async || scan(1).await).await?;
        let sizes = [size(&paths[0])?, size(&paths[1])?];
        let row = [sizes, default, quick, scans].map(|[encrypted, plain]| encrypted / plain);
        let name = source.file_stem().unwrap_or_default().display();
        println!("| {name} | {:.2} | {} |", sizes[1] / 1e6, cells(row));
        ratios.push(row);
    }
    let means = [0, 1, 2, 3].map(|column| geometric_mean(ratios.iter().map(|row| row[column])));
    println!("| Geometric mean | | {} |", cells(means));
    Ok(())
}

fn cells([size, default, quick, scan]: [f64; 4]) -> String {
    format!("{size:.4} | {default:.2} | {quick:.2} | {scan:.2}")
}
