//! `permafrost scheduler`, `permafrost executor` and `--cluster`.

use std::net::{SocketAddr, ToSocketAddrs};

use datafusion::prelude::SessionContext;

const WARNING: &str = "\
Ballista has no authentication. Whoever reaches a port can read and write whatever this process
can, so bind to other addresses only inside a network that you trust.";

/// Run a Ballista scheduler that understands archives
#[derive(Debug, clap::Args)]
#[command(after_help = WARNING)]
pub struct Scheduler {
    /// The address to listen on
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:50050", value_parser = parse_address)]
    bind: SocketAddr,
}

/// Run a Ballista executor that understands archives
#[derive(Debug, clap::Args)]
#[command(after_help = WARNING)]
pub struct Executor {
    /// The scheduler to work for
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:50050")]
    scheduler: String,
    /// The address to listen on. A second, free port is opened on the same host
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:50051", value_parser = parse_address)]
    bind: SocketAddr,
    /// The tasks to run at once [default: the number of cores]
    #[arg(long, value_name = "N")]
    tasks: Option<usize>,
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let addresses = text.to_socket_addrs().map_err(|error| error.to_string())?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "the host has no address".to_owned())
}

#[cfg(feature = "ballista")]
mod enabled {
    use std::sync::Arc;

    use crate::cluster;

    use super::{Executor, Scheduler, SessionContext, SocketAddr, WARNING};
    use crate::cli::terminal;

    fn announce(role: &str, bind: SocketAddr) {
        terminal::note(format_args!("Starting the {role} on {bind}"));
        if !bind.ip().is_loopback() {
            terminal::note(format_args!("warning: {WARNING}"));
        }
    }

    impl Scheduler {
        pub async fn run(self, key_file: Option<&str>) -> anyhow::Result<()> {
            let mut config = cluster::scheduler_config(self.bind);
            if let Some(path) = key_file {
                let codec = cluster::PermafrostLogicalCodec::default().with_key_file(path);
                config.override_logical_codec = Some(Arc::new(codec));
            }
            announce("scheduler", self.bind);
            Ok(cluster::run_scheduler(self.bind, config).await?)
        }
    }

    impl Executor {
        pub async fn run(
            self,
            memory_limit: Option<usize>,
            key_file: Option<&str>,
        ) -> anyhow::Result<()> {
            let mut config = cluster::executor_config(&self.scheduler, self.bind)?;
            config.vcores = self.tasks.unwrap_or(config.vcores);
            config.memory_pool_size = memory_limit.map(|bytes| bytes as u64);
            if let Some(path) = key_file {
                let codec = cluster::PermafrostPhysicalCodec::default().with_key_file(path);
                config.override_physical_codec = Some(Arc::new(codec));
            }
            announce("executor", self.bind);
            Ok(cluster::run_executor(config).await?)
        }
    }

    pub async fn connect(
        context: &SessionContext,
        scheduler: &str,
    ) -> anyhow::Result<SessionContext> {
        Ok(cluster::connect(context, scheduler).await?)
    }
}

#[cfg(not(feature = "ballista"))]
mod enabled {
    use super::{Executor, Scheduler, SessionContext};

    fn missing<T>() -> anyhow::Result<T> {
        anyhow::bail!("this build has no cluster support; install it with `--features ballista`")
    }

    impl Scheduler {
        pub async fn run(self, _: Option<&str>) -> anyhow::Result<()> {
            missing()
        }
    }

    impl Executor {
        pub async fn run(self, _: Option<usize>, _: Option<&str>) -> anyhow::Result<()> {
            missing()
        }
    }

    pub async fn connect(_: &SessionContext, _: &str) -> anyhow::Result<SessionContext> {
        missing()
    }
}

pub use enabled::connect;
