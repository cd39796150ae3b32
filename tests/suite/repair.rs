//! Parity as its users meet it: in SQL and in the commands. The limits of what it
//! survives are tested in `fuzz/harness`.

use std::process::Stdio;
use std::time::Duration;

use datafusion_permafrost::*;
use serde_json::json;

use crate::support::{Lab, sales};

const TOTALS: &str = "SELECT count(DISTINCT regiao), sum(id * ano), max(total) FROM";

/// `good.pf`, and where its second chunk ends.
async fn archive(lab: &Lab, options: &str) -> (Vec<u8>, usize) {
    let options = format!("chunk_rows 5000, level 1{options}");
    lab.rows(&format!("COPY ({}) TO '@/good.pf' OPTIONS ({options})", sales(20_000))).await;
    let chunk = &audit(&lab.ctx, &lab.path("good.pf")).await.unwrap().index_entries[1];
    (lab.read("good.pf"), (chunk.byte_offset + chunk.byte_len) as usize)
}

fn flipped(file: &[u8], positions: impl IntoIterator<Item = usize>) -> Vec<u8> {
    let mut bytes = file.to_vec();
    positions.into_iter().for_each(|position| bytes[position] ^= 1);
    bytes
}

#[tokio::test]
async fn a_query_heals_what_it_reads_unless_it_is_told_not_to() {
    let lab = Lab::new();
    let (good, chunk_end) = archive(&lab, "").await;
    let expected = lab.rows(&format!("{TOTALS} '@/good.pf'")).await;
    assert_eq!(lab.metric(&format!("{TOTALS} '@/good.pf'"), "bytes_repaired").await, 0);
    let places =
        [(30, Layer::Header), (chunk_end - 1, Layer::Chunk(1)), (good.len() - 60, Layer::Index)];
    for (position, layer) in places {
        let (name, damaged) = (format!("{position}.pf"), flipped(&good, [position]));
        lab.write(&name, &damaged);
        let query = format!("{TOTALS} '@/{name}'");
        assert_eq!(lab.rows(&query).await, expected);
        assert_eq!(lab.metric(&query, "bytes_repaired").await, 1);
        let verdict = format!("SELECT ok, repairable FROM permafrost_verify('@/{name}')");
        assert_eq!(lab.rows(&verdict).await, ["false true"]);
        let percent = format!("SELECT parity_pct FROM permafrost_audit('@/{name}')");
        assert_eq!(lab.rows(&percent).await, ["2"]);
        lab.rows("SET permafrost.repair = false").await;
        assert_eq!(lab.error(&query).await.layer(), Some(layer));
        lab.rows("SET permafrost.repair = true").await;
        assert!(lab.read(&name) == damaged);
    }
}

#[tokio::test]
async fn the_commands_warn_once_and_repair_restores_the_digest() {
    let lab = Lab::new();
    let (good, chunk_end) = archive(&lab, ", parity 10").await;
    let damaged = flipped(&good, [30, chunk_end - 1, chunk_end + 100]);
    lab.write("t.pf", &damaged[..good.len() - 300]);
    let thawed = lab.run(&["unfreeze", "t.pf", "-o", "-"]);
    let warnings = Vec::from_iter(thawed.err.lines().filter(|line| line.starts_with("warning")));
    assert!(
        matches!(warnings[..], [line] if line.contains("t.pf") && line.contains("permafrost repair")),
        "{warnings:?}"
    );
    assert!(thawed.ok() == lab.run(&["unfreeze", "good.pf", "-o", "-"]).ok());
    lab.run(&["verify", "t.pf"]).fails(1, "run `permafrost repair`");
    lab.run(&["salvage", "t.pf", "-o", "saved.pf"]).ok();

    lab.run(&["repair", "t.pf", "-o", "saved.pf"]).fails(1, "--force");
    lab.run(&["repair", "t.pf", "-o", "t.pf", "--force"]).fails(1, "its own input");
    lab.run(&["repair", "t.pf", "good.pf", "-o", "x.pf"]).fails(2, "one file");
    lab.run(&["repair", "t.pf", "-o", "saved.pf", "--force"]).ok();
    assert!(lab.read("saved.pf") == good && lab.read("t.pf") != good);

    let digest = &lab.run(&["audit", "good.pf", "--json"]).json()["digest"];
    let modified = || std::fs::metadata(lab.path("good.pf")).unwrap().modified().unwrap();
    let before = modified();
    let report = |path: &str, bytes: u64| {
        let output = (bytes > 0).then_some(path);
        json!({"path": path, "ok": true, "repaired": bytes > 0, "bytes_repaired": bytes, "output": output, "digest": digest, "failure": null})
    };
    let reports = lab.run(&["repair", "t.pf", "good.pf", "--json"]).json();
    assert_eq!(reports, json!([report("t.pf", 303), report("good.pf", 0)]));
    assert!(lab.read("t.pf") == good && modified() == before);
}

