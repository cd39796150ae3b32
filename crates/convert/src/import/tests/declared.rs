//! Types that the user declares, or that existing archives have.

use arrow::array::{Float64Array, Int64Array, StringArray};

use super::*;

fn csv(values: &str) -> [String; 1] {
    let rows: String = values.split('|').map(|value| format!("x;{value}\n")).collect();
    [format!("a;v\n{rows}")]
}

fn declared(files: &[impl AsRef<[u8]>], data_type: &str) -> Result<InputTable> {
    open_all(files, &InputOptions::new().with_types([("v", data_type.parse().unwrap())]), None)
}

fn following(
    files: &[impl AsRef<[u8]>],
    data_type: &str,
    settings: &[(&str, &str)],
) -> Result<InputTable> {
    let fields = [("v", data_type.parse().unwrap()), ("gone", DataType::Int64)];
    let precedent = Precedent {
        source_column: None,
        schema: Arc::new(Schema::new(
            fields.map(|(name, data_type)| Field::new(name, data_type, true)).to_vec(),
        )),
        settings: settings
            .iter()
            .map(|&(name, value)| (name.to_owned(), value.to_owned()))
            .collect(),
    };
    open_all(files, &InputOptions::new(), Some(&precedent))
}

#[track_caller]
fn assert_column(table: Result<InputTable>, data_type: &str, values: &str) {
    let table = collect(table);
    assert_eq!(table.columns.last().unwrap(), &format!("v:{data_type}"));
    assert_eq!(table.rows.join("|").replace("x|", ""), values);
}

#[test]
fn values_take_a_type_that_holds_them() {
    for (values, data_type, expected) in [
        ("1.234,5|-0,00|7|1,2500|1e3|NA", "Decimal128(6, 2)", "1234.50|0.00|7.00|1.25|1000.00|∅"),
        ("(1,234.50)|7-", "Decimal128(6, 2)", "-1234.50|-7.00"),
        ("0.05|-.99", "Decimal32(2, 2)", "0.05|-0.99"),
        ("-128|127.0", "Int8", "-128|127"),
        ("1 000|2", "UInt16", "1000|2"),
        ("0.1|16777216|NaN", "Float32", "0.1|16777216.0|NaN"),
        ("00123|123|NA", "Utf8View", "00123|123|NA"),
        ("31/01/2021|2021-02-01 00:00", "Date32", "2021-01-31|2021-02-01"),
        ("2021-01-31", "Timestamp(ns)", "2021-01-31T00:00:00"),
        (
            "2021-01-10T10:00+01:00|2021-07-10T10:00+02:00",
            "Timestamp(s, \"UTC\")",
            "2021-01-10T09:00:00Z|2021-07-10T08:00:00Z",
        ),
        ("|NA", "Boolean", "∅|∅"),
        ("", "List(Int64)", "∅"),
    ] {
        assert_column(declared(&csv(values), data_type), data_type, expected);
        assert_column(following(&csv(values), data_type, &[]), data_type, expected);
    }
}

#[test]
fn a_declared_type_rounds_nothing() {
    for (values, data_type) in [
        ("2.50|1.005", "Decimal128(12, 2)"),
        ("999.9|1000", "Decimal128(4, 1)"),
        ("1|1e-999999999999", "Decimal128(38, 9)"),
        ("1|NaN", "Decimal128(38, 9)"),
        ("1|1.5", "Int64"),
        ("1|128", "Int8"),
        ("1|-1", "UInt64"),
        ("1|01310", "Int64"),
        ("1|9007199254740993", "Float64"),
        ("1|16777217", "Float32"),
        ("2021-01-31|2021-01-31 10:00", "Date32"),
        ("2021-01-31|2021-02-30", "Date32"),
        ("2021-01-31|2021-01-31 10:00:00.5", "Timestamp(s)"),
        ("2021-01-31|9999-01-31", "Timestamp(ns)"),
        ("2021-01-31|2021-01-31T10:00Z", "Timestamp(s)"),
        ("2021-01-31T10:00Z|2021-01-31T10:00", "Timestamp(s, \"UTC\")"),
        ("true|yes", "Boolean"),
        ("|x", "Binary"),
    ] {
        let value = values.split('|').next_back().unwrap();
        assert_error(declared(&csv(values), data_type), &["input: line 3: column \"v\"", value]);
    }
    assert_error(declared(&csv("1|1.234"), "Int64"), &["line 3", "--decimal"]);
    assert_error(declared(&csv("01/01/2021|01/02/2021"), "Date32"), &["line 3", "--date-order"]);
    assert_error(declared(&["vv\n1\n"], "Int64"), &["--types", "did you mean \"vv\""]);
}

