//! `extract`, after each thing that can happen to an archive.

use super::*;
use crate::support::s3::Server;
use crate::support::{files_in, fixture};

#[test]
fn golden_files_give_their_sources() {
    let (lab, folder) = (Lab::new(), fixture("spelling"));
    let mut archives = files_in(folder.as_ref());
    archives.retain(|path| path.extension().is_some_and(|it| it == "permafrost"));
    assert!(archives.len() > 9);
    let key = fixture("keys/identity.txt");
    for archive in archives {
        let run = |words: &[&str]| {
            lab.run(&[words, &[archive.to_str().unwrap(), "--key-file", &key]].concat())
        };
        run(&["verify", "--deep"]).ok();
        let name = run(&["extract", "--force", "--json"]).json()[0]["name"].clone();
        let name = name.as_str().unwrap();
        assert_eq!(lab.read(name), std::fs::read(format!("{folder}/{name}")).unwrap());
    }
}

#[test]
fn sources_outlast_every_rewrite() {
    let lab = Lab::new();
    let files = [("a.csv", export(0..90)), ("b.csv", export(90..200)), ("c.csv", export(0..0))];
    files.iter().for_each(|(name, bytes)| lab.write(name, bytes));
    lab.write("key", "ab".repeat(32));
    lab.write("new", "cd".repeat(32));
    let steps = [
        ("add a.csv b.csv c.csv --to t/ --chunk-rows 40 --source-column file", "t/"),
        ("compact t/", "t/"),
        ("freeze t/ -o grouped.pf -p k --chunk-rows 16", "grouped.pf"),
        ("freeze grouped.pf -o sorted.pf --sort-by total -c lzma2", "sorted.pf"),
        ("salvage sorted.pf -o saved.pf", "saved.pf"),
        ("add saved.pf --to u/", "u/"),
        ("freeze a.csv b.csv c.csv -o spilt.pf -p k --sort-by dia -m 16m", "spilt.pf"),
        ("freeze t/ -o secret.pf --encrypt --key-file key", "secret.pf --key-file key"),
        ("rekey secret.pf --key-file key --new-key-file new", "secret.pf --key-file new"),
    ];
    for (step, archive) in steps {
        lab.line(step).ok();
        lab.line(&format!("verify --deep {archive}")).ok();
        lab.line(&format!("check a.csv b.csv c.csv --in {archive}")).ok();
        lab.line(&format!("extract {archive} -o out/ --force")).ok();
        for (name, bytes) in &files {
            assert_eq!(lab.read(&format!("out/{name}")), *bytes, "{step}");
        }
    }
    assert!(!lab.read("secret.pf").windows(5).any(|it| it == b"Relat"));
    assert_eq!(
        sql(&lab, "SELECT count(*) AS n FROM permafrost_sources('u/') WHERE extractable"),
        "n\n3\n"
    );
}

#[test]
fn a_file_is_printed_from_its_own_types_when_another_widens_them() {
    let lab = Lab::new();
    let files =
        [("a.csv", "id,at\n1,2021-01-31\n"), ("b.csv", "x,at,id\ny,2021-02-01 10:00,1.50\n")];
    for (name, text) in files {
        lab.write(name, text);
        lab.line(&format!("add {name} --to t/")).ok();
    }
    lab.line("freeze t/ -o t.pf").ok();
    for (archive, (name, text)) in
        ["t/", "t.pf"].into_iter().flat_map(|it| files.map(|file| (it, file)))
    {
        assert_eq!(extracted(&lab, &format!("{archive} --source {name}")), (text.into(), 0));
    }
}

#[test]
fn a_source_comes_from_a_bucket_and_a_query_fetches_none_of_its_spelling() {
    let (lab, server) = (Lab::new(), Server::start());
    // Spaces at random are all spelling, and no value.
    let row = |id: u64| format!("{id},{}1\n", " ".repeat((id * id % 1_000_003 % 30) as usize));
    let text = format!("id,n\n{}", String::from_iter((0..200_000).map(row)));
    lab.write("a.csv", &text);
    let mut fetched = Vec::new();
    for (name, flag) in [("with", "--force"), ("without", "--no-originals")] {
        let url = format!("s3://bucket/{name}.pf");
        server.run(&lab, &["freeze", "a.csv", "-o", &url, "--level=1", flag]).ok();
        let plan = server.sql(&lab, &format!("EXPLAIN ANALYZE SELECT * FROM '{url}'")).ok();
        fetched.push(
            plan.split("bytes_read=").nth(1).unwrap().split([',', ']']).next().unwrap().to_owned(),
        );
    }
    assert_eq!(fetched[0], fetched[1]);
    assert!(server.run(&lab, &["extract", "s3://bucket/with.pf", "-o", "-"]).ok() == text);
    server.run(&lab, &["extract", "s3://bucket/without.pf"]).fails(1, "without its spelling");
}

