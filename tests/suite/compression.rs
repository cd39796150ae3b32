//! The encoder finds what there is to find, from the data alone.

use std::sync::Arc;

use arrow::array::*;
use datafusion_permafrost::*;
use rand::prelude::*;

use crate::support::Lab;

/// Columns whose names say nothing of them.
fn table(rows: usize) -> RecordBatch {
    let rng = &mut StdRng::seed_from_u64(3);
    let mut draw = |most: i64| (0..rows).map(|_| rng.random_range(1..most)).collect::<Vec<i64>>();
    let (counts, cents, kinds, days, steps, noise) =
        (draw(20), draw(50_000), draw(100), draw(9000), draw(60), draw(1 << 40));
    let running =
        |scale: i64| steps.iter().scan(0, move |sum, step| Some((*sum += step * scale, *sum).1));
    let columns: [ArrayRef; 11] = [
        Arc::new(Int64Array::from_iter_values(0..rows as i64)),
        Arc::new(TimestampNanosecondArray::from_iter_values(running(1_000_000_000))),
        Arc::new(Int64Array::from(counts.clone())),
        Arc::new(Float64Array::from_iter_values(cents.iter().map(|&cents| cents as f64 / 100.0))),
        Arc::new(Float64Array::from_iter_values(
            counts.iter().zip(&cents).map(|(a, b)| (a * b) as f64 / 100.0),
        )),
        Arc::new(StringArray::from_iter_values(kinds.iter().map(|kind| format!("kind {kind}")))),
        Arc::new(StringArray::from_iter_values(
            kinds.iter().map(|kind| format!("family {}", kind * kind % 11)),
        )),
        Arc::new(Int64Array::from(days.clone())),
        Arc::new(Int64Array::from_iter_values(
            days.iter().zip(&noise).map(|(day, noise)| day + noise % 4),
        )),
        Arc::new(StringArray::from_iter_values(noise.iter().map(|noise| format!("note {noise}")))),
        Arc::new(Float64Array::from_iter_values(
            noise
                .iter()
                .scan(0, |sum, noise| Some((*sum += noise % 101 - 40, *sum as f64 / 100.0).1)),
        )),
    ];
    RecordBatch::try_from_iter(
        columns.into_iter().enumerate().map(|(index, column)| (format!("c{index}"), column)),
    )
    .unwrap()
}

#[tokio::test]
async fn predictors_follow_the_data() {
    use Predictor::*;
    let lab = Lab::new();
    let report =
        lab.freeze(&[table(20_000)], "t.pf", WriteOptions::new().with_level(3)).await.unwrap();
    let columns = audit(&lab.ctx, &report.path).await.unwrap().col_predictors;
    let predictor = |column: usize| columns[column].predictor.unwrap();
    assert_eq!([0, 4, 9].map(predictor), [DeltaZigzag, Product, RawText]);
    assert_eq!([1, 5, 6].map(predictor), [TsDeltaS, CategoryU8, Lookup]);
    assert_eq!(predictor(10), Lag1Zigzag);
    assert!([predictor(7), predictor(8)].contains(&Difference));
    assert_eq!(columns[4].depends_on, ["c2", "c3"]);
    assert!(
        columns[4].stored_bytes < Some(100)
            && columns.iter().all(|column| column.depends_on.len() <= 3)
    );
}

#[tokio::test]
async fn partition_columns_depend_on_nothing() {
    let lab = Lab::new();
    let options = WriteOptions::new().with_level(3).with_partition_by(["c8", "c6"]);
    let report = lab.freeze(&[table(5000)], "t.pf", options).await.unwrap();
    let columns = audit(&lab.ctx, &report.path).await.unwrap().col_predictors;
    assert!(columns[6].depends_on.is_empty() && columns[8].depends_on.is_empty());
}

#[tokio::test]
async fn lzma2_is_never_larger_and_the_csv_size_is_within_two_percent() {
    let lab = Lab::new();
    for table in [table(4000), table(4000).project(&[0, 2, 3]).unwrap(), table(3)] {
        let freeze = async |codec| {
            lab.freeze(std::slice::from_ref(&table), "t.pf", WriteOptions::new().with_codec(codec))
                .await
                .unwrap()
        };
        let (zstd, lzma2) = (freeze(Codec::Zstd).await, freeze(Codec::Lzma2).await);
        assert!(lzma2.stored_mb <= zstd.stored_mb);
        let csv = lab.run(&["unfreeze", "t.pf", "-o", "-"]).ok().len() as f64;
        assert!((zstd.original_mb * 1e6 / csv - 1.0).abs() < 0.02);
    }
}

#[tokio::test]
async fn quant_keeps_its_bound_and_spares_specials_and_partitions() {
    let lab = Lab::new();
    let values = [
        Some(1.234_567_891),
        Some(-98_765.432_1),
        Some(1.234_567_89e-30),
        Some(f64::MAX),
        Some(f64::NAN),
        Some(f64::INFINITY),
        Some(-0.0),
        None,
    ];
    let floats: ArrayRef = Arc::new(Float64Array::from(values.to_vec()));
    let table = RecordBatch::try_from_iter([
        ("x", floats),
        ("key", Arc::new(Float64Array::from(vec![0.123_456_789; 8]))),
        ("t", Arc::new(TimestampMillisecondArray::from(vec![-1; 8]))),
    ]);
    // The bounds are those of docs/sql.md.
    for (quant, bound, first, moment) in [
        (Quant::High, 5e-7, "1.234568", "59.999"),
        (Quant::Medium, 5e-5, "1.2346", "00"),
        (Quant::Low, 5e-3, "1.23", "00"),
    ] {
        let options = WriteOptions::new().with_quant(quant).with_partition_by(["key"]);
        let report = lab.freeze(&[table.as_ref().unwrap().clone()], "t.pf", options).await.unwrap();
        let thawed = lab.thaw("t.pf").await.unwrap();
        assert_eq!(
            crate::support::lines(&[thawed.slice(0, 1)]),
            [format!("{first} 0.123456789 1969-12-31T23:59:{moment}")]
        );
        let columns = audit(&lab.ctx, &report.path).await.unwrap().col_predictors;
        assert_eq!(
            columns.iter().map(|column| column.lossy).collect::<Vec<_>>(),
            [true, false, quant != Quant::High]
        );
        assert_eq!(columns[0].error_bound, Some(ErrorBound::Relative(bound)));
        for (stored, source) in
            thawed.column(0).as_primitive::<arrow::datatypes::Float64Type>().iter().zip(values)
        {
            let is_close = |(stored, source): (f64, f64)| {
                source.is_normal() && (stored - source).abs() <= source.abs() * bound
            };
            assert!(
                stored.map(f64::to_bits) == source.map(f64::to_bits)
                    || stored.zip(source).is_some_and(is_close)
            );
        }
    }
}
