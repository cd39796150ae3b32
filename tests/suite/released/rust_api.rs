//! The functions and options that the user docs show, with their signatures. Most of this is checked
//! by compiling it.

use std::fmt::Debug;
use std::ops::Range;
use std::path::PathBuf;
use std::str::FromStr;

use datafusion::common::ScalarValue;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::Expr;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion_permafrost::*;

macro_rules! signatures {
    ($($function:expr => $signature:ty;)+) => { $(let _: $signature = $function;)+ };
}

macro_rules! fields {
    ($name:ty { $($field:ident: $kind:ty),+ $(,)? }) => {
        let _ = |value: &$name| { $(let _: &$kind = &value.$field;)+ };
    };
}

/// An `async fn` with these arguments, whose future may move between threads.
macro_rules! asynchronous {
    ($($function:path: ($($argument:ident: $kind:ty),+) -> $output:ty;)+) => {$(
        let _ = |$($argument: $kind),+| {
            fn check(_: impl Future<Output = Result<$output>> + Send) {}
            check($function($($argument),+));
        };
    )+};
}

const _: fn() = || {
    asynchronous! {
        freeze: (table: DataFrame, path: &str, options: &WriteOptions) -> FreezeReport;
        freeze_stream: (ctx: &SessionContext, batches: SendableRecordBatchStream, path: &str, options: &WriteOptions) -> FreezeReport;
        freeze_file: (ctx: &SessionContext, input: &str, output: &str, options: &FreezeFileOptions) -> FreezeReport;
        unfreeze: (ctx: &SessionContext, location: &str, options: &UnfreezeOptions) -> SendableRecordBatchStream;
        unfreeze_to: (ctx: &SessionContext, input: &str, output: &str, selection: &UnfreezeOptions, options: &ExportOptions) -> u64;
        audit: (ctx: &SessionContext, path: &str) -> Audit;
        audit_all: (ctx: &SessionContext, location: &str) -> Vec<Audit>;
        verify: (ctx: &SessionContext, location: &str, options: &VerifyOptions) -> Vec<VerifyReport>;
        salvage: (ctx: &SessionContext, input: &str, output: &str, options: &SalvageOptions) -> SalvageReport;
        freeze_files: (ctx: &SessionContext, inputs: &[&str], output: &str, options: &FreezeFileOptions) -> FreezeReport;
        audit_each: (ctx: &SessionContext, location: &str) -> Vec<Result<Audit>>;
        add: (ctx: &SessionContext, inputs: &[&str], folder: &str, options: &AddOptions) -> AddReport;
        diff: (ctx: &SessionContext, left: &str, right: &str, options: &DiffOptions) -> DiffReport;
        compact: (ctx: &SessionContext, folder: &str) -> CompactReport;
        prune: (ctx: &SessionContext, folder: &str, options: &PruneOptions) -> PruneReport;
        repair: (ctx: &SessionContext, location: &str, options: &RepairOptions) -> Vec<RepairReport>;
        rekey: (ctx: &SessionContext, input: &str, options: &RekeyOptions) -> Vec<RekeyReport>;
        PermafrostTable::open: (ctx: &SessionContext, location: &str, options: ReadOptions) -> PermafrostTable;
    }
    signatures! {
        register_permafrost => fn(&SessionContext) -> Result<()>;
        parse_column_names => fn(&str) -> Result<Vec<String>, Error>;
        PermafrostTable::with_rows => fn(PermafrostTable, Range<u64>) -> PermafrostTable;

        Error::kind => fn(&Error) -> ErrorKind;
        Error::path => fn(&Error) -> Option<&str>;
        Error::layer => fn(&Error) -> Option<Layer>;
        Error::find => for<'a> fn(&'a (dyn std::error::Error + 'static)) -> Option<&'a Error>;

        WriteOptions::new => fn() -> WriteOptions;
        WriteOptions::with_codec => fn(WriteOptions, Codec) -> WriteOptions;
        WriteOptions::with_level => fn(WriteOptions, u32) -> WriteOptions;
        WriteOptions::with_quant => fn(WriteOptions, Quant) -> WriteOptions;
        WriteOptions::with_partition_by => fn(WriteOptions, [&'static str; 1]) -> WriteOptions;
        WriteOptions::with_chunk_rows => fn(WriteOptions, usize) -> WriteOptions;
        WriteOptions::with_comment => fn(WriteOptions, &'static str) -> WriteOptions;
        WriteOptions::with_retention_days => fn(WriteOptions, u32) -> WriteOptions;
        WriteOptions::with_predictor => fn(WriteOptions, &'static str, Predictor) -> WriteOptions;
        WriteOptions::with_read_back => fn(WriteOptions, bool) -> WriteOptions;
        WriteOptions::with_format_version => fn(WriteOptions, FormatVersion) -> WriteOptions;
        WriteOptions::with_overwrite => fn(WriteOptions, bool) -> WriteOptions;
        WriteOptions::set => fn(WriteOptions, &str, &str) -> Result<WriteOptions>;

        Key::new => fn(&'static str) -> Result<Key>;
        ReadOptions::new => fn() -> ReadOptions;
        ReadOptions::with_verify => fn(ReadOptions, bool) -> ReadOptions;
        ReadOptions::with_pruning => fn(ReadOptions, bool) -> ReadOptions;
        ReadOptions::with_key => fn(ReadOptions, Key) -> ReadOptions;
        ReadOptions::with_key_file => fn(ReadOptions, PathBuf) -> ReadOptions;
        ReadOptions::set => fn(ReadOptions, &str, &str) -> Result<ReadOptions>;

        InputOptions::new => fn() -> InputOptions;
        InputOptions::set => fn(InputOptions, &str, &str) -> Result<InputOptions>;

        FreezeFileOptions::new => fn(WriteOptions) -> FreezeFileOptions;
        FreezeFileOptions::with_input => fn(FreezeFileOptions, InputOptions) -> FreezeFileOptions;
        FreezeFileOptions::with_read => fn(FreezeFileOptions, ReadOptions) -> FreezeFileOptions;

        Filter::equals => fn(&'static str, i64) -> Filter;
        Filter::one_of => fn(String, Vec<ScalarValue>) -> Filter;
        Filter::between => fn(&'static str, i32, &'static str) -> Filter;
        Filter::sql => fn(&'static str) -> Filter;

        UnfreezeOptions::new => fn() -> UnfreezeOptions;
        UnfreezeOptions::with_filter => fn(UnfreezeOptions, Expr) -> UnfreezeOptions;
        UnfreezeOptions::with_rows => fn(UnfreezeOptions, Range<u64>) -> UnfreezeOptions;
        UnfreezeOptions::with_columns => fn(UnfreezeOptions, [&'static str; 1]) -> UnfreezeOptions;
        UnfreezeOptions::with_verify => fn(UnfreezeOptions, bool) -> UnfreezeOptions;
        UnfreezeOptions::with_read => fn(UnfreezeOptions, ReadOptions) -> UnfreezeOptions;

        ExportOptions::new => fn() -> ExportOptions;
        ExportOptions::with_format => fn(ExportOptions, ExportFormat) -> ExportOptions;
        ExportOptions::with_overwrite => fn(ExportOptions, bool) -> ExportOptions;
        ExportOptions::with_spreadsheet_safe => fn(ExportOptions, bool) -> ExportOptions;

        VerifyOptions::new => fn() -> VerifyOptions;
        VerifyOptions::with_deep => fn(VerifyOptions, bool) -> VerifyOptions;
        VerifyOptions::with_expected_digest => fn(VerifyOptions, &'static str) -> VerifyOptions;
        VerifyOptions::with_read => fn(VerifyOptions, ReadOptions) -> VerifyOptions;

        AddOptions::new => fn(FreezeFileOptions) -> AddOptions;
        AddOptions::with_source_name => fn(AddOptions, &'static str) -> AddOptions;
        AddOptions::with_replace => fn(AddOptions, bool) -> AddOptions;
        DiffOptions::new => fn() -> DiffOptions;
        DiffOptions::with_key => fn(DiffOptions, [&'static str; 1]) -> DiffOptions;
        PruneOptions::new => fn() -> PruneOptions;
        PruneOptions::with_delete => fn(PruneOptions, bool) -> PruneOptions;
        RepairOptions::new => fn() -> RepairOptions;
        RepairOptions::with_output => fn(RepairOptions, &'static str) -> RepairOptions;
        RepairOptions::with_copy => fn(RepairOptions, &'static str) -> RepairOptions;
        RekeyOptions::new => fn() -> RekeyOptions;
        RekeyOptions::with_recipients => fn(RekeyOptions, [&'static str; 1]) -> RekeyOptions;
        RekeyOptions::with_new_key => fn(RekeyOptions, Key) -> RekeyOptions;
        RekeyOptions::with_output => fn(RekeyOptions, &'static str) -> RekeyOptions;

        SalvageOptions::new => fn() -> SalvageOptions;
        SalvageOptions::with_overwrite => fn(SalvageOptions, bool) -> SalvageOptions;
        SalvageOptions::with_read => fn(SalvageOptions, ReadOptions) -> SalvageOptions;

    }
};

const _: fn() = || {
    fields!(FreezeReport { rows: u64, n_chunks: usize, ratio: f64, digest: String });
    fields!(Audit { version: String, orig_rows: u64 });
    fields!(VerifyReport { ok: bool });
    fields!(RepairReport { repaired: bool });
    fields!(SalvageReport { complete: bool });
    fields!(AddReport { rows: u64 });
    fields!(DiffReport { same: bool });
    let _ = [ErrorKind::Damaged, ErrorKind::NewerVersion];
    let _ = |error: Error| Error::from(DataFusionError::from(error));
    let _ = |table: PermafrostTable| Box::new(table) as Box<dyn datafusion::catalog::TableProvider>;
};

#[cfg(feature = "ballista")]
const _: fn() = || {
    use std::net::SocketAddr;
    use std::sync::Arc;

    use ballista_executor::executor_process::ExecutorProcessConfig;
    use ballista_scheduler::config::SchedulerConfig;
    use cluster::*;
    use datafusion_proto::logical_plan::LogicalExtensionCodec;
    use datafusion_proto::physical_plan::PhysicalExtensionCodec;

    asynchronous! {
        connect: (ctx: &SessionContext, scheduler: &str) -> SessionContext;
    }
    signatures! {
        scheduler_config => fn(SocketAddr) -> SchedulerConfig;
        executor_config => fn(&str, SocketAddr) -> Result<ExecutorProcessConfig>;
        PermafrostLogicalCodec::new => fn(Arc<dyn LogicalExtensionCodec>) -> PermafrostLogicalCodec;
        PermafrostPhysicalCodec::new => fn(Arc<dyn PhysicalExtensionCodec>) -> PermafrostPhysicalCodec;
    }
};

#[track_caller]
fn assert_keywords<T: FromStr<Err = Error> + PartialEq + Debug>(names: &str, values: &[T]) {
    let parsed: Vec<T> = names.split_whitespace().map(|name| name.parse().unwrap()).collect();
    assert_eq!(parsed, values);
}

#[test]
fn keywords_keep_their_meaning() {
    use ExportFormat::*;
    use Predictor::*;
    assert_keywords("zstd lzma2", &[Codec::Zstd, Codec::Lzma2]);
    assert_keywords("none high medium low", &[Quant::None, Quant::High, Quant::Medium, Quant::Low]);
    assert_keywords("1 2", &[FormatVersion::V1, FormatVersion::V2]);
    assert_keywords("csv txt tsv json jsonl ndjson", &[Csv, Csv, Tsv, Json, JsonLines, JsonLines]);
    assert_keywords("parquet arrow feather ipc", &[Parquet, Arrow, Arrow, Arrow]);
    assert_keywords(
        "delta_zigzag lag1_zigzag ts_delta_s category_u8 raw_text dictionary offset scaled",
        &[DeltaZigzag, Lag1Zigzag, TsDeltaS, CategoryU8, RawText, Dictionary, Offset, Scaled],
    );
    assert_keywords(
        "float_bits constant lookup difference product nested",
        &[FloatBits, Constant, Lookup, Difference, Product, Nested],
    );
    assert_keywords(
        "float32_quantized float16_quantized json_schema_v2",
        &[Float32Quantized, Float16Quantized, JsonSchemaV2],
    );
}

#[test]
fn options_keep_their_names() {
    let write = "codec=lzma2 level=3 quant=low partition_by=a sort_by=a bloom_filter=a chunk_rows=7 parity=5 \
                 comment=c retention_days=9 expires=2033-12-31 predictors=a=offset read_back=false \
                 format_version=2.1 recipients=age1 encrypt=true";
    for (name, value) in write.split(' ').filter_map(|pair| pair.split_once('=')) {
        WriteOptions::new().set(name, value).unwrap();
    }
    for name in ["verify", "pruning", "repair", "key_file"] {
        assert_ne!(ReadOptions::new().set(name, "false").unwrap(), ReadOptions::new());
    }
}
