//! Files that earlier releases wrote, which every later one must read, and crafted ones that it must refuse.

use arrow::ipc::reader::FileReader;
use datafusion_permafrost::*;
use futures::TryStreamExt;

use crate::support::{Lab, files_in, fixture};

fn archives(folder: &str) -> Vec<std::path::PathBuf> {
    let mut paths = files_in(fixture(folder).as_ref());
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "permafrost"));
    assert!(!paths.is_empty());
    paths
}

#[tokio::test]
async fn golden_files_give_their_rows() {
    let lab = Lab::new();
    lab.rows(&format!("SET permafrost.key_file = '{}'", fixture("keys/identity.txt"))).await;
    for path in archives("format-2") {
        let name = path.to_str().unwrap();
        let reader =
            FileReader::try_new(std::fs::File::open(path.with_extension("arrow")).unwrap(), None)
                .unwrap();
        let stream = unfreeze(&lab.ctx, name, &UnfreezeOptions::new()).await.unwrap();
        assert_eq!(stream.schema(), reader.schema(), "{name}");
        let rows = |batches: Vec<arrow::array::RecordBatch>| {
            batches
                .iter()
                .flat_map(|batch| (0..batch.num_rows()).map(|row| batch.slice(row, 1)))
                .collect::<Vec<_>>()
        };
        assert!(
            rows(stream.try_collect().await.unwrap()) == rows(reader.map(Result::unwrap).collect()),
            "{name}"
        );
        assert!(
            verify(&lab.ctx, name, &VerifyOptions::new().with_deep(true)).await.unwrap()[0].ok,
            "{name}"
        );
    }
}

#[test]
fn the_golden_folder_gives_its_rows_and_its_past() {
    let (lab, folder) = (Lab::new(), fixture("manifest-1/"));
    let rows = |sql: String| lab.run(&["--format", "csv", "-c", &sql]).ok();
    assert_eq!(
        rows(format!("SELECT * FROM '{folder}' ORDER BY id")),
        "id,total\n1,1.50\n2,2.75\n3,3.25\n"
    );
    assert_eq!(
        rows(format!("SELECT name, rows FROM permafrost_sources('{folder}') ORDER BY name")),
        "name,rows\n01.csv,1\n02.csv,1\n03.csv,2\n"
    );
    lab.run(&["verify", "--deep", &folder]).ok();
}

/// Its `compact` was killed after the commit, so the merged file is staged and the old ones are there.
#[test]
fn the_golden_folder_with_an_unfinished_commit_is_read_and_finished() {
    let lab = Lab::new();
    let folder = fixture("manifest-1-unfinished");
    for file in files_in(folder.as_ref()) {
        let copy = std::path::Path::new(&lab.path("t")).join(file.strip_prefix(&folder).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file, copy).unwrap();
    }
    assert_eq!(lab.line("unfreeze t/ -o -").ok(), "id\n1\n2\n");
    lab.write("3.csv", "id\n3\n");
    lab.line("add 3.csv --to t/").ok();
    assert_eq!(lab.line("unfreeze t/ -o -").ok(), "id\n1\n2\n3\n");
    assert_eq!(files_in(lab.path("t").as_ref()).len(), 4);
}

#[cfg(target_os = "linux")]
#[test]
fn crafted_files_with_valid_digests_are_refused_within_a_gigabyte() {
    for path in archives("hostile") {
        let (name, path) = (path.file_name().unwrap().to_str().unwrap(), path.to_str().unwrap());
        let capped = |arguments: &[&str]| {
            let mut shell = std::process::Command::new("sh");
            shell
                .args([
                    "-c",
                    "ulimit -d 1000000 && exec \"$@\"",
                    "sh",
                    env!("CARGO_BIN_EXE_permafrost"),
                ])
                .args(arguments);
            crate::support::Run::from(shell.output().unwrap())
        };
        for flags in [&[][..], &["--no-verify"]] {
            let run = capped(&[&["unfreeze", path, "-o", "-"], flags].concat());
            if name.starts_with("refused_") { run.fails(1, name) } else { drop(run.ok()) }
        }
        assert_eq!(
            capped(&["verify", "--deep", path]).code,
            i32::from(!name.starts_with("readable_")),
            "{name}"
        );
    }
}
