//! Bytes as a dictionary of phrases, and a code for each phrase of the text.
//!
//! Codes go to the symbols in order of their *classes*, the commonest first, so that pco gives each
//! about the bits that its frequency deserves. `grammar` finds the phrases and `parse` uses them.

mod grammar;
mod parse;

use grammar::Grammar;
use parse::Parser;

use super::STRIDE;
use crate::encoding::Compression;
use crate::encoding::stream::{pack, pack_codes, unpack, unpack_codes};
use crate::encoding::wire::{Reader, put_count};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};

/// The symbols that are single bytes.
const BYTES: usize = 256;
const MAX_SYMBOLS: usize = 1 << 16;
const MAX_PHRASE_BYTES: usize = STRIDE;
/// Phrases are learnt from about this much of a text, in stretches of [`STRETCH_BYTES`].
const TRAINING_BYTES: usize = 2 << 20;
const STRETCH_BYTES: usize = 16 << 10;

pub(super) fn write(bytes: &[u8], compression: Compression, out: &mut Vec<u8>) -> Result<()> {
    let stretches = bytes.chunks(STRETCH_BYTES).step_by(bytes.len() / TRAINING_BYTES + 1);
    let mut text: Vec<u16> = stretches.flatten().map(|&byte| byte.into()).collect();
    let mut grammar = Grammar::new();
    // The second time, the phrases are fitted to the whole text as it is best cut.
    for _ in 0..2 {
        grammar.grow(&mut text);
        grammar.tidy(&mut text);
        text = Parser::new(&grammar, &text).parse(bytes);
    }
    grammar.tidy(&mut text);

    let class = |&count: &u32| i64::from((count + 1).ilog2());
    let classes: Vec<i64> = grammar.counts(&text).iter().map(class).collect();
    let mut codes = vec![0; classes.len()];
    for (code, symbol) in in_code_order(&classes).into_iter().enumerate() {
        codes[symbol] = code as u16;
    }
    put_count(out, grammar.pairs.len());
    for side in 0..2 {
        let parts: Vec<i64> = grammar.pairs.iter().map(|pair| pair[side].into()).collect();
        pack(&parts, compression, out)?;
    }
    pack(&classes, compression, out)?;
    put_count(out, text.len());
    let text: Vec<u16> = text.iter().map(|&symbol| codes[usize::from(symbol)]).collect();
    pack_codes(&text, compression, out)
}

/// The symbols by descending class, and within a class in their own order.
fn in_code_order(classes: &[i64]) -> Vec<usize> {
    let mut by_class = vec![Vec::new(); 256];
    for (symbol, &class) in classes.iter().enumerate() {
        by_class[usize::from(class as u8)].push(symbol);
    }
    by_class.reverse();
    by_class.concat()
}

pub(super) fn read(reader: &mut Reader, length: usize) -> Result<Vec<u8>> {
    let phrases = reader.count(length.min(MAX_SYMBOLS - BYTES))?;
    let (lefts, rights) = (unpack(reader, phrases)?, unpack(reader, phrases)?);
    let (spellings, spans) = spell(&lefts, &rights)?;
    let order = in_code_order(&unpack(reader, spans.len())?);
    let spans: Vec<Span> = order.into_iter().map(|symbol| spans[symbol]).collect();

    let count = reader.count(length)?;
    let (mut bytes, mut end) = (vec![0; length + STRIDE], 0);
    unpack_codes(reader, count, |codes: &[u16]| {
        // A local copy stays in a register.
        let mut at = end;
        for &code in codes {
            let span = spans.get(usize::from(code));
            let span = span.ok_or_else(|| Error::damaged("a code lies outside its phrases"))?;
            let target = bytes.get_mut(at..at + STRIDE);
            let target = target.ok_or_else(|| Error::damaged("its phrases are too long"))?;
            target.copy_from_slice(&spellings[span.start()..][..STRIDE]);
            at += span.length();
        }
        end = at;
        Ok(())
    })?;
    ensure_intact!(end == length, "its phrases have the wrong length");
    bytes.truncate(length);
    Ok(bytes)
}

pub(super) fn skip(reader: &mut Reader, length: usize) -> Result<()> {
    let phrases = reader.count(length.min(MAX_SYMBOLS - BYTES))?;
    for count in [phrases, phrases, BYTES + phrases] {
        unpack(reader, count)?;
    }
    reader.count(length)?;
    reader.sized_bytes().map(drop)
}

/// Where a symbol is spelt, packed so that more of them fit the cache.
#[derive(Clone, Copy)]
struct Span(u32);

impl Span {
    fn new(start: usize, length: usize) -> Self {
        Self((start << 8 | length) as u32)
    }

    fn start(self) -> usize {
        self.0 as usize >> 8
    }

    fn length(self) -> usize {
        usize::from(self.0 as u8)
    }
}

/// The spellings of all symbols, with a stride to spare after the last, and where each lies.
fn spell(lefts: &[i64], rights: &[i64]) -> Result<(Vec<u8>, Vec<Span>)> {
    let mut spans: Vec<Span> = (0..BYTES).map(|byte| Span::new(byte, 1)).collect();
    let mut end = BYTES;
    for (&left, &right) in lefts.iter().zip(rights) {
        let (Some(left), Some(right)) = (spans.get(left as usize), spans.get(right as usize))
        else {
            return Err(Error::damaged("a phrase is made of a later one"));
        };
        let length = left.length() + right.length();
        ensure_intact!(length <= MAX_PHRASE_BYTES, "a phrase is too long");
        spans.push(Span::new(end, length));
        end += length;
    }
    let mut spellings: Vec<u8> = (0..=u8::MAX).collect();
    spellings.resize(end + STRIDE, 0);
    let mut at = BYTES;
    for &part in lefts.iter().zip(rights).flat_map(|(left, right)| [left, right]) {
        let span = spans[part as usize];
        spellings.copy_within(span.start()..span.start() + STRIDE, at);
        at += span.length();
    }
    Ok((spellings, spans))
}
