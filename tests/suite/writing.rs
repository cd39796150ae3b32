//! Row order, grouping, chunk boundaries and memory.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::Int64Type;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::*;
use datafusion_permafrost::*;

use crate::support::{Lab, lines, sales};

fn limited(bytes: usize) -> Lab {
    let runtime = RuntimeEnvBuilder::new().with_memory_limit(bytes, 1.0).build_arc().unwrap();
    Lab::with(SessionContext::new_with_config_rt(
        SessionConfig::new().with_target_partitions(2),
        runtime,
    ))
}

fn integers(batch: &RecordBatch, column: usize) -> Vec<Option<i64>> {
    batch.column(column).as_primitive::<Int64Type>().iter().collect()
}

#[tokio::test]
async fn copy_keeps_the_order_of_a_file_or_of_order_by() {
    let lab = Lab::new();
    lab.rows("SET datafusion.execution.batch_size = 500").await;
    lab.rows(&format!(
        "COPY ({} ORDER BY total, id) TO '@/a.parquet' OPTIONS (max_row_group_size 1000)",
        sales(12_000)
    ))
    .await;
    lab.rows("COPY (SELECT * FROM '@/a.parquet') TO '@/a.pf' OPTIONS (chunk_rows 1000, level 1)")
        .await;
    lab.rows("SET datafusion.execution.collect_statistics = false").await;
    for (query, order) in [
        ("SELECT id FROM '@/a.parquet'", "total, id"),
        ("SELECT id FROM '@/a.pf'", "total, id"),
        ("SELECT id + 1 FROM '@/a.pf' WHERE id % 3 = 0", "total, id"),
        ("SELECT id FROM '@/a.parquet' WHERE id % 3 = 0", "total, id"),
        ("SELECT id FROM '@/a.pf' ORDER BY id DESC", ""),
        ("SELECT id FROM '@/a.pf' ORDER BY regiao, total DESC, id", ""),
    ] {
        lab.rows(&format!("COPY ({query}) TO '@/b.pf' OPTIONS (level 1)")).await;
        let expected = lab
            .rows(&if order.is_empty() {
                query.to_owned()
            } else {
                format!("{query} ORDER BY {order}")
            })
            .await;
        assert!(lines(&[lab.thaw("b.pf").await.unwrap()]) == expected, "{query}");
    }
}

#[tokio::test]
async fn partition_by_groups_stably_in_memory_and_through_many_spills() {
    for (lab, keys) in
        [(Lab::new(), 7), (Lab::new(), 100_003), (limited(3 << 20), 7), (limited(3 << 20), 100_003)]
    {
        lab.rows("SET datafusion.execution.batch_size = 500").await;
        let source = format!(
            "SELECT nullif(value * 7919 % {keys}, 3) AS k, value AS id, repeat('x', 400) AS filler FROM range(70000)"
        );
        lab.rows(&format!("COPY ({source}) TO '@/t.pf' OPTIONS (partition_by 'k', level 1)")).await;
        let thawed = lab
            .thaw_from(&lab.path("t.pf"), UnfreezeOptions::new().with_columns(["k", "id"]))
            .await
            .unwrap();
        let mut expected: Vec<_> = (0..70_000)
            .map(|id| (Some(id * 7919 % keys).filter(|&key| key != 3), Some(id)))
            .collect();
        expected.sort_by_key(|&(key, _)| (key.is_none(), key));
        assert!(
            integers(&thawed, 0).into_iter().zip(integers(&thawed, 1)).eq(expected),
            "{keys} keys"
        );
        assert_eq!(lab.ctx.runtime_env().memory_pool.reserved(), 0);
    }
}

#[tokio::test]
async fn only_whole_small_partitions_share_a_chunk() {
    let lab = Lab::new();
    let sizes = [10, 1023, 1024, 3100, 900, 900, 900, 900];
    let keys: ArrayRef = Arc::new(Int64Array::from_iter_values(
        (0..).zip(sizes).flat_map(|(key, size)| vec![key; size]),
    ));
    let options = WriteOptions::new().with_partition_by(["k"]).with_chunk_rows(3000);
    let report = lab
        .freeze(&[RecordBatch::try_from_iter([("k", keys)]).unwrap()], "t.pf", options)
        .await
        .unwrap();
    let chunks =
        lab.rows(&format!("SELECT part_key, rows FROM permafrost_chunks('{}')", report.path)).await;
    assert_eq!(chunks, ["0..1 1033", "2 1024", "3 3000", "3 100", "4..6 2700", "7 900"]);
}

