//! Whatever fails, the target is one complete file, old or new.

use std::sync::atomic::Ordering;

use datafusion_permafrost::*;
use futures::{StreamExt, TryStreamExt};
use object_store::ObjectStore;

use crate::support::failing::failing_lab;
use crate::support::{Lab, Run, sales, wait_until};

#[tokio::test]
async fn each_store_call_of_a_multipart_write_may_fail() {
    let (lab, store) = failing_lab();
    let large = "COPY (SELECT random() AS a, random() AS b, random() AS c FROM range(500000)) TO 'test:///t.pf' OPTIONS (level 1, read_back false, predictors 'a=float_bits,b=float_bits,c=float_bits')";
    let attempt = async || {
        store.without_failures(lab.rows("COPY (SELECT 1 AS a) TO 'test:///t.pf'")).await;
        let expected = if lab.try_batches(large).await.is_ok() { "500000 true" } else { "1 true" };
        let state = "SELECT orig_rows, ok FROM permafrost_audit('test:///t.pf'), permafrost_verify('test:///t.pf')";
        assert_eq!(store.without_failures(lab.rows(state)).await, [expected]);
        assert_eq!(store.open_uploads.load(Ordering::SeqCst), 0);
    };
    store.fail_each_call(attempt).await;
}

#[tokio::test]
async fn each_store_call_of_a_folder_write_or_a_read_may_fail() {
    let (lab, store) = failing_lab();
    let archives = async || {
        store
            .inner
            .list(None)
            .try_collect::<Vec<_>>()
            .await
            .unwrap()
            .iter()
            .filter(|meta| meta.location.extension() == Some("permafrost"))
            .count()
    };
    let write = async || {
        let before = archives().await;
        let outcome = lab
            .try_batches(&format!(
                "COPY ({}) TO 'test:///all/' STORED AS PERMAFROST PARTITIONED BY (ano)",
                sales(50)
            ))
            .await;
        assert_eq!(archives().await, before + if outcome.is_ok() { 5 } else { 0 });
    };
    store.fail_each_call(write).await;
    for version in [1, 2] {
        let copy = format!(
            "COPY ({}) TO 'test:///t{version}.pf' OPTIONS (chunk_rows 2000, level 1, format_version {version})",
            sales(10_000)
        );
        store.without_failures(lab.rows(&copy)).await;
        let read = async || match lab
            .try_batches(&format!("SELECT sum(id) FROM 'test:///t{version}*.pf'"))
            .await
        {
            Ok(batches) => assert_eq!(crate::support::lines(&batches), ["49995000"]),
            Err(error) => {
                assert!(error.kind() == ErrorKind::Io && error.path().is_some(), "{error}")
            }
        };
        store.fail_each_call(read).await;
    }
}

#[tokio::test]
async fn a_file_replaced_during_a_query_is_an_error() {
    let (lab, _) = failing_lab();
    lab.rows("SET datafusion.execution.batch_size = 100").await;
    for path in ["test:///t.pf".to_owned(), lab.path("t.pf")] {
        let copy = format!("COPY ({}) TO '{path}' OPTIONS (chunk_rows 100, level 1)", sales(2000));
        lab.rows(&copy).await;
        let plan = lab
            .ctx
            .sql(&format!("SELECT * FROM '{path}'"))
            .await
            .unwrap()
            .create_physical_plan()
            .await
            .unwrap();
        let mut first = plan.execute(0, lab.ctx.task_ctx()).unwrap();
        first.next().await.unwrap().unwrap();
        lab.rows(&copy).await;
        let error =
            plan.execute(1, lab.ctx.task_ctx()).unwrap().try_collect::<Vec<_>>().await.unwrap_err();
        assert_eq!(datafusion_permafrost::Error::from(error).kind(), ErrorKind::Changed);
    }
}

#[tokio::test]
async fn an_input_that_fails_halfway_leaves_the_old_file_and_nothing_else() {
    let lab = Lab::new();
    lab.rows("COPY (SELECT 1 AS x) TO '@/t.pf'").await;
    let (old, failing) =
        (lab.read("t.pf"), "SELECT value % 3 AS k, 1 / (value - 20000) AS x FROM range(30000)");
    for target in [
        "'@/t.pf' OPTIONS (chunk_rows 1000)",
        "'@/t.pf' OPTIONS (partition_by 'k')",
        "'@/t.pf' OPTIONS (format_version 1)",
        "'@/new/deep/t.pf'",
        "'@/folder/' STORED AS PERMAFROST OPTIONS (chunk_rows 1000)",
    ] {
        assert!(
            lab.error(&format!("COPY ({failing}) TO {target}"))
                .await
                .to_string()
                .contains("Divide by zero")
        );
        assert!(lab.files() == ["t.pf"] && lab.read("t.pf") == old, "{target}");
    }
}

#[cfg(unix)]
#[test]
fn a_full_disk_an_interrupt_or_a_kill_leaves_the_old_file() {
    let lab = Lab::new();
    lab.run(&["-c", "COPY (SELECT 1 AS x) TO 't.pf'"]).ok();
    let (old, endless) = (
        lab.read("t.pf"),
        "COPY (SELECT random() FROM range(100000000000)) TO 't.pf' OPTIONS (level 1)",
    );
    // A limit on file size fails a write just as a full disk does.
    let mut shell = std::process::Command::new("sh");
    shell.args([
        "-c",
        "trap '' XFSZ; ulimit -f 200 && exec \"$@\"",
        "sh",
        env!("CARGO_BIN_EXE_permafrost"),
        "-c",
        endless,
    ]);
    Run::from(shell.current_dir(lab.path("")).output().unwrap()).fails(1, "t.pf: File too large");
    assert!(lab.files() == ["t.pf"] && lab.read("t.pf") == old);
    for signal in ["-INT", "-TERM", "-KILL"] {
        let mut child = lab.command(&["-c", endless]).spawn().unwrap();
        wait_until("bytes are staged", || {
            lab.files().iter().any(|name| name != "t.pf" && !lab.read(name).is_empty())
        });
        std::process::Command::new("sh")
            .args(["-c", "kill \"$@\"", "sh", signal, &child.id().to_string()])
            .status()
            .unwrap();
        assert_eq!(child.wait().unwrap().code(), (signal != "-KILL").then_some(130), "{signal}");
        assert!(
            lab.read("t.pf") == old && (signal == "-KILL" || lab.files() == ["t.pf"]),
            "{signal}"
        );
    }
    assert_eq!(lab.run(&["--format", "csv", "-c", "SELECT x FROM './'"]).ok(), "x\n1\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn of_two_racing_writers_one_whole_file_wins() {
    let lab = Lab::new();
    let write = async |writer: i64, path: &str, overwrite: bool| {
        let table = lab
            .ctx
            .sql(&format!("SELECT {writer} AS writer, value FROM range(5000)"))
            .await
            .unwrap();
        freeze(table, path, &WriteOptions::new().with_chunk_rows(500).with_overwrite(overwrite))
            .await
    };
    for round in 0..10 {
        let (path, overwrite) = (lab.path(&format!("{round}.pf")), round % 2 == 0);
        let (a, b) = tokio::join!(write(1, &path, overwrite), write(2, &path, overwrite));
        assert_eq!(usize::from(a.is_ok()) + usize::from(b.is_ok()), 1 + usize::from(overwrite));
        assert_eq!(
            lab.rows(&format!("SELECT count(DISTINCT writer), sum(value) FROM '{path}'")).await,
            ["1 12497500"]
        );
    }
    assert_eq!(lab.files().len(), 10);
}
