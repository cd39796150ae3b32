use super::*;

fn column(values: &str, flags: &[(&str, &str)]) -> Table {
    read_with(format!("v\n{}\n", values.replace('|', "\n")), flags)
}

#[test]
fn values_get_the_narrowest_type_that_loses_nothing() {
    for (values, data_type, expected) in [
        ("True|FALSE|NA", "Boolean", "true|false|∅"),
        (" 1 |-9223372036854775808|\"\"", "Int64", "1|-9223372036854775808|∅"),
        ("1|18446744073709551615", "UInt64", "1|18446744073709551615"),
        ("-1|99999999999999999999", "Decimal128(38, 0)", "-1|99999999999999999999"),
        ("0.5|9007199254740993", "Decimal128(38, 1)", "0.5|9007199254740993.0"),
        ("0.30000000000000004|1e20|-0|NaN", "Float64", "0.30000000000000004|1e20|-0.0|NaN"),
        ("1.000000000000000056e-01|-inf", "Float64", "0.1|-inf"),
        ("1,234.5|−2|.5", "Float64", "1234.5|-2.0|0.5"),
        ("1 234,5|2", "Float64", "1234.5|2.0"),
        ("1/31/2021|2/1/2021", "Date32", "2021-01-31|2021-02-01"),
        ("31-Jan-2021|Feb 1, 2021", "Date32", "2021-01-31|2021-02-01"),
        ("1969-12-31 11:59:59.5 PM", "Timestamp(ms)", "1969-12-31T23:59:59.500"),
        ("2021-01-31T10:00-03:00", "Timestamp(s, \"-03:00\")", "2021-01-31T10:00:00-03:00"),
        ("10:00|23:59:59.000001", "Time64(µs)", "10:00:00|23:59:59.000001"),
    ] {
        let table = column(values, &[]);
        assert_eq!(table.columns, [format!("v:{data_type}")], "{values}");
        assert_eq!(table.rows.join("|"), expected);
    }
    let long = "1234567890".repeat(5);
    let table = column(&long, &[]);
    assert_eq!((table.columns, table.rows), (vec!["v:Decimal256(76, 0)".into()], vec![long]));
}

#[test]
fn doubtful_values_stay_text() {
    for values in [
        "1234|01310",
        "+5|6",
        "-0|1",
        "1E5|2E3",
        "1e999",
        "$5|5%",
        "NA|NA",
        "1.234|5.678",
        "192.168.100.200",
        "555 123 456",
        "01/02/2021",
        "31/01/21",
        "2021-02-30",
        "31/01/2021|01/31/2021",
        "2021-01-31T10:00:00Z|2021-01-31T10:00:00+01:00",
        "9999-01-01T00:00:00.000000001",
        "1:30|2:45",
    ] {
        let table = column(values, &[]);
        assert_eq!(table.columns, ["v:Utf8"], "{values}");
        assert_eq!(table.rows.join("|"), values);
    }
}

#[test]
fn flags_settle_what_is_ambiguous() {
    assert!(column("1.234", &[]).warns("--decimal"));
    assert_eq!(column("1.234", &[("decimal", ",")]).rows, ["1234"]);
    assert_eq!(column("1.234", &[("decimal", ".")]).columns, ["v:Float64"]);
    assert!(column("01/02/2021", &[]).warns("--date-order"));
    assert_eq!(column("01/02/2021", &[("date_order", "mdy")]).rows, ["2021-01-02"]);
    assert_eq!(column("01/02/21", &[("date_order", "dmy")]).rows, ["2021-02-01"]);
    assert_eq!(column("1|-999", &[("null_values", "-999")]).rows, ["1", "∅"]);
    assert_eq!(column("1|NA", &[("null_values", "")]).rows, ["1", "NA"]);
    assert_eq!(column("1.50", &[("text_columns", "v")]).rows, ["1.50"]);
    assert_eq!(column("1.50", &[("all_text", "true")]).rows, ["1.50"]);
    let error = open("value\n1\n", &[("text_columns", "valeu")]).unwrap_err();
    assert!(error.to_string().contains("did you mean \"value\""));
}

#[test]
fn the_last_row_can_change_a_type() {
    let table = read(format!("a,b\n{}2.5,0870\n", "1,1234\n".repeat(100_000)));
    assert_eq!(table.columns, ["a:Float64", "b:Utf8"]);
    assert_eq!(table.rows[100_000], "2.5|0870");
    assert!(table.warns("line 100002"));
}

#[test]
fn shortest_floats_come_back_bit_for_bit() {
    use rand::prelude::*;
    let mut random = StdRng::seed_from_u64(2);
    // Narrow floats often lie halfway between two shortest spellings.
    let mut float = |row: u32| match row % 2 {
        0 => f64::from_bits(random.random()),
        _ => f64::from(random.random::<f32>() * 1000.0),
    };
    let floats = arrow::array::Float64Array::from_iter_values((0..20_000).map(&mut float));
    let formatter = ArrayFormatter::try_new(&floats, &FormatOptions::new()).unwrap();
    let values: Vec<_> = (0..floats.len()).map(|row| formatter.value(row).to_string()).collect();
    let table = column(&values.join("|"), &[]);
    assert_eq!(table.columns, ["v:Float64"]);
    assert_eq!(table.rows, values);
    let values: Vec<_> = values.iter().filter(|value| !value.contains('e')).cloned().collect();
    assert_eq!(column(&values.join("|"), &[]).columns, ["v:Float64"]);
}

#[test]
fn text_that_was_meant_as_numbers_gets_a_warning() {
    for (values, words) in [
        ("#DIV/0!|1.5|2", "line 2 holds \"#DIV/0!\""),
        ("2021-01-31|soon|2021-02-01", "line 3"),
        ("1.5|(20.25)", "--types"),
        ("1.5|20.25-", "--types"),
        ("$5|-$1.5|R$ 2", "currency"),
        ("5 kg|7%", "unit"),
    ] {
        let table = column(values, &[]);
        assert_eq!(table.rows.join("|"), values);
        assert!(table.warns(words), "{values}: {:?}", table.summary);
    }
    for values in ["01310|69005|69006", "Ana|7|Bia", "R2|R3", "12 Main Street|1 High Street"] {
        assert!(column(values, &[]).summary.warnings.is_empty(), "{values}");
    }
}
