//! What a statement that writes must not lose on its way, and DataFusion's planner would.
//!
//! | Module | Job |
//! |---|---|
//! | `paths` | A file's bare path is read as `read_source` reads it |
//! | `casts` | `INSERT` converts exactly, or not at all |
//! | `unions` | So does a `UNION` of sources |
//! | `lineage` | New rows keep the encryption, the mark of rounding and the mode of their sources |
//! | `statement` | The same for what is gone once a statement is planned |

mod casts;
mod lineage;
mod paths;
mod statement;
mod unions;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::file_format::{DefaultFileType, format_as_file_type};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::dml::CopyTo;
use datafusion::logical_expr::{
    DmlStatement, LogicalPlan, Projection, TableScan, TableScanBuilder, TableSource, Union, WriteOp,
};
use datafusion::optimizer::AnalyzerRule;

use super::PermafrostTable;
use super::copy::FormatFactory;

pub(crate) use casts::convert_exactly;
pub(crate) use lineage::{Inheritance, Lineage, without_lost_values};
pub use statement::prepare_statement;

/// It runs before the engine's own rules, which add casts that cannot be told from the user's.
#[derive(Debug)]
pub(in crate::sql) struct WriteRule(pub Arc<RuntimeEnv>);

impl AnalyzerRule for WriteRule {
    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewrite = |plan| match plan {
            LogicalPlan::Copy(copy) => self.copy(copy).map(LogicalPlan::Copy).map(Transformed::yes),
            LogicalPlan::Dml(insert) if matches!(insert.op, WriteOp::Insert(_)) => {
                self.insert(insert).map(LogicalPlan::Dml).map(Transformed::yes)
            }
            other => Ok(Transformed::no(other)),
        };
        Ok(plan.transform_down(rewrite)?.data)
    }

    fn name(&self) -> &str {
        "permafrost_write"
    }
}

impl WriteRule {
    fn copy(&self, mut copy: CopyTo) -> Result<CopyTo> {
        let mut input = without_lost_values(Arc::unwrap_or_clone(copy.input))?;
        let file_type = copy.file_type.as_any().downcast_ref::<DefaultFileType>();
        let factory =
            file_type.and_then(|it| it.as_format_factory().downcast_ref::<FormatFactory>());
        if let Some(mut factory) = factory.cloned() {
            input = paths::read_as_sources(input, &self.0, &[], factory.is_distributed)?;
            input = unions::with_exact_unions(input)?;
            factory.lineage = Lineage::of(&input)?;
            copy.file_type = format_as_file_type(Arc::new(factory));
        } else if copy.file_type.get_ext() == "parquet" {
            input = for_parquet(input)?;
        }
        Ok(CopyTo { input: Arc::new(input), ..copy })
    }

    fn insert(&self, mut insert: DmlStatement) -> Result<DmlStatement> {
        // A plan may be analyzed twice.
        let target = provider_of::<PermafrostTable>(&insert.target);
        let Some(mut table) = target.filter(|table| table.settings.lineage.is_none()) else {
            return Ok(insert);
        };
        let input = Arc::unwrap_or_clone(insert.input);
        let (input, text_columns) = casts::without_planned_casts(input, &table.schema)?;
        let input =
            paths::read_as_sources(input, &self.0, &text_columns, table.settings.is_distributed)?;
        let input = unions::with_exact_unions(input)?;
        table.settings.lineage = Some(Lineage::of(&input)?);
        insert.target = provider_as_source(Arc::new(table));
        Ok(DmlStatement { input: Arc::new(input), ..insert })
    }
}

/// Parquet's writer panics on a dictionary of views, which is what Polars makes.
fn for_parquet(plan: LogicalPlan) -> Result<LogicalPlan> {
    fn without_views(field: &FieldRef) -> FieldRef {
        let data_type = match field.data_type() {
            DataType::Dictionary(keys, values) if **values == DataType::Utf8View => {
                DataType::Dictionary(keys.clone(), DataType::Utf8.into())
            }
            DataType::LargeList(item) => DataType::LargeList(without_views(item)),
            DataType::Struct(fields) => {
                DataType::Struct(fields.iter().map(without_views).collect())
            }
            other => other.clone(),
        };
        Arc::new(Field::clone(field).with_data_type(data_type))
    }
    replace_scans(plan, |scan| {
        let Some(table) = provider_of::<PermafrostTable>(&scan.source) else { return Ok(None) };
        let fields: Fields = table.schema.fields().iter().map(without_views).collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, table.schema.metadata().clone()));
        Ok((schema != table.schema).then(|| Arc::new(PermafrostTable { schema, ..table }) as _))
    })
}

fn provider_of<T: TableProvider + Clone>(source: &Arc<dyn TableSource>) -> Option<T> {
    source_as_provider(source).ok()?.downcast_ref::<T>().cloned()
}

/// Gives each scan the provider that `replace` has for it, and the plan above it the new types.
fn replace_scans(
    plan: LogicalPlan,
    mut replace: impl FnMut(&TableScan) -> Result<Option<Arc<dyn TableProvider>>>,
) -> Result<LogicalPlan> {
    let mut has_replaced = false;
    let rewrite = |plan| {
        Ok(Transformed::yes(match plan {
            LogicalPlan::TableScan(scan) => match replace(&scan)? {
                Some(provider) => {
                    has_replaced = true;
                    let builder =
                        TableScanBuilder::new(scan.table_name, provider_as_source(provider));
                    let builder =
                        builder.with_projection(scan.projection).with_filters(scan.filters);
                    LogicalPlan::TableScan(builder.with_fetch(scan.fetch).build()?)
                }
                None => LogicalPlan::TableScan(scan),
            },
            plan if !has_replaced => plan,
            plan => with_new_types(plan)?,
        }))
    };
    Ok(plan.transform_up_with_subqueries(rewrite)?.data)
}

/// A node whose inputs have changed their types. Its own way keeps the old ones of some kinds.
fn with_new_types(plan: LogicalPlan) -> Result<LogicalPlan> {
    match plan {
        LogicalPlan::Projection(old) => {
            Projection::try_new(old.expr, old.input).map(LogicalPlan::Projection)
        }
        LogicalPlan::Union(old) => {
            Union::try_new_with_loose_types(old.inputs).map(LogicalPlan::Union)
        }
        plan => plan.recompute_schema(),
    }
}
