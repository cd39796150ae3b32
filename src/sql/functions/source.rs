//! `read_source(path [, 'option=value' …])`: a file of another format, read as `freeze` reads it.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::TryStreamExt;
use permafrost_convert::{InputOptions, InputTable, SourceFile};
use permafrost_core::file::Batches;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::{literals, text, wrong_usage};
use crate::sql::input::{STANDARD_STREAM, open_file, open_table, read_on_one_thread};
use crate::sql::{parse_column_types, scratch, wait_for};

const USAGE: &str = "read_source('path', 'option=value', …), with the input options of freeze";

#[derive(Debug)]
pub(super) struct SourceFunction;

impl TableFunctionImpl for SourceFunction {
    fn call_with_args(
        &self,
        arguments: TableFunctionArgs,
    ) -> datafusion::error::Result<Arc<dyn TableProvider>> {
        let values = literals(arguments.exprs(), USAGE)?;
        let (path, settings) = values.split_first().ok_or_else(|| wrong_usage(USAGE))?;
        let (mut options, mut settings) = (InputOptions::new(), settings.iter());
        while let Some(setting) = settings.next() {
            let setting = text(setting, USAGE)?;
            // A name alone takes the next argument as its value.
            let (name, value) = match setting.split_once('=') {
                Some((name, value)) => (name, value.to_owned()),
                None => (setting, settings.next().ok_or_else(|| wrong_usage(USAGE))?.to_string()),
            };
            options = match name.trim().to_ascii_lowercase().replace('-', "_").as_str() {
                "types" => options.with_types(parse_column_types(&value)?),
                name => options.set(name, &value)?,
            };
        }
        let runtime = arguments.session().runtime_env().clone();
        let path = text(path, USAGE)?.to_owned();
        let copy = (path == STANDARD_STREAM)
            .then(|| wait_for(open_file(&runtime, &path, &scratch(&runtime))))
            .transpose()?;
        let file = File { path, options, runtime, copy };
        let table = wait_for(file.open())?;
        for warning in &table.summary().warnings {
            log::warn!("{}: {warning}", file.path);
        }
        let schema = table.schema();
        let rows = Rows { file, schema: schema.clone(), unread: Mutex::new(Some(table)) };
        Ok(Arc::new(StreamingTable::try_new(schema, vec![Arc::new(rows)])?))
    }
}

#[derive(Clone, Debug)]
struct File {
    path: String,
    options: InputOptions,
    runtime: Arc<RuntimeEnv>,
    /// Standard input can be read only once, so its copy is kept.
    copy: Option<SourceFile>,
}

impl File {
    async fn open(&self) -> Result<InputTable> {
        let (scratch, file) = (scratch(&self.runtime), self.copy.clone());
        let file = match file {
            Some(file) => file,
            None => open_file(&self.runtime, &self.path, &scratch).await?,
        };
        if file.is_archive(&self.options)? {
            return Err(
                Error::option("this is an archive; use read_permafrost").in_file(&self.path)
            );
        }
        open_table(vec![file], &self.options, None, &scratch, |_, _| {}).await
    }

    /// For a view, or a query that scans the table twice.
    async fn open_again(&self, schema: &SchemaRef) -> Result<InputTable> {
        let message = "its columns have changed since the query was planned";
        let table = Some(self.open().await?).filter(|table| table.schema() == *schema);
        table.ok_or_else(|| Error::new(ErrorKind::Changed, message).in_file(&self.path))
    }
}

#[derive(Debug)]
struct Rows {
    file: File,
    schema: SchemaRef,
    /// Finding the types took a pass over the file, which the first scan need not repeat.
    unread: Mutex<Option<InputTable>>,
}

impl PartitionStream for Rows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let unread = self.unread.lock().unwrap_or_else(PoisonError::into_inner).take();
        let (file, schema) = (self.file.clone(), self.schema.clone());
        let batches = futures::stream::once(async move {
            let table = match unread {
                Some(table) => table,
                None => file.open_again(&schema).await?,
            };
            Ok::<Batches, Error>(read_on_one_thread(table))
        });
        let batches = batches.try_flatten().map_err(Into::into);
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}
