//! The binary against an S3 and HTTP server on loopback.

use hyper::Method;

use crate::support::s3::{Fault, SECRET, Server};
use crate::support::{Lab, Run, files_in, sales};

#[test]
fn sql_and_every_command_work_in_a_bucket() {
    let (lab, server) = (Lab::new(), Server::start());
    let script = format!(
        "COPY ({}) TO 's3://bucket/all/' STORED AS PERMAFROST PARTITIONED BY (ano);
         CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION 's3://bucket/all/';
         INSERT INTO t VALUES (1000, 2021, 'N', 1.5);
         SELECT count(id) FROM 's3://bucket/all/ano=202[12]/*.permafrost';
         SELECT count(*) FROM permafrost_audit('s3://bucket/all')",
        sales(500)
    );
    assert_eq!(
        server.sql(&lab, &script).ok().lines().skip(1).step_by(2).collect::<Vec<_>>(),
        ["500", "1", "201", "6"]
    );
    assert_eq!(files_in(&server.bucket()).len(), 6);
    server.run(&lab, &["unfreeze", "s3://bucket/all/", "-o", "s3://bucket/t.csv"]).ok();
    server.run(&lab, &["freeze", "s3://bucket/t.csv", "-o", "s3://bucket/t.pf"]).ok();
    server
        .run(&lab, &["freeze", "s3://bucket/t.csv", "-o", "s3://bucket/t.pf"])
        .fails(1, "--force");
    server.run(&lab, &["salvage", "s3://bucket/t.pf", "-o", "s3://bucket/saved.pf"]).ok();
    server.run(&lab, &["verify", "--deep", "s3://bucket/"]).ok();
    assert_eq!(
        server.run(&lab, &["audit", "s3://bucket/saved.pf", "--json"]).json()["orig_rows"],
        501
    );

    let options = format!(
        "'aws.endpoint' '{}', 'aws.allow_http' true, 'aws.region' 'x', 'aws.access_key_id' 'tester', 'aws.secret_access_key' '{SECRET}'",
        server.endpoint
    );
    let copy = format!("COPY (SELECT 1) TO 's3://bucket/inline.pf' OPTIONS ({options})");
    assert!(!lab.run(&["-c", &format!("EXPLAIN VERBOSE {copy}; {copy}")]).ok().contains(SECRET));
}

#[test]
fn one_year_over_http_takes_few_requests_and_few_bytes() {
    let (lab, server) = (Lab::new(), Server::start());
    let source = format!("SELECT random() AS a, *, random() AS b FROM ({})", sales(100_000));
    let target = server.bucket().join("t.pf");
    lab.run(&[
        "-c",
        &format!(
            "COPY ({source}) TO '{}' OPTIONS (partition_by 'ano', chunk_rows 5000, level 1)",
            target.display()
        ),
    ])
    .ok();
    let (size, url) = (
        std::fs::metadata(target).unwrap().len() as usize,
        format!("{}/bucket/t.pf", server.endpoint),
    );
    let traffic = |arguments: &[&str]| {
        lab.run(arguments).ok();
        let requests = server.take_requests();
        (requests.len(), requests.iter().map(|request| request.2).sum::<usize>())
    };
    for (columns, percent) in [("*", 23), ("regiao", 5)] {
        let (requests, bytes) =
            traffic(&["-c", &format!("SELECT {columns} FROM '{url}' WHERE ano = 2021")]);
        assert!(
            requests <= 16 && bytes * 100 <= size * percent,
            "{columns}: {requests} requests, {bytes} of {size} bytes"
        );
    }
    let (requests, bytes) = traffic(&["audit", &url]);
    assert!(requests == 3 && bytes <= 12 << 10, "{requests} requests, {bytes} bytes");
}

#[test]
fn passing_faults_are_retried_and_lasting_ones_explained() {
    let (lab, server) = (Lab::new(), Server::start());
    let (copy, query) = (
        format!(
            "COPY ({}) TO 's3://bucket/t.pf' OPTIONS (chunk_rows 3000, level 1)",
            sales(20_000)
        ),
        "SELECT sum(id) AS n, count(DISTINCT total) > 0 AS any FROM 's3://bucket/t.pf'",
    );
    for fault in [Fault::Status500, Fault::ShortBody, Fault::DropConnection] {
        let mut count = 0;
        server.fail(move |_| ((count += 1, count % 4).1 == 1).then_some(fault));
        server.sql(&lab, &copy).ok();
        assert_eq!(server.sql(&lab, query).ok(), "n,any\n199990000,true\n", "{fault:?}");
    }
    let http = format!("SELECT * FROM '{}/bucket/t.pf'", server.endpoint);
    for (fault, query, advice) in [
        (Fault::Denied, query, "check the credentials"),
        (Fault::Glacier, query, "permafrost retrieve"),
        (Fault::IgnoreRange, &http, "range requests"),
    ] {
        server.fail(move |request| (request.method() == Method::GET).then_some(fault));
        server.sql(&lab, query).fails(1, advice);
    }
    server.fail(|_| None);
    server
        .sql(&lab, "SELECT * FROM 's3://bucket/missing.pf'")
        .fails(1, "s3://bucket/missing.pf: no such file");
    Run::from(
        server
            .configure(&mut lab.command(&["-c", query]))
            .env("AWS_SECRET_ACCESS_KEY", "wrong")
            .output()
            .unwrap(),
    )
    .fails(1, "access denied");
}

#[test]
fn a_large_write_is_multipart_and_is_aborted_on_failure() {
    let (lab, server) = (Lab::new(), Server::start());
    let copy = "COPY (SELECT random() AS a, random() AS b FROM range(700000)) TO 's3://bucket/t.pf' OPTIONS (level 1, read_back false, predictors 'a=float_bits,b=float_bits')";
    server.fail(|request| {
        request
            .uri()
            .query()
            .is_some_and(|query| query.contains("partNumber=2"))
            .then_some(Fault::Denied)
    });
    server.sql(&lab, copy).fails(1, "access denied");
    assert!(
        server
            .take_requests()
            .iter()
            .any(|(method, query, _)| method == Method::DELETE && query.contains("uploadId"))
    );
    assert_eq!(files_in(&server.bucket()).len(), 0);
    server.fail(|_| None);
    server.sql(&lab, copy).ok();
    assert_eq!(
        server.take_requests().iter().filter(|(_, query, _)| query.contains("partNumber")).count(),
        2
    );
    server.run(&lab, &["verify", "s3://bucket/t.pf"]).ok();
}
