//! Several inputs, declared types, and `add`.

use super::*;

fn csv(lab: &Lab, sql: &str) -> String {
    lab.run(&["--format", "csv", "-c", sql]).ok()
}

#[test]
fn several_inputs_get_one_schema_and_one_reading() {
    let lab = Lab::new();
    lab.write("1.csv", "day,total\n01/02/2021,1\n");
    lab.write("2.csv", "total,day,note\n2.5,25/02/2021,late\n");
    lab.line("freeze 1.csv 2.csv -o t.pf --source-column file --types total=decimal(6,2)").ok();
    assert_eq!(
        csv(&lab, "SELECT day, total, note, file FROM 't.pf' ORDER BY file"),
        "day,total,note,file\n2021-02-01,1.00,,1.csv\n2021-02-25,2.50,late,2.csv\n"
    );
    lab.write("3.csv", "day,total\n03/04/2021,7\n");
    lab.line("freeze 3.csv -o u.pf --types-from t.pf").ok();
    assert_eq!(csv(&lab, "SELECT day, total FROM 'u.pf'"), "day,total\n2021-04-03,7.00\n");
}

#[test]
fn a_month_takes_the_folder_s_types_or_leaves_it_as_it_was() {
    let lab = Lab::new();
    lab.write("1.csv", "id,day,total,zip,discount\n1,25/01/2021,1.5,01310,\n");
    lab.line("add 1.csv --to all/ --types total=decimal(6,2)").ok();
    lab.write("2.csv", "id,day,total,zip,discount,note\n2.5,01/02/2021,2,20000,3,new\n");
    lab.line("add 2.csv --to all/").ok();
    assert_eq!(
        csv(&lab, "SELECT * FROM 'all/' ORDER BY id"),
        "id,day,total,zip,discount,note\n1.0,2021-01-25,1.50,01310,,\n2.5,2021-02-01,2.00,20000,3,new\n"
    );
    let files = lab.files();
    lab.write("3.csv", "id,total\n3,1\n");
    lab.write("4.csv", "id,total\n4,1\n5,unknown\n");
    let refusal = lab.line("add 3.csv 4.csv --to all/");
    assert!(
        ["4.csv", "line 3", "total"].iter().all(|part| refusal.err.contains(part)),
        "{refusal:?}"
    );
    assert_eq!(refusal.code, 1);
    assert!(
        lab.files().iter().filter(|name| !["3.csv", "4.csv"].contains(&name.as_str())).eq(&files)
    );
}

#[test]
fn a_declared_type_never_rounds() {
    let lab = Lab::new();
    lab.write("t.csv", "total\n1.5\n2.125\n");
    let refusal = lab.line("add t.csv --to all/ --types total=decimal(6,2)");
    assert!(
        ["t.csv", "line 3", "total"].iter().all(|part| refusal.err.contains(part)),
        "{refusal:?}"
    );
    assert_eq!(lab.files(), ["t.csv"]);
}

#[test]
fn a_name_that_returns_with_other_content_needs_a_decision() {
    let lab = Lab::new();
    export(&lab, "export.csv", 0..3);
    lab.line("add export.csv --to all/").ok();
    std::fs::copy(lab.path("export.csv"), lab.path("copy.csv")).unwrap();
    assert!(lab.line("add copy.csv --to all/ --same-content skip").ok().contains("added already"));
    export(&lab, "export.csv", 3..5);
    let refusal = lab.line("add export.csv --to all/");
    assert!(
        refusal.err.contains("--source-name") && refusal.err.contains("--replace"),
        "{refusal:?}"
    );
    lab.line("add export.csv --to all/ --source-name february.csv").ok();
    let totals = lab.line("audit all/").ok();
    assert!(totals.lines().last().unwrap().starts_with("Total: 2 files, 5 rows"), "{totals}");
}

#[test]
fn rows_that_were_grouped_with_others_are_not_replaced() {
    let lab = Lab::new();
    export(&lab, "1.csv", [1, 3]);
    export(&lab, "2.csv", [2, 4]);
    lab.line("add 1.csv 2.csv --to all/ -p id").ok();
    lab.line("compact all/").ok();
    export(&lab, "2.csv", [2]);
    lab.line("add 2.csv --to all/ --replace").fails(1, "mixed with others");
    assert_eq!(csv(&lab, "SELECT sum(id) AS n FROM 'all/'"), "n\n10\n");
}
