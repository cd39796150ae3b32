//! What a scan computes for itself is what the engine computes from the same rows in memory.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_permafrost::*;
use rand::prelude::*;

use crate::support::{Lab, fixture, lines, sales};

const ROWS: i64 = 600;

/// Runs of one value, or of NULL, among others, so that some chunks are constant.
fn column<T: Clone>(rng: &mut StdRng, values: &[T]) -> Vec<Option<T>> {
    let mut all = Vec::new();
    while all.len() < ROWS as usize {
        let run = *[1, 1, 1, 1, 1, 1, 1, 1, 3, 70].choose(rng).unwrap();
        let value = rng.random_bool(0.9).then(|| values.choose(rng).unwrap().clone());
        all.extend(std::iter::repeat_n(value, run));
    }
    all[..ROWS as usize].to_vec()
}

/// An older part has narrower types, and lacks a column.
fn part(rng: &mut StdRng, first_id: i64, is_older: bool) -> RecordBatch {
    let long = ["a", "b", "\u{10ffff}"].map(|end| "\u{10ffff}".repeat(13) + end);
    let words = ["", "7", "ana", "bia", "Bia", "é", &long[0], &long[1], &long[2]];
    let floats = [f64::NAN, -0.0, 0.0, 0.0, 1.5, -2.25, f64::INFINITY];
    let typed = |array: &dyn Array, older, newer| cast(array, if is_older { older } else { newer });
    let small = Int64Array::from(column(rng, &[-3, 0, 1, 2, 40, 100]));
    let money = Decimal128Array::from(column(rng, &[0, 150, -999, 10i128.pow(17)]));
    let money = money.with_precision_and_scale(18, 2).unwrap();
    let days = Date32Array::from(column(rng, &[0, 18_000, 18_031, 19_000]));
    let kinds = StringArray::from(column(rng, &["x", "y", "z"]));
    let coded = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    let mut columns: Vec<(&str, ArrayRef)> = vec![
        ("id", Arc::new(Int64Array::from_iter_values(first_id..first_id + ROWS))),
        ("small", typed(&small, &DataType::Int8, &DataType::Int32).unwrap()),
        ("huge", Arc::new(Int64Array::from(column(rng, &[i64::MIN, i64::MAX, i64::MAX, 5])))),
        ("unsigned", Arc::new(UInt64Array::from(column(rng, &[0, 9, u64::MAX])))),
        ("odd", Arc::new(Float64Array::from(column(rng, &floats)))),
        ("half", Arc::new(Float64Array::from(column(rng, &[0.5, 0.0, 2.25, -8.0])))),
        ("money", typed(&money, money.data_type(), &DataType::Decimal128(21, 3)).unwrap()),
        ("word", Arc::new(StringArray::from(column(rng, &words)))),
        ("day", Arc::new(days)),
        ("flag", Arc::new(BooleanArray::from(column(rng, &[true, false])))),
        ("kind", cast(&kinds, &coded).unwrap()),
        ("late", Arc::new(Int64Array::from(column(rng, &[1, 2, 3])))),
    ];
    columns.truncate(columns.len() - usize::from(is_older));
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, it)| (name, it, true)))
        .unwrap()
}

/// Writes the folder `t/`, in a layout of its own for each seed.
pub async fn write_table(lab: &Lab, seed: u64) {
    let rng = &mut StdRng::seed_from_u64(seed);
    for number in 0..1 + seed as i64 % 3 {
        let mut options = WriteOptions::new()
            .with_level(*[1, 10].choose(rng).unwrap())
            .with_chunk_rows(*[20, 50, 200, 1000].choose(rng).unwrap())
            .with_key_file(fixture("keys/key.txt"))
            .with_encrypt(seed % 4 == 3);
        if let Some(key) = [None, Some("small"), Some("word"), Some("day")].choose(rng).unwrap() {
            options = options.set(["partition_by", "sort_by"].choose(rng).unwrap(), key).unwrap();
        }
        let rows = part(rng, number * ROWS, number == 1);
        lab.freeze(&[rows], &format!("t/{number}.pf"), options).await.unwrap();
    }
}

