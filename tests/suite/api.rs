//! The Rust functions.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::logical_expr::{ColumnarValue, Volatility};
use datafusion::prelude::*;
use datafusion_permafrost::*;

use crate::support::{Lab, lines, sales};

#[tokio::test]
async fn unfreeze_selects_rows_and_columns_in_file_order() {
    let lab = Lab::new();
    let (path, options) = (lab.path("t.permafrost"), WriteOptions::new().with_chunk_rows(7));
    let report = freeze(lab.ctx.sql(&sales(100)).await.unwrap(), &path, &options).await.unwrap();
    assert_eq!((report.rows, report.cols, report.n_chunks, report.index_entries), (100, 4, 15, 15));
    let all = || UnfreezeOptions::new().with_columns(["id"]);
    for (options, ids) in [
        (all(), 0..100),
        (all().with_filter(Filter::equals("ano", 2021)), 20..40),
        (all().with_filter(Filter::equals("ano", "2021")).with_verify(false), 20..40),
        (all().with_filter(Filter::one_of("ano", [2022, 2021])), 20..60),
        (all().with_filter(Filter::one_of("ano", [0; 0])), 0..0),
        (all().with_filter(Filter::between("id", 5, 9)), 5..10),
        (all().with_filter(Filter::sql("id > 90")).with_filter(col("id").lt(lit(95))), 91..95),
        (all().with_rows(13..=29).with_filter(Filter::equals("ano", 2021)), 20..30),
        (all().with_rows(98..), 98..100),
        (all().with_rows(500..600), 0..0),
    ] {
        let expected: Vec<_> = ids.map(|id| id.to_string()).collect();
        assert_eq!(
            lines(&[lab.thaw_from(&path, options.clone()).await.unwrap()]),
            expected,
            "{options:?}"
        );
    }
    for options in [
        all().with_filter(Filter::equals("Ano", 1)),
        all().with_filter(Filter::equals("ano", "x")),
        all().with_columns(["nope"]),
    ] {
        assert_eq!(
            lab.thaw_from(&path, options).await.unwrap_err().kind(),
            ErrorKind::InvalidOption
        );
    }
    let halves = lab
        .ctx
        .sql(&format!("SELECT * FROM '{path}' WHERE id < (SELECT avg(id) FROM '{path}')"))
        .await
        .unwrap();
    assert_eq!(freeze(halves, &lab.path("half.pf"), &options).await.unwrap().rows, 50);
    let again = freeze(lab.ctx.sql("SELECT 1").await.unwrap(), &path, &options).await;
    assert_eq!(again.unwrap_err().kind(), ErrorKind::AlreadyExists);
}

#[tokio::test]
async fn names_and_paths_are_never_taken_for_sql_or_patterns() {
    let lab = Lab::new();
    let (name, path) = ("a.\"B\"; --,=", lab.path("it's [1] 100% é*.permafrost"));
    let table = lab
        .ctx
        .sql("SELECT * FROM range(3)")
        .await
        .unwrap()
        .select([col("value").alias(name)])
        .unwrap();
    freeze(table, &path, &WriteOptions::new().with_partition_by([name])).await.unwrap();
    let options = UnfreezeOptions::new().with_columns([name]).with_filter(Filter::equals(name, 1));
    assert_eq!(lines(&[lab.thaw_from(&path, options).await.unwrap()]), ["1"]);
    assert_eq!(lab.files(), ["it's [1] 100% é*.permafrost"]);
}

#[tokio::test]
async fn registering_works_before_or_after_url_tables_and_twice() {
    let lab = Lab::new();
    lab.rows("COPY (SELECT 1 AS x) TO '@/t.pf'").await;
    let before = SessionContext::new();
    register_permafrost(&before).unwrap();
    register_permafrost(&before).unwrap();
    let frame = before.enable_url_table().sql(&lab.expand("SELECT x FROM '@/t.pf'")).await.unwrap();
    assert_eq!(lines(&frame.collect().await.unwrap()), ["1"]);
}

#[tokio::test]
async fn error_kinds_survive_datafusion() {
    let lab = Lab::new();
    lab.write("text.permafrost", "id,name\n1,a\n");
    for (sql, kind) in [
        ("SELECT * FROM '@/text.permafrost'", ErrorKind::NotPermafrost),
        ("SELECT * FROM '@/missing.permafrost'", ErrorKind::NotFound),
        ("COPY (SELECT 1) TO '@/t.pf' OPTIONS (codek 'zstd')", ErrorKind::InvalidOption),
        ("COPY (SELECT 1) TO '@/text.permafrost/t.pf'", ErrorKind::Io),
    ] {
        let error =
            async { lab.ctx.sql(&lab.expand(sql)).await?.collect().await }.await.unwrap_err();
        assert_eq!(Error::find(&error).map(Error::kind), Some(kind), "{error}");
    }
}

#[tokio::test]
async fn registering_keeps_the_applications_functions() {
    // Functions are kept in a hash map, so one try could pass by luck.
    for _ in 0..8 {
        let ctx = SessionContext::new();
        let answer = Arc::new(|_: &[ColumnarValue]| Ok(ColumnarValue::Scalar(42_i64.into())));
        let takes = vec![DataType::Utf8];
        ctx.register_udf(create_udf("length", takes, DataType::Int64, Volatility::Stable, answer));
        register_permafrost(&ctx).unwrap();
        let lengths = ctx.sql("SELECT length('a'), char_length('a')").await.unwrap();
        assert_eq!(lines(&lengths.collect().await.unwrap()), ["42 1"]);
    }
}
