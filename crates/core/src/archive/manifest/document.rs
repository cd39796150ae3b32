//! One version of a manifest, to and from its JSON.

use std::collections::HashSet;

use arrow::datatypes::Schema;
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{FOLDER, HOW_TO_REBUILD, STAGING};
use crate::archive::Location;
use crate::error::{Error, ErrorExt, ErrorKind, Result};
use crate::format::v2::schema_json;
use crate::format::{Description, SourceRecord, sha256};

const FORMAT: u32 = 1;
/// A writer recognises its own commit for this many later ones.
const WRITES_KEPT: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub number: u64,
    /// The ids of the latest writes, oldest first.
    pub writes: Vec<String>,
    /// In the order of their paths.
    pub files: Vec<Entry>,
    /// Files that are no longer the table's, and may not be deleted yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
}

/// One archive. Paths are relative to the folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub path: String,
    pub bytes: u64,
    pub rows: u64,
    pub digest: String,
    /// The same for files that add the same to the table's types, so that one speaks for all.
    pub layout: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<ListedSource>,
    /// Whether only the file itself tells its layout and its sources, and only with a key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub encrypted: bool,
    /// Where it lies until it has been moved to `path`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staged: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListedSource {
    pub name: String,
    pub sha256: String,
    pub complete: bool,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    /// Of the other member's text.
    sha256: String,
    #[serde(borrow)]
    manifest: &'a RawValue,
}

impl Entry {
    pub fn new(path: String, bytes: u64, description: &Description) -> Result<Self> {
        let (digest, encrypted) =
            (hex::encode(description.digest), description.header.is_confidential());
        let (layout, sources) = match encrypted {
            true => (digest[..16].to_owned(), Vec::new()),
            false => (layout_of(description)?, Self::sources_of(description)),
        };
        Ok(Self {
            path,
            bytes,
            rows: description.rows(),
            digest,
            layout,
            sources,
            encrypted,
            staged: None,
        })
    }

    pub fn sources_of(description: &Description) -> Vec<ListedSource> {
        let listed = |source: &SourceRecord| ListedSource {
            name: source.name.clone(),
            sha256: source.sha256.clone(),
            complete: source.complete,
        };
        description.header.provenance.sources.iter().map(listed).collect()
    }
}

fn layout_of(description: &Description) -> Result<String> {
    let header = &description.header;
    let columns = schema_json(&Schema::new(header.schema.fields().clone()))?;
    let evidence = (0..description.columns.len())
        .flat_map(|column| [description.has_no_values(column), description.fits_a_float(column)]);
    let evidence = Vec::from_iter(evidence.map(u8::from));
    let readings = header
        .provenance
        .sources
        .iter()
        .map(|source| ["date_order", "decimal"].map(|name| source.settings.get(name)));
    let readings = serde_json::to_vec(&std::collections::BTreeSet::from_iter(readings))
        .map_err(Error::internal)?;
    Ok(hex::encode(&sha256(&[&columns, &evidence, &readings])[..8]))
}

/// Whether a path is one that a write makes on its way, and that readers ignore.
pub(super) fn is_leftover(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_staged =
        name.ends_with(".staged") && path.split('/').any(|part| part.starts_with(STAGING));
    is_staged || name.starts_with(".permafrost-") && name.ends_with(".tmp")
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    // The advice for a damaged archive does not apply, so the kind differs.
    Error::new(
        ErrorKind::InvalidInput,
        format!("the folder's manifest is damaged ({cause}). {HOW_TO_REBUILD}"),
    )
}

impl Manifest {
    /// The name of the document with this number, inside the table's folder.
    pub(super) fn path_of(number: u64) -> String {
        format!("{FOLDER}/{number:020}.json")
    }

    pub(super) fn number_of(name: &str) -> Option<u64> {
        let digits = name.strip_suffix(".json").filter(|digits| digits.len() == 20)?;
        digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
    }

