//! Listing the pieces and templates of values, and writing them with their lanes.

use std::hash::Hash;

use ahash::HashMap;

use super::lanes::{self, Use};
use super::tables::{self, Lane};
use super::{Format, Kind, Reach};
use crate::encoding::Compression;
use crate::encoding::encode::Encoder;
use crate::encoding::text::plain::Plain;
use crate::encoding::text::stream::Method;
use crate::encoding::text::{TEMPLATES, Written, total_bytes};
use crate::encoding::wire::put_count;
use crate::error::Result;
use crate::limits::MAX_REFERRING_ROWS;
use crate::options::Predictor;

/// Finding fields takes several times the text's size in memory, so more is left to the codec.
const MAX_TEXT_BYTES: usize = 40 << 20;
/// If more tenths of the text than this are free words, it is prose and has no templates.
const MAX_FREE_TENTHS: usize = 9;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Piece<'a> {
    literal: &'a [u8],
    format: Format,
    lane: u16,
}

/// Numbers things in the order in which they first appear.
struct Numbered<T> {
    numbers: HashMap<T, i64>,
    listed: Vec<T>,
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    fn new() -> Self {
        Self { numbers: HashMap::default(), listed: Vec::new() }
    }

    fn number(&mut self, thing: &T) -> i64 {
        self.numbers.get(thing).copied().unwrap_or_else(|| {
            self.numbers.insert(thing.clone(), self.listed.len() as i64);
            self.listed.push(thing.clone());
            self.listed.len() as i64 - 1
        })
    }
}

/// `None` if `values` have no use for templates. `compression` is that of the lanes.
pub(in crate::encoding::text) fn write(
    values: &[&[u8]],
    reach: Reach,
    compression: Compression,
) -> Result<Option<Written>> {
    let total = total_bytes(values);
    let Some((uses, lane_count)) =
        (total <= MAX_TEXT_BYTES).then(|| lanes::assign(values, reach)).flatten()
    else {
        return Ok(None);
    };
    let mut lanes = vec![Lane::default(); lane_count];
    let (mut pieces, mut templates) = (Numbered::new(), Numbered::new());
    let (mut chosen, mut template, mut free_bytes) =
        (Vec::with_capacity(values.len()), Vec::new(), 0);
    let mut uses = uses.into_iter().peekable();
    for (row, value) in (0..).zip(values) {
        let mut start = 0;
        template.clear();
        while let Some(Use { lane, field, .. }) = uses.next_if(|next| next.row == row) {
            let Some(lane) = lane else { continue };
            template.push(pieces.number(&Piece {
                literal: &value[start..field.span.start],
                format: field.format,
                lane,
            }));
            start = field.span.end;
            let lane = &mut lanes[usize::from(lane)];
            lane.rows.push(row);
            if field.format.kind == Kind::Text {
                free_bytes += field.span.len();
                lane.texts.push(&value[field.span]);
            } else {
                lane.numbers.push(field.value);
            }
        }
        if start < value.len() {
            template.push(pieces.number(&Piece {
                literal: &value[start..],
                format: Format::of(Kind::None),
                lane: 0,
            }));
        }
        chosen.push(templates.number(&template));
    }
    let longest = lanes.iter().map(|lane| lane.rows.len()).fold(values.len(), usize::max);
    if lanes.is_empty() || longest > MAX_REFERRING_ROWS || free_bytes > total / 10 * MAX_FREE_TENTHS
    {
        return Ok(None);
    }

    let tables = tables::arrange(&lanes, values.len());
    let mut encoder = Encoder::new(compression);
    encoder.out.push(TEMPLATES);
    put_count(&mut encoder.out, total);
    encoder.decoded_bytes += total;
    write_pieces(&pieces.listed, &tables, compression, &mut encoder)?;
    let lengths: Vec<i64> = templates.listed.iter().map(|template| template.len() as i64).collect();
    let listed = templates.listed.concat();
    put_count(&mut encoder.out, lengths.len());
    encoder.decoded_bytes += 8 * (lengths.len() + listed.len());
    [lengths, listed, chosen].iter().try_for_each(|stream| encoder.integers(stream))?;
    tables::write(&tables, &lanes, values.len(), compression, &mut encoder)?;
    Ok(Some(Written {
        bytes: encoder.out,
        decoded_bytes: encoder.decoded_bytes,
        predictor: Predictor::Templates,
    }))
}

fn write_pieces(
    pieces: &[Piece],
    tables: &[Vec<usize>],
    compression: Compression,
    encoder: &mut Encoder,
) -> Result<()> {
    let stored_order = tables.concat();
    let mut columns = vec![0; stored_order.len()];
    (0..).zip(stored_order).for_each(|(column, lane)| columns[lane] = column);

    let literals: Vec<&[u8]> = pieces.iter().map(|piece| piece.literal).collect();
    let literals = Plain::new(&literals).write(Method::Codec, compression)?;
    put_count(&mut encoder.out, pieces.len());
    encoder.out.extend(literals.bytes);
    encoder.decoded_bytes += literals.decoded_bytes + super::read::PIECE_BYTES * pieces.len();
    let numbers = |Piece { format, lane, .. }: &Piece| {
        let Format { kind, width, scale, decimals } = *format;
        [kind as i64, width.into(), scale.into(), decimals.into(), columns[usize::from(*lane)]]
    };
    (0..5).try_for_each(|at| {
        encoder.integers(&Vec::from_iter(pieces.iter().map(|piece| numbers(piece)[at])))
    })
}
