use super::Shop;
use super::server::{self, PASSWORD};
use crate::support::Run;

/// A type, its type in the archive, and values of it with `|` between them.
const COLUMNS: [(&str, &str, &str); 47] = [
    ("boolean", "Boolean", "t|f"),
    ("smallint", "Int16", "-32768|32767"),
    ("bigint", "Int64", "-9223372036854775808|9223372036854775807"),
    ("real", "Float32", "NaN|-Infinity|-0|1e-45|0.1|3.4028235e38"),
    ("float8", "Float64", "NaN|Infinity|-0|5e-324|0.1|1e23"),
    ("numeric(12,2)", "Decimal128(12, 2)", "-0.05|9999999999.99|0"),
    ("numeric(60,10)", "Decimal256(60, 10)", "-1e49|0.0000000001"),
    ("numeric(12,2)", "Utf8", "1.5|NaN"),
    ("numeric(3,3)", "Decimal128(3, 3)", "0.999|-0.001"),
    ("numeric", "Decimal128(38, 2)", "1.50|-2.00"),
    ("numeric", "Decimal128(38, 3)", "1.5|100|-0.125|0"),
    ("numeric", "Utf8", "1.0|1.00"),
    ("numeric", "Utf8", "1e200|1e-200"),
    ("date", "Date32", "0001-01-01|9999-12-31"),
    ("date", "Utf8", "infinity|0044-03-15 BC|5874897-12-31"),
    ("timestamp", "Timestamp(µs)", "0001-01-01|9999-12-31 23:59:59.999999|1969-12-31 23:59:59.5"),
    ("timestamp", "Utf8", "-infinity|294276-12-31 23:59:59"),
    ("timestamptz", "Timestamp(µs, \"UTC\")", "1900-01-01 00:00:00+00|2018-02-17 23:30:00.25-02"),
    ("timestamptz", "Utf8", "infinity|0001-01-01 00:00:00+14|2020-01-01"),
    ("time", "Time64(µs)", "00:00|23:59:59.999999"),
    ("time", "Utf8", "24:00:00"),
    ("timetz", "Utf8", "10:00+05:30"),
    ("interval", "Interval(MonthDayNano)", "P1Y2M-3DT4H5M6.7S|P-1M1D|PT0S|PT-0.000001S|PT100H"),
    ("interval", "Utf8", "PT2562048H"),
    ("text", "Utf8", "|\\N|a\tb\nc\r\\|\\.| é😀 |NULL|\u{8}\u{b}\u{c}\u{1}"),
    ("char(5)", "Utf8", "a| "),
    ("varchar(3)", "Utf8", "007"),
    ("bytea", "Binary", "\\x|\\x00ff5c"),
    ("uuid", "Utf8", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"),
    ("json", "Utf8", "null| {\"b\": 1,\n \"b\": 2.0}"),
    ("jsonb", "Utf8", "null|{\"a\": [1.10]}"),
    ("mood", "Utf8", "so so"),
    ("positive", "Int32", "1"),
    ("pair", "Utf8", "(,)|(1,\"a b\")"),
    ("int[]", "List(Int32)", "{}|{1,NULL}"),
    ("text[]", "List(Utf8)", "{\"\",\"NULL\",NULL,\"a \\\"\\\\,{}\"}"),
    ("float8[]", "List(Float64)", "{1e23,-Infinity,-0}"),
    ("numeric[]", "List(Decimal128(38, 2))", "{1.5,0.25}"),
    ("timestamptz[]", "List(Timestamp(µs, \"UTC\"))", "{\"2020-01-01 10:00-03\"}"),
    ("bytea[]", "List(Binary)", "{\"\\\\x00\"}"),
    ("int[]", "Utf8", "{{1},{2}}|[0:1]={1,2}"),
    ("box[]", "Utf8", "{(1,1),(0,0);(2,2),(0,0)}"),
    ("tstzrange", "Utf8", "[2020-01-01,)|empty"),
    ("inet", "Utf8", "::1|10.0.0.1/8"),
    ("bit(3)", "Utf8", "101"),
    ("money", "Utf8", "-1.50"),
    ("xml", "Utf8", "a<b/>"),
];

fn create_every_type(shop: &Shop) {
    let columns = COLUMNS.iter().enumerate().map(|(at, it)| format!("\"c {at}\"\"\" {}", it.0));
    let value = |row: usize, values: &str| {
        values.split('|').nth(row).map_or("NULL".into(), |it| format!("$${it}$$"))
    };
    let rows = (0..8).map(|row| format!("({})", COLUMNS.map(|it| value(row, it.2)).join(", ")));
    shop.execute(&format!(
        "CREATE TYPE mood AS ENUM ('so so'); CREATE DOMAIN positive AS int CHECK (VALUE > 0); \
         CREATE TYPE pair AS (a int, b text); CREATE TABLE \"Odd; name\" ({}); INSERT INTO \"Odd; name\" VALUES {}; \
         CREATE TABLE original AS TABLE \"Odd; name\"",
        Vec::from_iter(columns).join(", "),
        Vec::from_iter(rows).join(", ")
    ));
}

fn assert_same(shop: &Shop, tables: [&str; 2]) {
    let [one, other] = tables.map(|table| {
        let types = format!("SELECT attname || format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '{table}'::regclass");
        [types + " AND attnum > 0 ORDER BY attnum", format!("SELECT t::text FROM {table} t ORDER BY 1")].map(|it| shop.texts(&it))
    });
    assert_eq!(one, other);
}

#[test]
fn every_value_of_every_type_comes_back() {
    let Some(shop) = Shop::postgres() else { return };
    create_every_type(&shop);
    let run = shop.run("freeze DB --table Odd;~name -o a.permafrost");
    assert!(run.err.contains(r#"kept as text: its usual type cannot hold "infinity""#), "{run:?}");
    let audit = shop.run("audit a.permafrost --json").json();
    for (at, (own, expected, _)) in COLUMNS.iter().enumerate() {
        let found = audit["col_predictors"][format!("c {at}\"")]["type"].as_str().unwrap();
        assert_eq!(found, *expected, "column {at}, {own}");
    }
    shop.run("diff DB a.permafrost --table Odd;~name").ok();
    shop.run("unfreeze a.permafrost -o DB --table back").ok();
    assert_same(&shop, ["original", "back"]);

    assert_eq!(
        shop.run("add DB --table Odd;~name --to t/ --delete-source --json").json()["deleted"],
        8
    );
    shop.run("unfreeze t/ -o DB --table Odd;~name").fails(1, "--append");
    shop.run("unfreeze t/ -o DB --table Odd;~name --append").ok();
    assert_same(&shop, ["original", "\"Odd; name\""]);
}

#[test]
fn files_whose_values_gave_them_other_types_come_back_as_they_were() {
    let Some(shop) = Shop::postgres() else { return };
    shop.execute(
        "CREATE TABLE original (id int, total numeric, day date, tags int[]); INSERT INTO original VALUES \
         (1, 1.50, '2020-01-01', '{{1}}'), (2, 2.125, 'infinity', '{2}'), (2, 3, NULL, NULL), (3, 'NaN', NULL, NULL)",
    );
    for id in 1..=3 {
        shop.run(&format!("add DB --table original --where id={id} --to t/")).ok();
        shop.run(&format!("unfreeze t/ -o DB --table back{id}")).ok();
        shop.execute(&format!("CREATE TABLE part{id} AS SELECT * FROM original WHERE id <= {id}"));
        assert_same(&shop, [&format!("part{id}"), &format!("back{id}")]);
    }
}

#[test]
fn rows_go_back_beside_identities_and_are_never_rounded() {
    let Some(shop) = Shop::postgres() else { return };
    let columns = "(id int GENERATED ALWAYS AS IDENTITY, total numeric(9,3), twice numeric GENERATED ALWAYS AS (2 * total) STORED)";
    shop.execute(&format!(
        "CREATE TABLE a {columns}; CREATE TABLE b {columns}; INSERT INTO a (total) VALUES (1.5), (1.005); \
         CREATE TABLE narrow (id bigint, total numeric(9,2), twice float8)"
    ));
    shop.run("freeze DB --table a").ok();
    shop.run("unfreeze a.permafrost -o DB --table public.b --append").ok();
    assert_same(&shop, ["a", "b"]);
    assert_eq!(shop.texts("INSERT INTO b (total) VALUES (0) RETURNING id"), ["3"]);
    shop.run("unfreeze a.permafrost -o DB --table narrow --append")
        .fails(1, r#"would change the value "1.005""#);
    assert!(shop.texts("TABLE narrow").is_empty());
}

#[test]
fn any_archive_becomes_a_table() {
    let Some(shop) = Shop::postgres() else { return };
    let row = "SELECT arrow_cast('18446744073709551615', 'UInt64') a, TIMESTAMP '2021-01-31 08:30:00.5' b, \
               [1, NULL] c, {x: [1]} d, arrow_cast(90, 'Duration(Second)') e, NULL f";
    shop.archived(&format!("COPY ({row}) TO 'a.permafrost'; COPY (SELECT TIMESTAMP '2021-01-31 00:00:00.0000001') TO 'b.permafrost'"));
    shop.run("unfreeze a.permafrost -o DB --table a").ok();
    let expected = r#"{"a":18446744073709551615,"b":"2021-01-31T08:30:00.5","c":[1,null],"d":{"x":[1]},"e":"0:01:30","f":null}"#;
    assert_eq!(shop.texts("SELECT to_json(a.*) FROM a"), [expected]);
    shop.run("unfreeze b.permafrost -o DB --table b").fails(1, "finer than a microsecond");
    assert_eq!(shop.texts("SELECT to_regclass('b')"), ["NULL"]);
}

#[test]
fn a_password_comes_from_three_places_and_goes_to_none() {
    let Some(shop) = Shop::postgres() else { return };
    shop.execute("CREATE TABLE orders AS SELECT 1 AS id");
    let bare = shop.address.replace(&format!(":{PASSWORD}"), "");
    let freeze = |url: &str| format!("freeze {url} --table orders --force");
    shop.run(&freeze(&bare)).fails(1, "password");
    Run::from(shop.command(&freeze(&bare)).env("PGPASSWORD", PASSWORD).output().unwrap()).ok();
    shop.lab.write(".pgpass", format!("127.0.0.1:*:*:app:{PASSWORD}\n"));
    std::fs::set_permissions(
        shop.lab.path(".pgpass"),
        std::os::unix::fs::PermissionsExt::from_mode(0o600),
    )
    .unwrap();
    shop.run(&freeze(&bare)).ok();
    std::fs::remove_file(shop.lab.path(".pgpass")).unwrap();

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let refused = shop.address.replace(&server::port().to_string(), &closed.to_string());
    for (line, said) in [
        (
            freeze(&shop.address.replace(PASSWORD, &format!("{PASSWORD}2"))),
            "password authentication failed",
        ),
        (freeze(&refused), "refused"),
        ("freeze DB".to_owned(), "its tables are orders"),
        ("freeze DB --table order".to_owned(), "there is no table"),
        ("add DB --table orders --to t/".to_owned(), "Added"),
        ("add DB --table orders --to u/ --json".to_owned(), "postgres://app@"),
        ("diff DB t/ --table orders".to_owned(), "the same 1 row"),
        ("unfreeze t/ -o DB --table back".to_owned(), "Wrote 1 row"),
        ("check DB --in t/".to_owned(), "a database can be only"),
    ] {
        let Run { out, err, .. } = shop.run(&line);
        assert!(
            (out.clone() + &err).contains(said) && !(out.clone() + &err).contains(PASSWORD),
            "{line}: {out}{err}"
        );
    }
    let sources = shop.archived("SELECT * FROM permafrost_sources('t/')").concat();
    assert!(sources.contains("orders@") && !sources.contains(PASSWORD), "{sources}");
}

#[test]
fn sslmode_checks_what_it_promises() {
    let Some((shop, root)) = Shop::postgres().zip(server::certificate()) else { return };
    let uses_tls = |host: &str, parameters: &str| {
        let url = shop.address.replace("127.0.0.1", host) + "?" + parameters;
        shop.run(&format!(
            "freeze {url} --force --query SELECT~ssl~FROM~pg_stat_ssl~WHERE~pid=pg_backend_pid()"
        ))
    };
    let root = format!("sslrootcert={}", root.display());
    for (host, parameters, expected) in [
        ("127.0.0.1", "sslmode=disable".to_owned(), "false"),
        ("127.0.0.1", String::new(), "true"),
        ("127.0.0.1", format!("sslmode=verify-ca&{root}"), "true"),
        ("localhost", format!("sslmode=verify-full&{root}"), "true"),
    ] {
        uses_tls(host, &parameters).ok();
        assert_eq!(shop.archived("SELECT * FROM 'query.permafrost'"), [expected], "{parameters}");
    }
    uses_tls("127.0.0.1", &format!("sslmode=verify-full&{root}")).fails(1, "certificate");
    uses_tls("localhost", "sslmode=verify-full").fails(1, "certificate");
}
