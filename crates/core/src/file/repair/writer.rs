//! Writing the parts of a repaired file, from the thread that finds them.

use permafrost_format::layout::{Description, TRAILER_BYTES};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};
use tokio::sync::mpsc;

use super::Source;
use super::parts::Part;

/// What is handed to the output at a time.
const PIECE_BYTES: usize = 1 << 20;

pub(super) struct Outcome {
    pub description: Description,
    pub size: u64,
    pub was_damaged: bool,
    pub bytes_repaired: u64,
}

/// Sends nothing until a part turns out to be damaged, so that an intact file costs no write.
pub(super) struct LazyWriter {
    input: Source,
    sender: mpsc::Sender<Vec<u8>>,
    piece: Vec<u8>,
    /// Until writing starts: the checksum of the parts so far. They are read again then, and this
    /// shows that they are still what was verified, for far less than hashing them again.
    skipped: Option<crc32fast::Hasher>,
    was_damaged: bool,
    bytes_repaired: u64,
}

impl LazyWriter {
    pub(super) fn new(input: Source, sender: mpsc::Sender<Vec<u8>>, always_writes: bool) -> Self {
        let skipped = (!always_writes).then(crc32fast::Hasher::new);
        Self { input, sender, piece: Vec::new(), skipped, was_damaged: false, bytes_repaired: 0 }
    }

    pub(super) fn push(&mut self, part: Part) -> Result<()> {
        if !part.is_from_first {
            self.was_damaged = true;
            self.bytes_repaired += self.input.bytes_unlike(part.offset, &part.bytes)?;
            self.start_writing(part.offset)?;
        }
        match &mut self.skipped {
            Some(checksum) => checksum.update(&part.bytes),
            None => self.write(&part.bytes)?,
        }
        Ok(())
    }

    /// Catches up on the first `length` bytes, if they were skipped.
    fn start_writing(&mut self, length: u64) -> Result<()> {
        let Some(expected) = self.skipped.take() else {
            return Ok(());
        };
        let mut actual = crc32fast::Hasher::new();
        for start in (0..length).step_by(PIECE_BYTES) {
            let bytes = self.input.read(start..length.min(start + PIECE_BYTES as u64))?;
            actual.update(&bytes);
            self.write(&bytes)?;
        }
        if actual.finalize() != expected.finalize() {
            return Err(Error::new(ErrorKind::Io, "reading it twice gave different bytes"));
        }
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.piece.extend_from_slice(bytes);
        if self.piece.len() >= PIECE_BYTES { self.send() } else { Ok(()) }
    }

    fn send(&mut self) -> Result<()> {
        let piece = std::mem::take(&mut self.piece);
        self.sender.blocking_send(piece).map_err(|_| Error::internal("the writer stopped"))
    }

    pub(super) fn finish(mut self, description: Description, size: u64) -> Result<Outcome> {
        if self.input.size() > size {
            self.input.check_is_alone(size.saturating_sub(TRAILER_BYTES as u64))?;
            self.was_damaged = true;
            self.bytes_repaired += self.input.size() - size;
            self.start_writing(size)?;
        }
        if self.skipped.is_none() {
            self.send()?;
        }
        Ok(Outcome {
            description,
            size,
            was_damaged: self.was_damaged,
            bytes_repaired: self.bytes_repaired,
        })
    }
}
