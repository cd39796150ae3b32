//! The text form of `COPY`: tabs between values, a line for each row, and backslashes.

use super::survey::Shape;
use crate::Block;
use crate::block::{Cell, cells_of};

/// Appends the row of one line, whose columns have these `shapes`.
pub(super) fn push_line(line: &[u8], shapes: &[Shape], block: &mut Block) {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let has_escapes = memchr::memchr(b'\\', line).is_some();
    for (field, shape) in line.split(|&byte| byte == b'\t').zip(shapes) {
        if has_escapes && field == b"\\N" {
            block.push(Cell::Null);
            continue;
        }
        let plain = (has_escapes && field.contains(&b'\\')).then(|| unescaped(field));
        let text = plain.as_deref().unwrap_or(field);
        block.push(Cell::Text(shape.settled(text).as_ref().map_or(text, String::as_bytes)));
    }
    block.end_row();
}

fn unescaped(field: &[u8]) -> Vec<u8> {
    let (mut plain, mut bytes) = (Vec::with_capacity(field.len()), field.iter().copied());
    while let Some(byte) = bytes.next() {
        plain.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            None => byte,
            Some(b'b') => 8,
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(b'v') => 11,
            Some(b'f') => 12,
            Some(b'r') => b'\r',
            Some(other) => other,
        });
    }
    plain
}

/// The lines for the columns of `block` that are `wanted`.
pub(super) fn lines_of(block: &Block, wanted: &[bool]) -> Vec<u8> {
    let mut lines = Vec::with_capacity(block.bytes.len());
    for row in block.rows() {
        for (cell, _) in cells_of(row).zip(wanted).filter(|(_, is_wanted)| **is_wanted) {
            match cell {
                Cell::Text(text) => push_escaped(text, &mut lines),
                _ => lines.extend_from_slice(b"\\N"),
            }
            lines.push(b'\t');
        }
        lines.pop_if(|last| *last == b'\t');
        lines.push(b'\n');
    }
    lines
}

fn push_escaped(text: &[u8], lines: &mut Vec<u8>) {
    if !text.iter().fold(false, |is_found, &byte| is_found | (byte == b'\\') | (byte < b' ')) {
        return lines.extend_from_slice(text);
    }
    for &byte in text {
        match byte {
            b'\\' => lines.extend_from_slice(b"\\\\"),
            b'\t' => lines.extend_from_slice(b"\\t"),
            b'\n' => lines.extend_from_slice(b"\\n"),
            b'\r' => lines.extend_from_slice(b"\\r"),
            other => lines.push(other),
        }
    }
}
