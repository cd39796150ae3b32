//! Several files as one table.

use arrow::array::{Int32Array, StringArray};

use super::*;

fn together(files: &[impl AsRef<[u8]>]) -> Table {
    collect(open_all(files, &InputOptions::new(), None))
}

#[test]
fn columns_match_by_name_and_get_one_type() {
    for (first, second, data_type, values) in [
        ("NA", "1.5", "Float64", ["∅", "1.5"]),
        ("1.50", "01310", "Utf8", ["1.50", "01310"]),
        ("0.25", "12345678901234567.89", "Decimal128(38, 2)", ["0.25", "12345678901234567.89"]),
        ("1.234", "1,5", "Float64", ["1234.0", "1.5"]),
        ("1.5", "1,5", "Float64", ["1.5", "1.5"]),
        ("01/02/2021", "13/02/2021", "Date32", ["2021-02-01", "2021-02-13"]),
        ("01/02/2021", "2021-02-13", "Utf8", ["01/02/2021", "2021-02-13"]),
        (
            "2021-01-31",
            "2021-01-31 10:00",
            "Timestamp(s)",
            ["2021-01-31T00:00:00", "2021-01-31T10:00:00"],
        ),
        (
            "2021-01-10T10:00+01:00",
            "2021-07-10T10:00+02:00",
            "Timestamp(s, \"UTC\")",
            ["2021-01-10T09:00:00Z", "2021-07-10T08:00:00Z"],
        ),
    ] {
        let table = together(&[
            format!("a;v\nx;{first}\n"),
            format!("v;b\n{second};y\n"),
            "v;a\n".to_owned(),
        ]);
        assert_eq!(table.columns, ["a:Utf8", &format!("v:{data_type}"), "b:Utf8"]);
        assert_eq!(table.rows, [format!("x|{}|∅", values[0]), format!("∅|{}|y", values[1])]);
    }
}

#[test]
fn formats_mix_where_their_types_widen() {
    let parquet = parquet_of([
        ("n", Arc::new(Int32Array::from(vec![1])) as ArrayRef),
        ("code", Arc::new(StringArray::from(vec!["007"]))),
    ]);
    let files: [&[u8]; 4] = [
        &parquet,
        br#"{"n":2,"tags":[],"o":{}}"#,
        b"n;code\n2,5;8\n",
        br#"{"tags":[5],"o":{"a":1}}"#,
    ];
    let table = together(&files);
    assert_eq!(table.rows, ["1.0|007|∅|∅", "2.0|∅|[]|{a: ∅}", "2.5|8|∅|∅", "∅|∅|[5]|{a: 1}"]);
    assert_eq!(table.summary.format, "parquet, jsonl, csv");
    let conflict = open_all(&[r#"{"n":[1]}"#, "n\n1\n"], &InputOptions::new(), None);
    assert_error(conflict, &["input2: column \"n\"", "in input;"]);
    assert_error(
        open_all(&["a,b\n1,2\n", "a,b\n1,2\n3\n"], &InputOptions::new(), None),
        &["input2: line 3"],
    );
}

#[test]
fn a_column_names_each_source() {
    let named = options(&[("source_column", "file")]);
    assert_eq!(
        collect(open_all(&["a\n1\n", "a\n2\n"], &named, None)).rows,
        ["1|input", "2|input2"]
    );
    assert_error(open_all(&["a\n1\n", "file\n2\n"], &named, None), &["--source-column", "already"]);
}

#[test]
fn a_source_is_described_before_its_rows_are_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("abc.csv");
    std::fs::write(&path, "abc").unwrap();
    let scratch = Scratch::default();
    let file = SourceFile::open(&path, &scratch).unwrap();
    let table =
        InputTable::open(vec![file.clone()], &InputOptions::new(), None, &scratch, |_, _| {})
            .unwrap();
    let [facts] = table.sources() else { panic!("not one source") };
    assert_eq!((facts.name.as_str(), facts.bytes, facts.rows), ("abc.csv", 3, 0));
    // The example of FIPS 180.
    assert_eq!(facts.sha256[..4], [0xba, 0x78, 0x16, 0xbf]);
    assert!(!facts.settings.contains_key("decimal") && !facts.settings.contains_key("date_order"));
    assert_eq!(file.fingerprint().unwrap(), (3, facts.sha256));
    let download = SourceFile::of_private(io::Cursor::new([]), "https://host/a/b.csv?key=c/d");
    assert_eq!(download.unwrap().file_name(), "b.csv");
}

#[test]
fn the_settings_read_a_file_in_the_same_way_again() {
    let files: [&[u8]; 5] = [
        b"Title\n\nn;day;phone;\"a,\"\"b\";city\n1,5;31/01/2021;555 123 456;01/02/21;S\xE3o\n",
        b"sep=|\na| b\n1| x\n",
        b"id\tname\n1\t\"Zico\" Souza\n",
        b"id,note\n1,\"a \\\"b\\\" c\"\n",
        br#"[{"a":"31/01/2021","b":"01/02/2021"}]"#,
    ];
    for file in files {
        let table = read(file);
        let settings = table.sources[0].settings.iter();
        let flags: Vec<_> = settings.map(|(name, value)| (name.as_str(), value.as_str())).collect();
        assert_eq!(read_with(file, &flags).batch, table.batch, "{flags:?}");
    }
    let settings = &read(files[0]).sources[0].settings;
    assert_eq!((&*settings["decimal"], &*settings["date_order"]), (",", "dmy"));
}
