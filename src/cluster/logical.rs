//! Tables and `COPY` targets on their way from a client to the scheduler.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use ballista_core::serde::BallistaLogicalExtensionCodec;
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::datasource::file_format::FileFormatFactory;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{Extension, LogicalPlan};
use datafusion_proto::logical_plan::LogicalExtensionCodec;
use permafrost_core::store::Location;
use serde::{Deserialize, Serialize};

use super::formats::BuiltInFormat;
use super::wire;
use crate::ReadOptions;
use crate::sql::PermafrostTable;
use crate::sql::copy::FormatFactory;
use crate::sql::functions::ReportTable;
use crate::sql::table::TableSettings;

/// Serialises Permafrost's tables and file format, and leaves the rest to another codec.
#[derive(Debug)]
pub struct PermafrostLogicalCodec {
    inner: Arc<dyn LogicalExtensionCodec>,
    key_file: Option<PathBuf>,
}

impl PermafrostLogicalCodec {
    /// Hands what is not Permafrost's to `inner`. The default is Ballista's own codec.
    pub fn new(inner: Arc<dyn LogicalExtensionCodec>) -> Self {
        Self { inner, key_file: None }
    }

    /// The key file of this process, which the plans that it decodes use in place of their own.
    pub fn with_key_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.key_file = Some(path.into());
        self
    }
}

impl Default for PermafrostLogicalCodec {
    fn default() -> Self {
        Self::new(Arc::new(BallistaLogicalExtensionCodec::default()))
    }
}

#[derive(Serialize, Deserialize)]
enum Table {
    Archives(Vec<Location>, Box<TableSettings>),
    Report(ReportTable),
}

#[derive(Serialize, Deserialize)]
enum Format {
    Archive(Box<FormatFactory>),
    BuiltIn(BuiltInFormat),
}

impl LogicalExtensionCodec for PermafrostLogicalCodec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[LogicalPlan],
        context: &TaskContext,
    ) -> Result<Extension> {
        self.inner.try_decode(bytes, inputs, context)
    }

    fn try_encode(&self, node: &Extension, out: &mut Vec<u8>) -> Result<()> {
        self.inner.try_encode(node, out)
    }

    fn try_decode_table_provider(
        &self,
        bytes: &[u8],
        name: &TableReference,
        schema: SchemaRef,
        context: &TaskContext,
    ) -> Result<Arc<dyn TableProvider>> {
        match wire::decode(bytes)? {
            Some(Table::Archives(locations, settings)) => Ok(Arc::new(PermafrostTable {
                schema,
                locations,
                settings: TableSettings {
                    is_distributed: true,
                    read: self
                        .key_file
                        .iter()
                        .fold(settings.read.clone(), ReadOptions::with_key_file),
                    ..*settings
                },
            })),
            Some(Table::Report(report)) => Ok(Arc::new(report)),
            None => self.inner.try_decode_table_provider(bytes, name, schema, context),
        }
    }

    fn try_encode_table_provider(
        &self,
        name: &TableReference,
        table: Arc<dyn TableProvider>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if let Some(table) = table.downcast_ref::<PermafrostTable>() {
            wire::encode(
                &Table::Archives(table.locations.clone(), Box::new(table.settings.clone())),
                out,
            )
        } else if let Some(report) = table.downcast_ref::<ReportTable>() {
            wire::encode(&Table::Report(report.clone()), out)
        } else {
            self.inner.try_encode_table_provider(name, table, out)
        }
    }

    fn try_decode_file_format(
        &self,
        bytes: &[u8],
        context: &TaskContext,
    ) -> Result<Arc<dyn FileFormatFactory>> {
        match wire::decode(bytes)? {
            Some(Format::Archive(mut factory)) => {
                factory.is_distributed = true;
                Ok(Arc::new(*factory))
            }
            Some(Format::BuiltIn(format)) => Ok(Arc::new(format)),
            None => self.inner.try_decode_file_format(bytes, context),
        }
    }

    fn try_encode_file_format(
        &self,
        out: &mut Vec<u8>,
        factory: Arc<dyn FileFormatFactory>,
    ) -> Result<()> {
        if let Some(own) = factory.downcast_ref::<FormatFactory>() {
            wire::encode(&Format::Archive(Box::new(own.clone())), out)
        } else if let Some(format) = factory.downcast_ref::<BuiltInFormat>() {
            wire::encode(&Format::BuiltIn(format.clone()), out)
        } else {
            self.inner.try_encode_file_format(out, factory)
        }
    }
}
