//! Finding the templates and the literals of rows, from their text and their values.
//!
//! Most rows print right with the template of the row above, and nothing more is done for them. For
//! any other, its format's [`Dialect`] gives an outline, and the template is changed to fit that.

mod moments;
mod numbers;
mod shapes;
mod styles;

use std::ops::Range;
use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{Array, ArrayRef, BinaryArray, BinaryBuilder, DictionaryArray, Int64Array};
use rayon::prelude::*;

use self::shapes::Fitting;
pub(super) use self::styles::Evidence;
use super::Spelling;
use super::template::{Shape, Template};
use super::values::Values;
use crate::encoding::wire::put_sized;
use crate::error::Result;

/// Rows that one thread takes. It is fixed, so that the result is the same on any machine.
const SLICE_ROWS: usize = 2048;
/// The first rows of a source, which one thread learns from before the others start.
const FIRST_LESSON_ROWS: usize = 256;
/// A longer lead is no punctuation, so it is a literal together with its row.
const MOST_LEAD_BYTES: usize = 1024;
/// Templates may take this many times the size of their rows, and [`FREE_TEMPLATE_BYTES`].
const TEMPLATE_BYTES_PER_BYTE: usize = 8;
const FREE_TEMPLATE_BYTES: usize = 1 << 20;
/// A change to fit one item of a list may spoil an earlier one.
const MOST_FITTINGS: usize = 4;

/// Where the values stand in a row's text.
#[derive(Clone, Debug)]
pub enum Outline {
    /// One value, with its quotes and its padding.
    Value(Range<usize>),
    /// A row, a struct or the entry of a map.
    Record(Range<usize>, Vec<Part>),
    /// A list or a map.
    List(Range<usize>, Vec<Outline>),
}

/// A member of a record.
#[derive(Clone, Debug)]
pub struct Part {
    /// Its column, or its field.
    pub at: usize,
    /// Where its key starts, or else its value.
    pub start: usize,
    /// Its value.
    pub outline: Outline,
}

impl Outline {
    /// All its text.
    pub fn span(&self) -> Range<usize> {
        let (Self::Value(span) | Self::Record(span, _) | Self::List(span, _)) = self;
        span.clone()
    }
}

/// What a format knows of its rows. A mistake here costs only size.
pub trait Dialect: Sync {
    /// Takes a row apart.
    fn outline(&self, row: &[u8]) -> Option<Outline>;

    /// The separator, the quote and the escape of delimited text.
    fn marks(&self) -> [Option<u8>; 3] {
        [None; 3]
    }

    /// Whether strings are those of JSON.
    fn is_json(&self) -> bool {
        false
    }
}

/// One row of a source, decoded.
#[derive(Clone, Copy, Debug)]
pub struct RowText<'a> {
    /// What parts it from the row above.
    pub lead: &'a [u8],
    /// The row itself.
    pub body: &'a [u8],
    /// The source's bytes for both, if encoding them would give others.
    pub bytes: Option<&'a [u8]>,
}

/// Spells the rows of one source, batch after batch.
#[derive(Clone, Debug, Default)]
pub struct Speller {
    template: Template,
    /// Whether the last rows went on changing the template, so that learning it first is in vain.
    is_restless: bool,
}

impl Speller {
    /// `rows` gave `columns`, and start at `first_row` of the source at `source`.
    pub fn spell(
        &mut self,
        (source, first_row): (usize, u64),
        columns: &[ArrayRef],
        rows: &[RowText],
        dialect: &dyn Dialect,
    ) -> Result<Spelling> {
        let values = Values::of_columns(columns)?;
        let slices = rows.chunks(SLICE_ROWS).enumerate();
        let slices = Vec::from_iter(slices.map(|(number, rows)| Slice {
            values: &values,
            first: number * SLICE_ROWS,
            rows,
            dialect,
        }));
        // So that not every thread starts from nothing.
        if let Some(first) = slices.first().filter(|_| first_row == 0) {
            self.pass(&first.start(FIRST_LESSON_ROWS), true)?;
            shapes::forget_unused(&mut self.template.row);
        }
        let spell = |slice: &Slice| {
            let mut speller = self.clone();
            Ok((speller.spell_slice(slice)?, speller))
        };
        let slices: Vec<_> = slices.par_iter().map(spell).collect::<Result<_>>()?;

        let (mut keys, mut templates) = (Vec::with_capacity(rows.len()), BinaryBuilder::new());
        let (mut literals, mut count) = (BinaryBuilder::with_capacity(rows.len(), 0), 0);
        for (parts, speller) in slices {
            for mut spelt in parts {
                let own = spelt.templates.finish();
                keys.extend(spelt.keys.iter().map(|key| key + count));
                count += own.len() as i32;
                templates.append_array(&own)?;
                literals.append_array(&spelt.literals.finish())?;
            }
            *self = speller;
        }
        Ok(Spelling {
            sources: vec![source as i32; rows.len()].into(),
            rows: Int64Array::from_iter_values((first_row as i64..).take(rows.len())),
            templates: DictionaryArray::try_new(keys.into(), Arc::new(templates.finish()))?,
            literals: literals.finish(),
        })
    }

    /// A template that has learnt from all the rows mostly fits them all, so the rows before its last
    /// change are spelt again.
    fn spell_slice(&mut self, slice: &Slice) -> Result<Vec<Spelt>> {
        let mut parts = vec![self.pass(slice, !self.is_restless)?];
        let left = slice.rows.len() - parts[0].keys.len();
        if left > 0 {
            parts.insert(0, self.pass(&slice.start(left), false)?);
        }
        self.is_restless = parts[0].has_changed && (left > 0 || self.is_restless);
        shapes::forget_unused(&mut self.template.row);
        Ok(parts)
    }

