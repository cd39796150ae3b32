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
use permafrost_convert::{Input, InputOptions, InputTable};
use permafrost_core::internal::{Batches, ErrorExt};
use permafrost_core::{Error, ErrorKind, Result};

use super::{literals, text, wrong_usage};
use crate::sql::input::{STANDARD_STREAM, open_input, read_on_one_thread};
use crate::sql::{scratch, wait_for};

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
            options = options.set(&name.trim().to_ascii_lowercase().replace('-', "_"), &value)?;
        }
        let runtime = arguments.session().runtime_env().clone();
        let file = File { path: text(path, USAGE)?.to_owned(), options, runtime };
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
}

impl File {
    async fn open(&self) -> Result<InputTable> {
        let (options, scratch) = (self.options.clone(), scratch(&self.runtime));
        match open_input(&self.runtime, &self.path, options, scratch, |_, _| {}).await? {
            Input::Table(table) => Ok(table),
            Input::Archive(_) => {
                Err(Error::option("this is an archive; use read_permafrost").in_file(&self.path))
            }
        }
    }

    /// For a view, or a query that scans the table twice.
    async fn open_again(&self, schema: &SchemaRef) -> Result<InputTable> {
        if self.path == STANDARD_STREAM {
            return Err(Error::option("standard input can be read only once"));
        }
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
