//! From locations to stores, listings and opened archives, through a session's runtime.

mod cache;
#[cfg(feature = "cloud")]
mod cloud;
mod download;
#[cfg(feature = "cloud")]
mod s3;
#[cfg(feature = "cloud")]
mod transport;

use std::sync::Arc;

pub(crate) use cache::open;
#[cfg(feature = "ballista")]
pub(crate) use cloud::connect;
#[cfg(feature = "cloud")]
pub use cloud::{StoresFromEnvironment, register_store};
use datafusion::execution::runtime_env::RuntimeEnv;
pub(crate) use download::download;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::ObjectStore;
use permafrost_core::internal::{Archive, ErrorExt, Listed, Location, Place, Survey};
use permafrost_core::{Error, ErrorKind, ReadOptions, Result};
use url::Url;

const PARALLEL_OPENS: usize = 32;

/// The store that the session has for `url`, or else one made from the environment.
pub(crate) fn store_for(runtime: &RuntimeEnv, url: &Url) -> Result<Arc<dyn ObjectStore>> {
    let registered = runtime.object_store_registry.get_store(url);
    #[cfg(feature = "cloud")]
    if registered.is_err()
        && let Some(store) = cloud::connect(url, [])?
    {
        runtime.register_object_store(url, store.clone());
        return Ok(store);
    }
    Ok(registered?)
}

pub(crate) fn place(runtime: &RuntimeEnv, location: &Location) -> Result<Place> {
    Ok(location.place(store_for(runtime, &location.store_url)?))
}

pub(crate) async fn list(runtime: &RuntimeEnv, location: &Location) -> Result<Vec<Listed>> {
    location.list(&store_for(runtime, &location.store_url)?).await
}

/// Like [`list`], but finding nothing is an error.
pub(crate) async fn list_some(runtime: &RuntimeEnv, location: &Location) -> Result<Vec<Listed>> {
    let Survey { listed, faults } = survey(runtime, location).await?;
    faults.into_iter().next().map_or(Ok(listed), Err)
}

/// Like [`list_some`], but it goes on where a folder differs from its manifest.
pub(crate) async fn survey(runtime: &RuntimeEnv, location: &Location) -> Result<Survey> {
    let survey = location.survey(&store_for(runtime, &location.store_url)?).await?;
    if survey.listed.is_empty() && survey.faults.is_empty() {
        return Err(Error::new(ErrorKind::NotFound, "no .permafrost or .pf file was found here")
            .in_file(location));
    }
    Ok(survey)
}

pub(crate) async fn open_all(
    runtime: &RuntimeEnv,
    listed: &[Listed],
    read: &ReadOptions,
) -> Result<Vec<Archive>> {
    let mut unlocked = Vec::new();
    for archive in open_without_key(runtime, listed).await? {
        unlocked.push(archive.unlock(read).await?);
    }
    Ok(unlocked)
}

/// Like [`open_all`], but encrypted format 2 files stay locked.
pub(crate) async fn open_without_key(
    runtime: &RuntimeEnv,
    listed: &[Listed],
) -> Result<Vec<Archive>> {
    openings(runtime, listed).try_collect().await
}

/// For reports, which tell what they can without a key.
pub(crate) async fn unlock_if_keyed(archive: Archive, read: &ReadOptions) -> Result<Archive> {
    match archive.clone().unlock(read).await {
        Err(error) if error.kind() == ErrorKind::MissingKey => Ok(archive),
        unlocked => unlocked,
    }
}

pub(crate) async fn open_each(runtime: &RuntimeEnv, listed: &[Listed]) -> Vec<Result<Archive>> {
    openings(runtime, listed).collect().await
}

fn openings<'a>(runtime: &'a RuntimeEnv, listed: &[Listed]) -> BoxStream<'a, Result<Archive>> {
    let each: Vec<_> = listed.iter().map(|file| open_listed(runtime, file.clone())).collect();
    futures::stream::iter(each).buffered(PARALLEL_OPENS).boxed()
}

async fn open_listed(runtime: &RuntimeEnv, file: Listed) -> Result<Archive> {
    let archive = open(runtime, file.object.clone()).await?;
    file.check_digest(&hex::encode(archive.description.digest)).map(|()| archive)
}
