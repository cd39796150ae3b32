//! Objects: one request if they are small, a multipart upload otherwise.

use object_store::{MultipartUpload, ObjectStoreExt, PutMode};
use tokio::task::JoinSet;

use crate::archive::Place;
use crate::error::{Error, ErrorExt, Result};

const FIRST_PART_BYTES: usize = 8 << 20;
const PARALLEL_PARTS: usize = 3;

/// Doubling every thousand parts keeps within S3's limits of 10,000 parts of 5 GiB, and
/// reaches its limit of 5 TiB for an object.
fn part_bytes(parts_sent: usize) -> usize {
    FIRST_PART_BYTES << (parts_sent / 1000).min(9)
}

pub(super) struct Upload {
    place: Place,
    overwrite: bool,
    buffer: Vec<u8>,
    multipart: Option<Box<dyn MultipartUpload>>,
    parts: JoinSet<object_store::Result<()>>,
    parts_sent: usize,
}

impl Upload {
    pub(super) fn new(place: Place, overwrite: bool) -> Self {
        Self {
            place,
            overwrite,
            buffer: Vec::new(),
            multipart: None,
            parts: JoinSet::new(),
            parts_sent: 0,
        }
    }

    pub(super) async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.buffer.extend_from_slice(&bytes);
        // Parts are cut to equal sizes, which some stores insist on.
        while self.buffer.len() > part_bytes(self.parts_sent) {
            let rest = self.buffer.split_off(part_bytes(self.parts_sent));
            let part = std::mem::replace(&mut self.buffer, rest);
            self.send(part).await?;
        }
        Ok(())
    }

    async fn send(&mut self, part: Vec<u8>) -> Result<()> {
        self.wait_until_at_most(PARALLEL_PARTS - 1).await?;
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            empty => empty.insert(self.place.store.put_multipart(&self.place.path).await?),
        };
        self.parts.spawn(multipart.put_part(part.into()));
        self.parts_sent += 1;
        Ok(())
    }

    async fn wait_until_at_most(&mut self, parts: usize) -> Result<()> {
        while self.parts.len() > parts
            && let Some(outcome) = self.parts.join_next().await
        {
            outcome.map_err(Error::internal)??;
        }
        Ok(())
    }

    pub(super) async fn complete(&mut self) -> Result<()> {
        let last = std::mem::take(&mut self.buffer);
        let Place { store, path, .. } = self.place.clone();
        if self.multipart.is_none() {
            let mode = if self.overwrite { PutMode::Overwrite } else { PutMode::Create };
            store.put_opts(&path, last.into(), mode.into()).await?;
            return Ok(());
        }
        self.send(last).await?;
        self.wait_until_at_most(0).await?;
        // A multipart upload cannot be made conditional, so this narrows the race but leaves it.
        if !self.overwrite && store.head(&path).await.is_ok() {
            return Err(Error::already_exists());
        }
        if let Some(multipart) = &mut self.multipart {
            multipart.complete().await?;
        }
        self.multipart = None;
        Ok(())
    }

    pub(super) async fn abort_unless_complete(&mut self) {
        self.parts.shutdown().await;
        if let Some(mut multipart) = self.multipart.take() {
            // The failure that led here is the one worth reporting.
            let _ = multipart.abort().await;
        }
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let (Some(mut multipart), Ok(runtime)) =
            (self.multipart.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move { multipart.abort().await });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::part_bytes;

    #[test]
    fn ten_thousand_parts_reach_five_tebibytes() {
        assert!((0..10_000).map(part_bytes).all(|bytes| (5 << 20..=5 << 30).contains(&bytes)));
        assert!((0..10_000).map(part_bytes).sum::<usize>() >= 5 << 40);
    }
}
