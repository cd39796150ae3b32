//! Folders whose old files are in cold storage, on S3 and Azure.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::TryStreamExt;
use hyper::{Method, Request};
use object_store::ObjectStoreExt;

use super::Bucket;
use super::front::{Mishap, query_of};
use crate::support::{Lab, Run};

/// A bucket with the command at its door. In a command line, `T/` is a folder in it.
struct Vault {
    bucket: Bucket,
    lab: Lab,
    class: &'static str,
}

impl Vault {
    async fn both() -> Vec<Self> {
        let buckets = [(Bucket::moto().await, "DEEP_ARCHIVE"), (Bucket::azure().await, "Archive")];
        let vault = |(bucket, class): (Option<Bucket>, _)| {
            Some(Self { bucket: bucket?, lab: Lab::new(), class })
        };
        buckets.into_iter().filter_map(vault).collect()
    }

    fn is_s3(&self) -> bool {
        self.bucket.url.starts_with("s3")
    }

    fn run(&self, words: &[&str]) -> Run {
        let folder = format!("{}t/", self.bucket.url);
        let words = Vec::from_iter(
            words.iter().map(|it| it.replace("T/", &folder).replace("COLD", self.class)),
        );
        let mut command = self.lab.command(&Vec::from_iter(words.iter().map(String::as_str)));
        command.envs(
            self.bucket
                .options
                .iter()
                .map(|(name, value)| (name.replace('.', "_").to_uppercase(), value)),
        );
        command.output().unwrap().into()
    }

    fn line(&self, line: &str) -> Run {
        self.run(&Vec::from_iter(line.split_whitespace()))
    }

    fn sql(&self, sql: &str) -> Run {
        self.run(&["-q", "--format", "csv", "-c", sql])
    }

    fn value(&self, sql: &str) -> String {
        self.sql(sql).ok().lines().last().unwrap().to_owned()
    }

    fn add(&self, year: u32, flags: &str) {
        let rows = String::from_iter((1..=3).map(|n| format!("{year},{n},{n}.5,name{year}-{n}\n")));
        self.lab.write(&format!("{year}.csv"), format!("ano,n,total,name\n{rows}"));
        self.line(&format!("add {year}.csv --to T/ --level 1 {flags}")).ok();
    }

    async fn keys(&self, part: &str) -> Vec<String> {
        let all = self.bucket.store().list(None).map_ok(|meta| meta.location.to_string());
        let all: Vec<String> = all.try_collect().await.unwrap();
        all.into_iter().filter(|key| key.contains(part)).collect()
    }

    /// As a rule of the bucket would.
    async fn chill(&self, part: &str) {
        for key in self.keys(part).await {
            let path = format!("{}{key}", self.bucket.root);
            let request = match self.is_s3() {
                true => Request::put(&path)
                    .header("x-amz-copy-source", &path)
                    .header("x-amz-storage-class", "GLACIER"),
                false => {
                    Request::put(format!("{path}?comp=tier")).header("x-ms-access-tier", "Archive")
                }
            };
            let request = request.header("content-length", 0).body(Bytes::new()).unwrap();
            assert!((self.bucket.cloud)(request).await.status().is_success());
        }
    }

