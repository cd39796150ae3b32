//! The commands of the manual's pages, run as they stand there.

use crate::support::s3::Server;
use crate::support::{Lab, Run};

/// Whether `text` is `pattern` with anything in the place of each `…`.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('…') else {
        return pattern == text;
    };
    text.strip_prefix(start).is_some_and(|text| {
        (0..=text.len()).any(|skip| text.get(skip..).is_some_and(|tail| fits(rest, tail)))
    })
}

#[cfg(unix)]
fn follow(page: &str) {
    let (lab, server) = (Lab::new(), Server::start());
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_permafrost")).parent().unwrap();
    let blocks = page.split("```console").skip(1);
    let blocks = blocks.map(|block| block.split_once("\n```").unwrap().0);
    let steps = Vec::from_iter(blocks.flat_map(|block| block.split("\n$ ").skip(1)));
    assert!(steps.len() > 4);
    for step in steps {
        let (line, expected) = step.split_once('\n').unwrap_or((step, ""));
        let mut shell = std::process::Command::new("/bin/sh");
        shell.args(["-c", line]).current_dir(lab.path("")).env_clear();
        shell.env("PATH", format!("{}:/usr/bin:/bin", binaries.display()));
        shell.env("AWS_EC2_METADATA_DISABLED", "true");
        let run = Run::from(server.configure(&mut shell).output().unwrap());
        let fails = expected.starts_with("error") || expected.contains(" differ\n");
        assert_eq!(run.code, i32::from(fails), "{line}\n{run:?}");
        let printed = format!("{}{}", run.out, run.err);
        assert!(fits(expected, printed.trim_end()), "{line}\n{printed}");
    }
}

#[cfg(unix)]
#[test]
fn the_page_on_an_archives_life_is_true() {
    follow(include_str!("../../../docs/life-cycle.md"));
}

#[cfg(unix)]
#[test]
fn the_page_on_databases_is_true() {
    follow(include_str!("../../../docs/databases.md"));
}