/// Whose rows do not depend on the order in which the engine meets those of `table`.
pub fn query(rng: &mut StdRng, table: &str) -> String {
    let mut some = |all: &'static str, counts: std::ops::Range<usize>| {
        let (all, count) =
            (Vec::from_iter(all.split(';').map(str::trim)), rng.random_range(counts));
        Vec::from_iter(all.choose_multiple(rng, count).copied())
    };
    let filters = some(
        "id >= 100; id < 1300; id BETWEEN 40 AND 900; small = 1; small <> 2; small IN (0, 1, 40, 100);
         small > -3 OR late = 1; late IS NULL; late IS NOT NULL; odd >= 0; odd < 2; half > 0; word > 'a';
         word LIKE '%ia'; upper(word) = 'BIA'; day >= '2019-01-01'; extract(month FROM day) = 4; flag;
         kind = 'x'; money <= 1.5; unsigned < 10; CAST(small AS TEXT) LIKE '%0'; NOT (id < 70); id < 0",
        0..3,
    );
    let keys = some(
        "small; word; kind; day; flag; late; huge; half; money; id % 7; id; length(word); lower(word);
         date_trunc('month', day); small + late; CASE WHEN small <> 0 THEN 100 / small END",
        1..4,
    );
    let functions = some(
        "count(*); count(late); count(word); count(small, late); sum(small); sum(huge); sum(unsigned); sum(late);
         sum(money); sum(half); avg(small); avg(late); min(small); max(late); min(huge); max(unsigned); min(word);
         max(word); min(kind); max(day); min(flag); max(money); min(half); sum(small * 2); max(small * 2);
         count(DISTINCT small); count(DISTINCT word); sum(DISTINCT late); count(DISTINCT lower(word));
         avg(length(word)); min(CAST(-small AS TEXT)); median(small); count(*) FILTER (WHERE flag);
         sum(CAST(floor(half) AS INT)); bool_and(flag)",
        1..4,
    );
    let of_floats = some("min(odd); max(odd); count(odd)", 0..2);

    let filter = [&["true"], &filters[..]].concat().join(") AND (");
    let (from, keys) = (format!("FROM {table} WHERE ({filter})"), keys.join(", "));
    let (whole, functions) =
        ([&functions[..], &of_floats].concat().join(", "), functions.join(", "));
    let (limit, order) = (rng.random_range(1..30), ["ASC", "DESC NULLS LAST"].choose(rng).unwrap());
    match rng.random_range(0..10) {
        0..3 => format!("SELECT {whole} {from}"),
        3..6 => format!("SELECT {keys}, {functions} {from} GROUP BY {keys}"),
        6 => format!("SELECT DISTINCT {keys} {from}"),
        7 => format!(
            "SELECT {keys}, {functions} {from} GROUP BY {keys} ORDER BY {keys} LIMIT {limit}"
        ),
        8 => format!("SELECT *, upper(word) {from} ORDER BY {keys} {order}, id LIMIT {limit}"),
        // The engine's own top-k tells the two zeros apart only within a batch.
        _ => format!("SELECT * {from} AND odd <> 0 ORDER BY odd {order}, {keys}, id LIMIT {limit}"),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn any_query_gives_what_it_gives_in_memory() {
    let seeds = std::env::var("PERMAFROST_MODEL_ROUNDS").map_or(1, |it| it.parse().unwrap()) * 12;
    for seed in 0..seeds {
        let config = SessionConfig::new()
            .with_target_partitions([1, 3][seed as usize / 3 % 2])
            .with_repartition_file_min_size([0, 0, 1 << 30][seed as usize % 5 % 3]);
        let lab = Lab::with(SessionContext::new_with_config(config));
        lab.rows(&format!("SET permafrost.key_file = '{}'", fixture("keys/key.txt"))).await;
        write_table(&lab, seed).await;
        lab.rows("CREATE TABLE memory AS SELECT * FROM '@/t/'").await;
        for round in 0..50 {
            let mut answers = Vec::new();
            for table in ["'@/t/'", "memory"] {
                let sql = query(&mut StdRng::seed_from_u64(seed * 1000 + round), table);
                let mut rows = lab.rows(&sql).await;
                rows.sort();
                answers.push((rows, sql));
            }
            assert_eq!(answers[0].0, answers[1].0, "seed {seed}: {}", answers[0].1);
        }
    }
}

#[tokio::test]
async fn floats_with_the_same_digits_are_groups_of_their_own() {
    let (lab, rng) = (Lab::new(), &mut StdRng::seed_from_u64(1));
    let mut reading = |_| {
        let float = rng.random_range(100..1000) as f64 / [1.0, 1e3, 1e6].choose(rng).unwrap();
        rng.random_bool(0.9).then(|| if rng.random_bool(0.02) { float.next_up() } else { float })
    };
    let wide: ArrayRef = Arc::new(Float64Array::from_iter((0..30_000).map(&mut reading)));
    let narrow = cast(&wide, &DataType::Float32).unwrap();
    let ids = Arc::new(Int64Array::from_iter_values(0..30_000));
    let rows =
        RecordBatch::try_from_iter([("wide", wide), ("narrow", narrow), ("id", ids)]).unwrap();
    lab.ctx.register_batch("memory", rows.clone()).unwrap();
    lab.freeze(&[rows], "t.pf", WriteOptions::new()).await.unwrap();
    for (key, filter) in [("wide", "true"), ("wide", "id % 9 > 0"), ("narrow", "id % 9 > 0")] {
        let sql = |table| {
            format!("SELECT {key}, sum(id) FROM {table} WHERE {filter} GROUP BY 1 ORDER BY 1")
        };
        assert_eq!(lab.rows(&sql("'@/t.pf'")).await, lab.rows(&sql("memory")).await);
    }
}

#[tokio::test]
async fn whole_chunks_are_answered_from_the_index() {
    let lab = Lab::new();
    let rows = format!("SELECT *, CAST(total AS DECIMAL(9, 2)) AS exact FROM ({})", sales(10_000));
    lab.rows(&format!("COPY ({rows}) TO '@/t.pf' OPTIONS (chunk_rows 1000, level 1)")).await;
    for (sql, chunks) in [
        (
            "SELECT min(total), max(regiao), sum(id), sum(exact), avg(ano), count(id) FROM '@/t.pf'",
            0,
        ),
        ("SELECT count(*), sum(id) FROM '@/t.pf' WHERE ano IN (2020, 2022, 2023, 2024, 2025)", 0),
        ("SELECT count(*), max(total) FROM '@/t.pf' WHERE id BETWEEN 500 AND 7500", 2),
        ("SELECT ano, count(*), sum(exact) FROM '@/t.pf' GROUP BY ano", 0),
        ("SELECT sum(id) FROM read_permafrost('@/t.pf', 1000, 3001)", 1),
        ("SELECT sum(total) FROM '@/t.pf'", 10),
    ] {
        assert_eq!(lab.metric(sql, "chunks_read").await, chunks, "{sql}");
        let sorted = async |pruning: bool| {
            lab.rows(&format!("SET permafrost.pruning = {pruning}")).await;
            let plan = lab.rows(&format!("EXPLAIN {sql}")).await.concat();
            assert_eq!(plan.contains("PermafrostAggregateExec"), pruning, "{plan}");
            lab.rows(&format!("SELECT * FROM ({sql}) ORDER BY 1")).await.len()
        };
        assert_eq!(sorted(false).await, sorted(true).await);
    }
}

#[tokio::test]
async fn a_function_sees_only_rows_that_pass_and_a_volatile_one_each_row() {
    let lab = Lab::new();
    let rows = "SELECT value AS id, ['1', '2', 'x'][value % 3 + 1] AS code FROM range(3000)";
    lab.rows(&format!("COPY ({rows}) TO '@/t.pf'")).await;
    let from = "FROM '@/t.pf' WHERE id % 3 < 2";
    assert_eq!(lab.rows(&format!("SELECT sum(CAST(code AS INT)) {from}")).await, ["3000"]);
    assert_eq!(lab.rows(&format!("SELECT DISTINCT CAST(code AS INT) > 0 {from}")).await, ["true"]);
    assert_eq!(lab.rows(&format!("SELECT DISTINCT code || uuid() {from}")).await.len(), 2000);
}

#[tokio::test]
async fn many_groups_fit_in_little_memory() {
    let lab = Lab::new();
    let rows = "SELECT value * 7919 % 200000 AS k FROM range(400000)";
    lab.rows(&format!("COPY ({rows}) TO '@/t.pf' OPTIONS (level 1, chunk_rows 20000)")).await;
    let sql =
        "SELECT count(*), min(n), max(n) FROM (SELECT count(*) AS n FROM '@/t.pf' GROUP BY k)";
    assert_eq!(lines(&lab.try_batches(sql).await.unwrap()), ["200000 2 2"]);
    let limited = lab.run(&["-q", "-m", "8m", "--format", "csv", "-c", &lab.expand(sql)]).ok();
    assert!(limited.ends_with("200000,2,2\n"), "{limited}");
}
