//! What stores do that a store in memory does not.

use datafusion_permafrost::*;
use futures::TryStreamExt;
use hyper::Method;

use super::front::{Mishap, is_conditional_write, query_of};
use super::{Bucket, azure};
use crate::support::Lab;

const ROWS: &str = "SELECT value AS id FROM range(5)";

async fn add_rows(lab: &Lab, name: &str, rows: &str, folder: &str) -> Result<()> {
    lab.write(name, format!("id\n{rows}\n"));
    let options = AddOptions::new(FreezeFileOptions::new(WriteOptions::new().with_level(1)));
    add(&lab.ctx, &[&lab.path(name)], folder, &options).await.map(drop)
}

async fn keys(bucket: &Bucket) -> Vec<String> {
    bucket.store().list(None).map_ok(|meta| meta.location.into()).try_collect().await.unwrap()
}

#[tokio::test]
async fn each_container_of_an_account_is_its_own_store() {
    let Some(bucket) = Bucket::azure().await else { return };
    let url = |name| format!("abfss://{name}@{}.dfs.core.windows.net/t.pf", azure::ACCOUNT);
    let (live, backup, lab) = (url("bucket"), url("backup"), Lab::new());
    bucket.register(&lab, &live).unwrap();
    bucket.register(&lab, &backup).unwrap();
    lab.rows(&format!("COPY ({ROWS}) TO '{live}'")).await;
    lab.rows(&format!("COPY (SELECT 7 AS id) TO '{backup}'")).await;
    let sums = format!("SELECT sum(id) FROM '{live}' UNION ALL SELECT sum(id) FROM '{backup}'");
    assert_eq!(lab.rows(&format!("{sums} ORDER BY 1")).await, ["7", "10"]);

    // The command makes its stores from the environment, for other formats too.
    let script = format!(
        "DELETE FROM '{backup}'; COPY (SELECT 1 AS n) TO '{live}.csv';
         COPY (SELECT 2 AS n) TO '{backup}.csv';
         SELECT (SELECT sum(id) FROM '{live}') + n AS total FROM '{live}.csv'"
    );
    let mut command = lab.command(&["--format", "csv", "-c", &script]);
    for (name, value) in &bucket.options {
        command.env(name.replace('.', "_").to_uppercase(), value);
    }
    let run = crate::support::Run::from(command.output().unwrap());
    assert!(run.ok().ends_with("total\n11\n"));
}

#[tokio::test]
async fn a_table_is_never_moved_to_another_endpoint() {
    let (live, backup) = (Bucket::s3(), Bucket::s3());
    let lab = live.lab();
    lab.rows(&format!("COPY ({ROWS}) TO 's3://bucket/t.pf'")).await;
    lab.rows("CREATE EXTERNAL TABLE live STORED AS PERMAFROST LOCATION 's3://bucket/t.pf'").await;
    live.register(&lab, "s3://bucket/other.pf").unwrap();
    let error = backup.register(&lab, "s3://bucket/t.pf").unwrap_err();
    assert!(error.to_string().contains("the table live"), "{error}");
    assert_eq!(lab.rows("SELECT sum(id) FROM live").await, ["10"]);

    lab.rows("DROP TABLE live").await;
    backup.register(&lab, "s3://bucket/t.pf").unwrap();
}

#[tokio::test]
async fn a_write_whose_answer_is_lost_counts_once() {
    for bucket in Bucket::all().await {
        let (lab, url) = (bucket.lab(), bucket.url);
        bucket.front.fail_once(Mishap::LostAnswer);
        let rows = lab.ctx.sql(ROWS).await.unwrap();
        freeze(rows, &format!("{url}one.pf"), &WriteOptions::new()).await.unwrap();
        add_rows(&lab, "a.csv", "0\n1\n2\n3\n4", &format!("{url}t/")).await.unwrap();

        for table in [format!("'{url}one.pf'"), format!("'{url}t/'")] {
            bucket.front.fail_once(Mishap::LostAnswer);
            let delete = format!("DELETE FROM {table} WHERE id = (SELECT max(id) FROM {table})");
            assert_eq!(lab.rows(&delete).await, ["1"], "{table}");
            bucket.front.fail_once(Mishap::Hangup(Box::new(|| ())));
            lab.rows(&format!("INSERT OVERWRITE {table} SELECT id * 10 FROM {table}")).await;
            assert_eq!(lab.rows(&format!("SELECT sum(id) FROM {table}")).await, ["60"], "{table}");
        }
    }
}

