//! The header of an encrypted file: visible settings, the plain header as ciphertext, and an HMAC.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};

use super::header::{Settings, StoredHeader, header_start, parse_schema, with_digest};
use super::{Features, TECHNIQUES};
use crate::encoding::wire::{Reader, put_sized};
use crate::encryption::{FileKeys, Key, Part, Recipient, TAG_BYTES, WrappedKey};
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::layout::{Digest, Header, Parsed, Protection, RowHistory, parse_json};
use crate::limits::{MAX_HEADER_ENTRIES, MAX_RECIPIENTS};
use crate::options::WriteOptions;

/// A column takes at least so many entries in the JSON of a schema.
const ENTRIES_OF_A_COLUMN: usize = 3;

#[derive(Serialize, Deserialize)]
struct Visible {
    features: Features,
    created: i64,
    retention_days: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    expires: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    parity: Option<u32>,
    columns: usize,
    keys: Vec<WrappedKey>,
}

pub(super) fn write(
    keys: &FileKeys,
    recipients: &[Recipient],
    schema: &Schema,
    options: &WriteOptions,
    history: &RowHistory,
) -> Result<Vec<u8>> {
    let mut settings = Settings::new(options, history);
    settings.recipients = recipients.iter().map(Recipient::name).collect::<Result<_>>()?;
    let visible = Visible {
        features: Features::encrypted(),
        created: settings.created,
        retention_days: settings.retention_days,
        expires: settings.expires.clone(),
        parity: settings.parity,
        columns: schema.fields().len(),
        keys: recipients.iter().map(|recipient| recipient.wrap(keys)).collect::<Result<_>>()?,
    };
    let mut rest = Vec::new();
    put_sized(&mut rest, &serde_json::to_vec(&visible).map_err(Error::internal)?);
    rest.extend(keys.encrypt(Part::Header, &settings.with_schema(schema)?)?);

    let mut header = header_start(&keys.file_id, rest.len() + TAG_BYTES);
    header.extend(rest);
    header.extend(keys.tag(&header));
    Ok(with_digest(header))
}

impl Visible {
    fn parse(stored: &StoredHeader) -> Result<Self> {
        let visible: Self = parse_json(stored.settings, MAX_HEADER_ENTRIES)?;
        ensure_intact!(
            visible.columns <= MAX_HEADER_ENTRIES / ENTRIES_OF_A_COLUMN,
            "it has too many columns"
        );
        ensure_intact!(
            (1..=MAX_RECIPIENTS).contains(&visible.keys.len()),
            "its number of keys is out of range"
        );
        Ok(visible)
    }
}

pub(super) fn locked(stored: &StoredHeader) -> Result<Header> {
    let visible = Visible::parse(stored)?;
    let mut settings = Settings::default();
    (settings.created, settings.retention_days) = (visible.created, visible.retention_days);
    (settings.expires, settings.parity) = (visible.expires, visible.parity);
    let placeholder = |column| Field::new(format!("#{column}"), DataType::Boolean, true);
    let schema = Schema::new(Vec::from_iter((1..=visible.columns).map(placeholder)));
    Ok(Header {
        writer: None,
        level: None,
        encrypted: true,
        protection: Protection::Locked { stored_header: stored.bytes.into() },
        ..stored.describe(settings, schema)?
    })
}

pub(in crate::layout) fn unlock_header(bytes: &[u8], key: &Key) -> Result<Header> {
    let stored = whole(bytes)?;
    let keys = FileKeys::unwrap_from(&Visible::parse(&stored)?.keys, stored.file_id, key)?;
    open_with(bytes, Arc::new(keys))
}

pub(super) fn open_with(bytes: &[u8], keys: Arc<FileKeys>) -> Result<Header> {
    let stored = whole(bytes)?;
    keys.check_tag(&stored.bytes[..stored.bytes.len() - size_of::<Digest>()])?;
    let ciphertext = &stored.rest[..stored.rest.len().saturating_sub(TAG_BYTES)];
    let plain = keys.decrypt(Part::Header, ciphertext)?;

    let mut reader = Reader::new(&plain);
    let json = reader.sized_bytes()?;
    Features::read(json, MAX_HEADER_ENTRIES, &TECHNIQUES)?;
    let mut settings: Settings = parse_json(json, MAX_HEADER_ENTRIES)?;
    let mut recipients = std::mem::take(&mut settings.recipients);
    // Without any, a rewrite would be plain.
    ensure_intact!(
        (1..=MAX_RECIPIENTS).contains(&recipients.len()),
        "its number of recipients is out of range"
    );
    recipients.sort_unstable();
    Ok(Header {
        encrypted: true,
        protection: Protection::Unlocked { keys, recipients: recipients.into() },
        ..stored.describe(settings, parse_schema(reader.rest())?)?
    })
}

fn whole(bytes: &[u8]) -> Result<StoredHeader<'_>> {
    match StoredHeader::parse(bytes)? {
        Parsed::Done(stored) => Ok(stored),
        Parsed::Needs(_) => Err(Error::damaged("it is cut short")),
    }
}
