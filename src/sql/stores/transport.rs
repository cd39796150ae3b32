//! HTTP beneath the cloud stores, for what `object_store` cannot say or take.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{CONTENT_LENGTH, CONTENT_RANGE, HeaderName, IF_MATCH, IF_NONE_MATCH};
use http::{HeaderValue, Method, StatusCode};
use http_body_util::BodyExt;
use md5::{Digest, Md5};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use permafrost_core::store::{Inquiry, UploadCondition, UploadDoubt};

use super::classes::{SharedSigner, inquire};
use super::odd_keys::without_odd_keys;

const CONTENT_MD5: HeaderName = HeaderName::from_static("content-md5");

#[derive(Debug)]
pub(super) enum Connector {
    S3 { takes_conditions: bool, signer: SharedSigner },
    Azure(SharedSigner),
    Other,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let takes_conditions = matches!(self, Self::S3 { takes_conditions: true, .. });
        let signer = match self {
            Self::S3 { signer, .. } | Self::Azure(signer) => signer.clone(),
            Self::Other => SharedSigner::default(),
        };
        Ok(HttpClient::new(Transport {
            signer,
            inner: ReqwestConnector::default().connect(options)?,
            conditional_uploads: takes_conditions.then(Mutex::default),
            wants_checksums: matches!(self, Self::S3 { .. }).then(AtomicBool::default),
        }))
    }
}

#[derive(Debug)]
struct Transport {
    inner: HttpClient,
    signer: SharedSigner,
    /// By path, the [`UploadCondition`] of its latest multipart upload.
    conditional_uploads: Option<Mutex<HashMap<String, Condition>>>,
    /// Whether a bucket on S3 has turned out to need them, as one with Object Lock does.
    wants_checksums: Option<AtomicBool>,
}

#[derive(Clone, Debug)]
struct Condition {
    header: (HeaderName, HeaderValue),
    doubt: UploadDoubt,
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
            if let Some(Condition { header, doubt }) = uploads.get(&path).cloned() {
                request.headers_mut().extend([header]);
                request.extensions_mut().insert(doubt);
            }
        } else if let Some(condition) = request.extensions().get::<UploadCondition>()
            && let Ok(value) = condition.e_tag.as_deref().unwrap_or("*").parse()
        {
            let name = if condition.e_tag.is_some() { IF_MATCH } else { IF_NONE_MATCH };
            let doubt = request.extensions().get().cloned().unwrap_or_default();
            uploads.insert(path, Condition { header: (name, value), doubt });
            condition.is_accepted.store(true, Ordering::Relaxed);
        } else {
            uploads.remove(&path);
        }
    }

    /// Some buckets refuse a checksum and others demand one, so it is sent once it is asked for.
    async fn send(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_put = request.method() == Method::PUT;
        let Some(wants_checksums) = self.wants_checksums.as_ref().filter(|_| is_put) else {
            return self.inner.execute(request).await;
        };
        if !wants_checksums.load(Ordering::Relaxed) {
            let response = self.inner.execute(request.clone()).await?;
            if response.status() != StatusCode::BAD_REQUEST {
                return Ok(response);
            }
        }
        let body = request.body().clone().collect().await?.to_bytes();
        let checksum = BASE64_STANDARD.encode(Md5::digest(body)).parse();
        request.headers_mut().extend(checksum.map(|value: HeaderValue| (CONTENT_MD5, value)));
        let response = self.inner.execute(request).await?;
        wants_checksums.fetch_or(response.status().is_success(), Ordering::Relaxed);
        Ok(response)
    }
}

fn is_listing(request: &HttpRequest) -> bool {
    let mut parameters = request.uri().query().unwrap_or_default().split('&');
    parameters.any(|parameter| ["list-type=2", "comp=list"].contains(&parameter))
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
        if let Some(inquiry) = request.extensions().get::<Inquiry>().cloned() {
            return inquire(&self.inner, &self.signer, request, inquiry).await;
        }
        self.carry_condition(&mut request);
        let is_listing = is_listing(&request);
        let doubt = request.extensions().get::<UploadDoubt>().cloned();
        let response = self.send(request).await;
        if let Some(UploadDoubt(doubt)) = doubt
            && response.as_ref().ok().is_none_or(|response| response.status().is_server_error())
        {
            doubt.store(true, Ordering::Relaxed);
        }

        let mut response = response?;
        if is_listing {
            // Only a fault that shows here is tried again, unless the answer is an object.
            let (head, body) = response.into_parts();
            let page = body.bytes().await?;
            let kept = str::from_utf8(&page).ok().and_then(without_odd_keys);
            response = HttpResponse::from_parts(head, kept.map_or(page, Into::into).into());
        }
        if let Some(length) = length_of_range(&response) {
            response.headers_mut().entry(CONTENT_LENGTH).or_insert(length.into());
        }
        Ok(response)
    }
}