#[tokio::test]
async fn a_large_write_whose_answer_is_lost_is_a_success() {
    for bucket in Bucket::all().await {
        let lab = bucket.lab();
        let mut mishap = Some(Mishap::LostAnswer);
        bucket.front.fail(move |request| {
            let query = query_of(request);
            let completes = request.method() == Method::POST && query.contains_key("uploadId")
                || query.get("comp").is_some_and(|operation| operation == "blocklist");
            mishap.take_if(|_| completes)
        });
        let rows = "SELECT random() AS a, random() AS b FROM range(700000)";
        let options = "level 1, read_back false, predictors 'a=float_bits,b=float_bits'";
        let file = format!("'{}large.pf'", bucket.url);
        lab.rows(&format!("COPY ({rows}) TO {file} OPTIONS ({options})")).await;
        assert_eq!(lab.rows(&format!("SELECT count(*) FROM {file}")).await, ["700000"]);
    }
}

#[tokio::test]
async fn a_write_that_may_have_been_overtaken_is_not_repeated() {
    let bucket = Bucket::gcs();
    let lab = bucket.lab();
    lab.rows(&format!("COPY ({ROWS}) TO 'gs://bucket/t.pf'")).await;
    lab.rows("COPY (SELECT value AS id FROM range(3)) TO '@/rival.pf'").await;
    let rival = hyper::Request::put("/bucket/t.pf").body(lab.read("rival.pf").into()).unwrap();
    let cloud = bucket.cloud.clone();
    bucket.front.fail_once(Mishap::Hangup(Box::new(move || drop(cloud(rival)))));

    let table = "'gs://bucket/t.pf'";
    let delete = format!("DELETE FROM {table} WHERE id = (SELECT max(id) FROM {table})");
    assert!(lab.error(&delete).await.to_string().contains("unknown whether"));
    assert_eq!(lab.rows(&format!("SELECT count(*) FROM {table}")).await, ["3"]);
}

#[tokio::test]
async fn a_conflict_that_wrote_nothing_is_tried_again() {
    let bucket = Bucket::s3();
    let lab = bucket.lab();
    let mut writes = 0;
    bucket.front.fail(move |request| {
        writes += usize::from(is_conditional_write(request));
        let conflicts = is_conditional_write(request) && writes % 2 == 1;
        conflicts.then_some(Mishap::Refusal(409, "ConditionalRequestConflict"))
    });
    add_rows(&lab, "a.csv", "1", "s3://bucket/t/").await.unwrap();
    add_rows(&lab, "b.csv", "2", "s3://bucket/t/").await.unwrap();
    let rows = lab.ctx.sql(ROWS).await.unwrap();
    freeze(rows, "s3://bucket/one.pf", &WriteOptions::new()).await.unwrap();
    assert_eq!(lab.rows("SELECT sum(id) FROM 's3://bucket/t/'").await, ["3"]);
    assert!(keys(&bucket).await.iter().any(|key| key.ends_with(".json")));
}

