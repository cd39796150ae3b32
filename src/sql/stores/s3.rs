//! S3 and the stores that speak its protocol.

use std::sync::Arc;
use std::time::Duration;

use http::Request;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::client::{HttpConnector, HttpRequestBody, ReqwestConnector};
use object_store::{ClientConfigKey, ClientOptions, RetryConfig};
use permafrost_core::store::store_error;
use permafrost_format::Result;
use url::Url;

use super::classes::{SharedSigner, Signer};
use super::cloud::{TIMEOUT, config_key};
use super::transport::Connector;
use crate::sql::wait_for;

/// The request for a bucket's region may fail, so it must not hold up the one that says why.
const REGION_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn connect<'a>(
    url: &Url,
    options: impl Iterator<Item = (&'a str, &'a str)>,
    retry: RetryConfig,
) -> Result<AmazonS3> {
    let bucket = url.host_str().unwrap_or_default();
    let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
    if std::env::var_os("AWS_TIMEOUT").is_none() {
        builder = builder.with_config(Key::Client(ClientConfigKey::Timeout), TIMEOUT);
    }
    for (key, value) in options {
        builder = builder.with_config(
            match config_key(key, "aws.", "aws_")? {
                // This one outranks the other, so `AWS_ENDPOINT_URL_S3` would outrank the option.
                Key::Endpoint => Key::S3Endpoint,
                key => key,
            },
            value,
        );
    }
    if has_no_credentials(&builder) {
        builder = builder.with_skip_signature(true);
    }
    if builder.get_config_value(&Key::Region).is_none()
        && let Some(region) = wait_for(async { Ok(ask_for_region(&builder, bucket).await) })?
    {
        builder = builder.with_region(region);
    }
    let takes_conditions =
        builder.get_config_value(&Key::ConditionalPut).is_none_or(|mode| mode != "disabled");
    let signer = SharedSigner::default();
    let connector = Connector::S3 { takes_conditions, signer: signer.clone() };
    let store = builder.with_http_connector(connector).build().map_err(store_error)?;
    signer.get_or_init(|| Signer::S3(Arc::downgrade(store.credentials())));
    Ok(store)
}

/// `object_store` ignores `AWS_EC2_METADATA_DISABLED`, and would ask that service regardless.
fn has_no_credentials(builder: &AmazonS3Builder) -> bool {
    let sources = [
        Key::AccessKeyId,
        Key::WebIdentityTokenFile,
        Key::ContainerCredentialsRelativeUri,
        Key::ContainerCredentialsFullUri,
    ];
    std::env::var("AWS_EC2_METADATA_DISABLED").is_ok_and(|value| value.eq_ignore_ascii_case("true"))
        && sources.iter().all(|source| builder.get_config_value(source).is_none())
}

/// A bucket names its region in every answer, also in a refusal. Unlike `object_store`'s own
/// look-up, this asks the configured endpoint, so a private store's names never go to AWS.
async fn ask_for_region(builder: &AmazonS3Builder, bucket: &str) -> Option<String> {
    let setting = |key: Key| builder.get_config_value(&key);
    let is_on = |key: Key| setting(key).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let url = match setting(Key::S3Endpoint).or_else(|| setting(Key::Endpoint)) {
        Some(endpoint) if is_on(Key::VirtualHostedStyleRequest) => endpoint,
        Some(endpoint) => format!("{}/{bucket}", endpoint.trim_end_matches('/')),
        None => format!("https://s3.amazonaws.com/{bucket}"),
    };
    // The request is unsigned, so plain HTTP gives nothing away that the endpoint has not.
    let options = ClientOptions::new().with_allow_http(true).with_timeout(REGION_TIMEOUT);
    let client = ReqwestConnector::default().connect(&options).ok()?;
    let response =
        client.execute(Request::head(url).body(HttpRequestBody::empty()).ok()?).await.ok()?;
    let region = response.headers().get("x-amz-bucket-region")?.to_str().ok()?;
    // It becomes a part of a host name.
    let is_plain = region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    is_plain.then(|| region.to_owned())
}
