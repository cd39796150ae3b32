//! `freeze`, `add` and `diff`.

use super::*;

fn frozen(lab: &Lab, name: &str, text: &str, flags: &str, column: &str) -> Vec<String> {
    lab.write(name, text);
    lab.line(&format!("freeze {name} -o x.pf --force {flags}")).ok();
    lab.line(&format!("diff {name} x.pf")).ok();
    values(lab, &format!("SELECT {column} AS v FROM 'x.pf' ORDER BY file_row_index()"))
}

#[test]
fn folders_named_by_keys_become_columns() {
    let lab = Lab::new();
    write_at(&lab, "src/year=2020/part-0.csv", "id\n1\n");
    write_at(&lab, "src/year=2021/part-0.csv", "id\n1\n");
    write_at(&lab, "src/_SUCCESS", "");
    let each = "src/year=2020/part-0.csv src/year=2021/part-0.csv";
    for (number, inputs) in [each, "src/", "src/year=*/*.csv"].iter().enumerate() {
        lab.line(&format!("freeze {inputs} -o {number}.pf")).ok();
        lab.line(&format!("add {inputs} --to t{number}/")).ok();
        for table in [format!("{number}.pf"), format!("t{number}/")] {
            assert_eq!(values(&lab, &format!("SELECT sum(year) AS v FROM '{table}'")), ["4041"]);
            lab.line(&format!("diff src/ {table}")).ok();
        }
    }
    assert!(lab.line("add src/ --to t0/").ok().contains("holds as year=2021/part-0.csv"));
    lab.line("freeze src/ -o bare.pf --folder-keys false").ok();
    lab.line("diff src/ bare.pf --folder-keys true").fails(1, "year");
    write_at(&lab, "src/README.md", "# Notes\n");
    lab.line("freeze src/ -o notes.pf").fails(1, "README.md");
}

#[test]
fn a_number_that_is_spelt_with_two_fractions_is_a_code() {
    let lab = Lab::new();
    assert_eq!(frozen(&lab, "a.csv", "c\n1.1\n2.5\n1.10\n", "", "c"), ["1.1", "2.5", "1.10"]);
    assert_eq!(frozen(&lab, "a.csv", "c;d\n1,10;x\n1,1;y\n", "", "c"), ["\"1,10\"", "\"1,1\""]);
    assert_eq!(frozen(&lab, "a.csv", "c\n1.1\n2.50\n1\n", "", "c"), ["1.1", "2.5", "1.0"]);
    assert_eq!(frozen(&lab, "a.csv", "c\n1.1\n1.10\n", "--types c=double", "c"), ["1.1", "1.1"]);
}

