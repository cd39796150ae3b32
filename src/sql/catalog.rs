//! `FROM 'x.permafrost'`: catalogs that answer for paths as well as for their own tables.
//!
//! DataFusion's `DynamicFileCatalog` asks its factory last, and a URL table beneath it would
//! claim a folder by its first file alone. These wrappers ask first.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, CatalogProviderList, SchemaProvider, TableProvider};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::TableType;
use datafusion::prelude::SessionContext;
use permafrost_core::store::Location;
use permafrost_format::options::ReadOptions;

use super::{PermafrostTable, read_options, table_at};

const OTHER_FORMATS: [&str; 12] =
    ["parquet", "csv", "tsv", "json", "jsonl", "ndjson", "arrow", "avro", "gz", "bz2", "xz", "zst"];

#[derive(Debug)]
struct WithArchives<T: ?Sized> {
    inner: Arc<T>,
    session: Arc<Session>,
}

/// DataFusion tells a catalog nothing of the session that asks.
struct Session {
    runtime: Arc<RuntimeEnv>,
    read_options: Box<dyn Fn() -> ReadOptions + Send + Sync>,
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}

/// Has the catalogs of `state`, which is that of `ctx`, answer for paths with its keys.
pub(super) fn follow(ctx: &SessionContext, state: &mut SessionState) {
    let options_of =
        |state: &SessionState| read_options(state.config_options(), &ReadOptions::new());
    // A context that is made from this one may outlive it.
    let (live, first) = (ctx.state_weak_ref(), options_of(state));
    let now =
        move || live.upgrade().map_or_else(|| first.clone(), |state| options_of(&state.read()));
    let session = Session { runtime: state.runtime_env().clone(), read_options: Box::new(now) };
    let catalogs = state.catalog_list().clone();
    let wrapper = catalogs.downcast_ref::<WithArchives<dyn CatalogProviderList>>();
    let inner = wrapper.map_or(&catalogs, |wrapper| &wrapper.inner).clone();
    state.register_catalog_list(Arc::new(WithArchives::new(inner, &Arc::new(session))));
}

impl<T: ?Sized> WithArchives<T> {
    fn new(inner: Arc<T>, session: &Arc<Session>) -> Self {
        Self { inner, session: session.clone() }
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
        Some(Arc::new(WithArchives::new(self.inner.catalog(name)?, &self.session)))
    }
}

impl CatalogProvider for WithArchives<dyn CatalogProvider> {
    fn schema_names(&self) -> Vec<String> {
        self.inner.schema_names()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        Some(Arc::new(WithArchives::new(self.inner.schema(name)?, &self.session)))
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
    async fn archives(&self, name: &str) -> permafrost_format::Result<Option<PermafrostTable>> {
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
        let may_be_folder = location.has_globs()
            || location.is_folder()
            || location.names_a_folder() && name.contains('/');
        if !is_certain && (!may_be_folder || location.is_http()) {
            return Ok(None);
        }

        let listed = async {
            let table = table_at(&self.session.runtime, &location)?;
            let survey = table.survey().await?.found()?;
            Ok::<_, crate::Error>((survey.version(&table), survey.into_members()?))
        };
        let (version, members) = match listed.await {
            Err(error) if error.kind() == crate::ErrorKind::NotFound && !is_certain => {
                return Ok(None);
            }
            listed => listed?,
        };
        if !is_certain && !members.iter().any(|it| Location::has_archive_extension(&it.object.name))
        {
            return Ok(None);
        }
        let session = (self.session.read_options)();
        let table =
            PermafrostTable::infer(vec![location], members.clone(), ReadOptions::new(), &session);
        Ok(Some(table.await?.just_listed(members, version)))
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
