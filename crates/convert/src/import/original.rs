//! Keeping what gives one file's bytes back, during its second pass.

use std::io::{self, Read};

use arrow::array::RecordBatch;
use permafrost_format::Result;
use permafrost_format::spelling::{
    Charset, Dialect, Recipe, RecipeSlot, RowText, Speller, Spelling,
};

use super::SourceFile;
use super::encoding::{TextDecoder, TextEncoding};
use super::source::{BLOCK_BYTES, changed};
use super::tape::{Cut, Tape, check_loose};

/// How a text file was read.
pub(super) struct Reading {
    pub dialect: Box<dyn Dialect + Send>,
    /// Absent if its bytes were not decoded.
    pub encoding: Option<TextEncoding>,
    pub is_unpacked: bool,
    pub drops_totals: bool,
}

pub(super) struct Original {
    /// Its position among the sources.
    source: usize,
    slot: RecipeSlot,
    reading: Reading,
    speller: Speller,
    recipe: Recipe,
    /// Present if the same text may have come from other bytes.
    stored: Option<StoredText>,
}

impl Original {
    pub(super) fn new(
        (source, slot): (usize, RecipeSlot),
        file: &SourceFile,
        reading: Reading,
    ) -> Result<Self> {
        let charset = reading.encoding.map(TextEncoding::charset).unwrap_or_default();
        let in_doubt = reading.encoding.filter(|_| !charset.is_one_to_one());
        let stored = in_doubt.map(|encoding| StoredText::open(file, encoding)).transpose()?;
        let recipe = Recipe { charset, has_totals: reading.drops_totals, ..Recipe::default() };
        Ok(Self { source, slot, reading, speller: Speller::default(), recipe, stored })
    }

    /// `cut` is the text of `batch`, which starts at the file's `first_row`.
    pub(super) fn spell(
        &mut self,
        batch: &RecordBatch,
        cut: Cut,
        first_row: u64,
    ) -> Result<Spelling> {
        let mut end = 0;
        if let Some(first) = cut.rows.first().filter(|_| first_row == 0) {
            end = first.start;
            self.recipe.head = self.bytes_of(&cut.text[..end])?;
        }
        let mut rows = Vec::with_capacity(cut.rows.len());
        for row in cut.rows {
            let lead = &cut.text[std::mem::replace(&mut end, row.end)..row.start];
            check_loose(lead.len())?;
            rows.push(RowText { lead, body: &cut.text[row], bytes: None });
        }

        let mut others = Vec::new();
        if let Some(stored) = &mut self.stored {
            for row in &rows {
                others
                    .push(stored.take_unless_encoded(&[row.lead, row.body], &self.recipe.charset)?);
            }
        }
        rows.iter_mut().zip(&others).for_each(|(row, bytes)| row.bytes = bytes.as_deref());
        self.speller.spell((self.source, first_row), batch.columns(), &rows, &*self.reading.dialect)
    }

    fn bytes_of(&mut self, text: &[u8]) -> Result<Vec<u8>> {
        let (charset, mut bytes) = (&self.recipe.charset, Vec::new());
        let stored =
            self.stored.as_mut().map(|stored| stored.take_unless_encoded(&[text], charset));
        match stored.transpose()?.flatten() {
            Some(other) => bytes = other,
            None => charset.encode(text, &mut bytes).ok_or_else(changed)?,
        }
        check_loose(bytes.len()).map(|()| bytes)
    }

    /// To be called once `tape` has reached the end of `file`.
    pub(super) fn finish(mut self, tape: &Tape, file: &SourceFile) -> Result<()> {
        self.recipe.tail = self.bytes_of(tape.rest())?;
        if let Some(mut stored) = self.stored {
            self.recipe.tail.extend(&stored.window[stored.start..]);
            stored.reader.read_to_end(&mut self.recipe.tail)?;
        }
        if self.reading.is_unpacked {
            self.recipe.unpacked = Some(file.unpacked_fingerprint()?);
        }
        _ = self.slot.set(self.recipe);
        Ok(())
    }
}

/// A file's bytes, handed out in step with its text.
struct StoredText {
    reader: Box<dyn Read + Send>,
    window: Vec<u8>,
    start: usize,
    decoder: TextDecoder,
    /// The text that has been asked for and that the bytes so far have not given.
    owed: i64,
}

impl StoredText {
    fn open(file: &SourceFile, encoding: TextEncoding) -> Result<Self> {
        let (reader, decoder) = (file.reader()?, encoding.decoder());
        Ok(Self { reader, window: Vec::new(), start: 0, decoder, owed: 0 })
    }

    /// The next `count` bytes, or as many as there are.
    fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        if self.window.len() - self.start < count {
            self.window.drain(..std::mem::take(&mut self.start));
            let more = count.max(BLOCK_BYTES) as u64;
            (&mut self.reader).take(more).read_to_end(&mut self.window)?;
        }
        Ok(&self.window[self.start..self.window.len().min(self.start + count)])
    }

    fn advance(&mut self, count: usize) {
        let mut text = String::new();
        self.decoder.decode(&self.window[self.start..self.start + count], false, &mut text);
        self.start += count;
        self.owed -= text.len() as i64;
    }

    /// Moves past the bytes of `pieces`, and returns them if encoding each would give others.
    fn take_unless_encoded(
        &mut self,
        pieces: &[&[u8]],
        charset: &Charset,
    ) -> Result<Option<Vec<u8>>> {
        self.owed += pieces.iter().map(|piece| piece.len() as i64).sum::<i64>();
        let mut bytes = Vec::new();
        let can_encode = pieces.iter().all(|piece| charset.encode(piece, &mut bytes).is_some());
        if can_encode && self.peek(bytes.len())? == bytes {
            self.advance(bytes.len());
            return Ok(None);
        }
        bytes.clear();
        while self.owed > 0 {
            bytes.push(*self.peek(1)?.first().ok_or_else(changed)?);
            self.advance(1);
        }
        Ok(Some(bytes))
    }
}
