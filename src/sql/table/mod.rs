//! One archive, or all those in a folder or glob, as a table.

mod factory;
mod first_listing;
mod insert;

use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::SchemaExt;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;
use permafrost_core::store::{FolderKey, Location};
use permafrost_core::table::{Member, Snapshot, Version};
use permafrost_format::options::{ReadOptions, ReadOptionsExt, WriteOptions};
use permafrost_format::{Error, ErrorExt, Result};
use serde::{Deserialize, Serialize};

use super::copy;
use super::delete::RowsToDelete;
use super::scan::row_index_field;
use super::writing::Lineage;

pub(super) use factory::TableFactory;
use first_listing::FirstListing;

/// A [`TableProvider`] for an archive, or for all the archives in a folder or glob.
///
/// Its columns are fixed when it is opened. Its files are listed anew for each query.
/// Joins and top-k prune its chunks only after [`register_permafrost`](crate::register_permafrost).
///
/// ```
/// use std::sync::Arc;
/// use datafusion::prelude::SessionContext;
/// use datafusion_permafrost::{PermafrostTable, ReadOptions, WriteOptions, freeze};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?; std::env::set_current_dir(&folder)?;
/// let ctx = SessionContext::new();
/// # freeze(ctx.sql("SELECT * FROM range(100)").await?, "numbers.permafrost", &WriteOptions::new()).await?;
/// let table = PermafrostTable::open(&ctx, "numbers.permafrost", ReadOptions::new()).await?;
/// ctx.register_table("first_ten", Arc::new(table.with_rows(0..10)))?;
/// assert_eq!(ctx.table("first_ten").await?.count().await?, 10);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct PermafrostTable {
    pub(crate) schema: SchemaRef,
    pub(crate) locations: Vec<Location>,
    pub(crate) settings: TableSettings,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TableSettings {
    pub read: ReadOptions,
    pub write: WriteOptions,
    /// The rows of each file that belong to the table.
    pub rows: Option<Range<u64>>,
    /// The columns by which `INSERT` names its folders.
    pub key_columns: Vec<String>,
    /// The columns for which a folder's name speaks for a file that has not been opened.
    pub trusted_keys: Vec<String>,
    /// Whether the plan will run on a cluster.
    #[serde(skip)]
    pub is_distributed: bool,
    /// Set on the target of a `DELETE`.
    #[serde(skip)]
    pub rows_to_delete: Option<Arc<RowsToDelete>>,
    /// Set on the target of an `INSERT`.
    #[serde(skip)]
    pub lineage: Option<Lineage>,
    /// If set, these are its files, whatever its locations hold by now.
    #[serde(skip)]
    pub pinned_files: Option<Vec<Member>>,
    #[serde(skip)]
    pub first_listing: Option<Arc<FirstListing>>,
}

impl PermafrostTable {
    /// Opens a path, folder, glob or URL. This reads headers and indexes, and no rows.
    pub async fn open(ctx: &SessionContext, location: &str, options: ReadOptions) -> Result<Self> {
        let (runtime, config) = (ctx.runtime_env(), ctx.copied_config());
        let table =
            Self::open_rows(&runtime, config.options(), location, options, None::<Range<u64>>);
        Ok(table.await?.just_listed(Vec::new(), None))
    }

    /// Keeps only these rows, counted from 0. Only the chunks that hold them are read.
    ///
    /// In a table of several files, the rows of each file are counted on their own.
    pub fn with_rows(mut self, rows: impl RangeBounds<u64>) -> Self {
        let (old, new) = (self.settings.rows.unwrap_or(0..u64::MAX), to_range(rows));
        self.settings.rows = Some(old.start.max(new.start)..old.end.min(new.end));
        self
    }

