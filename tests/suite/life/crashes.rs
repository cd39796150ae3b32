//! Whatever stops a change, readers see the old table or the new one, and a second run finishes it.

use std::process::Stdio;
use std::time::Duration;

use super::*;
use crate::support::failing::{Failure, failing_lab};
use crate::support::s3::Server;
use crate::support::{Run, files_in};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    Add,
    Replace,
    Delete,
    Overwrite,
    Compact,
    Prune,
}

const CHANGES: [Change; 6] = [
    Change::Add,
    Change::Replace,
    Change::Delete,
    Change::Overwrite,
    Change::Compact,
    Change::Prune,
];

const DELETE: &str = "DELETE FROM t WHERE id % 10 = 3";
const OVERWRITE: &str = "INSERT OVERWRITE t SELECT * FROM t WHERE id % 10 <> 3";

/// Four months of ten rows in a plain folder. The first two have expired.
async fn set_up(lab: &Lab, folder: &str) {
    for month in 0..4 {
        let source = export(lab, &format!("{month}.csv"), 10 * month..10 * month + 10);
        let write = if month < 2 { quick().with_expires(LONG_AGO) } else { quick() };
        let archive = format!("{folder}{month}.pf");
        freeze_file(&lab.ctx, &source, &archive, &FreezeFileOptions::new(write)).await.unwrap();
    }
    export(lab, "3.csv", 30..45);
    export(lab, "4.csv", 40..50);
}

impl Change {
    fn result(self) -> Vec<i64> {
        match self {
            Self::Add => (0..50).collect(),
            Self::Replace => (0..45).collect(),
            Self::Delete | Self::Overwrite => (0..40).filter(|id| id % 10 != 3).collect(),
            Self::Compact => (0..40).collect(),
            Self::Prune => (20..40).collect(),
        }
    }

    async fn apply(self, lab: &Lab, folder: &str) -> Result<()> {
        let (ctx, options) = (&lab.ctx, adding(quick()).with_replace(self == Self::Replace));
        match self {
            Self::Add => add(ctx, &[&lab.path("4.csv")], folder, &options).await.map(drop),
            Self::Replace => add(ctx, &[&lab.path("3.csv")], folder, &options).await.map(drop),
            Self::Delete => lab.try_batches(DELETE).await.map(drop),
            Self::Overwrite => lab.try_batches(OVERWRITE).await.map(drop),
            Self::Compact => compact(ctx, folder).await.map(drop),
            Self::Prune => {
                prune(ctx, folder, &PruneOptions::new().with_delete(true)).await.map(drop)
            }
        }
    }

    fn arguments(self, folder: &str) -> Vec<String> {
        let sql = |statement: &str| {
            let create =
                format!("CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION '{folder}'");
            vec!["-c".to_owned(), format!("{create}; {statement}")]
        };
        let line = match self {
            Self::Add => format!("add 4.csv --to {folder}"),
            Self::Replace => format!("add 3.csv --to {folder} --replace"),
            Self::Delete => return sql(DELETE),
            Self::Overwrite => return sql(OVERWRITE),
            Self::Compact => format!("compact {folder}"),
            Self::Prune => format!("prune {folder} --yes"),
        };
        line.split(' ').map(str::to_owned).collect()
    }
}

async fn fail_each_call(change: Change, has_manifest: bool, failure: Failure) {
    let ((lab, store), folder) = (failing_lab(), "test:///all/");
    set_up(&lab, folder).await;
    if has_manifest {
        add(&lab.ctx, &[folder], folder, &adding(quick())).await.unwrap();
    }
    create_table(&lab, folder).await;
    *store.failure.lock().unwrap() = failure;
    let start = store.objects().await;
    for call in 1.. {
        let case = format!("{change:?}, {failure:?} at call {call}");
        store.reset_to(&start).await;
        let (outcome, has_failed) = store.failing_at(call, change.apply(&lab, folder)).await;
        let ids = ids_in(&lab, folder).await;
        assert!(
            ids == change.result() || outcome.is_err() && ids.iter().copied().eq(0..40),
            "{case}: {ids:?}"
        );
        if !has_failed {
            return assert!(outcome.is_ok() && call > 5, "{case}: {outcome:?}");
        }
        change.apply(&lab, folder).await.unwrap_or_else(|error| panic!("{case}: {error}"));
        assert_eq!(ids_in(&lab, folder).await, change.result(), "{case}");
        let archives = audit_all(&lab.ctx, folder).await.unwrap().len();
        let (parts, left): (Vec<_>, Vec<_>) =
            store.objects().await.into_iter().partition(|it| it.0.extension() == Some("catalog"));
        let copies = parts.iter().map(|(_, bytes)| usize::from(bytes[8])).sum::<usize>();
        let left = Vec::from_iter(left.into_iter().map(|(path, _)| path));
        assert_eq!((left.len(), copies), (archives + 1, archives), "{case}: {left:?}");
    }
}

