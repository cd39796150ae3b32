//! What new rows take from their folder and from the rows that they replace, and what they do not.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use super::*;
use crate::support::failing::failing_lab;

/// These keys of each archive's audit.
fn audits(lab: &Lab, keys: &[&str]) -> Vec<Value> {
    let audits = lab.line("audit t/ --json").json();
    let chosen = |audit: &Value| keys.iter().map(|&key| audit[key].clone()).collect();
    audits.as_array().unwrap().iter().map(chosen).collect()
}

#[tokio::test]
async fn overwritten_rows_have_no_expiry() {
    let lab = Lab::new();
    export(&lab, "a.csv", 0..2);
    lab.line("add a.csv --to t/ --expires 2001-01-01 --comment old --parity 9").ok();
    create_table(&lab, "@/t/").await;
    lab.rows("INSERT OVERWRITE t VALUES (7, 'seven')").await;
    assert_eq!(audits(&lab, &["expires_at", "comment", "parity_pct"]), [json!([null, "", 9])]);
}

#[tokio::test]
async fn a_replaced_archive_takes_its_own_sources_along() {
    for is_compacted in [false, true] {
        let lab = Lab::new();
        export(&lab, "a.csv", [1, 3]);
        export(&lab, "b.csv", [2, 4]);
        export(&lab, "c.csv", [5]);
        export(&lab, "z.csv", 10..20);
        lab.line("freeze a.csv b.csv -o both.pf -p id --chunk-rows 2").ok();
        lab.line("add both.pf z.csv --to t/ -p id --chunk-rows 2").ok();
        if is_compacted {
            assert_eq!(lab.line("compact t/ --json").json()["files_after"], 1);
        }
        lab.line("freeze c.csv -o both.pf --force").ok();
        lab.line("add both.pf --to t/ --replace").ok();
        assert_eq!(lab.line("add a.csv z.csv --to t/ --json").json()["rows"], 2);
        assert!(ids_in(&lab, "@/t/").await.into_iter().eq([1, 3, 5].into_iter().chain(10..20)));
    }
}

#[test]
fn a_replacement_keeps_expiry_comment_and_parity() {
    let lab = Lab::new();
    export(&lab, "y.csv", 0..2);
    lab.line("add y.csv --to t/ --expires 2040-02-03 --comment kept --parity 10").ok();
    let keys = ["expires_at", "comment", "parity_pct"];
    export(&lab, "y.csv", 0..3);
    lab.line("add y.csv --to t/ --replace").ok();
    assert_eq!(audits(&lab, &keys), [json!(["2040-02-03T23:59:59Z", "kept", 10])]);
    export(&lab, "y.csv", 0..4);
    lab.line("add y.csv --to t/ --replace --retention-days 0 --comment new").ok();
    assert_eq!(audits(&lab, &keys), [json!([null, "new", 10])]);
}

#[tokio::test]
async fn a_replacement_brings_no_erased_row_back_unasked() {
    let lab = Lab::new();
    export(&lab, "y.csv", 0..3);
    lab.line("add y.csv --to t/").ok();
    create_table(&lab, "@/t/").await;
    lab.rows("DELETE FROM t WHERE id = 1").await;
    let record = audits(&lab, &["deletions"]);

    export(&lab, "y.csv", 0..4);
    let refusal = lab.line("add y.csv --to t/ --replace");
    assert!(refusal.err.contains("erased"), "{refusal:?}");
    refusal.fails(1, "--force");
    assert_eq!(ids_in(&lab, "@/t/").await, [0, 2]);
    lab.line("add y.csv --to t/ --replace --force").ok();
    assert_eq!(ids_in(&lab, "@/t/").await, [0, 1, 2, 3]);
    assert_eq!(audits(&lab, &["deletions"]), record);
}

#[tokio::test]
async fn the_same_bytes_under_another_name_need_a_decision() {
    let lab = Lab::new();
    for name in ["jan.csv", "feb.csv", "copy.csv"] {
        export(&lab, name, [1]);
    }
    let assert_names_both = |line: &str| {
        let refusal = lab.line(line);
        assert!(refusal.err.contains("jan.csv") && refusal.err.contains("feb.csv"), "{refusal:?}");
        refusal.fails(1, "--same-content");
    };
    assert_names_both("add jan.csv feb.csv --to t/");
    lab.line("add jan.csv jan.csv --to t/").ok();
    assert_names_both("add feb.csv --to t/");

    assert!(lab.line("add copy.csv --to t/ --same-content skip").ok().contains("copy.csv"));
    lab.line("add feb.csv --to t/ --same-content add").ok();
    assert_eq!(lab.line("add jan.csv feb.csv --to t/ --json").json()["rows"], 0);
    lab.line("compact t/").ok();
    export(&lab, "feb.csv", [2]);
    lab.line("add feb.csv --to t/ --replace").ok();
    assert_eq!(ids_in(&lab, "@/t/").await, [1, 2]);
}

