//! Snapshots of the commands' flags, JSON keys and exit statuses, and of the SQL functions' columns.
//!
//! A snapshot is a set of lines. A later release may add to what it shows, but take nothing away.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Lab, fixture};

#[track_caller]
fn assert_keeps(snapshot: &str, present: BTreeSet<String>) {
    let released = std::fs::read_to_string(fixture(&format!("released/{snapshot}.txt"))).unwrap();
    let gone: Vec<_> = released.lines().filter(|line| !present.contains(*line)).collect();
    let present = Vec::from_iter(present).join("\n");
    assert!(!released.is_empty() && gone.is_empty(), "{gone:#?} are gone from:\n{present}");
}

/// The flags on one line of `--help`, each with whether it takes a value.
fn flags_on(line: &str) -> Vec<String> {
    let (usage, text) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
    let value = match usage {
        _ if usage.contains("[<") => " [VALUE]",
        _ if usage.contains('<') => " VALUE",
        _ => "",
    };
    let words = usage.split([' ', ',']).filter(|_| usage.starts_with('-'));
    let aliases = text.split("[alias").skip(1).flat_map(|rest| rest.split([' ', ',', ']']));
    let flags = words.chain(aliases).filter(|word| word.starts_with('-'));
    flags.map(|flag| format!("{flag}{value}")).collect()
}

#[test]
fn flags() {
    let (lab, mut present) = (Lab::new(), BTreeSet::new());
    let commands = "freeze unfreeze thaw audit verify salvage scheduler executor completions add diff compact \
                    prune repair rekey keygen";
    for command in commands.split(' ').map(Some).chain([None]) {
        let help = lab.run(&Vec::from_iter(command.into_iter().chain(["-h"]))).ok();
        let flags = help.lines().flat_map(flags_on);
        present.extend(flags.map(|flag| format!("{} {flag}", command.unwrap_or("permafrost"))));
    }
    assert_keeps("flags", present);
}

fn add_keys(path: &str, value: &Value, keys: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(members) => {
            members
                .iter()
                .for_each(|(key, member)| add_keys(&format!("{path}.{key}"), member, keys));
            "object"
        }
        Value::Array(items) => {
            items.iter().for_each(|item| add_keys(&format!("{path}[]"), item, keys));
            "array"
        }
        Value::Number(number) if number.is_f64() => "float",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Bool(_) => "boolean",
        Value::Null => "null",
    };
    keys.insert(format!("{path} {kind}"));
}

/// A folder with `t.csv`, its archive in `good/`, and that archive damaged in a chunk and cut short.
fn lab_with_archives() -> (Lab, Value) {
    let lab = Lab::new();
    lab.write("t.csv", "id;ano;total\n1;2020;1,5\n2;2021;2,25\n3;2021;7,125\n");
    let freeze = "freeze t.csv -o good/t.permafrost -p ano -q low --chunk-rows 1 --retention-days 9 \
                  --parity 0 --json";
    let frozen = lab.run(&Vec::from_iter(freeze.split_whitespace())).json();
    let chunk = &lab.run(&["audit", "good/t.permafrost", "--json"]).json()["index_entries"][1];
    let end = chunk["byte_offset"].as_u64().unwrap() + chunk["byte_len"].as_u64().unwrap();
    let mut bytes = lab.read("good/t.permafrost");
    bytes[end as usize - 1] ^= 1;
    lab.write("flipped.permafrost", &bytes);
    lab.write("key", "07".repeat(32));
    lab.line("freeze t.csv -o secret.permafrost --encrypt --key-file key").ok();
    lab.write("cut.permafrost", &bytes[..bytes.len() - 50]);
    (lab, frozen)
}

#[test]
fn json_keys() {
    let ((lab, frozen), mut present) = (lab_with_archives(), BTreeSet::new());
    add_keys("freeze", &frozen, &mut present);
    for (command, status) in [
        ("audit good/t.permafrost", 0),
        ("audit good/", 0),
        ("verify good/t.permafrost flipped.permafrost", 1),
        ("salvage cut.permafrost -o saved.permafrost", 1),
        ("add t.csv --to all/ --expires 2001-01-01", 0),
        ("add t.csv --to all/", 0),
        ("diff t.csv all/", 0),
        ("diff t.csv good/ --key id", 1),
        ("compact all/", 0),
        ("prune all/", 0),
        ("repair good/", 0),
        ("rekey secret.permafrost --key-file key --new-key-file key", 0),
    ] {
        let arguments = Vec::from_iter(command.split(' ').chain(["--json"]));
        let report = lab.run(&arguments).json_with_status(status);
        add_keys(arguments[0], &report, &mut present);
    }
    assert_keeps("json_keys", present);
}

#[test]
fn exit_statuses() {
    let (lab, _) = lab_with_archives();
    let released = std::fs::read_to_string(fixture("released/exit_statuses.txt")).unwrap();
    for line in released.lines() {
        let words = Vec::from_iter(line.split(' '));
        let run = lab.run(&words[1..]);
        assert_eq!(run.code.to_string(), words[0], "{line}: {run:?}");
    }
}

#[test]
fn columns_of_sql_functions() {
    let ((lab, _), mut present) = (lab_with_archives(), BTreeSet::new());
    for name in ["audit", "chunks", "columns", "sources", "verify"] {
        let sql = format!("DESCRIBE SELECT * FROM permafrost_{name}('good/')");
        let described = lab.run(&["--format", "json", "-c", &sql]).json();
        for (position, column) in described.as_array().unwrap().iter().enumerate() {
            let text = |key: &str| column[key].as_str().unwrap();
            // A struct may gain fields, so only the outermost type is pinned.
            let kind = text("data_type").split('(').next().unwrap();
            present.insert(format!("permafrost_{name} {position} {} {kind}", text("column_name")));
        }
    }
    assert_keeps("sql_columns", present);
}
