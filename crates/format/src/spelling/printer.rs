//! Rows as the bytes that they were in their sources.

use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{BinaryBuilder, DictionaryArray, RecordBatch};
use arrow::datatypes::{DataType, Fields};

use super::learn::Templates;
use super::template::{Shape, Template};
use super::values::Values;
use super::{Charset, Spelling};
use crate::encoding::wire::put_sized;
use crate::error::{Error, ErrorExt, Result};

/// Of templates that are kept parsed. One takes some ten times as much then.
const MOST_PARSED_BYTES: usize = 4 << 20;

/// Prints the rows of one batch.
pub struct Printer<'a> {
    values: Values,
    spelling: &'a Spelling,
    /// The key and the template of the last row, which the next one mostly shares.
    last: Option<(usize, Arc<Template>)>,
    parsed: AHashMap<usize, Arc<Template>>,
    parsed_bytes: usize,
    text: Vec<u8>,
}

/// A row that has been printed.
#[derive(Clone, Copy, Debug)]
pub struct Printed {
    /// Its place in its source.
    pub row: u64,
    /// Its first bytes, which part it from the row above.
    pub lead: usize,
}

fn misfit() -> Error {
    Error::damaged("a row's spelling does not fit its values")
}

impl<'a> Printer<'a> {
    /// For rows that are as they were stored beside `spelling`.
    pub fn new(batch: &RecordBatch, spelling: &'a Spelling) -> Result<Self> {
        let (values, parsed) = (Values::of_columns(batch.columns())?, AHashMap::new());
        Ok(Self { values, spelling, last: None, parsed, parsed_bytes: 0, text: Vec::new() })
    }

    fn take_template(&mut self, row: usize) -> Result<(usize, Arc<Template>)> {
        let key = self.spelling.templates.keys().value(row) as usize;
        if let Some(last) = self.last.take().filter(|last| last.0 == key) {
            return Ok(last);
        }
        if let Some(template) = self.parsed.get(&key) {
            return Ok((key, template.clone()));
        }
        let json = self.spelling.template(key);
        if self.parsed_bytes > MOST_PARSED_BYTES {
            (self.parsed, self.parsed_bytes) = Default::default();
        }
        let template = Arc::new(Template::parse(json)?);
        self.parsed_bytes += json.len();
        self.parsed.insert(key, template.clone());
        Ok((key, template))
    }

    /// Appends a row that has a source, whose encoding is `charset`.
    pub fn print(&mut self, row: usize, charset: &Charset, out: &mut Vec<u8>) -> Result<Printed> {
        let (key, template) = self.take_template(row)?;
        let (start, literals) = (out.len(), self.spelling.literals.value(row));
        if !template.lead.is_empty() {
            charset.encode(template.lead.as_bytes(), out).ok_or_else(misfit)?;
        }
        let lead = out.len() - start;
        let printed = match matches!(charset, Charset::Utf8) || matches!(template.row, Shape::Bytes)
        {
            true => template.row.print_row((&self.values, row), literals, out),
            false => {
                self.text.clear();
                let printed = template.row.print_row((&self.values, row), literals, &mut self.text);
                printed.and_then(|()| charset.encode(&self.text, out))
            }
        };
        self.last = Some((key, template));
        printed.ok_or_else(misfit)?;
        Ok(Printed { row: self.spelling.rows.value(row) as u64, lead })
    }
}

/// The spelling of `new`, which holds the rows of `old` in other columns or wider types.
pub fn respelt(old: &RecordBatch, spelling: &Spelling, new: &RecordBatch) -> Result<Spelling> {
    let (mut printer, values) = (Printer::new(old, spelling)?, Values::of_columns(new.columns())?);
    let [old_type, new_type] = [old, new].map(|it| DataType::Struct(it.schema().fields().clone()));
    let (mut templates, mut keys, mut literals) =
        (Templates::default(), Vec::new(), BinaryBuilder::new());
    let mut last: Option<(usize, Template, Option<i32>)> = None;
    let (mut wanted, mut found) = (Vec::new(), Vec::new());
    for row in 0..spelling.rows() {
        if spelling.source(row).is_none() {
            keys.push(templates.key_of_literal("", false)?);
            literals.append_value([]);
            continue;
        }
        let (key, template) = printer.take_template(row)?;
        let own = spelling.literals.value(row);
        [&mut wanted, &mut found].into_iter().for_each(Vec::clear);
        template.row.print_row((&printer.values, row), own, &mut wanted).ok_or_else(misfit)?;

        let moved = match last.take().filter(|last| last.0 == key) {
            Some(last) => last,
            None => {
                let mut moved = Template::clone(&template);
                let key_there = follow(&mut moved.row, &old_type, &new_type);
                let key_there = key_there.map(|()| templates.key_of(&moved)).transpose()?.flatten();
                (key, moved, key_there)
            }
        };
        let fits = moved.1.row.print_row((&values, row), own, &mut found).is_some();
        match moved.2.filter(|_| fits && found == wanted) {
            Some(key) => {
                keys.push(key);
                literals.append_value(own);
            }
            None => {
                keys.push(templates.key_of_literal(&template.lead, template.row == Shape::Bytes)?);
                found.clear();
                put_sized(&mut found, &wanted);
                literals.append_value(&found);
            }
        }
        (last, printer.last) = (Some(moved), Some((key, template)));
    }
    let templates = DictionaryArray::try_new(keys.into(), Arc::new(templates.finish()))?;
    Ok(Spelling { templates, literals: literals.finish(), ..spelling.clone() })
}

/// Points each member at the field of its name.
fn follow(shape: &mut Shape, old: &DataType, new: &DataType) -> Option<()> {
    fn item(list: &DataType) -> Option<&DataType> {
        use DataType::{LargeList, List, Map};
        if let List(item) | LargeList(item) | Map(item, _) = list {
            Some(item.data_type())
        } else {
            None
        }
    }
    fn fields(record: &DataType) -> Option<&Fields> {
        if let DataType::Struct(fields) = record { Some(fields) } else { None }
    }
    match shape {
        Shape::List(list) => follow(&mut list.item, item(old)?, item(new)?),
        Shape::Record(record) => {
            let (old, new) = (fields(old)?, fields(new)?);
            let places: AHashMap<_, _> = new.iter().map(|field| field.name()).zip(0..).collect();
            record.members.iter_mut().try_for_each(|member| {
                let field = old.get(member.at)?;
                member.at = *places.get(field.name())?;
                follow(&mut member.shape, field.data_type(), new[member.at].data_type())
            })
        }
        _ => Some(()),
    }
}
