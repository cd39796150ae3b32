use std::io::Write;

use arrow::array::{Int16Array, IntervalYearMonthArray};
use arrow::ipc::writer::{FileWriter, StreamWriter};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use permafrost_format::ErrorKind;

use super::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_member_of_a_compressed_file_is_read() {
    let zstd = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    let xz = |bytes: &[u8]| liblzma::encode_all(bytes, 1).unwrap();
    for compress in [gzip, zstd, xz] {
        let file = [compress(b"a,b\n1,x\n"), compress(b"2,y\n")].concat();
        assert_eq!(read(&file).rows, ["1|x", "2|y"]);
        assert_refused(&file[..file.len() - 3], &["cut short"]);
    }
}

#[test]
fn the_longest_window_of_zstd_is_read() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.write_all(b"a,b\n1,x\n").unwrap();
    let mut file = encoder.finish().unwrap();
    // The window's descriptor, whose upper five bits count from 2^10.
    file[5] = (30 - 10) << 3;
    assert_eq!(read(file).rows, ["1|x"]);
}

#[test]
fn other_files_get_advice() {
    assert_refused(b"", &["empty"]);
    assert_refused(b"\n \n", &["empty"]);
    assert_refused(b"PK\x03\x04\x14\0", &["zip"]);
    assert_refused((0..=255).collect::<Vec<u8>>(), &["binary"]);
    assert_refused(b"PAR1\0\0\0", &["Parquet"]);
    for name in ["PAR1", "PRMS_ID"] {
        assert_eq!(read(format!("{name},b\n1,2\n")).rows, ["1|2"]);
    }
}

#[test]
fn parquet_and_arrow_keep_types_and_metadata() {
    let values: ArrayRef = Arc::new(Int16Array::from_iter_values(0..20_000));
    let batch = RecordBatch::try_from_iter([("a", values)]).unwrap();
    let metadata = [("owner".to_owned(), "me".to_owned())].into();
    let schema = Arc::new(batch.schema().as_ref().clone().with_metadata(metadata));
    let batch = batch.with_schema(schema.clone()).unwrap();
    macro_rules! written {
        ($writer:expr) => {{
            let mut writer = $writer.unwrap();
            writer.write(&batch).unwrap();
            writer.into_inner().unwrap()
        }};
    }
    let parquet = written!(ArrowWriter::try_new(Vec::new(), schema.clone(), None));
    let file = written!(FileWriter::try_new(Vec::new(), &schema));
    let stream = written!(StreamWriter::try_new(Vec::new(), &schema));
    for bytes in [&stream.repeat(2), &stream[..stream.len() - 6]] {
        assert_refused(bytes, &["Arrow"]);
    }
    for bytes in [gzip(&parquet), parquet, file, stream] {
        let batches = open(bytes, &[]).unwrap().collect::<Result<Vec<_>>>().unwrap();
        assert_eq!(
            batches,
            [batch.slice(0, 8192), batch.slice(8192, 8192), batch.slice(16384, 3616)]
        );
    }
}

#[test]
fn a_parquet_interval_keeps_its_months() {
    let months: ArrayRef = Arc::new(IntervalYearMonthArray::from(vec![14, 0]));
    let batch = RecordBatch::try_from_iter([("a", months)]).unwrap();
    let options = ArrowWriterOptions::new().with_skip_arrow_metadata(true);
    let mut writer =
        ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    assert_eq!(read(writer.into_inner().unwrap()).rows[0], "1 years 2 mons");
}

#[test]
fn batches_follow_bytes() {
    let table = open(format!("a,b\n{}", format!("1,{}\n", "x".repeat(1 << 20)).repeat(10)), &[]);
    assert_eq!(table.unwrap().map(|batch| batch.unwrap().num_rows()).collect::<Vec<_>>(), [8, 2]);
}

#[test]
fn a_spooled_archive_is_deleted_on_drop() {
    let scratch = Scratch::default();
    let copy = scratch.copy_of(&mut &b"PRM2\0\0"[..]).unwrap();
    let file = InputFile::of(&SourceFile::of_copy(copy, "-").unwrap(), &scratch).unwrap();
    let path = file.path().to_owned();
    assert_eq!(std::fs::read(&path).unwrap(), b"PRM2\0\0");
    drop(file);
    assert!(!path.exists());
}

#[test]
fn a_file_that_changes_between_the_passes_is_an_error() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(b"a,b\n1,2\n").unwrap();
    let mut last = (0, 0);
    let scratch = Scratch::default();
    let files = vec![SourceFile::open(file.path(), &scratch).unwrap()];
    let progress = |read, size| last = (read, size);
    let table = InputTable::open(files, &InputOptions::new(), None, &scratch, progress).unwrap();
    assert_eq!(last, (8, 8));
    file.write_all(b"3,4\n").unwrap();
    assert_eq!(table.collect::<Result<Vec<_>>>().unwrap_err().kind(), ErrorKind::Changed);
}
