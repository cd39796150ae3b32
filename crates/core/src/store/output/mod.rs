//! Files that appear whole or not at all.

mod local;
mod outcome;
mod remote;

use local::LocalFile;
use permafrost_format::{Error, ErrorExt, OptionName, Result};
use remote::{Upload, check_absent};

use super::lock::lock;
use super::{Place, blocking, store_error};

pub(crate) use local::{NewFolders, create_folder};
pub(crate) use outcome::unknown_outcome;
pub use remote::{UploadCondition, UploadDoubt};

/// A file being written. Dropping it before [`Output::commit`] leaves nothing behind.
pub struct Output {
    place: Place,
    target: Target,
    written: u64,
}

enum Target {
    /// Absent only while a blocking thread holds it.
    Local(Option<LocalFile>),
    Remote(Box<Upload>),
}

impl Output {
    /// Starts a file at `place`. Without `overwrite`, none may be there.
    pub async fn create(place: &Place, overwrite: bool) -> Result<Self> {
        let overwrite = overwrite || place.replaces.is_some();
        let access = place.access;
        let target = async {
            Ok(match place.local_path.clone() {
                Some(_) if place.storage_class.is_some() => {
                    let option = OptionName("storage_class");
                    return Err(Error::option(format!("{option} is for a bucket, not a disk")));
                }
                Some(path) => Target::Local(Some(
                    blocking(move || LocalFile::create(path, overwrite, access)).await?,
                )),
                None if overwrite => {
                    Target::Remote(Box::new(Upload::new(place.clone(), overwrite)))
                }
                None => match check_absent(place).await {
                    // Credentials may allow only writing. A small object is then still safe, since
                    // its one request is conditional.
                    Ok(()) | Err(object_store::Error::PermissionDenied { .. }) => {
                        Target::Remote(Box::new(Upload::new(place.clone(), overwrite)))
                    }
                    Err(error) => return Err(store_error(error)),
                },
            })
        };
        let target = target.await.map_err(|error: Error| error.in_file(&place.name))?;
        Ok(Self { place: place.clone(), target, written: 0 })
    }

    /// Fails as [`Self::create`] would, and leaves nothing.
    pub async fn check(place: &Place, overwrite: bool) -> Result<()> {
        // Opening and closing a pipe would tell its reader that the file has ended.
        let is_special = place
            .local_path
            .as_ref()
            .is_some_and(|path| path.exists() && !path.is_file() && !path.is_dir());
        if is_special { Ok(()) } else { Self::create(place, overwrite).await.map(drop) }
    }

    /// Opens what has been written, and will be, for reading. Only a local file allows that.
    pub(crate) fn reopen(&self) -> Option<std::fs::File> {
        match &self.target {
            Target::Local(file) => file.as_ref()?.reopen(),
            Target::Remote(_) => None,
        }
    }

    /// The bytes so far.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// Appends `bytes`.
    pub async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.written += bytes.len() as u64;
        match &mut self.target {
            Target::Remote(upload) => upload.write(bytes).await,
            Target::Local(slot) => {
                let file = slot.take();
                blocking(move || present(file)?.write(&bytes)).await.map(|file| *slot = Some(file))
            }
        }
        .map_err(|error| error.in_file(&self.place.name))
    }

    /// Makes the file visible and durable if `outcome` is a success, and discards it otherwise.
    pub async fn commit<T>(self, outcome: Result<T>) -> Result<T> {
        let named = |error: Error| error.in_file(&self.place.name);
        match (self.target, outcome) {
            (Target::Local(file), Ok(value)) => {
                let replaced =
                    self.place.local_path.as_deref().filter(|_| self.place.replaces.is_some());
                let turn = lock(replaced).await;
                self.place.check_unchanged().await.map_err(named)?;
                // The lock holds the target open, and Windows replaces no file that is.
                let _turn = turn.filter(|_| !cfg!(windows));
                blocking(move || present(file)?.commit()).await.map(|()| value).map_err(named)
            }
            (Target::Local(_), failure) => failure,
            (Target::Remote(mut upload), outcome) => {
                let outcome = match outcome {
                    Ok(value) => upload.complete(self.written).await.map(|()| value).map_err(named),
                    failure => failure,
                };
                upload.abort_unless_complete().await;
                outcome
            }
        }
    }
}

fn present(file: Option<LocalFile>) -> Result<LocalFile> {
    file.ok_or_else(|| Error::internal("a file was used after its write had failed"))
}
