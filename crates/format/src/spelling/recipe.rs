//! What a source has beside its rows.

use std::sync::{Arc, OnceLock};

use super::Charset;
use crate::encoding::wire::{Reader, put_count, put_sized, put_varint};
use crate::encoding::{Compression, pack_bytes, unpack_bytes};
use crate::error::Result;
use crate::layout::Digest;
use crate::limits::MAX_CHUNK_BYTES;

const IS_UNPACKED: u8 = 1;
const HAS_TOTALS: u8 = 2;

/// All of a source that belongs to no row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recipe {
    /// That of the rows. `head` and `tail` are in it already.
    pub charset: Charset,
    /// The bytes before the first row.
    pub head: Vec<u8>,
    /// The bytes after the last.
    pub tail: Vec<u8>,
    /// Whether `tail` holds sums, from which an erased value could be worked out.
    pub has_totals: bool,
    /// The size and the digest of the text, if the source was compressed.
    pub unpacked: Option<(u64, Digest)>,
}

/// A reader fills it before it hands on the source's last row. It stays empty for what is no text.
pub type RecipeSlot = Arc<OnceLock<Recipe>>;

impl Recipe {
    /// Appends it as the recipe of the source at `position`, which may have lost some of its rows.
    pub(crate) fn write(&self, position: usize, is_whole: bool, out: &mut Vec<u8>) {
        put_count(out, position);
        out.push(
            u8::from(self.unpacked.is_some()) * IS_UNPACKED
                + u8::from(self.has_totals) * HAS_TOTALS,
        );
        if let Some((bytes, digest)) = &self.unpacked {
            put_varint(out, *bytes);
            out.extend(digest);
        }
        self.charset.write(out);
        put_sized(out, &self.head);
        put_sized(out, if is_whole || !self.has_totals { &self.tail } else { &[] });
    }

    /// What [`Self::write`] has written of some, as a frame holds it.
    pub(crate) fn pack(written: &[u8], compression: Compression) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        put_count(&mut out, written.len());
        pack_bytes(written, compression, &mut out).map(|()| out)
    }

    /// Each with the position of its source, of which there are `sources`.
    pub fn unpack(packed: &[u8], sources: usize) -> Result<Vec<(usize, Self)>> {
        let mut reader = Reader::new(packed);
        let length = reader.count(MAX_CHUNK_BYTES)?;
        let written = unpack_bytes(&mut reader, length)?;
        reader.finish()?;

        let (mut reader, mut recipes) = (Reader::new(&written), Vec::new());
        while !reader.rest().is_empty() {
            let (position, flags) = (reader.count(sources)?, reader.byte()?);
            crate::ensure_intact!(position.max(recipes.len()) < sources, "a recipe has no source");
            let unpacked = match flags & IS_UNPACKED {
                0 => None,
                _ => Some((reader.varint()?, reader.array()?)),
            };
            let charset = Charset::read(&mut reader)?;
            let (head, tail) = (reader.sized_bytes()?.to_vec(), reader.sized_bytes()?.to_vec());
            let has_totals = flags & HAS_TOTALS != 0;
            recipes.push((position, Self { charset, head, tail, has_totals, unpacked }));
        }
        Ok(recipes)
    }
}