#[tokio::test]
async fn chunks_follow_bytes_when_rows_are_large() {
    let lab = limited(96 << 20);
    let narrow =
        (0..399).map(|n| (format!("n{n}"), Arc::new(Int64Array::from(vec![n; 4])) as ArrayRef));
    let large: ArrayRef =
        Arc::new(StringArray::from_iter_values((0..4).map(|n| n.to_string().repeat(1 << 20))));
    let batch = RecordBatch::try_from_iter(narrow.chain([("large".to_owned(), large)])).unwrap();
    let report =
        lab.freeze(&vec![batch; 30], "t.pf", WriteOptions::new().with_level(1)).await.unwrap();
    assert!(report.rows == 120 && report.n_chunks >= 30, "{report:?}");
    assert_eq!(
        lab.rows("SELECT sum(octet_length(large)) FROM '@/t.pf'").await,
        [(120 << 20).to_string()]
    );
}

#[tokio::test]
async fn too_little_memory_is_a_clear_error() {
    let (roomy, tight) = (Lab::new(), limited(100_000));
    let copy = format!("COPY ({}) TO '{}' OPTIONS (level 1)", sales(50_000), roomy.path("t.pf"));
    let assert_explains = |error: Error, purpose: &str| {
        let (message, advice) = (error.to_string(), format!(" MB that {purpose} needs; raise it"));
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        assert!(
            message.contains("the memory limit has no room") && message.contains(&advice),
            "{message}"
        );
    };
    // One partition leaves the pool to the writer.
    tight.rows("SET datafusion.execution.target_partitions = 1").await;
    assert_explains(tight.error(&copy).await, "writing an archive");
    assert_eq!(roomy.files(), [""; 0]);
    roomy.rows(&copy).await;
    let query = format!("SELECT * FROM '{}'", roomy.path("t.pf"));
    assert_explains(tight.error(&query).await, "reading a chunk");
    roomy.run(&["-m", "100k", "-c", &query]).fails(1, "raise it (-m)");
}

#[tokio::test]
async fn the_index_of_sixteen_chunks_fits_eight_kibibytes() {
    let lab = Lab::new();
    let source = format!(
        "SELECT *, id * 3 AS a, total * 2 AS b, regiao || (id % 50) AS c, id % 12 AS d, now() AS e FROM ({})",
        sales(80_000)
    );
    lab.rows(&format!("COPY ({source}) TO '@/t.pf' OPTIONS (chunk_rows 5000, level 1)")).await;
    let bytes = lab.read("t.pf");
    assert!(u32::from_le_bytes(bytes[bytes.len() - 40..][..4].try_into().unwrap()) + 40 <= 8192);
}

#[tokio::test]
async fn freeze_keeps_the_order_that_copy_keeps() {
    let lab = Lab::new();
    let shuffled = "SELECT value * 7919 % 20000 AS x, value AS position FROM range(20000)";
    lab.rows(&format!("COPY ({shuffled}) TO '@/source.pf' OPTIONS (chunk_rows 500, level 1)"))
        .await;
    for (query, descends) in [
        ("SELECT position FROM '@/source.pf' WHERE x % 3 = 0", false),
        ("SELECT position FROM '@/source.pf' WHERE x < (SELECT avg(x) FROM '@/source.pf')", false),
        ("SELECT value FROM range(100000) WHERE value % 3 = 0", false),
        ("SELECT position FROM '@/source.pf' ORDER BY position DESC", true),
        ("SELECT position + 1 FROM '@/source.pf' ORDER BY -position", true),
    ] {
        let table = lab.ctx.sql(&lab.expand(query)).await.unwrap();
        let options = WriteOptions::new().with_level(1).with_overwrite(true);
        freeze(table, &lab.path("t.pf"), &options).await.unwrap();
        let positions = integers(&lab.thaw("t.pf").await.unwrap(), 0);
        assert!(
            positions.len() > 5000 && positions.is_sorted_by(|a, b| (a > b) == descends),
            "{query}"
        );
    }
}

#[test]
fn every_temporary_file_counts_towards_the_disk_limit() {
    let lab = Lab::new();
    lab.run(&["-c", &format!("COPY ({}) TO 't.pf' OPTIONS (level 1)", sales(5000))]).ok();
    lab.run(&["unfreeze", "t.pf", "-o", "t.parquet"]).ok();
    for name in ["t.pf", "t.parquet"] {
        lab.write(&format!("{name}.zst"), zstd::encode_all(lab.read(name).as_slice(), 1).unwrap());
        let compressed = format!("{name}.zst");
        lab.run(&["-d", "1k", "freeze", &compressed, "-o", "x.pf"]).fails(1, "--disk-limit");
    }
    let mut piped = lab.command(&["-d", "1k", "freeze", "-", "-o", "x.pf"]);
    piped.stdin(std::fs::File::open(lab.path("t.parquet")).unwrap());
    crate::support::Run::from(piped.output().unwrap()).fails(1, "--disk-limit");
}
