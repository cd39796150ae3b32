//! A manifest owns the files beneath it, however they are named.

use super::*;
use crate::support::failing::{Failing, Failure};

fn archives_in(lab: &Lab, folder: &str) -> Vec<String> {
    let is_archive = |name: &String| name.starts_with(folder) && name.ends_with(".permafrost");
    lab.files().into_iter().filter(is_archive).collect()
}

fn year(lab: &Lab, folder: &str, flags: &str) {
    export(lab, "a.csv", 1..3);
    export(lab, "b.csv", 3..5);
    lab.line(&format!("add a.csv --to {folder}")).ok();
    lab.line(&format!("add b.csv --to {folder} {flags}")).ok();
}

#[tokio::test]
async fn a_missing_member_is_missed_through_a_parent_a_subfolder_and_a_glob() {
    let lab = Lab::new();
    year(&lab, "t/2021/", "");
    lab.line("add a.csv --to u/").ok();
    lab.line("add b.csv --to u/2021/").ok();
    export(&lab, "c.csv", 5..6);
    lab.line("add c.csv --to u/2021/").ok();
    for (folder, locations) in
        [("t/", ["t/", "t/*/b*.permafrost"]), ("u/", ["u/2021/", "u/**/*.permafrost"])]
    {
        let gone = archives_in(&lab, &format!("{folder}2021/b")).remove(0);
        std::fs::remove_file(lab.path(&gone)).unwrap();
        for location in locations {
            lab.run(&["verify", location]).fails(1, &gone);
            let error = lab.error(&format!("SELECT sum(id) FROM '@/{location}'")).await;
            assert!(error.to_string().contains(&gone), "{error}");
        }
    }
    assert_eq!(ids_in(&lab, "@/t/*/a*.permafrost").await, [1, 2]);
}

#[tokio::test]
async fn a_change_through_a_parent_or_a_glob_commits_to_the_owner() {
    for location in ["t/", "t/*/*.permafrost", "t/**/*.permafrost"] {
        let lab = Lab::new();
        year(&lab, "t/2021/", "--expires 2001-01-01");
        create_table(&lab, &format!("@/{location}")).await;
        lab.rows("DELETE FROM t WHERE id = 1").await;
        assert_eq!(ids_in(&lab, "@/t/2021/").await, [2, 3, 4]);
        lab.line("prune t/ --yes").ok();
        assert_eq!(ids_in(&lab, "@/t/2021/").await, [2]);
        create_table(&lab, "@/t/").await;
        lab.rows("INSERT OVERWRITE t VALUES (7, 'seven')").await;
        assert_eq!(ids_in(&lab, "@/t/2021/").await, [7]);
    }
}

#[tokio::test]
async fn an_insert_commits_to_the_manifest_of_its_key_s_folder() {
    let lab = Lab::new();
    year(&lab, "t/ano=2021/", "");
    create_table(&lab, "@/t/").await;
    lab.rows("INSERT INTO t VALUES (5, 'five', 2021)").await;
    assert_eq!(ids_in(&lab, "@/t/ano=2021/").await, [1, 2, 3, 4, 5]);

    let files = lab.files();
    let error = lab.error("INSERT INTO t VALUES (6, 'six', 2021), (7, 'seven', 2022)").await;
    assert!(error.to_string().contains("ano=2021"), "{error}");
    assert_eq!(lab.files(), files);
}

