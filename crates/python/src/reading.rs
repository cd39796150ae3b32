//! Rows on their way to Python: from `unfreeze`, from a table that an engine scans, and from SQL.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use arrow_pyarrow::PyArrowType;
use datafusion::catalog::TableProvider;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{Expr, LogicalPlan, ident};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion_permafrost::{
    Error, ExportOptions, Filter, PermafrostTable, Result, UnfreezeOptions, unfreeze, unfreeze_to,
};
use futures::{StreamExt, TryStreamExt};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::engine::Engine;
use crate::options::Options;
use crate::predicate::Predicate;

type Reader = PyArrowType<Box<dyn RecordBatchReader + Send>>;

/// A stream that can be read once.
#[pyclass(frozen, module = "datafusion_permafrost._native")]
pub struct Rows {
    engine: &'static Engine,
    schema: SchemaRef,
    /// Taken while a thread waits for it, so that no lock is held without the GIL.
    stream: Mutex<Option<SendableRecordBatchStream>>,
}

impl Rows {
    fn new(engine: &'static Engine, stream: SendableRecordBatchStream) -> Self {
        Self { engine, schema: stream.schema(), stream: Mutex::new(Some(stream)) }
    }

    fn take(&self) -> PyResult<SendableRecordBatchStream> {
        let stream = self.stream.lock().unwrap_or_else(PoisonError::into_inner).take();
        stream.ok_or_else(|| {
            PyValueError::new_err("these rows have been read, or another thread is reading them")
        })
    }
}

#[pymethods]
impl Rows {
    fn next_batch(&self, py: Python<'_>) -> PyResult<Option<PyArrowType<RecordBatch>>> {
        let mut stream = self.take()?;
        let batch = self.engine.wait(py, async { Ok(stream.try_next().await?) })?;
        *self.stream.lock().unwrap_or_else(PoisonError::into_inner) = Some(stream);
        Ok(batch.map(PyArrowType))
    }

    /// Reads to the end, so that an error has its own class, and returns a reader of what it read.
    fn collect(&self, py: Python<'_>) -> PyResult<Reader> {
        let stream = self.take()?;
        let batches: Vec<RecordBatch> =
            self.engine.wait(py, async { Ok(stream.try_collect().await?) })?;
        Ok(PyArrowType(Box::new(RecordBatchIterator::new(
            batches.into_iter().map(Ok),
            self.schema.clone(),
        ))))
    }

    /// The consumer may read from any thread, and never needs the GIL for it.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The protocol lets a producer keep to its own schema.
        drop(requested_schema);
        let (engine, mut stream) = (self.engine, self.take()?);
        let batches = std::iter::from_fn(move || {
            if !engine.is_of_this_process() {
                return Some(Err(ArrowError::CDataInterface("the process has forked".to_owned())));
            }
            // The interface cannot carry a message that holds a zero byte.
            let as_text = |error| {
                ArrowError::ExternalError(Error::from(error).to_string().replace('\0', " ").into())
            };
            engine.threads.block_on(stream.next()).map(|batch| batch.map_err(as_text))
        });
        let reader = RecordBatchIterator::new(batches, self.schema.clone());
        PyCapsule::new_with_value(
            py,
            FFI_ArrowArrayStream::new(Box::new(reader)),
            c"arrow_array_stream",
        )
    }
}

/// The rows in file order. `rows` is a range without its end.
#[pyfunction]
pub fn read(
    py: Python<'_>,
    path: &str,
    columns: Option<Vec<String>>,
    filters: Vec<Predicate>,
    rows: Option<(u64, u64)>,
    options: &Options,
) -> PyResult<Rows> {
    let (engine, selection) = (Engine::get(py)?, selection(columns, &filters, rows, options)?);
    Ok(Rows::new(engine, engine.wait(py, unfreeze(&engine.session, path, &selection))?))
}

/// Writes what [`read`] gives to the second of `paths`, and returns the number of rows.
#[pyfunction]
pub fn export(
    py: Python<'_>,
    paths: (String, String),
    chosen: Chosen,
    condition: Option<String>,
    target: (Option<String>, Option<String>),
    flags: (bool, bool),
    options: &Options,
) -> PyResult<u64> {
    let (columns, filters, rows) = chosen;
    let (format, table) = target;
    let (overwrite, append) = flags;
    let selection = selection(columns, &filters, rows, options)?;
    let selection =
        condition.into_iter().map(Filter::sql).fold(selection, UnfreezeOptions::with_filter);
    let engine = Engine::get(py)?;
    engine.wait(py, async {
        let job = ExportOptions::new().with_overwrite(overwrite).with_append(append);
        let job = table.into_iter().fold(job, ExportOptions::with_table);
        let job = format
            .as_deref()
            .map(str::parse)
            .transpose()?
            .into_iter()
            .fold(job, ExportOptions::with_format);
        unfreeze_to(&engine.session, &paths.0, &paths.1, &selection, &job).await
    })
}

