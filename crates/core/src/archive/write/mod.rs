//! The one write path: group, cut into chunks, encode in parallel, write in order.

mod batches;
mod chunker;
mod commit;
mod file;
mod folder;
mod format1;
mod format2;
mod group;
mod merge;
mod parity;
mod pipeline;
mod release;
pub(super) mod rewrite;
mod spill;
mod staging;

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
pub use batches::with_schema;
pub(super) use chunker::SMALL_PARTITION;
pub use commit::fingerprint_of;
use file::FileWriter;
pub use file::{Written, cut_into_chunks};
pub use folder::{Folder, check_folder_keys};
use futures::TryStreamExt;
use futures::stream::BoxStream;
pub use staging::{Staging, new_write_id};

use super::manifest::{Transaction, enclosing};
use super::workers::Workers;
use super::{Budget, Location, Output, Place, Scratch};
use crate::encoding::{check_forced, quant};
use crate::error::{Error, ErrorExt, Result};
use crate::format::RowHistory;
use crate::format::v2::bloom::check_filterable;
use crate::format::v2::parity::WRITTEN_SPAN_BYTES;
use crate::options::{FormatVersion, SortKey, WriteOptions, column_index};

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Measures a table as CSV, from which its ratio is reported. How values are spelt is not known here.
pub trait CsvSize: Send + Sync {
    fn of_header(&self, schema: &Schema) -> u64;
    fn of_rows(&self, batch: &RecordBatch) -> u64;
}

/// What a write runs on.
#[derive(Clone)]
pub struct Environment {
    pub(crate) budget: Arc<dyn Budget>,
    pub scratch: Scratch,
    workers: Workers,
    csv_size: Arc<dyn CsvSize>,
    /// The most bytes that share their parity. Tests lower it.
    pub span_bytes: u64,
    /// Told of each batch of rows that goes to the encoder.
    pub on_rows: Arc<dyn Fn(usize) + Send + Sync>,
}

impl Environment {
    pub fn new(
        budget: Arc<dyn Budget>,
        scratch: Scratch,
        threads: usize,
        csv_size: Arc<dyn CsvSize>,
    ) -> Result<Self> {
        Ok(Self {
            budget,
            scratch,
            workers: Workers::new(threads)?,
            csv_size,
            span_bytes: WRITTEN_SPAN_BYTES,
            on_rows: Arc::new(|_| ()),
        })
    }

    /// `usual` bytes, or one part in `parts` of the memory limit if that is less.
    pub(crate) fn share(&self, usual: usize, parts: usize) -> usize {
        self.budget.memory_limit().map_or(usual, |limit| (limit / parts).clamp(64 << 10, usual))
    }
}

/// Checks the options against the table, before any row is read.
pub fn check_options(schema: &Schema, options: &WriteOptions) -> Result<()> {
    options.validate()?;
    let mut names = HashSet::new();
    if let Some(field) = schema.fields().iter().find(|field| !names.insert(field.name())) {
        return Err(Error::input(format!(
            "two columns are named {:?}; rename one, in SQL with AS",
            field.name()
        )));
    }
    for (name, predictor) in &options.predictors {
        let field = schema.field(column_index(schema, name, "predictors")?);
        if options.format_version != FormatVersion::V1 {
            check_forced(field, *predictor)?;
        }
    }
    for name in &options.bloom_filter {
        check_filterable(schema.field(column_index(schema, name, "bloom_filter")?))?;
    }
    merge::Keys::new(schema, &options.partition_by)?;
    merge::Keys::in_order(schema, &options.sort_by, "sort_by").map(drop)
}

/// Adds the rounding that `options` ask for to `past`. The columns of `order` are never rounded.
fn rounded(
    mut past: RowHistory,
    schema: &Schema,
    options: &WriteOptions,
    order: &[SortKey],
) -> RowHistory {
    for field in
        schema.fields().iter().filter(|field| order.iter().all(|key| key.column != *field.name()))
    {
        if let Some(bound) = quant::error_bound(options.quant, field.data_type()) {
            past.add_rounding(field.name(), bound);
        }
    }
    RowHistory { quant: past.quant.max(options.quant.number()), ..past }
}

/// Writes one archive of rows that have no past.
pub async fn write_file(
    environment: &Environment,
    schema: SchemaRef,
    input: Batches,
    place: &Place,
    options: &WriteOptions,
) -> Result<Written> {
    write_file_after(environment, schema, input, place, options, RowHistory::now()).await
}

/// Writes one archive of rows that have a `past`.
pub async fn write_file_after(
    environment: &Environment,
    schema: SchemaRef,
    input: Batches,
    place: &Place,
    options: &WriteOptions,
    past: RowHistory,
) -> Result<Written> {
    check_options(&schema, options)?;
    let history = rounded(past, &schema, options, &options.order());
    let grouped = group::grouped(environment, &schema, input, &options.order())?;
    write_grouped(environment, schema, grouped, place, options, history).await
}

/// Writes one archive from rows that are already in the order of their partitions. If a manifest
/// watches over `place`, it is committed to that.
pub(super) async fn write_grouped(
    environment: &Environment,
    schema: SchemaRef,
    input: Batches,
    place: &Place,
    options: &WriteOptions,
    history: RowHistory,
) -> Result<Written> {
    let write = |place: Place| async move {
        write_in_place(environment, schema, input, &place, options, history).await
    };
    keeping_manifest(place, options.overwrite, write).await
}

/// Has `write` make the file at `place`, by way of a manifest if one has a say there.
pub(super) async fn keeping_manifest<F: Future<Output = Result<Written>>>(
    place: &Place,
    overwrite: bool,
    write: impl FnOnce(Place) -> F,
) -> Result<Written> {
    let folder = place.parent().filter(|_| Location::has_archive_extension(place.path.as_ref()));
    let root = match folder {
        Some(folder) => enclosing(&folder).await?,
        None => None,
    };
    let Some(root) = root else {
        return write(place.clone()).await;
    };
    let mut transaction = Transaction::begin_at(root).await?;
    let staged = async {
        place.check_unchanged().await?;
        Output::check(place, overwrite).await?;
        let (path, staged) = (transaction.path_of(&place.path)?, transaction.stage()?);
        let written = write(staged.clone()).await?;
        transaction.put(path, &staged, &written)?;
        Ok(Written { name: place.name.clone(), ..written })
    };
    let staged = staged.await;
    transaction.conclude(staged).await
}

async fn write_in_place(
    environment: &Environment,
    schema: SchemaRef,
    mut input: Batches,
    place: &Place,
    options: &WriteOptions,
    history: RowHistory,
) -> Result<Written> {
    let mut writer = FileWriter::create(environment, schema, place, options, history).await?;
    let fed = async {
        while let Some(batch) = input.try_next().await? {
            let rows = batch.num_rows();
            writer.write(batch).await?;
            (environment.on_rows)(rows);
        }
        Ok(())
    };
    let fed = fed.await;
    writer.finish(fed).await
}
