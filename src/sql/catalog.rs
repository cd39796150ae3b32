//! `FROM 'x.permafrost'`: catalogs that answer for paths as well as for their own tables.
//!
//! DataFusion's `DynamicFileCatalog` asks its factory last, and a URL table beneath it would
//! claim a folder by its first file alone. These wrappers ask first.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, CatalogProviderList, SchemaProvider, TableProvider};
use datafusion::error::Result;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::TableType;
use permafrost_core::ReadOptions;
use permafrost_core::internal::Location;

use super::PermafrostTable;

const OTHER_FORMATS: [&str; 12] =
    ["parquet", "csv", "tsv", "json", "jsonl", "ndjson", "arrow", "avro", "gz", "bz2", "xz", "zst"];

#[derive(Debug)]
pub(super) struct WithArchives<T: ?Sized> {
    inner: Arc<T>,
    runtime: Arc<RuntimeEnv>,
}

impl<T: ?Sized> WithArchives<T> {
    pub(super) fn new(inner: Arc<T>, runtime: Arc<RuntimeEnv>) -> Self {
        Self { inner, runtime }
    }
}

impl CatalogProviderList for WithArchives<dyn CatalogProviderList> {
    fn register_catalog(
        &self,
        name: String,
        catalog: Arc<dyn CatalogProvider>,
    ) -> Option<Arc<dyn CatalogProvider>> {
        self.inner.register_catalog(name, catalog)
    }

    fn catalog_names(&self) -> Vec<String> {
        self.inner.catalog_names()
    }

    fn catalog(&self, name: &str) -> Option<Arc<dyn CatalogProvider>> {
        Some(Arc::new(WithArchives::new(self.inner.catalog(name)?, self.runtime.clone())))
    }
}

impl CatalogProvider for WithArchives<dyn CatalogProvider> {
    fn schema_names(&self) -> Vec<String> {
        self.inner.schema_names()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        Some(Arc::new(WithArchives::new(self.inner.schema(name)?, self.runtime.clone())))
    }

    fn register_schema(
        &self,
        name: &str,
        schema: Arc<dyn SchemaProvider>,
    ) -> Result<Option<Arc<dyn SchemaProvider>>> {
        self.inner.register_schema(name, schema)
    }

    fn deregister_schema(
        &self,
        name: &str,
        cascade: bool,
    ) -> Result<Option<Arc<dyn SchemaProvider>>> {
        self.inner.deregister_schema(name, cascade)
    }
}

impl WithArchives<dyn SchemaProvider> {
    /// The table at `name`, if that is an archive or a folder or glob that holds some.
    async fn archives(&self, name: &str) -> permafrost_core::Result<Option<PermafrostTable>> {
        let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
        if self.inner.table_exist(name)
            || extension.is_some_and(|extension| OTHER_FORMATS.contains(&extension.as_str()))
        {
            return Ok(None);
        }
        let is_certain = Location::has_archive_extension(name);
        let location = match Location::parse(name) {
            Err(_) if !is_certain => return Ok(None),
            location => location?,
        };
        let listed = match is_certain {
            true => super::list_some(&self.runtime, &location).await?,
            false
                if location.has_globs()
                    || location.names_a_folder() && name.contains('/')
                    || location.is_folder() =>
            {
                match super::list(&self.runtime, &location).await {
                    Err(error)
                        if error.kind() == crate::ErrorKind::NotFound || location.is_http() =>
                    {
                        return Ok(None);
                    }
                    listed => listed?,
                }
            }
            false => return Ok(None),
        };
        if !is_certain
            && !listed.iter().any(|file| Location::has_archive_extension(&file.object.name))
        {
            return Ok(None);
        }
        PermafrostTable::infer(&self.runtime, vec![location], &listed, ReadOptions::new())
            .await
            .map(Some)
    }
}

#[async_trait]
impl SchemaProvider for WithArchives<dyn SchemaProvider> {
    fn owner_name(&self) -> Option<&str> {
        self.inner.owner_name()
    }

    fn table_names(&self) -> Vec<String> {
        self.inner.table_names()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        match self.archives(name).await? {
            Some(table) => Ok(Some(Arc::new(table))),
            None => self.inner.table(name).await,
        }
    }

    async fn table_type(&self, name: &str) -> Result<Option<TableType>> {
        self.inner.table_type(name).await
    }

    fn register_table(
        &self,
        name: String,
        table: Arc<dyn TableProvider>,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        self.inner.register_table(name, table)
    }

    fn deregister_table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        self.inner.deregister_table(name)
    }

    fn table_exist(&self, name: &str) -> bool {
        self.inner.table_exist(name)
    }
}
