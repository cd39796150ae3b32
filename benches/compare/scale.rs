//! How time and memory grow with cores, rows and files. Cores and memory belong to a process, so
//! those run the `permafrost` binary.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use datafusion::prelude::SessionContext;

use crate::measure::{drain, median, seconds, text};

pub const BINARY: &str = env!("CARGO_BIN_EXE_permafrost");

/// Runs a command in `work`, and returns its seconds and its peak resident megabytes.
pub fn watch(work: &Path, command: &[&str]) -> anyhow::Result<(f64, f64)> {
    let started = Instant::now();
    let mut child = Command::new(command[0])
        .args(&command[1..])
        .current_dir(work)
        .stdout(Stdio::null())
        .spawn()
        .context(command[0].to_owned())?;
    let mut peak = 0.0;
    loop {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let high_water = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<f64>().ok()
        });
        peak = high_water.map_or(peak, |kibibytes| kibibytes * 1024.0 / 1e6);
        if let Some(exit) = child.try_wait()? {
            ensure!(exit.success(), "{command:?} failed");
            return Ok((started.elapsed().as_secs_f64(), peak));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn cores(lineitem: &Path, work: &Path) -> anyhow::Result<()> {
    std::fs::copy(lineitem, work.join("source.parquet"))?;
    // Many scans in one process, so that its start does not count.
    let scans = "EXPLAIN ANALYZE SELECT * FROM 'cores.permafrost';".repeat(50);
    println!("\n| lineitem | one core, s | two cores, s | speed-up |\n| --- | --: | --: | --: |");
    for (name, sql) in [
        ("freeze", "COPY (SELECT * FROM 'source.parquet') TO 'cores.permafrost'"),
        ("50 scans", &scans),
    ] {
        let time = |cores: &str| {
            let runs = (0..3)
                .map(|_| Ok(watch(work, &["taskset", "-c", cores, BINARY, "-q", "-c", sql])?.0));
            runs.collect::<anyhow::Result<_>>().map(median)
        };
        let (one, two) = (time("0")?, time("0,1")?);
        println!("| {name} | {one:.2} | {two:.2} | {:.2} |", one / two);
    }
    Ok(())
}

pub fn memory(work: &Path) -> anyhow::Result<()> {
    let freeze = [BINARY, "freeze", "rows.parquet", "--force"];
    let jobs: [(&str, Vec<&str>); 6] = [
        ("freeze", freeze.to_vec()),
        ("scan", vec![BINARY, "-q", "-c", "EXPLAIN ANALYZE SELECT * FROM 'rows.permafrost'"]),
        ("verify --deep", vec![BINARY, "verify", "--deep", "rows.permafrost"]),
        (
            "COPY",
            vec![BINARY, "-q", "-c", "COPY (SELECT * FROM 'rows.parquet') TO 'rows.permafrost'"],
        ),
        ("freeze -p ano", [&freeze[..], &["-p", "ano"]].concat()),
        ("freeze -p produto -m 64m", [&freeze[..], &["-p", "produto", "-m", "64m"]].concat()),
    ];
    let mut measured = Vec::new();
    for rows in [2_000_000, 20_000_000] {
        crate::data::write(&work.join("rows.parquet"), crate::data::vendas(rows))?;
        measured.push(
            jobs.iter()
                .map(|(_, command)| watch(work, command))
                .collect::<anyhow::Result<Vec<_>>>()?,
        );
    }
    println!(
        "\n| vendas | 2M rows, MB | 20M rows, MB | growth | 2M rows, s | 20M rows, s |\n| --- | --: | --: | --: | --: | --: |"
    );
    for (((name, _), small), large) in jobs.iter().zip(&measured[0]).zip(&measured[1]) {
        println!(
            "| {name} | {:.0} | {:.0} | {:.2} | {:.2} | {:.2} |",
            small.1,
            large.1,
            large.1 / small.1,
            small.0,
            large.0
        );
    }
    Ok(())
}

pub async fn files(work: &Path) -> anyhow::Result<()> {
    let session = |folder: &Path| {
        let ctx = SessionContext::new();
        datafusion_permafrost::register_permafrost(&ctx)?;
        std::env::set_current_dir(folder).map(|()| ctx).with_context(|| text(folder))
    };
    let origin = std::env::current_dir()?;
    println!(
        "\n| files | manifest | first plan, ms | later plan, ms | one-file query, ms | peak MB |\n\
         | --: | --- | --: | --: | --: | --: |"
    );
    for count in [100, 1000, 10_000] {
        let folder = work.join(format!("files{count}"));
        std::fs::create_dir(&folder)?;
        let copy = format!(
            "COPY (SELECT value AS id, value / 1000 AS day FROM range({count}000)) TO 'days/' STORED AS PERMAFROST PARTITIONED BY (day)"
        );
        drain(&session(&folder)?, &copy).await?;
        let sql = "SELECT sum(id) FROM 'days/' WHERE day = 42";
        let plan = async |ctx: &SessionContext| {
            Ok(ctx.sql(sql).await?.create_physical_plan().await.map(drop)?)
        };
        for manifest in ["no", "yes"] {
            if manifest == "yes" {
                datafusion_permafrost::compact(&session(&folder)?, "days/").await?;
            }
            let mut times = [Vec::new(), Vec::new(), Vec::new()];
            for _ in 0..9 {
                let ctx = session(&folder)?;
                times[0].push(seconds(plan(&ctx)).await?);
                times[1].push(seconds(plan(&ctx)).await?);
                times[2].push(seconds(drain(&ctx, sql)).await?);
            }
            let [first, later, query] = times.map(|times| median(times) * 1e3);
            let (_, peak) = watch(&folder, &[BINARY, "-q", "-c", sql])?;
            println!("| {count} | {manifest} | {first:.1} | {later:.1} | {query:.1} | {peak:.0} |");
        }
    }
    Ok(std::env::set_current_dir(origin)?)
}
