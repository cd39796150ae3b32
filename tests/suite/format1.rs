//! Files from six releases of the Python package, and files written for it.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::{Field, Schema};
use datafusion_permafrost::*;
use serde_json::Value;

use crate::support::{Lab, fixture, sales};

/// Text is always quoted, and an unquoted empty field is NULL.
fn parse_csv(text: &str) -> Vec<Vec<Option<String>>> {
    let (mut rows, mut row, mut cell, mut is_quoted) =
        (Vec::new(), Vec::new(), None::<String>, false);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' if is_quoted && characters.next_if_eq(&'"').is_some() => {
                cell.get_or_insert_default().push('"')
            }
            '"' => (is_quoted, _) = (!is_quoted, cell.get_or_insert_default()),
            ',' | '\n' if !is_quoted => {
                row.push(cell.take());
                rows.extend((character == '\n').then(|| std::mem::take(&mut row)));
            }
            '\r' if !is_quoted => {}
            _ => cell.get_or_insert_default().push(character),
        }
    }
    rows
}

fn expected(case: &Value) -> RecordBatch {
    let rows = parse_csv(
        &std::fs::read_to_string(fixture(&format!(
            "format-1/{}.expected.csv",
            case["name"].as_str().unwrap()
        )))
        .unwrap(),
    );
    let field = |column: &Value| {
        Field::new(
            column["name"].as_str().unwrap(),
            column["arrow_type"].as_str().unwrap().parse().unwrap(),
            true,
        )
    };
    let schema =
        Schema::new(case["columns"].as_array().unwrap().iter().map(field).collect::<Vec<_>>());
    let column = |(index, field): (usize, &Arc<Field>)| {
        cast(
            &rows.iter().skip(1).map(|row| row[index].as_deref()).collect::<StringArray>(),
            field.data_type(),
        )
        .unwrap()
    };
    let (columns, options) = (
        schema.fields().iter().enumerate().map(column).collect(),
        RecordBatchOptions::new().with_row_count(Some(rows.len().saturating_sub(1))),
    );
    RecordBatch::try_new_with_options(Arc::new(schema), columns, &options).unwrap()
}

#[tokio::test]
async fn every_fixture_gives_its_rows_and_answers() {
    let cases: Value =
        serde_json::from_slice(&std::fs::read(fixture("format-1/cases.json")).unwrap()).unwrap();
    assert_eq!(cases["cases"].as_array().unwrap().len(), 27);
    for case in cases["cases"].as_array().unwrap() {
        let (lab, name) = (Lab::new(), case["name"].as_str().unwrap());
        let path = fixture(&format!("format-1/{name}.permafrost"));
        let audited = audit(&lab.ctx, &path).await.unwrap();
        assert_eq!(
            (Value::from(audited.orig_rows), Value::from(audited.n_chunks)),
            (case["rows"].clone(), case["chunks"].clone()),
            "{name}"
        );
        assert_eq!(audited.version, case["version_bytes"], "{name}");
        assert!(verify(&lab.ctx, &path, &VerifyOptions::new()).await.unwrap()[0].ok, "{name}");
        if let Some(key) = case["key_hex"].as_str() {
            lab.write("key", key);
            lab.rows("SET permafrost.key_file = '@/key'").await;
        }
        let thawed = lab.thaw_from(&path, UnfreezeOptions::new()).await;
        if let Some(cause) = [("zpaq", "ZPAQ"), ("nul_in_text", "301 values for 300 rows")]
            .iter()
            .find(|known| known.0 == name)
        {
            assert!(thawed.unwrap_err().to_string().contains(cause.1), "{name}");
            continue;
        }
        assert_eq!(thawed.unwrap_or_else(|error| panic!("{error}")), expected(case), "{name}");
        let deep = verify(&lab.ctx, &path, &VerifyOptions::new().with_deep(true)).await.unwrap();
        assert!(deep[0].ok, "{deep:?}");
        for predicate in case["predicates"].as_array().unwrap() {
            let sql = format!(
                "SELECT count(*) FROM '{path}' WHERE {}",
                predicate["where"].as_str().unwrap()
            );
            assert_eq!(lab.rows(&sql).await, [predicate["rows"].to_string()], "{sql}");
        }
        lab.rows(&format!(
            "COPY (SELECT * FROM '{path}') TO '@/new.permafrost' OPTIONS (level 1, encrypt false)"
        ))
        .await;
        assert_eq!(lab.thaw("new.permafrost").await.unwrap(), expected(case), "{name}, upgraded");
    }
}

