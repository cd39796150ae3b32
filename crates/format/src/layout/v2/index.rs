//! The sparse index: JSON with an array for each field, then the digests in binary.

use arrow::array::Decimal128Array;
use arrow::datatypes::FieldRef;
use serde::{Deserialize, Serialize};

use super::chunk::{EncodedBlock, blocks_offset};
use super::chunk_limits::{RowLimit, check_chunk};
use super::frame::{CHUNK, FILTERS, FrameHead, HEAD_BYTES, INDEX};
use super::originals::{Originals, SpellingIndex};
use super::parity::Span;
use super::{Features, FileId, FilterGroup, encrypted_index};
use crate::encoding::BlockHead;
use crate::encoding::codec::{zstd_compress, zstd_decompress_bounded};
use crate::encoding::wire::{Reader, put_sized};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::layout::bounds::{self, Bounds, End, HAS_NAN, MAX_IS_CUT, MIN_IS_CUT};
use crate::layout::{
    BlockInfo, ChunkInfo, ColumnInfo, Description, Digest, Header, OtherFrame, brief, parse_json,
};
use crate::limits::{MAX_HEADER_ENTRIES, MAX_INDEX_BYTES, MAX_INDEX_ENTRIES};
use crate::options::Predictor;

/// The zstd level. An index can be large, and nothing else runs while it is compressed.
pub(super) const INDEX_LEVEL: i32 = 6;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Index {
    features: Features,
    pub original_bytes: u64,
    pub frame_kinds: Vec<u8>,
    pub frame_lengths: Vec<u32>,
    pub chunk_rows: Vec<u32>,
    pub chunk_keys: Vec<Box<str>>,
    pub columns: Vec<ColumnIndex>,
    /// Read only once a file has turned out to be damaged.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<Span>,
    /// One for each frame of filters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filters: Vec<FilterGroup>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spelling: Option<SpellingIndex>,
    /// The header's, and then each frame's.
    #[serde(skip)]
    pub digests: Vec<Digest>,
}

/// One entry in each array for each chunk.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ColumnIndex {
    pub stored: Vec<u32>,
    decoded: Vec<u32>,
    predictor: Vec<Predictor>,
    references: Vec<Box<[u16]>>,
    nulls: Vec<u32>,
    min: Vec<Option<Box<str>>>,
    max: Vec<Option<Box<str>>>,
    flags: Vec<u8>,
    /// It may be shorter than the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sum: Vec<Option<Box<str>>>,
}

