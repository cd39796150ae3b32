//! The catalog holds no value that has gone, and hides no file that has changed.

use crate::support::{Lab, fixture};

fn parts(lab: &Lab) -> Vec<String> {
    lab.files().into_iter().filter(|file| file.ends_with(".catalog")).collect()
}

fn add(lab: &Lab, id: u32, flags: &str) {
    lab.write(&format!("{id}.csv"), format!("id\n{id}\n"));
    lab.line(&format!("add {id}.csv --to t/ --level 1 {flags}")).ok();
}

/// The digests of the archives that it has copies of.
fn copied(lab: &Lab) -> Vec<String> {
    let digests = |part: String| {
        let bytes = lab.read(&part);
        let count = u32::from_le_bytes(bytes[8..12].try_into().unwrap()) as usize;
        Vec::from_iter(bytes[12..].chunks(60).take(count).map(|slot| hex::encode(&slot[..32])))
    };
    let mut all = Vec::from_iter(parts(lab).into_iter().flat_map(digests));
    all.sort();
    all
}

#[track_caller]
fn assert_is_whole(lab: &Lab) {
    let sql = "SELECT digest FROM permafrost_audit('t/') ORDER BY 1";
    let listed = lab.run(&["--format", "csv", "-c", sql]).ok();
    assert_eq!(copied(lab), Vec::from_iter(listed.lines().skip(1)));
}

#[test]
fn each_change_leaves_copies_of_the_members_alone() {
    let lab = Lab::new();
    (1..6).for_each(|id| add(&lab, id, if id == 1 { "--expires 2001-01-01" } else { "" }));
    assert_is_whole(&lab);
    let table = "CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION 't/'";
    lab.line("prune t/ --yes").ok();
    assert_is_whole(&lab);
    for statement in
        ["DELETE FROM t WHERE id = 2", "INSERT INTO t VALUES (9)", "INSERT OVERWRITE t VALUES (1)"]
    {
        lab.run(&["-c", table, "-c", statement]).ok();
        assert_is_whole(&lab);
    }
    std::fs::remove_file(lab.path(lab.files().iter().find(|it| it.ends_with(".json")).unwrap()))
        .unwrap();
    lab.line("add t/ --to t/").ok();
    assert_is_whole(&lab);
}

#[test]
fn a_file_that_is_swapped_for_one_of_its_size_is_noticed() {
    let lab = Lab::new();
    lab.write("1.csv", "id\n1\n");
    lab.line("add 1.csv --to t/").ok();
    let member = lab.files().into_iter().find(|file| file.ends_with(".permafrost")).unwrap();
    let size = lab.read(&member).len();
    let has_its_size = |id: u32| {
        lab.write("1.csv", format!("id\n{}\n", 2 + id % 8));
        lab.line("freeze 1.csv -o other.pf --force").ok();
        lab.read("other.pf").len() == size
    };
    assert!((0..200).any(has_its_size));
    std::fs::rename(lab.path("other.pf"), lab.path(&member)).unwrap();
    lab.run(&["-c", "SELECT sum(id) FROM 't/'"]).fails(1, "not the file that");
}

#[tokio::test]
async fn no_damage_to_a_part_changes_an_answer() {
    let lab = Lab::new();
    add(&lab, 7, "");
    let part = &parts(&lab)[0];
    let bytes = lab.read(part);
    for position in (0..80).chain((80..bytes.len()).step_by(23)) {
        let mut flipped = bytes.clone();
        flipped[position] ^= 0x81;
        lab.write(part, if position % 5 == 0 { &bytes[..position] } else { &flipped });
        let sql = format!("SELECT count(*), max(id) FROM '{}'", lab.path("t/"));
        assert_eq!(Lab::new().rows(&sql).await, ["1 7"]);
    }
    lab.line("compact t/").ok();
    assert_eq!(lab.read(&parts(&lab)[0]), bytes);
}

#[tokio::test]
async fn a_view_sees_what_was_committed_since_its_listing() {
    let lab = Lab::new();
    add(&lab, 1, "");
    lab.rows("CREATE VIEW v AS SELECT * FROM '@/t/'").await;
    add(&lab, 2, "");
    assert_eq!(lab.rows("SELECT sum(id) FROM v").await, ["3"]);
}

#[test]
fn a_released_folder_gains_its_catalog_with_the_next_change() {
    let (lab, folder) = (Lab::new(), fixture("manifest-1"));
    for file in crate::support::files_in(folder.as_ref()) {
        let copy = std::path::Path::new(&lab.path("t")).join(file.strip_prefix(&folder).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file, copy).unwrap();
    }
    lab.line("compact t/").ok();
    assert_is_whole(&lab);
}

#[cfg(unix)]
#[test]
fn a_part_is_no_more_readable_than_its_files() {
    use std::os::unix::fs::PermissionsExt;
    let lab = Lab::new();
    lab.write("1.csv", "id\n1\n");
    std::fs::set_permissions(lab.path("1.csv"), PermissionsExt::from_mode(0o600)).unwrap();
    (1..6).for_each(|id| add(&lab, id, ""));
    let member = lab.files().into_iter().find(|file| file.starts_with("t/1-")).unwrap();
    let header = &lab.read(&member)[..100];
    let holder =
        parts(&lab).into_iter().find(|part| lab.read(part).windows(100).any(|it| it == header));
    assert_eq!(
        std::fs::metadata(lab.path(&holder.unwrap())).unwrap().permissions().mode() & 0o077,
        0
    );
}

#[test]
fn a_copy_does_not_vouch_for_its_file() {
    let lab = Lab::new();
    lab.write("a.csv", "id\n1\n");
    lab.line("add a.csv --to t/ --parity 0 --expires 2001-01-01").ok();
    let name = lab.files().into_iter().find(|name| name.ends_with(".permafrost")).unwrap();
    let mut file = std::fs::File::options().write(true).open(lab.path(&name)).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    std::io::Write::write_all(&mut file, &[0; 100]).unwrap();
    file.set_modified(modified).unwrap();
    lab.line("check a.csv --in t/").fails(1, "magic is wrong");
    lab.line("prune t/ --yes").fails(1, "magic is wrong");
}

#[tokio::test]
async fn an_erasure_reaches_a_catalog_that_has_lost_its_manifest() {
    let lab = Lab::new();
    lab.write("a.csv", "id\n1\n2\n");
    lab.line("add a.csv --to t/").ok();
    let named = |end| lab.files().into_iter().find(|name| name.ends_with(end));
    std::fs::remove_file(lab.path(&named(".json").unwrap())).unwrap();
    lab.rows("DELETE FROM '@/t/' WHERE id = 2").await;
    assert_eq!(named(".catalog"), None);
}
