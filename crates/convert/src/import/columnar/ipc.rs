//! Arrow IPC files and streams.
//!
//! Their messages are walked first, to count the rows and to refuse what Arrow's stream reader
//! passes in silence: another byte order, a cut in a message's length, a second stream.

use std::cmp::Ordering;
use std::error::Error;
use std::io::{BufReader, Read};

use arrow::ipc::reader::{FileReader, StreamReader};
use arrow::ipc::{Message, root_as_footer, root_as_message};
use permafrost_format::Result;
use permafrost_format::limits::MAX_HEADER_BYTES;

use super::{Description, Reader, catching_panics};
use crate::import::stored::StoredBytes;

pub(super) const ARROW: &str = "Arrow";
const FILE_MAGIC: &[u8] = b"ARROW1";
/// Since 2019, this comes before the length of each message.
const CONTINUATION: u32 = u32::MAX;
const LENGTH_BYTES: u64 = 4;

type Walk<T> = Result<T, Box<dyn Error>>;

/// Whether the bytes are a stream from before [`CONTINUATION`], which has no signature.
pub(in crate::import) fn is_old_arrow_stream(reader: &mut dyn Read) -> bool {
    let mut length = [0; LENGTH_BYTES as usize];
    let mut message = Vec::new();
    reader.read_exact(&mut length).is_ok()
        && u32::from_le_bytes(length) as usize <= MAX_HEADER_BYTES
        && reader.take(u32::from_le_bytes(length).into()).read_to_end(&mut message).is_ok()
        && root_as_message(&message).is_ok_and(|message| message.header_as_schema().is_some())
}

pub(super) fn describe(bytes: &StoredBytes) -> Result<Description> {
    let rows = catching_panics(ARROW, || {
        if is_file(bytes) { count_in_file(bytes) } else { count_in_stream(bytes) }
    })?;
    let decoded = read(bytes.clone())?.schema();
    Ok(Description { schema: decoded.as_ref().clone(), decoded, rows, warning: None })
}

pub(super) fn read(bytes: StoredBytes) -> Result<Reader> {
    catching_panics(ARROW, || match is_file(&bytes) {
        true => FileReader::try_new(BufReader::new(bytes), None)
            .map(|reader| Box::new(reader) as Reader),
        false => StreamReader::try_new(BufReader::new(bytes), None)
            .map(|reader| Box::new(reader) as Reader),
    })
}

fn is_file(bytes: &StoredBytes) -> bool {
    bytes.range(0, FILE_MAGIC.len()).is_ok_and(|start| start == FILE_MAGIC)
}

fn count_in_stream(bytes: &StoredBytes) -> Walk<u64> {
    let (mut position, mut rows) = (0, 0u64);
    // The end marker is optional.
    while position < bytes.size() {
        let Some(message) = next_message(bytes, &mut position)? else { break };
        let message = root_as_message(&message).map_err(|error| error.to_string())?;
        rows = rows.saturating_add(rows_in(&message)?);
        position = position.saturating_add(message.bodyLength().try_into()?);
    }
    match position.cmp(&bytes.size()) {
        Ordering::Less => {
            Err("more follows the end of its stream; freeze each stream on its own".into())
        }
        Ordering::Greater => Err("it is cut short".into()),
        Ordering::Equal => Ok(rows),
    }
}

fn count_in_file(bytes: &StoredBytes) -> Walk<u64> {
    let magic_start = bytes.size() - FILE_MAGIC.len() as u64;
    let footer_end = magic_start.checked_sub(LENGTH_BYTES);
    let is_whole = bytes.range(magic_start, FILE_MAGIC.len())? == FILE_MAGIC;
    let footer_end = footer_end.filter(|_| is_whole).ok_or("it is cut short")?;
    let length = next_length(bytes, &mut footer_end.clone())?;
    let footer = bytes
        .range(footer_end.checked_sub(length.into()).ok_or("it is damaged")?, length as usize)?;
    let footer = root_as_footer(&footer).map_err(|error| error.to_string())?;
    footer.schema().map_or(Ok(()), check_byte_order)?;
    let mut rows = 0u64;
    for block in footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten() {
        let mut position = block.offset().try_into()?;
        let length = u64::try_from(block.bodyLength())? + u64::try_from(block.metaDataLength())?;
        if length > bytes.size().saturating_sub(position) {
            return Err("it is damaged".into());
        }
        let message = next_message(bytes, &mut position)?.ok_or("it is damaged")?;
        let message = root_as_message(&message).map_err(|error| error.to_string())?;
        rows = rows.saturating_add(rows_in(&message)?);
    }
    Ok(rows)
}

fn rows_in(message: &Message) -> Walk<u64> {
    message.header_as_schema().map_or(Ok(()), check_byte_order)?;
    Ok(message.header_as_record_batch().map_or(0, |batch| batch.length()).try_into()?)
}

fn check_byte_order(schema: arrow::ipc::Schema) -> Walk<()> {
    match schema.endianness().equals_to_target_endianness() {
        true => Ok(()),
        false => Err("its numbers have another byte order (endianness) than this machine's; \
                      read it and write it again with pyarrow, which converts them"
            .into()),
    }
}

/// The next message without its body, or `None` at the end marker.
fn next_message(bytes: &StoredBytes, position: &mut u64) -> Walk<Option<Vec<u8>>> {
    let length = match next_length(bytes, position)? {
        CONTINUATION => next_length(bytes, position)?,
        length => length,
    };
    let message = bytes.range(*position, length as usize)?;
    *position += u64::from(length);
    Ok((length > 0).then_some(message))
}

fn next_length(bytes: &StoredBytes, position: &mut u64) -> Walk<u32> {
    let length = bytes.range(*position, LENGTH_BYTES as usize)?;
    *position += LENGTH_BYTES;
    Ok(u32::from_le_bytes(length.as_slice().try_into()?))
}
