//! Any batch comes back bit for bit.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::*;
use datafusion_permafrost::*;
use futures::TryStreamExt;
use rand::prelude::*;

use crate::support::{Lab, arbitrary};

/// Compares batch by batch, because Arrow cannot join all that it can hold.
async fn check(lab: &Lab, table: &RecordBatch, pieces: usize, options: WriteOptions, label: &str) {
    let step = table.num_rows().div_ceil(pieces).max(1);
    let slices = (0..table.num_rows().max(1))
        .step_by(step)
        .map(|start| table.slice(start, step.min(table.num_rows() - start)));
    let label = format!("{label}: {}", table.schema());
    lab.freeze(&slices.collect::<Vec<_>>(), "t.permafrost", options)
        .await
        .unwrap_or_else(|error| panic!("{label}: {error}"));
    let stream =
        unfreeze(&lab.ctx, &lab.path("t.permafrost"), &UnfreezeOptions::new()).await.unwrap();
    assert_eq!(stream.schema(), table.schema(), "{label}");
    let mut start = 0;
    for batch in stream.try_collect::<Vec<_>>().await.unwrap() {
        assert!(batch == table.slice(start, batch.num_rows()), "{label}: rows from {start}");
        start += batch.num_rows();
    }
    assert_eq!(start, table.num_rows(), "{label}");
    let reports =
        verify(&lab.ctx, &lab.path("t.permafrost"), &VerifyOptions::new().with_deep(true))
            .await
            .unwrap();
    assert!(reports[0].ok, "{label}: {reports:?}");
}

fn table(rng: &mut StdRng, types: &[DataType], rows: usize) -> RecordBatch {
    let metadata = HashMap::from([("unit".to_owned(), "m/s\n\"é\"".to_owned())]);
    let field = |(index, data_type): (usize, &DataType)| {
        Field::new(
            format!("c{index}"),
            data_type.clone(),
            data_type.is_null() || rng.random_bool(0.7),
        )
        .with_metadata(metadata.clone())
    };
    let fields: Vec<Field> = types.iter().enumerate().map(field).collect();
    let columns = fields
        .iter()
        .map(|field| arbitrary::array(rng, field.data_type(), rows, field.is_nullable()))
        .collect();
    RecordBatch::try_new(Arc::new(Schema::new_with_metadata(fields, metadata)), columns).unwrap()
}

fn any_options(rng: &mut StdRng) -> WriteOptions {
    let options = WriteOptions::new()
        .with_chunk_rows(*[97, 700, 65_536].choose(rng).unwrap())
        .with_read_back(rng.random());
    if rng.random_bool(0.15) {
        options.with_codec(Codec::Lzma2).with_level(1)
    } else {
        options.with_level(*[1, 3, 12].choose(rng).unwrap())
    }
}

#[tokio::test]
async fn every_flat_type() {
    let lab = Lab::new();
    for seed in 0..24 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let table =
            table(rng, &arbitrary::flat_types(), [0, 1, 2, 40, 300, 900][seed as usize % 6]);
        check(&lab, &table, rng.random_range(1..5), any_options(rng), &format!("seed {seed}"))
            .await;
    }
}

#[tokio::test]
async fn nested_types_whole_and_in_slices() {
    let lab = Lab::new();
    for seed in 0..300 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let types = [arbitrary::data_type(rng, 1 + seed as usize % 3)];
        let table = table(rng, &types, [1, 30, 250][seed as usize / 3 % 3]);
        check(&lab, &table, [1, 10][seed as usize % 2], any_options(rng), &format!("seed {seed}"))
            .await;
    }
}

