//! `DELETE` removes the rows that it names, all of their bytes, and nothing else.

use std::io::Read;
use std::sync::Arc;

use datafusion::prelude::SessionContext;

use super::*;

#[tokio::test]
async fn a_condition_that_the_optimizer_would_lose_is_honoured() {
    let lab = Lab::new();
    lab.rows("CREATE TABLE chosen AS VALUES (3), (15)").await;
    let cases: [(&str, &[i64]); 9] = [
        ("WHERE false", &[]),
        ("WHERE id = NULL", &[]),
        ("WHERE 1 = 2 AND id = 4", &[]),
        ("WHERE id IN (SELECT column1 FROM chosen)", &[3, 15]),
        ("WHERE id > 10 AND id IN (SELECT column1 FROM chosen)", &[15]),
        ("WHERE EXISTS (SELECT 1 FROM chosen WHERE column1 = t.id + 1)", &[2, 14]),
        ("WHERE id = (SELECT max(id) FROM t)", &[19]),
        ("WHERE id > 3 LIMIT 0", &[]),
        ("WHERE name LIKE '%7'", &[7, 17]),
    ];
    for location in ["@/t.pf", "@/all/"] {
        for (clause, gone) in cases {
            let _ = std::fs::remove_dir_all(lab.path("all"));
            for (file, rows) in [("t", "0, 20"), ("all/a", "0, 10"), ("all/b", "10, 20")] {
                let query =
                    format!("SELECT value AS id, 'name ' || value AS name FROM range({rows})");
                lab.rows(&format!(
                    "COPY ({query}) TO '@/{file}.pf' OPTIONS (chunk_rows 4, level 1)"
                ))
                .await;
            }
            create_table(&lab, location).await;
            assert_eq!(
                lab.rows(&format!("DELETE FROM t {clause}")).await,
                [gone.len().to_string()],
                "{clause}"
            );
            let left = Vec::from_iter((0..20).filter(|id| !gone.contains(id)));
            assert_eq!(ids_in(&lab, location).await, left, "{clause}");
        }
        lab.rows("EXPLAIN DELETE FROM t").await;
        assert_eq!(lab.rows("DELETE FROM t WHERE id < 10 LIMIT 2").await, ["2"]);
        assert_eq!(lab.rows("SELECT count(*), sum(CAST(id < 10 AS INT)) FROM t").await, ["16 7"]);
        assert_eq!(lab.rows("DELETE FROM t").await, ["16"]);
        assert_eq!(lab.rows(&format!("SELECT count(name) FROM '{location}'")).await, ["0"]);
    }
}

#[tokio::test]
async fn without_the_rule_nothing_is_deleted() {
    let (lab, bare) = (Lab::new(), SessionContext::new());
    lab.rows("COPY (SELECT 1 AS id) TO '@/t.pf'").await;
    let table = PermafrostTable::open(&bare, &lab.path("t.pf"), ReadOptions::new()).await.unwrap();
    bare.register_table("t", Arc::new(table)).unwrap();
    let refusal =
        bare.sql("DELETE FROM t WHERE id = NULL").await.unwrap().collect().await.unwrap_err();
    assert!(refusal.to_string().contains("register_permafrost"), "{refusal}");
    assert_eq!(ids_in(&lab, "@/t.pf").await, [1]);
}

/// The paths and bytes of all the files, and what each zstd frame in them holds.
fn everything_in(lab: &Lab) -> Vec<u8> {
    let mut all = Vec::new();
    for name in lab.files() {
        let bytes = lab.read(&name);
        for start in (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"\x28\xb5\x2f\xfd")) {
            let _ =
                zstd::Decoder::new(&bytes[start..]).unwrap().single_frame().read_to_end(&mut all);
        }
        all.extend(name.bytes().chain(bytes));
    }
    all
}

#[tokio::test]
async fn no_byte_of_an_erased_value_remains() {
    // Each is the greatest of its column, so it is a bound too.
    let rows = "SELECT value AS id, client, arrow_cast(client, 'Dictionary(Int32, Utf8)') AS coded, \
                arrow_cast(client || ' of a long name', 'Utf8View') AS viewed, [client] AS listed \
                FROM (SELECT value, CASE WHEN value % 700 = 5 THEN 'zyxwvut' ELSE 'client ' || chr(CAST(97 + value % 9 AS INT)) END AS client FROM range(3000))";
    let holds_it = |lab: &Lab| everything_in(lab).windows(7).any(|window| window == b"zyxwvut");
    for (location, clauses) in [
        ("@/t.pf", "OPTIONS (chunk_rows 500)"),
        ("@/t.pf", "OPTIONS (partition_by 'client')"),
        ("@/all/", "STORED AS PERMAFROST OPTIONS (chunk_rows 500)"),
        ("@/all/", "STORED AS PERMAFROST PARTITIONED BY (client)"),
    ] {
        let lab = Lab::new();
        for _ in 0..2 {
            lab.rows(&format!("COPY ({rows}) TO '{location}' {clauses}")).await;
        }
        create_table(&lab, location).await;
        assert!(holds_it(&lab));
        lab.rows("DELETE FROM t WHERE client = 'zyxwvut'").await;
        assert!(!holds_it(&lab), "{clauses}: {:?}", lab.files());
        assert_eq!(lab.rows("SELECT count(DISTINCT id) FROM t").await, ["2995"]);
    }
}

#[tokio::test]
async fn only_the_files_with_a_match_change_and_say_so() {
    let lab = Lab::new();
    let inputs = [export(&lab, "1.csv", 0..20), export(&lab, "2.csv", 20..40)];
    add(&lab.ctx, &[&inputs[0], &inputs[1]], &lab.path("all/"), &adding(quick())).await.unwrap();
    let before = audit_all(&lab.ctx, &lab.path("all/")).await.unwrap();
    create_table(&lab, "@/all/").await;
    lab.rows("DELETE FROM t WHERE id IN (21, 22)").await;
    let after = audit_all(&lab.ctx, &lab.path("all/")).await.unwrap();
    assert_eq!(after[0].digest, before[0].digest);
    assert_eq!(
        (after[1].orig_rows, after[1].deletions[0].rows, after[1].sources[0].rows),
        (18, 2, 20)
    );
}
