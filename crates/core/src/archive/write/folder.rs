//! Staging the files that one statement adds to a folder, under names that readers ignore.
//! A failed or repeated try therefore adds no rows.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::row::OwnedRow;
use arrow::util::display::array_value_to_string;
use futures::{StreamExt, TryStreamExt};
use uuid::Uuid;

use super::file::FileWriter;
use super::merge::Keys;
use super::{Batches, Environment, Staging, Written, check_options, group, rounded};
use crate::archive::manifest::{Entry, STAGING};
use crate::archive::{FolderKey, Place};
use crate::error::{Error, ErrorExt, Result};
use crate::format::RowHistory;
use crate::options::{SortKey, WriteOptions};

/// One statement's write to a folder.
#[derive(Clone, Debug)]
pub struct Folder {
    pub place: Place,
    /// The columns that name `key=value` folders. They are stored in the files too, so that each
    /// file stands alone and keeps their types.
    pub key_columns: Vec<String>,
    /// Unique to the statement, and shared by all its tasks.
    pub write_id: String,
    pub extension: String,
    /// Whether an earlier try may have committed already, as on a cluster that lost its answer.
    pub may_repeat: bool,
    /// Set if it takes the place of all the files there, to their [`fingerprint_of`](super::fingerprint_of).
    pub replaces: Option<String>,
    pub past: RowHistory,
}

/// Where a file is staged, and where it will go.
struct Names {
    staged: String,
    target: String,
}

impl Names {
    fn of(self, written: &Written) -> Result<Entry> {
        let entry = Entry::new(self.target, written.bytes, &written.description)?;
        Ok(Entry { staged: Some(self.staged), ..entry })
    }
}

struct OpenFile {
    writer: FileWriter,
    key: Option<OwnedRow>,
    file: Names,
}

/// The names of `key=value` folders cannot be encrypted.
pub fn check_folder_keys(key_columns: &[String], options: &WriteOptions) -> Result<()> {
    if key_columns.is_empty() || !options.encryption.is_on() {
        return Ok(());
    }
    Err(Error::option(format!(
        "PARTITIONED BY would show values in the names of folders; with encryption, use {}",
        crate::error::OptionName("partition_by")
    )))
}

impl Folder {
    /// Writes `input` to staged files, one open at a time however many partitions there are.
    pub async fn stage(
        &self,
        environment: &Environment,
        schema: SchemaRef,
        input: Batches,
        options: &WriteOptions,
    ) -> Result<Vec<Entry>> {
        check_options(&schema, options)?;
        check_folder_keys(&self.key_columns, options)?;
        let order = SortKey::after(&self.key_columns, &options.order());
        let mut stager = Stager {
            folder: self,
            environment,
            keys: Keys::new(&schema, &self.key_columns)?,
            history: rounded(self.past.clone(), &schema, options, &order),
            options: options.clone().with_overwrite(true),
            attempt: Uuid::new_v4().simple().to_string()[..8].to_owned(),
            open: None,
            done: Vec::new(),
        };
        let mut input = group::grouped(environment, &schema, input, &order)?;
        let fed = async {
            while let Some(batch) = input.try_next().await? {
                stager.write(batch).await?;
            }
            Ok(())
        };
        let fed = fed.await;
        stager.close(fed).await?;
        Ok(stager.done)
    }

    /// Stages a file without rows, so that the folder has the table's columns.
    pub async fn stage_empty(
        &self,
        environment: &Environment,
        schema: SchemaRef,
        options: &WriteOptions,
    ) -> Result<Entry> {
        let file = self.name_file("", "empty");
        let (nothing, options) =
            (futures::stream::empty().boxed(), options.clone().with_overwrite(true));
        let place = self.place.join(&file.staged)?;
        file.of(&super::write_file_after(
            environment,
            schema,
            nothing,
            &place,
            &options,
            self.past.clone(),
        )
        .await?)
    }

    fn staging_name(&self) -> String {
        format!("{STAGING}{}", self.write_id)
    }

    fn name_file(&self, folders: &str, suffix: &str) -> Names {
        let staged = format!("{}/{suffix}.staged", self.staging_name());
        Names { staged, target: format!("{folders}{}-{suffix}.{}", self.write_id, self.extension) }
    }

    /// Where its files wait. They are discarded if this is dropped before [`Staging::keep`].
    pub fn staging(&self) -> Result<Staging> {
        Ok(Staging::new(self.place.join(&self.staging_name())?))
    }
}

struct Stager<'a> {
    folder: &'a Folder,
    environment: &'a Environment,
    keys: Option<Keys>,
    history: RowHistory,
    options: WriteOptions,
    /// Keeps a retried task's files apart from those of its first try.
    attempt: String,
    open: Option<OpenFile>,
    done: Vec<Entry>,
}

impl Stager<'_> {
    async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        let Some(segments) = self.keys.as_ref().map(|keys| keys.segments(&batch)).transpose()?
        else {
            return self.write_partition(batch, None).await;
        };
        for (index, range) in segments.ranges.iter().enumerate() {
            self.write_partition(
                batch.slice(range.start, range.len()),
                Some(segments.keys.row(index).owned()),
            )
            .await?;
        }
        Ok(())
    }

    async fn write_partition(&mut self, batch: RecordBatch, key: Option<OwnedRow>) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        if self.open.as_ref().is_some_and(|open| open.key != key || open.writer.is_full()) {
            self.close(Ok(())).await?;
        }
        let folders = if self.open.is_none() { self.folders_of(&batch)? } else { String::new() };
        let open = match &mut self.open {
            Some(open) => open,
            empty => {
                let file = self
                    .folder
                    .name_file(&folders, &format!("{}-{:05}", self.attempt, self.done.len()));
                let place = self.folder.place.join(&file.staged)?;
                let writer = FileWriter::create(
                    self.environment,
                    batch.schema(),
                    &place,
                    &self.options,
                    self.history.clone(),
                );
                empty.insert(OpenFile { writer: writer.await?, key, file })
            }
        };

        open.writer.write(batch).await
    }

    async fn close(&mut self, fed: Result<()>) -> Result<()> {
        let Some(OpenFile { writer, file, .. }) = self.open.take() else {
            return fed;
        };
        self.done.push(file.of(&writer.finish(fed).await?)?);
        Ok(())
    }

    fn folders_of(&self, batch: &RecordBatch) -> Result<String> {
        let columns = self.keys.iter().flat_map(|keys| &keys.columns).zip(&self.folder.key_columns);
        let folder = |(&index, name): (&usize, &String)| {
            let array = batch.column(index).slice(0, 1);
            let value = (array.logical_null_count() == 0)
                .then(|| array_value_to_string(&array, 0))
                .transpose()?;
            let too_long = || {
                Error::input("a value is too long to name a folder; use the option partition_by")
                    .in_column(name)
            };
            Ok(FolderKey { column: name.clone(), value }.folder().ok_or_else(too_long)? + "/")
        };
        columns.map(folder).collect()
    }
}
