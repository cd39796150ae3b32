//! Freezing Arrow streams and files.

use arrow::array::RecordBatchReader;
use arrow::ffi_stream::ArrowArrayStreamReader;
use arrow_pyarrow::PyArrowType;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion_permafrost as permafrost;
use pyo3::prelude::*;

use crate::engine::Engine;
use crate::options::Options;

#[pyfunction]
pub fn freeze_stream(
    py: Python<'_>,
    rows: PyArrowType<ArrowArrayStreamReader>,
    path: &str,
    options: &Options,
) -> PyResult<String> {
    let (engine, reader) = (Engine::get(py)?, rows.0);
    engine.report(py, async {
        // The producer may block, or take the GIL.
        let mut builder = RecordBatchReceiverStreamBuilder::new(reader.schema(), 2);
        let sender = builder.tx();
        builder.spawn_blocking(move || {
            for batch in reader {
                if futures::executor::block_on(sender.send(Ok(batch?))).is_err() {
                    break;
                }
            }
            Ok(())
        });
        permafrost::freeze_stream(&engine.session, builder.build(), path, &options.write).await
    })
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
