//! A path is listed to find its columns. The scan that follows at once need not list it again.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use permafrost_core::table::{Member, Version};
use permafrost_format::Result;

/// A view or a data frame may be scanned much later, when a file has gone behind the manifest's back.
const LIFETIME: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) struct FirstListing {
    members: Mutex<Option<Vec<Member>>>,
    version: Version,
    made: Instant,
}

impl FirstListing {
    pub(super) fn new(members: Vec<Member>, version: Version) -> Self {
        Self { members: Mutex::new(Some(members)), version, made: Instant::now() }
    }

    /// The members, once, unless something has been committed since.
    pub(super) async fn take(&self) -> Result<Option<Vec<Member>>> {
        let members = self.members.lock().unwrap_or_else(PoisonError::into_inner).take();
        let is_fresh = members.is_some() && self.made.elapsed() < LIFETIME;
        Ok(if is_fresh && self.version.is_newest().await? { members } else { None })
    }
}
