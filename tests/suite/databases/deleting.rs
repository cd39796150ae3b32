//! No row is lost, none is archived twice, and none is deleted that the folder lacks.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rand::prelude::*;

use super::{Shop, server};
use crate::support::Run;

const DELETE: &str = "add DB --table orders --where old=1 --to t/ --level 1 --delete-source";

impl Shop {
    fn create_orders(&self, key: &str) {
        self.execute(&format!("CREATE TABLE orders (id INTEGER {key}, old INTEGER, note TEXT)"));
    }

    fn insert(&self, ids: std::ops::Range<u32>) {
        let rows = ids.map(|id| format!("({id}, {}, 'first')", u32::from(id % 5 > 0)));
        self.execute(&format!("INSERT INTO orders VALUES {}", Vec::from_iter(rows).join(", ")));
    }

    /// In the table, and in the folder.
    fn orders(&self) -> [Vec<String>; 2] {
        let rows = "SELECT id || ' ' || note FROM";
        let found = self.lab.run(&["-q", "--format", "csv", "-c", &format!("{rows} 't/'")]);
        assert!(
            found.code == 0
                || found.err.contains("no .permafrost")
                || found.err.contains("not found"),
            "{found:?}"
        );
        [
            self.texts(&format!("{rows} orders")),
            found.out.lines().skip(1).map(str::to_owned).collect(),
        ]
    }

    #[track_caller]
    fn assert_none_is_lost(&self, count: u32) {
        let all = self.orders().concat();
        assert_eq!(
            BTreeSet::from_iter(all.iter().map(|row| row.split(' ').next())).len(),
            count as usize
        );
    }

    #[track_caller]
    fn assert_each_is_once(&self, count: u32) {
        self.assert_none_is_lost(count);
        assert_eq!(self.orders().concat().len(), count as usize, "{:?}", self.orders());
        assert!(self.texts("SELECT note FROM orders WHERE old = 1").is_empty());
    }
}

/// Passes `count` of the client's messages on, and then calls `stop` and cuts the connection.
/// Gives the last of them, if there were that many.
fn relay(
    listener: &TcpListener,
    count: usize,
    passes_the_last: bool,
    stop: impl FnOnce(),
) -> Option<String> {
    let (mut client, mut server) =
        (listener.accept().unwrap().0, TcpStream::connect(("127.0.0.1", server::port())).unwrap());
    let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
    std::thread::spawn(move || std::io::copy(&mut from, &mut to));
    let (mut message, mut length) = ([0; 1 << 16], 0);
    for number in 0..=count {
        length = client.read(&mut message).ok().filter(|&length| length > 0)?;
        if number == count {
            _ = client.shutdown(Shutdown::Write);
        }
        if number < count || passes_the_last {
            server.write_all(&message[..length]).unwrap();
        }
    }
    stop();
    _ = server.shutdown(Shutdown::Write);
    Some(String::from_utf8_lossy(&message[..length]).into_owned())
}

#[test]
fn a_kill_or_a_broken_connection_at_any_message_is_settled_by_the_next_run() {
    for key in ["PRIMARY KEY", ""] {
        let Some(shop) = Shop::postgres() else { return };
        shop.create_orders(key);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port().to_string();
        let url = shop.address.replace(&server::port().to_string(), &port) + "?sslmode=disable";
        let (mut rows, mut has_met_both, mut is_commit) = (0, false, false);
        // The first messages only ask about the table.
        for (count, way) in
            [3, 12].into_iter().chain(28..).flat_map(|count| [(count, 0), (count, 1), (count, 2)])
        {
            // Only at a commit do the three ways end differently.
            if way > 0 && !is_commit {
                continue;
            }
            shop.insert(rows..rows + 10);
            let mut command = shop.command(&DELETE.replace("DB", &url));
            let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            let last = relay(&listener, count, way == 1, || _ = (way < 2).then(|| child.kill()));
            child.wait().unwrap();
            shop.assert_none_is_lost(rows + 10);
            has_met_both |= shop.orders().concat().len() > rows as usize + 10;

            shop.insert(rows + 10..rows + 15);
            if !key.is_empty() {
                shop.execute(&format!("UPDATE orders SET note = 'second', old = id % 2 WHERE id IN ({0} + 1, {0} + 2)", rows));
            }
            rows += 15;
            shop.run(DELETE).ok();
            shop.assert_each_is_once(rows);
            let Some(last) = last else { break };
            is_commit = last.contains("COMMIT");
            if count % 8 == 0 {
                shop.run("compact t/").ok();
            }
        }
        assert!(has_met_both);
    }
}

