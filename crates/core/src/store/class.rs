//! Storage classes: asking a store how it keeps an object, and having a cold one restored.

use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use futures::{StreamExt, TryStreamExt};
use object_store::GetOptions;
use permafrost_format::{Error, ErrorExt, ErrorKind, OptionName, Result};
use serde::Serialize;

use super::{Object, Place, RECORDS, changed, store_error};

const PARALLEL_INQUIRIES: usize = 32;

/// Whether a file can be read now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FileState {
    /// It can.
    #[default]
    Warm,
    /// Not until it has been asked for.
    Cold,
    /// It has been asked for, and is not there yet.
    Restoring,
}

/// How soon a cold file is restored. Sooner costs more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RestoreTier {
    /// The cheapest. On Azure it is the same as `Standard`.
    #[default]
    Bulk,
    /// The store's usual speed.
    Standard,
    /// Azure's high priority. S3 has none for its deep archive.
    Expedited,
}

impl FromStr for RestoreTier {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "bulk" => Ok(Self::Bulk),
            "standard" => Ok(Self::Standard),
            "expedited" | "high" => Ok(Self::Expedited),
            _ => Err(Error::option(format!(
                "{} must be bulk, standard or expedited, not {text:?}",
                OptionName("tier")
            ))),
        }
    }
}

/// How a store keeps an object.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    /// Whether it can be read.
    pub state: FileState,
    /// Absent if it is the bucket's usual one, or the store does not say.
    pub class: Option<String>,
}

/// A request for a cold object.
#[derive(Clone, Copy, Debug)]
pub struct Restore {
    /// How long it is to stay readable.
    pub days: u32,
    /// How soon it is wanted.
    pub tier: RestoreTier,
}

/// Travels among the extensions of a `HEAD` request, since `object_store` has no words for this.
#[derive(Clone, Debug, Default)]
pub struct Inquiry {
    /// What to ask for, if the object is cold.
    pub restore: Option<Restore>,
    /// Set by a transport that knows the store.
    pub answer: Arc<OnceLock<Standing>>,
}

impl Object {
    /// With `restore`, a cold object is asked for too.
    pub async fn standing(&self, restore: Option<Restore>) -> Result<Standing> {
        self.inquire(restore).await.map_err(|error| error.in_file(&self.name))
    }

    async fn inquire(&self, restore: Option<Restore>) -> Result<Standing> {
        if self.is_local {
            return Ok(Standing::default());
        }
        let inquiry = Inquiry { restore, ..Inquiry::default() };
        let mut options = GetOptions { head: true, ..GetOptions::default() };
        options.extensions.insert(inquiry.clone());
        match self.store.get_opts(&self.meta.location, options).await {
            Err(object_store::Error::NotFound { .. }) => return Err(changed()),
            found => drop(found.map_err(store_error)?),
        }
        if let Some(standing) = inquiry.answer.get() {
            return Ok(standing.clone());
        }

        match self.fetch(0..self.meta.size.min(1)).await {
            Err(error) if error.kind() != ErrorKind::Cold => Err(error),
            Err(_) if restore.is_some() => Err(Error::new(
                ErrorKind::Unsupported,
                "a store that the program has registered itself cannot restore; use register_store",
            )),
            Err(_) => Ok(Standing { state: FileState::Cold, class: None }),
            Ok(_) => Ok(Standing::default()),
        }
    }
}

/// [`Object::standing`] of each.
pub async fn standings(objects: Vec<Object>, restore: Option<Restore>) -> Result<Vec<Standing>> {
    let inquire = move |object: Object| async move { object.standing(restore).await };
    futures::stream::iter(objects).map(inquire).buffered(PARALLEL_INQUIRIES).try_collect().await
}

impl Place {
    /// Whether an object of `class` must be restored here before it is read.
    pub fn freezes_in(&self, class: &str) -> bool {
        let is_archival = |name: &&str| class.eq_ignore_ascii_case(name);
        !matches!(self.store_url.scheme(), "gs" | "gcs")
            && ["GLACIER", "DEEP_ARCHIVE", "Archive"].iter().any(is_archival)
    }

    /// The class to write with, as its store spells it. A folder's records stay warm.
    pub(super) fn class_to_send(&self) -> Option<String> {
        let class = self.storage_class.as_ref().filter(|_| !is_record(&self.path))?;
        let mut spelt = class.to_ascii_uppercase();
        if matches!(self.store_url.scheme(), "az" | "azure" | "abfs" | "abfss") {
            spelt.get_mut(1..)?.make_ascii_lowercase();
        }
        Some(spelt)
    }
}

pub(super) fn is_record(path: &object_store::path::Path) -> bool {
    path.parts().any(|part| part.as_ref() == RECORDS)
}
