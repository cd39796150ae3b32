//! A table for the Python package `datafusion`, which is another copy of DataFusion.
//!
//! Its interface carries logical filters, but neither physical ones nor the caller's runtime. So
//! each scan is planned and run in a session of this copy.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::prelude::SessionContext;
use datafusion_ffi::proto::logical_extension_codec::FFI_LogicalExtensionCodec;
use datafusion_ffi::table_provider::FFI_TableProvider;
use datafusion_permafrost::PermafrostTable;
use futures::TryStreamExt;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::engine::Engine;
use crate::reading::{Table, scan};

/// The caller has checked that `codec` is from the same major version of DataFusion.
#[pyfunction]
pub fn table_provider<'py>(
    py: Python<'py>,
    table: &Table,
    codec: &Bound<'py, PyCapsule>,
) -> PyResult<Bound<'py, PyCapsule>> {
    let (engine, codec) =
        (Engine::get(py)?, codec.pointer_checked(Some(c"datafusion_logical_extension_codec"))?);
    // SAFETY: a capsule of this name holds this type, whose layout is fixed within a major version,
    // and it lives as long as the borrow. The protocol offers no other way in.
    #[expect(unsafe_code)]
    let codec = unsafe { codec.cast::<FFI_LogicalExtensionCodec>().as_ref() }.clone();
    let provider = Arc::new(Provider { table: table.0.clone(), session: engine.in_order.clone() });
    let provider = FFI_TableProvider::new_with_ffi_codec(
        provider,
        true,
        Some(engine.threads.handle().clone()),
        codec,
    );
    PyCapsule::new_with_value(py, provider, c"datafusion_table_provider")
}

#[derive(Clone)]
struct Provider {
    table: Arc<PermafrostTable>,
    session: SessionContext,
}

impl std::fmt::Debug for Provider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.table.fmt(f)
    }
}

#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// The caller applies every filter again. Its functions are left to it, since they may be Python's.
    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let answer = |filter: &&Expr| {
            Ok(match filter.exists(|part| Ok(matches!(part, Expr::ScalarFunction(_))))? {
                true => TableProviderFilterPushDown::Unsupported,
                false => TableProviderFilterPushDown::Inexact,
            })
        };
        filters.iter().map(answer).collect()
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = projection
            .map_or(Ok(self.schema()), |columns| self.schema().project(columns).map(Arc::new))?;
        let filters = unnormalize_cols(filters.iter().cloned());
        let rows =
            Arc::new(Scan { provider: self.clone(), schema: schema.clone(), filters, limit });
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![rows], None, [], false, None)?))
    }
}

#[derive(Debug)]
struct Scan {
    provider: Provider,
    schema: SchemaRef,
    filters: Vec<Expr>,
    limit: Option<usize>,
}

impl PartitionStream for Scan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (Provider { table, session }, filters, limit) =
            (self.provider.clone(), self.filters.clone(), self.limit);
        let columns = self.schema.fields().iter().map(|field| field.name().clone()).collect();
        let rows =
            async move { Ok(scan(&session, table, columns, filters, limit).await?) as Result<_> };
        Box::pin(RecordBatchStreamAdapter::new(
            self.schema.clone(),
            futures::stream::once(rows).try_flatten(),
        ))
    }
}