#[tokio::test]
async fn each_store_call_may_lose_its_answer() {
    for change in CHANGES {
        fail_each_call(change, true, Failure::LostAnswer).await;
    }
}

#[tokio::test]
async fn a_writer_may_die_at_each_store_call() {
    for change in CHANGES {
        fail_each_call(change, true, Failure::Death).await;
    }
}

#[tokio::test]
async fn a_plain_folder_may_be_left_at_each_store_call() {
    for change in CHANGES {
        fail_each_call(change, false, Failure::Death).await;
    }
}

#[tokio::test]
async fn a_killed_command_leaves_the_old_table_or_the_new_one() {
    for change in CHANGES {
        let mut delay = Duration::from_millis(10);
        loop {
            let lab = Lab::new();
            set_up(&lab, &lab.path("all/")).await;
            let mut command = lab.command(&[]);
            command.args(change.arguments("all/"));
            let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(delay);
            child.kill().unwrap();
            let has_finished = child.wait().unwrap().success();
            let ids = ids_in(&lab, "@/all/").await;
            assert!(
                ids == change.result() || !has_finished && ids.iter().copied().eq(0..40),
                "{change:?}"
            );
            if has_finished {
                break;
            }
            Run::from(command.output().unwrap()).ok();
            assert_eq!(ids_in(&lab, "@/all/").await, change.result(), "{change:?}");
            delay = delay.mul_f64(1.25);
            assert!(delay < Duration::from_secs(60), "{change:?} never succeeds");
        }
    }
}

/// The loser of a race retries, or fails having changed nothing.
async fn race(lab: &Lab, server: &Server, folder: &str, stored_at: &str, rivals: [Change; 2]) {
    set_up(lab, stored_at).await;
    let children = rivals.map(|change| {
        let mut command = lab.command(&[]);
        server.configure(&mut command).args(change.arguments(folder));
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    });
    let runs = children.map(|child| Run::from(child.wait_with_output().unwrap()));
    assert!(runs.iter().any(|run| run.code == 0), "{runs:?}");
    for (change, run) in rivals.iter().zip(&runs).filter(|(_, run)| run.code != 0) {
        assert!(run.code == 1 && run.err.contains("again"), "{run:?}");
        Run::from(
            server
                .configure(&mut lab.command(&[]))
                .args(change.arguments(folder))
                .output()
                .unwrap(),
        )
        .ok();
    }
    // Whether the DELETE saw the row 43 depends on who came first.
    let certain = |ids: Vec<i64>| Vec::from_iter(ids.into_iter().filter(|&id| id != 43));
    let [one, other] = rivals.map(Change::result);
    let stays = |id: &i64| match id {
        0..40 => one.contains(id) && other.contains(id),
        _ => one.contains(id) || other.contains(id),
    };
    let expected = certain((0..50).filter(stays).collect());
    assert_eq!(certain(ids_in(lab, stored_at).await), expected, "{rivals:?} {runs:?}");
    let archives = audit_all(&lab.ctx, stored_at).await.unwrap().len();
    let mut left = files_in(stored_at.as_ref());
    left.retain(|file| file.extension() != Some("catalog".as_ref()));
    assert_eq!(left.len(), archives + 1, "{rivals:?}");
}

#[tokio::test]
async fn racing_writers_lose_no_change_and_repeat_none() {
    use Change::*;
    for rivals in
        [[Add, Add], [Add, Delete], [Delete, Compact], [Replace, Compact], [Prune, Delete]]
    {
        let (lab, server) = (Lab::new(), Server::start());
        race(&lab, &server, "all/", &lab.path("all/"), rivals).await;
        let stored_at = format!("{}/all/", server.bucket().display());
        race(&lab, &server, "s3://bucket/all/", &stored_at, rivals).await;
    }
}
