//! One task of an append: cutting its rows into files, by their `key=value` folders and by size.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::row::OwnedRow;
use arrow::util::display::array_value_to_string;
use futures::TryStreamExt;
use permafrost_format::layout::RowHistory;
use permafrost_format::options::{WriteOptions, WriteOptionsExt, order_of};
use permafrost_format::{Error, ErrorExt, Result};

use super::{Append, Appended};
use crate::file::write::{FileWriter, Keys, grouped};
use crate::file::{Environment, Rows};
use crate::store::{FolderKey, Place};
use crate::table::commit::Drafts;
use crate::table::manifest::Entry;

pub(super) struct Stager<'a> {
    append: &'a Append,
    environment: &'a Environment,
    folder: Place,
    options: WriteOptions,
    history: RowHistory,
    open: Option<OpenFile>,
    done: Vec<Appended>,
    /// Declared after `open`, so that no file is being written when they are discarded.
    drafts: Drafts,
}

struct OpenFile {
    writer: FileWriter,
    key: Option<OwnedRow>,
    /// From the folder.
    path: String,
}

impl<'a> Stager<'a> {
    pub(super) fn new(
        append: &'a Append,
        environment: &'a Environment,
        folder: Place,
        task: String,
        options: &WriteOptions,
    ) -> Self {
        Self {
            append,
            environment,
            drafts: Drafts::new(&folder, task),
            folder,
            options: options.clone().with_overwrite(true),
            history: RowHistory::now(),
            open: None,
            done: Vec::new(),
        }
    }

    pub(super) async fn write_all(mut self, rows: Rows) -> Result<Vec<Appended>> {
        let Rows { schema, batches, history } = rows;
        let order = order_of(&self.append.key_columns, &self.options.order());
        let keys = Keys::new(&schema, &self.append.key_columns)?;
        self.history = history.rounded(&schema, &self.options, &order);

        let mut batches = grouped(self.environment, &schema, batches, &order)?;
        let fed = async {
            while let Some(batch) = batches.try_next().await? {
                self.write(batch, keys.as_ref()).await?;
            }
            Ok(())
        };
        let fed = fed.await;
        self.finish(fed).await
    }

    pub(super) async fn write_empty(mut self, rows: Rows) -> Result<Vec<Appended>> {
        self.history = rows.history.rounded(&rows.schema, &self.options, &self.options.order());
        let opened = self.open_file(rows.schema, "", None).await;
        self.finish(opened).await
    }

    async fn finish(mut self, fed: Result<()>) -> Result<Vec<Appended>> {
        let closed = self.close(fed).await;
        if closed.is_ok() {
            self.drafts.keep();
        }
        self.drafts.discard().await;
        closed.map(|()| self.done)
    }

    async fn write(&mut self, batch: RecordBatch, keys: Option<&Keys>) -> Result<()> {
        let Some(keys) = keys else {
            return self.write_partition(batch, None, &[]).await;
        };
        let segments = keys.segments(&batch)?;
        for (index, range) in segments.ranges.iter().enumerate() {
            let key = Some(segments.keys.row(index).owned());
            self.write_partition(batch.slice(range.start, range.len()), key, &keys.columns).await?;
        }
        Ok(())
    }

    async fn write_partition(
        &mut self,
        batch: RecordBatch,
        key: Option<OwnedRow>,
        key_columns: &[usize],
    ) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        if self.open.as_ref().is_none_or(|open| open.key != key || open.writer.is_full()) {
            self.close(Ok(())).await?;
            self.open_file(batch.schema(), &folders_of(&batch, key_columns)?, key).await?;
        }
        let open = self.open.as_mut().ok_or_else(|| Error::internal("no file is open"))?;
        open.writer.write(batch).await
    }

    async fn open_file(
        &mut self,
        schema: SchemaRef,
        folders: &str,
        key: Option<OwnedRow>,
    ) -> Result<()> {
        let number = self.drafts.count();
        let path = format!("{folders}{}-{number:05}.{}", self.drafts.id, self.append.extension);
        let draft = self.drafts.fresh(self.folder.join(&path)?).await?;
        let history = self.history.clone();
        let writer =
            FileWriter::create(self.environment, schema, &draft.place, &self.options, history);
        self.open = Some(OpenFile { writer: writer.await?, key, path });
        Ok(())
    }

    async fn close(&mut self, fed: Result<()>) -> Result<()> {
        let Some(OpenFile { writer, path, .. }) = self.open.take() else {
            return fed;
        };
        let written = writer.finish(fed).await?;
        let entry = Entry::new(path, written.bytes, &written.description)?;
        let is_cold = written.storage_class.is_some_and(|class| self.folder.freezes_in(&class));
        let (task, number) = (self.drafts.id.clone(), self.done.len());
        self.done.push(Appended { entry, ends: written.ends, is_cold, task, number });
        Ok(())
    }
}

/// The `key=value` folders of a batch's first row, each followed by a slash.
fn folders_of(batch: &RecordBatch, key_columns: &[usize]) -> Result<String> {
    let folder = |&column: &usize| {
        let name = batch.schema_ref().field(column).name();
        let array = batch.column(column).slice(0, 1);
        let has_value = array.logical_null_count() == 0;
        let value = has_value.then(|| array_value_to_string(&array, 0)).transpose()?;
        let too_long = || {
            Error::input("a value is too long to name a folder; use the option partition_by")
                .in_column(name)
        };
        Ok(FolderKey { column: name.clone(), value }.folder().ok_or_else(too_long)? + "/")
    };
    key_columns.iter().map(folder).collect()
}