#[tokio::test]
async fn keys_and_row_ranges_prune() {
    let (lab, path) = (Lab::new(), fixture("format-1/basic_xz.permafrost"));
    assert_eq!(
        lab.metric(&format!("SELECT id FROM '{path}' WHERE year = 2022"), "chunks_read").await,
        3
    );
    assert_eq!(
        lab.metric(&format!("SELECT id FROM '{path}' WHERE file_row_index() < 100"), "chunks_read")
            .await,
        1
    );
    assert_eq!(
        lab.rows(&format!("SELECT count(id) FROM read_permafrost('{path}', 99, 100)")).await,
        ["2"]
    );
}

#[tokio::test]
async fn a_missing_key_and_a_wrong_one_differ_and_neither_is_shown() {
    let (lab, path) = (Lab::new(), fixture("format-1/encrypted.permafrost"));
    let with_key = |key: [u8; 32]| {
        UnfreezeOptions::new().with_read(ReadOptions::new().with_key(Key::new(key).unwrap()))
    };
    assert_eq!(
        lab.thaw_from(&path, with_key([7; 32])).await.unwrap_err().kind(),
        ErrorKind::WrongKey
    );
    assert_eq!(
        lab.thaw_from(&path, with_key(std::array::from_fn(|n| n as u8))).await.unwrap().num_rows(),
        300
    );
    assert!(!format!("{:?}", with_key([77; 32])).contains("77"));

    let (key, query) = (
        hex::encode((0..32).collect::<Vec<u8>>()),
        format!("EXPLAIN ANALYZE SELECT * FROM '{path}'; SHOW ALL"),
    );
    lab.run(&["-c", &query]).fails(1, "no key was given");
    let run = |arguments: &[&str]| {
        crate::support::Run::from(
            lab.command(arguments).env("PERMAFROST_KEY", &key).output().unwrap(),
        )
    };
    assert!(!run(&["-c", &query]).ok().contains(&key));
    run(&["freeze", &path, "-o", "plain.permafrost"]).fails(0, "not encrypted");
    run(&["-c", "COPY (SELECT 1) TO 'one.pf'"]).fails(0, "not encrypted");

    run(&["freeze", &path, "-o", "new.pf", "--encrypt"]).fails(0, "Encrypted: only its key");
    run(&["diff", &path, "new.pf"]).ok();
    assert_eq!(lab.line("audit new.pf --json").json()["locked"], true);
}

#[tokio::test]
async fn what_is_written_reads_back_and_prunes() {
    let lab = Lab::new();
    let source = format!(
        "SELECT *, id % 2 = 0 AS even, 'n' || id AS note, arrow_cast(id * 86400, 'Timestamp(s)') AS day FROM ({})",
        sales(6000)
    );
    for codec in ["zstd", "lzma2"] {
        lab.rows(&format!("COPY ({source}) TO '@/t.pf' OPTIONS (format_version 1, codec '{codec}', level 1, partition_by 'ano')")).await;
        assert_eq!(
            lab.rows("SELECT * FROM '@/t.pf' ORDER BY id").await,
            lab.rows(&format!("{source} ORDER BY id")).await
        );
        assert_eq!(lab.metric("SELECT id FROM '@/t.pf' WHERE ano = 2021", "chunks_read").await, 1);
    }
}

#[tokio::test]
async fn a_value_that_would_change_is_refused_by_column_and_row() {
    let lab = Lab::new();
    for (good, bad) in [
        ("1", "NULL"),
        ("1", "3000000000"),
        ("0.5", "0.1234567890123456"),
        ("0.1", "'NaN'::DOUBLE"),
        ("TIMESTAMP '2021-01-01'", "TIMESTAMP '2021-01-01 00:00:00.5'"),
        ("value::TEXT", "chr(0)"),
    ] {
        let sql = format!(
            "COPY (SELECT CASE WHEN value = 777 THEN {bad} ELSE {good} END AS x FROM range(900)) TO '@/t.pf' OPTIONS (format_version 1, chunk_rows 500)"
        );
        let message = lab.error(&sql).await.to_string();
        assert!(
            message.contains("column \"x\": row 777") && message.contains("format 2"),
            "{message}"
        );
        assert_eq!(lab.files(), [""; 0]);
    }
}
