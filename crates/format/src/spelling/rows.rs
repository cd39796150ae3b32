//! The spelling of some rows: as columns beside their own, and as the bytes of a frame.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, DictionaryArray, Int32Array, Int64Array, RecordBatch,
    RecordBatchOptions,
};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::compute::FilterPredicate;
use arrow::datatypes::{DataType, Field, FieldRef, Int32Type, Schema, SchemaRef};

use crate::encoding::wire::Reader;
use crate::encoding::{Compression, pack, pack_bytes, unpack, unpack_bytes};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::limits::{MAX_CHUNK_BYTES, MAX_INDEX_BYTES};

const COLUMNS: usize = 4;
/// The source of a row that has no spelling.
const NO_SOURCE: i32 = -1;
/// Leaves room for the frame around it.
const MOST_STORED_BYTES: usize = MAX_INDEX_BYTES - 1024;

/// For each of some rows, where it stood in which source, and how it was spelt.
#[derive(Clone, Debug)]
pub struct Spelling {
    /// Positions in the provenance.
    pub(super) sources: Int32Array,
    /// From 0 in each source.
    pub(super) rows: Int64Array,
    pub(super) templates: DictionaryArray<Int32Type>,
    pub(super) literals: BinaryArray,
}

/// A chunk's spelling, and what the index says of it.
#[derive(Debug)]
pub struct EncodedSpelling {
    pub(crate) bytes: Vec<u8>,
    /// By source.
    pub(crate) rows: BTreeMap<usize, u64>,
    /// The source and the row of its first and of its last, if they ascend in between.
    pub(crate) ends: Option<[(usize, u64); 2]>,
}

impl Spelling {
    /// For rows that have none.
    pub fn absent(rows: usize) -> Self {
        let no_template = Arc::new(BinaryArray::from_vec(vec![b""]));
        Self {
            sources: vec![NO_SOURCE; rows].into(),
            rows: vec![0; rows].into(),
            templates: DictionaryArray::new(vec![0; rows].into(), no_template),
            literals: BinaryArray::new(OffsetBuffer::new_zeroed(rows), Buffer::default(), None),
        }
    }

    /// `schema`, and then the columns of a spelling.
    pub fn widen(schema: &Schema) -> SchemaRef {
        let template = DataType::Dictionary(DataType::Int32.into(), DataType::Binary.into());
        let types = [DataType::Int32, DataType::Int64, template, DataType::Binary];
        let own = types.map(|data_type| FieldRef::from(Field::new("spelling", data_type, false)));
        let fields = Vec::from_iter(schema.fields().iter().cloned().chain(own));
        Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
    }

    /// The rows of `batch` with this as their last columns. `wide` is from [`Self::widen`].
    pub fn attach(self, batch: RecordBatch, wide: &SchemaRef) -> Result<RecordBatch> {
        let Self { sources, rows, templates, literals } = self;
        let mut columns = batch.into_parts().1;
        columns.extend::<[ArrayRef; COLUMNS]>([
            Arc::new(sources),
            Arc::new(rows),
            Arc::new(templates),
            Arc::new(literals),
        ]);
        Ok(RecordBatch::try_new(wide.clone(), columns)?)
    }

    /// Undoes [`Self::attach`], for rows of `schema`.
    pub fn detach(batch: &RecordBatch, schema: &SchemaRef) -> Result<(RecordBatch, Self)> {
        let split = || {
            let (own, [sources, rows, templates, literals]) = batch.columns().split_last_chunk()?;
            let spelling = Self {
                sources: sources.as_primitive_opt()?.clone(),
                rows: rows.as_primitive_opt()?.clone(),
                templates: templates.as_dictionary_opt()?.clone(),
                literals: literals.as_binary_opt()?.clone(),
            };
            Some((own.to_vec(), spelling))
        };
        let (own, spelling) = split().ok_or_else(|| Error::internal("rows have no spelling"))?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok((RecordBatch::try_new_with_options(schema.clone(), own, &options)?, spelling))
    }

    /// How many rows it is of.
    pub fn rows(&self) -> usize {
        self.sources.len()
    }

