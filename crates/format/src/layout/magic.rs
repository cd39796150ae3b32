//! The bytes by which an archive, and the compressed streams inside one, are recognised.

pub(super) const FORMAT_1_MAGIC: &[u8; 4] = b"PRMS";
pub(super) const FORMAT_2_MAGIC: &[u8; 4] = b"PRM2";
/// The last bytes of an archive of any version.
pub(crate) const END_MAGIC: &[u8; 4] = b"SMRP";
/// The first bytes of a zstd frame.
pub const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
/// The first bytes of an xz stream.
pub const XZ_MAGIC: &[u8] = b"\xfd7zXZ\0";

/// Whether `bytes` start with the magic of format 1, of format 2 or of a format to come.
pub fn is_archive_start(bytes: &[u8]) -> bool {
    matches!(bytes, [b'P', b'R', b'M', b'S' | b'2'..=b'9', ..])
}

/// Where in `bytes` an archive starts just after the end of another, or after a line end there.
pub fn next_archive_in(bytes: &[u8]) -> Option<usize> {
    let ends = memchr::memmem::find_iter(bytes, END_MAGIC).map(|at| at + END_MAGIC.len());
    let mut starts = ends.map(|end| bytes.len() - bytes[end..].trim_ascii_start().len());
    starts.find(|&start| is_archive_start(&bytes[start..]))
}
