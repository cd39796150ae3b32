use super::{workbook, zip_of};
use crate::support::Lab;

const JANUARY: &[u8] = b"id;total\r\n1;2,50\r\n";
const FEBRUARY: &[u8] = b"id,total\n2,4\n";

#[tokio::test]
async fn each_file_of_a_zip_is_a_source() {
    let (lab, book) = (Lab::new(), workbook(&[("S", &["id|total", "3|1"])]));
    let files: [(&str, &[u8]); 5] = [
        ("ano=2021/fev.csv", FEBRUARY),
        ("__MACOSX/._jan.csv", b"\0\x05"),
        (".DS_Store", b"\0"),
        ("../jan.csv", JANUARY),
        ("mar.xlsx", &book),
    ];
    lab.write("e.zip", zip_of(&files));
    lab.line("freeze e.zip --source-column file").ok();
    let rows = [
        "1 2.5 NULL e.zip/../jan.csv",
        "2 4.0 2021 e.zip/ano=2021/fev.csv",
        "3 1.0 NULL e.zip/mar.xlsx",
    ];
    assert_eq!(lab.rows("SELECT * FROM '@/e.permafrost'").await, rows);
    lab.line("diff e.zip e.permafrost").ok();
    lab.line("check e.zip --in e.permafrost").ok();
    lab.line("extract e.permafrost -o back --source ../jan.csv --source e.zip/ano=2021/fev.csv")
        .ok();
    assert_eq!(lab.read("back/e.zip/_../jan.csv"), JANUARY);
    assert_eq!(lab.read("back/e.zip/ano=2021/fev.csv"), FEBRUARY);
    for added in [3, 0] {
        assert_eq!(lab.line("add e.zip --to t/ --json").json()["rows"], added);
    }
    lab.write("copy.zip", lab.read("e.zip"));
    lab.line("add copy.zip --to t/").fails(1, "the very same bytes");
}

#[tokio::test]
async fn a_file_that_is_no_table_is_not_lost_in_silence() {
    let lab = Lab::new();
    lab.write("e.zip", zip_of(&[("d/jan.csv", JANUARY), ("LEIAME.txt", b"Ver anexo")]));
    lab.line("freeze e.zip").fails(1, "--member");
    lab.line("freeze e.zip --member *.tsv").fails(1, "matches none of its files");
    lab.line("freeze e.zip --member *.csv").ok();
    lab.line("check e.zip --in e.permafrost").fails(1, "e.zip/LEIAME.txt");
    assert_eq!(lab.rows("SELECT total FROM read_source('@/e.zip', 'member=d/*')").await, ["2.5"]);
}

#[test]
fn a_bad_zip_is_refused_and_nothing_is_written() {
    let (lab, zip) = (Lab::new(), zip_of(&[("a.csv", FEBRUARY)]));
    let directory = zip.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
    let faults = [
        (8, 1, "password"),
        (16, 1, "checksum"),
        (24, 4, "longer than it says"),
        (27, 0x7F, "would unpack to"),
    ];
    for (offset, bits, message) in faults {
        let mut bad = zip.clone();
        bad[directory + offset] ^= bits;
        lab.write("e.zip", bad);
        lab.line("freeze e.zip").fails(1, message);
    }
    lab.write("e.zip", zip_of(&[("inner.zip", &zip)]));
    lab.line("freeze e.zip").fails(1, "a zip inside a zip");
    assert_eq!(lab.files(), ["e.zip"]);
}
