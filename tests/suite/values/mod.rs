//! No value changes, and nothing leaks. `tests/python/test_crossing.py` crosses all the ways in and out.

mod files;
mod leaks;
mod statements;

use crate::support::{Lab, Run};

fn sql(lab: &Lab, script: &str) -> Run {
    lab.run(&["--format", "csv", "-c", script])
}

/// The rows of a script's last statement, which starts with the column `v`.
fn values(lab: &Lab, script: &str) -> Vec<String> {
    let out = sql(lab, script).ok();
    let mut rows =
        Vec::from_iter(out.lines().rev().take_while(|line| *line != "v").map(str::to_owned));
    rows.reverse();
    rows
}

fn write_at(lab: &Lab, path: &str, text: &str) {
    std::fs::create_dir_all(std::path::Path::new(&lab.path(path)).parent().unwrap()).unwrap();
    lab.write(path, text);
}
