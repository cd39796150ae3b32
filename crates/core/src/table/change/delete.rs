//! Taking rows out of archives.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::{Array, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use permafrost_format::layout::{Header, RowHistory, SourceRecord};
use permafrost_format::limits::MAX_CHUNK_ROWS;
use permafrost_format::options::keeping::for_same_rows;
use permafrost_format::options::{FormatVersion, ReadOptions, WriteOptions};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::categories::Erased;
use crate::file::write::rewrite::{Part, Rewrite, Step, rewrite};
use crate::file::{Archive, ChunkReader, Environment, Written};
use crate::store::{FolderKey, Need, Place, Workers};
use crate::table::commit::{Intent, Transaction};
use crate::table::{Change, Member};

/// The rows that are to go from one archive.
pub struct Removal {
    pub(in crate::table) member: Member,
    pub(in crate::table) archive: Archive,
    /// For each chunk that loses any, a bit for each row, which is set while it stays.
    kept: BTreeMap<usize, BooleanBufferBuilder>,
    rows: u64,
    /// Without the categories that go from its table, once those are known.
    schema: Option<SchemaRef>,
}

/// What becomes of a file that loses rows.
enum Fate {
    Rewritten,
    /// It has no rows left, and the name of its folder is an erased value too.
    MovedTo(Box<Place>),
    Deleted,
}

impl Removal {
    /// None yet, from a `member` that was opened and unlocked as `archive`.
    pub fn new(member: Member, archive: Archive) -> Self {
        Self { member, archive, kept: BTreeMap::new(), rows: 0, schema: None }
    }

    /// Has the row at this position in the file go.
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

    /// In a column of lines, NULL says that the line above has no line feed. Once that line has gone,
    /// it would say so of another.
    async fn add_line_ends(&mut self, read: &ReadOptions) -> Result<()> {
        let description = self.archive.description.clone();
        let has_ends = |source: &&SourceRecord| {
            let setting = |name: &str| source.settings.get(name).map(String::as_str);
            setting("input_format") == Some("lines") && setting("lines") != Some("text")
        };
        let sources = description.header.provenance.sources.iter().filter(has_ends);
        let stretches = Vec::from_iter(sources.filter_map(|source| source.held_at.clone()));
        let column = description.header.schema.index_of("line").ok();
        let Some(column) = column.filter(|_| !stretches.is_empty() && self.loses_rows()) else {
            return Ok(());
        };

        let reader =
            ChunkReader::new(self.archive.clone(), vec![column], read, Workers::shared()?).await?;
        let near: BTreeSet<usize> =
            self.kept.keys().flat_map(|&chunk| [chunk, chunk + 1]).collect();
        let nulls = &description.columns[column].null_counts;
        let mut ends = Vec::new();
        for chunk in near.into_iter().filter(|&it| it < nulls.len() && nulls.value(it) > 0) {
            let lines = reader.read(chunk).await?.column(0).clone();
            let follows_erased = |&row: &usize| match (row, chunk) {
                (0, 0) => false,
                (0, _) => !self.keeps(chunk - 1, description.chunks[chunk - 1].rows - 1),
                _ => !self.keeps(chunk, row - 1),
            };
            let own = (0..lines.len()).filter(|&row| lines.is_null(row)).filter(follows_erased);
            ends.extend(own.map(|row| description.chunks[chunk].first_row + row as u64));
        }
        ends.retain(|row| stretches.iter().any(|it| it.start < *row && *row < it.end));
        ends.into_iter().try_for_each(|row| self.add(row))
    }

    /// How many are to go.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub(super) fn loses_rows(&self) -> bool {
        self.rows > 0
    }

    pub(super) fn touches(&self, chunk: usize) -> bool {
        self.kept.contains_key(&chunk)
    }

    pub(super) fn keeps(&self, chunk: usize, row: usize) -> bool {
        self.kept.get(&chunk).is_none_or(|kept| kept.get_bit(row))
    }

    pub(in crate::table) fn empties_the_file(&self) -> bool {
        self.rows == self.archive.description.rows()
    }

    /// Writes what is left to `place`. `history` is the file's, and says why the rest has gone.
    /// The sources for which `goes` is set are left out of it.
    pub(in crate::table) async fn write(
        self,
        environment: &Environment,
        place: &Place,
        (mut history, goes): (RowHistory, &[bool]),
        read: &ReadOptions,
    ) -> Result<Written> {
        let schema = match self.schema.clone() {
            Some(schema) => schema,
            None => Erased::by(std::slice::from_ref(&self), read)
                .await?
                .remove_from(&self.archive.description.header.schema),
        };
        let Self { archive, kept, .. } = self;
        let description = archive.description.clone();
        let header = &description.header;
        if header.encrypted && !header.is_confidential() {
            let message =
                "it is encrypted, and would not be afterwards; freeze it to a new archive first";
            return Err(Error::new(ErrorKind::Unsupported, message).in_file(&archive.object.name));
        }

        let kept: BTreeMap<usize, BooleanBuffer> =
            kept.into_iter().map(|(chunk, mut bits)| (chunk, bits.finish())).collect();
        history.provenance.move_rows(|row| {
            let gone_before = kept.iter().map(|(&chunk, bits)| {
                let first_row = description.chunks[chunk].first_row;
                let before = row.saturating_sub(first_row).min(bits.len() as u64);
                before - bits.slice(0, before as usize).count_set_bits() as u64
            });
            row - gone_before.sum::<u64>()
        });
        let options = for_same_rows(&in_format_of(header), &[header], &mut history, read)?;

        let step = |chunk: usize| match kept.get(&chunk) {
            None if header.rows_are_grouped() => Step::Copy,
            None => Step::Recode,
            Some(bits) if bits.count_set_bits() == 0 => Step::Drop,
            Some(bits) => Step::Keep(bits.clone()),
        };
        let steps = (0..description.chunks.len()).map(step).collect();
        let (mut places, mut sources) = (0.., Vec::new());
        history.provenance.sources.retain(|_| {
            let stays = goes.get(sources.len()) != Some(&true);
            sources.push(stays.then(|| places.next()).flatten());
            stays
        });
        let parts = vec![Part { archive, steps, sources }];
        rewrite(environment, Rewrite { schema, parts, options, history }, place, read).await
    }
}

