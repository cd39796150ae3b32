//! Permafrost inside DataFusion: tables, scans, `COPY`, table functions and settings.

mod budget;
mod catalog;
mod config;
pub(crate) mod copy;

mod delete;
pub(crate) mod functions;
pub(crate) mod input;
pub(crate) mod scan;
mod stores;
pub(crate) mod table;
mod types;
pub(crate) mod uuids;
mod wait;
pub(crate) mod writing;

use std::sync::Arc;

use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::prelude::SessionContext;
use permafrost_format::Result;
use wait::wait_for;

pub(crate) use budget::{environment, scratch};
pub(crate) use config::{PermafrostConfig, read_options};
#[cfg(feature = "cli")]
pub(crate) use stores::check_is_as_in_environment;
#[cfg(feature = "ballista")]
pub(crate) use stores::connect as connect_store;
#[cfg(feature = "ballista")]
pub(crate) use stores::store_for;
pub(crate) use stores::{MetadataCache, key_of, place, table_at};
#[cfg(feature = "cloud")]
pub use stores::{StoresFromEnvironment, register_store};
pub use table::PermafrostTable;
pub use types::parse_column_types;
pub use writing::prepare_statement;

/// Enables all of Permafrost's SQL on a context.
///
/// That is `FROM 'x.permafrost'`, `COPY … TO`, `STORED AS PERMAFROST`, the table functions and
/// the `permafrost.*` settings. SQL can then read any archive or table file that the process can reach.
/// Call it before `PREPARE`, as it forgets prepared statements.
///
/// ```
/// use datafusion::prelude::SessionContext;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?; std::env::set_current_dir(&folder)?;
/// let ctx = SessionContext::new();
/// datafusion_permafrost::register_permafrost(&ctx)?;
/// ctx.sql("COPY (SELECT 2021 AS ano) TO 'years.permafrost'").await?.collect().await?;
/// let year = ctx.sql("SELECT * FROM 'years.permafrost' WHERE ano = 2021").await?;
/// assert_eq!(year.count().await?, 1);
/// # Ok(()) }
/// ```
pub fn register_permafrost(ctx: &SessionContext) -> Result<()> {
    {
        let state = ctx.state_ref();
        let mut state = state.write();
        if state.table_factories().contains_key("PERMAFROST") {
            catalog::follow(ctx, &mut state);
            return Ok(());
        }
        for extension in ["permafrost", "pf"] {
            state.register_file_format(Arc::new(copy::FormatFactory::new(extension)), true)?;
            state
                .table_factories_mut()
                .insert(extension.to_uppercase(), Arc::new(table::TableFactory));
        }
        let extensions = &mut state.config_mut().options_mut().extensions;
        if extensions.get::<PermafrostConfig>().is_none() {
            extensions.insert(PermafrostConfig::default());
        }
        catalog::follow(ctx, &mut state);
        *state = with_rules(&state)?;
    }
    functions::register(ctx);
    ctx.add_analyzer_rule(Arc::new(delete::DeleteRule));
    ctx.add_optimizer_rule(Arc::new(scan::RowRangeRule));
    Ok(())
}

/// Only a builder can add a physical rule, or one that runs before the engine's own.
fn with_rules(old: &SessionState) -> Result<SessionState> {
    let mut rules = old.analyzer().rules.clone();
    rules.insert(0, Arc::new(writing::WriteRule(old.runtime_env().clone())));
    rules.insert(1, Arc::new(uuids::UuidRule));
    let mut new = SessionStateBuilder::new_from_existing(old.clone())
        .with_analyzer_rules(rules)
        .with_session_id(old.session_id().to_owned())
        .with_physical_optimizer_rule(Arc::new(scan::DynamicFiltersRule))
        .with_physical_optimizer_rule(Arc::new(copy::ArrowSinkRule))
        .with_physical_optimizer_rule(Arc::new(copy::OverwriteRule))
        .with_physical_optimizer_rule(Arc::new(scan::ScanAggregateRule))
        .with_physical_optimizer_rule(Arc::new(scan::NeedsRule))
        .build();
    // It registers functions in any order, so a built-in's alias may displace the application's own.
    for (name, function) in old.scalar_functions() {
        if new.udf(name)?.name() != function.name() {
            new.register_udf(function.clone())?;
        }
    }
    for (name, function) in old.aggregate_functions() {
        if new.udaf(name)?.name() != function.name() {
            new.register_udaf(function.clone())?;
        }
    }
    Ok(new)
}
