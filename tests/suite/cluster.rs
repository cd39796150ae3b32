//! A scheduler and two executors, as processes.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use crate::support::s3::Server;
use crate::support::{Lab, Run, files_in, fixture, sales, wait_until};

struct Cluster {
    lab: Lab,
    server: Server,
    address: String,
    processes: Vec<Child>,
}

impl Cluster {
    fn start() -> Self {
        let mut cluster = Self {
            lab: Lab::new(),
            server: Server::start(),
            address: String::new(),
            processes: Vec::new(),
        };
        cluster.address = cluster.spawn(&["scheduler"]);
        for _ in 0..2 {
            let (scheduler, key) =
                (cluster.address.clone(), crate::support::fixture("keys/key.txt"));
            cluster.spawn(&[
                "executor",
                "--tasks",
                "1",
                "--scheduler",
                &scheduler,
                "--key-file",
                &key,
            ]);
        }
        cluster
    }

    fn spawn(&mut self, arguments: &[&str]) -> String {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut command = self.lab.command(&[arguments, &["--bind", &address]].concat());
        // Another folder than the client's, as on a real cluster.
        std::fs::create_dir_all(self.lab.path("elsewhere")).unwrap();
        command
            .current_dir(self.lab.path("elsewhere"))
            .env("TMPDIR", self.lab.path("elsewhere"))
            .stderr(Stdio::null());
        self.processes.push(self.server.configure(&mut command).spawn().unwrap());
        wait_until("it listens", || TcpStream::connect(&address).is_ok());
        address
    }