#[test]
fn a_kill_at_any_moment_is_settled_by_the_next_run() {
    for (seed, key) in [(1, "PRIMARY KEY"), (2, "")] {
        let (shop, mut rng) = (Shop::sqlite(), StdRng::seed_from_u64(seed));
        shop.create_orders(key);
        let (mut rows, mut usual, mut has_met_both) = (0, Duration::ZERO, false);
        for round in 0..12 {
            shop.insert(rows..rows + 1000);
            // A reader keeps the deletion from committing, so that the kill comes after the archive's commit.
            let (reader, before) = (shop.connection(), shop.orders()[1].len());
            let mut child = shop.command(DELETE).stdout(Stdio::null()).spawn().unwrap();
            if round % 3 > 0 {
                std::thread::sleep(usual.mul_f64(rng.random()));
            } else {
                let is_under_way = || {
                    shop.texts("SELECT name FROM sqlite_schema WHERE name GLOB 'permafrost*'").len()
                        == 1
                };
                while !is_under_way() && child.try_wait().unwrap().is_none() {}
                reader.execute_batch("BEGIN; SELECT count(*) FROM orders").unwrap();
                while shop
                    .lab
                    .run(&["-q", "--format", "csv", "-c", "SELECT id FROM 't/'"])
                    .out
                    .lines()
                    .count()
                    <= before + 1
                {}
            }
            child.kill().unwrap();
            child.wait().unwrap();
            drop(reader);
            shop.assert_none_is_lost(rows + 1000);
            has_met_both |= shop.orders().concat().len() > rows as usize + 1000;

            shop.insert(rows + 1000..rows + 1005);
            rows += 1005;
            let started = Instant::now();
            shop.run(DELETE).ok();
            usual = started.elapsed();
            shop.assert_each_is_once(rows);
        }
        assert!(has_met_both);
        assert_eq!(shop.texts("SELECT name FROM sqlite_schema WHERE type = 'table'"), ["orders"]);
    }
}

#[test]
fn rows_that_change_meanwhile_are_never_deleted_unarchived() {
    for shop in Shop::both() {
        shop.create_orders("PRIMARY KEY");
        shop.execute("CREATE TABLE truth (id INTEGER PRIMARY KEY, note TEXT)");
        let (is_done, address) = (&AtomicBool::new(false), shop.address.clone());
        let meddle = move || {
            let (shop, mut rng) =
                (Shop { lab: crate::support::Lab::new(), address }, StdRng::seed_from_u64(7));
            for id in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                let other = format!(
                    "id = {} AND id IN (SELECT id FROM orders)",
                    id - rng.random_range(0..6)
                );
                let lock = if shop.is_postgres() {
                    "BEGIN; SELECT FROM orders FOR UPDATE"
                } else {
                    "BEGIN IMMEDIATE"
                };
                let change = match rng.random_range(0..8) {
                    0 => format!(
                        "UPDATE truth SET note = '{id}' WHERE {other}; UPDATE orders SET note = '{id}' WHERE {other}"
                    ),
                    1 => {
                        format!("DELETE FROM truth WHERE {other}; DELETE FROM orders WHERE {other}")
                    }
                    _ => format!(
                        "INSERT INTO truth VALUES ({id}, 'a'); INSERT INTO orders VALUES ({id}, 1, 'a')"
                    ),
                };
                // It may lose a deadlock.
                _ = shop.try_execute(&format!("{lock}; {change}; COMMIT"));
                std::thread::sleep(Duration::from_millis(30));
            }
        };
        let runs = std::thread::scope(|scope| {
            scope.spawn(meddle);
            let pair = |_| {
                [0; 2].map(|_| {
                    shop.command(DELETE)
                        .stdout(Stdio::piped())
                        .stderr(Stdio::piped())
                        .spawn()
                        .unwrap()
                })
            };
            let runs = Vec::from_iter(
                (0..8).flat_map(pair).map(|child| Run::from(child.wait_with_output().unwrap())),
            );
            is_done.store(true, Ordering::Relaxed);
            runs
        });
        for run in runs.iter().filter(|run| run.code != 0) {
            // Its rival may take over its rows before it has taken them out again.
            let outcomes = ["Nothing was added, and nothing deleted", "Nothing was deleted"];
            assert!(outcomes.iter().any(|outcome| run.err.contains(outcome)), "{run:?}");
        }
        shop.run(DELETE).ok();
        let (mut truth, [table, mut folder]) =
            (shop.texts("SELECT id || ' ' || note FROM truth"), shop.orders());
        truth.sort();
        folder.sort();
        assert_eq!((table.len(), folder), (0, truth));
    }
}