#[tokio::test]
async fn beyond_its_parity_a_file_needs_a_copy_or_loses_cells() {
    let lab = Lab::new();
    let (good, chunk_end) = archive(&lab, "").await;
    let damaged = flipped(&good, chunk_end - 3000..chunk_end);
    for folder in ["main/ano=1", "backup/ano=1"] {
        std::fs::create_dir_all(lab.path(folder)).unwrap();
    }
    lab.write("main/ano=1/t.pf", &damaged);
    lab.write("main/ano=1/u.pf", flipped(&good, [500]));
    lab.write("backup/ano=1/t.pf", flipped(&good, 0..3000));
    assert_eq!(
        lab.error(&format!("{TOTALS} '@/main/ano=1/t.pf'")).await.layer(),
        Some(Layer::Chunk(1))
    );
    lab.run(&["repair", "main/"]).fails(1, "permafrost salvage");
    assert!(lab.read("main/ano=1/t.pf") == damaged && lab.read("main/ano=1/u.pf") == good);

    let salvage = ["salvage", "main/ano=1/t.pf", "-o", "part.pf", "--keep-partial"];
    lab.run(&salvage).fails(1, "rows 5000-9999); columns total");
    assert_eq!(lab.rows("SELECT count(id), count(total) FROM '@/part.pf'").await, ["20000 15000"]);

    lab.run(&["repair", "main/", "--from", "backup/"]).ok();
    assert!(lab.read("main/ano=1/t.pf") == good);
    assert!(!lab.files().iter().any(|name| name.ends_with(".tmp")));
}

#[tokio::test]
async fn a_rewrite_heals_its_input_and_keeps_its_parity() {
    let lab = Lab::new();
    let (good, chunk_end) = archive(&lab, ", parity 7").await;
    lab.write("t.pf", flipped(&good, [chunk_end - 1]));
    lab.rows("CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION '@/t.pf'").await;
    lab.rows("DELETE FROM t WHERE id = 3").await;
    let facts = "SELECT orig_rows, parity_pct, ok FROM permafrost_audit('@/t.pf'), permafrost_verify('@/t.pf')";
    assert_eq!(lab.rows(facts).await, ["19999 7 true"]);
}

#[tokio::test]
async fn a_killed_repair_leaves_the_damaged_file_or_the_original() {
    let lab = Lab::new();
    let (good, chunk_end) = archive(&lab, "").await;
    let damaged = flipped(&good, [chunk_end - 1]);
    let mut delay = Duration::from_millis(1);
    loop {
        lab.write("t.pf", &damaged);
        let mut repair = lab.command(&["repair", "t.pf"]).stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(delay);
        repair.kill().unwrap();
        let has_finished = repair.wait().unwrap().success();
        let left = lab.read("t.pf");
        assert!(left == good || left == damaged && !has_finished);
        if has_finished {
            break;
        }
        delay = delay.mul_f64(1.2);
        assert!(delay < Duration::from_secs(60), "it never succeeds");
    }
}

#[test]
fn a_source_that_has_lost_cells_can_be_added_again() {
    let lab = Lab::new();
    lab.run(&["-c", &format!("COPY ({}) TO 'sales.csv'", sales(4000))]).ok();
    lab.run(&["freeze", "sales.csv", "--parity=0", "--chunk-rows=2000", "--level=1"]).ok();
    let chunk = &lab.run(&["audit", "sales.permafrost", "--json"]).json()["index_entries"][0];
    let end = chunk["byte_offset"].as_u64().unwrap() + chunk["byte_len"].as_u64().unwrap();
    lab.write("bad.pf", flipped(&lab.read("sales.permafrost"), [end as usize - 1]));
    lab.run(&["salvage", "bad.pf", "-o", "all/part.pf", "--keep-partial"]).fails(1, "total");

    let audit = lab.run(&["audit", "all/part.pf", "--json"]).json();
    assert_eq!(audit["sources"][0]["complete"], false);
    assert_eq!(audit["losses"][0]["columns"], json!(["total"]));
    assert_eq!(lab.run(&["add", "sales.csv", "--to", "all/", "--json"]).json()["rows"], 4000);
    lab.run(&["diff", "sales.csv", "all/"]).ok();
}

#[test]
fn bytes_after_the_end_are_removed_unless_they_hold_an_archive() {
    let lab = Lab::new();
    lab.write("a.csv", "id\n1\n2\n");
    for parity in ["0", "5"] {
        lab.run(&["freeze", "a.csv", "-o", "a.pf", "--force", "--parity", parity]).ok();
        let original = lab.read("a.pf");
        for surplus in [&b"\n"[..], b"SMRP", &[0; 100_000]] {
            lab.write("a.pf", [&original, surplus].concat());
            let sum = lab.run(&["--format", "csv", "-c", "SELECT sum(id) AS n FROM 'a.pf'"]);
            assert_eq!(sum.ok(), "n\n3\n");
            assert!(!lab.command(&["verify", "a.pf"]).output().unwrap().status.success());
            lab.run(&["repair", "a.pf"]).ok();
            assert_eq!(lab.read("a.pf"), original);
        }
        let two = [&original[..], b"\n", &original].concat();
        lab.write("a.pf", &two);
        assert!(!lab.command(&["repair", "a.pf"]).output().unwrap().status.success());
        assert_eq!(lab.read("a.pf"), two);
        lab.line("freeze a.csv -o b.pf --force").ok();
        lab.write("a.pf", [original, lab.read("b.pf")].concat());
        lab.line("salvage a.pf -o saved.pf").fails(1, "another archive follows");
    }
}
