//! The file format that `COPY` finds by extension or by `STORED AS`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::{GetExt, Statistics};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::file_format::{FileFormat, FileFormatFactory};
use datafusion::datasource::physical_plan::{
    FileOutputMode, FileScanConfig, FileSinkConfig, FileSource,
};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_expr::LexRequirement;
use datafusion::physical_plan::ExecutionPlan;
use object_store::{ObjectMeta, ObjectStore};
use permafrost_core::store::Location;
use permafrost_core::table::joining_folder_of;
use permafrost_format::options::{ReadOptions, WriteOptions, WriteOptionsExt, parse_bool};
use permafrost_format::{Error, ErrorExt, ErrorKind};
use serde::{Deserialize, Serialize};

use super::{Destination, Write};
use crate::sql::config::own_options;
use crate::sql::scan::{ArchiveSource, ScanSettings};
use crate::sql::table_at;
use crate::sql::writing::{Inheritance, Lineage};

/// Both the factory and, with a statement's options applied, the format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FormatFactory {
    extension: String,
    options: WriteOptions,
    /// Whether the target is one file, whatever its name looks like.
    is_one_file: Option<bool>,
    #[serde(skip)]
    pub is_distributed: bool,
    #[serde(skip)]
    pub lineage: Lineage,
}

impl FormatFactory {
    pub(crate) fn new(extension: &str) -> Self {
        Self {
            extension: extension.to_owned(),
            options: WriteOptions::new().with_overwrite(true),
            is_one_file: None,
            is_distributed: false,
            lineage: Lineage::default(),
        }
    }

    pub(crate) fn with_options(
        &self,
        options: &HashMap<String, String>,
    ) -> permafrost_format::Result<Self> {
        let mut options: BTreeMap<&str, &str> = own_options(options).into_iter().collect();
        let is_one_file = options
            .remove_entry("single_file_output")
            .map(|(name, value)| parse_bool(name, value))
            .transpose()?
            .or(self.is_one_file);
        if options.contains_key("key_file") && !options.contains_key("encrypt") {
            let message = "key_file encrypts nothing by itself; add encrypt true";
            return Err(Error::option(message));
        }
        let options = options
            .into_iter()
            .try_fold(self.options.clone(), |options, (name, value)| options.set(name, value))?;
        options.validate()?;
        Ok(Self { options, is_one_file, ..self.clone() })
    }
}

impl GetExt for FormatFactory {
    fn get_ext(&self) -> String {
        self.extension.clone()
    }
}

impl FileFormatFactory for FormatFactory {
    fn create(
        &self,
        _: &dyn Session,
        options: &HashMap<String, String>,
    ) -> Result<Arc<dyn FileFormat>> {
        Ok(Arc::new(self.with_options(options)?))
    }

    fn default(&self) -> Arc<dyn FileFormat> {
        Arc::new(self.clone())
    }
}

/// A `ListingTable` would pass over empty and differently named archives in silence.
fn not_for_listing_tables() -> DataFusionError {
    Error::new(
        ErrorKind::Unsupported,
        "no finished .permafrost or .pf file was found here; in a program, read archives through \
         PermafrostTable, not through a ListingTable",
    )
    .into()
}

#[async_trait]
impl FileFormat for FormatFactory {
    fn get_ext(&self) -> String {
        self.extension.clone()
    }

    fn get_ext_with_compression(&self, _: &FileCompressionType) -> Result<String> {
        Ok(self.extension.clone())
    }

    fn compression_type(&self) -> Option<FileCompressionType> {
        None
    }

    async fn infer_schema(
        &self,
        _: &dyn Session,
        _: &Arc<dyn ObjectStore>,
        _: &[ObjectMeta],
    ) -> Result<SchemaRef> {
        Err(not_for_listing_tables())
    }

    async fn infer_stats(
        &self,
        _: &dyn Session,
        _: &Arc<dyn ObjectStore>,
        _: SchemaRef,
        _: &ObjectMeta,
    ) -> Result<Statistics> {
        Err(not_for_listing_tables())
    }

    async fn create_physical_plan(
        &self,
        _: &dyn Session,
        _: FileScanConfig,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Err(not_for_listing_tables())
    }

    fn file_source(&self, schema: TableSchema) -> Arc<dyn FileSource> {
        let settings = ScanSettings { read: ReadOptions::new(), rows: None };
        Arc::new(ArchiveSource::new(
            schema.table_schema().clone(),
            settings,
            Arc::new(RuntimeEnv::default()),
        ))
    }

    async fn create_writer_physical_plan(
        &self,
        input: Arc<dyn ExecutionPlan>,
        state: &dyn Session,
        config: FileSinkConfig,
        _: Option<LexRequirement>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let location = Location::parse_literal(&config.original_url)?;
        let key_columns: Vec<String> =
            config.table_partition_cols.into_iter().map(|(name, _)| name).collect();
        let is_one_file = match config.file_output_mode {
            FileOutputMode::Automatic => self.is_one_file.unwrap_or(!location.names_a_folder()),
            mode => mode == FileOutputMode::SingleFile,
        };
        let mut destination = match is_one_file && key_columns.is_empty() {
            true => Destination::file(location),
            false => Destination::folder(location, key_columns, &self.extension),
        };
        if input.schema().fields().is_empty() {
            // DataFusion takes `FROM t` with no `SELECT` to ask for no columns.
            log::warn!(
                "{}: the query has no columns, so only the number of rows is stored; start it with SELECT *",
                config.original_url
            );
        }
        let session = crate::sql::read_options(state.config_options(), &Default::default());
        let given = self.options.clone().or_keys_of(&session);
        let target = table_at(state.runtime_env(), &destination.location)?;
        let joined = match &mut destination.append {
            Some(append) => {
                append.join(&target.as_folder(), &given, &input.schema(), &session).await?
            }
            None => joining_folder_of(target.place(), &given).await?,
        };
        let Inheritance { options, history, access } =
            self.lineage.bequeath(state.runtime_env(), &joined, &input.schema(), &session).await?;
        (destination.history, destination.access) = (Some(history), access);
        let write = Write::new(input.schema(), destination, options)?;
        super::plan(state, input, write, self.is_distributed)
    }
}