#[tokio::test]
async fn a_change_of_several_manifests_is_refused_with_their_folders() {
    let lab = Lab::new();
    year(&lab, "t/2021/", "");
    year(&lab, "t/2022/", "");
    create_table(&lab, "@/t/").await;
    let error = lab.error("DELETE FROM t WHERE id = 1").await.to_string();
    assert!(error.contains("t/2021") && error.contains("t/2022"), "{error}");
    assert_eq!(ids_in(&lab, "@/t/").await, [1, 1, 2, 2, 3, 3, 4, 4]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_does_not_lead_past_a_manifest() {
    let lab = Lab::new();
    export(&lab, "first.csv", 0..1);
    lab.line("add first.csv --to t/").ok();
    year(&lab, "t/2021/", "");
    std::os::unix::fs::symlink("t/2021", lab.path("current")).unwrap();
    create_table(&lab, "@/current/").await;
    lab.rows("INSERT INTO t VALUES (5, 'five')").await;
    lab.rows("DELETE FROM t WHERE id = 1").await;
    assert_eq!(ids_in(&lab, "@/t/").await, [0, 2, 3, 4, 5]);
}

/// Kills `change` at each call that it makes to a bucket, from the same start.
async fn kill_at_each_call(
    set_up: impl AsyncFn(&Lab),
    change: impl AsyncFn(&Lab) -> Result<()>,
    check: impl AsyncFn(&Lab, &Failing),
) {
    for call in 1.. {
        let (lab, store) = crate::support::failing::failing_lab();
        set_up(&lab).await;
        *store.failure.lock().unwrap() = Failure::Death;
        let (_, has_died) = store.failing_at(call, change(&lab)).await;
        check(&lab, &store).await;
        if !has_died {
            return assert!(call > 5);
        }
    }
}

#[tokio::test]
async fn a_subfolder_has_each_row_once_after_a_killed_compaction() {
    let set_up = async |lab: &Lab| {
        for (id, folder) in [(0, ""), (1, "2021/"), (2, "2021/")] {
            let input = export(lab, &format!("{id}.csv"), [id]);
            add(&lab.ctx, &[&input], &format!("test:///t/{folder}"), &adding(quick()))
                .await
                .unwrap();
        }
    };
    let change = async |lab: &Lab| compact(&lab.ctx, "test:///t/").await.map(drop);
    let check =
        async |lab: &Lab, _: &Failing| assert_eq!(ids_in(lab, "test:///t/2021/").await, [1, 2]);
    kill_at_each_call(set_up, change, check).await;
}

#[tokio::test]
async fn a_killed_copy_adds_all_its_rows_to_a_plain_folder_or_none() {
    let copy = |rows: &str| {
        format!(
            "COPY (SELECT value AS id, value AS k FROM range({rows})) TO 'test:///t/' STORED AS PERMAFROST PARTITIONED BY (k)"
        )
    };
    let set_up = async |lab: &Lab| drop(lab.rows(&copy("0, 1")).await);
    let change = async |lab: &Lab| lab.try_batches(&copy("1, 4")).await.map(drop);
    let check = async |lab: &Lab, store: &Failing| {
        let ids = ids_in(lab, "test:///t/").await;
        assert!(ids == [0] || ids == [0, 1, 2, 3], "{ids:?}");
        assert!(store.objects().await.iter().all(|(path, _)| path.extension() != Some("json")));
    };
    kill_at_each_call(set_up, change, check).await;
}

#[tokio::test]
async fn a_killed_rekey_finishes_when_it_is_run_again_with_the_old_key() {
    let [old, new] = [1, 2].map(|byte| Key::new([byte; 32]).unwrap());
    let set_up = async |lab: &Lab| {
        for id in 0..2 {
            let write = FreezeFileOptions::new(quick().with_encrypt(true).with_key(old.clone()));
            let input = export(lab, &format!("{id}.csv"), [id]);
            freeze_file(&lab.ctx, &input, &format!("test:///t/{id}.pf"), &write).await.unwrap();
        }
        let options =
            FreezeFileOptions::default().with_read(ReadOptions::new().with_key(old.clone()));
        add(&lab.ctx, &["test:///t/"], "test:///t/", &AddOptions::new(options)).await.unwrap();
    };
    let options = RekeyOptions::new()
        .with_read(ReadOptions::new().with_key(old.clone()))
        .with_new_key(new.clone());
    let change = async |lab: &Lab| rekey(&lab.ctx, "test:///t/", &options).await.map(drop);
    let check = async |lab: &Lab, store: &Failing| {
        let is_staged =
            |(path, _): &(object_store::path::Path, _)| path.extension() == Some("staged");
        if store.objects().await.iter().any(is_staged) {
            change(lab).await.unwrap();
            let read = UnfreezeOptions::new().with_read(ReadOptions::new().with_key(new.clone()));
            assert_eq!(lab.thaw_from("test:///t/", read).await.unwrap().num_rows(), 2);
        }
    };
    kill_at_each_call(set_up, change, check).await;
}

#[test]
fn a_compacted_file_is_named_after_no_source_and_keeps_its_place() {
    let lab = Lab::new();
    for year in 1968..1972 {
        export(&lab, &format!("{year}.csv"), [year]);
    }
    lab.line("add 1968.csv 1969.csv 1970.csv --to t/").ok();
    lab.line("compact t/").ok();
    let [name] = archives_in(&lab, "t/").try_into().unwrap();
    assert!(name.starts_with("t/compacted-"), "{name}");
    lab.line("add 1971.csv --to t/").ok();
    assert_eq!(lab.line("unfreeze t/ -o - --columns id").ok(), "id\n1968\n1969\n1970\n1971\n");
}

#[tokio::test]
async fn an_insert_through_a_parent_joins_its_only_manifest() {
    let lab = Lab::new();
    year(&lab, "t/2021/", "");
    lab.rows("CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION '@/t/'").await;
    lab.rows("INSERT INTO t VALUES (1, 'again')").await;
    assert_eq!(ids_in(&lab, "@/t/2021/").await, [1, 1, 2, 3, 4]);
    assert_eq!(lab.rows("DELETE FROM t WHERE id = 1").await, ["2"]);
}

#[tokio::test]
async fn a_table_that_is_moved_into_another_keeps_its_files() {
    let lab = Lab::new();
    year(&lab, "inner/", "");
    lab.line("compact inner/").ok();
    let file = archives_in(&lab, "inner/").remove(0);
    let id = file.strip_suffix(".permafrost").unwrap().rsplit('-').next().unwrap();
    // As a compaction leaves it that is killed just after its commit.
    lab.write(&format!("inner/_permafrost/{id}.pending"), "");
    lab.line("add a.csv --to outer/").ok();
    std::fs::rename(lab.path("inner"), lab.path("outer/inner")).unwrap();
    let _ = lab.try_batches("COPY (SELECT 9 AS id) TO '@/outer/' STORED AS PERMAFROST").await;
    assert_eq!(archives_in(&lab, "outer/inner/").len(), 1);
}

#[tokio::test]
async fn a_stray_marker_deletes_no_file_of_the_user() {
    let lab = Lab::new();
    lab.rows("COPY (SELECT 1 AS id) TO '@/t/sales-report-1.permafrost'").await;
    std::fs::create_dir(lab.path("t/_permafrost")).unwrap();
    for name in ["_permafrost/sales-report.pending", "_permafrost/0123456789ab.pending"] {
        lab.write(&format!("t/{name}"), "");
    }
    lab.write("t/0123456789ab.docx", "");
    lab.rows("COPY (SELECT 2 AS id) TO '@/t/' STORED AS PERMAFROST").await;
    assert_eq!(ids_in(&lab, "@/t/").await, [1, 2]);
    assert!(lab.files().contains(&"t/0123456789ab.docx".to_owned()));
}

#[cfg(unix)]
#[tokio::test]
async fn a_manifest_has_nothing_deleted_through_a_link() {
    let lab = Lab::new();
    year(&lab, "t/", "");
    lab.rows("COPY (SELECT 1 AS id) TO '@/elsewhere/v.permafrost'").await;
    std::os::unix::fs::symlink(lab.path("elsewhere"), lab.path("t/link")).unwrap();
    let name = lab.files().into_iter().find(|name| name.ends_with(".json")).unwrap();
    let mut document: serde_json::Value = serde_json::from_slice(&lab.read(&name)).unwrap();
    document["manifest"]["removed"] = ["link/v.permafrost"].into();
    let digest = <sha2::Sha256 as sha2::Digest>::digest(document["manifest"].to_string());
    document["sha256"] = hex::encode(digest).into();
    lab.write(&name, document.to_string());

    let _ = lab.try_batches("COPY (SELECT 9 AS id) TO '@/t/' STORED AS PERMAFROST").await;
    assert_eq!(ids_in(&lab, "@/elsewhere/").await, [1]);
}

#[tokio::test]
async fn a_name_that_a_manifest_cannot_hold_is_refused_before_the_commit() {
    let lab = Lab::new();
    year(&lab, "t/", "");
    for name in ["._x.permafrost", r"a\b.permafrost"] {
        let error = lab.error(&format!("COPY (SELECT 9 AS id) TO '@/t/{name}'")).await;
        assert!(error.to_string().contains("cannot list"), "{error}");
        assert_eq!(ids_in(&lab, "@/t/").await, [1, 2, 3, 4]);
    }
}
