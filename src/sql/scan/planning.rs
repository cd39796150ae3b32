//! From a table and its filters to the files that a scan reads.

use std::sync::Arc;

use arrow::array::{Array, UInt64Array};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, ScalarValue, Statistics};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::conjunction;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::{MetricBuilder, MetricType};
use permafrost_core::table::{Member, open_locked};
use permafrost_format::ErrorExt;
use permafrost_format::options::ReadOptionsExt;

use super::dynamic_filters::DynamicFiltersRule;
use super::pruning::{Bounds, Containers, Pruner};
use super::source::{ArchiveSource, ScanFile, ScanSettings};
use super::statistics::statistics;
use super::view::{FileView, key_value};
use crate::sql::copy::Listed;
use crate::sql::{PermafrostTable, read_options};

pub(in crate::sql) async fn plan(
    table: &PermafrostTable,
    state: &dyn Session,
    projection: Option<&Vec<usize>>,
    filters: &[Expr],
    limit: Option<usize>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let runtime = state.runtime_env();
    let settings = ScanSettings {
        read: read_options(state.config_options(), &table.settings.read),
        rows: table.settings.rows.clone(),
    };
    let mut source = ArchiveSource::new(table.schema.clone(), settings, runtime.clone());
    source.takes_dynamic_filters = DynamicFiltersRule::is_in(state);
    let schema = source.table_schema.table_schema().clone();
    let mut listed = table.members(runtime).await?;
    source.listed =
        Some(Arc::new(Listed { locations: table.locations.clone(), members: listed.clone() }));
    let found = listed.len();
    let predicate =
        conjunction(filters.iter().cloned()).filter(|_| found > 1 && source.settings.read.prunes());
    let predicate = predicate.and_then(|predicate| {
        state.create_physical_expr(predicate, &DFSchema::try_from(schema.clone()).ok()?).ok()
    });
    let pruner = Pruner::new(predicate, schema.clone());

    let mut by_keys = pruner
        .may_match(&Folders {
            files: &listed,
            schema: &schema,
            trusted: &table.settings.trusted_keys,
        })
        .into_iter();
    listed.retain(|_| by_keys.next().unwrap_or(true));
    let (mut views, mut files, mut pruned_chunks) = (Vec::new(), Vec::new(), 0);
    let mut bytes_repaired = 0;
    for (archive, Member { object, keys, .. }) in
        open_locked(&listed).await?.into_iter().zip(listed)
    {
        archive.disclose_repair(&source.settings.read).await?;
        bytes_repaired += archive.description.bytes_repaired as usize;
        let archive = match archive.unlock(&source.settings.read).await {
            // A scheduler need not have the key: then the executors prune.
            Err(error) if table.settings.is_distributed && !error.is_fault_of_file() => {
                let details =
                    ScanFile { name: object.name, keys, is_local: object.is_local, archive: None };
                files.push(PartitionedFile::new_from_meta(object.meta).with_extension(details));
                continue;
            }
            unlocked => unlocked?,
        };
        let view = FileView::new(archive.clone(), &keys, schema.clone())?;
        if !pruner.may_match(&view).contains(&true) {
            pruned_chunks += view.count();
            continue;
        }
        let details =
            ScanFile { name: object.name, keys, is_local: object.is_local, archive: Some(archive) };
        files.push(PartitionedFile::new_from_meta(object.meta).with_extension(details));
        views.push(view);
    }
    let metric = |name: &'static str| {
        MetricBuilder::new(&source.metrics).with_type(MetricType::Summary).global_counter(name)
    };
    metric("files_pruned").add(found - files.len());
    metric("bytes_repaired").add(bytes_repaired);
    metric("chunks_pruned").add(pruned_chunks);

    let all_columns: Vec<usize> = (0..table.schema.fields().len()).collect();
    let statistics = match views.len() == files.len() {
        true => statistics(
            &views,
            &schema,
            projection.unwrap_or(&all_columns),
            source.settings.rows.as_ref(),
        ),
        false => Statistics::new_unknown(&schema),
    };
    let store_url =
        table.locations.first().map_or(Ok(ObjectStoreUrl::local_filesystem()), |location| {
            ObjectStoreUrl::parse(crate::sql::key_of(&location.store_url))
        })?;
    let order = match views.as_slice() {
        [only] if !table.settings.is_distributed => super::order::recorded(only),
        _ => None,
    };
    let config = FileScanConfigBuilder::new(store_url, Arc::new(source))
        .with_file_group(FileGroup::new(files))
        .with_statistics(statistics)
        .with_output_ordering(Vec::from_iter(order))
        .with_projection_indices(projection.cloned())?
        .with_limit(limit);
    Ok(DataSourceExec::from_data_source(config.build()))
}

/// Files that have not been opened, of which only the folders' keys are known.
struct Folders<'a> {
    files: &'a [Member],
    schema: &'a SchemaRef,
    trusted: &'a [String],
}

impl Containers for Folders<'_> {
    fn count(&self) -> usize {
        self.files.len()
    }

    /// Each file counts as one row, which is null or not.
    fn row_counts(&self) -> Option<UInt64Array> {
        Some(vec![1; self.count()].into())
    }

    fn bounds(&self, column: usize) -> Option<Bounds> {
        let field =
            Some(self.schema.field(column)).filter(|field| self.trusted.contains(field.name()))?;
        let known: Vec<Option<ScalarValue>> =
            self.files.iter().map(|file| key_value(&file.keys, field).ok().flatten()).collect();
        let unknown = ScalarValue::try_new_null(field.data_type()).ok()?;
        let values = ScalarValue::iter_to_array(
            known.iter().map(|value| value.clone().unwrap_or_else(|| unknown.clone())),
        )
        .ok();
        let values = values.filter(|values| survives_as_text(values.data_type()));
        let null_counts = known
            .iter()
            .map(|value| value.as_ref().map(|value| u64::from(value.is_null())))
            .collect();
        Some(Bounds { min: values.clone(), max: values, null_counts: Some(null_counts) })
    }
}

/// A folder's name loses the sign of a NaN and the seconds of a zone's offset, and spells bytes in hex.
fn survives_as_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => survives_as_text(values),
        DataType::Boolean | DataType::Date32 | DataType::Timestamp(_, None) => true,
        other => other.is_integer() || other.is_decimal() || other.is_string(),
    }
}
