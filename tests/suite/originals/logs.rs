//! Logs as text, whatever bytes they hold.

use super::*;

fn unfrozen(lab: &Lab, arguments: &[&str]) -> Vec<u8> {
    let arguments = [&["unfreeze", "t/", "--format", "lines", "-o", "-"], arguments].concat();
    lab.command(&arguments).output().unwrap().stdout
}

#[test]
fn rotated_logs_with_stray_bytes_are_searched_and_come_back() {
    let lab = Lab::new();
    let (old, new) = (b"a,b\nERROR \xff one\n", b"ERROR two\r\nok");
    lab.write("app.log.2.zst", compressed(old));
    lab.write("app.log", new);
    lab.line("add app.log.2.zst --to t/").ok();
    assert_eq!(unfrozen(&lab, &[]), old);
    assert_eq!(unfrozen(&lab, &["--where", "line LIKE 'ERROR%'"]), b"ERROR \xff one\n");

    lab.line("add app.log --to t/").ok();
    let counts =
        "SELECT count(*) AS n, count(*) FILTER (WHERE line LIKE 'ERROR%') AS errors FROM 't/'";
    assert_eq!(sql(&lab, counts), "n,errors\n4,2\n");
    lab.line("check app.log app.log.2.zst --in t/").ok();
    assert_eq!(extracted(&lab, "t/ --source app.log.2"), (old.into(), 0));
    assert_eq!(extracted(&lab, "t/ --source app.log"), (new.into(), 0));
}

#[test]
fn erasing_a_last_line_joins_no_others() {
    for flag in ["--force", "--no-originals"] {
        let lab = Lab::new();
        lab.write("1.log", "a\nsecret");
        lab.write("2.log", "b\n");
        lab.line(&format!("freeze 1.log 2.log -o t/logs.pf {flag}")).ok();
        assert_eq!(unfrozen(&lab, &[]), b"a\nsecretb\n");
        assert_eq!(sql(&lab, "DELETE FROM 't/' WHERE line = 'secret'"), "count\n1\n");
        assert_eq!(unfrozen(&lab, &[]), b"a\nb\n", "{flag}");
    }
}

#[test]
fn a_log_without_its_spelling_is_still_exact() {
    let lab = Lab::new();
    lab.write("app.log", b"\xffa\nb");
    lab.line("freeze app.log -o t/a.pf --no-originals").ok();
    assert_eq!(unfrozen(&lab, &[]), b"\xffa\nb");
    lab.line("diff app.log t/a.pf").ok();
}
