pub mod arbitrary;
pub mod failing;
pub mod s3;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_permafrost::*;
use futures::TryStreamExt;
use tempfile::TempDir;

/// Five years of sales, in order of id.
pub fn sales(rows: usize) -> String {
    format!(
        "SELECT value AS id, 2020 + value * 5 / {rows} AS ano, ['N', 'S', 'L', 'O'][value * value % 1009 % 4 + 1] AS regiao, \
         value * value * 7919 % 49499 / 100.0 AS total FROM range({rows})"
    )
}

/// Set where the suite runs itself again, so that what a [`Lab`] writes is encrypted.
pub const ENCRYPT_EVERYTHING: &str = "SUITE_ENCRYPTS_EVERYTHING";

fn encrypts_everything() -> bool {
    std::env::var_os(ENCRYPT_EVERYTHING).is_some()
}

pub fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// A session and a folder. In SQL, `@/` stands for the folder.
pub struct Lab {
    pub ctx: SessionContext,
    folder: TempDir,
}

impl Lab {
    /// Scans are split four ways however small they are.
    pub fn new() -> Self {
        let config = SessionConfig::new()
            .with_target_partitions(4)
            .with_repartition_file_min_size(0)
            .with_information_schema(true);
        Self::with(SessionContext::new_with_config(config))
    }

    pub fn with(ctx: SessionContext) -> Self {
        let ctx = ctx.enable_url_table();
        register_permafrost(&ctx).unwrap();
        Self { ctx, folder: tempfile::tempdir().unwrap() }
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder.path().display())
    }

    pub fn expand(&self, sql: &str) -> String {
        let sql = sql.replace("@/", &self.path(""));
        if encrypts_everything() {
            sql.replace("OPTIONS (", "OPTIONS (encrypt true, ")
        } else {
            sql
        }
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// Every file beneath the folder, hidden ones too.
    pub fn files(&self) -> Vec<String> {
        let relative =
            |path: PathBuf| path.strip_prefix(self.folder.path()).unwrap().display().to_string();
        let mut files: Vec<_> = files_in(self.folder.path()).into_iter().map(relative).collect();
        files.sort();
        files
    }

    pub async fn try_batches(&self, sql: &str) -> Result<Vec<RecordBatch>> {
        Ok(self.ctx.sql(&self.expand(sql)).await?.collect().await?)
    }

    /// Each row as its values with spaces between them.
    pub async fn rows(&self, sql: &str) -> Vec<String> {
        lines(&self.try_batches(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}")))
    }

    pub async fn error(&self, sql: &str) -> Error {
        self.try_batches(sql).await.expect_err(sql)
    }

    /// Runs a query and sums one of its scans' metrics.
    pub async fn metric(&self, sql: &str, name: &str) -> usize {
        fn values(plan: &Arc<dyn ExecutionPlan>, name: &str) -> Vec<usize> {
            let own = plan.metrics().and_then(|metrics| metrics.sum_by_name(name));
            let below = plan.children().into_iter().flat_map(|child| values(child, name));
            own.map(|value| value.as_usize()).into_iter().chain(below).collect()
        }
        let plan =
            self.ctx.sql(&self.expand(sql)).await.unwrap().create_physical_plan().await.unwrap();
        collect(plan.clone(), self.ctx.task_ctx()).await.unwrap();
        let values = values(&plan, name);
        assert!(!values.is_empty(), "{sql} has no metric {name}");
        values.iter().sum()
    }

    pub async fn freeze(
        &self,
        batches: &[RecordBatch],
        name: &str,
        options: WriteOptions,
    ) -> Result<FreezeReport> {
        let stream = stream(batches[0].schema(), batches.iter().cloned().map(Ok).collect());
        let options = if encrypts_everything() { options.with_encrypt(true) } else { options };
        freeze_stream(&self.ctx, stream, &self.path(name), &options.with_overwrite(true)).await
    }

    pub async fn thaw(&self, name: &str) -> Result<RecordBatch> {
        self.thaw_from(&self.path(name), UnfreezeOptions::new()).await
    }

    pub async fn thaw_from(&self, path: &str, options: UnfreezeOptions) -> Result<RecordBatch> {
        let stream = unfreeze(&self.ctx, path, &options).await?;
        let schema = stream.schema();
        Ok(concat_batches(&schema, &stream.try_collect::<Vec<_>>().await?).unwrap())
    }

    /// The binary, in the folder and with nothing in its environment that could lead off this machine.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_permafrost"));
        command.args(arguments).current_dir(self.folder.path()).env_clear();
        command.env("HOME", self.folder.path()).env("AWS_EC2_METADATA_DISABLED", "true");
        command
    }

    /// Runs a command line whose words have no spaces.
    pub fn line(&self, line: &str) -> Run {
        self.run(&Vec::from_iter(line.split_whitespace()))
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.command(arguments).output().unwrap().into()
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.out
    }

    #[track_caller]
    pub fn fails(self, code: i32, message: &str) {
        assert!(
            self.code == code && (self.err.contains(message) || self.out.contains(message)),
            "{self:?}"
        );
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        self.json_with_status(0)
    }

    #[track_caller]
    pub fn json_with_status(self, code: i32) -> serde_json::Value {
        assert_eq!(self.code, code, "{self:?}");
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

pub fn stream(
    schema: SchemaRef,
    batches: Vec<datafusion::error::Result<RecordBatch>>,
) -> SendableRecordBatchStream {
    Box::pin(RecordBatchStreamAdapter::new(schema, futures::stream::iter(batches)))
}

pub fn cells(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = Vec::new();
    for batch in batches {
        let formatters: Vec<_> = batch
            .columns()
            .iter()
            .map(|column| ArrayFormatter::try_new(column, &options).unwrap())
            .collect();
        rows.extend(
            (0..batch.num_rows())
                .map(|row| formatters.iter().map(|column| column.value(row).to_string()).collect()),
        );
    }
    rows
}

pub fn lines(batches: &[RecordBatch]) -> Vec<String> {
    cells(batches).iter().map(|row| row.join(" ")).collect()
}

/// Waits for something that another process or task does. The deadline only ends a hang.
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    for _ in 0..12_000 {
        if condition() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("gave up waiting until {what}");
}