/// Format 1 stays as it is, since its owner keeps it for another tool.
fn in_format_of(header: &Header) -> WriteOptions {
    if header.rows_are_grouped() {
        return WriteOptions::new();
    }
    let options = WriteOptions::new()
        .with_format_version(FormatVersion::V1)
        .with_partition_by(&header.partition_by)
        .with_chunk_rows(header.chunk_rows.clamp(1, MAX_CHUNK_ROWS as u64) as usize);
    header.codec.parse().into_iter().fold(options, WriteOptions::with_codec)
}

impl Change {
    /// Erases rows from its members, all or none, and returns how many. `retrieval` is the command
    /// that restores the files which lose rows.
    pub async fn delete(
        self,
        environment: &Environment,
        mut removals: Vec<Removal>,
        read: &ReadOptions,
        retrieval: Option<String>,
    ) -> Result<u64> {
        let rows = removals.iter().map(|removal| removal.rows).sum();
        let goes_whole = |removal: &Removal| {
            let has_no_sources = removal.archive.description.header.provenance.sources.is_empty();
            removal.empties_the_file() && has_no_sources && self.is_whole_folder()
        };
        let rewritten = removals.iter().filter(|it| it.loses_rows() && !goes_whole(it));
        let need = Need::of(rewritten.map(|removal| &removal.archive.object));
        Need { command: retrieval, ..need }.check().await?;
        for removal in &mut removals {
            removal.add_line_ends(read).await?;
        }
        let erased = Erased::by(&removals, read).await?;
        removals.retain_mut(|removal| {
            let old = &removal.archive.description.header.schema;
            removal.schema.insert(erased.remove_from(old)) != old || removal.rows > 0
        });
        let paths: Vec<_> = removals.iter().map(|removal| removal.member.path.clone()).collect();
        let fates = self.fates_of(&removals, &self.root_of(&paths)?)?;

        // These only lose a category, or stay to keep the table's columns.
        let others = removals.iter().zip(&fates).filter(|(removal, fate)| {
            !matches!(fate, Fate::Deleted) && (!removal.loses_rows() || goes_whole(removal))
        });
        let need = Need::of(others.map(|(removal, _)| &removal.archive.object));
        need.check().await?;

        let moves_any = fates.iter().any(|fate| matches!(fate, Fate::MovedTo(_)));
        let intent = if moves_any { Intent::Curate } else { Intent::Erase };
        let mut transaction = self.begin(intent, &paths).await?;
        transaction.erase_leftovers();
        let erased = async {
            for (removal, fate) in removals.into_iter().zip(fates) {
                erase(environment, &mut transaction, removal, fate, read).await?;
            }
            Ok(rows)
        };
        let erased = erased.await;
        transaction.conclude(erased).await
    }

    fn fates_of(&self, removals: &[Removal], root: &Place) -> Result<Vec<Fate>> {
        let mut files_left = self.survey.members.iter().filter(|it| root.holds(&it.path)).count();
        let fate = |removal: &Removal| {
            if !removal.empties_the_file() || !self.is_whole_folder() {
                return Ok(Fate::Rewritten);
            }
            // A file without rows stays only to keep the table's columns, or to remember its sources.
            if files_left > 1 && removal.archive.description.header.provenance.sources.is_empty() {
                files_left -= 1;
                return Ok(Fate::Deleted);
            }
            let path = root.relative(&removal.member.path).unwrap_or_default();
            if FolderKey::of_file(&path).is_empty() {
                return Ok(Fate::Rewritten);
            }
            let mut above = path.split('/').take_while(|part| FolderKey::parse(part).is_none());
            above
                .try_fold(root.clone(), |folder, part| folder.join(part))
                .map(Box::new)
                .map(Fate::MovedTo)
        };
        removals.iter().map(fate).collect()
    }
}

async fn erase(
    environment: &Environment,
    transaction: &mut Transaction,
    removal: Removal,
    fate: Fate,
    read: &ReadOptions,
) -> Result<()> {
    let Removal { member, archive, .. } = &removal;
    let draft = match fate {
        Fate::Deleted => return transaction.remove(member, archive),
        Fate::Rewritten => transaction.replace(member, archive).await?,
        Fate::MovedTo(folder) => {
            transaction.remove(member, archive)?;
            transaction.create(&folder, "empty").await?
        }
    };
    let mut history = RowHistory::of(&archive.description.header);
    if removal.loses_rows() {
        history.provenance.record_deletion(removal.rows);
    }
    let written = removal.write(environment, &draft.place, (history, &[]), read).await?;
    transaction.put(&draft, &written).map(drop)
}
