//! What the commands that keep an archive cost, each beside the freeze that it spares.

use std::path::Path;

use crate::data;
use crate::measure::median;
use crate::scale::{BINARY, watch};

const RUNS: usize = 3;
const MONTH_ROWS: i64 = 20_000;
/// The files that `compact` merges.
const PARTS: i64 = 5;

/// The median seconds and peak megabytes of a command.
#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

struct Costs {
    freeze: Cost,
    freeze_csv: Cost,
    diff: Cost,
    diff_shuffled: Cost,
    delete: Cost,
    compact: Cost,
}

fn permafrost(work: &Path, arguments: &[&str]) -> anyhow::Result<(f64, f64)> {
    watch(work, &[&[BINARY], arguments].concat())
}

fn sql(work: &Path, statements: &str) -> anyhow::Result<(f64, f64)> {
    permafrost(work, &["-q", "-c", statements])
}

fn cost(run: impl FnMut(usize) -> anyhow::Result<(f64, f64)>) -> anyhow::Result<Cost> {
    let (seconds, megabytes) = (0..RUNS).map(run).collect::<anyhow::Result<_>>()?;
    Ok(Cost { seconds: median(seconds), megabytes: median(megabytes) })
}

/// The seconds of adding one month to a folder that has `files`.
fn add(work: &Path, files: usize) -> anyhow::Result<f64> {
    let folder = format!("months{files}/");
    let month = |number: usize| {
        let (name, rows) =
            (format!("{number}.csv"), std::fs::read_to_string(work.join("month.csv"))?);
        // The months must differ, and only the one that is timed need be whole.
        let kept = if number < files { 3 + number } else { MONTH_ROWS as usize + files - number };
        let lines = rows.lines().take(kept).flat_map(|line| [line, "\n"]);
        std::fs::write(work.join(&name), String::from_iter(lines)).map(|()| name)
    };
    let names = (0..files).map(month).collect::<std::io::Result<Vec<_>>>()?;
    let mut arguments = vec!["add", "--level=1", "--to", &folder];
    arguments.extend(names.iter().map(String::as_str));
    permafrost(work, &arguments)?;
    Ok(cost(|run| permafrost(work, &["add", &month(files + run)?, "--to", &folder]))?.seconds)
}

fn costs(work: &Path, rows: i64) -> anyhow::Result<Costs> {
    data::write(&work.join("rows.parquet"), data::vendas(rows))?;
    let freeze = cost(|_| permafrost(work, &["freeze", "rows.parquet", "--force"]))?;
    permafrost(work, &["unfreeze", "rows.permafrost", "--force"])?;
    let freeze_csv = cost(|_| {
        permafrost(work, &["freeze", "rows.csv", "-o", "csv.pf", "--level=3", "--force"])
    })?;
    let diff = cost(|_| permafrost(work, &["diff", "rows.csv", "csv.pf"]))?;
    permafrost(work, &["freeze", "csv.pf", "-o", "grouped.pf", "-p", "regiao", "--force"])?;
    let diff_shuffled = cost(|_| permafrost(work, &["diff", "rows.csv", "grouped.pf"]))?;
    let compact = cost(|run| {
        let folder = format!("parts{rows}-{run}/");
        for part in 0..PARTS {
            let range = format!("{}, {}", part * rows / PARTS, (part + 1) * rows / PARTS - 1);
            sql(
                work,
                &format!(
                    "COPY (SELECT * FROM read_permafrost('rows.permafrost', {range})) TO '{folder}{part}.pf'"
                ),
            )?;
        }
        permafrost(work, &["compact", &folder])
    })?;
    let table = "CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION 'rows.permafrost'";
    let delete = cost(|run| {
        sql(work, &format!("{table}; DELETE FROM t WHERE id = {}", rows / 2 + run as i64))
    })?;
    Ok(Costs { freeze, freeze_csv, diff, diff_shuffled, delete, compact })
}

pub fn run(work: &Path) -> anyhow::Result<()> {
    data::write(&work.join("month.parquet"), data::vendas(MONTH_ROWS))?;
    sql(work, "COPY (SELECT * FROM 'month.parquet') TO 'month.csv'")?;
    let (few, many) = (add(work, 10)?, add(work, 1000)?);
    println!(
        "\nadd of one month: {few:.3} s to 10 files, {many:.3} s to 1,000; {:.2} times",
        many / few
    );
    let (small, large) = (costs(work, 2_000_000)?, costs(work, 20_000_000)?);
    println!(
        "\n| 20M rows | s | freeze, s | ratio | MB | MB at 2M rows | growth |\n| --- | --: | --: | --: | --: | --: | --: |"
    );
    for (name, own, freeze, at_a_tenth) in [
        ("DELETE of one row", large.delete, large.freeze, small.delete),
        ("compact", large.compact, large.freeze, small.compact),
        ("diff", large.diff, large.freeze_csv, small.diff),
        ("diff, in another order", large.diff_shuffled, large.freeze_csv, small.diff_shuffled),
    ] {
        println!(
            "| {name} | {:.2} | {:.2} | {:.2} | {:.0} | {:.0} | {:.2} |",
            own.seconds,
            freeze.seconds,
            own.seconds / freeze.seconds,
            own.megabytes,
            at_a_tenth.megabytes,
            own.megabytes / at_a_tenth.megabytes
        );
    }
    Ok(())
}
