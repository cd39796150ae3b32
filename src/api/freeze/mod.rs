//! Freezing a DataFrame or a stream of batches.

mod file;
mod report;

use std::time::Instant;

use datafusion::config::ConfigOptions;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::{DataFrame, SessionContext};
use permafrost_core::file::Rows;
use permafrost_core::store::Location;
use permafrost_core::table::{joining_folder_of, write_archive};
use permafrost_format::Result;
use permafrost_format::layout::RowHistory;
use permafrost_format::options::{WriteOptions, WriteOptionsExt};

use crate::sql::copy::{plan_in_order, to_batches};
use crate::sql::writing::{Inheritance, Lineage, without_lost_values};
use crate::sql::{environment, place, read_options};

pub use file::{FreezeFileOptions, freeze_file, freeze_files};
pub use report::FreezeReport;

/// Writes a DataFrame to one archive at a path or URL, as `COPY` does.
///
/// When this returns, the file is complete and on disk. If it fails, nothing has changed.
///
/// ```
/// use datafusion::prelude::SessionContext;
/// use datafusion_permafrost::{WriteOptions, freeze};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?; std::env::set_current_dir(&folder)?;
/// let sales = SessionContext::new().sql("SELECT value AS id, 2020 + value % 2 AS ano FROM range(5000)").await?;
/// let report = freeze(sales, "sales.permafrost", &WriteOptions::new().with_partition_by(["ano"])).await?;
/// assert_eq!((report.rows, report.n_chunks), (5000, 2));
/// # Ok(()) }
/// ```
pub async fn freeze(table: DataFrame, path: &str, options: &WriteOptions) -> Result<FreezeReport> {
    let started = Instant::now();
    let (state, query) = table.into_parts();
    let place = place(state.runtime_env(), &Location::parse_literal(path)?)?;
    let options =
        joining_folder_of(&place, &with_session_keys(options, state.config_options())?).await?;
    let query = without_lost_values(query)?;
    let plan = plan_in_order(&state, &query).await?;
    let session = read_options(state.config_options(), &Default::default());
    let Inheritance { options, history, access } = Lineage::of(&query)?
        .bequeath(state.runtime_env(), &options, &plan.schema(), &session)
        .await?;
    // The writer takes its share of the memory before the query can.
    let mut environment = environment(&state.task_ctx())?;
    environment.access = access;
    let rows = Rows {
        schema: plan.schema(),
        history,
        ..new_rows(execute_stream(plan.clone(), state.task_ctx())?)
    };
    let written = write_archive(&environment, rows, &place, &options).await?;
    Ok(FreezeReport::new(written, started))
}

/// Like [`freeze`], for a stream of batches. `ctx` gives the stores and the memory pool.
pub async fn freeze_stream(
    ctx: &SessionContext,
    batches: SendableRecordBatchStream,
    path: &str,
    options: &WriteOptions,
) -> Result<FreezeReport> {
    let started = Instant::now();
    let place = place(&ctx.runtime_env(), &Location::parse_literal(path)?)?;
    let options = with_session_keys(options, ctx.copied_config().options())?;
    let options = joining_folder_of(&place, &options).await?;
    let written =
        write_archive(&environment(&ctx.task_ctx())?, new_rows(batches), &place, &options).await?;
    Ok(FreezeReport::new(written, started))
}

fn new_rows(stream: SendableRecordBatchStream) -> Rows {
    Rows { schema: stream.schema(), batches: to_batches(stream), history: RowHistory::now() }
}

fn with_session_keys(options: &WriteOptions, config: &ConfigOptions) -> Result<WriteOptions> {
    let options = options.clone().or_keys_of(&read_options(config, &Default::default()));
    options.validate()?;
    options.recipients().map(|_| options)
}
