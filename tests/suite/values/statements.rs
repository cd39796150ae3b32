//! `COPY`, `INSERT` and conditions.

use super::*;

#[test]
fn a_statement_that_writes_reads_a_bare_path_as_freeze_does() {
    let lab = Lab::new();
    lab.write("x.csv", "Clients of 2021\n\ncep;total\n01310;1,5\n");
    for copy in ["COPY (SELECT * FROM 'x.csv') TO 'x.pf'", "COPY 'x.csv' TO 'x.pf'"] {
        let script = format!("{copy}; SELECT cep || ' ' || total AS v FROM 'x.pf'");
        assert_eq!(values(&lab, &script), ["01310 1.5"]);
    }
    lab.line("add x.csv --to t/").ok();
    let script = "INSERT INTO 't/' SELECT cep, total FROM 'x.csv'; SELECT cep AS v FROM 't/'";
    assert_eq!(values(&lab, script), ["01310", "01310"]);
}

#[tokio::test]
async fn a_program_that_only_registers_the_plugin_loses_no_zero_either() {
    let lab = Lab::new();
    write_at(&lab, "in/x.csv", "cep,n\n01310,1\n");
    for source in ["@/in/x.csv", "@/in/"] {
        lab.rows(&format!("COPY (SELECT cep FROM '{source}' WHERE n > 0) TO '@/x.pf'")).await;
        assert_eq!(lab.rows("SELECT cep FROM '@/x.pf'").await, ["01310"]);
    }
    lab.write("y.csv", "cep;n\n01310;1\n");
    let error = lab.error("COPY (SELECT * FROM '@/y.csv') TO '@/y.pf'").await;
    assert!(error.to_string().contains("read_source"), "{error}");
}

#[test]
fn an_insert_converts_exactly_or_names_the_column() {
    let lab = Lab::new();
    lab.write("1.csv", "total,day,code\n10,2021-01-01,a\n");
    lab.line("add 1.csv --to a/").ok();
    for (row, column) in [
        ("10.75,2021-01-02,b", "total"),
        ("010,2021-01-02,b", "total"),
        ("11,2021-01-02 10:30,b", "day"),
    ] {
        lab.write("2.csv", format!("total,day,code\n{row}\n"));
        let quoted = format!("'{}'", row.replace(',', "', '"));
        for rows in ["SELECT * FROM read_source('2.csv')", &format!("VALUES ({quoted})")] {
            for verb in ["INTO", "OVERWRITE"] {
                sql(&lab, &format!("INSERT {verb} 'a/' {rows}")).fails(1, &format!("{column:?}"));
            }
        }
    }
    sql(&lab, "INSERT INTO 'a/' VALUES (1, NULL, NULL), (10.5 + 0.25, NULL, NULL)")
        .fails(1, "10.75");

    lab.write("3.csv", "total,day,code\n12.0,2021-01-03 00:00,1.50\n");
    let script = "INSERT INTO 'a/' SELECT * FROM read_source('3.csv');
                  INSERT INTO 'a/' VALUES (CAST(13.75 AS BIGINT), '2021-01-04', 'c');
                  INSERT INTO 'a/' (total, code) SELECT CAST(14.5 AS BIGINT), 7;
                  SELECT concat_ws(' ', total, day, code) AS v FROM 'a/' ORDER BY total";
    let rows = ["10 2021-01-01 a", "12 2021-01-03 1.50", "13 2021-01-04 c", "14 7"];
    assert_eq!(values(&lab, script), rows);
}

#[test]
fn a_literal_keeps_its_digits() {
    let lab = Lab::new();
    let table =
        "CREATE EXTERNAL TABLE t (d DECIMAL(30, 2), r REAL) STORED AS PERMAFROST LOCATION 't/'";
    let script = format!(
        "{table}; INSERT INTO t VALUES (12345678901234567890.12, 0.1); SELECT d || ' ' || r AS v FROM t"
    );
    assert_eq!(values(&lab, &script), ["12345678901234567890.12 0.1"]);
    sql(&lab, &format!("{table}; INSERT INTO t VALUES (1.005, 0)")).fails(1, "\"d\"");
}

#[test]
fn pruning_changes_no_answer_about_zeros() {
    let lab = Lab::new();
    sql(&lab, "COPY (VALUES (-0.0), (0.0), (5.0)) TO 'z.pf' OPTIONS (chunk_rows 1)").ok();
    for list in ["0.0, 1, 2, 3", "-0.0, 1, 2, 3", "0.0, 1"] {
        for test in ["IN", "NOT IN"] {
            let count = format!("SELECT count(*) AS v FROM 'z.pf' WHERE column1 {test} ({list})");
            let unpruned = values(&lab, &format!("SET permafrost.pruning = false; {count}"));
            assert_eq!(values(&lab, &count), unpruned, "{count}");
        }
    }
}

#[test]
fn a_copy_of_rounded_values_says_that_they_are() {
    let lab = Lab::new();
    sql(&lab, "COPY (SELECT 1.23456 AS x, 1 AS id) TO 'r.pf' OPTIONS (quant 'low')").ok();
    for (columns, rounded) in [("*", Some("x")), ("x * 2 AS y", Some("y")), ("id", None)] {
        sql(&lab, &format!("COPY (SELECT {columns} FROM 'r.pf') TO 'c.pf'")).ok();
        let audit = lab.line("audit c.pf --json").json();
        let columns = audit["col_predictors"].as_object().unwrap().iter();
        let marked = columns.filter(|(_, column)| column["lossy"] == true).map(|(name, _)| &**name);
        assert_eq!(Vec::from_iter(marked), Vec::from_iter(rounded));
    }
}

#[test]
fn a_uuid_compares_with_its_text() {
    let lab = Lab::new();
    let uuid = "123e4567-e89b-12d3-a456-426614174000";
    let bytes =
        format!("arrow_cast(decode('{}', 'hex'), 'FixedSizeBinary(16)')", uuid.replace('-', ""));
    sql(&lab, &format!("COPY (SELECT {bytes} AS id) TO 't/' STORED AS PERMAFROST")).ok();
    sql(&lab, "INSERT INTO 't/' SELECT arrow_cast(decode(md5('a'), 'hex'), 'FixedSizeBinary(16)')")
        .ok();
    for test in [format!("id = '{uuid}'"), format!("id IN ('{}')", uuid.to_uppercase())] {
        assert_eq!(values(&lab, &format!("SELECT count(*) AS v FROM 't/' WHERE {test}")), ["1"]);
    }
    let script = format!("DELETE FROM 't/' WHERE id <> '{uuid}'; SELECT count(*) AS v FROM 't/'");
    assert_eq!(values(&lab, &script), ["1"]);
}

#[test]
fn files_of_different_types_meet_exactly_in_a_union_or_a_folder() {
    let lab = Lab::new();
    write_at(&lab, "d/b.csv", "v,w\n1.5,x\n");
    let union = "COPY (SELECT v FROM 'd/a.csv' UNION ALL SELECT v FROM 'd/b.csv') TO 'u.pf'";
    for value in ["9007199254740993", "01310"] {
        write_at(&lab, "d/a.csv", &format!("v,w\n{value},x\n"));
        sql(&lab, union).fails(1, "column \"v\"");
    }
    write_at(&lab, "d/a.csv", "v,w\n3,x\n");
    for copy in [union, "COPY (SELECT * FROM 'd/') TO 'u.pf'"] {
        assert_eq!(
            values(&lab, &format!("{copy}; SELECT v FROM 'u.pf' ORDER BY v")),
            ["1.5", "3.0"]
        );
    }
}
