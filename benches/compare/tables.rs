//! Size, scan time and write time of each table, and the selective queries.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use datafusion_permafrost::{Codec, WriteOptions};

use crate::measure::{
    check_same_answer, drain, geometric_mean, race, session, size, write_archive, write_parquet,
};

/// For each table, its measurements by name.
pub type Results = BTreeMap<String, BTreeMap<&'static str, f64>>;

/// A column of the report: its title, and the two measurements that it divides.
const RATIOS: [(&str, &str, &str); 7] = [
    ("size / zstd19", "bytes", "parquet_zstd19_bytes"),
    ("level 3 size / zstd19", "level3_bytes", "parquet_zstd19_bytes"),
    ("lzma2 / zstd", "lzma2_bytes", "bytes"),
    ("size / default", "bytes", "parquet_default_bytes"),
    ("scan time", "scan_s", "parquet_scan_s"),
    ("freeze time / zstd19", "freeze_s", "parquet_zstd19_write_s"),
    ("level 3 time / default", "level3_freeze_s", "parquet_default_write_s"),
];

pub async fn run(
    sources: &[PathBuf],
    work: &Path,
    sizes: bool,
    scans: bool,
    writes: bool,
) -> anyhow::Result<Results> {
    let mut results = Results::new();
    let (archive, parquet) = (work.join("t.permafrost"), work.join("t.parquet"));
    // Parquet has no parity. The benchmark `parity` measures what that costs.
    let default = WriteOptions::new().with_parity(0);
    let quick = default.clone().with_level(3);
    for source in sources.iter().filter(|_| sizes || scans || writes) {
        let table = session(source).await?.table("t").await?;
        let ours =
            async |options: &WriteOptions| write_archive(table.clone(), &archive, options).await;
        let theirs = async |compression: Option<&str>| {
            write_parquet(table.clone(), &parquet, compression).await
        };
        let found = results
            .entry(source.file_stem().unwrap_or_default().to_string_lossy().into_owned())
            .or_default();
        if writes {
            let times =
                race(async || ours(&default).await, async || theirs(Some("zstd(19)")).await)
                    .await?;
            found.extend(["freeze_s", "parquet_zstd19_write_s"].into_iter().zip(times));
            let times = race(async || ours(&quick).await, async || theirs(None).await).await?;
            found.extend(["level3_freeze_s", "parquet_default_write_s"].into_iter().zip(times));
        }
        if sizes {
            for (name, options) in [
                ("level3_bytes", quick.clone()),
                ("lzma2_bytes", default.clone().with_codec(Codec::Lzma2)),
            ] {
                ours(&options).await?;
                found.insert(name, size(&archive)?);
            }
            theirs(Some("zstd(19)")).await?;
            found.insert("parquet_zstd19_bytes", size(&parquet)?);
        }
        ours(&default).await?;
        theirs(None).await?;
        found.extend([("bytes", size(&archive)?), ("parquet_default_bytes", size(&parquet)?)]);
        if scans {
            let (ours, theirs, sql) =
                (session(&archive).await?, session(&parquet).await?, "SELECT * FROM t");
            check_same_answer(&ours, &theirs, sql).await?;
            let times =
                race(async || drain(&ours, sql).await, async || drain(&theirs, sql).await).await?;
            found.extend(["scan_s", "parquet_scan_s"].into_iter().zip(times));
        }
    }
    print(&results);
    Ok(results)
}

fn print(results: &Results) {
    let Some(first) = results.values().next() else { return };
    let ratios: Vec<_> = RATIOS
        .iter()
        .filter(|(_, ours, theirs)| first.contains_key(ours) && first.contains_key(theirs))
        .collect();
    let row = |name: &str, bytes: String, cells: Vec<String>| {
        println!("| {name} | {bytes} | {} |", cells.join(" | "))
    };
    println!();
    row("table", "bytes".to_owned(), ratios.iter().map(|(title, ..)| title.to_string()).collect());
    row("---", "--:".to_owned(), vec!["--:".to_owned(); ratios.len()]);
    for (name, found) in results {
        row(
            name,
            found["bytes"].to_string(),
            ratios
                .iter()
                .map(|(_, ours, theirs)| format!("{:.3}", found[ours] / found[theirs]))
                .collect(),
        );
    }
    let mean = |ours: &str, theirs: &str| {
        geometric_mean(results.values().map(|found| found[ours] / found[theirs]))
    };
    row(
        "geometric mean",
        String::new(),
        ratios.iter().map(|(_, ours, theirs)| format!("{:.3}", mean(ours, theirs))).collect(),
    );
}

pub async fn queries(vendas: &Path, work: &Path) -> anyhow::Result<()> {
    let (archive, parquet) = (work.join("t.permafrost"), work.join("t.parquet"));
    let table = session(vendas).await?.table("t").await?;
    write_parquet(table.clone(), &parquet, None).await?;
    println!("\n| vendas | archive | ms | Parquet ms | ratio |\n| --- | --- | --: | --: | --: |");
    for (layout, options) in [
        ("default", WriteOptions::new()),
        ("partition_by 'ano'", WriteOptions::new().with_partition_by(["ano"])),
    ] {
        write_archive(table.clone(), &archive, &options).await?;
        let (ours, theirs) = (session(&archive).await?, session(&parquet).await?);
        for (name, sql) in [
            (
                "one year by region",
                "SELECT regiao, round(sum(total)) FROM t WHERE ano = 2021 GROUP BY regiao",
            ),
            ("one row by id", "SELECT * FROM t WHERE id = 654321"),
        ] {
            check_same_answer(&ours, &theirs, sql).await?;
            let [own, other] =
                race(async || drain(&ours, sql).await, async || drain(&theirs, sql).await).await?;
            println!(
                "| {name} | {layout} | {:.2} | {:.2} | {:.2} |",
                own * 1e3,
                other * 1e3,
                own / other
            );
        }
    }
    Ok(())
}
