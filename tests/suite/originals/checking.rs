//! `check`, and what `diff` says of bytes.

use serde_json::{Value, json};

use super::*;

fn held(lab: &Lab, arguments: &str, status: i32) -> Value {
    let reports = lab.line(&format!("check {arguments} --json")).json_with_status(status);
    reports.as_array().unwrap().iter().map(|report| report["held"].clone()).collect()
}

#[test]
fn a_folder_can_go_only_if_each_of_its_files_can() {
    let lab = Lab::new();
    std::fs::create_dir(lab.path("in")).unwrap();
    lab.write("in/a.csv", "id,x\n1,1.50\n");
    lab.write("in/b.csv", "id,x\n2,2.5\n");
    sql(&lab, "COPY (SELECT 3 AS id, 0.5 AS x) TO 'in/c.parquet'");
    lab.line("add in/a.csv in/c.parquet --to t/").ok();
    lab.line("add in/b.csv --to t/ --no-originals").ok();
    assert_eq!(held(&lab, "in/ --in t/", 1), json!(["bytes", "values", "values"]));
    assert_eq!(held(&lab, "in/ --in t/ --values", 0), json!(["bytes", "values", "values"]));

    lab.write("in/.notes", "mine");
    assert_eq!(held(&lab, "in/ --in t/ --values", 1)[0], "absent");
    std::fs::copy(lab.path("in/a.csv"), lab.path("renamed.csv")).unwrap();
    assert_eq!(held(&lab, "renamed.csv --in t/", 0), json!(["bytes"]));

    lab.write("in/a.csv", "id,x\n1,1.5\n");
    lab.write("in/b.csv", "id,x\n2,2.6\n");
    sql(&lab, "COPY (SELECT 4 AS id, 0.5 AS x) TO 'in/c.parquet'");
    let files = "in/a.csv in/b.csv in/c.parquet --in t/ --values";
    assert_eq!(held(&lab, files, 1), json!(["differs", "differs", "differs"]));
}

#[test]
fn a_recorded_digest_proves_nothing() {
    let lab = Lab::new();
    lab.write("a.csv", export(0..2000));
    lab.line("freeze a.csv -o a.pf --parity 0").ok();
    let chunk = &lab.line("audit a.pf --json").json()["index_entries"][0];
    let mut bytes = lab.read("a.pf");
    bytes[(chunk["byte_offset"].as_u64().unwrap() + chunk["byte_len"].as_u64().unwrap())
        as usize
        - 1] ^= 1;
    lab.write("a.pf", bytes);
    assert_eq!(held(&lab, "a.csv --in a.pf", 1), json!(["differs"]));
}

#[test]
fn a_compressed_file_is_held_with_its_text() {
    let lab = Lab::new();
    lab.write("a.csv.zst", compressed(&export(0..9)));
    lab.write("a.csv", export(0..9));
    lab.line("add a.csv.zst --to t/").ok();
    assert_eq!(held(&lab, "a.csv.zst a.csv --in t/", 0), json!(["bytes", "bytes"]));
}

#[test]
fn diff_says_whether_the_bytes_can_be_had() {
    let lab = Lab::new();
    lab.write("a.csv", "id,x\n1,1.50\n");
    lab.line("freeze a.csv -o a.pf").ok();
    assert_eq!(lab.line("diff a.csv a.pf --json").json()["same_bytes"], true);
    lab.write("a.csv", "id,x\n1,1.5\n");
    assert_eq!(lab.line("diff a.csv a.pf --json").json()["same_bytes"], false);
    assert!(lab.line("diff a.pf a.csv").ok().contains("does not give these bytes"));
}
