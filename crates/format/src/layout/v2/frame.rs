//! Frames: all that follows the header, in pieces that can be found and checked on their own.

use super::FileId;
use crate::encoding::wire::Reader;
use crate::ensure_intact;
use crate::error::Result;
use crate::layout::{Description, Digest, OtherFrame, VersionDetails, check_digest, sha256};

pub(super) const MARKER: &[u8; 4] = b"\xf5PFR";
pub(super) const CHUNK: u8 = 1;
pub(super) const SPARE_HEADER: u8 = 2;
pub(super) const INDEX: u8 = 3;
pub(super) const CHECKSUMS: u8 = 4;
pub(super) const PARITY: u8 = 5;
pub(super) const SPARE_INDEX: u8 = 6;
pub(super) const FILTERS: u8 = 7;
pub(super) const SPELLING: u8 = 8;
pub(super) const RECIPES: u8 = 9;

/// Offsets and row numbers stay below this, so that adding a length to one cannot overflow.
pub(super) const MAX_POSITION: u64 = 1 << 62;

/// Marker, kind, file id, offset, length and sealed length.
const FIELD_BYTES: usize = 4 + 1 + 16 + 8 + 4 + 4;
pub(super) const HEAD_BYTES: usize = FIELD_BYTES + 32;

#[derive(Clone, Debug)]
pub(super) struct FrameHead {
    pub kind: u8,
    pub file_id: FileId,
    pub offset: u64,
    /// Of the whole frame.
    pub length: u32,
    /// The bytes after the head that `digest` covers. They hold the digests of any others.
    pub sealed: u32,
    pub digest: Digest,
}

/// Returns a frame up to the end of its sealed part, and its digest.
pub(super) fn seal(
    kind: u8,
    file_id: &FileId,
    offset: u64,
    sealed: &[u8],
    unsealed: usize,
) -> (Vec<u8>, Digest) {
    let length = (HEAD_BYTES + sealed.len() + unsealed) as u32;
    let fields = [
        MARKER.as_slice(),
        &[kind],
        file_id,
        &offset.to_le_bytes(),
        &length.to_le_bytes(),
        &(sealed.len() as u32).to_le_bytes(),
    ]
    .concat();
    let digest = sha256(&[&fields, sealed]);
    ([fields.as_slice(), &digest, sealed].concat(), digest)
}

impl FrameHead {
    /// Nothing is verified yet.
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(bytes);
        ensure_intact!(reader.array()? == *MARKER, "the frame marker is wrong");
        let head = Self {
            kind: reader.byte()?,
            file_id: reader.array()?,
            offset: u64::from_le_bytes(reader.array()?),
            length: u32::from_le_bytes(reader.array()?),
            sealed: u32::from_le_bytes(reader.array()?),
            digest: reader.array()?,
        };
        ensure_intact!(head.offset < MAX_POSITION, "the frame is out of place");
        ensure_intact!(head.sealed_end() <= head.end(), "the frame's lengths are wrong");
        Ok(head)
    }

    /// Verifies a frame's head and sealed part, which `bytes` must be, and returns that part.
    pub(super) fn open<'a>(
        bytes: &'a [u8],
        offset: u64,
        file_id: &FileId,
        digest: &Digest,
    ) -> Result<(Self, &'a [u8])> {
        ensure_intact!(bytes.len() >= HEAD_BYTES, "the frame is too short");
        let sealed = &bytes[HEAD_BYTES..];
        check_digest(sha256(&[&bytes[..FIELD_BYTES], sealed]), digest)?;
        let head = Self::parse(bytes)?;
        ensure_intact!(head.offset == offset, "the frame is out of place");
        check_digest(head.digest, digest)?;
        ensure_intact!(head.file_id == *file_id, "the frame belongs to another archive");
        ensure_intact!(head.sealed as usize == sealed.len(), "the frame's lengths are wrong");
        Ok((head, sealed))
    }

    pub(super) fn sealed_end(&self) -> u64 {
        self.offset + HEAD_BYTES as u64 + u64::from(self.sealed)
    }

    pub(super) fn end(&self) -> u64 {
        self.offset + u64::from(self.length)
    }
}

/// Verifies a frame that holds no rows, whatever its kind.
pub fn check_other_frame(
    description: &Description,
    frame: &OtherFrame,
    bytes: &[u8],
) -> Result<()> {
    if let VersionDetails::V2 { file_id } = &description.header.details {
        let (head, _) = FrameHead::open(bytes, frame.range.start, file_id, &frame.digest)?;
        ensure_intact!(head.end() == frame.range.end, "the frame's lengths are wrong");
    }
    Ok(())
}