#[test]
fn a_precedent_widens_as_little_as_it_can() {
    for (values, before, after, expected) in [
        ("70000", "Int16", "Int32", "70000"),
        ("1.5", "Int64", "Float64", "1.5"),
        ("0.005", "Decimal128(12, 2)", "Decimal128(13, 3)", "0.005"),
        ("12345678901234567.89", "Float64", "Decimal128(38, 2)", "12345678901234567.89"),
        ("2021-01-31 10:00", "Date32", "Timestamp(s)", "2021-01-31T10:00:00"),
        ("01310|69005", "Int64", "Utf8", "01310|69005"),
        ("1.5", "Null", "Float64", "1.5"),
    ] {
        assert_column(following(&csv(values), before, &[]), after, expected);
    }
    assert_error(
        following(&csv("1|many"), "Int64", &[]),
        &["input: line 3: column \"v\"", "--types"],
    );
    assert_error(following(&csv("01|many"), "Int64", &[]), &["input: line 2"]);
    assert_error(following(&csv("9999-12-31"), "Timestamp(ns)", &[]), &["line 2"]);
}

#[test]
fn recorded_settings_settle_only_what_a_file_leaves_open() {
    let settings = [("date_order", "dmy"), ("decimal", ","), ("delimiter", "|")];
    assert_column(following(&csv("01/02/2021"), "Date32", &settings), "Date32", "2021-02-01");
    assert_column(following(&csv("01/02/21"), "Date32", &settings), "Date32", "2021-02-01");
    assert_column(following(&csv("01/13/2021"), "Date32", &settings), "Date32", "2021-01-13");
    assert_column(following(&csv("1.234"), "Float64", &settings), "Float64", "1234.0");
    assert_column(following(&csv("1.5"), "Float64", &settings), "Float64", "1.5");
}

#[test]
fn json_takes_types_at_any_depth() {
    let money = "Decimal128(5, 2)";
    assert_column(declared(&[r#"{"v":1.5} {"v":"2"}"#], money), money, "1.50|2.00");
    assert_column(declared(&[r#"{"v":1.50}"#], "Utf8"), "Utf8", "1.50");
    assert_error(declared(&["{\"v\":1}\n{\"v\":[1]}"], money), &["line 2: column \"v\""]);
    let nested = r#"Struct("a": LargeList(Int16), "b": Utf8)"#;
    assert_column(following(&[r#"{"v":{"a":[1]}}"#], nested, &[]), nested, "{a: [1], b: ∅}");
    let wider = r#"Struct("a": List(Float64), "c": Boolean)"#;
    assert_column(
        following(&[r#"{"v":{"a":[1.5],"c":true}}"#], nested, &[]),
        wider,
        "{a: [1.5], c: true}",
    );
    assert_error(following(&[r#"{"v":{"b":1}}"#], nested, &[]), &["line 1: column \"v\""]);
    assert_error(declared(&[r#"{"v":{"c":1}}"#], nested), &["line 1: column \"v\""]);
}

#[test]
fn typed_files_are_cast_without_loss() {
    let floats = [parquet_of([("v", Arc::new(Float64Array::from(vec![0.1, 2.0, 1.005])) as _)])];
    assert_column(declared(&floats, "Decimal128(4, 3)"), "Decimal128(4, 3)", "0.100|2.000|1.005");
    assert_error(declared(&floats, "Decimal128(4, 2)"), &["input: row 3: column \"v\"", "1.005"]);
    assert_error(declared(&floats, "Int64"), &["row 1"]);
    assert_column(following(&floats, "Int64", &[]), "Float64", "0.1|2.0|1.005");
    let integers = [parquet_of([("v", Arc::new(Int64Array::from(vec![1, (1 << 53) + 1])) as _)])];
    assert_error(declared(&integers, "Int32"), &["row 2"]);
    assert_error(declared(&integers, "Float64"), &["row 2"]);
    assert_error(following(&integers, "Date32", &[]), &["row 1"]);
    let texts = [parquet_of([("v", Arc::new(StringArray::from(vec!["2021-01-31"])) as _)])];
    assert_column(declared(&texts, "Date32"), "Date32", "2021-01-31");
}
