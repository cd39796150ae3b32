//! What the rows of a query carry from the files that it reads.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::{Expr, LogicalPlan};
use permafrost_core::store::Access;
use permafrost_core::table::open_locked;
use permafrost_format::Result;
use permafrost_format::layout::RowHistory;
use permafrost_format::options::keeping::with_source_recipients;
use permafrost_format::options::{ReadOptions, ReadOptionsExt, WriteOptions, WriteOptionsExt};
use permafrost_format::types::without_value_lists;

use super::{provider_of, replace_scans};
use crate::sql::PermafrostTable;
use crate::sql::functions::SourceTable;

/// The sources of a query, also those that the optimizer will find no need to scan.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lineage {
    pub tables: Vec<PermafrostTable>,
    files: Access,
    /// Each name that the query gives to something, with the columns that this is made of.
    aliases: Vec<(String, Vec<String>)>,
}

/// How a query's rows are to be written.
pub(crate) struct Inheritance {
    pub options: WriteOptions,
    pub history: RowHistory,
    pub access: Access,
}

impl Lineage {
    pub(crate) fn of(plan: &LogicalPlan) -> datafusion::error::Result<Self> {
        let mut lineage = Self::default();
        plan.apply_with_subqueries(|node| {
            match node {
                LogicalPlan::TableScan(scan) => {
                    lineage.tables.extend(provider_of::<PermafrostTable>(&scan.source));
                    let files = provider_of::<SourceTable>(&scan.source).map(|it| it.access());
                    lineage.files = Access::common_to(files.into_iter().chain([lineage.files]));
                }
                LogicalPlan::Projection(projection) => {
                    for (expression, field) in
                        projection.expr.iter().zip(projection.schema.fields())
                    {
                        let parts = expression.column_refs().into_iter().map(|it| it.name.clone());
                        if !matches!(expression, Expr::Column(_)) {
                            lineage.aliases.push((field.name().clone(), parts.collect()));
                        }
                    }
                }
                _ => {}
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(lineage)
    }

    /// `options` for rows of `schema`, with the sources' recipients unless they say otherwise.
    pub(crate) async fn bequeath(
        &self,
        runtime: &RuntimeEnv,
        options: &WriteOptions,
        schema: &Schema,
        session: &ReadOptions,
    ) -> Result<Inheritance> {
        let is_stated = options.encrypts() || options.refuses_encryption();
        let (mut archives, mut keys) = (Vec::new(), session.clone());
        for table in &self.tables {
            let read = table.settings.read.or(session);
            for archive in open_locked(&table.members(runtime).await?).await? {
                if archive.description.header.encrypted {
                    keys = read.clone();
                }
                // Without its key, the query fails by itself, or runs where the key is.
                archives.push(archive.clone().unlock(&read).await.unwrap_or(archive));
            }
        }
        let headers = Vec::from_iter(archives.iter().map(|it| &it.description.header));
        let options = if is_stated {
            options.clone()
        } else {
            with_source_recipients(options, &headers, &keys)?
        };

        let mut history = RowHistory::of_all(archives.iter().map(|it| &*it.description));
        for (name, parts) in self.aliases.iter().rev() {
            let bound = parts.iter().find_map(|part| history.lossy.get(part).copied());
            history.lossy.extend(bound.map(|bound| (name.clone(), bound)));
        }
        let accesses = archives.iter().map(|archive| archive.object.access());
        let access = Access::common_to(accesses.chain([self.files]));
        Ok(Inheritance { options, history: history.for_derived_rows(schema), access })
    }
}

/// A list of categories names values that a query may leave out, so it stays only if all rows do.
pub(crate) fn without_lost_values(plan: LogicalPlan) -> datafusion::error::Result<LogicalPlan> {
    let keeps_rows = |node: &LogicalPlan| match node {
        LogicalPlan::Projection(it) => {
            it.expr.iter().all(|it| matches!(it.clone().unalias(), Expr::Column(_)))
        }
        LogicalPlan::Sort(sort) => sort.fetch.is_none(),
        LogicalPlan::SubqueryAlias(_) => true,
        LogicalPlan::TableScan(scan) => {
            provider_of::<PermafrostTable>(&scan.source).is_none_or(|it| it.settings.rows.is_none())
                && scan.filters.is_empty()
                && scan.fetch.is_none()
        }
        _ => false,
    };
    if !plan.exists(|node| Ok(!keeps_rows(node)))? {
        return Ok(plan);
    }
    replace_scans(plan, |scan| {
        let schema = Arc::new(without_value_lists(&scan.source.schema()));
        Ok(match provider_of::<PermafrostTable>(&scan.source) {
            _ if schema == scan.source.schema() => None,
            Some(table) => Some(Arc::new(PermafrostTable { schema, ..table })),
            None => provider_of::<SourceTable>(&scan.source)
                .map(|it| Arc::new(it.with_schema(schema)) as _),
        })
    })
}
