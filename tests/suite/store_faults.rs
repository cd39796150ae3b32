//! Stores that refuse, stall, mislead or differ, on loopback.

use std::sync::{Arc, Mutex};

use hyper::Method;

use crate::support::s3::{Fault, Server};
use crate::support::{Lab, Run, files_in};

/// A CSV file whose archive takes two parts.
fn large_input(lab: &Lab) {
    let rows = "SELECT random() AS a, random() AS b FROM range(700000)";
    lab.run(&["-c", &format!("COPY ({rows}) TO 'large.arrow'")]).ok();
}

const QUICK: [&str; 5] = [
    "--level=1",
    "--no-read-back",
    "--predictor=a=float_bits,b=float_bits",
    "-o",
    "s3://bucket/t.pf",
];

#[test]
fn an_object_is_never_replaced_unasked() {
    let (lab, server) = (Lab::new(), Server::start());
    large_input(&lab);
    let (freeze, object) =
        ([&["freeze", "large.arrow"][..], &QUICK].concat(), server.bucket().join("t.pf"));
    std::fs::write(&object, "old").unwrap();
    for (fault, message) in [(Fault::Denied, "access denied"), (Fault::Status500, "500")] {
        server.fail(move |request| (request.method() == Method::HEAD).then_some(fault));
        server.run(&lab, &freeze).fails(1, message);
        assert_eq!(std::fs::read(&object).unwrap(), b"old");
    }

    // Another writer finishes at the last moment.
    std::fs::remove_file(&object).unwrap();
    let rival = object.clone();
    server.fail(move |request| {
        if request.method() == Method::POST && request.uri().query().unwrap().contains("uploadId") {
            std::fs::write(&rival, "rival").unwrap();
        }
        None
    });
    server.run(&lab, &freeze).fails(1, "--force");
    assert_eq!(std::fs::read(&object).unwrap(), b"rival");

    // Credentials that only write are enough for a small object.
    lab.write("small.csv", "a\n1\n");
    server.fail(|request| (request.method() != Method::PUT).then_some(Fault::Denied));
    server.run(&lab, &["freeze", "small.csv", "-o", "s3://bucket/new.pf"]).ok();
    server.run(&lab, &["freeze", "small.csv", "-o", "s3://bucket/new.pf"]).fails(1, "--force");
}

#[test]
fn keys_with_a_hash_are_different_objects() {
    let (lab, server) = (Lab::new(), Server::start());
    let script = "COPY (SELECT 1 AS x) TO 's3://bucket/lot#1.permafrost';
                  COPY (SELECT 2 AS x) TO 's3://bucket/lot#2.permafrost';
                  SELECT x FROM 's3://bucket/lot#1.permafrost'; SELECT sum(x) AS n FROM 's3://bucket/lot#*'";
    assert!(server.sql(&lab, script).ok().ends_with("x\n1\nn\n3\n"));
    assert!(server.bucket().join("lot#2.permafrost").exists());
}

#[test]
fn an_endpoint_in_the_options_outranks_the_environment() {
    let (lab, named, other) = (Lab::new(), Server::start(), Server::start());
    let copy = format!(
        "COPY (SELECT 1) TO 's3://bucket/t.pf' OPTIONS ('aws.endpoint' '{}')",
        named.endpoint
    );
    let mut command = lab.command(&["-c", &copy]);
    other.configure(&mut command).env("AWS_ENDPOINT_URL_S3", &other.endpoint);
    Run::from(command.output().unwrap()).ok();
    assert_eq!((files_in(&named.bucket()).len(), files_in(&other.bucket()).len()), (1, 0));
}

#[test]
fn a_missing_region_is_asked_of_the_endpoint() {
    let (lab, server, signatures) = (Lab::new(), Server::start(), Arc::new(Mutex::new(Vec::new())));
    let seen = signatures.clone();
    server.fail(move |request| {
        let signature = request.headers().get("authorization");
        seen.lock().unwrap().extend(signature.map(|value| value.to_str().unwrap().to_owned()));
        Some(Fault::NameRegion)
    });
    let mut command = lab.command(&["-c", "COPY (SELECT 1) TO 's3://bucket/t.pf'"]);
    Run::from(server.configure(&mut command).env_remove("AWS_REGION").output().unwrap()).ok();
    let signatures = signatures.lock().unwrap();
    assert!(!signatures.is_empty() && signatures.iter().all(|text| text.contains("/sa-east-1/")));
}

#[test]
fn a_source_may_stall_come_chunked_or_have_no_ranges() {
    let (lab, server) = (Lab::new(), Server::start());
    std::fs::write(server.bucket().join("t.csv"), "a\n1\n2\n3\n").unwrap();
    let web = format!("{}/bucket/t.csv", server.endpoint);
    let rows = |source: &str| {
        let mut command = lab.command(&["freeze", source, "-o", "t.pf", "--force", "--json"]);
        Run::from(server.configure(&mut command).env("AWS_TIMEOUT", "3s").output().unwrap()).json()
            ["rows"]
            .clone()
    };
    server.fail(|request| (request.method() == Method::GET).then_some(Fault::Chunked));
    assert_eq!([rows(&web), rows("s3://bucket/t.csv")], [3, 3]);
    server.fail(|request| {
        Some(if request.method() == Method::GET { Fault::Chunked } else { Fault::Denied })
    });
    assert_eq!(rows(&web), 3);
    server.fail(|_| Some(Fault::IgnoreRange));
    assert_eq!(rows(&web), 3);
    let mut stall = Some(Fault::Stall);
    server.fail(move |request| stall.take_if(|_| request.method() == Method::GET));
    assert_eq!(rows("s3://bucket/t.csv"), 3);
}

#[test]
fn options_for_one_table_never_move_another_to_their_endpoint() {
    let (lab, usual, other) = (Lab::new(), Server::start(), Server::start());
    for server in [&usual, &other] {
        server.sql(&lab, "COPY (SELECT 1 AS id) TO 's3://bucket/t.pf'").ok();
    }
    let table = "STORED AS PERMAFROST LOCATION 's3://bucket/t.pf'";
    let options = format!("OPTIONS ('aws.endpoint' '{}')", other.endpoint);
    let elsewhere = format!("CREATE EXTERNAL TABLE other {table} {options}");
    for script in [
        format!("{elsewhere}; CREATE EXTERNAL TABLE usual {table}"),
        format!("CREATE VIEW usual AS SELECT * FROM 's3://bucket/t.pf'; {elsewhere}"),
        format!("COPY (SELECT * FROM 's3://bucket/t.pf') TO 's3://bucket/b.pf' {options}"),
    ] {
        usual.sql(&lab, &script).fails(1, "one store for each bucket");
    }
}
