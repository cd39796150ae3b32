//! Merging a folder's small files.

use permafrost_format::Result;
use permafrost_format::layout::{ChunkInfo, Header, KEEP_APART, RowHistory, SECONDS_PER_DAY};
use permafrost_format::limits::MAX_INDEX_ENTRIES;
use permafrost_format::options::keeping::for_same_rows;
use permafrost_format::options::{ReadOptions, SortKey, WriteOptions, WriteOptionsExt};
use serde::Serialize;

use crate::file::write::SMALL_PARTITION;
use crate::file::write::rewrite::{Part, Rewrite, Step, follow_in_order, rewrite, rows_of};
use crate::file::{Archive, Environment, Written, write_file};
use crate::store::{FileState, Place, standings};
use crate::table::commit::{Draft, Intent, Transaction};
use crate::table::{Member, Snapshot, Table, retrying};

/// A larger file gains nothing that is worth copying it for.
const SMALL_FILE_BYTES: u64 = 256 << 20;
/// Erasing one row copies its whole file, so merged files end at this size.
const MERGED_FILE_BYTES: u64 = 1 << 30;
/// A block has about ten entries in the index, which is to stay well below its limit.
const MOST_BLOCKS: usize = MAX_INDEX_ENTRIES / 40;
/// Each takes some of the header, which every query reads.
const MOST_SOURCES: usize = 5000;
/// A chunk of this decoded size was ended by its size, however few its rows.
const LARGE_CHUNK_BYTES: usize = 16 << 20;

/// What a compaction did. Its JSON is what `permafrost compact --json` prints.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CompactReport {
    /// The folder.
    pub path: String,
    /// Its rows, before and after.
    pub rows: u64,
    /// Its files before.
    pub files_before: usize,
    /// Its files after.
    pub files_after: usize,
    /// Their size before.
    pub bytes_before: u64,
    /// Their size after.
    pub bytes_after: u64,
    /// The chunks that were copied as they were.
    pub chunks_copied: usize,
    /// The chunks that were decoded, to be merged with others.
    pub chunks_merged: usize,
}

impl Table {
    /// Merges the small members that agree in all but their rows, and gives the folder a manifest.
    pub async fn compact(
        &self,
        environment: &Environment,
        read: &ReadOptions,
    ) -> Result<CompactReport> {
        retrying(|| self.try_compact(environment, read)).await
    }

    async fn try_compact(
        &self,
        environment: &Environment,
        read: &ReadOptions,
    ) -> Result<CompactReport> {
        let change = self.change().await?;
        change.survey.check_found()?;
        let (snapshot, classes, cold) = self.warm_among(change.members()?, read).await?;
        let mut merger =
            Merger { environment, read, report: self.report_before(&snapshot.archives, &cold) };

        let groups = groups(snapshot, classes);
        let members = groups.iter().flat_map(|group| &group.members);
        let mut touched: Vec<_> = members.map(|member| member.path.clone()).collect();
        // With nothing to merge, a parent of folders that have their manifests needs none.
        let inner = change.survey.owners.first().filter(|_| touched.is_empty());
        touched.extend(inner.map(|owner| owner.root.path.clone()));

        let mut transaction = change.begin(Intent::Curate, &touched).await?;
        transaction.checks_catalog = true;
        let merged = async {
            for group in &groups {
                merger.merge_into(&mut transaction, group).await?;
            }
            Ok(())
        };
        let merged = merged.await;
        transaction.conclude(merged).await.map(|()| merger.report)
    }

    /// Those that may be merged with their classes, and the others. A restored file will be cold again.
    async fn warm_among(
        &self,
        members: &[Member],
        read: &ReadOptions,
    ) -> Result<(Snapshot, Vec<Option<String>>, Vec<Member>)> {
        let objects = Vec::from_iter(members.iter().map(|member| member.object.clone()));
        let (mut warm, mut classes, mut cold) = (Vec::new(), Vec::new(), Vec::new());
        for (member, standing) in members.iter().zip(standings(objects, None).await?) {
            let is_archival = standing.class.iter().any(|class| self.place.freezes_in(class));
            if standing.state == FileState::Warm && !is_archival {
                warm.push(member.clone());
                classes.push(standing.class);
            } else {
                cold.push(member.clone());
            }
        }
        Ok((Snapshot::of(warm, read).await?, classes, cold))
    }

