use super::*;

const LINES: &[(&str, &str)] = &[("input_format", "lines")];

#[test]
fn any_bytes_come_back() {
    let compressed = zstd::encode_all(&b"a\0\n"[..], 1).unwrap();
    let files: [&[u8]; 11] = [
        b"",
        b"\n",
        b"\n\n",
        b"a",
        b"a\r\nb\rc\n\r",
        b"\xEF\xBB\xBFa\x1A",
        b"\xFF\0\n\xC3",
        b"PRM2\0",
        b"PK\x03\x04",
        b"{\"a\":1}\n",
        &compressed,
    ];
    for file in files {
        let table = read_with(file, LINES);
        let data_type = if str::from_utf8(file).is_ok() { "Utf8" } else { "Binary" };
        assert_eq!(table.columns, [format!("line:{data_type}")]);
        assert_eq!(export(ExportFormat::Lines, &[table.batch]), file);
    }
    let joined = collect(open_all(&files, &options(LINES), None));
    assert_eq!(export(ExportFormat::Lines, &[joined.batch]), files.concat());
    assert!(read_with(&compressed, LINES).warns("zstd"));
}

#[test]
fn a_line_is_its_text_and_stays_a_line_after_a_filter() {
    let table = collect(open_all(&["a\nb", "c\n"], &options(LINES), None));
    assert_eq!(table.rows, ["a", "b", "∅", "c"]);
    assert_eq!(
        export(ExportFormat::Lines, &[table.batch.slice(1, 1), table.batch.slice(3, 1)]),
        b"b\nc\n"
    );
}
