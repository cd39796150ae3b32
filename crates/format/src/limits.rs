//! The largest things that a reader accepts. The writer checks the same numbers.

/// Bytes of a header, as stored and with its schema decompressed.
pub const MAX_HEADER_BYTES: usize = 32 << 20;
/// Bytes of an index, as stored and decompressed.
pub const MAX_INDEX_BYTES: usize = 128 << 20;
/// Entries in the JSON of a format 2 index; a quarter as many in format 1. Outside strings, each
/// `,` and `[` is one entry and each `{` is four. This bounds the parsed size before parsing.
pub const MAX_INDEX_ENTRIES: usize = 12_000_000;
/// Entries in the JSON of a header.
pub const MAX_HEADER_ENTRIES: usize = 2_000_000;
/// Bytes of one string in the JSON of a header or an index.
pub const MAX_JSON_STRING_BYTES: usize = 16 << 20;
/// Chunks times columns in a format 1 file.
pub const MAX_FORMAT_1_STREAMS: usize = 64_000_000;
/// Chunks times partition columns in a format 1 file.
pub const MAX_FORMAT_1_KEYS: usize = 1_000_000;
/// Decompressed bytes of a format 1 chunk together with the arrays that are made from them.
pub const MAX_FORMAT_1_DECODED_BYTES: usize = 768 << 20;
/// Decoded bytes of all the blocks of a format 2 chunk, and so of any one block.
pub const MAX_CHUNK_BYTES: usize = 256 << 20;
/// Stored bytes of a chunk in either format, and decompressed bytes of one in format 1.
pub const MAX_STORED_CHUNK_BYTES: usize = 512 << 20;
/// Rows in a chunk, and items in all the lists of one of its columns. A format 2 chunk also has no
/// more rows than fit [`MAX_CHUNK_BYTES`] in any one column if every list holds one item.
pub const MAX_CHUNK_ROWS: usize = 1 << 24;
/// Rows in a chunk whose columns refer to each other, which takes several lanes at once to decode.
pub const MAX_REFERRING_ROWS: usize = 1 << 22;
/// Top-level columns.
pub const MAX_COLUMNS: usize = 65_535;
/// Levels of types within types.
pub const MAX_NESTING: usize = 32;
/// Other columns that reading one column may need, directly or through a chain.
pub const MAX_REFERENCES: usize = 3;
/// Levels of templates within the fields of templates.
pub const MAX_TEMPLATE_LEVELS: u8 = 2;
/// Bytes of one row as its source spelt it.
pub const MAX_ROW_TEXT_BYTES: usize = 256 << 20;
/// Bytes of a source that are in no row, at its start, at its end or between two rows.
pub const MAX_LOOSE_TEXT_BYTES: usize = 120 << 20;
/// Bytes of a folder's manifest, which is about 700,000 files.
pub const MAX_MANIFEST_BYTES: usize = 256 << 20;
/// Parity as a percentage of what it covers.
pub const MAX_PARITY_PERCENT: u32 = 50;
/// Bytes of a span that has parity of its own.
pub const MAX_SPAN_BYTES: usize = 1 << 30;
/// Data shards in a span.
pub const MAX_SPAN_SHARDS: usize = 1 << 19;

/// Recipients and keys that one file is encrypted for.
pub const MAX_RECIPIENTS: usize = 100;
