//! One version of a manifest, to and from its JSON.

use std::collections::HashSet;

use object_store::path::Path;
use permafrost_format::layout::sha256;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::marker::is_write_id;
use super::{Entry, HOW_TO_REBUILD, is_leftover};
use crate::store::{Location, RECORDS};

const FORMAT: u32 = 1;
/// A writer learns what became of its write for this many later ones.
const WRITES_KEPT: usize = 100;
const RETIRED_KEPT: usize = 1000;
const RETIRED_DIGITS: usize = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::table) struct Manifest {
    format: u32,
    pub number: u64,
    /// The ids of the latest writes, oldest first.
    pub writes: Vec<String>,
    /// In the order of their paths.
    pub files: Vec<Entry>,
    /// The names of the catalog's parts. Absent if its writer knew of no catalog.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalog: Option<Vec<String>>,
    /// Files that are no longer the table's, and may not be deleted yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    /// The ids of the latest writes that may never commit. Their files may still arrive.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub abandoned: Vec<String>,
    /// The starts of the digests of files that have left a young manifest. A writer that took the
    /// folder for plain learns from them whether its change was seen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    retired: Vec<String>,
    /// While it is unfinished, what lets the command that made it know it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    /// Of the other member's text.
    sha256: String,
    #[serde(borrow)]
    manifest: &'a RawValue,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    // The advice for a damaged archive does not apply, so the kind differs.
    Error::new(
        ErrorKind::InvalidInput,
        format!("the folder's manifest is damaged ({cause}). {HOW_TO_REBUILD}"),
    )
}

fn is_inside(path: &str) -> bool {
    Path::parse(path).is_ok_and(|parsed| parsed.as_ref() == path) && !path.contains('\\')
}

impl Manifest {
    /// The name of the document with this number, inside the table's folder.
    pub(super) fn path_of(number: u64) -> String {
        format!("{RECORDS}/{number:020}.json")
    }

    pub(in crate::table) fn number_of(name: &str) -> Option<u64> {
        let digits = name.strip_suffix(".json").filter(|digits| digits.len() == 20)?;
        digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
    }

    /// The next version, with the same files and nothing left to do.
    pub(in crate::table) fn next(&self) -> Self {
        let latest = |ids: &[String], count: usize| ids[ids.len().saturating_sub(count)..].to_vec();
        let is_young = self.number < WRITES_KEPT as u64;
        Self {
            format: FORMAT,
            number: self.number + 1,
            writes: latest(&self.writes, WRITES_KEPT),
            files: self
                .files
                .iter()
                .map(|file| Entry { staged: None, storage_class: None, ..file.clone() })
                .collect(),
            catalog: self.catalog.clone(),
            removed: Vec::new(),
            abandoned: latest(&self.abandoned, WRITES_KEPT),
            retired: latest(&self.retired, if is_young { RETIRED_KEPT } else { 0 }),
            request: None,
        }
    }

    pub(in crate::table) fn entry(&self, path: &str) -> Option<&Entry> {
        let position = self.files.binary_search_by(|file| file.path.as_str().cmp(path));
        self.files.get(position.ok()?)
    }

    pub(in crate::table) fn has_part(&self, part: &Path) -> bool {
        self.catalog.iter().flatten().any(|name| Some(name.as_str()) == part.filename())
    }

    /// Whether the write with this id, or the one that it is a task of, has committed.
    pub(in crate::table) fn has_seen(&self, id: &str) -> bool {
        self.writes.iter().any(|write| !write.is_empty() && id.starts_with(write))
    }

    /// Whether the file at `path` is one of a write that may never commit.
    pub(in crate::table) fn has_abandoned(&self, path: &Path) -> bool {
        let name = path.filename().unwrap_or_default();
        self.abandoned.iter().any(|id| name.contains(id) && is_write_id(id))
    }

    pub(in crate::table) fn retire(&mut self, digest: &str) {
        self.retired.extend(digest.get(..RETIRED_DIGITS).map(str::to_owned));
    }

    pub(in crate::table) fn has_retired(&self, digest: &str) -> bool {
        self.retired.iter().any(|start| digest.starts_with(start))
    }

    /// Whether it is so much later than version `number` that it may have forgotten that write.
    pub(super) fn is_long_after(&self, number: u64) -> bool {
        self.number.saturating_sub(number) >= WRITES_KEPT as u64
    }

    pub(in crate::table) fn is_unfinished(&self) -> bool {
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
        let mut manifest = match serde_json::from_str::<Self>(text) {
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
        manifest.files.sort_by(|one, other| one.path.cmp(&other.path));
        manifest.check_paths().map(|()| manifest)
    }

    /// Refuses a version that its readers would call damaged or incomplete.
    pub(in crate::table) fn check_can_list(&self) -> Result<()> {
        let is_companion =
            |path: &str| path.rsplit('/').next().is_some_and(|it| it.starts_with("._"));
        let mut paths = self.files.iter().map(|file| &file.path).chain(&self.removed);
        match paths.find(|path| !is_inside(path) || is_companion(path)) {
            Some(path) => Err(Error::input(format!(
                "a manifest cannot list {path:?}; give it a name without `\\` or a leading `._`"
            ))),
            None => self.check_paths(),
        }
    }

    /// A writer moves and deletes what a manifest names, so that must be ours, and inside the folder.
    fn check_paths(&self) -> Result<()> {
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
