//! zstd and LZMA2 on whole buffers, with each thread's zstd contexts reused.

use std::cell::RefCell;
use std::io::{Read, Write};

use liblzma::stream::{Action, Check, Filters, LzmaOptions, Status, Stream};
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{CCtx, CParameter, DCtx, ResetDirective, compress_bound, get_error_name};

use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::limits::MAX_TEMPLATE_LEVELS;
use crate::options::Codec;

const LZMA_EXTREME: u32 = 1 << 31;
const LZMA_MIN_DICTIONARY: usize = 4096;
/// The encoder needs eleven times its dictionary, and a larger one gains next to nothing.
const LZMA_MAX_DICTIONARY: usize = 8 << 20;
/// What a format 2 reader provides.
const LZMA_READ_DICTIONARY: usize = 64 << 20;
/// Enough for the 64 MiB dictionary of xz preset 9.
const XZ_MEMORY_LIMIT: u64 = 96 << 20;

/// From this zstd level up, the codec is slow enough that wider searches elsewhere are worth their
/// time too.
const THOROUGH_LEVEL: i32 = 10;
/// Whoever asks for LZMA2 wants size, so the zstd that competes with it is a strong one.
const ZSTD_LEVEL_BESIDE_LZMA: i32 = 19;
/// zstd's longest minimum match and smallest hash table, with which it finds next to no matches.
const FEWEST_MATCHES: [CParameter; 2] = [CParameter::MinMatch(7), CParameter::HashLog(6)];

/// Tables that stay in the cache. On prose they cost about one percent.
const NEARBY_MATCHES: [CParameter; 2] = [CParameter::ChainLog(19), CParameter::HashLog(19)];
/// Roughly what a strong codec's search takes for each byte that it can look back on.
const MEMORY_PER_BYTE: usize = 12;
/// zstd's window stops growing with its input, and so do its tables.
const ZSTD_THOROUGH_MEMORY: usize = 90 << 20;
const ZSTD_QUICK_MEMORY: usize = 2 << 20;

/// How hard to compress.
#[derive(Clone, Copy, Debug)]
pub struct Compression {
    pub zstd_level: i32,
    /// LZMA2 competes with zstd for each stream, so it can never make a block larger.
    pub lzma_level: Option<u32>,
    /// Set if the techniques of format 2.1 may be used: how deeply templates may still nest.
    template_levels: Option<u8>,
    /// Set for values of megabytes each, in which a full search takes more than linear time.
    pub(super) searches_nearby: bool,
}

impl Compression {
    pub const QUICKEST: Self =
        Self { zstd_level: 1, lzma_level: None, template_levels: None, searches_nearby: false };

    pub fn new(codec: Codec, level: u32) -> Self {
        let quick = match codec {
            Codec::Zstd => Self { zstd_level: level as i32, ..Self::QUICKEST },
            Codec::Lzma2 => Self {
                zstd_level: ZSTD_LEVEL_BESIDE_LZMA,
                lzma_level: Some(level),
                ..Self::QUICKEST
            },
        };
        Self { template_levels: quick.is_thorough().then_some(MAX_TEMPLATE_LEVELS), ..quick }
    }

    /// Whether blocks may use what the features `text` and `series` add.
    pub fn has_techniques(self) -> bool {
        self.template_levels.is_some()
    }

    pub(super) fn without_techniques(self) -> Self {
        Self { template_levels: None, ..self }
    }

    /// One zstd frame of `data`.
    pub(super) fn zstd(self, data: &[u8]) -> Result<Vec<u8>> {
        zstd_with(data, self.zstd_level, if self.searches_nearby { &NEARBY_MATCHES } else { &[] })
    }

    /// For the lanes of templates, if there may be templates.
    pub(super) fn within_templates(self) -> Option<Self> {
        Some(Self { template_levels: Some(self.template_levels?.checked_sub(1)?), ..self })
    }

    /// Whether the user has asked for size above speed.
    pub fn is_thorough(self) -> bool {
        self.zstd_level >= THOROUGH_LEVEL
    }

    /// Roughly what the codecs allocate to compress a stream of `bytes`.
    pub fn working_memory(self, bytes: usize) -> usize {
        let zstd = if self.is_thorough() {
            (bytes * MEMORY_PER_BYTE).min(ZSTD_THOROUGH_MEMORY)
        } else {
            ZSTD_QUICK_MEMORY
        };
        let lzma = self.lzma_level.map_or(0, |_| MEMORY_PER_BYTE * bytes.min(LZMA_MAX_DICTIONARY));
        zstd + lzma
    }
}

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

fn zstd_with(data: &[u8], level: i32, parameters: &[CParameter]) -> Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|compressor| {
        let reset = compressor.context_mut().reset(ResetDirective::SessionAndParameters);
        reset.map_err(|_| Error::internal("zstd could not be reset"))?;
        compressor.set_parameter(CParameter::CompressionLevel(level))?;
        for &parameter in parameters {
            compressor.set_parameter(parameter)?;
        }
        Ok(compressor.compress(data)?)
    })
}

/// One zstd frame, which carries its content size.
pub fn zstd_compress(data: &[u8], level: i32) -> Result<Vec<u8>> {
    zstd_with(data, level, &[])
}

/// A zstd frame with next to no matches: in noise they are chance, and cost size and time.
pub fn zstd_huffman(data: &[u8]) -> Result<Vec<u8>> {
    zstd_with(data, 1, &FEWEST_MATCHES)
}

/// Decompresses a frame that must hold exactly `length` bytes.
pub fn zstd_decompress(frame: &[u8], length: usize) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(length);
    DECOMPRESSOR
        .with_borrow_mut(|decompressor| decompressor.decompress_to_buffer(frame, &mut out))
        .map_err(|error| Error::damaged(format!("zstd: {error}")))?;
    ensure_intact!(out.len() == length, "a zstd frame has the wrong length");
    Ok(out)
}

