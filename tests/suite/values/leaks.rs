//! Rows stay as secret as their source, whatever writes them.

use super::*;

fn with_key(lab: &Lab, script: &str) -> Run {
    lab.run(&["--key-file", "key", "-c", script])
}

fn is_encrypted(lab: &Lab, file: &str) -> bool {
    lab.line(&format!("audit {file} --json")).json()["encrypted"] == true
}

fn secret(lab: &Lab) {
    lab.line("keygen -o key").ok();
    lab.write("a.csv", "id\n1\n");
    lab.line("freeze a.csv -o e.pf --encrypt --key-file key").ok();
    lab.line("add a.csv --to e/ --encrypt --key-file key").ok();
}

#[test]
fn a_copy_of_encrypted_rows_is_encrypted_unless_it_says_otherwise() {
    let lab = Lab::new();
    secret(&lab);
    for query in [
        "SELECT * FROM 'e.pf'",
        "SELECT (SELECT max(id) FROM 'e/') AS id",
        "SELECT count(*) FROM 'e.pf'",
    ] {
        with_key(&lab, &format!("COPY ({query}) TO 'c.pf'")).ok();
        assert!(is_encrypted(&lab, "c.pf"), "{query}");
    }
    with_key(&lab, "COPY (SELECT * FROM 'e.pf') TO 'e.pf'").ok();
    with_key(&lab, "COPY (SELECT * FROM 'e.pf') TO 'plain/a.pf' OPTIONS (encrypt false)").ok();
    assert!(is_encrypted(&lab, "e.pf") && !is_encrypted(&lab, "plain/a.pf"));
    with_key(&lab, "INSERT INTO 'plain/' SELECT * FROM 'e.pf'").fails(1, "encrypt");
}

#[test]
fn a_file_that_is_written_into_an_encrypted_folder_is_encrypted() {
    let lab = Lab::new();
    secret(&lab);
    with_key(&lab, "COPY (SELECT 1 AS id) TO 'p/' STORED AS PERMAFROST OPTIONS (encrypt true)")
        .ok();
    for folder in ["e", "p"] {
        lab.line(&format!("freeze a.csv -o {folder}/x.pf")).fails(1, "key");
        lab.line(&format!("freeze a.csv -o {folder}/x.pf --key-file key")).ok();
        with_key(&lab, &format!("COPY (SELECT 2 AS id) TO '{folder}/y.pf'")).ok();
        assert!(["x", "y"].iter().all(|name| is_encrypted(&lab, &format!("{folder}/{name}.pf"))));
    }
}

#[test]
fn a_rekeyed_file_shares_no_ciphertext_with_its_old_copy() {
    let lab = Lab::new();
    secret(&lab);
    with_key(&lab, "COPY (SELECT random() FROM range(2000)) TO 'r.pf' OPTIONS (encrypt true)").ok();
    let old = lab.read("r.pf");
    lab.line("keygen -o new").ok();
    lab.line("rekey r.pf --key-file key --new-key-file new").ok();
    let middle = &old[old.len() / 3..][..32];
    assert!(!lab.read("r.pf").windows(32).any(|bytes| bytes == middle));
    lab.line("verify r.pf --deep --key-file new").ok();
}

#[cfg(unix)]
#[test]
fn nothing_is_more_readable_than_what_it_was_made_from() {
    use std::os::unix::fs::PermissionsExt;
    let lab = Lab::new();
    for name in ["a.csv", "b.csv"] {
        lab.write(name, format!("id,name\n1,{name}\n2,x\n"));
        std::fs::set_permissions(lab.path(name), PermissionsExt::from_mode(0o600)).unwrap();
    }
    let commands = [
        "freeze a.csv -o a.pf",
        "freeze a.pf -o again.pf",
        "unfreeze a.pf -o out.csv",
        "salvage a.pf -o saved.pf",
        "repair a.pf -o mended.pf",
        "add a.csv b.csv --to t/",
        "compact t/",
    ];
    let statements = [
        "DELETE FROM 't/' WHERE id = 1",
        "INSERT OVERWRITE 't/' SELECT * FROM 't/'",
        "COPY (SELECT * FROM 'a.pf') TO 'copy.pf'",
        "COPY (SELECT * FROM 'a.csv') TO 'folder/' STORED AS PERMAFROST",
    ];
    let commands = commands.iter().map(|line| lab.line(line));
    for run in commands.chain(statements.iter().map(|statement| sql(&lab, statement))) {
        let out = run.ok();
        for file in lab.files().iter().filter(|file| !file.ends_with(".json")) {
            let mode = std::fs::metadata(lab.path(file)).unwrap().permissions().mode();
            assert_eq!(mode & 0o777, 0o600, "{file} after {out}");
        }
    }
}
