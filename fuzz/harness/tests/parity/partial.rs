//! Keeping the intact columns of a chunk that is beyond repair.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, StringArray};
use permafrost_format::options::WriteOptions;
use permafrost_harness::archives;

use crate::{byte_at, inverted};

#[test]
fn lost_cells_are_null_and_listed_with_or_without_the_index() {
    let numbers = |value: fn(i64) -> i64| {
        Arc::new(Int64Array::from_iter_values((0..8000).map(value))) as ArrayRef
    };
    let table = RecordBatch::try_from_iter([
        ("year", numbers(|n| n / 2000)),
        ("a", numbers(|n| n * n * 7919 % 99_991)),
        ("triple", numbers(|n| 3 * (n * n * 7919 % 99_991))),
        ("name", Arc::new(StringArray::from_iter_values((0..8000).map(|n| n.to_string())))),
    ])
    .unwrap();
    let options = WriteOptions::new().with_level(1).with_parity(0).with_partition_by(["year"]);
    let file = archives::write(&table, &options).unwrap();
    let chunks = archives::open(&file).unwrap().description.chunks.clone();
    let source =
        [1, 2].into_iter().find(|&column| chunks[2].references(3 - column) == [column]).unwrap();
    let flips =
        [chunks[0].frame.start + 50, chunks[2].blocks[source].offset, chunks[3].blocks[0].offset];
    let damaged = inverted(&file, flips.map(byte_at));
    for damaged in [damaged.slice(..damaged.len() - 1), damaged] {
        assert_eq!(archives::salvage(&damaged).unwrap().0.rows_saved, 2000);
        let (report, saved) = archives::salvage_with(&damaged, true).unwrap();
        assert_eq!(
            (report.complete, report.rows_saved, report.rows_lost, report.chunks_saved),
            (false, 6000, Some(2000), 1)
        );
        let expected = serde_json::json!([
            {"row_start": 4000, "row_end": 5999, "output_row_start": 2000, "output_row_end": 3999, "columns": ["a", "triple"]},
            {"row_start": 6000, "row_end": 7999, "output_row_start": 4000, "output_row_end": 5999, "columns": ["year"]},
        ]);
        assert_eq!(serde_json::json!(report.lost_cells), expected);
        assert!(archives::verify(&saved, true).ok);
        assert!(archives::open(&saved).unwrap().audit().partition_cols.is_empty());
        let rows = archives::scan(&saved, true).unwrap().remove(0);
        let nullable: Vec<bool> =
            rows.schema().fields().iter().map(|field| field.is_nullable()).collect();
        assert_eq!(nullable, [true, true, true, false]);
        for (part, lost) in [&[][..], &[1, 2], &[0]].into_iter().enumerate() {
            for (column, values) in rows.slice(2000 * part, 2000).columns().iter().enumerate() {
                match lost.contains(&column) {
                    true => assert_eq!(values.null_count(), 2000),
                    false => {
                        assert_eq!(values, &table.column(column).slice(2000 * (part + 1), 2000))
                    }
                }
            }
        }
    }
}
