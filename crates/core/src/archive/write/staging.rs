//! The folder in which one write's files wait for its commit.

use futures::{StreamExt, TryStreamExt};

use crate::archive::{Place, blocking};

/// Unique to a write. The time comes first, so that a folder's files list in the order of their writes.
pub fn new_write_id() -> String {
    let unique = uuid::Uuid::new_v4().simple().to_string();
    format!("{}-{}", chrono::Utc::now().format("%Y%m%dT%H%M%S%3f"), &unique[..8])
}

/// Discards its files if it is dropped before [`Staging::keep`], as on Ctrl-C.
pub struct Staging {
    pub place: Place,
    is_kept: bool,
}

impl Staging {
    pub(in crate::archive) fn new(place: Place) -> Self {
        Self { place, is_kept: false }
    }

    pub fn keep(&mut self) {
        self.is_kept = true;
    }

    /// A failure here leaves only files that readers ignore.
    pub(in crate::archive) async fn discard(&mut self) {
        self.keep();
        discard(self.place.clone()).await;
    }
}

async fn discard(Place { store, path, local_path, .. }: Place) {
    let Some(folder) = local_path else {
        let paths = store.list(Some(&path)).map_ok(|meta| meta.location).boxed();
        store.delete_stream(paths).count().await;
        return;
    };
    let removed = blocking(move || {
        std::fs::remove_dir_all(&folder)?;
        // A manifest's folder that was made only for staging goes too.
        let parent =
            folder.parent().filter(|parent| parent.ends_with(crate::archive::manifest::FOLDER));
        Ok(parent.map_or(Ok(()), std::fs::remove_dir)?)
    });
    let _ = removed.await;
}

impl Drop for Staging {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) = (self.is_kept, tokio::runtime::Handle::try_current()) {
            runtime.spawn(discard(self.place.clone()));
        }
    }
}
