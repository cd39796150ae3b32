//! Many files as one table. What SQL alone can show is in `sql-tests/datasets.slt`.

use datafusion_permafrost::ErrorKind;

use crate::support::{Lab, Run, sales};

#[tokio::test]
async fn a_bad_archive_in_a_folder_is_named_and_other_files_are_ignored() {
    let lab = Lab::new();
    lab.rows("COPY (SELECT 1 AS x) TO '@/all/b.PERMAFROST'").await;
    ["all/a.txt", "all/_SUCCESS", "all/._b.permafrost"]
        .iter()
        .for_each(|name| lab.write(name, "other"));
    assert_eq!(lab.rows("SELECT x FROM '@/all'").await, ["1"]);
    for bytes in [&[][..], &lab.read("all/b.PERMAFROST")[..300]] {
        lab.write("all/c.pf", bytes);
        let error = lab.error("SELECT count(*) FROM '@/all/'").await;
        assert_eq!(
            (error.kind(), error.path()),
            (ErrorKind::Damaged, Some(lab.path("all/c.pf").as_str()))
        );
        assert_eq!(lab.rows("SELECT ok FROM permafrost_verify('@/all/')").await, ["true", "false"]);
    }
}

#[tokio::test]
async fn whole_files_are_pruned_by_keys_and_by_bounds() {
    let lab = Lab::new();
    for year in 2020..2025 {
        lab.rows(&format!(
            "COPY (SELECT id FROM ({}) WHERE ano = {year}) TO '@/all/ano={year}/t.pf'",
            sales(500)
        ))
        .await;
    }
    lab.rows("CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION '@/all/'").await;
    assert_eq!(lab.metric("SELECT * FROM t WHERE id = 250", "files_pruned").await, 4);
    // A file that its folder rules out is not even opened.
    lab.write("all/ano=2020/t.pf", "");
    assert_eq!(lab.rows("SELECT count(*), min(id) FROM t WHERE ano > 2022").await, ["200 300"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_broken_link_to_an_archive_is_an_error() {
    let lab = Lab::new();
    lab.rows("COPY (SELECT 1 AS x) TO '@/all/k=1/a.pf'").await;
    let link = |name: &str| std::os::unix::fs::symlink(lab.path("gone"), lab.path(name)).unwrap();
    link("all/notes.txt");
    assert_eq!(lab.rows("SELECT x FROM '@/all/'").await, ["1"]);
    link("all/k=1/b.pf");
    assert_eq!(lab.rows("SELECT x FROM '@/all/*/a*.pf'").await, ["1"]);
    for table in ["all/", "all/*/*.pf"] {
        let error = lab.error(&format!("SELECT x FROM '@/{table}'")).await;
        assert!(error.to_string().contains("b.pf is a link to nothing"), "{error}");
    }
}

#[cfg(unix)]
#[test]
fn many_partitions_need_few_file_handles() {
    let lab = Lab::new();
    let sql = "COPY (SELECT value % 1200 AS k, value FROM range(2400)) TO 'all/' STORED AS PERMAFROST PARTITIONED BY (k); \
               SELECT count(DISTINCT k) AS keys, sum(value) AS total FROM 'all/'";
    let mut shell = std::process::Command::new("sh");
    shell.args([
        "-c",
        "ulimit -n 128 && exec \"$@\"",
        "sh",
        env!("CARGO_BIN_EXE_permafrost"),
        "-m",
        "64m",
        "--format",
        "csv",
        "-c",
        sql,
    ]);
    let output = Run::from(
        shell
            .env("DATAFUSION_EXECUTION_TARGET_PARTITIONS", "2")
            .current_dir(lab.path(""))
            .output()
            .unwrap(),
    )
    .ok();
    assert_eq!(
        (output.as_str(), lab.files().len()),
        ("count\n2400\nkeys,total\n1200,2878800\n", 1200)
    );
}

#[cfg(unix)]
#[tokio::test]
async fn circles_of_links_are_refused_and_not_walked() {
    let lab = Lab::new();
    lab.rows("COPY (SELECT 1 AS a) TO '@/all/t.pf'").await;
    for name in ["all/a", "all/b"] {
        std::os::unix::fs::symlink(".", lab.path(name)).unwrap();
    }
    lab.line("audit all/").fails(1, "loop");
}
