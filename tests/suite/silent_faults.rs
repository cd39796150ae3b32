//! What once ended well with wrong rows, a lost file or a leak.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::Int32Type;
use datafusion_permafrost::*;

use crate::support::Lab;

fn csv(lab: &Lab, sql: &str) -> String {
    lab.run(&["--format", "csv", "-c", sql]).ok()
}

#[test]
fn the_second_match_of_a_glob_is_no_output() {
    let lab = Lab::new();
    for name in ["a", "b"] {
        lab.write(&format!("{name}.tsv"), "x\ty\n1\t2\n");
        lab.run(&["freeze", &format!("{name}.tsv")]).ok();
    }
    lab.write("unnamed", lab.read("b.permafrost"));
    for command in [
        "freeze --force a.tsv b.tsv",
        "freeze --force a.permafrost b.permafrost",
        "unfreeze --force --format csv a.permafrost b.permafrost",
        "unfreeze --force --format csv a.permafrost unnamed",
    ] {
        let arguments = Vec::from_iter(command.split(' '));
        let before = lab.read(arguments[arguments.len() - 1]);
        lab.run(&arguments).fails(1, "-o");
        assert_eq!(lab.read(arguments[arguments.len() - 1]), before);
    }
    lab.run(&["freeze", "--force", "a.tsv", "b.permafrost"]).ok();
    lab.run(&["unfreeze", "--force", "a.permafrost", "b.tsv"]).ok();
}

#[tokio::test]
async fn no_output_holds_an_excluded_row() {
    let lab = Lab::new();
    let notes = Vec::from_iter(
        (0..100).map(|id| format!("{} note number {id}", ["public", "SECRET"][id % 2])),
    );
    let views: ArrayRef = Arc::new(StringViewArray::from(notes.clone()));
    let words: ArrayRef =
        Arc::new(DictionaryArray::<Int32Type>::from_iter(notes.iter().map(String::as_str)));
    let nested =
        StructArray::try_from(vec![("view", views.clone()), ("word", words.clone())]).unwrap();
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..100));
    let table = RecordBatch::try_from_iter([
        ("id", ids),
        ("view", views),
        ("word", words),
        ("nested", Arc::new(nested)),
    ]);
    lab.freeze(&[table.unwrap()], "t.pf", WriteOptions::new()).await.unwrap();
    lab.run(&["unfreeze", "t.pf", "--where", "id % 2 = 0", "-o", "unfrozen.arrow"]).ok();
    csv(
        &lab,
        "SET datafusion.execution.target_partitions = 1; COPY (SELECT * FROM 't.pf' WHERE id % 2 = 0) TO 'copied.arrow'",
    );
    for name in ["unfrozen.arrow", "copied.arrow"] {
        let file = std::fs::File::open(lab.path(name)).unwrap();
        let batches = Vec::from_iter(
            arrow::ipc::reader::FileReader::try_new(file, None).unwrap().map(Result::unwrap),
        );
        assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 50);
        let bytes = Vec::from_iter(
            batches
                .iter()
                .flat_map(|batch| batch.columns())
                .flat_map(|column| all_bytes(&column.to_data())),
        );

        let holds = |word: &[u8]| bytes.windows(word.len()).any(|window| window == word);
        assert!(holds(b"public") && !holds(b"SECRET"), "{name}");
    }
}

fn all_bytes(data: &ArrayData) -> Vec<u8> {
    let own = data.buffers().iter().flat_map(|buffer| buffer.to_vec());
    own.chain(data.child_data().iter().flat_map(all_bytes)).collect()
}

