//! Compressed zeros, put together by hand because compressing that many would be slow.

use permafrost_harness::draft;

/// A zstd frame of `mebibytes` of zeros, which states its size only if `is_declared`.
pub(super) fn zstd(mebibytes: usize, is_declared: bool) -> Vec<u8> {
    const WINDOW_OF_128_KIB: u8 = 7 << 3;
    const RUN_OF_128_KIB: u32 = 128 << 10 << 3 | 1 << 1;
    let mut frame = b"\x28\xb5\x2f\xfd".to_vec();
    frame.extend([if is_declared { 0xc0 } else { 0 }, WINDOW_OF_128_KIB]);
    if is_declared {
        frame.extend(((mebibytes as u64) << 20).to_le_bytes());
    }
    for left in (0..8 * mebibytes).rev() {
        // Three bytes of block header, and the zero that is repeated.
        frame.extend((RUN_OF_128_KIB | u32::from(left == 0)).to_le_bytes());
    }
    frame
}

/// A raw LZMA2 stream of at least `mebibytes` of zeros.
pub(super) fn lzma2(mebibytes: usize) -> Vec<u8> {
    const PIECE_MEBIBYTES: usize = 8;
    let mut piece = draft::lzma2(&vec![0; PIECE_MEBIBYTES << 20]);
    let end_marker = piece.split_off(piece.len() - 1);
    [piece.repeat(mebibytes.div_ceil(PIECE_MEBIBYTES)), end_marker].concat()
}

/// The same in an xz container, which stops where its check would stand.
pub(super) fn xz(mebibytes: usize) -> Vec<u8> {
    const HEADERS_BYTES: usize = 24;
    [&draft::xz(&[0; 1 << 16])[..HEADERS_BYTES], &lzma2(mebibytes)].concat()
}
