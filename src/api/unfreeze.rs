//! Reading an archive's rows in file order.

use std::cmp::Ordering;
use std::ops::{Range, RangeBounds};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::execution::{SendableRecordBatchStream, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::{Expr, ident, lit};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, StatisticsArgs, StatisticsContext, execute_stream};
use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt};
use permafrost_core::file::with_schema;
use permafrost_core::store::Need;
use permafrost_format::options::{ReadOptions, ReadOptionsExt, column_index};
use permafrost_format::{Error, ErrorExt, Result, compacted};

use crate::sql::PermafrostTable;
use crate::sql::scan::needs_of;
use crate::sql::table::to_range;
use crate::sql::uuids::{UUID_TYPE, uuid_in};

/// A condition on rows. Text given for a column of another type is read as that type.
#[derive(Clone, Debug)]
pub struct Filter(Condition);

#[derive(Clone, Debug)]
enum Condition {
    OneOf(String, Vec<ScalarValue>),
    Between(String, ScalarValue, ScalarValue),
    Sql(String),
    Expression(Expr),
}

impl Filter {
    /// The column has this value.
    pub fn equals(column: impl Into<String>, value: impl Into<ScalarValue>) -> Self {
        Self::one_of(column, [value])
    }

    /// The column has one of these values.
    pub fn one_of(
        column: impl Into<String>,
        values: impl IntoIterator<Item: Into<ScalarValue>>,
    ) -> Self {
        Self(Condition::OneOf(column.into(), values.into_iter().map(Into::into).collect()))
    }

    /// The column lies between these values, both included.
    pub fn between(
        column: impl Into<String>,
        low: impl Into<ScalarValue>,
        high: impl Into<ScalarValue>,
    ) -> Self {
        Self(Condition::Between(column.into(), low.into(), high.into()))
    }

    /// A SQL expression, as it would follow `WHERE`.
    pub fn sql(condition: impl Into<String>) -> Self {
        Self(Condition::Sql(condition.into()))
    }
}

impl From<Expr> for Filter {
    fn from(expression: Expr) -> Self {
        Self(Condition::Expression(expression))
    }
}

/// Which rows and columns [`unfreeze`] returns.
#[derive(Clone, Debug, Default)]
pub struct UnfreezeOptions {
    filters: Vec<Filter>,
    pub(super) rows: Option<Range<u64>>,
    pub(super) columns: Option<Vec<String>>,
    pub(super) read: ReadOptions,
}

impl UnfreezeOptions {
    /// All the rows and columns, verified.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn leaves_rows_out(&self) -> bool {
        !self.filters.is_empty() || self.rows.is_some()
    }

    /// Adds a condition that rows must meet.
    pub fn with_filter(mut self, filter: impl Into<Filter>) -> Self {
        self.filters.push(filter.into());
        self
    }

    /// Only these rows of the file, counted from 0 and before any filter.
    pub fn with_rows(mut self, rows: impl RangeBounds<u64>) -> Self {
        self.rows = Some(to_range(rows));
        self
    }

    /// Only these columns, in this order.
    pub fn with_columns(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.columns = Some(columns.into_iter().map(Into::into).collect());
        self
    }

    /// Whether to check the SHA-256 of each block.
    pub fn with_verify(mut self, verify: bool) -> Self {
        self.read = self.read.with_verify(verify);
        self
    }

    /// Sets all the options for reading, such as a key.
    pub fn with_read(mut self, options: ReadOptions) -> Self {
        self.read = options.or(&self.read);
        self
    }
}

/// Streams the rows of an archive, or of a folder or glob of them, in file order.
///
/// ```
/// use datafusion::prelude::SessionContext;
/// use datafusion_permafrost::{Filter, UnfreezeOptions, unfreeze};
/// use futures::TryStreamExt;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?; std::env::set_current_dir(&folder)?;
/// let ctx = SessionContext::new();
/// # let sales = ctx.sql("SELECT value AS id, 2020 + value % 2 AS ano FROM range(5000)").await?;
/// # datafusion_permafrost::freeze(sales, "sales.permafrost", &Default::default()).await?;
/// let options = UnfreezeOptions::new().with_rows(0..100).with_filter(Filter::equals("ano", 2021)).with_columns(["id"]);
/// let batches: Vec<_> = unfreeze(&ctx, "sales.permafrost", &options).await?.try_collect().await?;
/// assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 50);
/// # Ok(()) }
/// ```
pub async fn unfreeze(
    ctx: &SessionContext,
    location: &str,
    options: &UnfreezeOptions,
) -> Result<SendableRecordBatchStream> {
    let batches = Selection::plan(ctx, location, options).await?.execute()?;
    if !options.leaves_rows_out() {
        return Ok(batches);
    }
    // Filtered arrays share buffers with the rows left out, which a caller might write somewhere.
    let schema = batches.schema();
    let batches = batches.map(|batch| Ok(compacted(&batch?)?));
    Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
}

pub(super) struct Selection {
    plan: Arc<dyn ExecutionPlan>,
    context: Arc<TaskContext>,
    /// The table's own fields. A plan forgets whether a dictionary is ordered.
    schema: SchemaRef,
    /// Known unless there is a filter.
    pub rows: Option<u64>,
}

impl Selection {
    pub(super) async fn plan(
        ctx: &SessionContext,
        location: &str,
        options: &UnfreezeOptions,
    ) -> Result<Self> {
        let table = PermafrostTable::open_rows(
            &ctx.runtime_env(),
            ctx.copied_config().options(),
            location,
            options.read.clone(),
            options.rows.clone(),
        )
        .await?;
        Self::of_table(ctx, table, options).await
    }

