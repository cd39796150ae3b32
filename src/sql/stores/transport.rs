//! HTTP beneath the cloud stores, for what `object_store` cannot say or take.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use http::header::{CONTENT_LENGTH, CONTENT_RANGE, HeaderName, IF_MATCH, IF_NONE_MATCH};
use http::{HeaderValue, Method};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use permafrost_core::store::UploadCondition;

#[derive(Debug)]
pub(super) struct Connector {
    /// Whether the store is S3, and takes conditions on writes.
    pub completes_conditionally: bool,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Transport {
            inner: ReqwestConnector::default().connect(options)?,
            conditional_uploads: self.completes_conditionally.then(Mutex::default),
        }))
    }
}

#[derive(Debug)]
struct Transport {
    inner: HttpClient,
    /// By path, the header that says the [`UploadCondition`] of its latest multipart upload.
    conditional_uploads: Option<Mutex<HashMap<String, (HeaderName, HeaderValue)>>>,
}

impl Transport {
    /// Only the request that starts an upload carries its extensions, but the one that completes
    /// it needs the condition.
    fn carry_condition(&self, request: &mut HttpRequest) {
        let Some(uploads) =
            self.conditional_uploads.as_ref().filter(|_| request.method() == Method::POST)
        else {
            return;
        };
        let mut uploads = uploads.lock().unwrap_or_else(PoisonError::into_inner);
        let path = request.uri().path().to_owned();
        if request.uri().query().is_some_and(|query| query.starts_with("uploadId=")) {
            request.headers_mut().extend(uploads.get(&path).cloned());
        } else if let Some(condition) = request.extensions().get::<UploadCondition>()
            && let Ok(value) = condition.e_tag.as_deref().unwrap_or("*").parse()
        {
            uploads.insert(
                path,
                (if condition.e_tag.is_some() { IF_MATCH } else { IF_NONE_MATCH }, value),
            );
            condition.is_accepted.store(true, Ordering::Relaxed);
        } else {
            uploads.remove(&path);
        }
    }
}

/// A range that is sent chunked has no `Content-Length`, which `object_store` insists on.
fn length_of_range(response: &HttpResponse) -> Option<u64> {
    let range = response.headers().get(CONTENT_RANGE)?.to_str().ok()?.strip_prefix("bytes ")?;
    let (first, last) = range.split_once('/')?.0.split_once('-')?;
    last.parse::<u64>().ok()?.checked_sub(first.parse().ok()?)?.checked_add(1)
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.carry_condition(&mut request);
        let is_listing = request.uri().query().is_some_and(|query| query.contains("prefix="));
        let mut response = self.inner.execute(request).await?;
        if is_listing {
            // Only a fault that shows here is tried again, unless the answer is an object.
            let (head, body) = response.into_parts();
            response = HttpResponse::from_parts(head, body.bytes().await?.into());
        }
        if let Some(length) = length_of_range(&response) {
            response.headers_mut().entry(CONTENT_LENGTH).or_insert(length.into());
        }
        Ok(response)
    }
}