#[test]
fn a_join_on_floats_finds_both_zeros() {
    let lab = Lab::new();
    csv(
        &lab,
        "COPY (SELECT CASE WHEN value < 5 THEN -0.0::DOUBLE * (value + 1) ELSE value END AS x FROM range(1000)) TO 't.pf' OPTIONS (chunk_rows 5)",
    );
    for keys in ["(0.0)", "(0.0), (7.0), (8.0), (9.0), (10.0)"] {
        let join = format!("SELECT count(*) FROM (VALUES {keys}) v(x) JOIN 't.pf' t ON v.x = t.x");
        let unfiltered = csv(
            &lab,
            &format!("SET datafusion.optimizer.enable_dynamic_filter_pushdown = false; {join}"),
        );
        assert_eq!(csv(&lab, &join), unfiltered);
    }
}

#[test]
fn an_empty_result_has_its_header() {
    let (lab, query) = (Lab::new(), "SELECT 1 AS a, [2] AS \"b,c\" WHERE false");
    assert_eq!(csv(&lab, query), "a,\"b,c\"\n");
    assert_eq!(lab.run(&["--format", "tsv", "-c", query]).ok(), "a\tb,c\n");
}

#[test]
fn an_audit_goes_on_after_a_damaged_file() {
    let lab = Lab::new();
    csv(&lab, "COPY (SELECT 1) TO 'all/a.pf'; COPY (SELECT 1) TO 'all/c.pf'");
    lab.write("all/b.pf", &lab.read("all/a.pf")[..100]);
    let run = lab.run(&["audit", "all"]);
    assert!(run.out.contains("all/a.pf") && run.out.contains("all/c.pf"), "{run:?}");
    run.fails(1, "all/b.pf: truncated");
    let audits = lab.run(&["audit", "all", "--json"]).json_with_status(1);
    assert_eq!((&audits[1]["path"], &audits[2]["orig_rows"]), (&"all/b.pf".into(), &1.into()));
    assert!(audits[1]["error"].as_str().unwrap().contains("truncated"));
}

#[test]
fn read_source_reads_as_freeze_does() {
    let lab = Lab::new();
    lab.write("t.csv", "cep;total;dia\n01310;1,5;02/03/2021\n69005;2,25;04/05/2021\n");
    let expected = "cep,total,dia\n01310,1.5,2021-03-02\n69005,2.25,2021-05-04\n";
    let copy = "COPY (SELECT * FROM read_source('t.csv', 'date_order=dmy')) TO 't.pf'; SELECT * FROM 't.pf'";
    assert_eq!(csv(&lab, copy), format!("count\n2\n{expected}"));
    let twice = "CREATE VIEW v AS SELECT * FROM read_source('t.csv', 'date_order', 'dmy'); SELECT * FROM v; SELECT * FROM v";
    assert_eq!(csv(&lab, twice), expected.repeat(2));
    lab.run(&["-c", "SELECT * FROM read_source('t.csv')"]).fails(0, "warning: t.csv");
    lab.run(&["-c", "SELECT * FROM read_source('t.csv', 'delimeter=;')"])
        .fails(1, "did you mean \"delimiter\"");
    lab.run(&["-c", "SELECT * FROM read_source('t.pf')"]).fails(1, "read_permafrost");
}

/// Freezes each month on its own, and returns the type of `x` in the folder, and its values.
async fn months(months: &[&str]) -> Result<(String, Vec<String>)> {
    let lab = Lab::new();
    for (number, text) in months.iter().enumerate() {
        let name = format!("{number}.{}", if text.starts_with('{') { "jsonl" } else { "csv" });
        lab.write(&name, text);
        let output = lab.path(&format!("all/{number}.pf"));
        freeze_file(&lab.ctx, &lab.path(&name), &output, &Default::default()).await.unwrap();
    }
    let table =
        lab.thaw_from(&lab.path("all/"), UnfreezeOptions::new().with_columns(["x"])).await?;
    Ok((table.column(0).data_type().to_string(), crate::support::lines(&[table])))
}

