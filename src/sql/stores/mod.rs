//! From locations to stores and tables, through a session's runtime.

#[cfg(feature = "cloud")]
mod address;
mod cache;
#[cfg(feature = "cloud")]
mod classes;
#[cfg(feature = "cloud")]
mod cloud;
mod download;
#[cfg(feature = "cloud")]
mod odd_keys;
mod registry;
#[cfg(feature = "cloud")]
mod s3;
#[cfg(feature = "cloud")]
mod transport;

use std::sync::Arc;

#[cfg(feature = "cli")]
pub(crate) use address::check_is_as_in_environment;
pub(crate) use cache::MetadataCache;
#[cfg(feature = "ballista")]
pub(crate) use cloud::connect;
#[cfg(feature = "cloud")]
pub use cloud::{StoresFromEnvironment, register_store};
use datafusion::execution::runtime_env::RuntimeEnv;
pub(crate) use download::download;
use object_store::ObjectStore;
use permafrost_core::store::{Location, Place};
use permafrost_core::table::Table;
use permafrost_format::Result;
use registry::is_container_of;
pub(crate) use registry::key_of;
use url::Url;

/// The store that the session has for `url`, or else one made from the environment. Afterwards it
/// is registered under [`key_of`] that URL.
pub(crate) fn store_for(runtime: &RuntimeEnv, url: &Url) -> Result<Arc<dyn ObjectStore>> {
    let (registry, key) = (&runtime.object_store_registry, key_of(url));
    if key != *url
        && let Ok(store) = registry.get_store(url)
        && is_container_of(&store, url).unwrap_or_else(|| registry.get_store(&key).is_err())
    {
        registry.register_store(&key, store);
    }
    let registered = registry.get_store(&key);
    #[cfg(feature = "cloud")]
    if registered.is_err()
        && let Some(store) = cloud::connect(url, [])?
    {
        registry.register_store(&key, store.clone());
        return Ok(store);
    }
    Ok(registered?)
}

pub(crate) fn place(runtime: &RuntimeEnv, location: &Location) -> Result<Place> {
    Ok(location.place(store_for(runtime, &location.store_url)?))
}

pub(crate) fn table_at(runtime: &RuntimeEnv, location: &Location) -> Result<Table> {
    let table = Table::new(location.clone(), store_for(runtime, &location.store_url)?);
    Ok(table.with_cache(Arc::new(MetadataCache::of(runtime))))
}