    fn report_before(&self, archives: &[Archive], cold: &[Member]) -> CompactReport {
        let objects = archives.iter().map(|it| &it.object).chain(cold.iter().map(|it| &it.object));
        let bytes = objects.map(|object| object.meta.size).sum();
        let rows = archives.iter().map(|archive| archive.description.rows());
        CompactReport {
            path: self.location.to_string(),
            rows: rows.chain(cold.iter().filter_map(Member::listed_rows)).sum(),
            files_before: archives.len() + cold.len(),
            files_after: archives.len() + cold.len(),
            bytes_before: bytes,
            bytes_after: bytes,
            ..Default::default()
        }
    }
}

/// Files that become one.
#[derive(Default)]
struct Group {
    members: Vec<Member>,
    archives: Vec<Archive>,
    class: Option<String>,
    bytes: u64,
    blocks: usize,
    sources: usize,
}

impl Group {
    fn has_room_for(&self, archive: &Archive) -> bool {
        let description = &archive.description;
        self.bytes + archive.object.meta.size <= MERGED_FILE_BYTES
            && self.blocks + description.chunks.len() * description.columns.len() <= MOST_BLOCKS
            && self.sources + description.header.provenance.sources.len() <= MOST_SOURCES
    }

    fn add(&mut self, member: Member, archive: Archive) {
        let description = &archive.description;
        self.bytes += archive.object.meta.size;
        self.blocks += description.chunks.len() * description.columns.len();
        self.sources += description.header.provenance.sources.len();
        self.members.push(member);
        self.archives.push(archive);
    }
}

/// Those of more than one file.
fn groups(snapshot: Snapshot, classes: Vec<Option<String>>) -> Vec<Group> {
    // Format 1 is kept for `permafrost-framework`, and has no chunks that can be copied.
    let is_small = |((_, archive), _): &((Member, Archive), Option<String>)| {
        archive.object.meta.size < SMALL_FILE_BYTES
            && archive.description.header.rows_are_grouped()
            && !stays_apart(&archive.description.header)
    };
    let mut groups: Vec<Group> = Vec::new();
    let files = snapshot.members.into_iter().zip(snapshot.archives).zip(classes);
    for ((member, archive), class) in files.filter(is_small) {
        let folder = member.path.parent();
        let is_alike = |group: &&mut Group| {
            agree(&group.archives[0].description.header, &archive.description.header)
                && group.members[0].path.parent() == folder
                && group.class == class
        };
        match groups.iter_mut().rfind(is_alike).filter(|group| group.has_room_for(&archive)) {
            Some(group) => group.add(member, archive),
            None => groups.push_mut(Group { class, ..Group::default() }).add(member, archive),
        }
    }
    groups.retain(|group| group.archives.len() > 1);
    groups
}

/// Whether regrouping would mix rows of a database that only their place tells from others.
fn stays_apart(header: &Header) -> bool {
    let is_regrouped = !header.partition_by.is_empty() || !header.sort_by.is_empty();
    is_regrouped && header.provenance.sources.iter().any(|it| it.settings.contains_key(KEEP_APART))
}

/// Whether one header can say all that both do.
fn agree(a: &Header, b: &Header) -> bool {
    let last_day =
        |header: &Header| header.expiry().map(|second| second.div_euclid(SECONDS_PER_DAY));
    (a.recipients(), &a.sort_by, &a.bloom_filter) == (b.recipients(), &b.sort_by, &b.bloom_filter)
        && (&a.codec, &a.comment, last_day(a)) == (&b.codec, &b.comment, last_day(b))
        && (&a.partition_by, a.quant, &a.lossy, &a.schema)
            == (&b.partition_by, b.quant, &b.lossy, &b.schema)
}

