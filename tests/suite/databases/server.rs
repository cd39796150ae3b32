//! A PostgreSQL server on loopback, which ends with the tests.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio_postgres::{NoTls, SimpleQueryMessage};

pub const PASSWORD: &str = "planted-secret";
const NOBODY: u32 = 65_534;

struct Server {
    port: u16,
    /// Present if it speaks TLS, for the name `localhost`.
    certificate: Option<PathBuf>,
    /// Its shell stops the server and removes its folder once this pipe closes.
    _keeper: Child,
}

static SERVER: LazyLock<Option<Server>> = LazyLock::new(start);

fn programs() -> Option<PathBuf> {
    let debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let on_path =
        Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    debian.map(|it| it.path().join("bin")).chain(on_path).find(|it| it.join("initdb").exists())
}

fn start() -> Option<Server> {
    let Some(programs) = programs() else {
        assert!(
            std::env::var_os("PERMAFROST_TEST_EVERY_STORE").is_none(),
            "initdb is not installed"
        );
        // The test harness would swallow `eprintln!`.
        _ = writeln!(std::io::stderr(), "PostgreSQL's tests are skipped, for want of initdb");
        return None;
    };
    let folder = tempfile::tempdir().unwrap().keep();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let script = r#"
        echo "$2" > password && "$1/initdb" -D data -U app -E UTF8 --locale C -A scram-sha-256 --pwfile password -N
        openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=localhost -keyout data/server.key -out data/server.crt &&
            chmod 600 data/server.key && cp data/server.crt root.crt && echo "ssl = on" >> data/postgresql.conf
        "$1/postgres" -D data -p "$3" -h 127.0.0.1 -k '' -F -c TimeZone=America/Sao_Paulo -c DateStyle=German \
            -c IntervalStyle=sql_standard -c extra_float_digits=-3 -c bytea_output=escape &
        read -r _; kill -QUIT $!; wait; rm -r "$PWD""#;
    let mut shell = Command::new("sh");
    shell
        .args(["-c", script, "sh"])
        .arg(programs)
        .args([PASSWORD, &port.to_string()])
        .current_dir(&folder);
    if folder.metadata().unwrap().uid() == 0 {
        std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        shell.uid(NOBODY).gid(NOBODY);
    }
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o700)).unwrap();
    let keeper =
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let is_up = (0..1200).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        query(&url(port, "postgres"), "SELECT").is_ok()
    });
    assert!(is_up, "PostgreSQL has not started");
    Some(Server {
        port,
        certificate: Some(folder.join("root.crt")).filter(|it| it.exists()),
        _keeper: keeper,
    })
}

fn url(port: u16, database: &str) -> String {
    format!("postgres://app:{PASSWORD}@127.0.0.1:{port}/{database}")
}

pub fn port() -> u16 {
    SERVER.as_ref().unwrap().port
}

pub fn certificate() -> Option<PathBuf> {
    SERVER.as_ref()?.certificate.clone()
}

pub fn new_database() -> Option<String> {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let (port, name) =
        (SERVER.as_ref()?.port, format!("shop{}", COUNT.fetch_add(1, Ordering::Relaxed)));
    query(&url(port, "postgres"), &format!("CREATE DATABASE {name}")).unwrap();
    Some(url(port, &name))
}

/// The first column of each row.
pub fn query(url: &str, statements: &str) -> Result<Vec<String>, String> {
    let run = async {
        let (client, traffic) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(traffic);
        client.batch_execute("SET extra_float_digits = 3").await?;
        client.simple_query(statements).await
    };
    let messages =
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(run);
    let first = |message| match message {
        SimpleQueryMessage::Row(row) if !row.is_empty() => {
            Some(row.get(0).unwrap_or("NULL").to_owned())
        }
        _ => None,
    };
    Ok(messages.map_err(|error| format!("{error:?}"))?.into_iter().filter_map(first).collect())
}
