//! The frames of the feature `spelling`: one after each chunk, and those of recipes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::frame::{FrameHead, RECIPES, SPELLING};
use crate::encoding::wire::{Reader, put_varint};
use crate::encryption::Part;
use crate::ensure_intact;
use crate::error::{ErrorExt, Layer, Result};
use crate::layout::{ChunkInfo, Description, Header, OtherFrame, SourceRecord};
use crate::spelling::{Recipe, Spelling};

/// What the index says of those frames.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct SpellingIndex {
    /// For each frame of spelling, its first source and its last.
    pub sources: Vec<[usize; 2]>,
    /// For each frame of recipes, its sources, each with the rows that are spelt.
    pub recipes: Vec<Vec<(usize, u64)>>,
    pub ordered: bool,
}

/// Where an archive keeps what gives its sources back.
#[derive(Debug, Default)]
pub struct Originals {
    /// By the ordinal of their chunks, each with its first source and its last.
    pub chunks: BTreeMap<usize, (OtherFrame, [usize; 2])>,
    /// By the position of their sources: the frame with its recipe, and its rows that are spelt.
    pub sources: BTreeMap<usize, (OtherFrame, u64)>,
    /// Whether the rows stand source after source, as they did in those.
    pub is_ordered: bool,
}

impl Originals {
    /// `frames` are all but the chunks, each with its kind and the chunks that end where it starts.
    pub(super) fn new(
        index: SpellingIndex,
        frames: &[(u8, Option<usize>, OtherFrame)],
        header: &Header,
    ) -> Result<Self> {
        let of_kind = |kind: u8| frames.iter().filter(move |frame| frame.0 == kind);
        let mut all = Self { is_ordered: index.ordered, ..Self::default() };
        for (&(_, chunk, ref frame), &sources) in of_kind(SPELLING).zip(&index.sources) {
            all.chunks.extend(chunk.map(|chunk| (chunk, (frame.clone(), sources))));
        }
        for ((.., frame), sources) in of_kind(RECIPES).zip(&index.recipes) {
            all.sources
                .extend(sources.iter().map(|&(source, rows)| (source, (frame.clone(), rows))));
        }
        let records = &header.provenance.sources;
        let has_room = |(&source, &(_, rows)): (&usize, &(OtherFrame, u64))| {
            records.get(source).is_some_and(|record| rows <= record.rows)
        };
        ensure_intact!(
            [all.chunks.len(), of_kind(SPELLING).count()] == [index.sources.len(); 2]
                && of_kind(RECIPES).count() == index.recipes.len()
                && all.sources.iter().all(has_room),
            "its spelling is misplaced"
        );
        Ok(all)
    }

    /// The bytes that they take in the file.
    pub fn stored_bytes(&self) -> u64 {
        let frames =
            self.chunks.values().map(|it| &it.0).chain(self.sources.values().map(|it| &it.0));
        let ends: BTreeMap<u64, u64> = frames.map(|it| (it.range.start, it.range.end)).collect();
        ends.into_iter().map(|(start, end)| end - start).sum()
    }
}

impl Description {
    /// The header's sources, each with whether its bytes can be had.
    pub fn sources(&self) -> Vec<SourceRecord> {
        let record = |(position, source): (usize, &SourceRecord)| SourceRecord {
            extractable: self
                .originals
                .sources
                .get(&position)
                .is_some_and(|it| it.1 == source.rows),
            ..source.clone()
        };
        self.header.provenance.sources.iter().enumerate().map(record).collect()
    }
}

impl Header {
    fn protect(&self, part: Part, plain: Vec<u8>) -> Result<Vec<u8>> {
        self.keys().map_or(Ok(plain.clone()), |keys| keys.encrypt(part, &plain))
    }

    fn reveal(&self, part: Part, sealed: &[u8]) -> Result<Vec<u8>> {
        self.keys().map_or_else(|| Ok(sealed.to_vec()), |keys| keys.decrypt(part, sealed))
    }

    pub(super) fn seal_spelling(&self, first_row: u64, encoded: &[u8]) -> Result<Vec<u8>> {
        let mut plain = Vec::new();
        put_varint(&mut plain, first_row);
        plain.extend_from_slice(encoded);
        self.protect(Part::Spelling, plain)
    }

    pub(super) fn seal_recipes(&self, packed: Vec<u8>) -> Result<Vec<u8>> {
        self.protect(Part::Recipes, packed)
    }

    pub(super) fn spelling_in(&self, sealed: &[u8], chunk: &ChunkInfo) -> Result<Spelling> {
        let plain = self.reveal(Part::Spelling, sealed)?;
        let mut reader = Reader::new(&plain);
        ensure_intact!(reader.varint()? == chunk.first_row, "it is the spelling of other rows");
        Spelling::decode(reader.rest(), chunk.rows, self.provenance.sources.len())
    }

    pub(super) fn recipes_in(&self, sealed: &[u8]) -> Result<Vec<(usize, Recipe)>> {
        Recipe::unpack(&self.reveal(Part::Recipes, sealed)?, self.provenance.sources.len())
    }

    /// Checks and decodes the `bytes` of the frame that holds the spelling of `chunk`.
    pub fn open_spelling(
        &self,
        frame: &OtherFrame,
        bytes: &[u8],
        chunk: &ChunkInfo,
    ) -> Result<Spelling> {
        let opened = FrameHead::open(bytes, frame.range.start, &self.identity(), &frame.digest);
        let spelling = opened.and_then(|(_, sealed)| self.spelling_in(sealed, chunk));
        spelling.map_err(|error| error.in_layer(Layer::Frame))
    }

    /// Checks and decodes the `bytes` of a frame of recipes.
    pub fn open_recipes(&self, frame: &OtherFrame, bytes: &[u8]) -> Result<Vec<(usize, Recipe)>> {
        let opened = FrameHead::open(bytes, frame.range.start, &self.identity(), &frame.digest);
        let recipes = opened.and_then(|(_, sealed)| self.recipes_in(sealed));
        recipes.map_err(|error| error.in_layer(Layer::Frame))
    }
}
