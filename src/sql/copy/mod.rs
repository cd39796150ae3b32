//! `COPY … TO` and `INSERT INTO`: the plans that end in the one write path.

mod arrow_sink;
mod format;
mod in_order;
mod overwrite;
mod sink;
mod stage;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::{StreamExt, TryStreamExt};
use permafrost_core::file::{Batches, Environment, Rows, check_options};
use permafrost_core::store::{Access, Location};
use permafrost_core::table::{Append, Overwrite, Table, check_folder_keys};
use permafrost_format::layout::RowHistory;
use permafrost_format::options::{KEY_VARIABLE, WriteOptions, WriteOptionsExt, column_index};
use permafrost_format::{Error, Result};
use serde::{Deserialize, Serialize};

use super::writing::convert_exactly;

pub(super) use arrow_sink::ArrowSinkRule;
pub(crate) use format::FormatFactory;
pub(crate) use in_order::{InOrderExec, plan_in_order};
pub(crate) use overwrite::Listed;
pub(super) use overwrite::OverwriteRule;
pub(crate) use sink::ArchiveSink;
pub(crate) use stage::StageExec;

/// One statement's write.
#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub schema: SchemaRef,
    pub destination: Destination,
    pub options: WriteOptions,
    /// For `INSERT OVERWRITE`, what its table had when it was planned. Absent on a cluster's executors.
    pub replaced: Option<Arc<Listed>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Destination {
    pub location: Location,
    /// Absent for one file.
    pub append: Option<Append>,
    /// Whether a write without rows still leaves a file, so that a folder has its columns.
    pub keeps_empty: bool,
    pub overwrite: Option<Overwrite>,
    /// Absent for rows that have no past.
    pub history: Option<RowHistory>,
    /// That of the files which the rows come from.
    pub access: Access,
}

impl Destination {
    pub(crate) fn file(location: Location) -> Self {
        Self {
            location,
            append: None,
            keeps_empty: true,
            overwrite: None,
            history: None,
            access: Access::default(),
        }
    }

    pub(crate) fn folder(location: Location, key_columns: Vec<String>, extension: &str) -> Self {
        Self { append: Some(Append::new(key_columns, extension)), ..Self::file(location) }
    }
}

impl Write {
    pub(crate) fn new(
        schema: SchemaRef,
        destination: Destination,
        options: WriteOptions,
    ) -> Result<Self> {
        check_options(&schema, &options)?;
        let keys = destination.append.as_ref().map_or(&[][..], |append| &append.key_columns);
        check_folder_keys(keys, &options)?;
        keys.iter().try_for_each(|key| column_index(&schema, key, "PARTITIONED BY").map(drop))?;
        Ok(Self { schema, destination, options, replaced: None })
    }

    fn table(&self, context: &TaskContext) -> Result<Table> {
        let Destination { location, append, .. } = &self.destination;
        let table = super::table_at(&context.runtime_env(), location)?;
        Ok(if append.is_some() { table.as_folder() } else { table })
    }

    fn rows(&self, batches: Batches) -> Rows {
        let history = self.destination.history.clone().unwrap_or_else(RowHistory::now);
        let schema = self.schema.clone();
        let batches = batches.map(move |batch| conform(batch?, &schema)).boxed();
        Rows { schema: self.schema.clone(), batches, history }
    }

    fn environment(&self, context: &TaskContext) -> Result<Environment> {
        let mut environment = super::environment(context)?;
        environment.access = self.destination.access;
        Ok(environment)
    }
}

/// The rows of an `INSERT` come with their query's types, in the order of the table's columns.
fn conform(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let own = batch.columns().iter().zip(batch.schema_ref().fields());
    if own
        .clone()
        .map(|(array, _)| array.data_type())
        .eq(schema.fields().iter().map(|it| it.data_type()))
    {
        return Ok(batch);
    }
    let columns =
        own.zip(schema.fields()).map(|((array, from), to)| convert_exactly(array, from, to));
    Ok(RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?)?)
}

pub(crate) fn to_batches(stream: SendableRecordBatchStream) -> Batches {
    stream.map_err(Error::from).boxed()
}

/// On a cluster, every partition stages its own files in a folder and one task commits them.
pub(crate) fn plan(
    state: &dyn Session,
    input: Arc<dyn ExecutionPlan>,
    mut write: Write,
    is_distributed: bool,
) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
    // On a cluster, it is the executors that have the keys.
    if !is_distributed {
        write.options.recipients()?;
    }
    if !write.options.encrypts() && std::env::var_os(KEY_VARIABLE).is_some_and(|it| !it.is_empty())
    {
        log::warn!(
            "{KEY_VARIABLE} is set, but the output is not encrypted; the key is used only for reading"
        );
    }
    if let Some(append) = &mut write.destination.append {
        append.may_repeat = is_distributed;
    }
    let is_ordered = input.output_ordering().is_some();
    if is_distributed && write.destination.append.is_some() && !is_ordered {
        let staged = Arc::new(StageExec::new(input, write.clone()));
        return Ok(Arc::new(DataSinkExec::new(
            staged,
            Arc::new(ArchiveSink::committing(write)),
            None,
        )));
    }
    let input = if is_ordered {
        input
    } else {
        InOrderExec::protect(input, state.physical_optimizers(), state.config_options())?
    };
    let ordering = input.output_ordering().cloned().map(Into::into);
    Ok(Arc::new(DataSinkExec::new(input, Arc::new(ArchiveSink::new(write)), ordering)))
}
