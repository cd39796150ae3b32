//! Putting values together from their templates and lanes.

use std::borrow::Cow;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Int64Type;

use super::print::{ROOM, print};
use super::{Format, Kind, MAX_DIGITS, tables};
use crate::encoding::decode::Decoder;
use crate::encoding::nulls::compact;
use crate::encoding::stream::unpack;
use crate::encoding::text::{STRIDE, TextValues, plain, valid_values};
use crate::encoding::wire::unknown_tag;
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};

/// What each piece adds to the decoded length.
pub(super) const PIECE_BYTES: usize = 64;

#[derive(Clone, Copy)]
struct Piece {
    literal_start: u32,
    literal_length: u32,
    format: Format,
    lane: u32,
}

struct Templates {
    /// With a stride to spare after the last.
    literals: Vec<u8>,
    /// Those of each template in turn.
    pieces: Vec<Piece>,
    spans: Vec<Range<usize>>,
}

pub(in crate::encoding::text) fn read(decoder: &mut Decoder, count: usize) -> Result<TextValues> {
    decoder.reader.byte()?;
    let total = decoder.reader.count(decoder.allowance.left())?;
    decoder.allowance.spend(total, 1)?;
    let templates = Templates::read(decoder, count)?;
    let chosen = unpack(&mut decoder.reader, count)?;
    let mut uses = 0usize;
    for &template in &chosen {
        let span = templates.spans.get(template as usize);
        uses =
            uses.saturating_add(span.ok_or_else(|| Error::damaged("a template is missing"))?.len());
    }
    // Pieces that print nothing would take time without end.
    ensure_intact!(uses <= total + count, "its templates have too many pieces");
    templates.fill(&chosen, &tables::read(decoder)?, total)
}

fn read_pieces(decoder: &mut Decoder) -> Result<(Vec<u8>, Vec<Piece>)> {
    let count = decoder.reader.count(decoder.allowance.left())?;
    decoder.allowance.spend(count, PIECE_BYTES)?;
    let literals = plain::read(decoder, count)?;
    let mut stream = || unpack(&mut decoder.reader, count);
    let [kinds, widths, scales, decimals, lanes] =
        [stream()?, stream()?, stream()?, stream()?, stream()?];
    let piece = |(at, literal): (usize, Range<usize>)| {
        let kind = *Kind::ALL
            .get(kinds[at] as usize)
            .ok_or_else(|| unknown_tag("kind of field", kinds[at] as u8))?;
        let (most, [width, scale, decimals]) =
            (MAX_DIGITS as i64, [widths[at], scales[at], decimals[at]]);
        ensure_intact!(
            (1..=most).contains(&width)
                && (0..=most).contains(&scale)
                && (0..=scale).contains(&decimals),
            "a field's format is out of range"
        );
        Ok(Piece {
            literal_start: literal.start as u32,
            literal_length: literal.len() as u32,
            format: Format {
                kind,
                width: width as u8,
                scale: scale as u8,
                decimals: decimals as u8,
            },
            lane: u32::try_from(lanes[at]).unwrap_or(u32::MAX),
        })
    };
    let pieces = literals.spans().enumerate().map(piece).collect::<Result<_>>()?;
    Ok(([literals.bytes.as_slice(), &[0; STRIDE]].concat(), pieces))
}

impl Templates {
    fn read(decoder: &mut Decoder, values: usize) -> Result<Self> {
        let (literals, listed) = read_pieces(decoder)?;
        let count = decoder.reader.count(values)?;
        decoder.allowance.spend(count, 8)?;
        let (mut spans, mut end) = (Vec::with_capacity(count), 0);
        for length in unpack(&mut decoder.reader, count)? {
            decoder.allowance.spend(length as usize, 8)?;
            spans.push(end..end + length as usize);
            end += length as usize;
        }
        let piece = |piece: i64| {
            listed.get(piece as usize).copied().ok_or_else(|| Error::damaged("a piece is missing"))
        };
        let pieces =
            unpack(&mut decoder.reader, end)?.into_iter().map(piece).collect::<Result<_>>()?;
        Ok(Self { literals, pieces, spans })
    }

    fn fill(&self, chosen: &[i64], columns: &[ArrayRef], total: usize) -> Result<TextValues> {
        let numbers: Vec<Cow<[i64]>> = columns
            .iter()
            .map(|column| match column.as_primitive_opt::<Int64Type>() {
                Some(numbers) => compact(numbers.values(), numbers.nulls()),
                None => Cow::default(),
            })
            .collect();
        let mut numbers: Vec<_> = numbers.iter().map(|lane| lane.iter()).collect();
        let mut texts: Vec<_> =
            columns.iter().map(|column| valid_values(column).into_iter()).collect();

        let (mut bytes, mut ends, mut end) =
            (vec![0; total + ROOM], Vec::with_capacity(chosen.len()), 0);
        for &template in chosen {
            let pieces = &self.pieces[self.spans[template as usize].clone()];
            end = self
                .print_value(pieces, &mut numbers, &mut texts, &mut bytes, end)
                .ok_or_else(|| Error::damaged("a template runs past its text or its lanes"))?;
            ends.push(end as u32);
        }
        ensure_intact!(end == total, "its templates have the wrong length");
        bytes.truncate(total);
        Ok(TextValues { bytes, ends, gap: 0 })
    }

    /// Prints from `at`, and returns the end.
    fn print_value(
        &self,
        pieces: &[Piece],
        numbers: &mut [std::slice::Iter<i64>],
        texts: &mut [std::vec::IntoIter<&[u8]>],
        out: &mut [u8],
        mut at: usize,
    ) -> Option<usize> {
        for piece in pieces {
            let (literal, length) =
                (&self.literals[piece.literal_start as usize..], piece.literal_length as usize);
            match length <= STRIDE {
                true => {
                    *out.get_mut(at..)?.first_chunk_mut::<STRIDE>()? = *literal.first_chunk()?
                }
                false => out.get_mut(at..at + length)?.copy_from_slice(&literal[..length]),
            }
            at += length;
            at += match piece.format.kind {
                Kind::None => 0,
                Kind::Text => {
                    let text = texts.get_mut(piece.lane as usize)?.next()?;
                    out.get_mut(at..at + text.len())?.copy_from_slice(text);
                    text.len()
                }
                _ => {
                    let value = *numbers.get_mut(piece.lane as usize)?.next()?;
                    print(piece.format, value, out.get_mut(at..)?.first_chunk_mut()?)
                }
            };
        }
        Some(at)
    }
}