    /// The rows of `members` with two more columns, whose names are returned: the position of each
    /// row's file among them, and its own there.
    pub(crate) fn with_places(mut self, mut members: Vec<Member>) -> (Self, [String; 2]) {
        let unique = uuid::Uuid::new_v4().simple();
        let (file, row) = (format!("file_{unique}"), format!("row_{unique}"));
        // The file's number arrives as a folder's key would.
        for (position, member) in members.iter_mut().enumerate() {
            member.keys.push(FolderKey { column: file.clone(), value: Some(position.to_string()) });
        }
        let added = [Field::new(&file, DataType::Int64, false), row_index_field(&row)];
        let fields = self.schema.fields().iter().cloned().chain(added.map(Arc::new));
        self.schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        self.settings.pinned_files = Some(members);
        (self, [file, row])
    }

    pub(crate) async fn open_rows(
        runtime: &RuntimeEnv,
        config: &datafusion::config::ConfigOptions,
        location: &str,
        options: ReadOptions,
        rows: Option<impl RangeBounds<u64>>,
    ) -> Result<Self> {
        let location = Location::parse(location)?;
        let session = super::read_options(config, &ReadOptions::new());
        let table = super::table_at(runtime, &location)?;
        let survey = table.survey().await?.found()?;
        let (version, members) = (survey.version(&table), survey.into_members()?);
        if rows.is_some() && members.len() > 1 {
            let message =
                "a row range needs one file; for rows of each file, filter on file_row_index()";
            return Err(Error::option(message).in_file(location));
        }
        let table = Self::infer(vec![location], members.clone(), options, &session).await?;
        let table = table.just_listed(members, version);
        Ok(rows.into_iter().fold(table, Self::with_rows))
    }

    pub(crate) async fn members(&self, runtime: &RuntimeEnv) -> Result<Vec<Member>> {
        if let Some(members) = &self.settings.pinned_files {
            return Ok(members.clone());
        }
        if let Some(listing) = &self.settings.first_listing
            && let Some(members) = listing.take().await?
        {
            return Ok(members);
        }
        let mut members = Vec::new();
        for location in &self.locations {
            members.extend(super::table_at(runtime, location)?.members().await?);
        }
        Ok(members)
    }

    /// For a table that is about to be scanned, and had these `members` in this `version`.
    pub(crate) fn just_listed(mut self, members: Vec<Member>, version: Option<Version>) -> Self {
        self.settings.first_listing = version.map(|it| Arc::new(FirstListing::new(members, it)));
        self
    }

    pub(crate) async fn infer(
        locations: Vec<Location>,
        members: Vec<Member>,
        read: ReadOptions,
        session: &ReadOptions,
    ) -> Result<Self> {
        // The table keeps only its own options, so that it follows later changes to the session's.
        let now = read.or(session);
        let columns = Snapshot::of(members, &now).await?.columns(&now).await?;
        let settings = TableSettings {
            read,
            key_columns: columns.key_columns,
            trusted_keys: columns.unstored_keys,
            ..Default::default()
        };
        Ok(Self { schema: columns.schema, locations, settings })
    }
}

pub(crate) fn to_range(bounds: impl RangeBounds<u64>) -> Range<u64> {
    let start = match bounds.start_bound() {
        Bound::Included(&first) => first,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match bounds.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => u64::MAX,
    };
    start..end
}

#[async_trait]
impl TableProvider for PermafrostTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        // These only prune files. Rows are filtered once the physical plan pushes its filter down,
        // which is after joins have been ordered by that filter's selectivity.
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        super::scan::plan(self, state, projection, filters, limit).await
    }

    async fn insert_into(
        &self,
        state: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let [own, given] = [self.schema.clone(), input.schema()];
        if !own.fields().iter().map(|it| it.name()).eq(given.fields().iter().map(|it| it.name())) {
            own.logically_equivalent_names_and_types(&given)?;
        }
        let write = insert::write(self, state, operation).await?;
        write.replaced.iter().try_for_each(|replaced| replaced.check_scans_in(&input))?;
        copy::plan(state, input, write, self.settings.is_distributed)
    }

    /// DataFusion's filters may have lost a part of the condition, so they are not used.
    async fn delete_from(
        &self,
        state: &dyn Session,
        _: Vec<Expr>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        Ok(super::delete::plan(self, state)?)
    }
}
