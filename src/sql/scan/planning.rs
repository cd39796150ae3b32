//! From a table and its filters to the files that a scan reads.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt64Array, new_null_array};
use arrow::compute::{cast, concat};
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
use permafrost_format::layout::bound_type;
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
    source.conditions = filters.into();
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
    let (mut opened, mut views, mut bytes_repaired) = (Vec::new(), Vec::new(), 0);
    for (archive, Member { object, keys, .. }) in
        open_locked(&listed).await?.into_iter().zip(listed)
    {
        archive.disclose_repair(&source.settings.read).await?;
        bytes_repaired += archive.description.bytes_repaired as usize;
        let archive = match archive.unlock(&source.settings.read).await {
            // A scheduler need not have the key: then the executors prune.
            Err(error) if table.settings.is_distributed && !error.is_fault_of_file() => None,
            unlocked => Some(unlocked?),
        };
        if let Some(archive) = &archive {
            views.push(FileView::new(archive.clone(), &keys, schema.clone())?);
        }
        let details = ScanFile { name: object.name, keys, is_local: object.is_local, archive };
        opened.push((object.meta, details));
    }

    let (is_wanted, pruned_chunks) = prune_files(&pruner, &mut views);
    let mut is_wanted = is_wanted.into_iter();
    opened.retain(|(_, details)| details.archive.is_none() || is_wanted.next().unwrap_or(true));
    let file = |(meta, details)| PartitionedFile::new_from_meta(meta).with_extension(details);
    let files = Vec::from_iter(opened.into_iter().map(file));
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

/// Keeps the files with a chunk that may match. Says which those were, and how many chunks have gone.
fn prune_files(pruner: &Pruner, views: &mut Vec<FileView>) -> (Vec<bool>, usize) {
    let mut verdicts = pruner.may_match(&AllChunks(views)).into_iter();
    let (mut is_wanted, mut pruned_chunks) = (Vec::new(), 0);
    views.retain(|view| {
        let matches = verdicts.by_ref().take(view.count()).filter(|&may| may).count();
        pruned_chunks += if matches == 0 { view.count() } else { 0 };
        *is_wanted.push_mut(matches > 0)
    });
    (is_wanted, pruned_chunks)
}

/// The chunks of many files in a row, since a predicate costs far more to start than to run.
struct AllChunks<'a>(&'a [FileView]);

impl Containers for AllChunks<'_> {
    fn count(&self) -> usize {
        self.0.iter().map(FileView::count).sum()
    }

    fn row_counts(&self) -> Option<UInt64Array> {
        let chunks = self.0.iter().flat_map(|view| &view.description().chunks);
        Some(Vec::from_iter(chunks.map(|chunk| chunk.rows as u64)).into())
    }

    fn bounds(&self, column: usize) -> Option<Bounds> {
        let data_type = bound_type(self.0.first()?.schema.field(column).data_type());
        let all: Vec<Bounds> = self.0.iter().map(|it| it.bounds(column)).collect::<Option<_>>()?;
        let join = |end: fn(&Bounds) -> Option<&ArrayRef>| {
            let typed = |(bounds, view): (&Bounds, &FileView)| {
                let typed = end(bounds).and_then(|values| cast(values, &data_type).ok());
                typed.unwrap_or_else(|| new_null_array(&data_type, view.count()))
            };
            let arrays = Vec::from_iter(all.iter().zip(self.0).map(typed));
            concat(&Vec::from_iter(arrays.iter().map(AsRef::as_ref))).ok()
        };
        let null_counts: Option<Vec<_>> = all.iter().map(|it| it.null_counts.as_ref()).collect();
        Some(Bounds {
            min: join(|bounds| bounds.min.as_ref()),
            max: join(|bounds| bounds.max.as_ref()),
            null_counts: null_counts.map(|counts| counts.into_iter().flatten().collect()),
        })
    }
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