    fn states(&self) -> Vec<String> {
        let report = self.line("retrieve T/ --json").json();
        report["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["state"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Runs the commands that a refusal gives, with the words that a shell would make of them.
    fn follow(&self, refusal: &Run) {
        for command in refusal.err.split('`').filter(|it| it.starts_with("permafrost retrieve")) {
            let script = format!("printf '%s\\n' {command}");
            let words =
                Run::from(std::process::Command::new("sh").args(["-c", &script]).output().unwrap())
                    .ok();
            self.run(&Vec::from_iter(words.lines().skip(1))).ok();
        }
    }

    /// All but the later pages of listings.
    fn requests_of(&self, work: impl FnOnce()) -> Vec<String> {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let shared = seen.clone();
        self.bucket.front.fail(move |request| {
            if !["continuation-token", "marker"]
                .iter()
                .any(|it| query_of(request).contains_key(*it))
            {
                shared.lock().unwrap().push(format!("{} {}", request.method(), request.uri()));
            }
            None
        });
        work();
        std::mem::take(&mut seen.lock().unwrap())
    }
}

const DELETE: &str =
    "CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION 'T/'; DELETE FROM t WHERE";

#[tokio::test]
async fn what_needs_no_cold_row_is_answered_and_the_rest_counts_its_files() {
    for vault in Vault::both().await {
        vault.add(2015, "--storage-class COLD");
        vault.add(2016, "");
        vault.chill("t/2016").await;
        vault.add(2024, "");
        assert_eq!(vault.states(), ["cold", "cold", "warm"]);

        let requests = vault.requests_of(|| {
            assert_eq!(vault.value("SELECT sum(total) FROM 'T/' WHERE ano = 2024"), "7.5");
            assert_eq!(vault.value("SELECT count(*), min(ano), sum(n) FROM 'T/'"), "9,2015,18");
            assert_eq!(vault.value("SELECT count(*) FROM permafrost_sources('T/')"), "3");
            vault.line("audit T/").ok();
            vault.line("prune T/ --yes").ok();
        });
        assert!(!requests.iter().any(|it| it.contains("/t/201")), "{requests:#?}");
        assert!(vault.line("add 2015.csv --to T/").err.contains("no byte of it was read"));

        let one = vault.sql("SELECT sum(total) FROM 'T/' WHERE ano = 2015 AND name <> '$it''s'");
        assert!(
            one.err.contains("t/2015-") && one.err.contains("1 file of") && one.out.is_empty(),
            "{one:?}"
        );
        let year = |year| format!("SELECT name FROM 'T/' WHERE ano = {year}");
        vault.sql(&format!("{} UNION {}", year(2015), year(2016))).fails(1, "2 files of");
        for line in
            ["unfreeze T/ -o all.csv", "extract T/ -o back/", "check 2015.csv 2016.csv --in T/"]
        {
            vault.line(line).fails(1, "2 files of");
        }
        assert!(vault.lab.files().iter().all(|file| file.starts_with("20")));

        let verified = vault.line("verify T/");
        assert_eq!(
            (
                verified.code,
                verified.out.matches("COLD").count(),
                verified.out.matches(": ok").count()
            ),
            (1, 2, 1)
        );
        vault.follow(&one);
        assert_eq!(vault.states(), ["warm", "cold", "warm"]);
        assert_eq!(vault.value("SELECT sum(total) FROM 'T/' WHERE ano = 2015"), "7.5");
    }
}

#[tokio::test]
async fn a_change_waits_for_its_files_and_keeps_their_class() {
    for vault in Vault::both().await {
        vault.add(2015, "--storage-class COLD");
        vault.add(2016, "--storage-class COLD --expires 2001-01-01");
        vault.add(2023, "");
        vault.add(2024, "");
        let cold = vault.keys("t/201").await;
        assert_eq!(vault.line("compact T/ --json").json()["files_after"], 3);
        assert_eq!(vault.keys("t/201").await, cold);
        vault.line("prune T/ --yes").ok();

        let (before, delete) =
            (vault.keys("").await, format!("{DELETE} name IN ('name2015-3', 'name2024-3')"));
        let refusal = vault.sql(&delete);
        assert!(refusal.err.contains("1 file of"), "{refusal:?}");
        vault.sql(&format!("{DELETE} ano = 2015")).fails(1, "--where \"ano = 2015\"");
        assert_eq!(vault.keys("").await, before);

        vault.follow(&refusal);
        assert_eq!(vault.value(&delete), "2");
        // Azure restores by changing the class.
        assert_eq!(vault.states(), [if vault.is_s3() { "cold" } else { "warm" }, "warm"]);
        assert_eq!(
            vault.value("SELECT count(*), max(name) FROM 'T/' WHERE ano = 2015"),
            "2,name2015-2"
        );
    }
}

#[tokio::test]
async fn a_file_is_written_cold_once_and_never_read() {
    for vault in Vault::both().await {
        let copy = "COPY (SELECT value AS n, value % 2 AS part FROM range(6)) TO 'T/' STORED AS PERMAFROST \
                    PARTITIONED BY (part) OPTIONS (storage_class 'COLD')";
        let mut requests = vault.requests_of(|| drop(vault.sql(copy).ok()));
        requests.retain(|it| it.ends_with(".permafrost") && !it.starts_with("HEAD"));
        assert!(
            requests.len() == 2 && requests.iter().all(|it| it.starts_with("PUT")),
            "{requests:#?}"
        );

        // A name that the user chose is staged first.
        vault.lab.write("7.csv", "n,part\n7,1\n");
        let mut is_first = true;
        vault.bucket.front.fail(move |request| {
            let is_last_upload =
                request.method() == Method::PUT && request.uri().path().ends_with("7.pf");
            (is_last_upload && std::mem::take(&mut is_first)).then_some(Mishap::LostAnswer)
        });
        vault.line("freeze 7.csv -o T/7.pf --storage-class COLD").ok();
        assert_eq!(vault.states(), ["cold"; 3]);
        assert_eq!(vault.value("SELECT count(*), sum(n) FROM 'T/'"), "7,22");
        vault.line("freeze 7.csv --storage-class COLD").fails(1, "for a bucket");
    }
}

#[tokio::test]
async fn cold_records_and_a_lost_catalog_are_named_and_mended() {
    for vault in Vault::both().await {
        vault.add(2015, "--storage-class COLD");
        vault.add(2024, "");
        vault.chill("_permafrost/").await;
        vault.sql("SELECT count(*) FROM 'T/'").fails(1, "a rule of the bucket");
        vault.run(&["retrieve", "T/", "--where", "ano = 2024", "--yes", "--wait"]).ok();
        assert_eq!(vault.states(), ["cold", "warm"]);

        for key in vault.keys(".catalog").await {
            vault.bucket.store().delete(&key.into()).await.unwrap();
        }
        let refusal = vault.sql("SELECT count(*) FROM 'T/'");
        assert!(refusal.err.contains("1 file of"), "{refusal:?}");
        vault.follow(&refusal);
        vault.add(2025, "");
        vault.chill(".permafrost").await;
        assert_eq!(vault.value("SELECT count(*) FROM 'T/'"), "9");
    }
}

#[tokio::test]
async fn an_erasure_spares_a_cold_part_with_the_only_copies() {
    let Some(vault) = Vault::both().await.into_iter().find(Vault::is_s3) else { return };
    vault.add(2015, "--storage-class COLD");
    vault.add(2024, "");
    vault.chill("00001-").await;
    let erase = || vault.sql("DELETE FROM 'T/2024*.permafrost' WHERE n = 1");
    let refusal = erase();
    vault.follow(&refusal);
    refusal.fails(1, "a rule of the bucket");
    erase().ok();
    assert_eq!(vault.states(), ["cold", "warm"]);
    assert_eq!(vault.value("SELECT count(*) FROM 'T/'"), "5");
}

#[tokio::test]
async fn a_restore_that_is_refused_or_under_way_says_so() {
    let Some(vault) = Vault::both().await.into_iter().find(Vault::is_s3) else { return };
    vault.add(2015, "--storage-class COLD");
    let answer = |status, code| {
        vault
            .bucket
            .front
            .fail(move |it| (it.method() == Method::POST).then_some(Mishap::Refusal(status, code)));
        vault.line("retrieve T/ --yes --json")
    };
    assert_eq!(answer(409, "RestoreAlreadyInProgress").json()["files"][0]["state"], "restoring");
    answer(403, "AccessDenied").fails(1, "access denied");
}

#[tokio::test]
async fn one_of_forty_files_takes_a_dozen_requests() {
    let vault = Vault { bucket: Bucket::s3(), lab: Lab::new(), class: "" };
    for year in 1981..=2020 {
        vault.add(year, "");
        assert!(vault.keys(".catalog").await.len() <= 4);
    }
    let requests = vault.requests_of(|| {
        assert_eq!(vault.value("SELECT sum(total) FROM 'T/' WHERE ano = 2015"), "7.5")
    });
    assert!(requests.len() <= 12, "{requests:#?}");
    assert_eq!(
        requests
            .iter()
            .filter(|it| it.contains("list-type") && !it.contains("_permafrost"))
            .count(),
        1
    );
}
