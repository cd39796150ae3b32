//! Objects: one request if they are small, a multipart upload otherwise.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use object_store::{
    Attribute, Attributes, MultipartUpload, ObjectStoreExt, PutMode, PutMultipartOptions,
    PutOptions, UpdateVersion,
};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};
use tokio::task::JoinSet;

use super::outcome::{Expected, MARK, Outcome, unknown_outcome};
use crate::store::error::is_locked;
use crate::store::{Object, Place, already_exists, conflict, is_denial, store_error};

const PART_BYTES: usize = 8 << 20;
/// R2 refuses parts of unequal size, and every store more than 10,000 parts. So they stay equal for
/// as long as the rest can still reach S3's limit of 5 TiB for an object, which is up to 62 GiB.
const EQUAL_PARTS: usize = 8000;
const PARALLEL_PARTS: usize = 3;
/// A last part may be one byte, so this much before it also helps to know an object again.
const KNOWN_BYTES: usize = 4 << 10;
const CONFLICT_ATTEMPTS: u32 = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(50);

fn part_bytes(parts_sent: usize) -> usize {
    let doublings = parts_sent.checked_sub(EQUAL_PARTS).map_or(0, |beyond| 1 + beyond / 100);
    PART_BYTES << doublings.min(9)
}

/// Asks a store's transport to complete a multipart upload only on a condition. `object_store` has
/// no word for that, so it travels among the upload's extensions.
#[derive(Clone, Debug, Default)]
pub struct UploadCondition {
    /// The tag that the object must still have. Without one, it must still be absent.
    pub e_tag: Option<String>,
    /// Set by a transport that will see to it.
    pub is_accepted: Arc<AtomicBool>,
}

/// Travels among a request's extensions. A transport sets it when a try of that request has ended
/// so that it may have had its effect.
#[derive(Clone, Debug, Default)]
pub struct UploadDoubt(pub Arc<AtomicBool>);

/// Only a clear "not found" counts as absent: a refusal or an outage says nothing.
pub(super) async fn check_absent(place: &Place) -> Result<(), object_store::Error> {
    match place.store.head(&place.path).await {
        Err(object_store::Error::NotFound { .. }) => Ok(()),
        Err(error) => Err(error),
        Ok(_) => Err(object_store::Error::AlreadyExists {
            path: place.path.to_string(),
            source: "an object is there".into(),
        }),
    }
}

pub(super) struct Upload {
    place: Place,
    overwrite: bool,
    attributes: Attributes,
    buffer: Vec<u8>,
    multipart: Option<Box<dyn MultipartUpload>>,
    parts: JoinSet<object_store::Result<()>>,
    parts_sent: usize,
    end_of_parts: Vec<u8>,
    doubt: UploadDoubt,
    /// Whether all of it waits in memory, for a store that takes a condition only on one request.
    needs_one_request: bool,
}

impl Upload {
    pub(super) fn new(place: Place, overwrite: bool) -> Self {
        let mut attributes = Attributes::new();
        if let Some(class) = place.class_to_send() {
            if place.freezes_in(&class) {
                attributes.insert(MARK, uuid::Uuid::new_v4().simple().to_string().into());
            }
            attributes.insert(Attribute::StorageClass, class.into());
        }
        Self {
            attributes,
            place,
            overwrite,
            buffer: Vec::new(),
            multipart: None,
            parts: JoinSet::new(),
            parts_sent: 0,
            end_of_parts: Vec::new(),
            doubt: UploadDoubt::default(),
            needs_one_request: false,
        }
    }

