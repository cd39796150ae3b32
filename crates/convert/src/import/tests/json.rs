use super::*;

#[test]
fn lines_arrays_and_pretty_objects_agree() {
    let (one, two) = (r#"{"b":1,"o":{"x":[1.5]}}"#, r#"{"a":"2021-01-31","o":{"y":"\u00e9"}}"#);
    for text in [
        format!("{one}\n{two}"),
        format!("\u{FEFF}[\r\n{one},\r\n{two}]\r\n"),
        format!("{one}{two}").replace(',', ",\n  "),
    ] {
        let table = read(text);
        assert_eq!(table.columns[0], "b:Int64");
        assert_eq!(table.columns[2], "a:Date32");
        assert_eq!(table.rows, ["1|{x: [1.5], y: ∅}|∅", "∅|{x: ∅, y: é}|2021-01-31"]);
    }
}

#[test]
fn digits_and_kinds_survive() {
    let text = r#"{"n":123456789012345678901234,"m":1,"e":{},"s":"1","f":1E5}
        {"n":null,"m":"1"} {"m":[1, "a \" b"]}"#;
    let table = read(text);
    assert_eq!(
        table.columns,
        ["n:Decimal128(38, 0)", "m:Utf8", "e:Struct()", "s:Utf8", "f:Float64"]
    );
    assert_eq!(
        table.rows,
        ["123456789012345678901234|1|{}|1|100000.0", "∅|\"1\"|∅|∅|∅", r#"∅|[1,"a \" b"]|∅|∅|∅"#]
    );
    assert!(table.warns("different kinds"));
    assert_eq!(read_with(r#"{"a":1.50,"b":"x"}"#, &[("all_text", "true")]).rows, ["1.50|x"]);
}

#[test]
fn bad_json_names_its_line() {
    assert_refused("{\"a\":1}\n{\"a\":1,\"a\":2}\n", &["line 2", "twice"]);
    assert_refused("[{\"a\":1},\n{\"a\":\nNone}]", &["line 3", "None"]);
    assert_refused("[{\"a\":1},\n{\"a\":2}", &["line 2", "end of the file"]);
    assert_refused("{\"a\":1}\n{\"a\":", &["line 2", "ends inside"]);
    assert_refused("{\"a\":1}\n2\n", &["line 2", "an object"]);
    assert_refused("[{\"a\":1},\n]", &["line 2", "comma after the last"]);
    assert_refused("{\"a\":1}\n// note\n", &["line 2", "comments"]);
    assert_refused("[]", &["no columns"]);
}

#[test]
fn deep_nesting_becomes_text() {
    let table = read(format!("{{\"a\":{}1{}}}", "[".repeat(5000), "]".repeat(5000)));
    assert!(table.warns("too deeply"));
    assert_eq!(table.rows[0].len(), 10_001);
}

#[test]
fn an_array_on_one_line_streams() {
    let objects: Vec<_> = (0..60_000).map(|row| format!("{{\"a\":-{row}.5e0}}")).collect();
    let table = read(format!("[{}]", objects.join(",")));
    assert!((0..60_000).map(|row| format!("-{row}.5")).eq(table.rows));
}

#[test]
fn mixed_values_and_empty_objects_come_back_at_any_depth() {
    let text = concat!(
        r#"{"v":"7","e":{},"l":[[7,"7",{}]],"o":{"v":1.50,"e":[{},null]}}"#,
        "\n",
        r#"{"v":7,"e":null,"l":[],"o":{"v":{"x":[]},"e":[]}}"#,
        "\n",
    );
    let table = read(text);
    assert_eq!(table.as_json_lines(), text);
    assert_eq!(read(export(ExportFormat::Parquet, &[table.batch])).as_json_lines(), text);
}

#[test]
fn objects_whose_keys_are_data_become_maps() {
    let values: [fn(u32) -> String; 4] = [
        |row| row.to_string(),
        |row| format!(r#"{{"at":"2021-01-31","n":[{row}]}}"#),
        |row| ["null", "1", "\"1\"", "[1]"][row as usize % 4].to_owned(),
        |row| format!(r#"{{"{row}":true}}"#),
    ];
    for value in values {
        let row = |row| format!("{{\"id\":{row},\"by\":[{{\"{row}\":{}}},{{}}]}}\n", value(row));
        let text: String = (0..1100).map(row).collect();
        let table = read(&text);
        assert!(table.columns[1].starts_with("by:List(Map(") && table.columns[1].len() < 300);
        assert_eq!(table.as_json_lines(), text);
        assert_refused(text + r#"{"by":[{"a":null,"a":null}]}"#, &["line 1101", "twice"]);
    }
    let keys = |count| Vec::from_iter((0..count).map(|key| format!("\"k{key}\":1"))).join(",");
    assert!(read(format!("{{\"a\":{{{}}}}}", keys(70_000))).columns[0].starts_with("a:Map("));
    assert!(
        read(format!("{{\"a\":{{{}}}}}", keys(500)).repeat(20)).columns[0].starts_with("a:Struct(")
    );
}
