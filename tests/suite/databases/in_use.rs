//! An SQLite file that its application has open.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use super::Shop;
use crate::support::s3::Server;

const TABLE: &str = "CREATE TABLE orders (id INTEGER PRIMARY KEY); INSERT INTO orders VALUES (1)";

#[test]
fn a_commit_at_any_moment_is_no_reason_to_refuse_it() {
    let shop = Shop::sqlite();
    shop.execute(TABLE);
    let file = std::fs::File::options().write(true).open(&shop.address).unwrap();
    let is_done = AtomicBool::new(false);
    let runs = std::thread::scope(|scope| {
        // As commits do, but without their locks, which would starve the readers.
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                file.set_modified(SystemTime::now()).unwrap();
            }
        });
        let runs = [(); 5].map(|()| shop.run("add DB --table orders --to t/ --level 1"));
        is_done.store(true, Ordering::Relaxed);
        runs
    });
    assert!(runs.iter().all(|run| run.code == 0), "{runs:?}");
    assert_eq!(shop.archived("SELECT id FROM 't/'"), ["1"]);
}

/// A process loses its locks on a file when it closes any handle of that file.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_application_that_calls_the_library_keeps_its_locks() {
    use std::os::unix::fs::MetadataExt;

    use datafusion_permafrost::{FreezeFileOptions, InputOptions, WriteOptions, freeze_file};

    let shop = Shop::sqlite();
    let application = shop.connection();
    application.execute_batch(&format!("PRAGMA journal_mode = WAL; {TABLE}")).unwrap();
    let inode = format!(":{} ", std::fs::metadata(&shop.address).unwrap().ino());
    let is_locked = || {
        let handles = std::fs::read_dir("/proc/self/fdinfo").unwrap();
        let mut facts = handles.filter_map(|it| std::fs::read_to_string(it.ok()?.path()).ok());
        facts.any(|it| it.lines().any(|line| line.starts_with("lock:") && line.contains(&inode)))
    };
    assert!(is_locked());

    let named = InputOptions::new().set("table", "orders").unwrap();
    for (input, works) in [(InputOptions::new(), false), (named, true)] {
        let options = FreezeFileOptions::new(WriteOptions::new()).with_input(input);
        let output = shop.lab.path("orders.permafrost");
        let report = freeze_file(&shop.lab.ctx, &shop.address, &output, &options).await;
        assert_eq!((report.is_ok(), is_locked()), (works, true));
    }
}

#[test]
fn no_url_gives_the_file_without_its_log() {
    let (shop, server) = (Shop::sqlite(), Server::start());
    let application = shop.connection();
    let steps = format!(
        "PRAGMA journal_mode = WAL; {TABLE}; PRAGMA wal_checkpoint; INSERT INTO orders VALUES (2)"
    );
    application.execute_batch(&steps).unwrap();
    shop.run("freeze file://DB --table orders -o o.pf").ok();
    assert_eq!(shop.archived("SELECT id FROM 'o.pf'"), ["1", "2"]);
    shop.run("unfreeze o.pf -o file://DB --table back").ok();
    shop.run("diff DB o.pf --table back").ok();

    let upload =
        |name: &str| std::fs::copy(shop.lab.path(name), server.bucket().join(name)).unwrap();
    let diff = ["diff", "s3://bucket/shop.sqlite", "o.pf", "--table", "orders"];
    upload("shop.sqlite-wal");
    upload("shop.sqlite");
    server.run(&shop.lab, &diff).fails(1, "shop.sqlite-wal");
    drop(application);
    std::fs::remove_file(server.bucket().join("shop.sqlite-wal")).unwrap();
    upload("shop.sqlite");
    server.run(&shop.lab, &diff).ok();
}

#[cfg(unix)]
#[test]
fn it_is_read_where_no_log_can_be_made() {
    let shop = Shop::sqlite();
    shop.execute(&format!("PRAGMA journal_mode = WAL; {TABLE}"));
    // As in a folder that may only be read, which would not hinder root.
    std::os::unix::fs::symlink("nowhere/log", shop.lab.path("shop.sqlite-wal")).unwrap();
    assert_ne!(shop.run("add DB --table orders --to t/ --delete-source").code, 0);
    shop.run("add DB --table orders --to t/").ok();
    assert_eq!(shop.archived("SELECT id FROM 't/'"), ["1"]);
}
