//! Runs on a table whose earlier rows are in the folder.

use super::Shop;

const COPY: &str = "add DB --table t --to t/ --level 1";
const MOVE: &str = "add DB --table t --to t/ --level 1 --delete-source";

impl Shop {
    /// Leaves SQLite and the folder as a kill between their two commits would.
    fn run_unfinished(&self, line: &str) {
        std::fs::copy(&self.address, self.lab.path("before")).unwrap();
        self.run(line).ok();
        std::fs::rename(self.lab.path("before"), &self.address).unwrap();
        let settings = self.archived("SELECT settings FROM permafrost_sources('t/')").concat();
        let run = settings.split_once("transaction").unwrap().1;
        let run = run.split(|it: char| !it.is_ascii_hexdigit()).find(|it| !it.is_empty()).unwrap();
        self.execute(&format!("CREATE TABLE permafrost_unfinished_0 AS SELECT '{run}' AS run"));
    }

    fn values(&self) -> String {
        self.archived("SELECT v FROM 't/' ORDER BY v").concat()
    }
}

#[test]
fn a_copied_row_stands_for_one_deleted_row_only() {
    for shop in Shop::both() {
        shop.execute("CREATE TABLE t (v TEXT); INSERT INTO t VALUES ('a'), ('b')");
        shop.run(COPY).ok();
        for values in ["ab", "aab"] {
            shop.run(&format!("{MOVE} --where v='a'")).ok();
            assert_eq!(shop.values(), values);
            shop.execute("INSERT INTO t VALUES ('a')");
        }
    }
}

#[test]
fn a_row_with_an_id_that_sqlite_gives_again_is_new() {
    let shop = Shop::sqlite();
    shop.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v)");
    for _ in 0..2 {
        shop.execute("INSERT INTO t (v) VALUES ('a')");
        shop.run(MOVE).ok();
    }
    assert_eq!(shop.values(), "aa");
}

#[test]
fn deleted_rows_get_the_expiry_of_the_run_that_deletes_them() {
    for shop in Shop::both() {
        shop.execute(
            "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a')",
        );
        shop.run(&format!("{COPY} --expires 2020-01-01")).ok();
        shop.run(&format!("{MOVE} --expires 2099-01-01")).ok();
        shop.run("prune t/ --yes").ok();
        assert_eq!(shop.values(), "a");
    }
}

#[test]
fn compaction_makes_no_row_stand_for_another() {
    let shop = Shop::sqlite();
    shop.execute("CREATE TABLE t (g, v); INSERT INTO t VALUES (1, 'a'), (2, 'b')");
    shop.run(&format!("{COPY} -p g")).ok();
    shop.execute("INSERT INTO t VALUES (1, 'c'), (2, 'd')");
    for line in [COPY, "compact t/", MOVE] {
        shop.run(line).ok();
    }
    assert_eq!(shop.values(), "abcd");

    let shop = Shop::sqlite();
    for (table, rows) in [("other", "(1, 'a'), (3, 'c')"), ("t", "(2, 'b')")] {
        shop.execute(&format!(
            "CREATE TABLE {table} (id INTEGER PRIMARY KEY AUTOINCREMENT, v); INSERT INTO {table} VALUES {rows}"
        ));
        shop.run(&format!("add DB --table {table} --to t/ --sort-by id --delete-source")).ok();
    }
    shop.run("compact t/").ok();
    shop.execute("INSERT INTO t VALUES (3, 'c')");
    shop.run(MOVE).ok();
    assert_eq!(shop.values(), "abcc");
}

#[test]
fn a_dropped_column_stays_in_the_folder() {
    for shop in Shop::both() {
        shop.execute("CREATE TABLE t (id TEXT NOT NULL PRIMARY KEY, v TEXT); INSERT INTO t VALUES ('1', 'a')");
        shop.run(&format!("{COPY} --expires 2090-01-01")).ok();
        shop.execute("ALTER TABLE t DROP COLUMN v");
        shop.run(MOVE).fails(1, "expires sooner");
        shop.run(&format!("{MOVE} --expires 2090-01-01")).ok();
        assert_eq!(shop.archived("SELECT id || v FROM 't/'"), ["1a"]);
    }
}