    pub(super) async fn of_table(
        ctx: &SessionContext,
        table: PermafrostTable,
        options: &UnfreezeOptions,
    ) -> Result<Self> {
        let mut schema = table.schema.clone();
        // One partition keeps the order. Chunks are still decoded ahead on other threads.
        let config = ctx.copied_config().with_target_partitions(1);
        let ctx = SessionContext::new_with_state(
            SessionStateBuilder::new_from_existing(ctx.state())
                .with_config(config.with_create_default_catalog_and_schema(false))
                .build(),
        );
        let mut frame = ctx.read_table(Arc::new(table))?;
        for Filter(condition) in &options.filters {
            let predicate = match condition {
                Condition::OneOf(column, values) => {
                    column_index(&schema, column, "filter")?;
                    let values = values.iter().map(|value| typed(&schema, column, value));
                    let values = values.collect::<Result<Vec<_>>>()?.into_iter();
                    let values =
                        Vec::from_iter(values.filter(|it| it.error.is_eq()).map(|it| it.value));
                    if values.is_empty() {
                        lit(false)
                    } else {
                        ident(column).in_list(values, false)
                    }
                }
                Condition::Between(column, low, high) => {
                    let (low, high) = (typed(&schema, column, low)?, typed(&schema, column, high)?);
                    let above = if low.error.is_lt() { Expr::gt } else { Expr::gt_eq };
                    let below = if high.error.is_gt() { Expr::lt } else { Expr::lt_eq };
                    above(ident(column), low.value).and(below(ident(column), high.value))
                }
                Condition::Sql(sql) => frame.parse_sql_expr(sql)?,
                Condition::Expression(expression) => expression.clone(),
            };
            frame = frame.filter(predicate)?;
        }
        if let Some(columns) = &options.columns {
            if let Some(repeated) =
                columns.iter().enumerate().find(|(at, name)| columns[..*at].contains(name))
            {
                return Err(Error::option(format!("columns: {:?} is named twice", repeated.1)));
            }
            let indices = columns.iter().map(|column| column_index(&schema, column, "columns"));
            schema = Arc::new(schema.project(&indices.collect::<Result<Vec<_>>>()?)?);
            frame = frame.select(columns.iter().map(ident))?;
        }
        let plan = frame.create_physical_plan().await?;
        let rows =
            StatisticsContext::new().compute(plan.as_ref(), &StatisticsArgs::new())?.num_rows;
        let rows = rows.get_value().filter(|_| options.filters.is_empty()).map(|&rows| rows as u64);
        Ok(Self { plan, context: ctx.task_ctx(), schema, rows })
    }

    /// The files that it would read.
    pub(super) fn needs(&self) -> Result<Vec<Need>> {
        needs_of(self.plan.as_ref())
    }

    pub(super) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub(super) fn execute(&self) -> Result<SendableRecordBatchStream> {
        let schema = self.schema.clone();
        let relabel = move |batch: RecordBatch| {
            futures::future::ready(with_schema(batch, &schema).map_err(Into::into))
        };
        let batches = execute_stream(self.plan.clone(), self.context.clone())?.and_then(relabel);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches)))
    }
}

/// A value of a column's own type.
struct Nearest {
    value: Expr,
    /// How it compares with the one that was given. The engine would round that, and not say.
    error: Ordering,
}

fn typed(schema: &Schema, column: &str, value: &ScalarValue) -> Result<Nearest> {
    let exact = |value| Nearest { value: lit(value), error: Ordering::Equal };
    let data_type = schema.field(column_index(schema, column, "filter")?).data_type();
    let Some(Some(text)) = value.try_as_str() else {
        let nearest = || {
            let near = value.cast_to(data_type).ok()?;
            let error = near.cast_to(&value.data_type()).ok()?.partial_cmp(value)?;
            Some(Nearest { value: lit(near), error })
        };
        let are_times = data_type.is_temporal() && value.data_type().is_temporal();
        let is_zoned = |data_type: &DataType| matches!(data_type, DataType::Timestamp(_, Some(_)));
        let is_alike = are_times && is_zoned(data_type) == is_zoned(&value.data_type());
        return Ok(is_alike.then(nearest).flatten().unwrap_or_else(|| exact(value.clone())));
    };
    let typed = uuid_in(value).filter(|_| *data_type == UUID_TYPE);
    let typed =
        typed.or_else(|| value.cast_to(data_type).ok().filter(|typed| !is_rounded(value, typed)));
    typed.map(exact).ok_or_else(|| {
        Error::option(format!("filter: {text:?} is not a value of the type {data_type}"))
            .in_column(column)
    })
}

/// Whether the cast of `text` has dropped digits, so that it would match other values.
fn is_rounded(text: &ScalarValue, typed: &ScalarValue) -> bool {
    let finer = match typed.data_type() {
        DataType::Timestamp(_, zone) => DataType::Timestamp(TimeUnit::Nanosecond, zone),
        DataType::Date32 | DataType::Date64 => DataType::Timestamp(TimeUnit::Nanosecond, None),
        DataType::Time32(_) | DataType::Time64(_) => DataType::Time64(TimeUnit::Nanosecond),
        other if other.is_decimal() => DataType::Decimal256(76, 38),
        _ => return false,
    };
    matches!((text.cast_to(&finer), typed.cast_to(&finer)), (Ok(given), Ok(kept)) if given != kept)
}
