//! `diff`, provenance, and the ways back out.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::*;

#[tokio::test]
async fn diff_notices_a_bit_a_null_and_a_duplicate() {
    let lab = Lab::new();
    let copy = async |name: &str, rows: &str| {
        lab.rows(&format!("COPY (SELECT * FROM (VALUES {rows}) AS t(id, x, note)) TO '@/{name}'"))
            .await
    };
    copy("left.pf", "(1, 0.1, NULL), (2, 0.0, 'a'), (2, 0.0, 'a')").await;
    for (rows, expected) in [
        ("(2, 0.0, 'a'), (1, 0.1, NULL), (2, 0.0, 'a')", (0, 0)),
        ("(1, 0.10000000000000002, NULL), (2, 0.0, 'a'), (2, 0.0, 'a')", (1, 1)),
        ("(1, 0.1, NULL), (2, -0.0, 'a'), (2, 0.0, 'a')", (1, 1)),
        ("(1, 0.1, ''), (2, 0.0, 'a'), (2, 0.0, 'a')", (1, 1)),
        ("(1, 0.1, NULL), (2, 0.0, 'a'), (2, 0.0, 'a'), (2, 0.0, 'a')", (0, 1)),
        ("(1, 0.1, NULL), (2, 0.0, 'a')", (1, 0)),
    ] {
        for right in ["right.pf", "right.parquet"] {
            copy(right, rows).await;
            let report =
                diff(&lab.ctx, &lab.path("left.pf"), &lab.path(right), &DiffOptions::new())
                    .await
                    .unwrap();
            assert_eq!((report.only_left, report.only_right), expected, "{right}: {rows}");
            assert_eq!(report.same, expected == (0, 0));
        }
    }
}

#[test]
fn diff_spills_when_the_order_differs() {
    let lab = Lab::new();
    let sql = "COPY (SELECT value AS id, value % 7 AS k FROM range(150000)) TO 'up.pf' OPTIONS (level 1);
               COPY (SELECT value AS id, CASE value WHEN 9 THEN 9 ELSE value % 7 END AS k FROM range(149999, -1, -1)) TO 'down.pf' OPTIONS (level 1)";
    lab.run(&["-c", sql]).ok();
    let report = lab.line("diff up.pf down.pf -m 16m --key id --json").json_with_status(1);
    let counts = ["only_left", "only_right", "changed", "changed_columns"].map(|key| &report[key]);
    assert_eq!(json!(counts), json!([1, 1, 1, {"k": 1}]));
    lab.line("diff up.pf down.pf -m 16m -d 1k").fails(1, "disk limit");

    // The same rows in another order need no disk.
    lab.line("freeze up.pf -o grouped.pf -p k --level 1").ok();
    lab.line("diff up.pf grouped.pf -m 16m -d 1k").ok();
}

#[test]
fn a_source_is_recorded_and_read_again_as_it_was() {
    let lab = Lab::new();
    let text = "dia;total;nota\n01/02/2021;1.234,50;n/d\n03/04/2021;n/d;x\n";
    std::fs::create_dir(lab.path("exports")).unwrap();
    lab.write("exports/t.csv", text);
    lab.line("freeze exports/t.csv -o t.pf --date-order mdy --null-values n/d --types total=decimal(12,2)").ok();
    let source = &lab.line("audit t.pf --json").json()["sources"][0];
    let sha256 = hex::encode(Sha256::digest(text));
    let facts = ["name", "bytes", "rows", "sha256"].map(|key| &source[key]);
    assert_eq!(json!(facts), json!(["t.csv", text.len(), 2, sha256]));
    assert!(lab.line("diff exports/t.csv t.pf").ok().contains("the same 2 rows"));
    lab.write("exports/t.csv", text.replace("234,50", "234,51"));
    lab.line("diff t.pf exports/t.csv --key dia").fails(1, "\"1234.50\" → \"1234.51\"");
}

#[test]
fn any_file_comes_back_from_its_lines() {
    let lab = Lab::new();
    let files: [&[u8]; 5] = [b"", b"\n", b"ok\r\nERROR 1\nlast", b"a\0b\n\xff\xfe\r", b"PRM2\n\n"];
    for bytes in files {
        lab.write("app.log", bytes);
        lab.line("freeze app.log -o t.pf --input-format lines --force").ok();
        lab.line("unfreeze t.pf -o back.log --format lines --force").ok();
        assert_eq!(lab.read("back.log"), bytes);
        lab.line("diff app.log t.pf").ok();
    }
    lab.write("app.log", files[2]);
    lab.line("freeze app.log -o t.pf --input-format lines --force").ok();
    let errors = "SELECT line FROM 't.pf' WHERE line LIKE '%ERROR%'";
    assert_eq!(lab.run(&["--format", "csv", "-c", errors]).ok(), "line\nERROR 1\n");
}

#[test]
fn a_spreadsheet_s_csv_reads_back() {
    let lab = Lab::new();
    lab.write("t.csv", "day,total,note\n2021-02-01,-1234.5,pão\n2021-03-04,0.125,b;c\n");
    lab.line("freeze t.csv").ok();
    lab.line("unfreeze t.permafrost -o sheet.csv --excel --delimiter ; --decimal ,").ok();
    let expected = "\u{feff}day;total;note\n2021-02-01;-1234,5;pão\n2021-03-04;0,125;\"b;c\"\n";
    assert_eq!(String::from_utf8(lab.read("sheet.csv")).unwrap(), expected);
    lab.line("freeze sheet.csv").ok();
    lab.line("diff sheet.permafrost t.permafrost").ok();
}
