//! The scan as DataFusion's optimizer sees it.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileOpener, FileScanConfig, FileSource};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::functions::core::file_row_index::FileRowIndexFunc;
use datafusion::functions::core::input_file_name::InputFileNameFunc;
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{
    DynamicFilterTracking, EquivalenceProperties, LexOrdering, PhysicalSortExpr, conjunction_opt,
};
use datafusion::physical_expr_adapter::rewrite::{
    expr_references_scalar_udf, rewrite_file_row_index_projection,
};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execution_plan::apply_expression_roots;
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, SortOrderPushdownResult};
use object_store::ObjectStore;
use permafrost_core::file::Archive;
use permafrost_core::store::{FolderKey, Need};
use permafrost_format::ErrorExt;
use permafrost_format::options::{ReadOptions, ReadOptionsExt};
use serde::{Deserialize, Serialize};

use super::Expression;
use super::opener::Opener;
use super::order::SortWish;
use super::payoff::Payoff;
use super::pruning::Pruner;
use crate::sql::copy::Listed;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ScanSettings {
    pub read: ReadOptions,
    pub rows: Option<Range<u64>>,
}

/// What a [`PartitionedFile`] carries for this scan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ScanFile {
    pub name: String,
    pub keys: Vec<FolderKey>,
    pub is_local: bool,
    /// As the planner opened it. An executor of a cluster opens it again.
    #[serde(skip)]
    pub archive: Option<Archive>,
}

impl ScanFile {
    pub(crate) fn of(file: &PartitionedFile) -> Result<&Self> {
        file.extension()
            .ok_or_else(|| crate::Error::internal("a file was not planned by this scan").into())
    }
}

#[derive(Clone)]
pub(crate) struct ArchiveSource {
    pub table_schema: TableSchema,
    pub settings: ScanSettings,
    pub projection: ProjectionExprs,
    /// All that its table had, before any was pruned. Absent on the executors of a cluster.
    pub listed: Option<Arc<Listed>>,
    /// The filters as the statement has them, for naming its rows to `retrieve`.
    pub(super) conditions: Arc<[Expr]>,
    /// Set if the statement has other scans of a bucket.
    pub(super) statement_needs: Arc<OnceLock<Arc<[Need]>>>,
    /// Applied to every row. It holds a top-k's filter too, and in a small table those of joins.
    pub filter: Option<Expression>,
    /// Filters that change as the query runs. They only prune.
    pub(super) dynamic_filters: Vec<Expression>,
    /// Those of them that also drop rows, for as long as that pays.
    pub(super) join_filters: Vec<(Expression, Arc<Payoff>)>,
    pub(super) takes_dynamic_filters: bool,
    /// The order that a sort above it would like its chunks in.
    pub(super) wish: Option<SortWish>,
    /// If it is set, the scan gives the partial states of this in place of its rows.
    pub(super) aggregate: Option<Arc<AggregateExec>>,
    pub(super) pruner: Arc<Pruner>,
    pub(super) runtime: Arc<RuntimeEnv>,
    pub(super) metrics: ExecutionPlanMetricsSet,
}

impl ArchiveSource {
    pub(crate) fn new(schema: SchemaRef, settings: ScanSettings, runtime: Arc<RuntimeEnv>) -> Self {
        let projection =
            ProjectionExprs::from_indices(&(0..schema.fields().len()).collect::<Vec<_>>(), &schema);
        let row_index = Arc::new(Field::new(row_index_name(&schema), DataType::Int64, false));
        let table_schema =
            TableSchema::builder(schema).with_virtual_columns(vec![row_index]).build();
        let pruner = Arc::new(Pruner::new(None, table_schema.table_schema().clone()));
        let metrics = ExecutionPlanMetricsSet::new();
        Self {
            table_schema,
            settings,
            projection,
            listed: None,
            conditions: Arc::default(),
            statement_needs: Arc::default(),
            filter: None,
            dynamic_filters: Vec::new(),
            join_filters: Vec::new(),
            takes_dynamic_filters: false,
            wish: None,
            aggregate: None,
            pruner,
            runtime,
            metrics,
        }
    }

