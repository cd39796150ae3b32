//! Sources that come back byte for byte, and the proof of that before they are deleted.

mod checking;
mod extracting;
mod logs;

use std::io::Write;

use crate::support::Lab;

/// Its values alone would lose the title, the encoding, `NA`, the zeros and the line ends.
fn export(ids: std::ops::Range<u32>) -> Vec<u8> {
    let row = |id: u32| {
        let total = if id.is_multiple_of(7) { "NA".into() } else { format!("{},{}0", id, id % 10) };
        format!("{id};{};{:02}/01/2021;{total};\"café {id}\"\r\n", id % 3, 13 + id % 9)
    };
    let text =
        format!("Relatório\r\n\r\nid;k;dia;total;nota\r\n{}", String::from_iter(ids.map(row)));
    text.chars().map(|character| character as u8).collect()
}

fn compressed(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// What `extract` prints with these arguments, and its exit status.
fn extracted(lab: &Lab, arguments: &str) -> (Vec<u8>, i32) {
    let arguments = Vec::from_iter(["extract", "-o", "-"].into_iter().chain(arguments.split(' ')));
    let output = lab.command(&arguments).output().unwrap();
    (output.stdout, output.status.code().unwrap())
}

fn sql(lab: &Lab, statement: &str) -> String {
    lab.run(&["-q", "--format", "csv", "-c", statement]).ok()
}