#[tokio::test]
async fn new_files_are_written_as_the_folder_s_others() {
    let lab = Lab::new();
    export(&lab, "a.csv", [2, 1]);
    export(&lab, "b.csv", [4, 3]);
    lab.line("add a.csv --to t/ --sort-by id --bloom-filter id --source-column file -c lzma2 --comment own").ok();
    lab.line("add b.csv --to t/").ok();
    create_table(&lab, "@/t/").await;
    lab.rows("INSERT INTO t VALUES (6, 'six', NULL), (5, 'five', NULL)").await;
    lab.rows("COPY (SELECT 7 AS id) TO '@/t/' STORED AS PERMAFROST").await;
    assert_eq!(
        audits(&lab, &["sort_by", "bloom_filter", "codec"]),
        vec![json!([["id"], ["id"], "lzma2"]); 4]
    );
    assert_eq!(audits(&lab, &["comment"]).iter().filter(|comment| comment[0] == "own").count(), 1);
    assert_eq!(lab.rows("SELECT file FROM t WHERE id = 3").await, ["b.csv"]);

    lab.write("c.csv", "name,file\nno id,its own\n");
    lab.line("add c.csv --to t/").ok();
    assert_eq!(lab.rows("SELECT file FROM t WHERE id IS NULL").await, ["its own"]);
}

#[tokio::test]
async fn adding_known_files_again_reads_in_proportion_to_their_number() {
    let bytes_read = async |files: i64, is_encrypted: bool| {
        let (lab, store) = failing_lab();
        let key = Key::new([1; 32]).unwrap();
        let write = quick().with_encrypt(is_encrypted).with_key(key.clone());
        let options = AddOptions::new(
            FreezeFileOptions::new(write).with_read(ReadOptions::new().with_key(key)),
        );
        let inputs = Vec::from_iter((0..files).map(|id| export(&lab, &format!("{id}.csv"), [id])));
        let inputs = Vec::from_iter(inputs.iter().map(String::as_str));
        add(&lab.ctx, &inputs, "test:///t/", &options).await.unwrap();
        if !is_encrypted {
            compact(&lab.ctx, "test:///t/").await.unwrap();
        }
        let before = store.bytes_asked.load(Ordering::SeqCst);
        assert_eq!(
            add(&lab.ctx, &inputs, "test:///t/", &options).await.unwrap().skipped.len(),
            inputs.len()
        );
        store.bytes_asked.load(Ordering::SeqCst) - before
    };
    for is_encrypted in [true, false] {
        let [few, many] = [bytes_read(4, is_encrypted).await, bytes_read(40, is_encrypted).await];
        assert!(many <= 12 * few, "{few} and {many}");
    }
}

#[test]
fn a_source_s_name_says_nothing_of_its_format() {
    let lab = Lab::new();
    export(&lab, "jan.csv", 0..2);
    let report = lab.line("add jan.csv --to t/ --source-name jan.jsonl --json").json();
    assert_eq!([&report["rows"], &report["added"][0]["name"]], [&json!(2), &json!("jan.jsonl")]);
}

#[test]
fn a_rewrite_of_format_2_0_gains_parity_and_history() {
    let lab = Lab::new();
    std::fs::create_dir(lab.path("t")).unwrap();
    std::fs::copy(crate::support::fixture("format-2/floats.permafrost"), lab.path("t/old.pf"))
        .unwrap();
    assert_eq!(audits(&lab, &["version", "parity_pct"]), [json!(["2.0", 0])]);
    lab.run(&[
        "-c",
        "CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION 't/'; DELETE FROM t LIMIT 1",
    ])
    .ok();
    let [audit] = audits(&lab, &["version", "parity_pct", "deletions"]).try_into().unwrap();
    assert_eq!([&audit[0], &audit[1], &audit[2][0]["rows"]], [&json!("2.1"), &json!(2), &json!(1)]);
}
