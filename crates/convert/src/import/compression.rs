//! The compressors that a whole file may have gone through.

use std::io::{self, Read};

use permafrost_format::layout::{XZ_MAGIC, ZSTD_MAGIC};
use permafrost_format::{Error, ErrorExt, Result};

/// The longest window of `zstd --long`. Its memory is touched only as far as the data goes.
const MAX_ZSTD_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };

#[derive(Clone, Copy, Debug)]
pub(super) enum Compression {
    Gzip,
    Zstd,
    Xz,
}

impl Compression {
    pub(super) fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1F, 0x8B, ..] => Some(Self::Gzip),
            // Parallel compressors start with a skippable frame.
            [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Self::Zstd),
            _ if start.starts_with(ZSTD_MAGIC) => Some(Self::Zstd),
            _ if start.starts_with(XZ_MAGIC) => Some(Self::Xz),
            _ => None,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Xz => "xz",
        }
    }

    /// Reads every member of `stored`.
    pub(super) fn decompress(
        self,
        stored: impl Read + Send + 'static,
    ) -> Result<Box<dyn Read + Send>> {
        let inner: Box<dyn Read + Send> = match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(stored)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::new(stored)?;
                decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Self::Xz => Box::new(liblzma::read::XzDecoder::new_multi_decoder(stored)),
        };
        Ok(Box::new(Decompressed { inner, compression: self }))
    }
}

/// Blames the data, not the disk, for a decompressor's errors.
struct Decompressed {
    inner: Box<dyn Read + Send>,
    compression: Compression,
}

impl Read for Decompressed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).map_err(|error| {
            if error.raw_os_error().is_some() || error.get_ref().is_some_and(|it| it.is::<Error>())
            {
                return error;
            }
            let name = self.compression.name();
            let message = format!("the {name} data is damaged or cut short: {error}");
            io::Error::other(Error::input(message))
        })
    }
}
