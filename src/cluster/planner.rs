//! Making a client's plan fit for datafusion-proto before Ballista sends it.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::TableReference;
use datafusion::common::tree_node::Transformed;
use datafusion::datasource::file_format::{file_type_to_format, format_as_file_type};
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use permafrost_core::store::Location;

use super::formats::with_options;
use crate::sql::PermafrostConfig;

#[derive(Debug)]
pub(super) struct PortablePlanner(pub Arc<dyn QueryPlanner + Send + Sync>);

#[async_trait]
impl QueryPlanner for PortablePlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let own = session.config_options().extensions.get::<PermafrostConfig>();
        for option in own.into_iter().flat_map(|own| &own.withheld) {
            log::warn!(
                "{option} is not sent to the cluster, whose processes use their own environment"
            );
        }
        let plan = plan.clone().transform_with_subqueries(|node| make_portable(node, session))?;
        self.0.create_physical_plan(&plan.data, session).await
    }
}

fn make_portable(plan: LogicalPlan, session: &dyn Session) -> Result<Transformed<LogicalPlan>> {
    Ok(match plan {
        // The options of a COPY are not serialised, so they move into its format. A relative
        // path becomes the client's absolute one.
        LogicalPlan::Copy(mut copy) => {
            let (factory, options) =
                (file_type_to_format(&copy.file_type)?, std::mem::take(&mut copy.options));
            copy.file_type = format_as_file_type(with_options(factory, options, session)?);
            copy.output_url = Location::parse_literal(&copy.output_url)?.url().into();
            Transformed::yes(LogicalPlan::Copy(copy))
        }
        // A column's qualifier travels as text, so `x.permafrost` arrives as a schema and a
        // table. The scan is given the name that its columns will have.
        LogicalPlan::TableScan(mut scan) => {
            scan.table_name =
                TableReference::parse_str_normalized(&scan.table_name.to_string(), true);
            Transformed::yes(LogicalPlan::TableScan(scan))
        }
        other => Transformed::no(other),
    })
}