/// Columns, filters and a range of rows.
type Chosen = (Option<Vec<String>>, Vec<Predicate>, Option<(u64, u64)>);

fn selection(
    columns: Option<Vec<String>>,
    filters: &[Predicate],
    rows: Option<(u64, u64)>,
    options: &Options,
) -> PyResult<UnfreezeOptions> {
    let mut selection = UnfreezeOptions::new().with_read(options.read.clone());
    for filter in filters {
        selection = selection.with_filter(filter.to_filter()?);
    }
    let selection = columns.into_iter().fold(selection, UnfreezeOptions::with_columns);
    Ok(rows.into_iter().fold(selection, |selection, (start, end)| selection.with_rows(start..end)))
}

/// A table whose columns are fixed, and whose files are listed for each scan.
#[pyclass(frozen, module = "datafusion_permafrost._native")]
pub struct Table(pub Arc<PermafrostTable>);

#[pymethods]
impl Table {
    #[new]
    fn new(py: Python<'_>, path: &str, options: &Options) -> PyResult<Self> {
        let engine = Engine::get(py)?;
        Ok(Self(
            engine
                .wait(py, PermafrostTable::open(&engine.session, path, options.read.clone()))?
                .into(),
        ))
    }

    fn schema(&self) -> PyArrowType<Schema> {
        PyArrowType(self.0.schema().as_ref().clone())
    }

    fn scan(
        &self,
        py: Python<'_>,
        columns: Vec<String>,
        predicate: Option<Predicate>,
        limit: Option<usize>,
    ) -> PyResult<Rows> {
        let (engine, filters) = (
            Engine::get(py)?,
            predicate.iter().map(Predicate::to_expression).collect::<PyResult<_>>()?,
        );
        Ok(Rows::new(
            engine,
            engine.wait(py, scan(&engine.in_order, self.0.clone(), columns, filters, limit))?,
        ))
    }
}

/// The first `limit` of the rows that pass `filters`.
pub async fn scan(
    session: &SessionContext,
    table: Arc<PermafrostTable>,
    columns: Vec<String>,
    filters: Vec<Expr>,
    limit: Option<usize>,
) -> Result<SendableRecordBatchStream> {
    let frame = filters.into_iter().try_fold(session.read_table(table)?, DataFrame::filter)?;
    Ok(frame.select(columns.iter().map(ident))?.limit(0, limit)?.execute_stream().await?)
}

/// A planned query, which runs each time that its rows are asked for.
#[pyclass(frozen, module = "datafusion_permafrost._native")]
pub struct Query {
    engine: &'static Engine,
    frame: DataFrame,
    /// The result of a statement that writes, which has run once.
    done: Option<Vec<RecordBatch>>,
}

#[pymethods]
impl Query {
    /// Unlike its stream, the query still knows which archives it reads.
    fn freeze(&self, py: Python<'_>, path: &str, options: &Options) -> PyResult<Option<String>> {
        let work = datafusion_permafrost::freeze(self.frame.clone(), path, &options.write);
        self.done.is_none().then(|| self.engine.report(py, work)).transpose()
    }

    fn rows(&self, py: Python<'_>) -> PyResult<Rows> {
        let stream = match self.done.clone() {
            Some(batches) => {
                let batches = futures::stream::iter(batches).map(Ok);
                Box::pin(RecordBatchStreamAdapter::new(
                    self.frame.schema().inner().clone(),
                    batches,
                ))
            }
            None => {
                self.engine.wait(py, async { Ok(self.frame.clone().execute_stream().await?) })?
            }
        };
        Ok(Rows::new(self.engine, stream))
    }
}

/// Runs the statements of `text` in a new session. The last gives the rows.
#[pyfunction]
pub fn sql(py: Python<'_>, text: &str, key_file: Option<&str>) -> PyResult<Query> {
    let engine = Engine::get(py)?;
    let last = engine.wait(py, async {
        let (session, mut last) = (engine.with_key_file(key_file)?, None);
        for mut statement in datafusion::sql::parser::DFParser::parse_sql(text)? {
            datafusion_permafrost::prepare_statement(&session, &mut statement)?;
            let frame = session
                .execute_logical_plan(session.state().statement_to_plan(statement).await?)
                .await?;
            let writes = matches!(frame.logical_plan(), LogicalPlan::Copy(_) | LogicalPlan::Dml(_));
            let done = if writes { Some(frame.clone().collect().await?) } else { None };
            last = Some(Query { engine, frame, done });
        }
        Ok(last)
    })?;
    last.ok_or_else(|| PyValueError::new_err("query: there is no statement"))
}