    /// That of some of them.
    pub fn slice(&self, start: usize, rows: usize) -> Self {
        Self {
            sources: self.sources.slice(start, rows),
            rows: self.rows.slice(start, rows),
            templates: self.templates.slice(start, rows),
            literals: self.literals.slice(start, rows),
        }
    }

    /// That of the rows which `selection` keeps.
    pub fn filtered(&self, selection: &FilterPredicate) -> Result<Self> {
        Ok(Self {
            sources: selection.filter(&self.sources)?.as_primitive().clone(),
            rows: selection.filter(&self.rows)?.as_primitive().clone(),
            templates: selection.filter(&self.templates)?.as_dictionary().clone(),
            literals: selection.filter(&self.literals)?.as_binary().clone(),
        })
    }

    /// The source of a row, unless it has no spelling.
    pub fn source(&self, row: usize) -> Option<usize> {
        self.sources.value(row).try_into().ok()
    }

    /// With each source at its new `place`. Rows of one that has none lose their spelling.
    pub fn moved(self, place: impl Fn(usize) -> Option<usize>) -> Self {
        let moved = |source: i32| usize::try_from(source).ok().and_then(&place);
        let sources = self.sources.unary(|it| moved(it).map_or(NO_SOURCE, |place| place as i32));
        Self { sources, ..self }
    }

    /// The JSON of one of its templates.
    pub fn template(&self, key: usize) -> &[u8] {
        self.templates.values().as_binary::<i32>().value(key)
    }

    /// Stores nothing that these rows do not use. `None` if none of them has a spelling.
    pub fn encode(&self, compression: Compression) -> Result<Option<EncodedSpelling>> {
        let mut streams: [Vec<i64>; 4] = Default::default();
        let (mut templates, mut literals) =
            (Interned::new(self.templates.values().len()), Vec::new());
        let (mut rows, mut is_ordered) = (BTreeMap::new(), true);
        let (mut first, mut last) = (None, None);
        for (start, run) in runs(self.sources.values()) {
            let Some(source) = self.source(start) else {
                streams[0].resize(start + run, NO_SOURCE.into());
                continue;
            };
            let own = &self.rows.values()[start..start + run];
            let [low, high] = [own[0], own[run - 1]].map(|row| Some((source, row as u64)));
            is_ordered &= last < low && own.is_sorted_by(|a, b| a < b);
            (first, last) = (first.or(low), high);
            *rows.entry(source).or_default() += run as u64;

            streams[0].resize(start + run, source as i64);
            streams[1].extend(own);
            let keys = self.templates.keys().values()[start..start + run].iter();
            streams[2].extend(keys.map(|&key| templates.number(key as usize, self)));
            let offsets = &self.literals.value_offsets()[start..=start + run];
            streams[3].extend(offsets.windows(2).map(|ends| i64::from(ends[1] - ends[0])));
            literals
                .extend(&self.literals.value_data()[offsets[0] as usize..offsets[run] as usize]);
        }
        if rows.is_empty() {
            return Ok(None);
        }

        let too_large = || Error::limit("the size of a row's spelling", "128 MiB");
        if templates.text.len() + literals.len() > MAX_CHUNK_BYTES {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        for stream in streams.iter().chain([&templates.lengths]) {
            pack(stream, compression, &mut bytes)?;
        }
        pack_bytes(&templates.text, compression, &mut bytes)?;
        pack_bytes(&literals, compression, &mut bytes)?;
        let ends = first.zip(last).filter(|_| is_ordered).map(<[_; 2]>::from);
        let encoded =
            (bytes.len() <= MOST_STORED_BYTES).then_some(EncodedSpelling { bytes, rows, ends });
        encoded.ok_or_else(too_large).map(Some)
    }

    /// Undoes [`Self::encode`], for a chunk of `count` rows in a file of `sources` sources.
    pub fn decode(bytes: &[u8], count: usize, sources: usize) -> Result<Self> {
        let mut reader = Reader::new(bytes);
        let owners = unpack(&mut reader, count)?;
        let are_known = owners.iter().all(|it| (NO_SOURCE.into()..sources as i64).contains(it));
        ensure_intact!(are_known, "a row has an unknown source");
        let spelt = owners.iter().filter(|&&source| source >= 0).count();
        let mut next = || unpack(&mut reader, spelt);
        let (rows, keys, lengths) = (next()?, next()?, next()?);
        let is_in_range = |key: &i64| (0..spelt as i64).contains(key);
        ensure_intact!(keys.iter().all(is_in_range), "a row has an unknown template");
        ensure_intact!(rows.iter().all(|&row| row >= 0), "a row has no place");

        let template_count = keys.iter().max().map_or(0, |last| *last as usize + 1);
        let mut template_lengths = unpack(&mut reader, template_count)?;
        template_lengths.push(0);
        let mut room = MAX_CHUNK_BYTES;
        let templates = binary(&mut reader, template_lengths, &mut room)?;
        let literals = binary(&mut reader, spread(lengths, &owners, 0), &mut room)?;
        reader.finish()?;

        let keys = spread(keys, &owners, template_count as i64).into_iter().map(|key| key as i32);
        Ok(Self {
            rows: spread(rows, &owners, 0).into(),
            templates: DictionaryArray::try_new(keys.collect(), Arc::new(templates))?,
            sources: Int32Array::from_iter_values(owners.into_iter().map(|source| source as i32)),
            literals,
        })
    }
}

impl EncodedSpelling {
    /// What [`Spelling::decode`] takes.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Decodes it and compares it with what it was made `from`.
    pub fn read_back(&self, from: &Spelling) -> Result<()> {
        let back = Spelling::decode(&self.bytes, from.rows(), i32::MAX as usize)?;
        let mut last_keys = None;
        let mut is_same = |row: usize| {
            let keys = [&back, from].map(|it| it.templates.keys().value(row) as usize);
            back.rows.value(row) == from.rows.value(row)
                && back.literals.value(row) == from.literals.value(row)
                && (last_keys.replace(keys) == Some(keys)
                    || back.template(keys[0]) == from.template(keys[1]))
        };
        let are_same = back.sources == from.sources
            && (0..from.rows()).all(|row| from.source(row).is_none() || is_same(row));
        let message = "read-back of the spelling failed; keep the source and report this";
        if are_same { Ok(()) } else { Err(Error::internal(message)) }
    }
}

/// The templates that are in use, each once, however often a dictionary has it.
struct Interned<'a> {
    by_key: Vec<Option<i64>>,
    by_text: AHashMap<&'a [u8], i64>,
    lengths: Vec<i64>,
    text: Vec<u8>,
}

