//! The files whose chunks a statement reads, so that one cold file makes it count them all.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig};
use datafusion::datasource::source::DataSourceExec;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::sql::unparser::Unparser;
use permafrost_core::store::{Location, Need, Object, retrieve_command};
use permafrost_format::Result;

use super::aggregate::ScanAggregateExec;
use super::batch::BatchReader;
use super::source::{ArchiveSource, ScanFile};
use super::split::wanted_chunks;
use super::view::FileView;

/// The command that restores the files of `locations` which `filters` may match.
pub(in crate::sql) fn retrieval(locations: &[Location], filters: &[Expr]) -> Option<String> {
    let [location] = locations else { return None };
    let spell = |filter: &Expr| {
        let sql = Unparser::default().with_pretty(true).expr_to_sql(filter);
        sql.ok().map(|sql| sql.to_string())
    };
    // Leaving a filter out only adds files.
    let usable = filters.iter().cloned().map(unnormalize_col).filter(|filter| {
        !filter.is_volatile() && spell(filter).is_some_and(|sql| !sql.contains("SELECT "))
    });
    let condition = conjunction(usable).as_ref().and_then(spell);
    Some(retrieve_command(&location.to_string(), condition.as_deref()))
}

/// What is left of `files` once the index has ruled out or answered all that it can.
pub(super) fn need_of(source: &ArchiveSource, files: &[FileGroup]) -> Result<Need> {
    let mut needed: BTreeMap<&String, Object> = BTreeMap::new();
    for file in files.iter().flat_map(FileGroup::iter) {
        let ScanFile { archive: Some(archive), keys, name, .. } = ScanFile::of(file)? else {
            continue;
        };
        let view =
            FileView::new(archive.clone(), keys, source.table_schema.table_schema().clone())?;
        let (mut chunks, _) = wanted_chunks(source, &view, file);
        let batches = BatchReader::new(source, view)?;
        batches.answer_from_index(&mut chunks);
        if !chunks.is_empty() && !batches.stored.is_empty() {
            needed.insert(name, archive.object.clone());
        }
    }
    let command =
        source.listed.as_ref().and_then(|it| retrieval(&it.locations, &source.conditions));
    Ok(Need { files: needed.into_values().collect(), command })
}

type Scan<'a> = (&'a ArchiveSource, &'a FileScanConfig);

fn scans_in<'a>(plan: &'a dyn ExecutionPlan, scans: &mut Vec<Scan<'a>>) {
    let fused = plan.downcast_ref::<ScanAggregateExec>().map(ScanAggregateExec::scan);
    match fused.or(plan.downcast_ref::<DataSourceExec>()) {
        Some(scan) => {
            let config = scan.data_source().downcast_ref::<FileScanConfig>();
            scans.extend(
                config.and_then(|config| Some((config.file_source.downcast_ref()?, config))),
            );
        }
        None => plan.children().into_iter().for_each(|child| scans_in(child.as_ref(), scans)),
    }
}

/// That of each scan in `plan`.
pub(crate) fn needs_of(plan: &dyn ExecutionPlan) -> Result<Vec<Need>> {
    let mut scans = Vec::new();
    scans_in(plan, &mut scans);
    scans.into_iter().map(|(source, config)| need_of(source, &config.file_groups)).collect()
}

/// Whether a file of this scan could be cold.
pub(super) fn is_remote(config: &FileScanConfig) -> bool {
    let first = config.file_groups.iter().flat_map(FileGroup::iter).next();
    first.is_some_and(|file| ScanFile::of(file).is_ok_and(|file| !file.is_local))
}

/// Tells each scan of a bucket what the statement's other scans need. It changes no node.
#[derive(Debug)]
pub(in crate::sql) struct NeedsRule;

impl PhysicalOptimizerRule for NeedsRule {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let mut scans = Vec::new();
        scans_in(plan.as_ref(), &mut scans);
        scans.retain(|(_, config)| is_remote(config));
        if scans.len() > 1 {
            let needs =
                scans.iter().filter_map(|(source, it)| need_of(source, &it.file_groups).ok());
            let needs: Arc<[Need]> = needs.collect();
            scans.iter().for_each(|(source, _)| _ = source.statement_needs.set(needs.clone()));
        }
        Ok(plan)
    }

    fn name(&self) -> &str {
        "permafrost_needs"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
