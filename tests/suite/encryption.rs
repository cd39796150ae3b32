//! Encrypted archives: what they hide, who can open them, and that they stay encrypted.

use std::process::Command;

use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_permafrost::*;
use serde_json::json;

use crate::support::{ENCRYPT_EVERYTHING, Lab, Run, files_in, fixture};

const PLANTED: [&str; 5] = ["salario", "Zuleide", "Xavantina", "folha", "confidencial"];
const KEY: &str = "5ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2";
const TABLE: &str = "CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION 'all/'";

/// Writes `NAME.key`, and returns its recipient.
fn keygen(lab: &Lab, name: &str) -> String {
    lab.line(&format!("keygen -o {name}.key")).ok().trim().to_owned()
}

fn month(lab: &Lab, number: usize) -> String {
    let name = format!("folha{number}.csv");
    lab.write(&name, format!("id,nome,salario\n{number}1,Zuleide,10\n{number}2,Xavantina,20\n"));
    name
}

fn sql(lab: &Lab, key: &str, sql: &str) -> Run {
    lab.run(&["--key-file", &format!("{key}.key"), "-q", "--format", "csv", "-c", sql])
}

#[track_caller]
fn assert_hides(what: &str, bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for word in PLANTED.iter().chain(&[KEY, "AGE-SECRET-KEY-1"]) {
        assert!(!text.contains(word), "{what} shows {word}");
    }
    let frames = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"\x28\xb5\x2f\xfd"));
    for start in frames {
        let mut inner = Vec::new();
        let _ = zstd::stream::copy_decode(&bytes[start..], &mut inner);
        assert_hides(what, &inner);
    }
}

#[track_caller]
fn assert_folder_hides(lab: &Lab) {
    for path in files_in(lab.path("all").as_ref()) {
        let name = path.display().to_string();
        assert_hides(&name, name.as_bytes());
        assert_hides(&name, &std::fs::read(path).unwrap());
    }
}

#[test]
fn the_pruning_and_round_trip_tests_pass_on_encrypted_files() {
    let mut suite = Command::new(std::env::current_exe().unwrap());
    suite
        .args(["pruning::", "round_trip::"])
        .env(ENCRYPT_EVERYTHING, "1")
        .env("PERMAFROST_KEY", KEY);
    let output = Run::from(suite.output().unwrap()).ok();
    assert!(output.contains("pruning::filters_and_row_ranges_prune_chunks ... ok"), "{output}");
}

#[test]
fn without_a_key_it_shows_nothing_but_can_be_verified_and_repaired() {
    let lab = Lab::new();
    let (ana, source) = (keygen(&lab, "ana"), month(&lab, 1));
    let freeze =
        format!("freeze {source} -o t.pf -p nome --comment confidencial --expires 2040-01-31");
    lab.line(&format!("{freeze} --recipient {ana}")).fails(0, "only the identities");
    let intact = lab.read("t.pf");
    assert_hides("the archive", &intact);
    for command in ["audit t.pf --chunks", "audit t.pf --json", "verify t.pf --json"] {
        assert_hides(command, lab.line(command).ok().as_bytes());
    }
    let audit = lab.line("audit t.pf --json").json();
    let facts =
        ["encrypted", "locked", "orig_rows", "columns", "expires_at"].map(|key| &audit[key]);
    assert_eq!(json!(facts), json!([true, true, 2, [], "2040-01-31T23:59:59Z"]));
    assert_eq!(lab.line("audit t.pf --json --key-file ana.key").json()["recipients"], json!([ana]));
    lab.line("verify t.pf --deep").fails(1, "no key was given");
    lab.line("verify t.pf --deep --key-file ana.key").ok();

    for position in (0..intact.len()).step_by(intact.len() / 7) {
        let mut damaged = intact.clone();
        damaged[position] ^= 1;
        lab.write("t.pf", damaged);
        assert_eq!(sql(&lab, "ana", "SELECT sum(salario) AS n FROM 't.pf'").ok(), "n\n30\n");
        assert_eq!(lab.line("verify t.pf").code, 1);
        lab.line("repair t.pf").ok();
        assert!(lab.read("t.pf") == intact, "{position}");
    }
}

