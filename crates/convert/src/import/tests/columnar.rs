use arrow::array::{
    BinaryArray, FixedSizeBinaryArray, Int64Array, ListArray, StringArray, StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow::ipc::{Endianness, MetadataVersion};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;

use super::*;

fn numbers(count: i64) -> RecordBatch {
    RecordBatch::try_from_iter([(
        "n",
        Arc::new(Int64Array::from_iter_values(0..count)) as ArrayRef,
    )])
    .unwrap()
}

#[test]
fn every_count_in_a_parquet_footer_is_checked() {
    let file = export(ExportFormat::Parquet, &[numbers(77)]);
    let length = u32::from_le_bytes(file[file.len() - 8..][..4].try_into().unwrap());
    let footer = file.len() - 8 - length as usize;
    // In Thrift, a field of 64 bits that holds 77: the total, the column's values, the group's rows.
    let counts: Vec<_> = memchr::memmem::find_iter(&file[footer..], b"\x16\x9a\x01").collect();
    let with_count = |which: usize, count: &[u8]| {
        let mut changed = file.clone();
        changed[footer + counts[which] + 1..][..2].copy_from_slice(count);
        changed
    };
    let table = read(with_count(0, b"\x80\x00"));
    assert!(table.rows.len() == 77 && table.warns("77"));
    assert_refused(with_count(0, b"\x9c\x01"), &["78", "77"]);
    assert_refused(with_count(1, b"\x9c\x01"), &["78", "77"]);
    assert_refused(with_count(counts.len() - 1, b"\x80\x00"), &["0 rows", "77"]);
}

#[test]
fn an_old_arrow_stream_is_known_without_its_name() {
    let old = IpcWriteOptions::try_new(8, true, MetadataVersion::V4).unwrap();
    let mut writer =
        StreamWriter::try_new_with_options(Vec::new(), &numbers(2).schema(), old).unwrap();
    writer.write(&numbers(2)).unwrap();
    assert_eq!(read(writer.into_inner().unwrap()).rows, ["0", "1"]);
}

#[test]
fn another_byte_order_is_refused() {
    let mut builder = flatbuffers::FlatBufferBuilder::new();
    let arguments = arrow::ipc::SchemaArgs { endianness: Endianness::Big, ..Default::default() };
    let schema = arrow::ipc::Schema::create(&mut builder, &arguments);
    let arguments = arrow::ipc::MessageArgs {
        version: MetadataVersion::V5,
        header_type: arrow::ipc::MessageHeader::Schema,
        header: Some(schema.as_union_value()),
        ..Default::default()
    };
    let message = arrow::ipc::Message::create(&mut builder, &arguments);
    builder.finish_size_prefixed(message, None);
    assert_refused([&[255; 4], builder.finished_data()].concat(), &["byte order"]);
}

#[test]
fn annotations_and_footer_keys_come_back() {
    let columns = parse_message_type(
        "message arrow_schema {
            required fixed_len_byte_array(16) id (UUID);
            required group bodies (LIST) { repeated group list { required binary item (JSON); } }
            required group inner { required binary kind (ENUM); required binary document (BSON); }
            required binary shape (GEOMETRY);
        }",
    );
    let columns = SchemaDescriptor::new(Arc::new(columns.unwrap()));
    let bytes: ArrayRef = Arc::new(BinaryArray::from_vec(vec![b"x"]));
    let item = Arc::new(Field::new("item", DataType::Utf8, false));
    let bodies = ListArray::new(
        item,
        OffsetBuffer::from_lengths([1]),
        Arc::new(StringArray::from(vec!["[1]"])),
        None,
    );
    let inner = StructArray::try_from(vec![("kind", bytes.clone()), ("document", bytes.clone())]);
    let batch = RecordBatch::try_from_iter([
        ("id", Arc::new(FixedSizeBinaryArray::try_from(vec![&[7; 16]]).unwrap()) as ArrayRef),
        ("bodies", Arc::new(bodies)),
        ("inner", Arc::new(inner.unwrap())),
        ("shape", bytes),
    ]);
    let batch = batch.unwrap();
    let options = ArrowWriterOptions::new()
        .with_skip_arrow_metadata(true)
        .with_parquet_schema(columns.clone());
    let mut writer =
        ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    let origin = KeyValue::new("origin".to_owned(), "ledger 7".to_owned());
    writer.append_key_value_metadata(origin.clone());

    let exported = export(ExportFormat::Parquet, &[read(writer.into_inner().unwrap()).batch]);
    let footer =
        ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(exported)).unwrap();
    assert!(footer.file_metadata().key_value_metadata().unwrap().contains(&origin));
    for (found, wanted) in
        footer.file_metadata().schema_descr().columns().iter().zip(columns.columns())
    {
        assert_eq!(found.logical_type_ref(), wanted.logical_type_ref());
    }
}

#[test]
fn a_pandas_range_becomes_a_column_if_it_carries_labels() {
    let with_index = |format, name: &str, [start, stop, step]: [i64; 3]| {
        let pandas = format!(
            r#"{{"index_columns":[{{"kind":"range","name":{name},"start":{start},"stop":{stop},"step":{step}}}],"columns":[]}}"#
        );
        let schema = Schema::clone(&numbers(2).schema())
            .with_metadata([("pandas".to_owned(), pandas)].into());
        read(export(format, &[numbers(2).with_schema(Arc::new(schema)).unwrap()]))
    };
    for format in [ExportFormat::Parquet, ExportFormat::Arrow] {
        let table = with_index(format, "\"invoice\"", [100, 95, -3]);
        assert_eq!(table.rows, ["0|100", "1|97"]);
        assert!(
            table.batch.schema().metadata()["pandas"].contains(r#""index_columns":["invoice"]"#)
        );
        assert_eq!(with_index(format, "\"n\"", [0, 2, 1]).columns[1], "__index_level_0__:Int64");
        assert_eq!(with_index(format, "null", [0, 2, 1]).rows, ["0", "1"]);
        assert_eq!(with_index(format, "null", [5, 50, 1]).rows, ["0", "1"]);
    }
}
