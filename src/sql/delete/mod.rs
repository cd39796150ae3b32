//! `DELETE`: finding the rows with a query of our own, and having them erased.

mod rule;

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{LogicalPlanBuilder, ident};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{TryFutureExt, TryStreamExt};
use permafrost_core::store::Location;
use permafrost_core::table::{Member, Removal, open_all, retrying};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result, into_engine_error};

use super::scan::retrieval;
use super::{PermafrostTable, environment, read_options, table_at};

pub(super) use rule::DeleteRule;
pub(crate) use rule::RowsToDelete;

pub(super) fn plan(
    table: &PermafrostTable,
    session: &dyn Session,
) -> Result<Arc<dyn ExecutionPlan>> {
    let refuse = |message: &str| Error::new(ErrorKind::Unsupported, message);
    if table.settings.is_distributed {
        return Err(refuse("DELETE runs in one process; run it without the cluster"));
    }
    let (rows, state) =
        (table.settings.rows_to_delete.clone(), session.as_any().downcast_ref::<SessionState>());
    let (rows, state) = rows.zip(state.cloned()).ok_or_else(|| {
        refuse("DELETE needs register_permafrost: without it, DataFusion may turn a condition into \"all rows\"")
    })?;
    let [location] = table.locations.as_slice() else {
        return Err(refuse("DELETE needs a table with one location"));
    };
    if location.is_http() {
        return Err(refuse("a web server's files cannot be changed"));
    }
    let schema = Arc::new(Schema::new(vec![Field::new("count", DataType::UInt64, false)]));
    let deletion = Deletion {
        table: table.clone(),
        location: location.clone(),
        rows,
        state,
        schema: schema.clone(),
    };
    Ok(Arc::new(StreamingTableExec::try_new(
        schema,
        vec![Arc::new(deletion)],
        None,
        [],
        false,
        None,
    )?))
}

/// Nothing happens until it is executed, so `EXPLAIN` erases nothing.
#[derive(Clone, Debug)]
struct Deletion {
    table: PermafrostTable,
    location: Location,
    rows: Arc<RowsToDelete>,
    state: SessionState,
    schema: SchemaRef,
}

impl PartitionStream for Deletion {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let deletion = self.clone();
        let count = async move {
            let count = UInt64Array::from(vec![retrying(|| deletion.run()).await?]);
            Ok::<_, Error>(RecordBatch::try_new(deletion.schema, vec![Arc::new(count)])?)
        };
        let batches = futures::stream::once(count.map_err(into_engine_error));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

impl Deletion {
    async fn run(&self) -> Result<u64> {
        let change = table_at(self.state.runtime_env(), &self.location)?.change().await?;
        let read = read_options(self.state.config_options(), &self.table.settings.read);
        let members = change.members()?.to_vec();
        let opened = members.iter().cloned().zip(open_all(&members, &read).await?);
        let mut removals: Vec<_> =
            opened.map(|(member, archive)| Removal::new(member, archive)).collect();

        let mut matches = self.find(members).await?;
        while let Some(batch) = matches.try_next().await? {
            let [files, rows] =
                [0, 1].map(|column| batch.column(column).as_primitive::<Int64Type>().values());
            for (&file, &row) in files.iter().zip(rows) {
                let removal = removals
                    .get_mut(file as usize)
                    .ok_or_else(|| Error::internal("a row has no file"))?;
                removal.add(row as u64)?;
            }
        }
        drop(matches);
        let retrieval = retrieval(&self.table.locations, self.rows.condition.as_slice());
        change.delete(&environment(&self.state.task_ctx())?, removals, &read, retrieval).await
    }

    /// The position in `listed`, and the row there, of each row that the statement names.
    async fn find(&self, listed: Vec<Member>) -> Result<SendableRecordBatchStream> {
        let (mut table, [file, row]) = self.table.clone().with_places(listed);
        // A damaged block must not decide which rows go.
        table.settings.read = table.settings.read.with_verify(true);
        let RowsToDelete { table: name, condition, limit } = &*self.rows;
        let mut query =
            LogicalPlanBuilder::scan(name.clone(), provider_as_source(Arc::new(table)), None)?;
        if let Some(condition) = condition {
            query = query.filter(condition.clone())?;
        }
        if limit.is_some() {
            query = query.limit_by_expr(None, limit.clone())?;
        }
        let plan = self
            .state
            .create_physical_plan(&query.project([ident(file), ident(row)])?.build()?)
            .await?;
        Ok(execute_stream(plan, self.state.task_ctx())?)
    }
}
