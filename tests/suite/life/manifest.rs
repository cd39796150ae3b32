//! No file of a folder with a manifest goes missing, changes or arrives unnoticed.

use super::*;

async fn two_months() -> Lab {
    let lab = Lab::new();
    for (month, ids) in [("1", 0..2), ("2", 2..4)] {
        export(&lab, &format!("{month}.csv"), ids);
        lab.line(&format!("freeze {month}.csv -o all/{month}.pf")).ok();
    }
    lab.line("add all/ --to all/").ok();
    lab
}

async fn assert_is_noticed(lab: &Lab, file: &str, message: &str) {
    let error = lab.error("SELECT id FROM '@/all/'").await.to_string();
    assert!(error.contains(file) && error.contains(message), "{error}");
    lab.line("verify all/").fails(1, message);
    lab.line("audit all/").fails(1, message);
}

#[tokio::test]
async fn a_missing_swapped_or_unlisted_file_is_an_error() {
    let lab = two_months().await;
    let second = lab.read("all/2.pf");
    std::fs::remove_file(lab.path("all/2.pf")).unwrap();
    assert_is_noticed(&lab, "2.pf", "missing").await;
    assert_eq!(ids_in(&lab, "@/all/1.pf").await, [0, 1]);
    lab.write("all/2.pf", lab.read("all/1.pf"));
    assert_is_noticed(&lab, "2.pf", "not the file").await;
    lab.write("all/2.pf", second);
    export(&lab, "3.csv", [4]);
    lab.line("freeze 3.csv -o 3.pf").ok();
    lab.write("all/3.pf", lab.read("3.pf"));
    assert_is_noticed(&lab, "3.pf", "permafrost add").await;
    lab.line("add all/3.pf --to all/").ok();
    assert_eq!(ids_in(&lab, "@/all/").await, [0, 1, 2, 3, 4]);
}

#[tokio::test]
async fn every_writer_commits_to_a_manifest_above_it() {
    let lab = two_months().await;
    export(&lab, "3.csv", [4]);
    lab.line("freeze 3.csv -o all/late/3.pf").ok();
    lab.rows("COPY (SELECT 5 AS id) TO '@/all/copy.pf'").await;
    lab.rows("COPY (SELECT 6 AS id) TO '@/all/more/' STORED AS PERMAFROST").await;
    create_table(&lab, "@/all/1.pf").await;
    lab.rows("DELETE FROM t WHERE id = 0").await;
    create_table(&lab, "@/all/2.pf").await;
    lab.rows("INSERT OVERWRITE t VALUES (7, 'seven')").await;
    assert_eq!(ids_in(&lab, "@/all/").await, [1, 4, 5, 6, 7]);
    lab.line("verify all/").ok();
}

#[tokio::test]
async fn a_damaged_manifest_says_how_to_rebuild_it() {
    let lab = two_months().await;
    let name = lab.files().into_iter().find(|name| name.ends_with(".json")).unwrap();
    lab.write(&name, String::from_utf8(lab.read(&name)).unwrap().replace("1.pf", "7.pf"));
    assert_is_noticed(&lab, "_permafrost", "permafrost add FOLDER --to FOLDER").await;
    std::fs::remove_dir_all(lab.path("all/_permafrost")).unwrap();
    lab.line("add all/ --to all/").ok();
    assert!(lab.line("add 1.csv --to all/").ok().contains("added already"));
}

#[tokio::test]
async fn repair_reaches_a_folder_s_damaged_files() {
    let lab = two_months().await;
    let mut bytes = lab.read("all/1.pf");
    let position = bytes.len() - 20;
    bytes[position] ^= 1;
    lab.write("all/1.pf", bytes);
    assert_eq!(ids_in(&lab, "@/all/").await, [0, 1, 2, 3]);
    lab.line("repair all/").ok();
    lab.line("verify all/").ok();
}

#[tokio::test]
async fn copy_and_insert_leave_a_plain_folder_plain() {
    let lab = Lab::new();
    lab.rows("COPY (SELECT 1 AS id) TO '@/all/' STORED AS PERMAFROST").await;
    create_table(&lab, "@/all/").await;
    lab.rows("INSERT INTO t VALUES (2), (3)").await;
    lab.rows("DELETE FROM t WHERE id = 3").await;
    assert_eq!(lab.files().len(), 2);
}

/// Two months, and the file that compacting them makes, with the names of the two.
fn months_and_their_merger(lab: &Lab) -> (Vec<String>, Vec<u8>) {
    for (name, ids) in [("1.csv", 0..2), ("2.csv", 2..4)] {
        export(lab, name, ids);
    }
    lab.line("add 1.csv 2.csv --to all/").ok();
    let mut names = Vec::from_iter(
        crate::support::files_in(lab.path("all").as_ref()).iter().filter_map(|path| {
            Some(format!(
                "all/{}",
                path.file_name()?.to_str().filter(|name| name.ends_with("permafrost"))?
            ))
        }),
    );
    names.sort();
    lab.run(&["freeze", &names[0], &names[1], "-o", "merged.pf"]).ok();
    (names, lab.read("merged.pf"))
}

#[test]
fn a_new_manifest_does_not_take_in_the_same_rows_twice() {
    let lab = Lab::new();
    let (names, merged) = months_and_their_merger(&lab);
    lab.write(&names[0], merged);
    std::fs::remove_dir_all(lab.path("all/_permafrost")).unwrap();
    lab.line("add all --to all/").fails(1, "already");
}

#[test]
fn a_commit_whose_staged_file_is_gone_deletes_nothing() {
    use sha2::{Digest, Sha256};
    let lab = Lab::new();
    let (names, merged) = months_and_their_merger(&lab);
    let digest = lab.line("audit merged.pf --json").json()["digest"].clone();
    let manifest = serde_json::json!({
        "format": 1, "number": 99, "writes": [], "removed": [names[1][4..]],
        "files": [{
            "path": names[0][4..], "bytes": merged.len(), "rows": 4, "digest": digest, "layout": "",
            "staged": "_permafrost/_staging-0/1.staged",
        }],
    });
    let sha256 = hex::encode(Sha256::digest(manifest.to_string()));
    let document = serde_json::json!({"sha256": sha256, "manifest": manifest});
    lab.write(&format!("all/_permafrost/{:020}.json", 99), document.to_string());
    export(&lab, "3.csv", 4..6);
    assert_eq!(lab.line("add 3.csv --to all/").code, 1);
    lab.run(&["diff", "2.csv", &names[1]]).ok();
}

#[test]
fn a_missing_file_does_not_keep_the_others_from_repair() {
    let lab = Lab::new();
    let (names, _) = months_and_their_merger(&lab);
    let intact = lab.read(&names[1]);
    lab.write(&names[1], [&[0; 4], &intact[4..]].concat());
    std::fs::remove_file(lab.path(&names[0])).unwrap();
    lab.line("repair all/").fails(1, "is missing");
    assert!(lab.read(&names[1]) == intact);
}