#[test]
fn damage_to_any_byte_is_healed_or_reported() {
    let (lab, bytes) = (Lab::new(), export(0..60));
    lab.write("a.csv", &bytes);
    for parity in [20, 0] {
        lab.line(&format!("freeze a.csv -o a.pf --parity {parity} --chunk-rows 30 --force")).ok();
        let (intact, mut failures) = (lab.read("a.pf"), 0);
        for position in (0..intact.len()).step_by(intact.len() / 25) {
            let mut damaged = intact.clone();
            damaged[position] ^= 4;
            lab.write("a.pf", damaged);
            let (back, status) = extracted(&lab, "a.pf");
            assert!(status == 1 || back == bytes, "{position}");
            failures += status;
            if parity > 0 {
                lab.line("repair a.pf").ok();
                assert_eq!(lab.read("a.pf"), intact);
            }
        }
        assert_eq!(failures == 0, parity > 0);
    }
}

#[test]
fn an_erased_row_takes_its_literals_and_the_totals_along() {
    let lab = Lab::new();
    let odd = r#"{"id":2, "name" : "\u0073ecret-name"}"#;
    lab.write("a.jsonl", format!("{{\"id\":1}}\n{odd}\n{{\"id\":3}}\n"));
    lab.write("b.csv", "name,id\nana,2\nbia,10\ncau,30\nTotal,42\n");
    lab.line("add a.jsonl --to t/ --parity 0").ok();
    lab.line("add b.csv --to t/ --totals drop").ok();
    assert_eq!(extracted(&lab, "t/ --source b.csv"), (lab.read("b.csv"), 0));
    sql(&lab, "DELETE FROM 't/' WHERE id = 2");

    assert_eq!(extracted(&lab, "t/ --source a.jsonl"), (b"{\"id\":1}\n{\"id\":3}\n".into(), 1));
    assert_eq!(extracted(&lab, "t/ --source b.csv"), (b"name,id\nbia,10\ncau,30\n".into(), 1));
    lab.line("extract t/ -o out/").fails(1, "it lacks 1 of its 3 rows, which were erased");
    lab.line("check a.jsonl --in t/ --values").fails(1, "differs");
    lab.line("verify --deep t/").ok();
    for file in files_in(lab.path("t").as_ref()) {
        assert!(!std::fs::read(file).unwrap().windows(5).any(|it| it == b"ecret"));
    }
}

#[test]
fn names_stay_inside_the_folder_and_replace_nothing() {
    let lab = Lab::new();
    for (id, folder) in [(1, "a"), (2, "b")] {
        lab.write("x.csv", format!("id\n{id}\n"));
        lab.line(&format!("add x.csv --to t/{folder}/")).ok();
    }
    lab.write("y.csv.zst", compressed(b"id\n03\n"));
    lab.line("freeze y.csv.zst -o t/y.pf").ok();
    lab.line("extract t/ -o -").fails(1, "--source");
    lab.line("extract t/ --source z.csv").fails(1, "no source named \"z.csv\"");

    lab.line("extract t/ -o out/").ok();
    let back = ["x.csv", "x (2).csv", "y.csv"].map(|name| lab.read(&format!("out/{name}")));
    assert_eq!(back, [&b"id\n1\n"[..], b"id\n2\n", b"id\n03\n"]);
    lab.write("out/y.csv", "mine");
    lab.line("extract t/ -o out/").fails(1, "--force");
    assert_eq!(lab.read("out/y.csv"), b"mine");
}

#[test]
fn rounded_and_columnar_sources_say_why_they_cannot_be_had() {
    let lab = Lab::new();
    lab.write("a.csv", "x\n1.23456\n");
    lab.line("freeze a.csv -o rounded.pf -q low").ok();
    lab.line("extract rounded.pf -o out/").fails(1, "without its spelling");
    lab.line("check a.csv --in rounded.pf --values").fails(1, "differs");
    lab.line("unfreeze rounded.pf -o a.parquet").ok();
    lab.line("freeze a.parquet").ok();
    lab.line("extract a.permafrost -o out/").fails(1, "only CSV, JSON and lines");
    assert!(!lab.files().iter().any(|file| file.starts_with("out")));
}
