//! Bloom filters and recorded orders spare chunks, and never hide a row.

use datafusion::prelude::*;
use datafusion_permafrost::*;

use crate::support::{Lab, fixture};

/// 20 chunks, in each of which `code` and `name` span nearly their whole range.
const SCATTERED: &str = "SELECT value AS id, value * 7919 % 10007 AS code, \
    'n' || (value * 7919 % 10007) AS name FROM range(10000)";

async fn scattered(lab: &Lab, options: &str) {
    lab.rows(&format!(
        "COPY ({SCATTERED}) TO '@/t.pf' OPTIONS (chunk_rows 500, level 1, {options})"
    ))
    .await;
    lab.rows("CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION '@/t.pf'").await;
}

fn on_one_thread() -> Lab {
    Lab::with(SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1)))
}

async fn assert_found(lab: &Lab, sql: &str, rows: &[&str], chunks: usize) {
    let mut found = lab.rows(sql).await;
    if !sql.contains("ORDER BY") {
        found.sort();
    }
    assert_eq!(found, rows, "{sql}");
    assert_eq!(lab.metric(sql, "chunks_read").await, chunks, "{sql}");
}

#[tokio::test]
async fn equality_lists_and_joins_read_only_the_chunks_that_hold_their_values() {
    let lab = on_one_thread();
    scattered(&lab, "bloom_filter 'code,name'").await;
    for (sql, rows, chunks) in [
        ("SELECT id FROM t WHERE code = 7919", &["1"][..], 1),
        ("SELECT id FROM t WHERE name = 'n7919' AND id < 9000", &["1"], 1),
        ("SELECT id FROM t WHERE code IN (7919, 7308)", &["1", "5000"], 2),
        ("SELECT id FROM t WHERE name = 'n5000x'", &[], 0),
        ("SELECT id FROM (VALUES (7919), (7308)) JOIN t ON column1 = code", &["1", "5000"], 2),
        ("SELECT id FROM t WHERE code = 7919 OR id = 700", &["1", "700"], 20),
        ("SELECT count(id) FROM t WHERE code != 7919", &["9999"], 20),
    ] {
        assert_found(&lab, sql, rows, chunks).await;
    }
}

#[tokio::test]
async fn a_widened_column_is_looked_up_in_the_type_of_each_file() {
    let lab = Lab::new();
    for (name, data_type) in [("a", "TINYINT"), ("b", "INT"), ("c", "BIGINT")] {
        let rows = format!("SELECT (value - 100)::{data_type} AS n FROM range(200)");
        lab.rows(&format!("COPY ({rows}) TO '@/all/{name}.pf' OPTIONS (bloom_filter 'n')")).await;
    }
    for (filter, rows) in
        [("n = -7", "3"), ("n IN (-100, 99, 300)", "6"), ("n = 5.0", "3"), ("n::TEXT = '5'", "3")]
    {
        assert_eq!(
            lab.rows(&format!("SELECT count(*) FROM '@/all/' WHERE {filter}")).await,
            [rows],
            "{filter}"
        );
    }
}

#[tokio::test]
async fn damaged_filters_hide_no_row() {
    let lab = Lab::new();
    scattered(&lab, "bloom_filter 'code', parity 0").await;
    let mut bytes = lab.read("t.pf");
    let start = bytes.windows(5).position(|head| head == b"\xf5PFR\x07").unwrap();
    let length = u32::from_le_bytes(bytes[start + 29..][..4].try_into().unwrap()) as usize;
    bytes[start + 69..start + length].fill(0);
    lab.write("rotten.pf", bytes);
    assert_found(&lab, "SELECT id FROM '@/rotten.pf' WHERE code = 7919", &["1"], 20).await;
    assert!(!verify(&lab.ctx, &lab.path("rotten.pf"), &VerifyOptions::new()).await.unwrap()[0].ok);
}

#[tokio::test]
async fn filters_follow_the_rows_through_erasure_and_encryption() {
    for encrypt in [false, true] {
        let lab = Lab::new();
        lab.rows(&format!("SET permafrost.key_file = '{}'", fixture("keys/identity.txt"))).await;
        scattered(&lab, &format!("bloom_filter 'code', encrypt {encrypt}")).await;
        lab.rows("DELETE FROM t WHERE id < 700").await;
        assert_found(&lab, "SELECT id FROM t WHERE code = 7308", &["5000"], 1).await;
        // A filter that still knew an erased value would give it away.
        assert_found(&lab, "SELECT id FROM t WHERE code = 600 * 7919 % 10007", &[], 0).await;
    }
}