    pub(super) async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.buffer.extend_from_slice(&bytes);
        if self.buffer.len() > PART_BYTES && self.multipart.is_none() && !self.needs_one_request {
            self.start_multipart().await?;
        }
        while self.multipart.is_some() && self.buffer.len() > part_bytes(self.parts_sent) {
            let rest = self.buffer.split_off(part_bytes(self.parts_sent));
            let part = std::mem::replace(&mut self.buffer, rest);
            self.end_of_parts = part[part.len() - KNOWN_BYTES..].to_vec();
            self.send(part.into()).await?;
        }
        Ok(())
    }

    async fn start_multipart(&mut self) -> Result<()> {
        let e_tag = self.place.replaces.as_ref().and_then(|old| old.e_tag.clone());
        let (condition, mut options) = (
            UploadCondition { e_tag, ..Default::default() },
            PutMultipartOptions::from(self.attributes.clone()),
        );
        if !self.overwrite {
            check_absent(&self.place).await.map_err(store_error)?;
        }
        if !self.overwrite || condition.e_tag.is_some() {
            options.extensions.insert(condition.clone());
            options.extensions.insert(self.doubt.clone());
        }
        self.multipart = Some(
            self.place
                .store
                .put_multipart_opts(&self.place.path, options)
                .await
                .map_err(store_error)?,
        );
        // A replacement that undid another could bring erased rows back, so it takes no chances.
        if self.place.replaces.is_some() && !condition.is_accepted.load(Ordering::Relaxed) {
            self.needs_one_request = true;
            self.abort_unless_complete().await;
        }
        Ok(())
    }

    async fn send(&mut self, part: Bytes) -> Result<()> {
        self.wait_until_at_most(PARALLEL_PARTS - 1).await?;
        if let Some(multipart) = &mut self.multipart {
            self.parts.spawn(multipart.put_part(part.into()));
            self.parts_sent += 1;
        }
        Ok(())
    }

    fn explain(&self, error: object_store::Error) -> Error {
        use object_store::Error::*;
        match error {
            _ if is_locked(&error) => store_error(error),
            Precondition { .. } | NotFound { .. } if self.place.replaces.is_some() => conflict(),
            Precondition { .. } => already_exists(),
            NotImplemented { .. } | NotSupported { .. }
                if !self.overwrite || self.place.replaces.is_some() =>
            {
                let message = "this needs a store with conditional writes, which keep two writers from undoing each other";
                Error::new(ErrorKind::Unsupported, message).caused_by(error)
            }
            other => store_error(other),
        }
    }

    async fn wait_until_at_most(&mut self, parts: usize) -> Result<()> {
        while self.parts.len() > parts
            && let Some(outcome) = self.parts.join_next().await
        {
            outcome.map_err(Error::internal)?.map_err(store_error)?;
        }
        Ok(())
    }

    /// Makes the object, of `size` bytes. An error of the kind `Changed` or `AlreadyExists` means that
    /// it was not made.
    pub(super) async fn complete(&mut self, size: u64) -> Result<()> {
        let last = Bytes::from(std::mem::take(&mut self.buffer));
        let mark = self.attributes.get(&MARK).map(|mark| mark.to_string());
        let mut expected = Expected { size, end: last.clone(), mark };
        let mut before = None;
        if self.multipart.is_some() {
            expected.end = [&self.end_of_parts[..], &last].concat().into();
            self.send(last.clone()).await?;
            self.wait_until_at_most(0).await?;
            match self.overwrite {
                // Only its end will be compared, which an older object may share.
                true => before = self.place.find().await.unwrap_or_default(),
                // For a store whose transport does not know the condition, this narrows the race.
                false => check_absent(&self.place).await.map_err(store_error)?,
            }
        }
        let before = self.place.check_unchanged().await?.or(before);

        for attempt in 0..CONFLICT_ATTEMPTS {
            let Err(error) = self.last_request(&last, before.as_ref()).await else {
                self.multipart = None;
                return Ok(());
            };
            let error = self.explain(error);
            if is_denial(&error) && !self.is_in_doubt() && self.multipart.is_none() {
                return Err(error);
            }
            let is_conflict = matches!(error.kind(), ErrorKind::Changed | ErrorKind::AlreadyExists);
            match expected.outcome(&self.place, before.as_ref()).await {
                Ok(Outcome::Written) => return Ok(()),
                Ok(Outcome::Untouched) if is_conflict => {
                    tokio::time::sleep(FIRST_PAUSE * (1 << attempt)).await;
                }
                Ok(Outcome::Overtaken) if self.is_in_doubt() && before.is_some() => {
                    return Err(unknown_outcome("its answer was lost, and another has followed"));
                }
                // Credentials may allow only writing.
                Err(unseen) if self.is_in_doubt() || !is_denial(&unseen) && !is_denial(&error) => {
                    return Err(unknown_outcome(unseen.message()));
                }
                _ => return Err(error),
            }
        }
        let message = "the store keeps reporting a conflict, and has written nothing; run it again";
        Err(Error::new(ErrorKind::Io, message))
    }

    fn is_in_doubt(&self) -> bool {
        self.doubt.0.load(Ordering::Relaxed)
    }

    async fn last_request(
        &mut self,
        bytes: &Bytes,
        before: Option<&Object>,
    ) -> object_store::Result<()> {
        if let Some(multipart) = &mut self.multipart {
            return multipart.complete().await.map(drop);
        }
        let mut options = PutOptions::from(match before.map(|old| old.meta.clone()) {
            // GCS replaces by generation, which the object has told and a listing does not.
            Some(old) => PutMode::Update(UpdateVersion { e_tag: old.e_tag, version: old.version }),
            None if self.overwrite => PutMode::Overwrite,
            None => PutMode::Create,
        });
        options.attributes = self.attributes.clone();
        options.extensions.insert(self.doubt.clone());
        self.place.store.put_opts(&self.place.path, bytes.clone().into(), options).await.map(drop)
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

    #[test]
    fn parts_are_equal_up_to_62_gibibytes() {
        let equal = (0..10_000).map(part_bytes).take_while(|&bytes| bytes == part_bytes(0));
        assert!(equal.sum::<usize>() >= 62 << 30);
    }
}