#[test]
fn json_keeps_a_string_apart_from_a_number_across_files() {
    let lab = Lab::new();
    lab.write("number.json", r#"{"id":1}"#);
    lab.write("string.json", r#"{"id":"1"}"#);
    lab.line("add number.json --to t/").ok();
    lab.line("diff string.json t/").fails(1, "differ");
    lab.line("add string.json --to t/").ok();
    assert_eq!(values(&lab, "SELECT id AS v FROM 't/' ORDER BY 1"), [r#""""1""""#, "1"]);

    lab.line("add string.json --to u/").ok();
    lab.line("add number.json --to u/").fails(1, "column \"id\"");
}

#[test]
fn json_has_dates_only_in_iso_8601() {
    let lab = Lab::new();
    let row = r#"{"a":"2024.01.15","b":"03:16","c":"2024-01-15T10:00:00Z"}"#;
    assert_eq!(frozen(&lab, "a.json", row, "", "a || ' ' || b"), ["2024.01.15 03:16"]);
    assert!(lab.line("freeze a.json -o y.pf").ok().contains("column \"c\": strings in ISO 8601"));
    lab.write("b.json", r#"{"c":"2024.01.15 10:00Z"}"#);
    lab.line("freeze b.json --types-from y.pf").fails(1, "2024.01.15");
}

#[test]
fn json_may_be_as_python_writes_it() {
    let lab = Lab::new();
    let rows =
        "{\"x\": NaN, \"s\": \"NaN\"}\n{\"x\": -Infinity}\n{\"l\": [Infinity], \"x\": 1.5}\n";
    assert_eq!(frozen(&lab, "a.json", rows, "", "x"), ["NaN", "-inf", "1.5"]);
    lab.write("bad.json", "{\"x\": NaN, \"y\": Nope}");
    lab.line("freeze bad.json").fails(1, "Nope");
}

#[test]
fn rows_whose_keys_are_data_have_them_in_one_map() {
    let lab = Lab::new();
    let rows = |range: std::ops::Range<u32>| {
        String::from_iter(range.map(|n| format!("{{\"id\":{n},\"k{n}\":{n}}}\n")))
    };
    lab.write("a.json", rows(0..3000));
    lab.write("b.json", rows(3000..3002));
    lab.line("add a.json --to t/").ok();
    lab.line("diff a.json t/").ok();
    lab.line("add b.json --to t/").ok();
    let sum = "SELECT sum(map_values(other_keys)[1]) - sum(id) AS v FROM 't/' WHERE cardinality(other_keys) = 1 HAVING count(*) = 3002";
    assert_eq!(values(&lab, sum), ["0"]);
}

#[test]
fn a_last_row_of_totals_is_refused_until_a_flag_says_what_it_is() {
    let lab = Lab::new();
    for text in
        ["k,n\na,1\nb,2\nTotal,3\n", "k;n\na;1.000,50\nb;2,25\n\nTotal geral:;1.002,75\n;\n"]
    {
        lab.write("a.csv", text);
        lab.line("freeze a.csv -o y.pf").fails(1, "--totals drop");
        assert_eq!(frozen(&lab, "a.csv", text, "--totals drop", "k"), ["a", "b"]);
        assert_eq!(frozen(&lab, "a.csv", text, "--totals keep", "k").len(), 3);
    }
    assert_eq!(frozen(&lab, "a.csv", "k,n\nShell,1\nBP,2\nTotal,4\n", "", "k").len(), 3);
    assert_eq!(
        frozen(&lab, "a.csv", "k,n\n1,1\n2,2\nTOTAL,3\n", "--totals drop", "k + 1"),
        ["2", "3"]
    );
}

#[test]
fn too_many_columns_are_not_taken_for_one() {
    let lab = Lab::new();
    let row = |prefix: &str| Vec::from_iter((0..65_536).map(|n| format!("{prefix}{n}"))).join(",");
    lab.write("wide.csv", format!("{}\n{}\n", row("c"), row("")));
    lab.line("freeze wide.csv").fails(1, "more than 65535");
}

#[test]
fn a_column_that_drifts_is_named_and_can_be_renamed() {
    let lab = Lab::new();
    lab.write("1.csv", "id,name\n1,007\n");
    lab.write("2.csv", "id,full_name\n2,8\n");
    lab.write("3.json", r#"{"ID":3,"Name":"c"}"#);
    for folder in ["t/", "u/"] {
        lab.line(&format!("add 1.csv --to {folder}")).ok();
    }
    let drift = lab.line("add 2.csv --to u/").err;
    assert!(
        drift.contains("\"full_name\"") && drift.contains("--rename full_name=name"),
        "{drift}"
    );

    lab.line("add 2.csv --to u/ --rename full_name=name --replace").ok();
    assert_eq!(values(&lab, "SELECT count(name) AS v FROM 'u/'"), ["2"]);

    lab.line("add 2.csv --to t/ --rename nome=apelido").fails(1, "nome");
    assert_eq!(lab.line("add 2.csv --to t/ --rename full_name=name").err, "");
    assert_eq!(lab.line("add 3.json --to t/").err, "");
    assert_eq!(values(&lab, "SELECT name AS v FROM 't/' ORDER BY id"), ["007", "8", "c"]);
    assert_eq!(
        frozen(&lab, "2.csv", "id,full_name\n2,b\n", "--rename full_name=name", "name"),
        ["b"]
    );
}

#[test]
fn a_declared_type_reads_the_spellings_of_ledgers() {
    let lab = Lab::new();
    let types = "--types a=decimal(9,2)";
    assert_eq!(
        frozen(&lab, "a.csv", "a;b\n+50,00;x\n-R$ 1.000,50;y\n", types, "a"),
        ["50.00", "-1000.50"]
    );
    assert_eq!(
        frozen(&lab, "a.csv", "a,b\n\"$1,234.50\",x\n($5.00),y\n", types, "a"),
        ["1234.50", "-5.00"]
    );
    assert_eq!(frozen(&lab, "a.csv", "a,b\n20240131,x\n", "--types a=date", "a"), ["2024-01-31"]);
    lab.write("a.csv", "a,b\n$1.00,x\n€2.00,y\n");
    lab.line(&format!("freeze a.csv -o y.pf {types}")).fails(1, "€2.00");
}

#[test]
fn months_have_names_in_five_languages() {
    let lab = Lab::new();
    let dates = [
        "15-fev-2021",
        "15 de febrero de 2021",
        "15 févr. 2021",
        "15. Februar 2021",
        "15/FEV/2021",
    ];
    let text = format!("day;n\n{};1\n", dates.join(";1\n"));
    assert_eq!(frozen(&lab, "a.csv", &text, "", "day"), ["2021-02-15"; 5]);
}

#[test]
fn an_exported_duration_is_the_same_as_its_archive() {
    let lab = Lab::new();
    let rows = "SELECT arrow_cast(column1, 'Duration(Millisecond)') AS d, 1 AS n FROM (VALUES (90500), (-1), (0), (NULL))";
    sql(&lab, &format!("COPY ({rows}) TO 'd.pf'")).ok();
    for export in ["d.csv", "d.jsonl"] {
        lab.line(&format!("unfreeze d.pf -o {export}")).ok();
        lab.line(&format!("diff {export} d.pf")).ok();
    }
}
