//! Every public item with its signature. Most of this is checked by compiling it.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Range;
use std::path::PathBuf;
use std::str::FromStr;

use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::Expr;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion_permafrost::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

macro_rules! signatures {
    ($($function:expr => $signature:ty;)+) => { $(let _: $signature = $function;)+ };
}

macro_rules! implements {
    ($($name:ty),+ => $bounds:tt) => { $(implements!(@one $name => $bounds);)+ };
    (@one $name:ty => [$($bounds:tt)+]) => {{
        fn check<T: $($bounds)+ + Send + Sync + Unpin + 'static>() {}
        check::<$name>();
    }};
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

type Observer = fn(Progress);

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
        WriteOptions::validate => fn(&WriteOptions) -> Result<()>;

        Key::new => fn(&'static str) -> Result<Key>;
        ReadOptions::new => fn() -> ReadOptions;
        ReadOptions::with_verify => fn(ReadOptions, bool) -> ReadOptions;
        ReadOptions::with_pruning => fn(ReadOptions, bool) -> ReadOptions;
        ReadOptions::with_key => fn(ReadOptions, Key) -> ReadOptions;
        ReadOptions::with_key_file => fn(ReadOptions, PathBuf) -> ReadOptions;
        ReadOptions::set => fn(ReadOptions, &str, &str) -> Result<ReadOptions>;

        InputOptions::NAMES => [&str; 12];
        InputOptions::new => fn() -> InputOptions;
        InputOptions::set => fn(InputOptions, &str, &str) -> Result<InputOptions>;

        FreezeFileOptions::new => fn(WriteOptions) -> FreezeFileOptions;
        FreezeFileOptions::with_input => fn(FreezeFileOptions, InputOptions) -> FreezeFileOptions;
        FreezeFileOptions::with_read => fn(FreezeFileOptions, ReadOptions) -> FreezeFileOptions;
        FreezeFileOptions::with_progress => fn(FreezeFileOptions, Observer) -> FreezeFileOptions;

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
        ExportOptions::with_progress => fn(ExportOptions, Observer) -> ExportOptions;

        VerifyOptions::new => fn() -> VerifyOptions;
        VerifyOptions::with_deep => fn(VerifyOptions, bool) -> VerifyOptions;
        VerifyOptions::with_expected_digest => fn(VerifyOptions, &'static str) -> VerifyOptions;
        VerifyOptions::with_read => fn(VerifyOptions, ReadOptions) -> VerifyOptions;
        VerifyOptions::with_progress => fn(VerifyOptions, Observer) -> VerifyOptions;

        SalvageOptions::new => fn() -> SalvageOptions;
        SalvageOptions::with_overwrite => fn(SalvageOptions, bool) -> SalvageOptions;
        SalvageOptions::with_read => fn(SalvageOptions, ReadOptions) -> SalvageOptions;
        SalvageOptions::with_progress => fn(SalvageOptions, Observer) -> SalvageOptions;

        Codec::name => fn(Codec) -> &'static str;
        Quant::name => fn(Quant) -> &'static str;
        FormatVersion::name => fn(FormatVersion) -> &'static str;
        Predictor::name => fn(Predictor) -> &'static str;
        Layer::Chunk => fn(usize) -> Layer;
    }
};

const _: fn() = || {
    implements!(Error => [std::error::Error + Clone + From<std::io::Error> + From<arrow::error::ArrowError>]);
    implements!(Error => [From<object_store::Error> + From<DataFusionError> + Into<DataFusionError>]);
    implements!(ErrorKind, Layer => [Copy + Debug + Eq + Hash]);
    implements!(Layer => [Display + Serialize]);
    implements!(Codec, Quant, FormatVersion, Predictor => [Copy + Debug + Display + Ord + Hash + FromStr<Err = Error> + Serialize + DeserializeOwned]);
    implements!(WriteOptions, ReadOptions => [Clone + Debug + Default + Eq + Serialize + DeserializeOwned]);
    implements!(InputOptions, FreezeFileOptions, UnfreezeOptions, ExportOptions, VerifyOptions, SalvageOptions => [Clone + Debug + Default]);
    implements!(Key => [Clone + Debug + Eq]);
    implements!(Filter => [Clone + Debug + From<Expr>]);
    implements!(ExportFormat => [Copy + Debug + Eq + FromStr<Err = Error>]);
    implements!(Stage => [Copy + Debug + Eq]);
    implements!(Progress => [Copy + Debug]);
    implements!(FreezeReport, Audit, ColumnAudit, ChunkAudit, VerifyReport, SalvageReport => [Clone + Debug + Serialize]);
    implements!(Damage => [Clone + Debug + Default + Serialize + for<'a> From<&'a Error>]);
    implements!(RowRange => [Copy + Debug + Eq + Serialize]);
    implements!(InputSummary => [Clone + Debug + Default + Eq + Serialize]);
    implements!(DroppedRows => [Copy + Debug + Default + Eq + Serialize]);
    implements!(ErrorBound => [Copy + Debug + Display + PartialEq + Serialize + DeserializeOwned]);
    implements!(PermafrostTable => [Clone + Debug + TableProvider]);
};

const _: fn() = || {
    fields!(Progress { stage: Stage, done: u64, total: Option<u64> });
    fields!(FreezeReport {
        path: String, rows: u64, cols: usize, n_chunks: usize, chunk_rows: u64, original_mb: f64,
        stored_mb: f64, ratio: f64, reduction_pct: f64, freeze_s: f64, codec: String,
        partition_by: Option<String>, index_entries: usize, digest: String,
        lossy_columns: Vec<String>, input: Option<InputSummary>,
    });
    fields!(InputSummary {
        format: String, guesses: Vec<String>, warnings: Vec<String>, dropped_rows: DroppedRows,
    });
    fields!(DroppedRows { title: u64, blank: u64, bare_separators: u64 });
    fields!(Audit {
        path: String, version: String, codec: String, quant: u8, freeze_date: Option<String>,
        orig_rows: u64, n_chunks: usize, chunk_rows: u64, file_size_mb: f64, file_bytes: u64,
        original_mb: f64, ratio: f64, columns: Vec<String>, col_predictors: Vec<ColumnAudit>,
        partition_col: Option<String>, partition_cols: Vec<String>, partition_keys: Vec<String>,
        comment: String, retention_days: u32, expires_at: Option<String>, encrypted: bool,
        writer: Option<String>, digest: String, index_entries: Vec<ChunkAudit>,
    });
    fields!(ColumnAudit {
        name: String, data_type: String, nullable: bool, predictor: Option<Predictor>,
        predictors: Vec<Predictor>, depends_on: Vec<String>, stored_bytes: Option<u64>,
        share_pct: Option<f64>, null_count: Option<u64>, lossy: bool,
        error_bound: Option<ErrorBound>,
    });
    fields!(ChunkAudit {
        chunk_id: usize,
        row_start: u64,
        row_end: i64,
        rows: usize,
        part_key: String,
        byte_offset: u64,
        byte_len: u64,
        sha256: String,
    });
    fields!(VerifyReport {
        path: String, ok: bool, digest: Option<String>, n_chunks: Option<usize>, bytes: u64,
        deep: bool, damage: Vec<Damage>,
    });
    fields!(Damage {
        layer: Option<Layer>, chunk: Option<usize>, columns: Vec<String>, row_start: Option<u64>,
        row_end: Option<u64>, part_key: Option<String>, message: String,
    });
    fields!(SalvageReport {
        path: String, complete: bool, rows_saved: u64, chunks_saved: usize, rows_lost: Option<u64>,
        lost: Vec<RowRange>, lost_is_exact: bool, was_encrypted: bool, damage: Vec<Damage>,
    });
    fields!(RowRange { row_start: u64, row_end: Option<u64> });
    let _ = |bound: ErrorBound| match bound {
        ErrorBound::Relative(error) | ErrorBound::Absolute(error) => f64::is_nan(error),
        ErrorBound::Seconds(seconds) => u32::is_power_of_two(seconds),
        _ => false,
    };
    let _ = [Layer::Header, Layer::Frame, Layer::Index, Layer::Truncated];
    let _ = [Stage::Scanning, Stage::Grouping, Stage::Writing, Stage::Verifying];
    use ErrorKind::*;
    let _ = [Damaged, NotPermafrost, NewerVersion, Unsupported, InvalidOption, InvalidInput];
    let _ = [MissingKey, WrongKey, LimitExceeded, OutOfMemory, NotFound, AlreadyExists];
    let _ = [Changed, Io, Query, Internal];
};

const _: fn() = || {
    use std::sync::Arc;

    use datafusion::execution::object_store::ObjectStoreRegistry;

    type Options = [(&'static str, &'static str); 1];
    signatures! {
        |ctx, url, options| register_store(ctx, url, options) => fn(&SessionContext, &str, Options) -> Result<()>;
        StoresFromEnvironment::new => fn(Arc<dyn ObjectStoreRegistry>) -> StoresFromEnvironment;
    }
    implements!(StoresFromEnvironment => [Debug + Default + ObjectStoreRegistry]);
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
        run_scheduler: (bind: SocketAddr, config: SchedulerConfig) -> ();
        run_executor: (config: ExecutorProcessConfig) -> ();
    }
    signatures! {
        scheduler_config => fn(SocketAddr) -> SchedulerConfig;
        executor_config => fn(&str, SocketAddr) -> Result<ExecutorProcessConfig>;
        PermafrostLogicalCodec::new => fn(Arc<dyn LogicalExtensionCodec>) -> PermafrostLogicalCodec;
        PermafrostPhysicalCodec::new => fn(Arc<dyn PhysicalExtensionCodec>) -> PermafrostPhysicalCodec;
    }
    implements!(PermafrostLogicalCodec => [Debug + Default + LogicalExtensionCodec]);
    implements!(PermafrostPhysicalCodec => [Debug + Default + PhysicalExtensionCodec]);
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
fn options_keep_their_names_and_their_serialised_form() {
    let named = [
        ("codec", "lzma2"),
        ("level", "3"),
        ("quant", "low"),
        ("partition_by", "a"),
        ("chunk_rows", "7"),
        ("comment", "c"),
        ("retention_days", "9"),
        ("predictors", "a=offset"),
        ("read_back", "false"),
        ("format_version", "2"),
    ];
    let options =
        named.iter().try_fold(WriteOptions::new(), |all, (name, value)| all.set(name, value));
    let saved = r#"{"codec": "lzma2", "level": 3, "chunk_rows": 7, "quant": "low", "partition_by": ["a"],
        "comment": "c", "retention_days": 9, "predictors": [["a", "offset"]], "read_back": false,
        "format_version": "2", "overwrite": false}"#;
    assert_eq!(options.unwrap(), serde_json::from_str(saved).unwrap());

    let named = [("verify", "false"), ("pruning", "false"), ("key_file", "k")];
    let options =
        named.iter().try_fold(ReadOptions::new(), |all, (name, value)| all.set(name, value));
    let saved = r#"{"verify": false, "pruning": false, "key_file": "k"}"#;
    assert_eq!(options.unwrap(), serde_json::from_str(saved).unwrap());

    let input = "input_format delimiter quote encoding skip_rows header trim decimal date_order \
                 null_values text_columns all_text";
    assert_eq!(InputOptions::NAMES.join(" "), input);
}
