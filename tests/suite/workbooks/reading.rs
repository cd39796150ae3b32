use super::{edited, workbook};
use crate::support::{Lab, Run, fixture};

const CLEAN: [&str; 4] = [
    "id|cep|dia|total",
    "1|'007|@2021-01-31|1.234",
    "2|'120|@2021-02-01|20",
    "3|'5|@2021-03-02|3.5",
];
const TABLE: [&str; 4] = [
    "id:Int64 cep:Utf8 dia:Date32 total:Float64",
    "1 007 2021-01-31 1.234",
    "2 120 2021-02-01 20.0",
    "3 5 2021-03-02 3.5",
];

fn freeze(lab: &Lab, rows: &[&str], flags: &str) -> Run {
    lab.write("a.xlsx", workbook(&[("Vendas", rows), ("Vazia", &[])]));
    lab.line(&format!("freeze a.xlsx --force {flags}"))
}

#[tokio::test]
async fn a_sheet_as_people_keep_it_gives_the_clean_table() {
    let [header, one, two, three] = CLEAN;
    let shifted = CLEAN.map(|row| format!("||{}", row.replacen('|', "||", 1)));
    let variants: [&[&str]; 11] = [
        &CLEAN,
        &["Relatório de vendas", "Emitido em:|@2021-04-01", "", header, one, two, three],
        &["<1,4>Relatório", header, one, two, three],
        &["", "", header, "", one, "", "", two, three, "' "],
        &["Título", "", &shifted[0], &shifted[1], &shifted[2], &shifted[3]],
        &["<1,2>Cliente||<1,2>Venda", header, one, two, three],
        &["Título", "<2,1>id|<2,1>cep|<1,2>Venda", "||dia|total", one, two, three],
        &[header, one, header, two, three],
        &[header, one, two, three, "", "Fonte: ERP"],
        &[header, "=1|'007|@2021-01-31|=1.234", two, three],
        &[header, one, "'2|'120|'2021-02-01|'20,00", "3|'5|@2021-03-02|' 3,5"],
    ];
    let lab = Lab::new();
    for rows in variants {
        assert!(freeze(&lab, rows, "").ok().contains("and not the workbook's bytes"));
        assert_eq!(lab.described("a.permafrost").await, TABLE, "{rows:?}");
        lab.line("diff a.xlsx a.permafrost").ok();
    }
}

#[tokio::test]
async fn files_of_other_programs_give_one_table() {
    let lab = Lab::new();
    let expected = [
        "id:Int64 cep:Utf8 dia:Date32 quando:Timestamp(s) hora:Time32(s) total:Float64 pago:Boolean dobro:Int64",
        "1 007 2021-01-31 2021-01-31T08:30:00 08:30:00 1.234 true 2",
        "2 1E5 1999-12-31 2021-02-01T00:00:00 23:59:59 NULL false 4",
    ];
    for name in ["sales.xlsx", "sales-1904.xlsx", "sales.xls", "sales.ods"] {
        lab.run(&[
            "freeze",
            &fixture(&format!("workbooks/{name}")),
            "-o",
            "a.permafrost",
            "--force",
        ])
        .ok();
        assert_eq!(lab.described("a.permafrost").await, expected, "{name}");
    }
}

