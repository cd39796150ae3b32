use super::*;

#[test]
fn an_excel_export_from_brazil_equals_the_clean_file() {
    let clean =
        read("cidade,preço,qtd,dia\nSão Paulo,1234.5,1200,2021-01-31\nRio,0.5,3,2021-02-01\n");
    let export = "Relatório;;;\r\n;;;\r\n\r\ncidade;preço;qtd;dia\r\n\
        São Paulo;1.234,50;1.200;31/01/2021\r\nRio;0,50;3;01/02/2021\r\n;;;\r\n\r\n\x1A";
    let export = read(encoding_rs::WINDOWS_1252.encode(export).0);
    assert_eq!(clean.rows, ["São Paulo|1234.5|1200|2021-01-31", "Rio|0.5|3|2021-02-01"]);
    assert_eq!((&export.columns, &export.rows), (&clean.columns, &clean.rows));
    assert_eq!(
        export.summary.dropped_rows,
        DroppedRows { title: 1, blank: 2, bare_separators: 2, repeated_header: 0 }
    );
    let guesses = export.summary.guesses.join("\n");
    for flag in ["--delimiter", "--encoding", "--skip-rows", "--decimal", "--date-order"] {
        assert!(guesses.contains(flag), "{guesses}");
    }
}

#[test]
fn spellings_of_one_table_agree() {
    for text in [
        "a,b\n1,x\n2,y",
        "a\tb\r1\tx\r2\ty\r",
        "\u{FEFF}sep=|\r\na|b\r\n1|x\r\n\r\n2|y\r\n",
        "a, b\n1, x\n2, \"y\"\n",
        "a;b;\n1;x;\n2;y;\n",
        "a,b\n1,x,\n2,y,\n",
        "a,b,\n1,x\n2,y\n",
        "\"Two\r\r\nlines\"\r\r\na,b\r\r\n1,x\r\r\n2,y\r\r\n",
        "One\nTwo\nThree, four, five\n\na,b\n1,x\n2,y\n",
    ] {
        let table = read(text);
        assert_eq!(table.columns, ["a:Int64", "b:Utf8"], "{text:?}");
        assert_eq!(table.rows, ["1|x", "2|y"], "{text:?}");
    }
}

#[test]
fn empty_fields_strings_and_rows_differ() {
    assert_eq!(read("a,b\n1,\"\"\n2,\n,\n3,NA\n").rows, ["1|", "2|∅", "∅|∅", "3|NA"]);
    assert_eq!(read("a,b\n1,\"x\"\"\r\n,y\"\n").rows, ["1|x\"\r\n,y"]);
}

#[test]
fn single_columns_keep_their_commas_and_gaps() {
    assert_eq!(read("valor\n1,5\n\n2,25\n\n").rows, ["1.5", "∅", "2.25"]);
    assert_eq!(read("name\nAl\nDoe, Jo\nBo\n").rows, ["Al", "Doe, Jo", "Bo"]);
    let names = "name\nDoe, Jo\nRoe, Al\n";
    assert_refused(names, &["line 2", "--delimiter"]);
    assert_eq!(read_with(names, &[("delimiter", "none")]).rows, ["Doe, Jo", "Roe, Al"]);
}

#[test]
fn short_headers_and_ragged_rows_are_not_titles() {
    assert_refused("a,b\n1,2,3\n4,5,6\n", &["line 2", "3 fields"]);
    assert_refused("a,b\nx,y,z\nu,v,w\n", &["line 2", "--skip-rows"]);
    assert_refused("a,b\n\nx,y,z\nu,v,w\n", &["line 3"]);
    assert_refused("a,b,c\n\"1\n\",2,3\n4,5\n6,7,8\n", &["line 4", "2 fields"]);
    assert_refused("a,b\n1,2\nDoe, Jo,\n", &["line 3"]);
    assert_eq!(read("a,b,,\n1,2,,\nw,x,y,z\n3,4,5,6\n").rows.len(), 3);
    assert_eq!(read(",value\n0,1.5\n1,2.5\n").columns, ["column_1:Int64", "value:Float64"]);
}

