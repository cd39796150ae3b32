use permafrost_core::file::CsvSize;

use super::*;
use crate::InputOptions;
use crate::import::tests::open_all;
use crate::json_text::{JSON, with_extension};

fn csv(batch: RecordBatch, options: CsvOptions) -> (String, Vec<String>) {
    let (file, warnings) = export_with(ExportFormat::Csv, &[batch], options);
    (String::from_utf8(file).unwrap(), warnings)
}

#[test]
fn a_lone_null_is_no_blank_line_or_gets_a_warning() {
    let numbers = one_column(Int64Array::from(vec![None, Some(2), None]));
    assert_eq!(csv(numbers, CsvOptions::default()), ("a\n\"\"\n2\n\"\"\n".into(), vec![]));
    let words = one_column(StringArray::from(vec![None, Some("x;y"), None]));
    let (file, warnings) = csv(words, CsvOptions::default());
    assert_eq!(file, "a\n\n\"x;y\"\n\"\"\n");
    assert!(warnings[0].contains("NULL"));
}

#[test]
fn a_spreadsheet_gets_its_mark_and_no_formula() {
    let batch = RecordBatch::try_from_iter([
        ("a", Arc::new(StringArray::from(vec!["=1.5", "é;"])) as ArrayRef),
        ("b", Arc::new(Float64Array::from(vec![-1.234, 0.5]))),
        ("c", Arc::new(Float64Array::from(vec![1.234, f64::NAN]))),
    ]);
    let options =
        CsvOptions { excel: true, delimiter: Some(b';'), decimal: Some(','), ..Default::default() };
    assert_eq!(
        csv(batch.unwrap(), options).0,
        "\u{FEFF}a;b;c\n'=1.5;-1,234;1,2340\n\"é;\";0,5;NaN\n"
    );
    let refusal = options.validate(ExportFormat::Parquet).unwrap_err();
    assert_eq!(refusal.to_string(), "excel applies only to CSV and TSV");
}

#[test]
fn the_measured_size_is_that_of_the_export() {
    let words: ArrayRef = Arc::new(StringArray::from(vec![" x", "y\""]));
    let objects = StructArray::try_from(vec![("w", words.clone())]).unwrap();
    let batch = RecordBatch::try_from_iter([("a,", words), ("b", Arc::new(objects))]).unwrap();
    let measured = SampledCsvSize.of_header(&batch.schema()) + SampledCsvSize.of_rows(&batch);
    assert_eq!(measured, export(ExportFormat::Csv, &[batch]).len() as u64);
}

#[test]
fn marked_text_is_embedded_only_if_it_is_json() {
    let field = with_extension(Field::new("a", DataType::Utf8, true), JSON);
    let values = Arc::new(StringArray::from(vec!["[1,\n 2]", "1}, {"]));
    let batch = RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![values]).unwrap();
    assert_eq!(export(ExportFormat::JsonLines, &[batch]), b"{\"a\":[1,2]}\n{\"a\":\"1}, {\"}\n");
}

#[test]
fn a_file_for_a_spreadsheet_reads_as_the_same_numbers_and_dates() {
    let batch = RecordBatch::try_from_iter_with_nullable([
        ("a", Arc::new(Float64Array::from(vec![1.234, -12.125])) as ArrayRef, true),
        ("b", Arc::new(Int64Array::from(vec![1234, -5])), true),
        ("c", Arc::new(Date32Array::from(vec![31, 32])), true),
    ]);
    let batch = batch.unwrap();
    for (delimiter, decimal) in [(b',', '.'), (b';', ','), (b',', ','), (b';', '.')] {
        let options = CsvOptions {
            excel: true,
            delimiter: Some(delimiter),
            decimal: Some(decimal),
            ..Default::default()
        };
        for batch in [batch.clone(), batch.project(&[0]).unwrap()] {
            let (file, _) = csv(batch.clone(), options);
            let mut table = open_all(&[&file], &InputOptions::new(), None).expect(&file);
            assert_eq!(table.next().unwrap().unwrap(), batch, "{file}");
        }
    }
}
