//! Text and binary values stored one after another.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray, make_view};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{
    ArrowNativeType, BinaryType, BinaryViewType, ByteArrayType, ByteViewType, DataType,
    LargeBinaryType, LargeUtf8Type, StringViewType, Utf8Type,
};

use super::Compression;
use super::allowance::Allowance;
use super::fixed::from_buffers;
use super::gather::gather;
use super::nulls::{expand, for_each_valid, valid_count};
use super::stream::{pack, pack_bytes, unpack, unpack_bytes};
use super::wire::{Reader, put_count, unknown_tag};
use crate::error::{Error, ErrorExt, Result, ensure_intact};

const TERMINATED: u8 = 0;
const WITH_LENGTHS: u8 = 1;

/// Arrow keeps a value of up to this many bytes in its view.
const INLINE_BYTES: u32 = 12;

/// Calls `visit` with the bytes of each valid row of a text or binary array.
pub fn for_each_value<'a>(array: &'a dyn Array, mut visit: impl FnMut(&'a [u8])) {
    macro_rules! each {
        ($typed:expr) => {{
            let typed = $typed;
            for_each_valid(array.len(), array.nulls(), |row| visit(typed.value(row).as_ref()))
        }};
    }
    match array.data_type() {
        DataType::Utf8 => each!(array.as_string::<i32>()),
        DataType::LargeUtf8 => each!(array.as_string::<i64>()),
        DataType::Utf8View => each!(array.as_string_view()),
        DataType::Binary => each!(array.as_binary::<i32>()),
        DataType::LargeBinary => each!(array.as_binary::<i64>()),
        DataType::BinaryView => each!(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => each!(array.as_fixed_size_binary()),
        _ => {}
    }
}

/// The bytes of all the values of a text or binary array.
pub fn text_bytes(array: &dyn Array) -> usize {
    let mut total = 0;
    match array.as_string_view_opt().filter(|_| array.null_count() == 0) {
        Some(views) => total = views.lengths().map(|length| length as usize).sum(),
        None => for_each_value(array, |value| total += value.len()),
    }
    total
}

/// Writes the valid values, and returns the length of their byte stream.
pub(super) fn write(
    array: &dyn Array,
    compression: Compression,
    out: &mut Vec<u8>,
) -> Result<usize> {
    let mut lengths = Vec::with_capacity(array.len());
    let mut total = 0;
    for_each_value(array, |value| {
        lengths.push(value.len() as i64);
        total += value.len();
    });
    let mut bytes = Vec::with_capacity(total + lengths.len());
    // Terminators compress better than lengths, unless the lengths are all the same.
    let mut terminated = lengths.iter().any(|&length| length != lengths[0]);
    if terminated {
        for_each_value(array, |value| {
            bytes.extend_from_slice(value);
            bytes.push(0);
        });
        terminated = memchr::memchr_iter(0, &bytes).count() == lengths.len();
    }
    if terminated {
        out.push(TERMINATED);
    } else {
        bytes.clear();
        for_each_value(array, |value| bytes.extend_from_slice(value));
        out.push(WITH_LENGTHS);
        pack(&lengths, compression, out)?;
    }
    put_count(out, bytes.len());
    pack_bytes(&bytes, compression, out)?;
    Ok(bytes.len())
}

/// Lists where the zero bytes are, and stops soon after `most`. Values are short, so 64 bytes are
/// searched at once rather than each value on its own.
fn find_zeros(bytes: &[u8], most: usize, positions: &mut Vec<u32>) {
    const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    let zero_bits = |word: &[u8; 8]| {
        let word = u64::from_le_bytes(*word);
        // The sum carries into a byte's top bit unless its other bits are zero.
        let top_bits = !(((word & LOW_BITS) + LOW_BITS) | word | LOW_BITS);
        // The product collects the eight flags in its highest byte.
        (top_bits >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56
    };
    let (lines, rest) = bytes.as_chunks::<64>();
    let mut last = [1; 64];
    last[..rest.len()].copy_from_slice(rest);
    for (index, line) in lines.iter().chain([&last]).enumerate() {
        let mut mask =
            line.as_chunks().0.iter().rev().fold(0, |mask, word| mask << 8 | zero_bits(word));
        while mask != 0 {
            positions.push(index as u32 * 64 + mask.trailing_zeros());
            mask &= mask - 1;
        }
        if positions.len() > most {
            return;
        }
    }
}

/// Arrow's `make_view` for buffer 0, without its branch on every length.
fn view_of(bytes: &[u8], start: u32, end: u32) -> u128 {
    let Some(head) = bytes[start as usize..].first_chunk() else {
        return make_view(&bytes[start as usize..end as usize], 0, start);
    };
    let (head, length) = (u128::from_le_bytes(*head), end - start);
    let inline = head & ((1 << (8 * length.min(INLINE_BYTES))) - 1);
    let pointing = u128::from(head as u32) | u128::from(start) << 64;
    let content = std::hint::select_unpredictable(length <= INLINE_BYTES, inline, pointing);
    content << 32 | u128::from(length)
}

/// Values in one buffer. For text, each is valid UTF-8.
struct TextValues {
    bytes: Vec<u8>,
    /// Where each value ends. They ascend, and the next starts `gap` bytes later.
    ends: Vec<u32>,
    gap: u32,
}

impl TextValues {
    fn read(
        reader: &mut Reader,
        count: usize,
        is_text: bool,
        allowance: &mut Allowance,
    ) -> Result<Self> {
        let lengths = match reader.byte()? {
            TERMINATED => None,
            WITH_LENGTHS => Some(unpack(reader, count)?),
            layout => return Err(unknown_tag("text layout", layout)),
        };
        let total = reader.count(allowance.left())?;
        allowance.spend(total, 1)?;
        let bytes = unpack_bytes(reader, total)?.into_owned();
        let text = is_text.then(|| simdutf8::basic::from_utf8(&bytes)).transpose();
        let text = text.map_err(|_| Error::damaged("text is not valid UTF-8"))?;
        let mut ends = Vec::with_capacity(count);
        let gap = u32::from(lengths.is_none());
        match lengths {
            None => find_zeros(&bytes, count, &mut ends),
            Some(lengths) => {
                let mut end = 0;
                for length in lengths {
                    ensure_intact!(length as u64 <= (total - end) as u64, "a value is too long");
                    end += length as usize;
                    let is_whole = text.is_none_or(|text| text.is_char_boundary(end));
                    ensure_intact!(is_whole, "a value ends inside a character");
                    ends.push(end as u32);
                }
            }
        }
        let used = ends.last().map_or(0, |end| end + gap) as usize;
        ensure_intact!(ends.len() == count && used == total, "the number of values is wrong");
        Ok(Self { bytes, ends, gap })
    }

    fn into_views<T: ByteViewType>(self, nulls: Option<NullBuffer>) -> ArrayRef {
        let mut start = 0;
        let view = |&end: &u32| {
            let view = view_of(&self.bytes, start, end);
            start = end + self.gap;
            view
        };
        let views = expand(self.ends.iter().map(view).collect(), nulls.as_ref());
        let buffers = [Buffer::from_vec(self.bytes)];
        // SAFETY: each view is empty or made from a slice of the one buffer, and `read` has
        // checked that text is valid UTF-8 cut at character boundaries. Checking each value
        // again takes 16 ns, which is over a quarter of the time of scanning short text.
        #[expect(unsafe_code)]
        Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views.into(), buffers, nulls) })
    }

    fn into_offsets<T: ByteArrayType>(self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let mut start = 0;
        let span =
            |&end: &u32| std::mem::replace(&mut start, end + self.gap) as usize..end as usize;
        let total = self.bytes.len() - self.ends.len() * self.gap as usize;
        gather::<T>(&self.bytes, self.ends.iter().map(span), total, nulls)
    }

    fn into_fixed(self, width: usize, rows: usize, nulls: Option<&NullBuffer>) -> Result<Buffer> {
        let is_regular = |(index, &end): (usize, &u32)| end as usize == (index + 1) * width;
        ensure_intact!(
            self.gap == 0 && self.ends.iter().enumerate().all(is_regular),
            "a fixed-size value has the wrong length"
        );
        let mut bytes = vec![0; rows * width];
        let mut start = 0;
        for_each_valid(rows, nulls, |row| {
            bytes[row * width..][..width].copy_from_slice(&self.bytes[start..][..width]);
            start += width;
        });
        Ok(Buffer::from_vec(bytes))
    }
}

pub(super) fn read(
    reader: &mut Reader,
    data_type: &DataType,
    rows: usize,
    nulls: Option<NullBuffer>,
    allowance: &mut Allowance,
) -> Result<ArrayRef> {
    let values = TextValues::read(
        reader,
        valid_count(rows, nulls.as_ref()),
        data_type.is_string(),
        allowance,
    )?;
    match data_type {
        DataType::Utf8View => Ok(values.into_views::<StringViewType>(nulls)),
        DataType::BinaryView => Ok(values.into_views::<BinaryViewType>(nulls)),
        DataType::Utf8 => values.into_offsets::<Utf8Type>(nulls),
        DataType::LargeUtf8 => values.into_offsets::<LargeUtf8Type>(nulls),
        DataType::Binary => values.into_offsets::<BinaryType>(nulls),
        DataType::LargeBinary => values.into_offsets::<LargeBinaryType>(nulls),
        DataType::FixedSizeBinary(width) => {
            let bytes = values.into_fixed(width.as_usize(), rows, nulls.as_ref())?;
            from_buffers(data_type, rows, vec![bytes], Vec::new(), nulls)
        }
        _ => Err(Error::damaged("bytes are stored for a type that has none")),
    }
}
