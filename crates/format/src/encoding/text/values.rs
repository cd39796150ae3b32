//! Decoded values in one buffer, and the arrays that are made of them.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, GenericByteViewArray, make_view};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{
    ArrowNativeType, BinaryType, BinaryViewType, ByteArrayType, ByteViewType, DataType,
    LargeBinaryType, LargeUtf8Type, StringViewType, Utf8Type,
};

use crate::encoding::fixed::from_buffers;
use crate::encoding::gather::gather;
use crate::encoding::nulls::{expand, for_each_valid};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};

/// Arrow keeps a value of up to this many bytes in its view.
const INLINE_BYTES: u32 = 12;

pub(super) struct TextValues {
    pub bytes: Vec<u8>,
    /// Where each value ends. They ascend, and the next starts `gap` bytes later.
    pub ends: Vec<u32>,
    /// 1 if a zero byte follows each value, or else 0.
    pub gap: u32,
}

impl TextValues {
    pub(super) fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        let mut start = 0;
        self.ends
            .iter()
            .map(move |&end| std::mem::replace(&mut start, end + self.gap) as usize..end as usize)
    }

    pub(super) fn value_bytes(&self) -> usize {
        self.bytes.len() - self.ends.len() * self.gap as usize
    }

    pub(super) fn into_array(
        self,
        data_type: &DataType,
        rows: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        if data_type.is_string() {
            self.check_text()?;
        }
        match data_type {
            DataType::Utf8View => Ok(self.into_views::<StringViewType>(nulls)),
            DataType::BinaryView => Ok(self.into_views::<BinaryViewType>(nulls)),
            DataType::Utf8 => self.into_offsets::<Utf8Type>(nulls),
            DataType::LargeUtf8 => self.into_offsets::<LargeUtf8Type>(nulls),
            DataType::Binary => self.into_offsets::<BinaryType>(nulls),
            DataType::LargeBinary => self.into_offsets::<LargeBinaryType>(nulls),
            DataType::FixedSizeBinary(width) => {
                let bytes = self.into_fixed(width.as_usize(), rows, nulls.as_ref())?;
                from_buffers(data_type, rows, vec![bytes], Vec::new(), nulls)
            }
            _ => Err(Error::damaged("bytes are stored for a type that has none")),
        }
    }

    fn check_text(&self) -> Result<()> {
        let text = simdutf8::basic::from_utf8(&self.bytes);
        let text = text.map_err(|_| Error::damaged("text is not valid UTF-8"))?;
        let is_whole =
            self.gap > 0 || self.ends.iter().all(|&end| text.is_char_boundary(end as usize));
        ensure_intact!(is_whole, "a value ends inside a character");
        Ok(())
    }

    fn into_views<T: ByteViewType>(self, nulls: Option<NullBuffer>) -> ArrayRef {
        let view = |span: Range<usize>| view_of(&self.bytes, span.start as u32, span.end as u32);
        let views = expand(self.spans().map(view).collect(), nulls.as_ref());
        let buffers = [Buffer::from_vec(self.bytes)];
        // SAFETY: each view is empty or made from a slice of the one buffer, and `into_array` has
        // checked that text is valid UTF-8 cut at character boundaries. Checking each value
        // again takes 16 ns, which is over a quarter of the time of scanning short text.
        #[expect(unsafe_code)]
        Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views.into(), buffers, nulls) })
    }

    fn into_offsets<T: ByteArrayType>(self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        gather::<T>(&self.bytes, self.spans(), self.value_bytes(), nulls)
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
