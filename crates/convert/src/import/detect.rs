//! Tells formats apart, by content first and by extension second.

use permafrost_format::layout::is_archive_start;
use permafrost_format::{Error, ErrorExt, Result};

use super::SourceFile;
use super::columnar::is_old_arrow_stream;
use super::options::{Format, InputFormat, InputOptions};

const EXPORT: &str = "export the table as CSV and freeze that";
const UNPACK: &str = "unpack it first, or use gzip, zstd or xz";

pub(super) const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";

const TABLE_EXTENSIONS: [&str; 15] = [
    "csv", "tsv", "json", "jsonl", "ndjson", "parquet", "arrow", "feather", "ipc", "xlsx", "xlsm",
    "xlsb", "xls", "ods", "zip",
];

/// Signatures of files that people mistake for tables, with what to do about each.
const FOREIGN: [(&[u8], &str, &str); 5] = [
    (b"%PDF-", "a PDF document", EXPORT),
    (SQLITE_MAGIC, "an SQLite database", "freeze or add it alone, with --table"),
    (b"7z\xBC\xAF", "a 7-Zip file", UNPACK),
    (b"Rar!\x1A", "a RAR file", UNPACK),
    (b"\x04\x22\x4D\x18", "an LZ4 file", UNPACK),
];

/// Finds the format from the first bytes of the decompressed content.
pub(super) fn format(file: &SourceFile, options: &InputOptions) -> Result<Format> {
    if options.format == Some(InputFormat::Lines) {
        return Ok(Format::Lines);
    }
    let head = &file.head()?[..];
    let is_log =
        options.format.is_none() && options.delimiter.is_none() && is_named_as_log(file.name());
    if head.is_empty() && !is_log {
        return Err(Error::input("the file is empty"));
    }
    if let Some((what, advice)) = foreign(head) {
        return Err(Error::input(format!("this is {what}; {advice}")));
    }
    Ok(match options.format {
        _ if is_packed(head) => Format::Workbook,
        Some(InputFormat::Workbook) => return Err(Error::input("this is no workbook")),
        Some(InputFormat::Csv | InputFormat::Json) => Format::Text,
        Some(InputFormat::Parquet) => Format::Parquet,
        Some(InputFormat::Arrow) => Format::Arrow,
        Some(InputFormat::Lines) => Format::Lines,
        None => match head {
            // A CSV header may start with these letters too, but holds no NUL.
            _ if is_archive_start(head) && head.contains(&0) => Format::Archive,
            [b'P', b'A', b'R', b'1', rest @ ..] if rest.contains(&0) => Format::Parquet,
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [255, 255, 255, 255, ..] => Format::Arrow,
            _ if head.contains(&0) && is_old_arrow_stream(&mut file.reader()?) => Format::Arrow,
            _ if is_log => Format::Log,
            _ => match extension(file.name()).as_str() {
                "permafrost" | "pf" => Format::Archive,
                "parquet" if head.contains(&0) => Format::Parquet,
                "arrow" | "arrows" | "feather" | "ipc" if head.contains(&0) => Format::Arrow,
                _ => Format::Text,
            },
        },
    })
}

pub(super) fn is_zip(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

/// Whether it is a zip, or the container of an `.xls`.
pub(super) fn is_packed(head: &[u8]) -> bool {
    is_zip(head) || head.starts_with(b"\xD0\xCF\x11\xE0")
}

#[cfg(not(feature = "workbooks"))]
pub(super) fn needs_workbooks() -> Error {
    Error::input("this is a workbook or a zip, and this build lacks the feature `workbooks`")
}

/// Whether `name` ends as that of a table in another format does, compressed or not.
pub fn has_table_extension(name: &str) -> bool {
    TABLE_EXTENSIONS.contains(&extension(name).as_str())
}

/// Whether `name` is what systems leave in folders, or Excel beside an open workbook.
pub fn is_litter(name: &str) -> bool {
    [".DS_Store", "Thumbs.db", "desktop.ini", "_SUCCESS"].contains(&name)
        || name.starts_with("._")
        || name.starts_with('.') && name.ends_with(".crc")
        || name.starts_with("~$") && extension(name).starts_with("xls")
}

fn foreign(head: &[u8]) -> Option<(&'static str, &'static str)> {
    if head.starts_with(b"BZh") && head.get(4..10) == Some(b"1AY&SY") {
        return Some(("a bzip2 file", UNPACK));
    }
    if head.get(257..262) == Some(b"ustar") && head.contains(&0) {
        return Some(("a tar file", "unpack it and freeze the files in it"));
    }
    let known = FOREIGN.iter().find(|(signature, ..)| head.starts_with(signature));
    known.map(|&(_, what, advice)| (what, advice))
}

/// Whether text is JSON rather than CSV. Markup is neither.
pub(super) fn is_json(sample: &str, name: &str) -> Result<bool> {
    let visible = sample.chars().filter(|character| !character.is_whitespace());
    let start = visible.take(9).collect::<String>().to_ascii_lowercase();
    let starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| start.starts_with(prefix));
    if starts_with(&["<!doctype", "<html", "<?xml", "<table"]) {
        return Err(Error::input(format!("this is HTML or XML; {EXPORT}")));
    }
    Ok(starts_with(&["{\"", "{}", "[{", "[]", "[["])
        || matches!(extension(name).as_str(), "json" | "jsonl" | "ndjson"))
}

/// Whether `name` ends in `.log`, or does so before a number or a date and a compressor's extension.
pub fn is_named_as_log(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let plain = [".gz", ".zst", ".xz"].iter().find_map(|end| name.strip_suffix(end));
    let is_rotation = |character: char| character.is_ascii_digit() || ".-_".contains(character);
    plain.unwrap_or(&name).trim_end_matches(is_rotation).ends_with(".log")
}

/// The extension in lower case, looking past that of a compressor.
fn extension(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let mut extensions = name.rsplit('.').take(name.matches('.').count());
    extensions.find(|part| !matches!(*part, "gz" | "zst" | "xz")).unwrap_or_default().to_owned()
}
