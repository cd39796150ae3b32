//! Filters give the same rows pruned, unpruned and in memory, and read only what they need.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{cast, sort};
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::prelude::*;
use datafusion_permafrost::*;
use rand::prelude::*;

use crate::support::{Lab, arbitrary, lines, sales};

fn comparison(rng: &mut StdRng, values: &ArrayRef) -> Expr {
    let mut value =
        || lit(ScalarValue::try_from_array(values, rng.random_range(0..values.len())).unwrap());
    let (a, b, many, x) =
        (value(), value(), (0..25).map(|_| value()).collect::<Vec<_>>(), col("x"));
    let as_type = |data_type| try_cast(col("x"), data_type);
    let is_plain = values.data_type().is_integer()
        || values.data_type().is_string()
        || values.data_type().is_floating();
    match rng.random_range(0..18) {
        0 => x.eq(a),
        1 => x.not_eq(a),
        2 => x.lt(a),
        3 => x.lt_eq(a),
        4 => x.gt(a),
        5 => x.gt_eq(a),
        6 => x.between(a, b),
        7 => x.in_list(vec![a, b], rng.random()),
        8 => x.in_list(many, rng.random()),
        9 => x.is_null(),
        10 => x.is_not_null(),
        11 => binary_expr(x, datafusion::logical_expr::Operator::IsDistinctFrom, a),
        12 if values.data_type().is_string() => {
            x.like(lit(*["1%", "é%", "long text%", "%1", "\u{10ffff}%"].choose(rng).unwrap()))
        }
        13 if values.data_type().is_string() => x.not_like(lit("f%")),
        14 if is_plain => as_type(DataType::Boolean).eq(lit(rng.random::<bool>())),
        15 if is_plain => as_type(DataType::Utf8).gt(lit("5")),
        16 if is_plain => as_type(DataType::Int8).lt(lit(3i8)),
        _ => !x.lt(a),
    }
}

async fn ids(table: DataFrame, filter: &Expr) -> Vec<String> {
    let rows = table
        .filter(filter.clone())
        .unwrap()
        .select_columns(&["id"])
        .unwrap()
        .sort_by(vec![col("id")])
        .unwrap();
    lines(&rows.collect().await.unwrap_or_else(|error| panic!("{filter}: {error}")))
}

#[tokio::test]
async fn any_filter_gives_the_same_rows_three_ways() {
    let lab = Lab::new();
    lab.rows("SET datafusion.execution.batch_size = 16").await;
    let dictionary = |values| DataType::Dictionary(Box::new(DataType::Int32), Box::new(values));
    let mut types = arbitrary::flat_types();
    types.retain(|data_type| {
        !matches!(data_type, DataType::Null | DataType::Interval(_) | DataType::Decimal256(..))
    });
    types.extend([
        dictionary(DataType::Utf8),
        dictionary(DataType::Int64),
        DataType::Float64,
        DataType::Float64,
        DataType::Utf8View,
    ]);
    for (seed, data_type) in types.iter().enumerate() {
        let rng = &mut StdRng::seed_from_u64(seed as u64);
        let parts: Vec<ArrayRef> =
            (0..6).map(|_| arbitrary::array(rng, data_type, 10, true)).collect();
        let mut values =
            arrow::compute::concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>()).unwrap();
        if data_type.is_temporal() {
            // Plans print their literals, and Arrow cannot print every time that it can hold.
            let integers = if data_type.primitive_width() == Some(4) {
                DataType::Int32
            } else {
                DataType::Int64
            };
            values = cast(&arbitrary::array(rng, &DataType::UInt16, 60, true), &integers)
                .and_then(|small| cast(&small, data_type))
                .unwrap();
        }
        let values = if seed % 2 == 0 { sort(&values, None).unwrap() } else { values };
        let id: ArrayRef = Arc::new(Int64Array::from_iter_values(0..60));
        let table = RecordBatch::try_from_iter_with_nullable([
            ("id", id, false),
            ("x", values.clone(), true),
        ])
        .unwrap();
        lab.freeze(
            std::slice::from_ref(&table),
            "t.pf",
            WriteOptions::new().with_chunk_rows(5).with_level(1).with_bloom_filter(["x"]),
        )
        .await
        .unwrap();
        let open = async |pruning| {
            let table = PermafrostTable::open(
                &lab.ctx,
                &lab.path("t.pf"),
                ReadOptions::new().with_pruning(pruning),
            )
            .await
            .unwrap();
            lab.ctx.read_table(Arc::new(table)).unwrap()
        };
        for round in 0..18 {
            let (mut a, b) = (comparison(rng, &values), comparison(rng, &values));
            if round >= 14 {
                let row = rng.random_range(0..values.len());
                a = col("x").eq(lit(ScalarValue::try_from_array(&values, row).unwrap()));
            }
            let filter = [a.clone(), a.clone(), a.clone().and(b.clone()), a.or(b)]
                .choose(rng)
                .unwrap()
                .clone();
            let expected = ids(lab.ctx.read_batch(table.clone()).unwrap(), &filter).await;
            assert_eq!(
                ids(open(true).await, &filter).await,
                expected,
                "{data_type}, pruned: {filter}"
            );
            assert_eq!(
                ids(open(false).await, &filter).await,
                expected,
                "{data_type}, unpruned: {filter}"
            );
        }
    }
}

