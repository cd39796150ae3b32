//! The runtime and the session of this process, and waiting for them without the GIL.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use datafusion::execution::object_store::DefaultObjectStoreRegistry;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_permafrost::{Error, Result, StoresFromEnvironment, register_permafrost};
use pyo3::prelude::*;
use serde::Serialize;

use crate::errors;
use crate::threads::Threads;

/// How soon Ctrl-C is noticed.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

static ENGINE: Mutex<Option<&'static Engine>> = Mutex::new(None);

#[pyfunction]
pub fn before_fork() {
    Engine::running().iter().for_each(|engine| engine.threads.stop());
}

#[pyfunction]
pub fn after_fork_in_parent() {
    Engine::running().iter().for_each(|engine| engine.threads.resume());
}

/// Work that was interrupted cleans up in tasks of its own, which an exit would cut short.
#[pyfunction]
pub fn finish_cleanup() {
    Engine::running().iter().for_each(|engine| engine.threads.finish());
}

pub struct Engine {
    process: u32,
    pub threads: Threads,
    /// Its settings never change.
    pub session: SessionContext,
    /// Has one partition, which keeps rows in order. Chunks are still decoded on all cores.
    pub in_order: SessionContext,
}

impl Engine {
    /// A forked child has none of its parent's threads, so it starts an engine of its own. The GIL
    /// keeps a fork from happening while the lock is held.
    pub fn get(py: Python<'_>) -> PyResult<&'static Self> {
        let mut known = ENGINE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(engine) = known.filter(|engine| engine.is_of_this_process()) {
            return Ok(engine);
        }
        let started = Self::start().map(|engine| *known.insert(Box::leak(Box::new(engine))));
        drop(known);
        started.map_err(|error| errors::to_python(py, &error))
    }

    fn running() -> Option<&'static Self> {
        ENGINE
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .filter(|engine| engine.is_of_this_process())
    }

    fn start() -> Result<Self> {
        errors::collect_warnings();
        let stores = StoresFromEnvironment::new(Arc::new(DefaultObjectStoreRegistry::new()));
        // DataFusion would remember a listing for ever, and miss the files that are added.
        let environment = RuntimeEnvBuilder::new().with_object_list_cache_limit(0);
        let environment = environment.with_object_store_registry(Arc::new(stores)).build_arc()?;
        let (session, in_order) = (new_session(environment.clone())?, new_session(environment)?);
        in_order.state_ref().write().config_mut().options_mut().execution.target_partitions = 1;
        Ok(Self { process: std::process::id(), threads: Threads::start()?, session, in_order })
    }

    /// A session whose settings are its own.
    pub fn with_key_file(&self, key_file: Option<&str>) -> Result<SessionContext> {
        let session = new_session(self.session.runtime_env())?;
        if let Some(path) = key_file {
            session
                .state_ref()
                .write()
                .config_mut()
                .options_mut()
                .set("permafrost.key_file", path)?;
        }
        Ok(session)
    }

    pub fn is_of_this_process(&self) -> bool {
        self.process == std::process::id()
    }

    /// Runs `work` to its end, or drops it on Ctrl-C.
    pub fn wait<T: Send>(
        &self,
        py: Python<'_>,
        work: impl Future<Output = Result<T>> + Send,
    ) -> PyResult<T> {
        if !self.is_of_this_process() {
            return Err(errors::from_before_a_fork());
        }
        let interrupted = async {
            loop {
                tokio::time::sleep(SIGNAL_INTERVAL).await;
                if let Some(Err(signal)) = Python::try_attach(|py| py.check_signals()) {
                    return signal;
                }
            }
        };
        let outcome = py.detach(|| {
            self.threads.block_on(async {
                tokio::select! {
                    outcome = work => Ok(outcome),
                    signal = interrupted => Err(signal),
                }
            })
        })?;
        errors::issue_warnings(py)?;
        outcome.map_err(|error: Error| errors::to_python(py, &error))
    }

    /// Like [`Self::wait`], for work that ends in a report.
    pub fn report<T: Send + Serialize>(
        &self,
        py: Python<'_>,
        work: impl Future<Output = Result<T>> + Send,
    ) -> PyResult<String> {
        let json = serde_json::to_string(&self.wait(py, work)?);
        json.map_err(|error| pyo3::exceptions::PyRuntimeError::new_err(error.to_string()))
    }
}

fn new_session(environment: Arc<RuntimeEnv>) -> Result<SessionContext> {
    // Each batch costs a call on its way to Python, so a chunk is not cut into several.
    let config = SessionConfig::new().with_batch_size(1 << 16).with_information_schema(true);
    let session = SessionContext::new_with_config_rt(config, environment).enable_url_table();
    register_permafrost(&session).map(|()| session)
}