    pub(crate) fn with_filters(mut self, exact: Vec<Expression>, dynamic: Vec<Expression>) -> Self {
        self.filter = conjunction_opt(self.filter.into_iter().chain(exact));
        self.dynamic_filters.extend(dynamic);
        let predicate = self.predicate().filter(|_| self.settings.read.prunes());
        self.pruner = Arc::new(Pruner::new(predicate, self.table_schema.table_schema().clone()));
        self
    }

    fn predicate(&self) -> Option<Expression> {
        conjunction_opt(self.filter.iter().chain(&self.dynamic_filters).cloned())
    }
}

/// For the column that stands in for `file_row_index()`, after the table's own.
fn row_index_name(schema: &SchemaRef) -> String {
    let mut name = "__permafrost_row_index".to_owned();
    while schema.fields().find(&name).is_some() {
        name.push('_');
    }
    name
}

impl FileSource for ArchiveSource {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        Ok(Arc::new(Opener::new(self.clone(), store, config, partition)))
    }

    fn table_schema(&self) -> &TableSchema {
        &self.table_schema
    }

    /// A chunk is decoded whole, and DataFusion slices it into batches.
    fn with_batch_size(&self, _: usize) -> Arc<dyn FileSource> {
        Arc::new(self.clone())
    }

    fn filter(&self) -> Option<Expression> {
        self.predicate()
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection)
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        "permafrost"
    }

    fn fmt_extra(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let predicate = self.predicate().map(|predicate| format!("predicate={predicate}"));
        let rows = self.settings.rows.as_ref().map(|rows| format!("rows={rows:?}"));
        let unverified = (!self.settings.read.verifies()).then(|| "verify=false".to_owned());
        [predicate, rows, unverified].into_iter().flatten().try_for_each(|detail| match format {
            DisplayFormatType::TreeRender => writeln!(f, "{detail}"),
            _ => write!(f, ", {detail}"),
        })
    }

    fn repartitioned(
        &self,
        partitions: usize,
        least_bytes: usize,
        _: Option<LexOrdering>,
        config: &FileScanConfig,
    ) -> Result<Option<FileScanConfig>> {
        super::split::split(self, config, partitions, least_bytes)
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<Expression>,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let (mut exact, mut dynamic, mut answers) = (Vec::new(), Vec::new(), Vec::new());
        for filter in filters {
            let is_dynamic = DynamicFilterTracking::classify(&filter).contains_dynamic_filter();
            let needs_rewriting = expr_references_scalar_udf::<FileRowIndexFunc>(&filter)
                || expr_references_scalar_udf::<InputFileNameFunc>(&filter);
            answers.push(if is_dynamic || needs_rewriting {
                PushedDown::No
            } else {
                PushedDown::Yes
            });
            if !needs_rewriting && (self.takes_dynamic_filters || !is_dynamic) {
                if is_dynamic { &mut dynamic } else { &mut exact }.push(filter);
            }
        }
        let result = FilterPushdownPropagation::with_parent_pushdown_result(answers);
        if exact.is_empty() && dynamic.is_empty() {
            return Ok(result);
        }
        Ok(result.with_updated_node(Arc::new(self.clone().with_filters(exact, dynamic))))
    }

    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        let own = self.table_schema.file_schema();
        let row_index = Column::new(&row_index_name(own), own.fields().len());
        let projection =
            rewrite_file_row_index_projection(&self.projection, projection, &row_index)?;
        Ok(Some(Arc::new(Self { projection, ..self.clone() })))
    }

    fn try_pushdown_sort(
        &self,
        order: &[PhysicalSortExpr],
        _: &EquivalenceProperties,
    ) -> Result<SortOrderPushdownResult<Arc<dyn FileSource>>> {
        Ok(match SortWish::of(order, &self.projection) {
            None => SortOrderPushdownResult::Unsupported,
            wish => {
                SortOrderPushdownResult::Inexact { inner: Arc::new(Self { wish, ..self.clone() }) }
            }
        })
    }

    fn reorder_files(&self, files: Vec<PartitionedFile>) -> Vec<PartitionedFile> {
        match self.wish {
            Some(wish) => wish.order_files(files, self.table_schema.table_schema()),
            None => files,
        }
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let projected = self.projection.iter().map(|projected| &projected.expr);
        apply_expression_roots(self.filter.iter().chain(&self.dynamic_filters).chain(projected), f)
    }
}
