use std::io::Cursor;

use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{Int8Type, Int32Type, UnionFields};
use arrow::ipc::reader::FileReader;

use super::*;

#[test]
fn no_byte_of_an_excluded_row_is_exported() {
    let words = ["SECRET, and too long to be inlined", "kept, and too long to be inlined"];
    let views: ArrayRef = Arc::new(StringViewArray::from(words.to_vec()));
    let entries: ArrayRef =
        Arc::new(DictionaryArray::new(Int8Array::from(vec![0, 1]), views.clone()));
    let mut columns: Vec<ArrayRef> = vec![Arc::new(RunArray::<Int32Type>::from_iter(words))];
    for values in [views, entries] {
        let item = Arc::new(Field::new("item", values.data_type().clone(), true));
        let members = UnionFields::try_new([0], [item.clone()]).unwrap();
        let (starts, sizes) = (vec![0, 1].into(), vec![1, 1].into());
        let offsets = Some(vec![0, 1].into());
        columns.extend([
            Arc::new(ListViewArray::new(item.clone(), starts, sizes, values.clone(), None))
                as ArrayRef,
            Arc::new(StructArray::from(vec![(item, values.clone())])),
            Arc::new(
                UnionArray::try_new(members, vec![0; 2].into(), offsets, vec![values.clone()])
                    .unwrap(),
            ),
            values,
        ]);
    }
    for column in columns {
        let batch = one_column(column);
        let filtered = filter_record_batch(&batch, &BooleanArray::from(vec![false, true])).unwrap();
        let file = export(ExportFormat::Arrow, &[filtered, batch.slice(1, 1)]);
        let holds = |word: &str| memchr::memmem::find(&file, word.as_bytes()).is_some();
        assert!(holds("kept") && !holds("SECRET"), "{}", batch.schema());
    }
}

#[test]
fn the_entries_that_are_left_keep_their_order() {
    let levels = Arc::new(StringArray::from(vec!["low", "middle", "high"]));
    let batch = one_column(DictionaryArray::new(Int8Array::from(vec![2, 0]), levels));
    let file = export(ExportFormat::Arrow, &[batch.slice(0, 1), batch.slice(1, 1)]);
    let batches = FileReader::try_new(Cursor::new(file), None).unwrap();
    for (read, word) in batches.zip(["high", "low"]) {
        let column = read.unwrap().column(0).clone();
        let entries = column.as_dictionary::<Int8Type>().values().as_string::<i32>();
        assert_eq!(entries, &StringArray::from(vec!["low", "high"]));
        assert_eq!(cast(&column, &DataType::Utf8).unwrap().as_string::<i32>().value(0), word);
    }
}

#[test]
fn footer_keys_follow_the_columns() {
    let geo = r#"{"primary_column":"gone","columns":{"gone":{},"a":{}}}"#;
    let metadata =
        [("geo", geo), ("avro.schema", r#"{"fields":[{"name":"gone"}]}"#), ("owner", "me")];
    let metadata = metadata.map(|(key, value)| (key.to_owned(), value.to_owned()));
    let schema =
        Schema::new_with_metadata(vec![Field::new("a", DataType::Binary, true)], metadata.into());
    let keys = Vec::from_iter(crate::footer::footer_keys(&schema).into_values());
    assert_eq!(keys, [r#"{"primary_column":"a","columns":{"a":{}}}"#, "me"]);
}
