//! Freezing Arrow streams and files.

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::ffi_stream::ArrowArrayStreamReader;
use arrow_pyarrow::PyArrowType;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion_permafrost as permafrost;
use permafrost_core::store::Scratch;
use permafrost_core::table::Spool;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::engine::Engine;
use crate::errors::to_python;
use crate::options::Options;

#[pyfunction]
pub fn freeze_stream(
    py: Python<'_>,
    rows: PyArrowType<ArrowArrayStreamReader>,
    path: &str,
    options: &Options,
) -> PyResult<String> {
    let schema = rows.0.schema();
    freeze(py, schema, rows.0.map(|batch| Ok(batch?)), path, options)
}

fn freeze(
    py: Python<'_>,
    schema: SchemaRef,
    batches: impl Iterator<Item = permafrost::Result<RecordBatch>> + Send + 'static,
    path: &str,
    options: &Options,
) -> PyResult<String> {
    let engine = Engine::get(py)?;
    engine.report(py, async {
        // The producer may block, or take the GIL.
        let mut builder = RecordBatchReceiverStreamBuilder::new(schema, 2);
        let sender = builder.tx();
        builder.spawn_blocking(move || {
            for batch in batches {
                if futures::executor::block_on(sender.send(Ok(batch?))).is_err() {
                    break;
                }
            }
            Ok(())
        });
        permafrost::freeze_stream(&engine.session, builder.build(), path, &options.write).await
    })
}

/// Frames that the caller pushes in turn, on its own thread, and that become one table.
#[pyclass(module = "datafusion_permafrost._native")]
pub struct Frames(Option<Spool>);

#[pymethods]
impl Frames {
    #[new]
    fn new(py: Python<'_>) -> PyResult<Self> {
        Spool::new(&Scratch::default()).map(Some).map(Self).map_err(|error| to_python(py, &error))
    }

    fn push(&mut self, py: Python<'_>, batch: PyArrowType<RecordBatch>) -> PyResult<()> {
        let spool = self.0.as_mut().ok_or_else(frozen)?;
        py.detach(|| spool.push(&batch.0)).map_err(|error| to_python(py, &error))
    }

    fn freeze(
        &mut self,
        py: Python<'_>,
        left_out: Option<&str>,
        path: &str,
        options: &Options,
    ) -> PyResult<String> {
        let spool = self.0.take().ok_or_else(frozen)?;
        let (schema, batches) =
            py.detach(|| spool.finish(left_out)).map_err(|error| to_python(py, &error))?;
        freeze(py, schema, batches, path, options)
    }
}

fn frozen() -> PyErr {
    PyValueError::new_err("these frames have been frozen")
}

#[pyfunction]
pub fn freeze_files(
    py: Python<'_>,
    inputs: Vec<String>,
    path: &str,
    options: &Options,
) -> PyResult<String> {
    let (engine, inputs) = (Engine::get(py)?, Vec::from_iter(inputs.iter().map(String::as_str)));
    engine
        .report(py, permafrost::freeze_files(&engine.session, &inputs, path, &options.for_files()))
}