#[tokio::test]
async fn no_change_needs_a_copy_and_each_erases() {
    for bucket in Bucket::all().await {
        bucket.front.fail(|request| {
            let copies =
                request.headers().keys().any(|name| name.as_str().ends_with("copy-source"));
            copies.then_some(Mishap::Refusal(400, "InvalidRequest"))
        });
        let (lab, url) = (bucket.lab(), bucket.url);
        add_rows(&lab, "a.csv", "1\n2\n3", &format!("{url}listed/")).await.unwrap();
        lab.rows(&format!("COPY (SELECT value AS id FROM range(1, 4)) TO '{url}plain/a.pf'")).await;
        for folder in ["listed", "plain"] {
            for id in [1, 2] {
                lab.rows(&format!("DELETE FROM '{url}{folder}/' WHERE id = {id}")).await;
            }
            assert_eq!(lab.rows(&format!("SELECT id FROM '{url}{folder}/'")).await, ["3"]);
        }
        let mut files = keys(&bucket).await;
        files.retain(|key| !key.contains("_permafrost/0"));
        assert_eq!(files.len(), 2, "{files:?}");
    }
}

#[tokio::test]
async fn a_neighbour_with_an_odd_name_is_ignored_unless_it_is_an_archive() {
    for bucket in Bucket::all().await {
        let (lab, folder) = (bucket.lab(), format!("{}t/", bucket.url));
        add_rows(&lab, "a.csv", "1", &folder).await.unwrap();
        for key in ["t/Icon%0D", "t/notes//a.txt", "t/a%09b/c.txt"] {
            bucket.put_raw(key).await;
        }
        add_rows(&lab, "b.csv", "2", &folder).await.unwrap();
        for table in [folder.clone(), format!("{folder}*.permafrost")] {
            assert_eq!(lab.rows(&format!("SELECT sum(id) FROM '{table}'")).await, ["3"]);
        }
        let reports = verify(&lab.ctx, &folder, &VerifyOptions::new()).await.unwrap();
        assert!(reports.iter().all(|report| report.ok));

        bucket.put_raw("t/a%09b.permafrost").await;
        let error = lab.error(&format!("SELECT sum(id) FROM '{folder}'")).await.to_string();
        assert!(error.contains(r"t/a\tb.permafrost") && error.contains("rename"), "{error}");
    }
}

#[tokio::test]
async fn a_bucket_with_object_lock_takes_archives_and_says_what_it_forbids() {
    let bucket = Bucket::s3();
    let lab = bucket.lab();
    bucket.front.fail(|request| {
        let lacks =
            request.method() == Method::PUT && !request.headers().contains_key("content-md5");
        lacks.then_some(Mishap::Refusal(400, "InvalidRequest"))
    });
    add_rows(&lab, "a.csv", "1", "s3://bucket/t/").await.unwrap();
    lab.rows(&format!("COPY ({ROWS}) TO 's3://bucket/t.pf'")).await;

    let refusals = [
        (403, "Access Denied because object protected by object lock."),
        (400, "Object is WORM protected and cannot be overwritten"),
        (403, "RetentionPolicyNotMet"),
        (409, "BlobImmutableDueToPolicy"),
    ];
    for (status, code) in refusals {
        bucket.front.fail(move |request| {
            (request.method() == Method::PUT).then_some(Mishap::Refusal(status, code))
        });
        let error = lab.error("DELETE FROM 's3://bucket/t.pf' WHERE id = 1").await;
        assert!(error.to_string().contains("retention lock"), "{error}");
    }
}

#[tokio::test]
async fn a_write_that_nobody_can_confirm_says_so() {
    let bucket = Bucket::gcs();
    let lab = bucket.lab();
    lab.rows(&format!("COPY ({ROWS}) TO 'gs://bucket/t.pf'")).await;
    let mut is_down = false;
    bucket.front.fail(move |request| match is_down {
        true => Some(Mishap::Refusal(400, "Down")),
        false => {
            is_down = is_conditional_write(request);
            is_down.then_some(Mishap::LostAnswer)
        }
    });
    let error = lab.error("DELETE FROM 'gs://bucket/t.pf' WHERE id = 1").await;
    assert!(error.to_string().contains("unknown whether"), "{error}");
}
