use crate::support::Lab;

#[tokio::test]
async fn every_value_comes_back_from_a_workbook() {
    let lab = Lab::new();
    lab.rows(
        "COPY (SELECT * FROM (VALUES \
         (1, '007', 1234567890123456789, 0.1, DATE '2021-01-31', TIMESTAMP '2021-01-31 08:30:00.123', 1.50::decimal(30,2), true, TIME '10:00:00'), \
         (2, '=1+1', -5, 'NaN'::double, DATE '1850-01-01', TIMESTAMP '2021-01-31 08:30:00.123456789', '12345678901234567.89'::decimal(30,2), false, NULL), \
         (3, ' _x0041_' || chr(13) || chr(1), NULL, 1e300, DATE '1900-02-28', NULL, NULL, NULL, TIME '00:00:00') \
         ) t(id, code, long, float, day, moment, amount, paid, hour)) TO '@/a.permafrost'",
    )
    .await;
    let run = lab.line("unfreeze a.permafrost -o a.xlsx");
    for note in [
        r#""long", "amount": numbers of over 15 digits"#,
        r#""day": dates before"#,
        r#""moment": times that are finer"#,
    ] {
        assert!(run.err.contains(note), "{run:?}");
    }
    lab.line("diff a.xlsx a.permafrost").ok();
    let typed = "SELECT arrow_typeof(id), arrow_typeof(day), arrow_typeof(paid), code FROM read_source('@/a.xlsx') LIMIT 2";
    assert_eq!(lab.rows(typed).await, ["Int64 Date32 Boolean 007", "Int64 Date32 Boolean =1+1"]);
}

#[tokio::test]
async fn text_that_no_cell_holds_is_refused() {
    let lab = Lab::new();
    lab.rows("COPY (SELECT repeat('x', 32768) AS note) TO '@/a.permafrost'").await;
    lab.line("unfreeze a.permafrost -o a.xlsx").fails(1, "32767 characters");
    assert_eq!(lab.files(), ["a.permafrost"]);
}
