use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};

use super::*;

#[test]
fn unicode_is_found_with_or_without_a_mark() {
    for text in ["a,b\n1,é\n", "\u{FEFF}a,b\n1,é\n"] {
        assert_eq!(read(text).rows, ["1|é"]);
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(read(text.encode_utf16().flat_map(order).collect::<Vec<_>>()).rows, ["1|é"]);
        }
    }
    let long = "€".repeat(200_000);
    assert_eq!(read(format!("a\n{long}")).rows, [long]);
}

#[test]
fn other_encodings_are_guessed_and_shown() {
    for (encoding, words) in [
        (WINDOWS_1250, "Łódź|Gdańsk|Białystok|Częstochowa|Świnoujście"),
        (WINDOWS_1251, "Москва|Новосибирск"),
        (WINDOWS_1252, "A reunião é AMANHÃ…|São João"),
        (SHIFT_JIS, "とうきょう|おおさか"),
        (GBK, "北京市海淀区|上海市浦东新区"),
    ] {
        let table = read(encoding.encode(&format!("name\n{}\n", words.replace('|', "\n"))).0);
        assert_eq!(table.rows.join("|"), words);
        let word = words.split(['|', ' ']).find(|word| !word.is_ascii()).unwrap();
        assert!(table.guesses(encoding.name()) && table.guesses(word), "{:?}", table.summary);
    }
    let ascii = format!("a,b\n{}", "1,x\n".repeat(70_000));
    assert_eq!(read([ascii.as_bytes(), b"2,caf\xE9\n"].concat()).rows[70_000], "2|café");
}

#[test]
fn a_file_that_mixes_encodings_is_not_read_in_silence() {
    assert_refused(b"a,b\n1,\xC3\xA9\n2,\xE9\n", &["line 3", "--encoding"]);
    assert_refused(b"a,b\n1,\xE9\n2,\xC3\xA9\n", &["line 2", "--encoding"]);
    assert!(read(b"a,b\n1,caf\xE9\n2,caf\xE9\n3,caf\xC3\xA9\n").warns("mix"));
}

#[test]
fn dos_code_pages_can_be_named() {
    for label in ["cp850", "IBM850", "850", "cp-858"] {
        assert_eq!(
            read_with(b"a\nS\xC6o Macei\xA2\n", &[("encoding", label)]).rows,
            ["São Maceió"]
        );
    }
    assert_eq!(read_with(b"a\n\x82\n", &[("encoding", "cp437")]).rows, ["é"]);
    assert!(InputOptions::new().set("encoding", "cp851").is_err());
}
