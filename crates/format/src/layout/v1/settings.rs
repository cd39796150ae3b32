//! What decoding a chunk needs from the header. Most of it is the JSON that format 1 calls its manifest.

use std::collections::{BTreeMap, HashMap, HashSet};

use arrow::datatypes::{DataType, Field, TimeUnit};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ZPAQ, ZSTD};
use crate::encoding::quant::ErrorBound;
use crate::encryption::{Key, missing_key, wrong_key};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, ErrorKind, Result};
use crate::layout::json::token_length;
use crate::layout::{brief, parse_json, sha256};
use crate::limits::{MAX_COLUMNS, MAX_HEADER_ENTRIES};
use crate::options::Predictor;

#[derive(Debug)]
pub struct ChunkSettings {
    pub(super) columns: Vec<ColumnSpec>,
    /// Set if each stream is compressed on its own.
    pub(super) column_codecs: Option<HashMap<String, u8>>,
    pub(super) codec: u8,
    pub(super) encryption: Option<Encryption>,
    /// The columns whose source was text, a date or a boolean, so that their keys sort as text.
    pub(super) text_sources: HashSet<String>,
    pub(super) rows: u64,
    pub(super) chunks: usize,
    pub(super) original_bytes: u64,
}

#[derive(Debug)]
pub(super) struct Encryption {
    pub provider: String,
    pub key_id: String,
    pub is_wrapped: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ColumnSpec {
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub dtype: String,
    pub predictor: Predictor,
    #[serde(default = "one")]
    pub scale: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub categories: Option<Vec<String>>,
    #[serde(default, skip_serializing)]
    pub key_dict: Vec<String>,
    /// Written by this crate only: what the column has lost, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loss: Option<Loss>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Loss {
    None,
    #[serde(untagged)]
    Bounded(ErrorBound),
}

fn one() -> i64 {
    1
}

impl ColumnSpec {
    pub(super) fn categories(&self) -> &[String] {
        self.categories.as_deref().unwrap_or_default()
    }

    pub(super) fn data_type(&self) -> DataType {
        let is_boolean = || {
            matches!(self.dtype.as_str(), "bool" | "boolean" | "bool[pyarrow]")
                && self
                    .categories()
                    .iter()
                    .all(|category| category == "True" || category == "False")
        };
        match self.predictor {
            Predictor::DeltaZigzag => DataType::Int64,
            Predictor::Lag1Zigzag | Predictor::Float32Quantized | Predictor::Float16Quantized => {
                DataType::Float64
            }
            Predictor::TsDeltaS => DataType::Timestamp(TimeUnit::Second, None),
            Predictor::CategoryU8 if is_boolean() => DataType::Boolean,
            _ => DataType::Utf8,
        }
    }

    pub(super) fn field(&self) -> Field {
        Field::new(&self.name, self.data_type(), true)
    }

    fn error_bound(&self, quant: u8) -> Option<ErrorBound> {
        match (self.loss, self.predictor) {
            (Some(Loss::Bounded(bound)), _) => Some(bound),
            (Some(Loss::None), _) => None,
            (_, Predictor::Lag1Zigzag) => Some(ErrorBound::Absolute(0.5 / self.scale as f64)),
            (_, Predictor::Float32Quantized) => Some(ErrorBound::Relative(6e-8)),
            (_, Predictor::Float16Quantized) => Some(ErrorBound::Relative(4.9e-4)),
            (_, Predictor::TsDeltaS) if quant >= 2 => Some(ErrorBound::Seconds(60)),
            _ => None,
        }
    }
}

/// The columns in order, and their own codecs if they have any.
pub(super) type Members = (Vec<ColumnSpec>, Option<HashMap<String, u8>>);

pub(super) fn parse_members(json: &[u8]) -> Result<Members> {
    use Predictor::*;
    let members: Map<String, Value> = parse_json(&without_bare_floats(json), MAX_HEADER_ENTRIES)?;
    let (mut columns, mut codecs) = (Vec::new(), None);
    let malformed = |error: serde_json::Error| {
        Error::damaged(format!("its manifest is wrong: {}", brief(error)))
    };
    for (name, value) in members {
        if let Some(predictor) = value.get("predictor").and_then(Value::as_str) {
            let known = [
                DeltaZigzag,
                Lag1Zigzag,
                TsDeltaS,
                CategoryU8,
                RawText,
                Float32Quantized,
                Float16Quantized,
                JsonSchemaV2,
            ];
            if !known.iter().any(|known| known.name() == predictor) {
                return Err(Error::newer(format_args!(
                    "column {:?} has the predictor {:?}",
                    brief(&name),
                    brief(predictor)
                )));
            }
            let mut value = value;
            // Python keeps a name that was not text as it was; the member's key always is text.
            value["name"] = name.into();
            let spec: ColumnSpec = serde_json::from_value(value).map_err(malformed)?;
            ensure_intact!(spec.scale != 0, "a scale is zero");
            columns.push(spec);
        } else if name == "__col_codecs__" {
            codecs =
                serde_json::from_value::<Option<HashMap<String, u8>>>(value).map_err(malformed)?;
        }
    }
    if columns.len() > MAX_COLUMNS {
        return Err(Error::limit("the number of columns", MAX_COLUMNS));
    }
    Ok((columns, codecs.filter(|codecs| !codecs.is_empty())))
}

/// Replaces the `NaN` and `Infinity` that Python writes outside strings with `null`.
pub(super) fn without_bare_floats(mut json: &[u8]) -> Vec<u8> {
    let mut strict = Vec::with_capacity(json.len());
    while !json.is_empty() {
        let bare = [&b"NaN"[..], b"Infinity", b"-Infinity"]
            .into_iter()
            .find(|word| json.starts_with(word));
        let length = bare.map_or_else(|| token_length(json), <[u8]>::len);
        strict.extend_from_slice(if bare.is_some() { b"null" } else { &json[..length] });
        json = &json[length..];
    }
    strict
}

impl ChunkSettings {
    pub(super) fn lossy(&self, quant: u8) -> BTreeMap<String, ErrorBound> {
        self.columns
            .iter()
            .filter_map(|spec| Some((spec.name.clone(), spec.error_bound(quant)?)))
            .collect()
    }

    pub(super) fn codec_of(&self, column: &str) -> Option<u8> {
        self.column_codecs.as_ref().map(|codecs| codecs.get(column).copied().unwrap_or(ZSTD))
    }

    /// Returns the key if the chunks need one, and fails if they cannot be read.
    pub(in crate::layout) fn check_access(
        &self,
        load_key: impl FnOnce() -> Result<Option<Key>>,
    ) -> Result<Option<Key>> {
        if self.codec == ZPAQ {
            return Err(zpaq_unsupported());
        }
        let Some(Encryption { provider, key_id, is_wrapped }) = &self.encryption else {
            return Ok(None);
        };
        if *is_wrapped {
            let message = format!(
                "its key is wrapped by the key service {provider:?}, which this reader cannot call; \
                 unfreeze it with the Python package permafrost-framework and freeze the result"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let key = load_key()?.ok_or_else(missing_key)?;
        let may_fit = |bytes: &[u8; 32]| {
            provider != "local" || hex::encode(sha256(&[bytes])).starts_with(key_id)
        };
        if !key.aes_keys().any(may_fit) {
            return Err(wrong_key());
        }
        Ok(Some(key))
    }
}

pub(super) fn zpaq_unsupported() -> Error {
    let message = "it is compressed with ZPAQ, which this reader does not decode; \
                   unfreeze it with the Python package permafrost-framework and freeze the result";
    Error::new(ErrorKind::Unsupported, message)
}
