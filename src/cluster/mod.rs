//! Running queries and `COPY` on a [Ballista](https://datafusion.apache.org/ballista/) cluster.
//!
//! [`run_scheduler`], [`run_executor`] and [`connect`] are a whole cluster. For your own Ballista
//! binaries, use [`scheduler_config`] and [`executor_config`], or the codecs directly.
//!
//! Ballista has no authentication: whoever reaches a port can read and write as the process can.
//! Plans carry no keys or credentials, so each process takes them from its own environment.

mod formats;
mod logical;
mod physical;
mod planner;
mod runtimes;
mod wire;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use ballista::prelude::{SessionConfigExt, SessionContextExt};
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::start_server;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};
use runtimes::Runtimes;

use crate::sql::scan::ScanAggregateRule;
use crate::sql::{PermafrostConfig, register_permafrost};

pub use logical::PermafrostLogicalCodec;
pub use physical::PermafrostPhysicalCodec;

/// A dead executor's tasks go to others after this many seconds of silence.
const EXECUTOR_TIMEOUT_SECONDS: u64 = 20;
const HEARTBEAT_SECONDS: u64 = 3;

fn with_codecs(config: SessionConfig) -> SessionConfig {
    config
        .with_ballista_logical_extension_codec(Arc::new(PermafrostLogicalCodec::default()))
        .with_ballista_physical_extension_codec(Arc::new(PermafrostPhysicalCodec::default()))
        // That planner sends sorted rows over Arrow Flight, which makes plain text of a dictionary.
        .with_ballista_adaptive_query_planner(false)
}

fn server_session_config() -> SessionConfig {
    with_codecs(SessionConfig::new_with_ballista())
        .with_option_extension(PermafrostConfig::default())
}

fn failed(error: impl std::error::Error) -> Error {
    Error::new(ErrorKind::Io, error.to_string())
}

/// Returns a context like `ctx` whose queries run on the scheduler at `HOST:PORT`.
pub async fn connect(ctx: &SessionContext, scheduler: &str) -> Result<SessionContext> {
    let address = scheduler.trim_start_matches("df://");
    if let Err(error) = tokio::net::TcpStream::connect(address).await {
        return Err(Error::new(
            ErrorKind::Io,
            format!(
                "no scheduler answers at {address} ({error}); start one with `permafrost scheduler`"
            ),
        ));
    }
    register_permafrost(ctx)?;
    let config = with_codecs(ctx.copied_config().with_create_default_catalog_and_schema(false));
    let state = SessionStateBuilder::new_from_existing(ctx.state()).with_config(config).build();
    let remote =
        SessionContext::remote_with_state(&format!("df://{address}"), state).await?.state();
    let planner = Arc::new(planner::PortablePlanner(remote.query_planner().clone()));
    let remote =
        SessionStateBuilder::new_from_existing(remote).with_query_planner(planner).build().into();
    register_permafrost(&remote).map(|()| remote)
}

/// A scheduler's configuration with Permafrost's codecs, settings and stores.
pub fn scheduler_config(bind: SocketAddr) -> SchedulerConfig {
    let session = |config: SessionConfig| {
        let runtime = runtimes::new(&config)?;
        let state = ballista_core::utils::default_session_builder(config)?;
        let builder = SessionStateBuilder::new_from_existing(state).with_runtime_env(runtime);
        Ok(builder.with_physical_optimizer_rule(Arc::new(ScanAggregateRule)).build())
    };
    SchedulerConfig {
        bind_host: bind.ip().to_string(),
        bind_port: bind.port(),
        external_host: bind.ip().to_string(),
        executor_timeout_seconds: EXECUTOR_TIMEOUT_SECONDS,
        expire_dead_executor_interval_seconds: HEARTBEAT_SECONDS,
        no_executors_grace_period_seconds: EXECUTOR_TIMEOUT_SECONDS,
        override_logical_codec: Some(Arc::new(PermafrostLogicalCodec::default())),
        override_physical_codec: Some(Arc::new(PermafrostPhysicalCodec::default())),
        override_config_producer: Some(Arc::new(server_session_config)),
        override_session_builder: Some(Arc::new(session)),
        ..SchedulerConfig::default()
    }
}

/// An executor's configuration with Permafrost's codecs, settings and stores.
///
/// An executor has a second port, for its tasks. This picks a free one on the same address.
pub fn executor_config(scheduler: &str, bind: SocketAddr) -> Result<ExecutorProcessConfig> {
    let endpoint = scheduler
        .rsplit_once(':')
        .and_then(|(host, port)| Some((host.to_owned(), port.parse().ok()?)));
    let (scheduler_host, scheduler_port) =
        endpoint.ok_or_else(|| Error::option("the scheduler's address must be HOST:PORT"))?;
    let listen = |port: u16| {
        TcpListener::bind((bind.ip(), port)).map_err(|error| failed(error).in_file(bind))
    };
    let (data, tasks) = (listen(bind.port())?, listen(0)?);
    let host = if bind.is_ipv6() { format!("[{}]", bind.ip()) } else { bind.ip().to_string() };
    let runtimes = Runtimes::default();
    Ok(ExecutorProcessConfig {
        external_host: (!bind.ip().is_unspecified()).then(|| host.clone()),
        bind_host: host,
        port: data.local_addr()?.port(),
        grpc_port: tasks.local_addr()?.port(),
        scheduler_host,
        scheduler_port,
        scheduler_connect_timeout_seconds: 30,
        executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
        override_logical_codec: Some(Arc::new(PermafrostLogicalCodec::default())),
        override_physical_codec: Some(Arc::new(PermafrostPhysicalCodec::default())),
        override_config_producer: Some(Arc::new(server_session_config)),
        override_runtime_producer: Some(Arc::new(move |config: &SessionConfig| {
            runtimes.get(config)
        })),
        // Ballista would keep a session's first runtime, also after the session has moved a store.
        session_runtime_cache_capacity: 0,
        ..ExecutorProcessConfig::default()
    })
}

/// Runs a scheduler until the process ends.
pub async fn run_scheduler(bind: SocketAddr, config: SchedulerConfig) -> Result<()> {
    let cluster = BallistaCluster::new_from_config(&config).await.map_err(failed)?;
    start_server(cluster, bind, Arc::new(config)).await.map_err(failed)
}

/// Runs an executor until it is told to stop.
pub async fn run_executor(mut config: ExecutorProcessConfig) -> Result<()> {
    let work = tempfile::Builder::new().prefix("permafrost-executor-").tempdir()?;
    config.work_dir.get_or_insert_with(|| work.path().to_string_lossy().into_owned());
    start_executor_process(Arc::new(config)).await.map_err(failed)
}