#[tokio::test]
async fn compaction_keeps_the_filters_and_claims_no_order_that_it_breaks() {
    let lab = Lab::new();
    for half in 0..2 {
        let rows = format!("SELECT * FROM ({SCATTERED}) WHERE id % 2 = {half}");
        let options = "chunk_rows 500, level 1, bloom_filter 'code', sort_by 'id'";
        lab.rows(&format!("COPY ({rows}) TO '@/all/{half}.pf' OPTIONS ({options})")).await;
    }
    assert_eq!(compact(&lab.ctx, &lab.path("all/")).await.unwrap().files_after, 1);
    assert_found(&lab, "SELECT id FROM '@/all/' WHERE code = 7308", &["5000"], 1).await;
    assert_eq!(lab.rows("SELECT id FROM '@/all/' ORDER BY id LIMIT 3").await, ["0", "1", "2"]);
}

#[tokio::test]
async fn a_sorted_file_is_read_from_either_end() {
    let lab = on_one_thread();
    scattered(&lab, "sort_by 'code'").await;
    assert_found(&lab, "SELECT code FROM t ORDER BY code LIMIT 2", &["0", "1"], 1).await;
    assert_found(&lab, "SELECT code FROM t ORDER BY code DESC LIMIT 2", &["10006", "10005"], 1)
        .await;
    let plan = lab.rows("EXPLAIN SELECT code FROM t ORDER BY code").await.concat();
    assert!(!plan.contains("SortExec"), "{plan}");
}

#[tokio::test]
async fn any_order_of_a_sorted_file_is_that_of_the_same_rows_in_memory() {
    let rows = "SELECT value AS id, nullif(value * 7 % 5, 0) AS a, nullif(value * 13 % 101, 3) AS b FROM range(900)";
    for options in ["sort_by 'a DESC, b'", "sort_by 'b DESC', partition_by 'a'", "sort_by 'b'"] {
        for partitions in [1, 3] {
            let config = SessionConfig::new()
                .with_target_partitions(partitions)
                .with_repartition_file_min_size(1);
            let lab = Lab::with(SessionContext::new_with_config(config));
            lab.rows(&format!(
                "COPY ({rows}) TO '@/t.pf' OPTIONS (chunk_rows 70, level 1, {options})"
            ))
            .await;
            for keys in [
                "a",
                "a DESC",
                "b",
                "b DESC",
                "b NULLS FIRST",
                "a, b DESC",
                "a DESC, b",
                "a DESC NULLS LAST, b",
                "id DESC",
            ] {
                let columns = keys
                    .replace(" DESC", "")
                    .replace(" NULLS FIRST", "")
                    .replace(" NULLS LAST", "");
                for limit in ["", "LIMIT 5", "LIMIT 200 OFFSET 3"] {
                    let query = |table: &str| {
                        format!(
                            "SELECT {columns} FROM {table} WHERE id != 7 ORDER BY {keys} {limit}"
                        )
                    };
                    let expected = lab.rows(&query(&format!("({rows})"))).await;
                    assert!(
                        lab.rows(&query("'@/t.pf'")).await == expected,
                        "{options}: {keys} {limit}"
                    );
                }
            }
        }
    }
}

#[tokio::test]
async fn sorting_is_stable_within_partitions_and_audit_tells_it() {
    let lab = Lab::new();
    let rows = lab.ctx.sql("SELECT value AS id, value % 2 AS p, value % 3 AS s FROM range(12)");
    let options = WriteOptions::new()
        .with_partition_by(["p"])
        .with_sort_by([SortKey::descending("s")])
        .with_bloom_filter(["id"]);
    freeze(rows.await.unwrap(), &lab.path("t.pf"), &options).await.unwrap();
    let ids = lab.rows("SELECT id FROM '@/t.pf' ORDER BY file_row_index()").await;
    assert_eq!(ids.join(" "), "2 8 4 10 0 6 5 11 1 7 3 9");
    assert_eq!(
        lab.rows("SELECT sort_by, bloom_filter FROM permafrost_audit('@/t.pf')").await,
        ["[s DESC] [id]"]
    );
    for option in ["sort_by 'nothing'", "bloom_filter 'nothing'"] {
        let error =
            lab.error(&format!("COPY (SELECT 1 AS a) TO '@/u.pf' OPTIONS ({option})")).await;
        assert!(error.to_string().contains("nothing"), "{error}");
    }
}