#[tokio::test]
async fn months_frozen_one_by_one_are_one_table() {
    let keyed = String::from_iter((0..3000).map(|key| format!("{{\"x\":{{\"k{key}\":1}}}}\n")));
    #[rustfmt::skip]
    let cases: [(&[&str], &str, &[&str]); 14] = [
        (&["i,x\n1,\n", "i,x\n3,1.5\n"], "Float64", &["NULL", "1.5"]),
        (&["i,x\n", "i,x\n1,2021-02-13\n"], "Date32", &["2021-02-13"]),
        (&["i,x\n1,69005\n", "i,x\n2,01310\n"], "Utf8", &["69005", "01310"]),
        (&["i,x\n1,7\n", "i,x\n1,2021-02-13\n", "i,x\n2,soon\n"], "Utf8", &["7", "2021-02-13", "soon"]),
        (&["i,x\n1,0.125\n", "i,x\n2,12345678901234567.89\n"], "Decimal", &["0.125", "12345678901234567.890"]),
        (&["i,x\n1,2021-01-10T10:00:00+01:00\n", "i,x\n2,2021-07-10T10:00:00+02:00\n"], "Timestamp", &["2021-01-10T09:00:00Z", "2021-07-10T08:00:00Z"]),
        (&[r#"{"x":[]}"#, r#"{"x":[5]}"#], "List(Int64", &["[]", "[5]"]),
        (&[r#"{"x":[]}"#, r#"{"x":[{"a":1}]}"#], "List(Struct", &["[]", "[{a: 1}]"]),
        (&[r#"{"x":{}}"#, r#"{"x":{"a":1}}"#], "Struct", &["{a: NULL}", "{a: 1}"]),
        (&[r#"{"x":{"a":null}}"#, r#"{"x":{"a":true}}"#], "Struct", &["{a: NULL}", "{a: true}"]),
        (&[r#"{"x":{"a":1}}"#, r#"{"x":{"b":2}}"#], "Struct", &["{a: 1, b: NULL}", "{a: NULL, b: 2}"]),
        (&[r#"{"x":[1]}"#, r#"{"x":[1.5]}"#], "List(Float64", &["[1.0]", "[1.5]"]),
        (&[r#"{"x":"7"}"#, "{\"x\":7}\n{\"x\":[]}"], "Utf8", &["\"7\"", "7", "[]"]),
        (&[r#"{"x":{"a":2}}"#, &keyed], "Map", &["{a: 2}", "{k0: 1}"]),
    ];
    for (files, data_type, values) in cases {
        let (found_type, found) = months(files).await.unwrap();
        assert!(found_type.starts_with(data_type), "{found_type} for {values:?}");
        assert_eq!(found[..values.len()], *values);
    }
    let number_and_date = months(&["i,x\n1,7\n", "i,x\n1,2021-02-13\n"]).await.unwrap();
    assert_eq!(number_and_date.1, ["7", "2021-02-13"]);
    let conflict =
        months(&["{\"i\":1,\"x\":7}", "{\"i\":1,\"x\":[7]}"]).await.unwrap_err().to_string();
    assert!(
        ["0.pf", "1.pf", "freeze one again"].iter().all(|words| conflict.contains(words)),
        "{conflict}"
    );
}

#[test]
fn numbers_read_as_text_are_noted_and_filtered_as_text() {
    let lab = Lab::new();
    csv(
        &lab,
        "COPY (SELECT * FROM (VALUES (9), (10)) t(x)) TO 'all/1.pf'; COPY (SELECT '01' AS x) TO 'all/2.pf'",
    );
    let run = lab.run(&["--format", "csv", "-c", "SELECT x FROM 'all/' WHERE x > '5'"]);
    assert!(run.err.contains("warning: column \"x\" is read as text"), "{run:?}");
    assert_eq!(run.ok(), "x\n9\n");
}

#[test]
fn a_copy_of_no_columns_says_so() {
    Lab::new().run(&["-c", "COPY (FROM range(3)) TO 't.pf'"]).fails(0, "has no columns");
}