#[test]
fn each_mistake_has_its_own_error_and_writes_nothing() {
    let lab = Lab::new();
    let (ana, source) = (keygen(&lab, "ana"), month(&lab, 1));
    keygen(&lab, "eva");
    lab.line(&format!("freeze {source} -o t.pf --recipient {ana}")).ok();
    lab.write("empty.txt", "# nobody\n");
    lab.write("public.key", &ana);
    let (files, identity) = (lab.files(), lab.read("ana.key"));
    let secret = String::from_utf8_lossy(&identity).lines().last().unwrap().to_owned();
    let freeze = format!("freeze {source} -o new.pf");
    for (line, status, message) in [
        ("unfreeze t.pf".to_owned(), 1, "no key was given"),
        ("unfreeze t.pf --key-file eva.key".to_owned(), 1, "wrong key"),
        ("unfreeze t.pf --key-file gone.key".to_owned(), 1, "cannot read --key-file"),
        ("unfreeze t.pf --key-file public.key".to_owned(), 1, "give its identity"),
        (format!("{freeze} --encrypt"), 1, "--encrypt needs a key"),
        (format!("{freeze} --recipient {}", &ana[..61]), 2, "mistyped"),
        (format!("{freeze} --recipient {secret}"), 2, "starts with age1"),
        (format!("{freeze} --recipient="), 2, "starts with age1"),
        (format!("{freeze} --recipients-file empty.txt"), 2, "starts with age1"),
        (format!("{freeze} --recipient {ana} --format-version 1"), 2, "encryption needs"),
        ("keygen -o ana.key".to_owned(), 1, "exists"),
    ] {
        let run = lab.line(&line);
        assert_hides(&line, run.err.as_bytes());
        run.fails(status, message);
    }
    let copy = "COPY (SELECT 1 AS a, 2 AS b) TO 'new/' STORED AS PERMAFROST";
    sql(&lab, "ana", &format!("{copy} PARTITIONED BY (a) OPTIONS (encrypt true)"))
        .fails(1, "names of folders");
    sql(&lab, "ana", &format!("{copy} OPTIONS (key_file 'ana.key')")).fails(1, "encrypts nothing");
    assert_eq!((lab.files(), lab.read("ana.key")), (files, identity));

    lab.line(&format!("{freeze} --key-file ana.key")).ok();
    assert_eq!(lab.line("audit new.pf --json").json()["encrypted"], false);
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(
            std::fs::metadata(lab.path("ana.key")).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
}

#[test]
fn a_folder_stays_encrypted_for_all_its_recipients_through_its_life() {
    let lab = Lab::new();
    let (ana, bia) = (keygen(&lab, "ana"), keygen(&lab, "bia"));
    let ids = || sql(&lab, "bia", "SELECT id FROM 'all/' ORDER BY id").ok().replace('\n', " ");
    lab.line(&format!("add {} --to all/ --recipient {ana} --recipient {bia}", month(&lab, 1))).ok();
    let add = format!("add {} --to all/", month(&lab, 2));
    lab.line(&add).fails(1, "no key was given");
    lab.line(&format!("{add} --key-file ana.key --no-encrypt")).fails(1, "is encrypted");
    for skipped in [0, 1] {
        let report = lab.line(&format!("{add} --key-file ana.key --json")).json();
        assert_eq!(report["skipped"].as_array().unwrap().len(), skipped);
    }
    lab.write("folha2.csv", "id,nome,salario\n23,Zuleide,5\n");
    lab.line(&format!("{add} --key-file ana.key --replace")).ok();
    sql(&lab, "ana", &format!("{TABLE}; INSERT INTO t VALUES (31, 'Zuleide', 1)")).ok();
    assert_folder_hides(&lab);
    assert_eq!(ids(), "id 11 12 23 31 ");

    sql(&lab, "ana", &format!("{TABLE}; DELETE FROM t WHERE id = 12")).ok();
    assert_folder_hides(&lab);
    assert_eq!(lab.line("compact all/ --key-file ana.key --json").json()["files_after"], 1);
    assert_folder_hides(&lab);
    assert_eq!(ids(), "id 11 23 31 ");
    sql(&lab, "ana", &format!("{TABLE}; INSERT OVERWRITE t SELECT * FROM t WHERE id > 11")).ok();
    assert_folder_hides(&lab);
    assert_eq!(ids(), "id 23 31 ");
    lab.line("verify all/").ok();
    lab.line("prune all/").ok();
    assert_hides(
        "the plan",
        sql(&lab, "ana", "EXPLAIN ANALYZE SELECT id FROM 'all/'").ok().as_bytes(),
    );
}

#[test]
fn copied_chunks_are_encrypted_anew_and_no_holder_of_a_key_is_left_out() {
    let lab = Lab::new();
    let ana = keygen(&lab, "ana");
    lab.write("k.key", KEY);
    let options = format!("chunk_rows 100, encrypt true, recipients '{ana}'");
    let copy =
        format!("COPY (SELECT value AS id FROM range(300)) TO 'all/t.pf' OPTIONS ({options})");
    sql(&lab, "k", &copy).ok();
    let delete = format!("{TABLE}; DELETE FROM t WHERE id < 150");
    sql(&lab, "ana", &delete).fails(1, "also encrypted for a 256-bit key");
    sql(&lab, "k", &delete).ok();
    for key in ["ana", "k"] {
        assert_eq!(sql(&lab, key, "SELECT sum(id) AS n FROM 'all/'").ok(), "n\n33675\n");
    }
}

#[test]
fn rekey_leaves_no_old_block_and_no_old_wrapping() {
    let lab = Lab::new();
    let (ana, bia) = (keygen(&lab, "ana"), keygen(&lab, "bia"));
    lab.line(&format!("add {} {} --to all/ --recipient {ana}", month(&lab, 1), month(&lab, 2)))
        .ok();
    let audit = || lab.line("audit all/ --json").json()[0].clone();
    let (before, path) = (audit(), audit()["path"].as_str().unwrap().to_owned());
    let old = lab.read(&path);
    lab.line(&format!("rekey all/ --key-file ana.key --recipient {bia}")).ok();

    let (new, chunk) = (lab.read(&path), &before["index_entries"][0]);
    let holds = |part: &[u8]| new.windows(part.len()).any(|window| window == part);
    let end =
        (chunk["byte_offset"].as_u64().unwrap() + chunk["byte_len"].as_u64().unwrap()) as usize;
    let wrapping = old.windows(7).position(|window| window == b"wrapped").unwrap();
    assert!(!holds(&old[end - 40..end]) && !holds(&old[wrapping..wrapping + 300]));
    assert_eq!(audit()["freeze_date"], before["freeze_date"]);
    assert_ne!(audit()["digest"], before["digest"]);
    lab.line("verify all/ --deep --key-file bia.key").ok();
    sql(&lab, "ana", "SELECT * FROM 'all/'").fails(1, "wrong key");

    lab.write("k.key", KEY);
    lab.line(&format!("rekey {path} -o k.pf --key-file bia.key --new-key-file k.key")).ok();
    lab.write("both.key", [lab.read("bia.key"), KEY.into()].concat());
    let both = "SELECT count(*) AS n FROM 'all/' JOIN 'k.pf' USING (id)";
    assert_eq!(sql(&lab, "both", both).ok(), "n\n2\n");
}

#[test]
fn a_new_freeze_or_a_salvage_is_plain_only_when_asked() {
    let lab = Lab::new();
    let (ana, source) = (keygen(&lab, "ana"), month(&lab, 1));
    lab.line(&format!("freeze {source} -o t.pf --parity 0 --recipient {ana}")).ok();
    lab.line(&format!("diff {source} t.pf --key-file ana.key")).ok();
    lab.line("freeze t.pf -o again.pf --key-file ana.key").ok();
    let bytes = lab.read("t.pf");
    lab.write("cut.pf", [&[0; 20], &bytes[20..bytes.len() - 50]].concat());
    lab.line("salvage cut.pf -o saved.pf").fails(1, "no key was given");
    lab.line("salvage cut.pf -o saved.pf --key-file ana.key").ok();
    for name in ["again.pf", "saved.pf"] {
        assert_hides(name, &lab.read(name));
        lab.line(&format!("diff {source} {name} --key-file ana.key")).ok();
    }
    lab.line("freeze t.pf -o plain.pf --key-file ana.key --no-encrypt").fails(0, "not encrypted");
    lab.line(&format!("diff {source} plain.pf")).ok();
}

#[tokio::test]
async fn a_session_without_the_key_gets_nothing_from_a_shared_cache() {
    let lab = Lab::new();
    let key = Key::new(KEY).unwrap();
    let options = WriteOptions::new().with_encrypt(true).with_key(key.clone());
    assert_hides("Debug", format!("{options:?}").as_bytes());
    assert_hides("JSON", &serde_json::to_vec(&options).unwrap());
    let table = lab.ctx.sql("SELECT 1 AS salario").await.unwrap();
    freeze(table, &lab.path("t.pf"), &options).await.unwrap();
    lab.write("k.key", KEY);
    lab.rows("SET permafrost.key_file = '@/k.key'").await;
    assert_eq!(lab.rows("SELECT salario FROM '@/t.pf'").await, ["1"]);

    let other =
        Lab::with(SessionContext::new_with_config_rt(SessionConfig::new(), lab.ctx.runtime_env()));
    let count = format!("SELECT count(*) FROM '{}'", lab.path("t.pf"));
    assert_eq!(other.error(&count).await.kind(), ErrorKind::MissingKey);
    let wrong = ReadOptions::new().with_key_file(fixture("keys/identity.txt"));
    let opened = PermafrostTable::open(&other.ctx, &lab.path("t.pf"), wrong).await;
    assert_eq!(opened.unwrap_err().kind(), ErrorKind::WrongKey);
    assert!(audit(&other.ctx, &lab.path("t.pf")).await.unwrap().columns.is_empty());
}

#[test]
fn a_copy_from_before_a_rekey_does_not_undo_it() {
    let lab = Lab::new();
    let (ana, bia) = (keygen(&lab, "ana"), keygen(&lab, "bia"));
    lab.line(&format!("freeze {} -o t.pf --recipient {ana}", month(&lab, 1))).ok();
    lab.write("old.pf", lab.read("t.pf"));
    lab.line(&format!("rekey t.pf --key-file ana.key --recipient {bia}")).ok();
    let intact = lab.read("t.pf");
    lab.write("new.pf", &intact);
    for position in [100, intact.len() - 60] {
        let mut damaged = intact.clone();
        damaged[position] ^= 1;
        lab.write("t.pf", damaged);
        lab.line("repair t.pf --from old.pf").fails(1, "rekey");
        lab.line("repair t.pf --from new.pf").ok();
        assert!(lab.read("t.pf") == intact);
    }
}

#[test]
fn rows_do_not_join_a_damaged_encrypted_file_in_clear() {
    let lab = Lab::new();
    let ana = keygen(&lab, "ana");
    lab.line(&format!("freeze {} -o all/t.pf --recipient {ana}", month(&lab, 1))).ok();
    let insert = "CREATE EXTERNAL TABLE t (id BIGINT) STORED AS PERMAFROST LOCATION 'all/'; INSERT INTO t VALUES (1)";
    lab.write("all/t.pf", &lab.read("all/t.pf")[..2000]);
    sql(&lab, "ana", insert).fails(1, "truncated");
    lab.write("all/t.pf", [0; 100]);
    sql(&lab, "ana", insert).fails(1, "whether this folder is encrypted cannot be told");
}