#[test]
fn rows_above_a_wider_one_are_not_dropped_as_titles() {
    let side_note =
        "produto;preco;;\narroz;5,50;;\nfeijao;7,20;;\nleite;;obs;total\ncafe;9,90;;22,60\n";
    assert_refused(side_note, &["line 4", "--skip-rows 0"]);
    assert_eq!(read_with(side_note, &[("skip_rows", "0")]).rows.len(), 4);
    assert_refused("id,name\nA,ann\nB,cat,x,y\nC,dan,1,2\nD,eve,3,4\nE,fay,5,6\n", &["line 3"]);
    assert_refused(
        "land;total;;\nBR;10;;\n;;;\nid;name;qty;price\n1;a;2;3\n2;b;3;4\n",
        &["line 4"],
    );
    assert_refused("emails\na@x\nb@x\nc@x;d@x;e@x\nf@x;g@x;h@x\n", &["line 4"]);
    assert_refused("nome,,\nA,,\nB,,\nC,,\nD,,\nE,sum,mean\nF,1,2\n", &["line 6"]);
    let statement = read("Bank;1234\nAccount;5678\n\nid;name;qty;price\n1;a;2;3\n2;b;3;4\n");
    assert!(
        statement.rows.len() == 2 && statement.summary.guesses.concat().contains("Account 5678")
    );
}

#[test]
fn a_first_row_of_data_needs_a_flag() {
    let text = "1,x\n2,y\n";
    assert_refused(text, &["line 1", "--header false"]);
    let table = read_with(text, &[("header", "false")]);
    assert_eq!(table.columns, ["column_1:Int64", "column_2:Utf8"]);
    assert_eq!(table.rows, ["1|x", "2|y"]);
    assert_eq!(read_with(text, &[("header", "true")]).rows, ["2|y"]);
    assert_eq!(read("land,2020,2021\nBR,1.5,2\n").rows, ["BR|1.5|2"]);
    assert_eq!(read_with("\"x\n1,2\na,b\n3,4\n", &[("skip_rows", "2")]).rows, ["3|4"]);
}

#[test]
fn repeated_and_empty_names_are_replaced() {
    let table = read("a,a,,a_2\n");
    assert_eq!(table.columns, ["a:Utf8", "a_3:Utf8", "column_3:Utf8", "a_2:Utf8"]);
    assert!(table.rows.is_empty() && table.warns("a_3"));
}

#[test]
fn records_survive_the_edges_of_the_window() {
    let rows: String = (0..40_000).map(|row| format!("{row},\"é\"\"\r\n{row}\"\r\n")).collect();
    let table = read(format!("a,b\r\n{rows}"));
    assert!((0..40_000).map(|row| format!("{row}|é\"\r\n{row}")).eq(table.rows));
    assert_refused(format!("a,b\r\n{rows}1\r\n"), &["line 80002"]);
}

#[test]
fn a_first_row_whose_values_recur_gets_a_warning() {
    let text = "Ana,Recife,gold\nBia,Natal,silver\nCaio,Recife,gold\n";
    assert!(read(text).warns("--header false"));
    assert!(!read_with(text, &[("header", "true")]).warns("--header"));
    assert!(!read("kind,n\nkind,1\n").warns("--header"));
}

#[test]
fn the_header_of_a_joined_file_is_dropped_and_counted() {
    for (first, second) in [
        ("id,total\n1,2.5\n", "id,total\n3,4.5\n"),
        ("id,total\n1,2.5\n", "\"id\",\"total\"\r\n3,4.5\r\n"),
        ("\u{FEFF}\"id\";total\n1;2,5\n;\n", "\u{FEFF}\"id\";total\n3;4,5\n"),
        ("sep=;\nid;total\n1;2,5\n", "sep=;\nid;total\n3;4,5\n"),
    ] {
        let table = read([first, second].concat());
        assert_eq!(table.rows, ["1|2.5", "3|4.5"], "{second:?}");
        assert_eq!(table.summary.dropped_rows.repeated_header, 1);
    }
    assert_eq!(read("a,b\nw,x\na,b\ny,z\n").rows, ["w|x", "y|z"]);
    assert_eq!(read("n\n1\nn\n2\n").rows, ["1", "2"]);
}

#[test]
fn a_row_that_may_be_data_is_kept_though_it_equals_the_header() {
    assert_eq!(read("word\nwood\nword\n").rows, ["wood", "word"]);
    let table = read("Ana,gold\nBia,gold\nAna,gold\n");
    assert!(table.rows.len() == 2 && table.warns("--header"));
    let exported = export(ExportFormat::Csv, &[read("a,b\n\"a\",b\n").batch]);
    assert_eq!(read(exported).rows, ["a|b"]);
}