    fn client(&self, on_cluster: bool, sql: &str) -> std::process::Command {
        let cluster = ["--cluster", &self.address];
        let mut command = self.lab.command(
            &[&cluster[..2 * usize::from(on_cluster)], &["--format", "csv", "-c", sql]].concat(),
        );
        self.server
            .configure(&mut command)
            .env("DATAFUSION_OPTIMIZER_REPARTITION_FILE_MIN_SIZE", "0");
        command
            .env("DATAFUSION_EXECUTION_TARGET_PARTITIONS", "4")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn sql(&self, on_cluster: bool, sql: &str) -> Run {
        self.client(on_cluster, sql).output().unwrap().into()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for process in &mut self.processes {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}

#[test]
fn answers_and_writes_match_a_local_run_on_disk_and_in_a_bucket() {
    let cluster = Cluster::start();
    cluster
        .sql(
            false,
            &format!("COPY ({}) TO 'source.pf' OPTIONS (chunk_rows 1000, level 1)", sales(20_000)),
        )
        .ok();
    for root in ["", "s3://bucket/"] {
        let writes = format!(
            "COPY (SELECT * FROM 'source.pf') TO '{root}t.pf' OPTIONS (partition_by 'ano', codec 'lzma2', level 1, chunk_rows 1500, comment 'c');
             COPY (SELECT * FROM 'source.pf') TO '{root}all/' STORED AS PERMAFROST PARTITIONED BY (regiao) OPTIONS (level 1);
             CREATE EXTERNAL TABLE t STORED AS PERMAFROST LOCATION '{root}all/' OPTIONS (level 1);
             INSERT INTO t SELECT * FROM 'source.pf' WHERE id < 10"
        );
        assert_eq!(cluster.sql(true, &writes).ok(), "count\n20000\ncount\n20000\ncount\n10\n");
        let facts = format!(
            "SELECT codec, n_chunks, comment FROM permafrost_audit('{root}t.pf'); SELECT count(*) > 5 AS spread, sum(orig_rows) AS n FROM permafrost_audit('{root}all/')"
        );
        assert_eq!(
            cluster.sql(true, &facts).ok(),
            "codec,n_chunks,comment\nlzma2,15,c\nspread,n\ntrue,20010\n"
        );
        let queries = format!(
            "SELECT regiao, count(*), sum(id) FROM '{root}t.pf' WHERE ano = 2021 GROUP BY 1 ORDER BY 1;
             SELECT id FROM read_permafrost('{root}t.pf', 1499, 1502) ORDER BY 1;
             SELECT id, file_row_index() FROM '{root}t.pf' WHERE file_row_index() BETWEEN 7998 AND 8001 ORDER BY 1;
             SELECT count(*), sum(a.id) FROM '{root}all/' a JOIN '{root}t.pf' b USING (id) WHERE a.regiao <> 'N';
             SELECT count(id) FROM '{}' WHERE year = 2022",
            fixture("format-1/basic_xz.permafrost")
        );
        assert_eq!(cluster.sql(true, &queries).ok(), cluster.sql(false, &queries).ok());
    }
    let staged =
        [files_in(cluster.lab.path("all").as_ref()), files_in(&cluster.server.bucket())].concat();
    assert!(staged.iter().all(|path| !path.to_string_lossy().contains("staging")));

    let totals = "SELECT sum(id), max(total), count(DISTINCT total) FROM 't.pf'";
    let intact = cluster.sql(true, totals).ok();
    let mut bytes = cluster.lab.read("t.pf");
    let (middle, tenth) = (bytes.len() / 2, bytes.len() / 10);
    bytes[middle..middle + 100].fill(0);
    cluster.lab.write("t.pf", &bytes);
    assert_eq!(cluster.sql(true, totals).ok(), intact);

    // Executors that ignored the filter or the projection would stumble over this.
    bytes[middle..middle + tenth].fill(0);
    cluster.lab.write("t.pf", bytes);
    assert_eq!(
        cluster
            .sql(true, "SELECT count(DISTINCT total) > 0 AS any FROM 't.pf' WHERE ano = 2020")
            .ok(),
        "any\ntrue\n"
    );
    cluster.sql(true, "SELECT * FROM 't.pf'").fails(1, "SHA-256 mismatch");
}

#[test]
fn the_tasks_of_a_lost_executor_run_again_elsewhere() {
    let mut cluster = Cluster::start();
    cluster
        .sql(
            false,
            &format!("COPY ({}) TO 'source.pf' OPTIONS (chunk_rows 5000, level 1)", sales(400_000)),
        )
        .ok();
    let client = cluster.client(true, "COPY (SELECT *, md5(id::TEXT) FROM 'source.pf') TO 'all/' STORED AS PERMAFROST OPTIONS (level 1)").spawn().unwrap();
    // Each executor has one task at a time, and each task one file open.
    let open_files = || {
        cluster
            .lab
            .files()
            .iter()
            .filter(|name| name.ends_with(".tmp") && name.starts_with("all/"))
            .count()
    };
    wait_until("both executors are writing", || open_files() == 2);
    cluster.processes[1].kill().unwrap();
    assert_eq!(Run::from(client.wait_with_output().unwrap()).ok(), "count\n400000\n");
    let found =
        cluster.sql(false, "SELECT count(*) AS n, sum(id) AS total FROM 'all/*.permafrost'");
    assert_eq!(found.ok(), "n,total\n400000,79999800000\n");
}

#[test]
fn the_options_of_other_formats_and_of_stores_reach_the_cluster() {
    let (cluster, elsewhere) = (Cluster::start(), Server::start());
    cluster.sql(false, "COPY (SELECT 1 AS a, 2 AS b) TO 'source.pf'").ok();
    let copy =
        |target: &str| cluster.sql(true, &format!("COPY (SELECT * FROM 'source.pf') TO {target}"));
    copy("'t.csv' OPTIONS (delimiter ';', has_header false)").ok();
    assert_eq!(cluster.lab.read("t.csv"), b"1;2\n");
    copy("'t.parquet' OPTIONS (compression 'snappy')").ok();
    let codecs = "SELECT DISTINCT compression FROM parquet_metadata('t.parquet')";
    assert_eq!(cluster.sql(false, codecs).ok(), "compression\nSNAPPY\n");
    copy("'all/' STORED AS CSV PARTITIONED BY (a) OPTIONS ('execution.keep_partition_by_columns' true)")
        .fails(1, "cannot be sent to a cluster");

    let options = format!("'aws.endpoint' '{}', 'aws.access_key_id' 'tester'", elsewhere.endpoint);
    copy(&format!("'s3://bucket/t.pf' OPTIONS ({options})"))
        .fails(0, "aws.access_key_id is not sent");
    assert_eq!(
        (files_in(&elsewhere.bucket()).len(), files_in(&cluster.server.bucket()).len()),
        (1, 0)
    );
}

#[tokio::test]
async fn a_write_whose_tasks_all_run_twice_adds_its_rows_once() {
    use datafusion::prelude::SessionContext;
    use datafusion_permafrost::cluster::PermafrostLogicalCodec;
    use datafusion_proto::bytes::{
        logical_plan_from_bytes_with_extension_codec as decode,
        logical_plan_to_bytes_with_extension_codec as encode,
    };

    let (lab, codec, scheduler) =
        (Lab::new(), PermafrostLogicalCodec::default(), SessionContext::new());
    for (folder, order) in [("unordered", ""), ("ordered", "ORDER BY 1")] {
        let copy = format!(
            "COPY (SELECT * FROM (VALUES (1), (2)) {order}) TO '@/{folder}/' STORED AS PERMAFROST"
        );
        let plan = lab.ctx.sql(&lab.expand(&copy)).await.unwrap().into_unoptimized_plan();
        let plan = decode(&encode(&plan, &codec).unwrap(), &scheduler.task_ctx(), &codec).unwrap();
        let plan = scheduler.state().create_physical_plan(&plan).await.unwrap();
        for _ in 0..2 {
            let again =
                datafusion::physical_plan::execution_plan::reset_plan_states(plan.clone()).unwrap();
            datafusion::physical_plan::collect(again, scheduler.task_ctx()).await.unwrap();
            assert_eq!(lab.rows(&format!("SELECT count(*) FROM '@/{folder}/'")).await, ["2"]);
        }
    }
}

#[test]
fn executors_heal_a_damaged_file_unless_the_session_says_no() {
    let cluster = Cluster::start();
    let options = "chunk_rows 5000, level 1";
    cluster.sql(false, &format!("COPY ({}) TO 't.pf' OPTIONS ({options})", sales(20_000))).ok();
    let query = "SELECT regiao, sum(id * ano), max(total) FROM 't.pf' GROUP BY 1 ORDER BY 1";
    let expected = cluster.sql(false, query).ok();
    let mut bytes = cluster.lab.read("t.pf");
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    cluster.lab.write("t.pf", &bytes);
    cluster.sql(true, &format!("SET permafrost.repair = false; {query}")).fails(1, "SHA-256");
    cluster.lab.write("t.pf", &bytes[..bytes.len() - 50]);
    assert_eq!(cluster.sql(true, query).ok(), expected);
}

#[test]
fn executors_use_their_own_keys_and_the_scheduler_needs_none() {
    let cluster = Cluster::start();
    cluster.sql(false, &format!("COPY ({}) TO 'plain.pf' OPTIONS (level 1)", sales(5000))).ok();
    let options = "STORED AS PERMAFROST OPTIONS (encrypt true, chunk_rows 500, level 1)";
    let copy = |to: &str| format!("COPY (SELECT * FROM 'plain.pf') TO '{to}' {options}");
    cluster.sql(true, &copy("t.pf")).ok();
    cluster.sql(true, &copy("all/")).ok();
    cluster.sql(true, "SELECT * FROM 't.pf'").fails(1, "no key was given");
    for location in ["t.pf", "all/"] {
        // With its columns declared, only the executors open the table.
        let table = format!(
            "CREATE EXTERNAL TABLE t (id BIGINT) STORED AS PERMAFROST LOCATION '{location}'"
        );
        let query =
            format!("{table}; SELECT count(*) AS n, sum(id) AS sum FROM t WHERE id >= 4000");
        assert!(cluster.sql(true, &query).ok().ends_with("n,sum\n1000,4499500\n"));
        cluster.sql(false, &query).fails(1, "no key was given");
    }
}

#[tokio::test]
async fn executors_aggregate_in_their_scans() {
    use rand::SeedableRng;
    let cluster = Cluster::start();
    crate::aggregates::write_table(&cluster.lab, 2).await;
    let rng = &mut rand::rngs::StdRng::seed_from_u64(1);
    let queries = Vec::from_iter((0..25).map(|_| crate::aggregates::query(rng, "'t/'"))).join(";");
    let answer = |on_cluster, pruning| {
        let sql = format!("SET permafrost.pruning = {pruning}; {queries}");
        let mut lines =
            Vec::from_iter(cluster.sql(on_cluster, &sql).ok().lines().map(str::to_owned));
        lines.sort();
        lines
    };
    assert_eq!(answer(true, true), answer(false, false));
    let plan = cluster.sql(true, "EXPLAIN SELECT kind, sum(id) FROM 't/' GROUP BY 1").ok();
    assert!(plan.contains("PermafrostAggregateExec"), "{plan}");
}
