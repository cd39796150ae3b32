//! The DataFusion session that every command runs in.

use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::{StoresFromEnvironment, register_permafrost};
use anyhow::Context;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::memory_pool::{
    FairSpillPool, GreedyMemoryPool, MemoryPool, TrackConsumersPool,
};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::ExplainFormat;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_cli::functions::{
    ListFilesCacheFunc, MetadataCacheFunc, ParquetMetadataFunc, StatisticsCacheFunc,
};
use datafusion_cli::object_storage::instrumented::InstrumentedObjectStoreRegistry;
use datafusion_cli::pool_type::PoolType;

use crate::cli::args::{Args, SqlArgs};

pub struct Session {
    pub context: SessionContext,
    pub stores: Arc<InstrumentedObjectStoreRegistry>,
}

impl Session {
    pub fn new(args: &Args) -> anyhow::Result<Self> {
        if let Some(folder) = &args.sql.data_path {
            std::env::set_current_dir(folder)
                .with_context(|| format!("cannot change to {}", folder.display()))?;
        }
        let stores = Arc::new(
            InstrumentedObjectStoreRegistry::new()
                .with_profile_mode(args.sql.object_store_profiling),
        );
        // DataFusion would remember a listing for ever, and miss the files that COPY adds.
        let mut runtime = RuntimeEnvBuilder::new()
            .with_object_list_cache_limit(0)
            .with_object_store_registry(Arc::new(StoresFromEnvironment::new(stores.clone())));
        if let Some(limit) = args.memory_limit {
            runtime = runtime.with_memory_pool(match args.sql.mem_pool_type {
                PoolType::Greedy => {
                    tracked(GreedyMemoryPool::new(limit), args.sql.top_memory_consumers)
                }
                PoolType::Fair => tracked(FairSpillPool::new(limit), args.sql.top_memory_consumers),
            });
        }
        if let Some(limit) = args.disk_limit {
            runtime = runtime.with_max_temp_directory_size(limit as u64);
        }
        let context = SessionContext::new_with_config_rt(config(&args.sql)?, runtime.build_arc()?)
            .enable_url_table();
        register_permafrost(&context)?;
        if let Some(path) = &args.key_file {
            context
                .state_ref()
                .write()
                .config_mut()
                .options_mut()
                .set("permafrost.key_file", path)?;
        }
        let caches = &context.runtime_env().cache_manager;
        context.register_udtf("parquet_metadata", Arc::new(ParquetMetadataFunc {}));
        context.register_udtf("metadata_cache", Arc::new(MetadataCacheFunc::new(caches.clone())));
        context
            .register_udtf("statistics_cache", Arc::new(StatisticsCacheFunc::new(caches.clone())));
        context
            .register_udtf("list_files_cache", Arc::new(ListFilesCacheFunc::new(caches.clone())));
        Ok(Self { context, stores })
    }
}

fn tracked(pool: impl MemoryPool + 'static, consumers: usize) -> Arc<dyn MemoryPool> {
    match NonZeroUsize::new(consumers) {
        Some(consumers) => Arc::new(TrackConsumersPool::new(pool, consumers)),
        None => Arc::new(pool),
    }
}

/// DataFusion's settings from the environment, with datafusion-cli's defaults.
fn config(args: &SqlArgs) -> anyhow::Result<SessionConfig> {
    let mut options = ConfigOptions::from_env()?;
    if std::env::var_os("DATAFUSION_EXPLAIN_FORMAT").is_none() {
        options.explain.format = ExplainFormat::Tree;
    }
    if std::env::var_os("DATAFUSION_FORMAT_NULL").is_none() {
        options.format.null = "NULL".to_owned();
    }
    let config = SessionConfig::from(options).with_information_schema(true);
    Ok(args.batch_size.into_iter().fold(config, |config, rows| config.with_batch_size(rows.get())))
}
