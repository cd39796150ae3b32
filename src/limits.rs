//! The largest things that a reader accepts. The writer checks the same numbers.

/// Bytes of a header, as stored and with its schema decompressed.
pub const MAX_HEADER_BYTES: usize = 32 << 20;
/// Bytes of an index, as stored and decompressed.
pub const MAX_INDEX_BYTES: usize = 128 << 20;
/// Commas in the JSON of an index. Counting them bounds its parsed size before it is parsed.
pub const MAX_INDEX_COMMAS: usize = 12_000_000;
/// Commas in the JSON of a header.
pub const MAX_HEADER_COMMAS: usize = 2_000_000;
/// Chunks times columns in one file.
pub const MAX_BLOCKS: usize = 4_000_000;
/// Decoded bytes of all the blocks of a format 2 chunk, and so of any one block.
pub const MAX_CHUNK_BYTES: usize = 256 << 20;
/// Stored bytes of a chunk in either format, and decoded bytes of one in format 1.
pub const MAX_STORED_CHUNK_BYTES: usize = 512 << 20;
/// Rows in a chunk.
pub const MAX_CHUNK_ROWS: usize = 1 << 24;
/// Top-level columns.
pub const MAX_COLUMNS: usize = 65_535;
/// Levels of types within types.
pub const MAX_NESTING: usize = 32;
/// Other columns that reading one column may need, directly or through a chain.
pub const MAX_REFERENCES: usize = 3;
