//! A server's runtimes: stores where the client says that they are, with the server's credentials.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::error::Result;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::SessionConfig;
use permafrost_core::store::Location;

use crate::sql::{PermafrostConfig, StoresFromEnvironment, connect_store};

const MOST_KEPT: usize = 16;

type Stores = Vec<(String, Vec<(String, String)>)>;

fn stores_of(config: &SessionConfig) -> Stores {
    let own = config.options().extensions.get::<PermafrostConfig>();
    own.into_iter().flat_map(|own| own.stores.clone()).collect()
}

pub(super) fn new(config: &SessionConfig) -> Result<Arc<RuntimeEnv>> {
    let builder = RuntimeEnvBuilder::new().with_object_list_cache_limit(0);
    let runtime = builder
        .with_object_store_registry(Arc::new(StoresFromEnvironment::default()))
        .build_arc()?;
    for (url, options) in stores_of(config) {
        let url = Location::parse(&url)?.store_url;
        let options = options.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        if let Some(store) = connect_store(&url, options)? {
            runtime.register_object_store(&url, store);
        }
    }
    Ok(runtime)
}

/// Tasks with the same stores share connections and cached indexes.
#[derive(Default)]
pub(super) struct Runtimes(Mutex<HashMap<Stores, Arc<RuntimeEnv>>>);

impl Runtimes {
    pub(super) fn get(&self, config: &SessionConfig) -> Result<Arc<RuntimeEnv>> {
        let (stores, mut kept) =
            (stores_of(config), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(runtime) = kept.get(&stores) {
            return Ok(runtime.clone());
        }
        if kept.len() == MOST_KEPT {
            kept.clear();
        }
        Ok(kept.entry(stores).or_insert(new(config)?).clone())
    }
}
