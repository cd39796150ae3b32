//! Copying an object to a temporary file, however long that takes.

use std::io::{Seek, Write};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::ObjectStoreExt;
use permafrost_core::store::{Location, Place, Scratch, TemporaryFile, blocking, store_error};
use permafrost_format::{ErrorKind, Result};

/// Each request has a time limit and its own retries, so it asks for no more than this.
const RANGE_BYTES: u64 = 8 << 20;
const PARALLEL_RANGES: usize = 3;

type Parts<'a> = BoxStream<'a, Result<Bytes>>;

pub(crate) async fn download(
    location: &Location,
    place: &Place,
    scratch: &Scratch,
) -> Result<TemporaryFile> {
    let meta = match place.store.head(&place.path).await {
        // A page that is made on request has no size, or may be another one each time.
        Ok(meta)
            if location.is_http()
                && meta.e_tag.is_none()
                && meta.last_modified.timestamp() == 0 =>
        {
            None
        }
        Err(_) if location.is_http() => None,
        meta => Some(meta.map_err(store_error)?),
    };
    if let Some(meta) = meta {
        let size = meta.size;
        let object = place.object(meta);
        let starts = futures::stream::iter((0..size).step_by(RANGE_BYTES as usize));
        let ranges = starts.map(|start| object.fetch(start..size.min(start + RANGE_BYTES)));
        match save(ranges.buffered(PARALLEL_RANGES).boxed(), scratch).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => {}
            saved => return saved,
        }
    }
    #[cfg(feature = "cloud")]
    if location.is_http()
        && let Some(parts) = web::get(location).await
    {
        return save(parts, scratch).await;
    }
    // The store may have credentials that a plain request lacks, and it explains a refusal.
    let whole = place.store.get(&place.path).await.map_err(store_error)?;
    save(whole.into_stream().map_err(store_error).boxed(), scratch).await
}

async fn save(mut parts: Parts<'_>, scratch: &Scratch) -> Result<TemporaryFile> {
    let mut file = scratch.file()?;
    while let Some(part) = parts.try_next().await? {
        file = blocking(move || Ok(file.write_all(&part).map(|()| file)?)).await?;
    }
    file.rewind()?;
    Ok(file)
}

#[cfg(feature = "cloud")]
mod web {
    use std::time::Duration;

    use futures::StreamExt;
    use object_store::ClientOptions;
    use object_store::client::{HttpConnector, HttpRequestBody, ReqwestConnector};
    use permafrost_core::store::Location;
    use permafrost_format::{Error, ErrorExt, ErrorKind};
    use tokio::time::timeout;

    const LONGEST_SILENCE: Duration = Duration::from_secs(600);

    /// One request for a body of unknown length, which fails only when it stalls or breaks off.
    pub(super) async fn get(location: &Location) -> Option<super::Parts<'static>> {
        let options = ClientOptions::new().with_allow_http(true).with_timeout_disabled();
        let client = ReqwestConnector::default().connect(&options).ok()?;
        let request =
            http::Request::get(location.url().as_str()).body(HttpRequestBody::empty()).ok()?;
        let response = timeout(LONGEST_SILENCE, client.execute(request)).await.ok()?.ok()?;
        let is_whole = response.status() == http::StatusCode::OK;
        let broke_off =
            |cause: String| Error::new(ErrorKind::Io, format!("the download broke off: {cause}"));
        let parts = futures::stream::try_unfold(
            response.into_body().bytes_stream(),
            move |mut body| async move {
                let part = timeout(LONGEST_SILENCE, body.next())
                    .await
                    .map_err(|_| broke_off("the server is silent".to_owned()))?;
                let part = part.transpose().map_err(|error| broke_off(error.to_string()))?;
                Ok(part.map(|part| (part, body)))
            },
        );
        is_whole.then(|| parts.boxed())
    }
}