    /// The next version, with the same files and nothing left to do.
    pub(super) fn next(&self) -> Self {
        let files = self.files.iter().map(|file| Entry { staged: None, ..file.clone() }).collect();
        let writes = self.writes[self.writes.len().saturating_sub(WRITES_KEPT)..].to_vec();
        Self { format: FORMAT, number: self.number + 1, writes, files, removed: Vec::new() }
    }

    /// Whether it is so much later than version `number` that it may have forgotten that write.
    pub(super) fn is_long_after(&self, number: u64) -> bool {
        self.number.saturating_sub(number) >= WRITES_KEPT as u64
    }

    pub(super) fn is_unfinished(&self) -> bool {
        !self.removed.is_empty() || self.files.iter().any(|file| file.staged.is_some())
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        let manifest = serde_json::value::to_raw_value(self).map_err(Error::internal)?;
        let sha256 = hex::encode(sha256(&[manifest.get().as_bytes()]));
        serde_json::to_vec(&Envelope { sha256, manifest: &manifest }).map_err(Error::internal)
    }

    pub(super) fn parse(bytes: &[u8], number: u64) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let envelope: Envelope = serde_json::from_slice(bytes).map_err(damaged)?;
        let text = envelope.manifest.get();
        if hex::encode(sha256(&[text.as_bytes()])) != envelope.sha256 {
            return Err(damaged("SHA-256 mismatch"));
        }
        let manifest = match serde_json::from_str::<Self>(text) {
            Ok(manifest) if manifest.format == FORMAT => manifest,
            other => {
                return Err(match serde_json::from_str(text) {
                    Ok(Versioned { format }) if format > FORMAT => {
                        Error::newer(format_args!("manifest format {format}"))
                    }
                    _ => damaged(
                        other
                            .err()
                            .map_or("its format is unknown".to_owned(), |error| error.to_string()),
                    ),
                });
            }
        };
        // The bound leaves room for every later number.
        if manifest.number != number || number > u64::MAX / 2 {
            return Err(damaged("its number is wrong"));
        }
        manifest.check_paths().map(|()| manifest)
    }

    /// A writer moves and deletes what a manifest names, so that must be ours, and inside the folder.
    fn check_paths(&self) -> Result<()> {
        let is_inside = |path: &str| {
            Path::parse(path).is_ok_and(|parsed| parsed.as_ref() == path) && !path.contains('\\')
        };
        let is_archive = |path: &str| is_inside(path) && Location::has_archive_extension(path);
        let is_staged = |path: &str| is_inside(path) && is_leftover(path);
        let mut seen = HashSet::new();
        let files_fit = self.files.iter().all(|file| {
            is_archive(&file.path)
                && seen.insert(&file.path)
                && file.staged.as_ref().is_none_or(|path| is_staged(path) && seen.insert(path))
        });
        let removed_fit = self
            .removed
            .iter()
            .all(|path| (is_archive(path) || is_staged(path)) && seen.insert(path));
        if files_fit && removed_fit {
            Ok(())
        } else {
            Err(damaged("it names a path twice, or one that is no archive of this folder"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn removing(path: &str) -> Vec<u8> {
        Manifest { removed: vec![path.to_owned()], ..Manifest::default().next() }
            .to_bytes()
            .unwrap()
    }

    #[test]
    fn every_flip_is_noticed() {
        let bytes = removing("a.permafrost");
        assert_eq!(Manifest::parse(&bytes, 1).unwrap().removed, ["a.permafrost"]);
        for position in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[position] ^= 1;
            assert!(
                Manifest::parse(&flipped, 1).unwrap_err().to_string().contains("permafrost add")
            );
        }
    }

    #[test]
    fn it_cannot_have_other_files_deleted() {
        for path in ["../a.permafrost", "/a.permafrost", "a//b.pf", "notes.txt", "a.staged", ""] {
            assert!(Manifest::parse(&removing(path), 1).is_err(), "{path}");
        }
    }

    #[test]
    fn a_later_format_is_no_damage() {
        let bytes =
            Manifest { format: FORMAT + 1, number: 1, ..Default::default() }.to_bytes().unwrap();
        assert_eq!(Manifest::parse(&bytes, 1).unwrap_err().kind(), ErrorKind::NewerVersion);
    }
}