impl ColumnIndex {
    /// Of a locked file. Only the lengths mean anything.
    pub(super) fn of_lengths(stored: Vec<u32>) -> Self {
        let chunks = stored.len();
        Self {
            stored,
            decoded: vec![0; chunks],
            predictor: vec![Predictor::Constant; chunks],
            references: vec![Box::default(); chunks],
            nulls: vec![0; chunks],
            min: vec![None; chunks],
            max: vec![None; chunks],
            flags: vec![0; chunks],
            sum: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, encoded: &EncodedBlock) {
        let EncodedBlock { block, bounds, null_count, sum, .. } = encoded;
        if let Some(sum) = sum {
            self.sum.resize(self.stored.len(), None);
            self.sum.push(Some(sum.to_string().into()));
        }
        self.stored.push(block.bytes.len() as u32);
        self.decoded.push(block.head.decoded_bytes as u32);
        self.predictor.push(block.predictor);
        self.references.push(block.head.references.iter().map(|&column| column as u16).collect());
        self.nulls.push(*null_count as u32);
        self.min.push(bounds.min.as_deref().map(Box::from));
        self.max.push(bounds.max.as_deref().map(Box::from));
        self.flags.push(bounds.flags);
    }

    /// The predictor, the bounds, the number of nulls and the sum in one chunk.
    pub(super) fn entry(&self, chunk: usize) -> (Predictor, Bounds, usize, Option<i128>) {
        let text = |bounds: &[Option<Box<str>>]| bounds[chunk].as_deref().map(str::to_owned);
        let bounds =
            Bounds { min: text(&self.min), max: text(&self.max), flags: self.flags[chunk] };
        (self.predictor[chunk], bounds, self.nulls[chunk] as usize, self.sum(chunk))
    }

    fn sum(&self, chunk: usize) -> Option<i128> {
        self.sum.get(chunk)?.as_ref()?.parse().ok()
    }

    fn has_length(&self, chunks: usize) -> bool {
        let Self { stored, decoded, predictor, references, nulls, min, max, flags, .. } = self;
        [
            stored.len(),
            decoded.len(),
            predictor.len(),
            references.len(),
            nulls.len(),
            min.len(),
            max.len(),
            flags.len(),
        ] == [chunks; 8]
    }

    fn describe(self, field: &FieldRef) -> Result<ColumnInfo> {
        let parse = |end: End, texts: &[Option<Box<str>>], doubts: u8| {
            let usable = texts
                .iter()
                .zip(&self.flags)
                .map(|(text, flags)| text.as_deref().filter(|_| flags & doubts == 0));
            bounds::parse(field.data_type(), end, usable)
        };
        // NaN sorts outside every number, so beside one the bounds say nothing.
        let (min, max) =
            (parse(End::Lower, &self.min, HAS_NAN)?, parse(End::Upper, &self.max, HAS_NAN)?);
        let exact = match min.data_type().is_floating() || self.flags.iter().any(|&it| it != 0) {
            true => [
                parse(End::Exact, &self.min, HAS_NAN | MIN_IS_CUT)?,
                parse(End::Exact, &self.max, HAS_NAN | MAX_IS_CUT)?,
            ],
            false => [min.clone(), max.clone()],
        };
        let sums = || Decimal128Array::from_iter((0..self.flags.len()).map(|it| self.sum(it)));
        Ok(ColumnInfo {
            min,
            max,
            exact: Some(exact),
            sums: (!self.sum.is_empty()).then(sums),
            null_counts: self
                .nulls
                .iter()
                .map(|&count| u64::from(count))
                .collect::<Vec<_>>()
                .into(),
            predictors: self.predictor,
        })
    }
}

/// The entries that an index at `start` may have. Each block and frame takes more bytes of the file
/// than it has entries, so a small file cannot make its reader parse much.
pub(super) fn most_entries(start: u64) -> usize {
    (MAX_INDEX_ENTRIES as u64).min(MAX_HEADER_ENTRIES as u64 + start) as usize
}

impl Index {
    pub(super) fn to_payload(&self, header: &Header) -> Result<Vec<u8>> {
        let json = zstd_compress(&serde_json::to_vec(self).map_err(Error::internal)?, INDEX_LEVEL)?;
        let mut payload = Vec::new();
        match header.keys() {
            Some(keys) => encrypted_index::put(&mut payload, self, &json, keys, &header.digest)?,
            None => put_sized(&mut payload, &json),
        }
        payload.extend_from_slice(self.digests.as_flattened());
        Ok(payload)
    }

    pub(super) fn from_json(compressed: &[u8], start: u64) -> Result<Self> {
        let json = zstd_decompress_bounded(compressed, MAX_INDEX_BYTES)?;
        let most_entries = most_entries(start);
        let parsed = parse_json::<Self>(&json, most_entries).and_then(|index| {
            ensure_intact!(index.features.required.is_empty(), "it needs a feature");
            Ok(index)
        });
        parsed.or_else(|error| {
            Features::read(&json, most_entries, &[])?;
            check_predictor_names(&json, most_entries)?;
            Err(error)
        })
    }

    pub(super) fn from_payload(header: &Header, payload: &[u8], start: u64) -> Result<Self> {
        let mut reader = Reader::new(payload);
        let mut index = match header.is_confidential() {
            true => encrypted_index::read(&mut reader, header, start)?,
            false => Self::from_json(reader.sized_bytes()?, start)?,
        };
        let (digests, rest) = reader.rest().as_chunks();
        let (frames, chunks) = (index.frame_kinds.len(), index.chunk_rows.len());
        ensure_intact!(
            rest.is_empty()
                && (digests.len(), index.frame_lengths.len(), index.chunk_keys.len())
                    == (frames + 1, frames, chunks)
                && index.frame_kinds.iter().filter(|&&kind| kind == CHUNK).count() == chunks
                && index.columns.iter().all(|column| column.has_length(chunks)),
            "its arrays differ in length"
        );
        index.digests = digests.to_vec();
        Ok(index)
    }

