//! Random tables go through each format and come back.

use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, concat_batches, take};
use arrow::datatypes::TimeUnit;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use permafrost_format::types::Precedent;
use rand::prelude::*;

use super::*;
use crate::InputOptions;
use crate::import::tests::open_all;

/// The types that text can be read as again.
const SPELT: [&str; 20] = [
    "Boolean",
    "Int8",
    "Int64",
    "UInt32",
    "UInt64",
    "Float32",
    "Float64",
    "Decimal64(12, 3)",
    "Decimal128(38, 10)",
    "Decimal256(60, 0)",
    "Date32",
    "Time32(ms)",
    "Time64(ns)",
    "Timestamp(s)",
    "Timestamp(ns)",
    "Timestamp(µs, \"-03:00\")",
    "Timestamp(ms, \"Europe/Berlin\")",
    "Utf8",
    "LargeUtf8",
    "Utf8View",
];
const UNSPELT: [&str; 4] = ["Binary", "BinaryView", "Duration(µs)", "Dictionary(Int16, Utf8)"];
const PIECES: [&str; 20] = [
    "",
    " ",
    "a",
    "é",
    "😀",
    ",",
    ";",
    "\t",
    "|",
    "\"",
    "\\",
    "\n",
    "\r",
    "NA",
    "007",
    "1.5",
    "c0",
    "{}",
    "2021-01-31",
    "'",
];

fn random_column(random: &mut StdRng, types: &[&str], depth: u32, rows: usize) -> ArrayRef {
    let nulls = NullBuffer::from_iter((0..rows).map(|_| random.random_ratio(4, 5)));
    let field =
        |name: &str, array: &ArrayRef| Arc::new(Field::new(name, array.data_type().clone(), true));
    match random.random_range(0..6) {
        0 if depth > 0 => {
            let lengths: Vec<usize> = (0..rows).map(|_| random.random_range(0..3)).collect();
            let items = random_column(random, types, depth - 1, lengths.iter().sum());
            Arc::new(ListArray::new(
                field("item", &items),
                OffsetBuffer::from_lengths(lengths),
                items,
                Some(nulls),
            ))
        }
        1 if depth > 0 => {
            let columns = ["x", "y \""].map(|_| random_column(random, types, depth - 1, rows));
            let fields = vec![field("x", &columns[0]), field("y \"", &columns[1])];
            Arc::new(StructArray::new(fields.into(), columns.into(), Some(nulls)))
        }
        _ => {
            let data_type = types.choose(random).unwrap().parse().unwrap();
            let picks = UInt32Array::new((0..rows as u32).collect(), Some(nulls));
            take(&random_values(random, &data_type, rows), &picks, None).unwrap()
        }
    }
}

fn random_values(random: &mut StdRng, data_type: &DataType, rows: usize) -> ArrayRef {
    use DataType::*;
    let mut integers = |range: std::ops::RangeInclusive<i64>, stored: DataType| {
        let values = (0..rows)
            .map(|_| random.random_range(range.clone()) >> [0, 20].choose(random).unwrap());
        let stored = cast(&Int64Array::from_iter_values(values), &stored).unwrap();
        make_array(stored.to_data().into_builder().data_type(data_type.clone()).build().unwrap())
    };
    let values: ArrayRef = match *data_type {
        Boolean => {
            Arc::new(BooleanArray::from_iter((0..rows).map(|_| Some(random.random::<bool>()))))
        }
        Int8 => integers(-128..=127, Int8),
        UInt32 => integers(0..=u32::MAX.into(), UInt32),
        UInt64 => Arc::new(UInt64Array::from_iter_values((0..rows).map(|_| random.random()))),
        Float32 | Float64 => {
            let special = [0.0, -0.0, 1.234, 1e20, f64::NAN, f64::NEG_INFINITY];
            let float = |_| match random.random() {
                true => *special.choose(random).unwrap(),
                false => f64::from_bits(random.random()),
            };
            Arc::new(Float64Array::from_iter_values((0..rows).map(float)))
        }
        Decimal64(..) => integers(-999_999_999_999..=999_999_999_999, Int64),
        Decimal128(..) => integers(i64::MIN..=i64::MAX, Decimal128(38, 0)),
        Decimal256(..) => integers(i64::MIN..=i64::MAX, Decimal256(76, 0)),
        Date32 => integers(-700_000..=2_900_000, Int32),
        Time32(_) => integers(0..=86_399_999, Int32),
        Time64(_) => integers(0..=86_399_999_999_999, Int64),
        Timestamp(TimeUnit::Nanosecond, _) | Int64 | Duration(_) => {
            integers(i64::MIN..=i64::MAX, Int64)
        }
        Timestamp(..) => integers(-60_000_000_000..=250_000_000_000, Int64),
        _ => {
            let text = |_| {
                String::from_iter(
                    (0..random.random_range(0..4)).map(|_| *PIECES.choose(random).unwrap()),
                )
            };
            Arc::new(StringArray::from_iter_values((0..rows).map(text)))
        }
    };
    cast(&values, data_type).unwrap()
}

