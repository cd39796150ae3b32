//! Options whose values are keywords.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::{Error, ErrorExt, Result};

macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident, $what:literal {
        $($(#[$variant_doc:meta])* $variant:ident = $text:literal $(| $alias:literal)*,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)+
        }

        impl $name {
            /// The keyword, as SQL and the command line spell it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                match text.trim().to_ascii_lowercase().as_str() {
                    $($text $(| $alias)* => Ok(Self::$variant),)+
                    _ => Err(Error::option(format!(
                        "unknown {} {text:?}; choose from {}", $what, [$($text),+].join(", ")
                    ))),
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name())
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

keywords! {
    /// The general-purpose compressor behind the predictors.
    Codec, "codec" {
        /// Quick to read.
        Zstd = "zstd",
        /// The smallest file. In format 2 it is used only for streams where it beats zstd.
        Lzma2 = "lzma2",
    }
}

keywords! {
    /// How much precision a freeze may give up.
    Quant, "quant" {
        /// Exact.
        None = "none",
        /// Floats keep 7 significant digits.
        High = "high",
        /// Floats keep 5 significant digits, and timestamps are floored to the minute.
        Medium = "medium",
        /// Floats keep 3 significant digits, and timestamps are floored to the minute.
        Low = "low",
    }
}

impl Quant {
    /// The number that files and audits use.
    pub(crate) fn number(self) -> u8 {
        self as u8
    }
}

keywords! {
    /// The file format to write.
    FormatVersion, "format_version" {
        /// What `permafrost-framework` reads. It cannot hold every value.
        V1 = "1",
        /// The current format, which is exact for every Arrow type.
        V2 = "2" | "2.1",
    }
}

keywords! {
    /// How the values of one column in one chunk are turned into streams.
    Predictor, "predictor" {
        /// Differences between consecutive integers, dates or decimals.
        DeltaZigzag = "delta_zigzag",
        /// Floats as scaled integers, against the previous value.
        Lag1Zigzag = "lag1_zigzag",
        /// Differences between timestamps, in the coarsest unit that they allow.
        TsDeltaS = "ts_delta_s",
        /// A dictionary of up to 256 values.
        CategoryU8 = "category_u8",
        /// Text or bytes as they are.
        RawText = "raw_text",
        /// A dictionary of any size.
        Dictionary = "dictionary",
        /// Integers as their distance from a base.
        Offset = "offset",
        /// Floats as scaled integers, each on its own.
        Scaled = "scaled",
        /// The bits of floats.
        FloatBits = "float_bits",
        /// One value for all the rows.
        Constant = "constant",
        /// Predicted by a table that other columns index.
        Lookup = "lookup",
        /// Predicted by a weighted sum of other columns.
        Difference = "difference",
        /// The product of two other columns, or a multiple of one.
        Product = "product",
        /// Lists, structs and the other types that are made of child columns.
        Nested = "nested",
        /// Format 1 only: floats narrowed to 32 bits.
        Float32Quantized = "float32_quantized",
        /// Format 1 only: floats narrowed to 16 bits.
        Float16Quantized = "float16_quantized",
        /// Format 1 only: JSON objects whose keys are numbered.
        JsonSchemaV2 = "json_schema_v2",
        /// Predicted from the previous row, of this column or of others.
        Series = "series",
        /// Text as constant pieces around typed fields.
        Templates = "templates",
        /// Text as codes in a dictionary of phrases.
        Phrases = "phrases",
        /// Text as what it shares with the value before it, and the rest.
        FrontCoding = "front_coding",
        /// Text that holds the value of another column.
        Copy = "copy",
    }
}

impl Predictor {
    /// Whether it is one of the techniques for text.
    pub(crate) fn is_for_text(self) -> bool {
        matches!(self, Self::Templates | Self::Phrases | Self::FrontCoding | Self::Copy)
    }
}
