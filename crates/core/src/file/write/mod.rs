//! The one write path: group, cut into chunks, encode in parallel, write in order.

mod batches;
mod chunker;
mod file;
mod format1;
mod format2;
mod group;
mod merge;
mod parity;
mod pipeline;
mod release;
pub(crate) mod rewrite;
mod spill;

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use permafrost_format::encoding::check_forced;
use permafrost_format::layout::RowHistory;
use permafrost_format::layout::v2::bloom::check_filterable;
use permafrost_format::layout::v2::parity::WRITTEN_SPAN_BYTES;
use permafrost_format::options::{FormatVersion, WriteOptions, WriteOptionsExt, column_index};
use permafrost_format::{Error, ErrorExt, Result};

use crate::store::{Access, Budget, Place, Scratch, Workers};

pub use batches::with_schema;
pub(crate) use chunker::SMALL_PARTITION;
pub(crate) use file::FileWriter;
pub use file::{Written, cut_into_chunks};
pub(crate) use group::grouped;
pub(crate) use merge::Keys;

/// Rows that are to be written.
pub struct Rows {
    /// That of every batch, but for a spelling: see [`RowHistory::recipes`].
    pub schema: SchemaRef,
    /// The rows themselves.
    pub batches: Batches,
    /// What their archive is to say of their past.
    pub history: RowHistory,
}

/// A stream of rows.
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
    pub(super) workers: Workers,
    csv_size: Arc<dyn CsvSize>,
    /// The most bytes that share their parity. Tests lower it.
    pub span_bytes: u64,
    /// Rows that are being sorted are held up to this size, also without a memory limit.
    pub(super) sort_bytes: usize,
    /// That of the files which the rows come from.
    pub access: Access,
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
            sort_bytes: 96 << 20,
            access: Access::default(),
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
    for (name, predictor) in options.predictors() {
        let field = schema.field(column_index(schema, name, "predictors")?);
        if options.format_version() != FormatVersion::V1 {
            check_forced(field, *predictor)?;
        }
    }
    for name in options.bloom_filter() {
        check_filterable(schema.field(column_index(schema, name, "bloom_filter")?))?;
    }
    Keys::new(schema, options.partition_by())?;
    Keys::in_order(schema, options.sort_by(), "sort_by").map(drop)
}

/// Writes one archive at `place`, in the order that `options` ask for.
pub async fn write_file(
    environment: &Environment,
    rows: Rows,
    place: &Place,
    options: &WriteOptions,
) -> Result<Written> {
    let Rows { schema, batches, history } = rows;
    check_options(&schema, options)?;
    let history = history.rounded(&schema, options, &options.order());
    let batches = grouped(environment, &history.carried(&schema), batches, &options.order())?;
    write_grouped(environment, Rows { schema, batches, history }, place, options).await
}

/// Like [`write_file`], for rows that are in that order already.
pub(super) async fn write_grouped(
    environment: &Environment,
    rows: Rows,
    place: &Place,
    options: &WriteOptions,
) -> Result<Written> {
    let Rows { schema, mut batches, history } = rows;
    let mut writer = FileWriter::create(environment, schema, place, options, history).await?;
    let fed = async {
        while let Some(batch) = batches.try_next().await? {
            let rows = batch.num_rows();
            writer.write(batch).await?;
            (environment.on_rows)(rows);
        }
        Ok(())
    };
    let fed = fed.await;
    writer.finish(fed).await
}
