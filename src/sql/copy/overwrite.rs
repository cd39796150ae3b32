//! Checking that `INSERT OVERWRITE` replaces the very files that its query reads.
//!
//! Each scan lists its files when it is planned, and the target lists its own after that. Rows that
//! were added in between would be removed without having been read.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use permafrost_core::store::Location;
use permafrost_core::table::Member;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::ArchiveSink;
use crate::sql::scan::ArchiveSource;

/// The members that some locations had when they were listed.
#[derive(Debug)]
pub(crate) struct Listed {
    pub locations: Vec<Location>,
    pub members: Vec<Member>,
}

impl Listed {
    /// Fails if a scan in `plan` has seen other members than these.
    pub(in crate::sql) fn check_scans_in(&self, plan: &Arc<dyn ExecutionPlan>) -> Result<()> {
        let is_stale = |seen: &&Listed| !seen.confirms(self) || !self.confirms(seen);
        if let Some(stale) =
            listed_by(plan).filter(is_stale).and_then(|seen| seen.locations.first())
        {
            let message = "it has changed while the statement was planned; run it again";
            return Err(Error::new(ErrorKind::Changed, message).in_file(stale));
        }
        plan.children().into_iter().try_for_each(|child| self.check_scans_in(child))
    }

    /// Whether it has each of the members of `other` that its locations name.
    fn confirms(&self, other: &Self) -> bool {
        let own: HashMap<_, _> = self.members.iter().map(|member| (&member.path, member)).collect();
        let is_shared = |location: &&Location| {
            other.locations.iter().any(|theirs| theirs.store_url == location.store_url)
        };
        let shared: Vec<&Location> = self.locations.iter().filter(is_shared).collect();
        other.members.iter().all(|member| match own.get(&member.path) {
            Some(own) => shared.is_empty() || own.is_same_as(member),
            None => !shared.iter().any(|location| location.names(&member.path)),
        })
    }
}

fn listed_by(plan: &Arc<dyn ExecutionPlan>) -> Option<&Listed> {
    let config =
        plan.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref::<FileScanConfig>()?;
    config.file_source.downcast_ref::<ArchiveSource>()?.listed.as_deref()
}

/// Checks the scans of scalar subqueries, which are planned beside a sink and not beneath it.
#[derive(Debug)]
pub(in crate::sql) struct OverwriteRule;

impl PhysicalOptimizerRule for OverwriteRule {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let targets = plan.children().into_iter().filter_map(|child| {
            let sink =
                child.downcast_ref::<DataSinkExec>()?.sink().downcast_ref::<ArchiveSink>()?;
            sink.write.replaced.as_ref()
        });
        for target in targets {
            target.check_scans_in(&plan)?;
        }
        Ok(plan)
    }

    fn name(&self) -> &str {
        "permafrost_overwrite"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
