//! `COPY … TO` and `INSERT INTO`: the plans that end in the one write path.

mod arrow_sink;
mod format;
mod in_order;
mod sink;
mod stage;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
pub(super) use arrow_sink::ArrowSinkRule;
use datafusion::catalog::Session;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
pub(crate) use format::FormatFactory;
use futures::{StreamExt, TryStreamExt};
pub(crate) use in_order::{InOrderExec, plan_in_order};
use permafrost_core::internal::{
    Batches, Folder, Location, RowHistory, WriteOptionsExt, check_folder_keys, check_options,
    column_index, new_write_id,
};
use permafrost_core::{Error, Result, WriteOptions};
use serde::{Deserialize, Serialize};
pub(crate) use sink::ArchiveSink;
pub(crate) use stage::StageExec;

/// One statement's write.
#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub schema: SchemaRef,
    pub destination: Destination,
    pub options: WriteOptions,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Destination {
    pub location: Location,
    pub folder: Option<FolderLayout>,
    /// For `INSERT OVERWRITE`, the fingerprint of the archives that it takes the place of.
    pub replaces: Option<String>,
    /// What the new files keep of those.
    pub past: Option<RowHistory>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FolderLayout {
    key_columns: Vec<String>,
    write_id: String,
    extension: String,
    /// Whether a write without rows still leaves a file, so that the folder has its columns.
    keeps_empty: bool,
    /// Whether its tasks may run more than once.
    may_repeat: bool,
}

impl Destination {
    fn past(&self) -> RowHistory {
        self.past.clone().unwrap_or_else(RowHistory::now)
    }

    pub(crate) fn file(location: Location) -> Self {
        Self { location, folder: None, replaces: None, past: None }
    }

    pub(crate) fn folder(
        location: Location,
        key_columns: Vec<String>,
        extension: &str,
        keeps_empty: bool,
    ) -> Self {
        let layout = FolderLayout {
            key_columns,
            write_id: new_write_id(),
            extension: extension.to_owned(),
            keeps_empty,
            may_repeat: false,
        };
        Self { location, folder: Some(layout), replaces: None, past: None }
    }
}

impl Write {
    pub(crate) fn new(
        schema: SchemaRef,
        destination: Destination,
        options: WriteOptions,
    ) -> Result<Self> {
        check_options(&schema, &options)?;
        let keys = destination.folder.as_ref().map_or(&[][..], |layout| &layout.key_columns);
        check_folder_keys(keys, &options)?;
        keys.iter().try_for_each(|key| column_index(&schema, key, "PARTITIONED BY").map(drop))?;
        Ok(Self { schema, destination, options })
    }

    fn folder(&self, context: &TaskContext) -> Result<Option<Folder>> {
        let place = super::place(&context.runtime_env(), &self.destination.location)?;
        let folder = |FolderLayout { key_columns, write_id, extension, may_repeat, .. }| Folder {
            place,
            key_columns,
            write_id,
            extension,
            may_repeat,
            replaces: self.destination.replaces.clone(),
            past: self.destination.past(),
        };
        Ok(self.destination.folder.clone().map(folder))
    }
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
        write.options.check_keys()?;
    }
    if let Some(layout) = &mut write.destination.folder {
        layout.may_repeat = is_distributed;
    }
    let is_ordered = input.output_ordering().is_some();
    if is_distributed && write.destination.folder.is_some() && !is_ordered {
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
