//! `object_store` fails a whole listing on one key that is no path to it, such as `a//b` or `Icon\r`.

use object_store::path::Path;
use permafrost_core::store::Location;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;

/// The elements for one object or folder on S3 and GCS, and on Azure.
const ENTRIES: [&[u8]; 4] = [b"Contents", b"CommonPrefixes", b"Blob", b"BlobPrefix"];
const NAMES: [&[u8]; 3] = [b"Key", b"Prefix", b"Name"];

/// A page of a listing without such keys. An archive's stays, since its rows must not go missing.
pub(super) fn without_odd_keys(page: &str) -> Option<String> {
    let mut reader = Reader::from_str(page);
    let mut kept = String::with_capacity(page.len());
    loop {
        let start = reader.buffer_position() as usize;
        let is_dropped = match reader.read_event().ok()? {
            Event::Eof => return Some(kept),
            Event::Start(tag) if ENTRIES.contains(&tag.name().as_ref()) => {
                let key = key_in(&reader.read_text(tag.name()).ok()?)?;
                Path::parse(&key).is_err() && !Location::has_archive_extension(&key)
            }
            _ => false,
        };
        if !is_dropped {
            kept.push_str(page.get(start..reader.buffer_position() as usize)?);
        }
    }
}

fn key_in(entry: &str) -> Option<String> {
    let mut reader = Reader::from_str(entry);
    loop {
        match reader.read_event().ok()? {
            Event::Eof => return None,
            Event::Start(tag) if NAMES.contains(&tag.name().as_ref()) => {
                return Some(unescape(&reader.read_text(tag.name()).ok()?).ok()?.into_owned());
            }
            _ => {}
        }
    }
}
