use super::*;

#[test]
fn broken_quoting_names_its_line() {
    assert_refused("a,b\n1,x\n2,\"y\n3,z\n", &["line 3", "never closed"]);
    let text = "a,b\n1,\"x\"\n2,\"y\" z\n";
    assert_refused(text, &["line 3", "--quote none"]);
    assert_eq!(read_with(text, &[("quote", "none")]).rows, ["1|\"x\"", "2|\"y\" z"]);
    assert_refused("a,b,c\n1,2,3\n1,\"x,y\"\n", &["line 3", "2 fields"]);
    assert_refused("\"a\"\t\"b\"\n\"x\"\t\"y\" z\n", &["line 2", "--quote none"]);
}

#[test]
fn quotes_that_enclose_nothing_are_ordinary_characters() {
    for delimiter in ["\t", ",", ";"] {
        let table = read("id|name\n1|\"Zico\" Souza\n2|Ana\n".replace('|', delimiter));
        assert_eq!(table.rows, ["1|\"Zico\" Souza", "2|Ana"]);
        assert!(table.guesses("--quote") && table.sources[0].settings["quote"] == "none");
    }
    let table = read("id\tname\n1\t\"Zico\"\n2\t\"12 pipe\n");
    assert_eq!(table.rows, ["1|\"Zico\"", "2|\"12 pipe"]);
    assert!(table.warns("--quote"));
}

#[test]
fn stray_quotes_join_no_rows_in_silence() {
    let text = "id\titem\n1\t\"12 pipe\n2\televen\n3\tpipe of 3\"\n4\tvalve\n";
    assert_refused(text, &["line 2", "--quote none"]);
    assert_refused(text.replace('\t', ","), &["line 2", "--quote none"]);
    assert_eq!(read_with(text, &[("quote", "none")]).rows.len(), 4);
    assert_eq!(read_with(text, &[("quote", "\"")]).rows.len(), 2);
    let address = "id,address\n1,\"Rua A\nRecife, PE\"\n";
    assert!(read(address).warns("--quote"));
    assert!(read(format!("{address}2,\"Natal, RN\"\n")).summary.warnings.is_empty());
}

#[test]
fn backslashes_escape_where_nothing_else_reads_the_file() {
    let text =
        concat!("id,note\n", r#"1,"said \"yes\", é\\ C:\dir""#, "\n2,\\N\n3,\"a\\\nb\"\n4,\"\"\n");
    let table = read(text);
    assert_eq!(table.rows, [r#"1|said "yes", é\ C:\dir"#, "2|∅", "3|a\nb", "4|"]);
    assert!(table.guesses("--escape"));
    assert_error(open(text, &[("escape", "none")]), &["line 2"]);
    assert_eq!(read("id\tnote\n1\ta\\\tb\n").rows, ["1|a\tb"]);
    assert_eq!(read("id,path\n1,\"C:\\\"\n2,\\\\host\n").rows, ["1|C:\\", "2|\\\\host"]);
}