impl<'a> Interned<'a> {
    fn new(keys: usize) -> Self {
        let (lengths, text) = Default::default();
        Self { by_key: vec![None; keys], by_text: AHashMap::new(), lengths, text }
    }

    fn number(&mut self, key: usize, spelling: &'a Spelling) -> i64 {
        *self.by_key[key].get_or_insert_with(|| {
            let template = spelling.template(key);
            *self.by_text.entry(template).or_insert_with(|| {
                self.lengths.push(template.len() as i64);
                self.text.extend(template);
                self.lengths.len() as i64 - 1
            })
        })
    }
}

/// The start and the length of each stretch of equal values.
fn runs(values: &[i32]) -> impl Iterator<Item = (usize, usize)> {
    values.chunk_by(|a, b| a == b).scan(0, |start, run| {
        *start += run.len();
        Some((*start - run.len(), run.len()))
    })
}

/// `values` at the rows that have a source, and `absent` at the others.
fn spread(values: Vec<i64>, sources: &[i64], absent: i64) -> Vec<i64> {
    if values.len() == sources.len() {
        return values;
    }
    let mut values = values.into_iter();
    let own = |&source: &i64| (source >= 0).then(|| values.next()).flatten().unwrap_or(absent);
    sources.iter().map(own).collect()
}

fn binary(reader: &mut Reader, lengths: Vec<i64>, room: &mut usize) -> Result<BinaryArray> {
    let before = *room;
    for &length in &lengths {
        let left = usize::try_from(length).ok().and_then(|length| room.checked_sub(length));
        *room = left.ok_or_else(|| Error::damaged("a spelling is too long"))?;
    }
    let text = unpack_bytes(reader, before - *room)?.into_owned();
    let offsets = OffsetBuffer::from_lengths(lengths.into_iter().map(|length| length as usize));
    Ok(BinaryArray::try_new(offsets, Buffer::from_vec(text), None)?)
}