#[tokio::test]
async fn a_cast_that_breaks_the_order_prunes_nothing() {
    let lab = Lab::new();
    let moments = TimestampSecondArray::from(vec![23 * 3600, 36 * 3600, 49 * 3600]);
    assert_eq!(moments.data_type(), &DataType::Timestamp(TimeUnit::Second, None));
    let table = RecordBatch::try_from_iter([
        ("t", Arc::new(moments) as ArrayRef),
        ("n", Arc::new(Int64Array::from(vec![-1, 0, 1]))),
    ]);
    lab.freeze(&[table.unwrap()], "t.pf", WriteOptions::new()).await.unwrap();
    assert_eq!(
        lab.rows("SELECT n FROM '@/t.pf' WHERE CAST(t AS TIME) = TIME '12:00:00'").await,
        ["0"]
    );
    assert_eq!(lab.rows("SELECT n FROM '@/t.pf' WHERE CAST(n AS BOOLEAN) < true").await, ["0"]);
}

async fn ten_chunks(lab: &Lab) {
    let source = format!(
        "SELECT *, 'k' || lpad(id::TEXT, 5, '0') AS code, CASE WHEN id > 9 THEN id END AS late FROM ({})",
        sales(10_000)
    );
    lab.rows(&format!("COPY ({source}) TO '@/t.pf' OPTIONS (chunk_rows 1000, level 1)")).await;
}

#[tokio::test]
async fn filters_and_row_ranges_prune_chunks() {
    let lab = Lab::new();
    ten_chunks(&lab).await;
    let long_list =
        format!("id IN ({})", (5000..5040).map(|id| id.to_string()).collect::<Vec<_>>().join(","));
    for (filter, chunks, rows) in [
        ("ano = 2021", 2, 2000),
        ("id BETWEEN 999 AND 1000", 2, 2),
        ("id IN (1, 9999)", 2, 2),
        (&long_list, 1, 40),
        ("late IS NULL", 1, 10),
        ("code LIKE 'k07%'", 1, 1000),
        ("id < 10 OR ano = 2024 AND id > 9500", 2, 509),
        ("ano = 1999", 0, 0),
        ("file_row_index() BETWEEN 0 AND 1499", 2, 1500),
        ("file_row_index() >= 8000 AND ano = 2024 AND id % 2 = 0", 2, 1000),
        ("file_row_index() IN (3, 4) OR 7 = file_row_index()", 1, 3),
    ] {
        let sql = format!("SELECT total FROM '@/t.pf' WHERE {filter}");
        let found = (
            lab.metric(&sql, "chunks_read").await,
            lab.metric(&sql, "chunks_pruned").await,
            lab.rows(&sql).await.len(),
        );
        assert_eq!(found, (chunks, 10 - chunks, rows), "{filter}");
    }
    assert_eq!(
        lab.metric("SELECT id FROM read_permafrost('@/t.pf', 2999, 3000)", "chunks_read").await,
        2
    );
    assert_eq!(
        lab.metric(
            "SELECT id FROM (SELECT id, file_row_index() AS n FROM '@/t.pf') WHERE n = 4321",
            "chunks_read"
        )
        .await,
        1
    );
    lab.rows("SET permafrost.pruning = false").await;
    assert_eq!(lab.metric("SELECT total FROM '@/t.pf' WHERE ano = 2021", "chunks_read").await, 10);
}