#[tokio::test]
async fn related_columns_with_nulls_overflow_and_exceptions() {
    let (lab, mut used) = (Lab::new(), std::collections::BTreeSet::new());
    for seed in 0..30 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (rows, shift, wrong) =
            (2000, [0, 30, 50][seed as usize % 3], [0.0, 0.01][seed as usize % 2]);
        let [a, b]: [Vec<i64>; 2] =
            [shift, 57].map(|shift| (0..rows).map(|_| rng.random::<i64>() >> shift).collect());
        let null_share = if seed % 5 < 2 { 0.05 } else { 0.0 };
        let mut column = |value: &dyn Fn(i64, i64) -> i64| -> ArrayRef {
            let cell = |(&a, &b)| {
                (!rng.random_bool(null_share))
                    .then(|| if rng.random_bool(wrong) { rng.random() } else { value(a, b) })
            };
            Arc::new(a.iter().zip(&b).map(cell).collect::<Int64Array>())
        };
        let table = RecordBatch::try_from_iter([
            ("a", column(&|a, _| a)),
            ("b", column(&|_, b| b)),
            ("sum", column(&|a, b| a.wrapping_add(b))),
            ("product", column(&|a, b| a.wrapping_mul(b))),
            ("lookup", column(&|_, b| b.wrapping_mul(0x5851_f42d_4c95_7f2d) >> 20)),
        ]);
        check(&lab, &table.unwrap(), 3, any_options(rng), &format!("seed {seed}")).await;
        let audit = audit(&lab.ctx, &lab.path("t.permafrost")).await.unwrap();
        used.extend(audit.col_predictors.into_iter().flat_map(|column| column.predictors));
    }
    assert!(
        [Predictor::Difference, Predictor::Product, Predictor::Lookup]
            .iter()
            .all(|predictor| used.contains(predictor)),
        "{used:?}"
    );
}

#[tokio::test]
async fn forced_predictors_are_exact_or_refused() {
    use Predictor::*;
    let lab = Lab::new();
    let rng = &mut StdRng::seed_from_u64(7);
    for predictor in [
        DeltaZigzag,
        Lag1Zigzag,
        TsDeltaS,
        CategoryU8,
        RawText,
        Dictionary,
        Offset,
        Scaled,
        FloatBits,
    ] {
        let mut accepted = 0;
        for data_type in arbitrary::flat_types() {
            let (table, options) = (
                table(rng, &[data_type], 200),
                WriteOptions::new().with_level(1).with_predictor("c0", predictor),
            );
            match lab.freeze(std::slice::from_ref(&table), "t.permafrost", options).await {
                Err(error) => assert!(
                    error.kind() == ErrorKind::InvalidOption
                        && error.to_string().contains("does not suit"),
                    "{error}"
                ),
                Ok(report) => {
                    assert_eq!(lab.thaw("t.permafrost").await.unwrap(), table);
                    assert_eq!(
                        audit(&lab.ctx, &report.path).await.unwrap().col_predictors[0].predictor,
                        Some(predictor)
                    );
                    accepted += 1;
                }
            }
        }
        assert!(accepted >= 2, "{predictor}");
    }
}

#[tokio::test]
async fn dictionaries_that_fill_their_keys() {
    let lab = Lab::new();
    let batch = |first: usize| {
        let values = StringArray::from_iter_values((first..first + 256).map(|n| format!("v{n}")));
        let keys: UInt8Array = (0..=255).map(Some).chain([None]).collect();
        let dictionary: ArrayRef = Arc::new(DictionaryArray::new(keys, Arc::new(values)));
        let field = Arc::new(Field::new("item", dictionary.data_type().clone(), true));
        let list: ArrayRef = Arc::new(FixedSizeListArray::new(field, 1, dictionary.clone(), None));
        RecordBatch::try_from_iter_with_nullable([("d", dictionary, true), ("l", list, true)])
            .unwrap()
    };
    let batches = [batch(0), batch(100), batch(1000)];
    lab.freeze(&batches, "t.permafrost", WriteOptions::new()).await.unwrap();
    let thawed =
        unfreeze(&lab.ctx, &lab.path("t.permafrost"), &UnfreezeOptions::new()).await.unwrap();
    assert_eq!(thawed.try_collect::<Vec<_>>().await.unwrap(), batches);
}

#[tokio::test]
async fn rows_without_columns() {
    let options = RecordBatchOptions::new().with_row_count(Some(5));
    let table =
        RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options).unwrap();
    check(&Lab::new(), &table, 2, WriteOptions::new(), "no columns").await;
}