fn cells(batch: &RecordBatch) -> Vec<Vec<String>> {
    let style = FormatOptions::new().with_null("∅");
    let column = |column: &ArrayRef| {
        let formatter = ArrayFormatter::try_new(column, &style).unwrap();
        (0..column.len()).map(|row| formatter.value(row).to_string()).collect()
    };
    batch.columns().iter().map(column).collect()
}

#[test]
fn random_tables_come_back_from_every_format() {
    use ExportFormat::*;
    let plain = CsvOptions::default();
    let european = CsvOptions { delimiter: Some(b';'), decimal: Some(','), ..plain };
    let all_types = [&SPELT[..], &UNSPELT].concat();
    let formats = [
        (Csv, plain),
        (Csv, european),
        (Tsv, plain),
        (Json, plain),
        (JsonLines, plain),
        (Parquet, plain),
        (Arrow, plain),
    ];
    for (seed, &(format, csv)) in (0..700).zip(formats.iter().cycle()) {
        let random = &mut StdRng::seed_from_u64(seed);
        let types = if matches!(format, Parquet | Arrow) { &all_types[..] } else { &SPELT };
        let depth = if matches!(format, Csv | Tsv) { 0 } else { 2 };
        let rows = random.random_range(1..20);
        // A last row of nothing but NULLs is a row of bare separators in CSV.
        let mut columns: Vec<ArrayRef> =
            vec![Arc::new(Int64Array::from_iter_values(0..rows as i64))];
        columns.extend(
            (0..random.random_range(0..5)).map(|_| random_column(random, types, depth, rows)),
        );
        let named = columns
            .into_iter()
            .enumerate()
            .map(|(place, column)| (format!("c{place}"), column, true));
        let batch = RecordBatch::try_from_iter_with_nullable(named).unwrap();
        let cut = random.random_range(0..=rows);
        let (file, _) =
            export_with(format, &[batch.slice(0, cut), batch.slice(cut, rows - cut)], csv);

        // Text does not carry its types, so they come from the archive, as in `diff`.
        let settings = [("decimal".to_owned(), csv.decimal.unwrap_or('.').to_string())];
        let precedent =
            Precedent { source_column: None, schema: batch.schema(), settings: settings.into() };
        let context = format!(
            "seed {seed}, {format:?}, {}",
            String::from_utf8_lossy(&file[..file.len().min(2000)])
        );
        let precedent = (format != Arrow).then_some(&precedent);
        let table = open_all(&[file], &InputOptions::new(), precedent).expect(&context);
        let schema = table.schema();
        let back =
            concat_batches(&schema, &table.collect::<Result<Vec<_>>>().expect(&context)).unwrap();
        assert_eq!(schema, batch.schema(), "{context}");
        assert_eq!(cells(&back), cells(&batch), "{context}");
    }
}