#[tokio::test]
async fn what_is_in_doubt_names_its_cell() {
    let lab = Lab::new();
    let warnings = [
        (["a|b", "1|'12", "2|'13"], r#"as "12" in sheet "Vendas", cell B2"#, ["1 12", "2 13"]),
        (
            ["a|b", "1|=#DIV/0!", "2|5"],
            r#"sheet "Vendas", cell B2 holds the error"#,
            ["1 #DIV/0!", "2 5"],
        ),
        (["a|b", "1|'007", "2|5"], r#"sheet "Vendas", cell B2 holds "007""#, ["1 007", "2 5"]),
        (
            ["a|b", "1|<2,1>Sul", "2"],
            r#"sheet "Vendas", cell B2: a cell that is merged"#,
            ["1 Sul", "2 Sul"],
        ),
    ];
    for (rows, warning, expected) in warnings {
        let run = freeze(&lab, &rows, "");
        assert!(run.err.contains(warning), "{run:?}");
        assert_eq!(lab.rows("SELECT * FROM '@/a.permafrost'").await, expected);
    }
    freeze(&lab, &["a|b", "1|=#DIV/0!", "2|=#N/A", "3|5"], "--null-values #DIV/0!").ok();
    assert_eq!(lab.described("a.permafrost").await, ["a:Int64 b:Int64", "1 NULL", "2 NULL", "3 5"]);
    freeze(&lab, &["a|b", "1|2.5", "2|x"], "--types b=double")
        .fails(1, r#"sheet "Vendas", cell B3"#);

    let totals = ["a|b", "x|1.5", "y|2", "Total|=3.5"];
    freeze(&lab, &totals, "").fails(1, "cell A4: the last row is labelled");
    freeze(&lab, &totals, "--totals drop").ok();
    assert_eq!(lab.rows("SELECT sum(b) FROM '@/a.permafrost'").await, ["3.5"]);

    lab.write("b.xlsx", edited(&workbook(&[("S", &["a|b", "1|=77"])]), "<v>77</v>", "<v/>"));
    lab.line("freeze b.xlsx").fails(1, r#"sheet "S", cell B2: its formula has no saved value"#);
}

#[tokio::test]
async fn names_that_repeat_take_those_of_their_groups() {
    let lab = Lab::new();
    freeze(&lab, &["<2,1>loja|<1,2>2020||<1,2>2021", "|qtd|total|qtd|total", "a|1|2|3|4"], "").ok();
    assert_eq!(
        lab.rows(r#"SELECT loja, "2020 total", "2021 qtd" FROM '@/a.permafrost'"#).await,
        ["a 2 3"]
    );
}

#[tokio::test]
async fn no_sheet_is_left_out_in_silence() {
    let lab = Lab::new();
    lab.write(
        "a.xlsx",
        workbook(&[("Jan", &["id|v", "1|2"]), ("Fev", &["Título", "V|id|x", "2.5|2|y"])]),
    );
    lab.line("freeze a.xlsx").fails(1, r#"the sheets "Jan", "Fev"; name one with --sheet"#);
    lab.line("freeze a.xlsx --sheet Mar").fails(1, r#"no sheet "Mar", but "Jan", "Fev""#);
    lab.line("freeze a.xlsx --sheet * --source-column from").ok();
    assert_eq!(
        lab.rows("SELECT * FROM '@/a.permafrost'").await,
        ["1 2.0 NULL a.xlsx[Jan]", "2 2.5 y a.xlsx[Fev]"]
    );
    lab.line("check a.xlsx --in a.permafrost").ok();
    assert_eq!(lab.rows("SELECT id FROM read_source('@/a.xlsx', 'sheet=fev')").await, ["2"]);

    lab.line("add a.xlsx --sheet jan --to t/").ok();
    lab.line("check a.xlsx --in t/").fails(1, r#"lacks its sheet "Fev""#);
    lab.line("add a.xlsx --sheet * --to t/").fails(1, "each with --sheet NAME");
    assert!(lab.line("diff a.xlsx t/").err.contains(r#"only the sheet "Jan""#));
    for (sheet, rows) in [("Fev", 1), ("Jan", 0)] {
        assert_eq!(
            lab.line(&format!("add a.xlsx --sheet {sheet} --to t/ --json")).json()["rows"],
            rows
        );
    }
    lab.line("check a.xlsx --in t/").ok();
    lab.line("diff a.xlsx t/").ok();

    lab.line("add a.xlsx --sheet * --to whole/").ok();
    assert_eq!(lab.line("add a.xlsx --sheet Jan --to whole/ --json").json()["rows"], 0);
    lab.write("a.xlsx", workbook(&[("Jan", &["id|v", "1|3"]), ("Fev", &["id|v", "2|3"])]));
    lab.line("add a.xlsx --sheet Jan --to whole/ --replace").fails(1, "--sheet '*'");
    lab.line("add a.xlsx --sheet * --to t/ --replace").fails(1, "--sheet NAME");
}

#[tokio::test]
async fn titles_and_notes_are_kept_or_the_workbook_cannot_go() {
    let lab = Lab::new();
    let book = |title| workbook(&[("S", &[title, "", "id|v|w", "1|2|3", "2|3|4", "", "Disputed"])]);
    lab.write("a.xlsx", book("Account 4711"));
    lab.line("add a.xlsx --to t/").ok();
    lab.line("check a.xlsx --in t/").ok();
    let kept = lab.rows("SELECT settings FROM permafrost_sources('@/t/')").await.concat();
    assert!(kept.contains("A1: Account 4711") && kept.contains("A7: Disputed"), "{kept}");

    lab.write("a.xlsx", book("Account 4712"));
    lab.line("check a.xlsx --in t/").fails(1, "titles and notes may differ");
    lab.line("check a.xlsx --in t/ --values").ok();
    lab.write("b.xlsx", book(&"long ".repeat(4000)));
    lab.line("add b.xlsx --to t/").ok();
    lab.line("check b.xlsx --in t/").fails(1, "more cells outside its table");
}

#[test]
fn a_bad_workbook_is_refused_and_nothing_is_written() {
    let lab = Lab::new();
    let book = workbook(&[("S", &CLEAN)]);
    lab.write("cut.xlsx", &book[..book.len() - 40]);
    lab.line("freeze cut.xlsx").fails(1, "damaged or cut short");
    lab.run(&["freeze", &fixture("workbooks/protected.xlsx"), "-o", "p.permafrost"])
        .fails(1, "password");
    let cell = r#"<table:table-cell table:number-columns-repeated="9999" office:value="1"/>"#;
    let content = format!(
        r#"<table:table><table:table-row table:number-rows-repeated="999999">{cell}</table:table-row></table:table>"#
    );
    lab.write("huge.ods", super::zip_of(&[("mimetype", b""), ("content.xml", content.as_bytes())]));
    lab.line("freeze huge.ods").fails(1, "the limit of");
    assert_eq!(lab.files(), ["cut.xlsx", "huge.ods"]);
}

#[tokio::test]
async fn no_flipped_byte_changes_a_value() {
    let (lab, book) = (Lab::new(), workbook(&[("S", &CLEAN)]));
    for place in (0..book.len()).step_by(11) {
        let mut damaged = book.clone();
        damaged[place] ^= 4;
        lab.write("a.xlsx", damaged);
        if let Ok(batches) = lab.try_batches("SELECT * FROM read_source('@/a.xlsx')").await {
            assert_eq!(crate::support::lines(&batches), TABLE[1..], "byte {place}");
        }
    }
}
