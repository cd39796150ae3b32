use super::Shop;

fn dump(shop: &Shop, table: &str) -> Vec<String> {
    let columns = shop.texts(&format!("SELECT name FROM pragma_table_info('{table}')"));
    let cells = columns
        .iter()
        .map(|it| format!("typeof({it}) || iif(typeof({it}) = 'real', quote({it}), hex({it}))"));
    shop.texts(&format!(
        "SELECT {} FROM {table} ORDER BY 1",
        Vec::from_iter(cells).join(" || ' ' || ")
    ))
}

#[test]
fn every_value_comes_back_in_its_class() {
    let shop = Shop::sqlite();
    shop.execute(
        "CREATE TABLE original (id INTEGER, total DECIMAL(10,2), mixed, word TEXT, odd TEXT, bytes BLOB, float REAL); \
         INSERT INTO original VALUES (1, 10, 1, '007', CAST(x'ff00' AS TEXT), x'', 1), \
         (2, 10.5, 1.0, 'a' || char(0) || 'b', 'a', x'00', 9e999), (3, NULL, '1', '', NULL, NULL, 0.1), \
         (4, 2, x'31', NULL, NULL, NULL, NULL), (9223372036854775807, 1, -9e999, NULL, NULL, NULL, 1e300); \
         CREATE TABLE orders AS SELECT * FROM original",
    );
    shop.run("freeze DB").fails(1, "its tables are orders, original");
    shop.run("freeze DB --table ORIGINAL -o a.permafrost").ok();
    assert_eq!(
        shop.archived("SELECT sum(total), min(word) = '' FROM 'a.permafrost'"),
        ["23.5,true"]
    );
    shop.run("diff DB a.permafrost --table original").ok();
    shop.run("diff DB a.permafrost --table original --where id>1").fails(1, "differ");
    shop.run("unfreeze a.permafrost -o DB --table back").ok();
    assert_eq!(dump(&shop, "back"), dump(&shop, "original"));

    // Each file then has other types than the folder.
    for condition in ["id=1", "id=2", "id=3", "id>3"] {
        shop.run(&format!("add DB --table orders --where {condition} --to t/ --delete-source"))
            .ok();
    }
    shop.run("unfreeze t/ -o DB --table orders --append").ok();
    assert_eq!(dump(&shop, "orders"), dump(&shop, "original"));
    assert_eq!(
        shop.texts("SELECT name FROM sqlite_schema ORDER BY 1"),
        ["back", "orders", "original"]
    );
}

#[test]
fn a_table_that_would_change_a_value_gets_no_row() {
    let shop = Shop::sqlite();
    shop.lab.write("a.csv", "id,code\n1,7\n2,007\n");
    shop.run("freeze a.csv").ok();
    shop.execute("CREATE TABLE t (id, code INTEGER)");
    shop.run("unfreeze a.permafrost -o DB --table t --append")
        .fails(1, r#"would change the value "007""#);
    assert!(dump(&shop, "t").is_empty());
    shop.run("unfreeze a.permafrost -o new.db --table sqlite_x").fails(1, "reserved");
    shop.run("unfreeze a.permafrost -o new.db").fails(2, "--table");
    shop.run("freeze a.csv -o b.permafrost --table t --where id=1").fails(1, "for a database");
    shop.run("freeze DB --table t --where \"ids\"<>1").fails(1, "no such column");
    shop.run("freeze DB --query DELETE~FROM~t~RETURNING~id").fails(1, "must only read");
    assert_eq!(shop.lab.files(), ["a.csv", "a.permafrost", "shop.sqlite"]);
}

#[test]
fn the_key_of_its_folder_is_not_dropped_in_silence() {
    let shop = Shop::sqlite();
    shop.execute("CREATE TABLE orders (id INTEGER); INSERT INTO orders VALUES (1)");
    let bytes = shop.lab.read("shop.sqlite");
    std::fs::create_dir(shop.lab.path("tenant=a")).unwrap();
    shop.lab.write("tenant=a/shop.sqlite", &bytes);
    shop.lab.write("tenant=a/shop.zst", zstd::encode_all(&bytes[..], 1).unwrap());
    for file in ["tenant=a/shop.sqlite", "tenant=a/shop.zst"] {
        let freeze = format!("freeze {file} --table orders -o a.permafrost --force");
        shop.run(&freeze).fails(1, "--folder-keys");
        shop.run(&format!("{freeze} --folder-keys false")).ok();
        assert_eq!(shop.archived("SELECT * FROM 'a.permafrost'"), ["1"]);
    }
}

#[test]
fn a_file_is_a_database_by_its_content() {
    let shop = Shop::sqlite();
    shop.execute("CREATE TABLE orders (id INTEGER); INSERT INTO orders VALUES (1)");
    shop.lab.write("His#tory%41", shop.lab.read("shop.sqlite"));
    for name in ["text.db", "text.db-journal", "text.db-wal"] {
        shop.lab.write(name, format!("id\n1{}", "\n".repeat(600)));
    }
    shop.run("add His#tory%41 --table orders --to t/").ok();
    shop.run("diff text.db t/").ok();
    shop.run("add text.db --table orders --to t/").fails(1, "are for a database");
    assert_eq!(shop.lab.files().iter().filter(|name| name.starts_with("text.db")).count(), 3);
}
