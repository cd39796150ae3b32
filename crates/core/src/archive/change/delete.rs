//! Taking rows out of archives.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow::array::BooleanBufferBuilder;

use crate::archive::manifest::Transaction;
use crate::archive::write::rewrite::{Part, Step, rewrite};
use crate::archive::write::{Environment, Written};
use crate::archive::{Archive, FolderKey, Place};
use crate::error::{Error, ErrorExt, ErrorKind, Result};
use crate::format::RowHistory;
use crate::options::{FormatVersion, ReadOptions, WriteOptions, inheriting};

/// The rows that are to go from one archive.
pub struct Removal {
    archive: Archive,
    /// For each chunk that loses any, a bit for each row, which is set while it stays.
    kept: BTreeMap<usize, BooleanBufferBuilder>,
    rows: u64,
}

/// What a table's location names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// One file, or those of a glob. The rest of their folder is none of the table's business.
    Files,
    /// All the files of a folder, which are this many.
    Folder(usize),
}

impl Removal {
    pub fn new(archive: Archive) -> Self {
        Self { archive, kept: BTreeMap::new(), rows: 0 }
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn add(&mut self, row: u64) -> Result<()> {
        let chunks = &self.archive.description.chunks;
        let chunk = chunks.partition_point(|chunk| chunk.row_range().end <= row);
        let info =
            chunks.get(chunk).ok_or_else(|| Error::internal("a row lies beyond its file"))?;
        let kept = self.kept.entry(chunk).or_insert_with(|| {
            let mut all = BooleanBufferBuilder::new(info.rows);
            all.append_n(info.rows, true);
            all
        });
        let position = (row - info.first_row) as usize;
        self.rows += u64::from(kept.get_bit(position));
        kept.set_bit(position, false);
        Ok(())
    }

    fn empties_the_file(&self) -> bool {
        self.rows == self.archive.description.rows()
    }

    /// Writes what is left to `place`. `note` says in the history why the rest has gone.
    async fn write(
        self,
        environment: &Environment,
        place: &Place,
        read: &ReadOptions,
        note: impl FnOnce(&mut RowHistory),
    ) -> Result<Written> {
        let Self { archive, kept, .. } = self;
        let (description, header) = (&archive.description, &archive.description.header);
        if header.encrypted && !header.is_confidential() {
            let message =
                "it is encrypted, and would not be afterwards; freeze it to a new archive first";
            return Err(Error::new(ErrorKind::Unsupported, message).in_file(&archive.object.name));
        }
        let kept =
            BTreeMap::from_iter(kept.into_iter().map(|(chunk, mut bits)| (chunk, bits.finish())));
        let mut history = RowHistory::of(header);
        note(&mut history);
        history.provenance.move_rows(|row| {
            let gone_before = kept.iter().map(|(&chunk, bits)| {
                let before =
                    row.saturating_sub(description.chunks[chunk].first_row).min(bits.len() as u64);
                before - bits.slice(0, before as usize).count_set_bits() as u64
            });
            row - gone_before.sum::<u64>()
        });
        let is_format_1 = !header.rows_are_grouped();
        let mut options = WriteOptions::new();
        if is_format_1 {
            let rows = header.chunk_rows.clamp(1, crate::limits::MAX_CHUNK_ROWS as u64) as usize;
            options = options
                .with_format_version(FormatVersion::V1)
                .with_partition_by(&header.partition_by)
                .with_chunk_rows(rows);
            options = header.codec.parse().into_iter().fold(options, WriteOptions::with_codec);
        }
        let options = inheriting(&options, &[header], &mut history, read)?;
        let step = |chunk: usize| match kept.get(&chunk) {
            None if is_format_1 => Step::Recode,
            None => Step::Copy,
            Some(bits) if bits.count_set_bits() == 0 => Step::Drop,
            Some(bits) => Step::Keep(bits.clone()),
        };
        let part = Part {
            steps: (0..description.chunks.len()).map(step).collect(),
            archive: archive.clone(),
        };
        let schema = super::categories::schema_after(&archive, &kept, read).await?;
        rewrite(environment, schema, vec![part], place, &options, history, read).await
    }
}

/// Erases rows. One file of a plain folder is replaced at once; anything more goes into `transaction`.
pub async fn delete(
    environment: &Environment,
    transaction: &mut Transaction,
    scope: Scope,
    mut removals: Vec<Removal>,
    read: &ReadOptions,
) -> Result<()> {
    removals.retain(|removal| removal.rows > 0);
    let owns_folder = scope != Scope::Files || transaction.has_manifest();
    if !owns_folder && removals.len() > 1 {
        let message = "these rows are in several files, which change together only as a folder; name the folder, or one file";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    if owns_folder {
        transaction.erase_leftovers();
    }
    let is_alone = !transaction.has_manifest()
        && removals.len() == 1
        && (!owns_folder || transaction.leftovers().await?.is_empty());
    let mut files_left = match scope {
        Scope::Files => 1,
        Scope::Folder(files) => files,
    };
    for removal in removals {
        let (old, rows) = (removal.archive.clone(), removal.rows);
        let mut path = transaction.path_of(&old.object.meta.location)?;
        let mut is_in_place = is_alone;
        if removal.empties_the_file() && scope != Scope::Files {
            // A file without rows stays only to keep the table's columns, or to remember its sources.
            if files_left > 1 && old.description.header.provenance.sources.is_empty() {
                files_left -= 1;
                transaction.remove(&old)?;
                continue;
            }
            // The name of its folder is an erased value too.
            if !FolderKey::of_file(&path).is_empty() {
                let above = path.split('/').take_while(|part| FolderKey::parse(part).is_none());
                let above = String::from_iter(above.flat_map(|part| [part, "/"]));
                (path, is_in_place) =
                    (format!("{above}{}.permafrost", crate::archive::write::new_write_id()), false);
            }
        }
        let note = |history: &mut RowHistory| history.provenance.record_deletion(rows);
        if is_in_place {
            let place = Place {
                replaces: Some(old.object.meta.clone()),
                name: old.object.name.clone(),
                ..transaction.root.join(&path)?
            };
            removal.write(environment, &place, read, note).await?;
        } else {
            let staged = transaction.stage()?;
            let written = removal.write(environment, &staged, read, note).await?;
            transaction.remove(&old)?;
            transaction.put(path, &staged, &written)?;
        }
    }
    Ok(())
}

/// Takes the rows of the source with this SHA-256 out of `archive`, which is listed at `path`, and
/// forgets that source.
pub async fn remove_source(
    environment: &Environment,
    transaction: &mut Transaction,
    path: String,
    archive: Archive,
    sha256: &str,
    read: &ReadOptions,
) -> Result<()> {
    let sources = &archive.description.header.provenance.sources;
    let mut stretches: Vec<Range<u64>> = Vec::new();
    for source in sources.iter().filter(|source| source.sha256 == sha256) {
        let message = format!(
            "the rows of {:?} are mixed with others in this file, so they cannot be replaced; \
             DELETE them, and add the new file under another name",
            source.name
        );
        let held = source.held_at.clone().filter(|held| held.end <= archive.description.rows());
        stretches.push(held.ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, message).in_file(&archive.object.name)
        })?);
    }
    // An archive that was added whole shares its stretch with its own sources, which go with it.
    let is_within = |held: &Range<u64>| {
        !held.is_empty()
            && stretches.iter().any(|gone| gone.start <= held.start && held.end <= gone.end)
    };
    let goes =
        Vec::from_iter(sources.iter().map(|source| {
            source.sha256 == sha256 || source.held_at.as_ref().is_some_and(is_within)
        }));
    let has_other_sources = goes.contains(&false);
    let mut removal = Removal::new(archive.clone());
    stretches.into_iter().flatten().try_for_each(|row| removal.add(row))?;
    transaction.forget(&path);
    transaction.erase_leftovers();
    if removal.empties_the_file() && !has_other_sources {
        return Ok(());
    }
    let mut goes = goes.into_iter();
    let forget = |history: &mut RowHistory| {
        history.provenance.sources.retain(|_| goes.next() == Some(false))
    };
    let staged = transaction.stage()?;
    let written = removal.write(environment, &staged, read, forget).await?;
    transaction.put(path, &staged, &written)
}