#[test]
fn a_copy_or_rows_that_were_put_back_are_not_archived_twice() {
    for shop in Shop::both() {
        shop.create_orders("PRIMARY KEY");
        shop.insert(0..10);
        for (rows, known) in [(8, 0), (0, 8)] {
            let report = shop.run("add DB --table orders --where old=1 --to t/ --json").json();
            assert_eq!([&report["rows"], &report["known"]], [rows, known]);
        }
        // The last row stays, or SQLite might give the ids of the others to new rows.
        shop.insert(10..21);
        shop.run(DELETE).ok();
        shop.assert_each_is_once(21);
        shop.run("unfreeze t/ -o DB --table orders --append --where id<5").ok();
        shop.run(DELETE).ok();
        shop.assert_each_is_once(21);
    }
}

#[test]
fn without_a_key_an_equal_row_that_comes_later_is_another_row() {
    for shop in Shop::both() {
        shop.create_orders("");
        let insert = || shop.execute("INSERT INTO orders VALUES (1, 1, 'a'), (1, 1, 'a')");
        insert();
        shop.run("add DB --table orders --to t/").ok();
        for count in [2, 4, 6] {
            shop.run(DELETE).ok();
            assert_eq!(shop.orders().map(|rows| rows.len()), [0, count]);
            insert();
        }
    }
}

#[test]
fn a_deletion_that_would_change_or_miss_rows_leaves_all_as_it_was() {
    for shop in Shop::both() {
        shop.create_orders("PRIMARY KEY");
        shop.insert(0..200);
        let trigger = match shop.is_postgres() {
            true => {
                "CREATE TABLE other (); CREATE RULE r AS ON DELETE TO orders DO ALSO INSERT INTO other DEFAULT VALUES"
            }
            false => {
                "CREATE TABLE other (id); CREATE TRIGGER r AFTER DELETE ON orders BEGIN DELETE FROM other; END"
            }
        };
        let child = |action| {
            format!(
                "CREATE TABLE other (id INTEGER REFERENCES orders {action}); INSERT INTO other VALUES (1)"
            )
        };
        let mut causes = vec![
            (child("ON DELETE CASCADE"), "ON DELETE CASCADE"),
            (child("ON DELETE SET NULL"), "ON DELETE SET NULL"),
            (child("DEFERRABLE INITIALLY DEFERRED"), "Nothing was added"),
            (child(""), "Nothing was added"),
        ];
        causes.extend(shop.is_postgres().then(|| {
            ("CREATE TABLE other (more int) INHERITS (orders)".to_owned(), "more columns")
        }));
        causes.push((trigger.to_owned(), "on DELETE"));
        shop.run(&format!("{DELETE} --quant low")).fails(1, "--quant");
        let by_chance = if shop.is_postgres() { "random()<0.5" } else { "random()<0" };
        shop.run(&DELETE.replace("old=1", by_chance)).fails(1, "other rows than the archive has");
        for (statements, message) in causes {
            shop.execute(&format!("DROP TABLE IF EXISTS other; {statements}"));
            shop.run(DELETE).fails(1, message);
            assert_eq!(shop.orders().map(|rows| rows.len()), [200, 0], "{statements}");
        }
    }
}

#[test]
fn a_partitioned_table_is_one_table_and_a_reader_deletes_nothing() {
    let Some(shop) = Shop::postgres() else { return };
    shop.execute(&format!(
        "CREATE TABLE orders (id int PRIMARY KEY, old int, note text) PARTITION BY RANGE (id); \
         CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (5); CREATE TABLE high (note text, old int, id int NOT NULL); \
         ALTER TABLE orders ATTACH PARTITION high DEFAULT; \
         CREATE ROLE reader LOGIN PASSWORD '{}'; GRANT SELECT, UPDATE ON orders TO reader",
        server::PASSWORD
    ));
    shop.insert(0..10);
    shop.run(&DELETE.replace("DB", &shop.address.replace("app:", "reader:")))
        .fails(1, "permission denied");
    assert!(shop.lab.files().is_empty());
    shop.run(&format!("{DELETE} --sort-by id~DESC")).ok();
    shop.assert_each_is_once(10);
}
