//! Stores for `s3://`, `gs://`, `az://` and `http(s)://`, from their usual environment variables.

use std::str::FromStr;
use std::sync::Arc;

use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry};
use datafusion::prelude::SessionContext;
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::http::HttpBuilder;
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};
use permafrost_core::store::{Location, store_error};
use permafrost_format::{Error, ErrorExt, Result};
use url::Url;

use super::address::check_moves_no_table;
use super::classes::{SharedSigner, Signer};
use super::registry::{key_of, url_of};
use super::transport::Connector;
use crate::sql::PermafrostConfig;

/// The default of 30 seconds covers a whole transfer, which a large part can outlast.
pub(super) const TIMEOUT: &str = "10m";

/// The ends of the names of the options that say where a store is and how to speak to it.
const SHARED_OPTIONS: [&str; 14] = [
    "endpoint",
    "endpoint_url",
    "endpoint_url_s3",
    "region",
    "allow_http",
    "virtual_hosted_style_request",
    "s3_express",
    "skip_signature",
    "request_payer",
    "conditional_put",
    "timeout",
    "account_name",
    "use_emulator",
    "base_url",
];

/// Registers a store for the bucket of `location`, from the environment and `options`.
///
/// The options have datafusion-cli's names, such as `aws.region`, `gcp.service_account_path`
/// and `azure.storage_account_name`. A local path is left alone. A cluster is told the endpoint
/// and the region, but no credentials. Another endpoint or account for a bucket that a table of the
/// session reads is an error.
pub fn register_store<'a>(
    ctx: &SessionContext,
    location: &str,
    options: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<()> {
    let url = Location::parse(location)?.store_url;
    let options = Vec::from_iter(options);
    let Some(store) = connect(&url, options.iter().copied())? else {
        return Ok(());
    };
    let (shared, withheld): (Vec<_>, Vec<_>) = options
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .partition(|(name, _)| SHARED_OPTIONS.iter().any(|end| name.ends_with(end)));
    check_moves_no_table(ctx, &url, &shared)?;
    ctx.register_object_store(&key_of(&url), store.clone());
    ctx.register_object_store(&url, store);

    let state = ctx.state_ref();
    let mut state = state.write();
    let extensions = &mut state.config_mut().options_mut().extensions;
    let mut config = extensions.get::<PermafrostConfig>().cloned().unwrap_or_default();
    config.stores.insert(url.into(), shared);
    config.withheld.extend(withheld.into_iter().map(|(name, _)| name));
    extensions.insert(config);
    Ok(())
}

/// A registry that makes a store from the environment the first time that its URL is asked for.
///
/// Archives do not need it. It gives Parquet, CSV and the other formats the same stores.
#[derive(Debug)]
pub struct StoresFromEnvironment(Arc<dyn ObjectStoreRegistry>);

impl StoresFromEnvironment {
    /// Keeps the stores in `inner`.
    pub fn new(inner: Arc<dyn ObjectStoreRegistry>) -> Self {
        Self(inner)
    }
}

impl Default for StoresFromEnvironment {
    fn default() -> Self {
        Self(Arc::new(DefaultObjectStoreRegistry::new()))
    }
}

impl ObjectStoreRegistry for StoresFromEnvironment {
    fn register_store(
        &self,
        url: &Url,
        store: Arc<dyn ObjectStore>,
    ) -> Option<Arc<dyn ObjectStore>> {
        self.0.register_store(&key_of(url), store)
    }

    fn deregister_store(&self, url: &Url) -> datafusion::error::Result<Arc<dyn ObjectStore>> {
        self.0.deregister_store(&key_of(url))
    }

    fn get_store(&self, url: &Url) -> datafusion::error::Result<Arc<dyn ObjectStore>> {
        let key = key_of(url);
        if self.0.get_store(&key).is_err()
            && let Some(store) = connect(&url_of(&key), [])?
        {
            self.0.register_store(&key, store);
        }
        self.0.get_store(&key)
    }
}

/// `None` for a scheme that is none of these.
pub(crate) fn connect<'a>(
    url: &Url,
    options: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<Option<Arc<dyn ObjectStore>>> {
    let root = &url[..url::Position::BeforePath];
    // Only the count ends the retries. A time limit would have passed when a request times out.
    let retry = RetryConfig {
        max_retries: 6,
        retry_timeout: std::time::Duration::from_secs(86_400),
        ..RetryConfig::default()
    };
    let options = options.into_iter();
    Ok(Some(match url.scheme() {
        "s3" | "s3a" | "oss" | "cos" => Arc::new(super::s3::connect(url, options, retry)?),
        "gs" | "gcs" => {
            let mut builder = GoogleCloudStorageBuilder::from_env()
                .with_bucket_name(url.host_str().unwrap_or_default())
                .with_http_connector(Connector::Other)
                .with_retry(retry);
            builder =
                builder.with_config(GoogleConfigKey::Client(ClientConfigKey::Timeout), TIMEOUT);
            for (key, value) in options {
                let key = key.replace("application_credentials_path", "application_credentials");
                builder = builder.with_config(config_key(&key, "gcp.", "google_")?, value);
            }
            Arc::new(builder.build().map_err(store_error)?)
        }
        "az" | "azure" | "abfs" | "abfss" => {
            let signer = SharedSigner::default();
            let mut builder = MicrosoftAzureBuilder::from_env()
                .with_url(root)
                .with_http_connector(Connector::Azure(signer.clone()))
                .with_retry(retry);
            builder =
                builder.with_config(AzureConfigKey::Client(ClientConfigKey::Timeout), TIMEOUT);
            for (key, value) in options {
                builder = builder.with_config(config_key(key, "azure.", "azure_")?, value);
            }
            let store = builder.build().map_err(store_error)?;
            signer.get_or_init(|| Signer::Azure(Arc::downgrade(store.credentials())));
            Arc::new(store)
        }
        "http" | "https" => {
            let builder = HttpBuilder::new()
                .with_http_connector(Connector::Other)
                .with_url(root)
                .with_retry(retry)
                .with_config(ClientConfigKey::Timeout, TIMEOUT);
            Arc::new(
                builder
                    .with_config(ClientConfigKey::AllowHttp, "true")
                    .build()
                    .map_err(store_error)?,
            )
        }
        _ => return Ok(None),
    }))
}

pub(super) fn config_key<K: FromStr>(option: &str, prefix: &str, store_prefix: &str) -> Result<K> {
    let parse = |name: &str| format!("{store_prefix}{name}").parse().or_else(|_| name.parse()).ok();
    let name = option
        .strip_prefix(prefix)
        .map(|name| name.trim_start_matches("oss.").trim_start_matches("cos."));
    name.and_then(parse)
        .ok_or_else(|| Error::option(format!("unknown option {option:?} for this store")))
}