#[test]
fn values_keep_their_class_beside_a_file_of_mixed_ones() {
    for (first, back) in [("(x'ff')", "X'FF'"), ("(7), (1.5)", "7 1.5"), ("(-9e999)", "-9.0e+999")]
    {
        let shop = Shop::sqlite();
        shop.execute("CREATE TABLE t (v)");
        for rows in [first, "(1), ('x')"] {
            shop.execute(&format!("INSERT INTO t VALUES {rows}"));
            shop.run(MOVE).ok();
        }
        assert!(shop.archived("SELECT v FROM 't/'").len() > 2);
        shop.run("unfreeze t/ -o DB --table back").ok();
        shop.run("diff DB t/ --table back").ok();
        let found = shop.texts("SELECT quote(v) FROM back WHERE v NOT IN (1, 'x')");
        assert_eq!(found.join(" "), back);
    }
}

#[test]
fn wrong_usage_shows_no_password() {
    let shop = Shop::sqlite();
    for line in [
        "compact t/ postgres://app:planted@127.0.0.1:1/shop",
        "freeze postgres://app@127.0.0.1:1/shop&password=planted --table t",
        "freeze postgres:/app:planted@127.0.0.1:1/shop --table t",
        "freeze host=127.0.0.1~password=planted --table t -o t.permafrost",
    ] {
        let run = shop.run(line);
        assert!(run.code != 0 && !run.err.contains("planted"), "{run:?}");
    }
}

#[test]
fn a_failed_run_lets_no_earlier_row_be_erased() {
    for shop in Shop::both() {
        shop.execute(
            "CREATE TABLE t (id TEXT NOT NULL PRIMARY KEY, v TEXT); INSERT INTO t VALUES ('1', 'a'), ('2', 'b')",
        );
        shop.run(MOVE).ok();
        shop.run("unfreeze t/ -o DB --table t --append").ok();
        shop.execute("CREATE TABLE child (id TEXT REFERENCES t); INSERT INTO child VALUES ('1')");
        shop.run(MOVE).fails(1, "Nothing was deleted");
        shop.run(COPY).ok();
        shop.execute("UPDATE t SET v = 'c' WHERE id = '2'; DELETE FROM child");
        shop.run(MOVE).ok();
        assert_eq!(shop.values(), "abc");
    }
}

#[test]
fn ids_that_sqlite_gives_again_are_no_updates() {
    let shop = Shop::sqlite();
    shop.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v)");
    shop.execute("INSERT INTO t (v) VALUES ('a'), ('b'), ('c'), ('z')");
    let line = format!("{MOVE} --where v<'z'");
    shop.run_unfinished(&line);
    shop.run(COPY).fails(1, "has not finished");
    shop.execute("DELETE FROM t WHERE id > 1; INSERT INTO t (v) VALUES ('d'), ('e')");
    shop.run(&line).ok();
    assert_eq!(shop.values(), "abcde");
}

#[test]
fn compaction_keeps_the_runs_of_ids_that_may_be_given_again() {
    let shop = Shop::sqlite();
    shop.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, g, v)");
    shop.execute("INSERT INTO t (g, v) VALUES (1, 'a'), (2, 'b'), (1, 'c'), (2, 'd'), (1, 'e')");
    shop.run(&format!("{COPY} -p g --where id<3")).ok();
    shop.run(&format!("{COPY} --where id<5")).ok();
    for line in ["compact t/", &format!("{MOVE} --where id=5"), MOVE] {
        shop.run(line).ok();
    }
    assert_eq!(shop.values(), "abcde");
}

#[test]
fn diff_tells_values_apart_as_their_database_does() {
    for shop in Shop::both() {
        let (own_type, pairs) = match shop.is_postgres() {
            true => ("numeric", &[["1.5", "1.50"]][..]),
            false => ("", &[["1", "'1'"], ["'a'", "x'61'"], ["1.0", "1"]][..]),
        };
        shop.execute(&format!("CREATE TABLE t (v {own_type}); INSERT INTO t VALUES (0)"));
        for [archived, now] in pairs {
            shop.execute(&format!("UPDATE t SET v = {archived}"));
            shop.run("freeze DB --table t -o t.permafrost --force").ok();
            shop.run("diff DB t.permafrost --table t").ok();
            shop.execute(&format!("UPDATE t SET v = {now}"));
            let run = shop.run("diff DB t.permafrost --table t");
            assert!(run.code == 1 && run.out.contains(now), "{run:?}");
        }
    }
}
