//! The binary, as a user runs it.

use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::json;

use crate::support::{Lab, Run};

const CSV: &str =
    "id,ano,nome,total\n1,2021,\"\",1.5\n2,2020,,-2.25\n3,2021,\"=1+1, \"\"é\"\"\",NaN\n";

fn piped(lab: &Lab, arguments: &[&str], input: &str) -> Run {
    let mut child = lab
        .command(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn the_readme_example_runs() {
    let output =
        Lab::new().run(&["-f", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/sales.sql")]).ok();
    assert!(output.contains("| Sudeste      | 4178 "), "{output}");
}

#[test]
fn scripts_stop_at_the_first_error_and_take_backslash_commands() {
    let lab = Lab::new();
    let failed = lab.run(&["--format", "csv", "-c", "SELECT 1 AS a; SELECT 1 / 0; SELECT 2 AS b"]);
    assert_eq!((failed.code, failed.out.as_str()), (1, "a\n1\n"));
    lab.run(&["-f", "missing.sql"]).fails(1, "missing.sql");
    lab.run(&["-c", "COPY (SELECT 1) TO 'x.csv' STORED AS PERMAFROSTY"]).fails(1, "no such format");
    lab.run(&["--no-such-flag"]).fails(2, "Usage");
    lab.write(
        "inner.sql",
        "\u{feff}COPY (SELECT 'a;\n\\q' AS s) TO 't.pf' OPTIONS (codec 'LZMA2'); -- done",
    );
    let output = piped(
        &lab,
        &["-q"],
        "\\pset format nd-json\n\\i inner.sql\nSELECT s FROM 't.pf';\n\\q\nSELECT 1 / 0;",
    )
    .ok();
    assert_eq!(output, "Output format is NdJson.\n{\"count\":1}\n{\"s\":\"a;\\n\\\\q\"}\n");
    assert_eq!(
        lab.run(&["--format", "json", "-c", "SELECT * FROM range(20000)"])
            .json()
            .as_array()
            .unwrap()
            .len(),
        20_000
    );
}

#[test]
fn csv_goes_in_and_comes_out_the_same() {
    let lab = Lab::new();
    lab.write("v.CSV", CSV);
    let frozen = lab.run(&["freeze", "v.CSV"]);
    assert_eq!((frozen.code, frozen.err.as_str()), (0, ""));
    assert_eq!(lab.run(&["thaw", "v.permafrost", "-o", "-"]).ok(), CSV);
    let unfreeze = |flags: &[&str]| lab.run(&[&["unfreeze", "v.permafrost", "-"], flags].concat());
    assert_eq!(
        unfreeze(&["--filter-col", "ano", "--filter-val", "2021", "--columns", "total,id"]).ok(),
        "total,id\n1.5,1\nNaN,3\n"
    );
    assert_eq!(
        unfreeze(&[
            "--rows",
            "1-2",
            "--where",
            "id > 0",
            "--spreadsheet-safe",
            "--columns",
            "nome,total"
        ])
        .ok(),
        "nome,total\n,-2.25\n\"'=1+1, \"\"é\"\"\",NaN\n"
    );
    unfreeze(&["--filter-col", "anno", "--filter-val", "1"]).fails(1, "did you mean \"ano\"");
    unfreeze(&["--rows", "9-1"]).fails(2, "FIRST-LAST");
    for extension in ["parquet", "arrow", "tsv", "csv"] {
        let name = format!("out.{extension}");
        lab.run(&["unfreeze", "v.permafrost", &name]).ok();
        lab.run(&["freeze", &name, "--force"]).ok();
        assert_eq!(lab.run(&["unfreeze", "out.permafrost", "-"]).ok(), CSV, "{extension}");
    }
    assert_eq!(
        unfreeze(&["--format", "json"]).json()[2],
        json!({"id": 3, "ano": 2021, "nome": "=1+1, \"é\"", "total": "NaN"})
    );
    piped(&lab, &["freeze", "-", "-o", "piped.pf"], CSV).ok();
    assert_eq!(lab.run(&["unfreeze", "piped.pf", "-"]).ok(), CSV);
}

#[test]
fn an_arrow_file_gets_one_dictionary_for_all_chunks() {
    let lab = Lab::new();
    let source =
        "SELECT arrow_cast('v' || (value / 3), 'Dictionary(Int16, Utf8)') AS d FROM range(20)";
    lab.run(&["-c", &format!("COPY (SELECT d, named_struct('inner', d) AS s FROM ({source})) TO 't.pf' OPTIONS (chunk_rows 4)")]).ok();
    lab.run(&["unfreeze", "t.pf", "t.arrow"]).ok();
    lab.run(&["freeze", "t.arrow"]).ok();
    assert_eq!(
        lab.run(&["unfreeze", "t.permafrost", "-"]).ok(),
        lab.run(&["unfreeze", "t.pf", "-"]).ok()
    );
}

#[test]
fn exports_spell_a_value_exactly_or_refuse_it() {
    let lab = Lab::new();
    let source = "SELECT arrow_cast(-2000000000, 'Timestamp(s, \"America/Sao_Paulo\")') AS old, \
        [arrow_cast(2147483647::INT, 'Date32')] AS endless, arrow_cast(1, 'Date64') AS odd, \
        1.25::DECIMAL(5, 2) AS price";
    lab.run(&["-c", &format!("COPY ({source}) TO 't.pf'")]).ok();
    let export = |column: &str, format: &str| {
        lab.run(&["unfreeze", "t.pf", "-", "--columns", column, "--format", format])
    };
    for format in ["csv", "json"] {
        assert!(export("old", format).ok().contains("1906-08-16T20:26:40Z"));
        export("endless", format).fails(1, "too large to spell");
    }
    export("odd", "parquet").fails(1, "Parquet cannot hold");
    lab.run(&["unfreeze", "t.pf", "-", "--filter-col", "price", "--filter-val", "1.254"])
        .fails(1, "not a value of the type");
}

#[test]
fn nothing_is_replaced_by_accident() {
    let lab = Lab::new();
    lab.write("v.csv", CSV);
    lab.run(&["freeze", "v.csv"]).ok();
    lab.run(&["freeze", "v.csv"]).fails(1, "--force");
    lab.run(&["unfreeze", "v.permafrost"]).fails(1, "--force");
    lab.run(&["freeze", "v.permafrost", "--force"]).fails(1, "its own input");
    lab.run(&["freeze", "v.csv", "-o", "./x/../v.csv", "--force"]).fails(1, "its own input");
    lab.run(&["freeze", "*.permafrost", "v.permafrost", "--force"]).fails(1, "another input");
    lab.run(&["freeze", "*.permafrost", "-o", "v.permafrost", "--force"]).fails(1, "its own input");
    lab.run(&["freeze", "v.csv", "-o", "w.pf", "-c", "brotli"]).fails(2, "choose from zstd, lzma2");
    lab.write("ragged.csv", "a,b\n1,2\n3\n4,5\n");
    lab.run(&["freeze", "ragged.csv"]).fails(1, "line 3");
    assert_eq!(
        (lab.files(), lab.read("v.csv")),
        (["ragged.csv", "v.csv", "v.permafrost"].map(String::from).to_vec(), CSV.into())
    );
}

#[test]
fn json_reports_have_their_keys() {
    let lab = Lab::new();
    lab.write("v.csv", CSV);
    let flags = [
        "freeze",
        "v.csv",
        "-c",
        "lzma2",
        "-q",
        "low",
        "-p",
        "ano",
        "--chunk-rows",
        "2",
        "--retention-days",
        "1",
        "--predictor",
        "id=delta_zigzag",
        "--json",
    ];
    let frozen = lab.run(&flags).json();
    let has = |report: &serde_json::Value, keys: &str| {
        keys.split(' ').for_each(|key| assert!(report.get(key).is_some(), "{key}"))
    };
    has(
        &frozen,
        "path rows cols n_chunks chunk_rows original_mb stored_mb ratio reduction_pct freeze_s codec partition_by index_entries",
    );
    let audit = lab.run(&["audit", "v.permafrost", "--json"]).json();
    has(
        &audit,
        "freeze_date orig_rows n_chunks chunk_rows file_size_mb columns partition_col comment retention_days",
    );
    has(
        &audit["index_entries"][1],
        "chunk_id row_start row_end part_key byte_offset byte_len sha256",
    );
    let facts = json!([
        audit["version"],
        audit["codec"],
        audit["quant"],
        audit["partition_keys"],
        audit["col_predictors"]["id"]["predictor"]
    ]);
    assert_eq!(facts, json!(["2.1", "lzma2", 3, ["2020", "2021"], "delta_zigzag"]));
    assert!(audit["expires_at"].as_str() > audit["freeze_date"].as_str());
    lab.run(&["verify", "v.permafrost", "--expect-digest", frozen["digest"].as_str().unwrap()])
        .ok();
    lab.run(&["verify", "v.permafrost", "--expect-digest", &"0".repeat(64)])
        .fails(1, "another file");
    assert_eq!(lab.run(&["verify", ".", "--json"]).json()[0]["digest"], audit["digest"]);
    lab.run(&["verify", "missing.pf", "v.permafrost"]).fails(1, "v.permafrost: ok");
}

#[test]
fn control_characters_never_reach_the_reader() {
    let lab = Lab::new();
    lab.write("v.csv", "\"a\x1b[2J\"\n\"x\x1b[31m\"\n");
    lab.run(&["freeze", "v.csv", "-p", "a\x1b[2J", "--comment", "\x1b]0;title\x07"]).ok();
    for arguments in [
        &["audit", "v.permafrost", "--chunks"][..],
        &["-c", "SELECT * FROM 'v.permafrost'"],
        &["-c", "SELECT nope FROM 'v.permafrost'"],
    ] {
        let run = lab.run(arguments);
        assert!(
            !format!("{}{}", run.out, run.err).contains('\x1b')
                && format!("{}{}", run.out, run.err).contains("[2J"),
            "{run:?}"
        );
    }
}

#[test]
fn a_closed_pipe_is_a_quiet_exit() {
    let lab = Lab::new();
    lab.run(&["-c", "COPY (SELECT * FROM range(300000)) TO 't.pf'"]).ok();
    for arguments in [
        &["unfreeze", "t.pf", "-"][..],
        &["--format", "csv", "-c", "SELECT * FROM 't.pf'"],
        &["completions", "bash"],
    ] {
        let mut child =
            lab.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 5]).unwrap();
        let run = Run::from(child.wait_with_output().unwrap());
        assert_eq!((run.code, run.err.as_str()), (0, ""), "{arguments:?}");
    }
}