/// A zstd frame whose matches may reach back into `prefix`.
pub(super) fn zstd_compress_after(prefix: &[u8], data: &[u8], level: i32) -> Result<Vec<u8>> {
    let (mut context, mut frame) = (CCtx::create(), Vec::with_capacity(compress_bound(data.len())));
    context
        .set_parameter(CParameter::CompressionLevel(level))
        .and_then(|_| context.ref_prefix(prefix))
        .and_then(|_| context.compress2(&mut frame, data))
        .map_err(|code| Error::internal(get_error_name(code)))?;
    Ok(frame)
}

/// Fills `out` from such a frame. `prefix` may start earlier than the writer's did.
pub(super) fn zstd_decompress_after(prefix: &[u8], frame: &[u8], out: &mut [u8]) -> Result<()> {
    let mut context = DCtx::create();
    let length = context
        .ref_prefix(prefix)
        .and_then(|_| context.decompress(out, frame))
        .map_err(|code| Error::damaged(format!("zstd: {}", get_error_name(code))))?;
    ensure_intact!(length == out.len(), "a zstd frame has the wrong length");
    Ok(())
}

/// Decompresses a frame whose length is not known from elsewhere, up to `limit` bytes.
pub fn zstd_decompress_bounded(frame: &[u8], limit: usize) -> Result<Vec<u8>> {
    match zstd::zstd_safe::get_frame_content_size(frame) {
        Ok(Some(length)) if length > limit as u64 => Err(too_large(limit)),
        Ok(Some(length)) => zstd_decompress(frame, length as usize),
        Ok(None) => read_bounded(|| zstd::Decoder::with_buffer(frame), limit),
        Err(_) => Err(Error::damaged("a zstd frame has no valid header")),
    }
}

fn lzma_filters(level: u32, dictionary: usize, is_unaligned: bool) -> Result<Filters> {
    let preset = if level == 9 { level | LZMA_EXTREME } else { level };
    let mut options = LzmaOptions::new_preset(preset).map_err(Error::internal)?;
    options.dict_size(dictionary.max(LZMA_MIN_DICTIONARY) as u32);
    if is_unaligned {
        // Single bytes have no alignment, so their position tells the coder nothing.
        options.position_bits(0);
    }
    let mut filters = Filters::new();
    filters.lzma2(&options);
    Ok(filters)
}

fn lzma_encode(data: &[u8], stream: Result<Stream, liblzma::stream::Error>) -> Result<Vec<u8>> {
    let stream = stream.map_err(Error::internal)?;
    let mut encoder = liblzma::write::XzEncoder::new_stream(Vec::new(), stream);
    encoder.write_all(data)?;
    Ok(encoder.finish()?)
}

/// A raw LZMA2 stream, without the 60 bytes of an xz container.
pub fn lzma2_compress(data: &[u8], level: u32) -> Result<Vec<u8>> {
    let filters = lzma_filters(level, data.len().min(LZMA_MAX_DICTIONARY), true)?;
    lzma_encode(data, Stream::new_raw_encoder(&filters))
}

pub fn lzma2_decompress(stored: &[u8], length: usize) -> Result<Vec<u8>> {
    let filters = lzma_filters(0, length.min(LZMA_READ_DICTIONARY), true)?;
    let mut stream = Stream::new_raw_decoder(&filters).map_err(Error::internal)?;
    // The spare byte lets the decoder reach its end marker.
    let mut out = Vec::with_capacity(length + 1);
    let status = stream
        .process_vec(stored, &mut out, Action::Finish)
        .map_err(|error| Error::damaged(format!("LZMA2: {error}")))?;
    ensure_intact!(
        status == Status::StreamEnd && out.len() == length,
        "an LZMA2 stream has the wrong length"
    );
    Ok(out)
}

pub fn xz_compress(data: &[u8], level: u32) -> Result<Vec<u8>> {
    let filters = lzma_filters(level, data.len().min(LZMA_MAX_DICTIONARY), false)?;
    lzma_encode(data, Stream::new_stream_encoder(&filters, Check::Crc64))
}

pub fn xz_decompress_bounded(stored: &[u8], limit: usize) -> Result<Vec<u8>> {
    let open = || {
        let stream = Stream::new_stream_decoder(XZ_MEMORY_LIMIT, 0)?;
        Ok(liblzma::bufread::XzDecoder::new_stream(stored, stream))
    };
    read_bounded(open, limit)
}

/// Reads a decompressor to its end. Large output is counted before any room is made for it.
fn read_bounded<R: Read>(open: impl Fn() -> std::io::Result<R>, limit: usize) -> Result<Vec<u8>> {
    const TRUSTED_BYTES: u64 = 32 << 20;
    let damaged = |error: std::io::Error| Error::damaged(format!("cannot decompress: {error}"));
    let mut reader = open().map_err(damaged)?.take(limit as u64 + 1);
    let mut out = Vec::new();
    reader.by_ref().take(TRUSTED_BYTES).read_to_end(&mut out).map_err(damaged)?;
    let rest = std::io::copy(&mut reader, &mut std::io::sink()).map_err(damaged)?;
    let length = out.len() + rest as usize;
    if length > limit {
        return Err(too_large(limit));
    }
    if rest > 0 {
        out = vec![0; length];
        open().and_then(|mut reader| reader.read_exact(&mut out)).map_err(damaged)?;
    }
    Ok(out)
}

fn too_large(limit: usize) -> Error {
    Error::limit("the decompressed size", format_args!("{limit} bytes"))
}
