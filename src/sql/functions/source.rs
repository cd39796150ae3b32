//! `read_source(path [, 'option=value' …])`: files of another format, read as `freeze` reads them.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{StreamExt, TryStreamExt};
use permafrost_convert::{InputOptions, InputOptionsExt, InputTable, LineForm, SourceFile};
use permafrost_core::store::Access;
use permafrost_format::types::{Conformer, is_text, without_value_lists};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::{literals, text, wrong_usage};
use crate::sql::input::{STANDARD_STREAM, open_files, open_table, read_on_one_thread};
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
        let (mut options, mut settings) =
            (InputOptions::new().with_line_form(LineForm::Text), settings.iter());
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
        let runtime = arguments.session().runtime_env();
        Ok(Arc::new(SourceTable::open(text(path, USAGE)?, options, runtime)?))
    }
}

#[derive(Clone, Debug)]
pub(in crate::sql) struct SourceTable {
    files: Files,
    schema: SchemaRef,
    access: Access,
    has_text_files: bool,
    has_lines: bool,
    /// Finding the types took a pass over the files, which the first scan need not repeat.
    unread: Arc<Mutex<Option<InputTable>>>,
}

#[derive(Clone, Debug)]
struct Files {
    path: String,
    options: InputOptions,
    runtime: Arc<RuntimeEnv>,
    /// Standard input can be read only once, so its copy is kept.
    copy: Option<Vec<SourceFile>>,
}

impl Files {
    async fn find(&self) -> Result<Vec<SourceFile>> {
        match self.copy.clone() {
            Some(files) => Ok(files),
            None => {
                open_files(&self.runtime, &self.path, &self.options, &scratch(&self.runtime)).await
            }
        }
    }

    async fn open(&self, files: Vec<SourceFile>) -> Result<InputTable> {
        for file in &files {
            if file.is_archive(&self.options)? {
                return Err(
                    Error::option("this is an archive; use read_permafrost").in_file(file.name())
                );
            }
        }
        open_table(files, &self.options, None, &scratch(&self.runtime), |_, _| {}).await
    }
}

impl SourceTable {
    pub(in crate::sql) fn open(
        path: &str,
        options: InputOptions,
        runtime: &Arc<RuntimeEnv>,
    ) -> Result<Self> {
        let table = Self::of(Files {
            path: path.to_owned(),
            options,
            runtime: runtime.clone(),
            copy: None,
        })?;
        let unread = table.unread.lock().unwrap_or_else(PoisonError::into_inner);
        for warning in unread.iter().flat_map(|table| &table.summary().warnings) {
            log::warn!("{path}: {warning}");
        }
        drop(unread);
        Ok(table)
    }

    fn of(mut files: Files) -> Result<Self> {
        let found = wait_for(files.find())?;
        let access = Access::common_to(found.iter().map(SourceFile::access));
        files.copy = (files.path == STANDARD_STREAM).then(|| found.clone());
        let table = wait_for(files.open(found))?;
        let has_text_files =
            ["csv", "xls", "ods"].iter().any(|it| table.summary().format.contains(it));
        Ok(Self {
            files,
            schema: table.schema(),
            access,
            has_text_files,
            has_lines: table.summary().format.contains("lines"),
            unread: Arc::new(Some(table).into()),
        })
    }

    /// With those of `columns` that it has read as anything else as they are written.
    pub(in crate::sql) fn keeping_as_text(self, columns: &[String]) -> Result<Self> {
        let is_typed = |name: &&String| {
            self.schema.field_with_name(name).is_ok_and(|field| !is_text(field.data_type()))
        };
        let typed: Vec<String> = columns.iter().filter(is_typed).cloned().collect();
        if typed.is_empty() || !self.has_text_files {
            return Ok(self);
        }
        Self::of(Files { options: self.files.options.with_text_columns(typed), ..self.files })
    }

    /// For rows that go to an archive without their spelling, so that the column must hold all of a line.
    pub(in crate::sql) fn with_exact_lines(self) -> Result<Self> {
        let options = self.files.options.clone().with_line_form(LineForm::Exact);
        if self.has_lines { Self::of(Files { options, ..self.files }) } else { Ok(self) }
    }

    pub(in crate::sql) fn has_lines(&self) -> bool {
        self.has_lines
    }

    /// `schema` differs from its own only in metadata.
    pub(in crate::sql) fn with_schema(self, schema: SchemaRef) -> Self {
        Self { schema, ..self }
    }

    pub(in crate::sql) fn access(&self) -> Access {
        self.access
    }

    /// For a view, or a query that scans the table twice.
    async fn open_again(&self) -> Result<InputTable> {
        let table = self.files.open(self.files.find().await?).await?;
        let message = "its columns have changed since the query was planned";
        match without_value_lists(&table.schema()) == without_value_lists(&self.schema) {
            true => Ok(table),
            false => Err(Error::new(ErrorKind::Changed, message).in_file(&self.files.path)),
        }
    }
}

#[async_trait]
impl TableProvider for SourceTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let stream = StreamingTable::try_new(self.schema.clone(), vec![Arc::new(self.clone())])?;
        stream.scan(state, projection, filters, limit).await
    }
}

impl PartitionStream for SourceTable {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let unread = self.unread.lock().unwrap_or_else(PoisonError::into_inner).take();
        let source = self.clone();
        let batches = futures::stream::once(async move {
            let table = match unread {
                Some(table) => table,
                None => source.open_again().await?,
            };
            let conformer =
                (table.schema() != source.schema).then(|| Conformer::new(source.schema));
            Ok::<_, Error>(read_on_one_thread(table).map(move |batch| match &conformer {
                Some(conformer) => conformer.apply(&batch?),
                None => batch,
            }))
        });
        let batches = batches.try_flatten().map_err(Into::into);
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}