#[tokio::test]
async fn limits_counts_and_dynamic_filters_spare_chunks() {
    let lab =
        Lab::with(SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1)));
    ten_chunks(&lab).await;
    let counts = lab.rows("EXPLAIN SELECT count(*), count(late) FROM '@/t.pf'").await.concat();
    assert!(
        counts.contains("PlaceholderRowExec") && !counts.contains("DataSourceExec"),
        "{counts}"
    );
    for (sql, chunks) in [
        ("SELECT * FROM '@/t.pf' LIMIT 1500", 2),
        ("SELECT * FROM '@/t.pf' ORDER BY id LIMIT 3", 1),
        ("SELECT total FROM (VALUES (4242), (4243)) AS wanted(id) JOIN '@/t.pf' USING (id)", 1),
    ] {
        assert_eq!(lab.metric(sql, "chunks_read").await, chunks, "{sql}");
    }
}

#[tokio::test]
async fn dynamic_filters_never_prune_rows_that_count() {
    let lab = Lab::new();
    let source = "SELECT value AS id, CASE WHEN value > 99 THEN value END AS late FROM range(400)";
    lab.rows(&format!("COPY ({source}) TO '@/t.pf' OPTIONS (chunk_rows 20)")).await;
    let bare = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(4));
    for ctx in [&lab.ctx, &bare] {
        let table = PermafrostTable::open(ctx, &lab.path("t.pf"), ReadOptions::new()).await;
        ctx.register_table("t", Arc::new(table.unwrap())).unwrap();
        let mirrored = "t a JOIN t b ON a.id + b.id = 399 AND a.id = 399 - b.id";
        for (sql, expected) in [
            ("SELECT min(id), max(id + 1) FROM t".to_owned(), "0 400"),
            ("SELECT min(id), max(late) FROM t".to_owned(), "0 399"),
            ("SELECT min(id), max(id) FILTER (WHERE late > 0) FROM t".to_owned(), "0 399"),
            (
                format!(
                    "SELECT count(*) FROM (VALUES (390), (395)) JOIN \
                     (SELECT b.id, count(*) FROM {mirrored} GROUP BY a.id, b.id) ON column1 = id"
                ),
                "2",
            ),
            ("WITH RECURSIVE r AS (SELECT 0::BIGINT AS n UNION ALL SELECT id + 100 FROM r JOIN t ON n = id) SELECT max(n) FROM r".to_owned(), "400"),
("SELECT count(*) FROM (VALUES (390)) JOIN (SELECT id FROM t LIMIT 5) ON column1 = id".to_owned(), "0"),
("SELECT count(*) FROM (VALUES (NULL::BIGINT), (100)) JOIN t ON column1 IS NOT DISTINCT FROM late".to_owned(), "101"),
("SELECT count(*), count(b.id) FROM (VALUES (5), (150)) JOIN (t a LEFT JOIN t b ON a.id = b.late) ON column1 = a.id".to_owned(), "2 1"),
("SELECT count(*) FROM (VALUES (5), (150)) JOIN (SELECT id, row_number() OVER (ORDER BY id) AS n FROM t) ON column1 = id WHERE n = id + 1".to_owned(), "2"),
(format!("SELECT a.id, b.id FROM {mirrored} ORDER BY b.id LIMIT 1"), "399 0"),
            (format!("SELECT a.id, b.id FROM {mirrored} ORDER BY a.id LIMIT 1"), "0 399"),
        ] {
            let batches = ctx.sql(&sql).await.unwrap().collect().await.unwrap();
            assert_eq!(lines(&batches), [expected], "{sql}");
        }
    }
}

#[tokio::test]
async fn only_the_needed_columns_are_read() {
    let lab = Lab::new();
    ten_chunks(&lab).await;
    let bytes = async |sql: &str| lab.metric(sql, "bytes_read").await;
    let (all, directories) =
        (bytes("SELECT * FROM '@/t.pf'").await, bytes("SELECT ano FROM '@/t.pf'").await);
    assert!(bytes("SELECT regiao FROM '@/t.pf'").await < all / 4);
    // No bound rules this filter out, but no row passes it, so `total` is never touched.
    assert!(bytes("SELECT total FROM '@/t.pf' WHERE ano % 7 = 99").await <= directories);
}