    fn chunk(&self, ordinal: usize, first_row: u64, frame: OtherFrame) -> Result<ChunkInfo> {
        let mut offset = frame.range.start + blocks_offset(self.columns.len());
        let block = |column: &ColumnIndex| {
            let references =
                column.references[ordinal].iter().map(|&other| usize::from(other)).collect();
            let head = BlockHead { decoded_bytes: column.decoded[ordinal] as usize, references };
            let block = BlockInfo { offset, length: column.stored[ordinal], head };
            offset = block.range().end;
            block
        };
        let chunk = ChunkInfo {
            first_row,
            rows: self.chunk_rows[ordinal] as usize,
            key: self.chunk_keys[ordinal].to_string(),
            body: frame.range.clone(),
            digest: frame.digest,
            blocks: self.columns.iter().map(block).collect(),
            frame: frame.range,
        };
        ensure_intact!(offset == chunk.frame.end, "the blocks of chunk {ordinal} do not fill it");
        let null_counts_fit =
            self.columns.iter().all(|column| column.nulls[ordinal] as usize <= chunk.rows);
        ensure_intact!(null_counts_fit, "chunk {ordinal} has more nulls than rows");
        Ok(chunk)
    }
}

/// The index's digest is right, so a name that is not known here is one that a later release has.
fn check_predictor_names(json: &[u8], most_entries: usize) -> Result<()> {
    #[derive(Deserialize)]
    struct Columns<'a> {
        #[serde(borrow)]
        columns: Vec<Names<'a>>,
    }
    #[derive(Deserialize)]
    struct Names<'a> {
        #[serde(borrow)]
        predictor: Vec<&'a str>,
    }
    let Ok(Columns { columns }) = parse_json(json, most_entries) else {
        return Ok(());
    };
    let mut names = columns.iter().flat_map(|column| &column.predictor);
    match names.find(|name| name.parse::<Predictor>().is_err()) {
        Some(name) => Err(Error::newer(format_args!("it has the predictor {:?}", brief(name)))),
        None => Ok(()),
    }
}

pub(in crate::layout) fn parse_index(
    header: &Header,
    file_id: &FileId,
    frame: &[u8],
    start: u64,
    digest: Digest,
) -> Result<Description> {
    let (head, payload) = FrameHead::open(frame, start, file_id, &digest)?;
    ensure_intact!(
        head.kind == INDEX && head.length as usize == frame.len(),
        "the last frame is not an index"
    );
    describe(header, payload, start, digest)
}

/// `payload` is the sealed part of an index at `start`, whose digest was right.
pub(in crate::layout) fn describe(
    header: &Header,
    payload: &[u8],
    start: u64,
    digest: Digest,
) -> Result<Description> {
    let mut index = Index::from_payload(header, payload, start)?;
    let mut filters = std::mem::take(&mut index.filters);
    let mut unplaced = filters.iter_mut();
    ensure_intact!(index.digests[0] == header.digest, "it belongs to another header");
    ensure_intact!(
        index.columns.len() == header.schema.fields().len(),
        "it has the wrong number of columns"
    );
    let (mut chunks, mut other_frames) = (Vec::<ChunkInfo>::new(), Vec::new());
    let (row_limit, mut kinds) = (RowLimit::of(&header.schema), Vec::new());
    // Frames follow each other without gaps, so their ranges can neither overlap nor stray.
    let mut offset = header.length;
    for ((&kind, &length), &digest) in
        index.frame_kinds.iter().zip(&index.frame_lengths).zip(&index.digests[1..])
    {
        let frame = OtherFrame { range: offset..offset + u64::from(length), digest };
        offset = frame.range.end;
        if kind == CHUNK {
            let first_row = chunks.last().map_or(0, |chunk| chunk.row_range().end);
            let chunk = index.chunk(chunks.len(), first_row, frame)?;
            check_chunk(&chunk, row_limit)?;
            chunks.push(chunk);
        } else {
            ensure_intact!(
                (HEAD_BYTES..=MAX_INDEX_BYTES).contains(&(length as usize)),
                "a frame's length is out of range"
            );
            if kind == FILTERS
                && let Some(group) = unplaced.next()
            {
                group.frame_start = frame.range.start;
                ensure_intact!(
                    group.fits(&frame.range, header, chunks.len()),
                    "its Bloom filters are misplaced"
                );
            }
            let follows_chunk = chunks.last().is_some_and(|it| it.frame.end == frame.range.start);
            kinds.push((kind, follows_chunk.then(|| chunks.len() - 1), frame.clone()));
            other_frames.push(frame);
        }
    }
    ensure_intact!(unplaced.next().is_none(), "a frame of Bloom filters is missing");
    ensure_intact!(offset == start, "its frames do not fill the file");
    let originals = index.spelling.map(|spelling| Originals::new(spelling, &kinds, header));
    let columns = index
        .columns
        .into_iter()
        .zip(header.schema.fields())
        .map(|(column, field)| column.describe(field));
    Ok(Description {
        columns: columns.collect::<Result<_>>()?,
        header: header.clone(),
        chunks,
        other_frames,
        filters,
        originals: originals.transpose()?.unwrap_or_default(),
        original_bytes: index.original_bytes,
        digest,
        stored_index: payload.into(),
        bytes_repaired: 0,
    })
}