    /// A rehearsal keeps only the rows since the template's last change.
    fn pass(&mut self, slice: &Slice, is_rehearsal: bool) -> Result<Spelt> {
        let text_bytes: usize = slice.rows.iter().map(|row| row.body.len()).sum();
        let room = FREE_TEMPLATE_BYTES + TEMPLATE_BYTES_PER_BYTE * text_bytes;
        let (mut spelt, mut key) = (Spelt::default(), None);
        let (mut literals, mut printed) = (Vec::new(), Vec::new());
        for (index, row) in (slice.first..).zip(slice.rows) {
            let mut is_right = |template: &Template, literals: &[u8]| {
                printed.clear();
                template.row.print_row((slice.values, index), literals, &mut printed).is_some()
                    && printed == row.body
                    && is_same(&template.lead, row.lead)
            };
            // Most rows choose the styles of the row above.
            let mut fits = row.bytes.is_none() && is_right(&self.template, &literals);
            if !fits && row.bytes.is_none() {
                if self.fit(slice, index, &mut literals) {
                    if is_rehearsal {
                        spelt = Spelt::default();
                    }
                    (spelt.has_changed, key) = (true, None);
                }
                fits = is_right(&self.template, &literals);
            }
            if fits && key.is_none() {
                key = Some(spelt.templates.key_within(&self.template, room)?);
            }
            match key.flatten().filter(|_| fits) {
                Some(key) => spelt.push(key, &literals),
                None => {
                    literals.clear();
                    spelt.push_as_literal(row)?;
                }
            }
        }
        Ok(spelt)
    }

    /// Changes the template to suit a row, and returns whether it had to.
    fn fit(&mut self, slice: &Slice, index: usize, literals: &mut Vec<u8>) -> bool {
        let row = &slice.rows[index - slice.first];
        let (Some(lead), Some(outline)) = (short_lead(row), slice.dialect.outline(row.body)) else {
            return false;
        };
        let mut has_changed = self.template.lead != lead;
        lead.clone_into(&mut self.template.lead);
        for _ in 0..MOST_FITTINGS {
            literals.clear();
            let mut fitting = Fitting::new(row.body, slice.dialect, literals);
            fitting.fit(&mut self.template.row, &outline, (slice.values, index));
            if !fitting.has_changed {
                break;
            }
            has_changed = true;
        }
        has_changed
    }
}

/// For marks, which are so short that a call to compare them would be most of the cost.
fn is_same(mark: &str, text: &[u8]) -> bool {
    mark.len() == text.len() && mark.bytes().zip(text).all(|(own, other)| own == *other)
}

fn short_lead<'a>(row: &RowText<'a>) -> Option<&'a str> {
    str::from_utf8(row.lead).ok().filter(|lead| lead.len() <= MOST_LEAD_BYTES)
}

struct Slice<'a> {
    values: &'a Values,
    /// The place of its first row among `values`.
    first: usize,
    rows: &'a [RowText<'a>],
    dialect: &'a dyn Dialect,
}

impl Slice<'_> {
    fn start(&self, rows: usize) -> Self {
        Self { rows: &self.rows[..rows.min(self.rows.len())], ..*self }
    }
}

#[derive(Default)]
struct Spelt {
    templates: Templates,
    keys: Vec<i32>,
    literals: BinaryBuilder,
    has_changed: bool,
}

impl Spelt {
    fn push(&mut self, key: i32, literals: &[u8]) {
        self.keys.push(key);
        self.literals.append_value(literals);
    }

    fn push_as_literal(&mut self, row: &RowText) -> Result<()> {
        let (lead, mut literal) = (short_lead(row).filter(|_| row.bytes.is_none()), Vec::new());
        match (row.bytes, lead) {
            (Some(bytes), _) => put_sized(&mut literal, bytes),
            (None, Some(_)) => put_sized(&mut literal, row.body),
            (None, None) => put_sized(&mut literal, &[row.lead, row.body].concat()),
        }
        let key = self.templates.key_of_literal(lead.unwrap_or_default(), row.bytes.is_some())?;
        self.push(key, &literal);
        Ok(())
    }
}

/// Distinct templates, as they are stored.
#[derive(Default)]
pub(super) struct Templates {
    /// One that a reader would refuse has no key.
    keys: AHashMap<Template, Option<i32>>,
    stored: Vec<Vec<u8>>,
    bytes: usize,
}

impl Templates {
    pub(super) fn key_of(&mut self, template: &Template) -> Result<Option<i32>> {
        self.key_within(template, usize::MAX)
    }

    /// A new one gets no key once the others take `room` bytes.
    fn key_within(&mut self, template: &Template, room: usize) -> Result<Option<i32>> {
        match self.keys.get(template) {
            None if self.bytes < room => {}
            known => return Ok(known.copied().flatten()),
        }
        let json = template.to_bytes()?;
        let parsed = Template::parse(&json).ok().filter(|parsed| parsed == template);
        let key = parsed.is_some().then_some(self.stored.len() as i32);
        self.bytes += json.len();
        self.stored.extend(key.map(|_| json));
        self.keys.insert(parsed.unwrap_or_else(|| template.clone()), key);
        Ok(key)
    }

    pub(super) fn key_of_literal(&mut self, lead: &str, is_encoded: bool) -> Result<i32> {
        let row = if is_encoded { Shape::Bytes } else { Shape::Literal };
        let key = self.key_of(&Template { lead: lead.to_owned(), row })?;
        key.ok_or_else(|| crate::ErrorExt::internal("a template does not read back"))
    }

    pub(super) fn finish(&mut self) -> BinaryArray {
        BinaryArray::from_iter_values(std::mem::take(&mut self.stored))
    }
}