struct Merger<'a> {
    environment: &'a Environment,
    read: &'a ReadOptions,
    report: CompactReport,
}

impl Merger<'_> {
    async fn merge_into(&mut self, transaction: &mut Transaction, group: &Group) -> Result<()> {
        let first = &group.members[0].path;
        let folder = transaction.root.at(&first.parent().unwrap_or_default())?;
        // Its name is no one source's, but its rows keep their place among the folder's.
        let sorts_as = transaction.order_of(first);
        let mut draft = Draft { sorts_as, ..transaction.create(&folder, "compacted").await? };
        draft.place.storage_class.clone_from(&group.class);

        let written = self.merge(&group.archives, &draft.place).await?;
        for (member, archive) in group.members.iter().zip(&group.archives) {
            transaction.remove(member, archive)?;
        }
        transaction.put(&draft, &written)?;
        self.report.files_after -= group.members.len() - 1;
        self.report.bytes_after = self.report.bytes_after + written.bytes - group.bytes;
        Ok(())
    }

    async fn merge(&mut self, archives: &[Archive], place: &Place) -> Result<Written> {
        let Self { environment, read, report } = self;
        let headers: Vec<&Header> =
            archives.iter().map(|archive| &archive.description.header).collect();
        let schema = headers[0].schema.clone();
        let mut history = RowHistory::of_all(archives.iter().map(|archive| &*archive.description));
        let mut options = for_same_rows(&WriteOptions::new(), &headers, &mut history, read)?;

        let chunks: Vec<&ChunkInfo> =
            archives.iter().flat_map(|it| &it.description.chunks).collect();
        let is_full: Vec<bool> = chunks.iter().map(|chunk| is_full(chunk, &options)).collect();
        if !follow_in_order(environment, archives, read).await? {
            let rows: u64 = chunks.iter().map(|chunk| chunk.rows as u64).sum();
            let full = chunks.iter().zip(&is_full).filter(|(_, is_full)| **is_full);
            // Most rows are encoded again anyway, so they may as well be grouped again.
            if 2 * full.map(|(chunk, _)| chunk.rows as u64).sum::<u64>() < rows {
                history.provenance.shuffle_rows(Some(rows));
                report.chunks_merged += chunks.len();
                let rows = rows_of(environment, archives, (schema, history), read).await?;
                return write_file(environment, rows, place, &options).await;
            }
            options = options.with_partition_by([""; 0]).with_sort_by(Vec::<SortKey>::new());
        }

        let steps = steps_for(&chunks, &is_full);
        let copied = steps.iter().filter(|step| matches!(step, Step::Copy)).count();
        report.chunks_copied += copied;
        report.chunks_merged += steps.len() - copied;
        let mut steps = steps.into_iter();
        let parts = Part::all_of(archives, |chunks| steps.by_ref().take(chunks).collect());
        rewrite(environment, Rewrite { schema, parts, options, history }, place, read).await
    }
}

fn is_full(chunk: &ChunkInfo, options: &WriteOptions) -> bool {
    let decoded: usize = chunk.blocks.iter().map(|block| block.head.decoded_bytes).sum();
    2 * chunk.rows > options.chunk_rows() || decoded >= LARGE_CHUNK_BYTES
}

/// A chunk is encoded again if it can join a neighbour.
fn steps_for(chunks: &[&ChunkInfo], is_full: &[bool]) -> Vec<Step> {
    // The writer would only cut two partitions apart again, unless both are small.
    let joins_next = |chunk: usize| match (chunks.get(chunk), chunks.get(chunk.wrapping_add(1))) {
        (Some(own), Some(next)) if !is_full[chunk] && !is_full[chunk + 1] => {
            own.key == next.key || own.rows.max(next.rows) < SMALL_PARTITION
        }
        _ => false,
    };
    let step = |chunk: usize| match joins_next(chunk) || joins_next(chunk.wrapping_sub(1)) {
        true => Step::Recode,
        false => Step::Copy,
    };
    (0..chunks.len()).map(step).collect()
}
