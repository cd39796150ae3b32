//! Adding files to a folder in two steps: stage them under names that readers ignore, then
//! rename them all. A failed or repeated first step therefore adds no rows.

use std::collections::HashSet;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::row::OwnedRow;
use arrow::util::display::array_value_to_string;
use futures::{StreamExt, TryStreamExt};
use object_store::ObjectStoreExt;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::file::FileWriter;
use super::merge::Keys;
use super::{Batches, Environment, Written, check_options, group, rounded};
use crate::archive::publish::{self, Move};
use crate::archive::{FolderKey, Place, blocking};
use crate::error::{Error, ErrorExt, Result};
use crate::format::RowHistory;
use crate::options::WriteOptions;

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
}

/// A complete archive that readers do not see yet. Both paths are relative to the folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedFile {
    pub staged: String,
    pub target: String,
    pub rows: u64,
    pub bytes: u64,
    pub digest: String,
}

/// Where a file is staged, and where it will go.
struct Names {
    staged: String,
    target: String,
}

impl Names {
    fn of(self, written: &Written) -> StagedFile {
        StagedFile {
            staged: self.staged,
            target: self.target,
            rows: written.description.rows(),
            bytes: written.bytes,
            digest: hex::encode(written.description.digest),
        }
    }
}

struct OpenFile {
    writer: FileWriter,
    key: Option<OwnedRow>,
    file: Names,
}

impl Folder {
    /// Writes `input` to staged files, one open at a time however many partitions there are.
    pub async fn stage(
        &self,
        environment: &Environment,
        schema: SchemaRef,
        input: Batches,
        options: &WriteOptions,
    ) -> Result<Vec<StagedFile>> {
        check_options(&schema, options)?;
        let inner = options.partition_by.iter().filter(|name| !self.key_columns.contains(name));
        let order: Vec<String> = self.key_columns.iter().chain(inner).cloned().collect();
        let mut stager = Stager {
            folder: self,
            environment,
            keys: Keys::new(&schema, &self.key_columns)?,
            history: rounded(RowHistory::now(), &schema, options, &order),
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
    ) -> Result<StagedFile> {
        let file = self.name_file("", "empty");
        let (nothing, options) =
            (futures::stream::empty().boxed(), options.clone().with_overwrite(true));
        let place = self.place.join(&file.staged)?;
        Ok(file.of(&super::write_file(environment, schema, nothing, &place, &options).await?))
    }

    fn staging(&self) -> String {
        format!("_staging-{}", self.write_id)
    }

    fn name_file(&self, folders: &str, suffix: &str) -> Names {
        let staged = format!("{}/{suffix}.staged", self.staging());
        Names { staged, target: format!("{folders}{}-{suffix}.{}", self.write_id, self.extension) }
    }

    /// Publishes all of `files` or none, and removes whatever else was staged.
    pub async fn commit(&self, files: Result<Vec<StagedFile>>) -> Result<u64> {
        let outcome = async {
            let files = files?;
            let moves =
                files.iter().map(|file| Move::of(&self.place, file)).collect::<Result<_>>()?;
            let named = |error: Error| error.in_file(&self.place.name);
            if self.may_repeat {
                self.remove_earlier_tries(&files).await.map_err(named)?;
            }
            publish::all_or_none(moves).await.map_err(named)?;
            Ok(files.iter().map(|file| file.rows).sum())
        };
        let outcome = outcome.await;
        self.discard().await;
        outcome
    }

    /// Tasks that ran again have staged the same rows under other names.
    async fn remove_earlier_tries(&self, files: &[StagedFile]) -> Result<()> {
        let targets = files.iter().map(|file| Ok(self.place.join(&file.target)?.path));
        let targets: HashSet<_> = targets.collect::<Result<_>>()?;
        let listed: Vec<_> = self.place.store.list(Some(&self.place.path)).try_collect().await?;
        for path in listed.into_iter().map(|meta| meta.location) {
            if path.filename().is_some_and(|name| name.starts_with(&self.write_id))
                && !targets.contains(&path)
            {
                self.place.store.delete(&path).await?;
            }
        }
        Ok(())
    }

    /// Removes what is staged. A failure here leaves only files that readers ignore.
    async fn discard(&self) {
        let Ok(Place { store, path, local_path, .. }) = self.place.join(&self.staging()) else {
            return;
        };
        match local_path {
            Some(folder) => drop(blocking(move || Ok(std::fs::remove_dir_all(folder)?)).await),
            None => drop(
                store
                    .delete_stream(store.list(Some(&path)).map_ok(|meta| meta.location).boxed())
                    .count()
                    .await,
            ),
        }
    }

    /// Removes what is staged if it is dropped before [`Cleanup::disarm`], as on Ctrl-C.
    pub fn cleanup(&self) -> Cleanup {
        Cleanup(Some(self.clone()))
    }
}

pub struct Cleanup(Option<Folder>);

impl Cleanup {
    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        if let (Some(folder), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move { folder.discard().await });
        }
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
    done: Vec<StagedFile>,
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
        self.done.push(file.of(&writer.finish(fed).await?));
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
