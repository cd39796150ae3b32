//! Merging a folder's small files.

use serde::Serialize;

use crate::archive::manifest::Transaction;
use crate::archive::write::rewrite::{Part, Step, follow_in_order, rewrite, rows_of};
use crate::archive::write::{Environment, SMALL_PARTITION, Written, write_file_after};
use crate::archive::{Archive, Place};
use crate::error::Result;
use crate::format::{ChunkInfo, Header, RowHistory, SECONDS_PER_DAY};
use crate::limits::MAX_INDEX_ENTRIES;
use crate::options::{ReadOptions, WriteOptions, inheriting};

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

/// Merges those of `archives` that can be, into `transaction`.
pub async fn compact(
    environment: &Environment,
    transaction: &mut Transaction,
    archives: Vec<Archive>,
    read: &ReadOptions,
) -> Result<CompactReport> {
    let bytes = archives.iter().map(|archive| archive.object.meta.size).sum();
    let mut report = CompactReport {
        rows: archives.iter().map(|archive| archive.description.rows()).sum(),
        files_before: archives.len(),
        files_after: archives.len(),
        bytes_before: bytes,
        bytes_after: bytes,
        ..Default::default()
    };
    transaction.want_manifest();
    for group in groups(archives).into_iter().filter(|group| group.archives.len() > 1) {
        let staged = transaction.stage()?;
        let written = merge(environment, &group.archives, &staged, read, &mut report).await?;
        let paths: Vec<String> = group
            .archives
            .iter()
            .map(|archive| transaction.remove(archive))
            .collect::<Result<_>>()?;
        // The first file's name keeps the rows at their place among the folder's.
        transaction.put(paths[0].clone(), &staged, &written)?;
        report.files_after -= paths.len() - 1;
        report.bytes_after = report.bytes_after + written.bytes - group.bytes;
    }
    Ok(report)
}

#[derive(Default)]
struct Group {
    archives: Vec<Archive>,
    bytes: u64,
    blocks: usize,
    sources: usize,
}

fn groups(archives: Vec<Archive>) -> Vec<Group> {
    // Format 1 is kept for `permafrost-framework`, and has no chunks that can be copied.
    let is_small = |archive: &Archive| {
        archive.object.meta.size < SMALL_FILE_BYTES && archive.description.header.rows_are_grouped()
    };
    let mut groups: Vec<Group> = Vec::new();
    for archive in archives.into_iter().filter(is_small) {
        let (description, bytes) = (&archive.description, archive.object.meta.size);
        let blocks = description.chunks.len() * description.columns.len();
        let sources = description.header.provenance.sources.len();
        let last_like_it = groups.iter().rposition(|group| agree(&group.archives[0], &archive));
        let has_room = |&place: &usize| {
            let group = &groups[place];
            group.bytes + bytes <= MERGED_FILE_BYTES
                && group.blocks + blocks <= MOST_BLOCKS
                && group.sources + sources <= MOST_SOURCES
        };
        let place = last_like_it.filter(has_room).unwrap_or(groups.len());
        groups.resize_with(groups.len().max(place + 1), Group::default);
        let group = &mut groups[place];
        (group.bytes, group.blocks, group.sources) =
            (group.bytes + bytes, group.blocks + blocks, group.sources + sources);
        group.archives.push(archive);
    }
    groups
}

/// Whether one header can say all that both do.
fn agree(one: &Archive, other: &Archive) -> bool {
    let folder = |archive: &Archive| archive.object.meta.location.parent();
    let last_day =
        |header: &Header| header.expiry().map(|second| second.div_euclid(SECONDS_PER_DAY));
    let (a, b) = (&one.description.header, &other.description.header);
    folder(one) == folder(other)
        && (a.recipients(), &a.sort_by, &a.bloom_filter)
            == (b.recipients(), &b.sort_by, &b.bloom_filter)
        && (a.version, &a.codec, &a.comment, last_day(a))
            == (b.version, &b.codec, &b.comment, last_day(b))
        && (&a.partition_by, a.quant, &a.lossy, &a.schema)
            == (&b.partition_by, b.quant, &b.lossy, &b.schema)
}

async fn merge(
    environment: &Environment,
    archives: &[Archive],
    place: &Place,
    read: &ReadOptions,
    report: &mut CompactReport,
) -> Result<Written> {
    let headers = Vec::from_iter(archives.iter().map(|archive| &archive.description.header));
    let mut history = RowHistory::of_all(archives.iter().map(|archive| &*archive.description));
    let mut options = inheriting(&WriteOptions::new(), &headers, &mut history, read)?;
    let chunks = Vec::from_iter(archives.iter().flat_map(|archive| &archive.description.chunks));
    let is_full = |chunk: &ChunkInfo| {
        let decoded: usize = chunk.blocks.iter().map(|block| block.head.decoded_bytes).sum();
        2 * chunk.rows > options.chunk_rows() || decoded >= LARGE_CHUNK_BYTES
    };
    let full = Vec::from_iter(chunks.iter().map(|chunk| is_full(chunk)));
    if !follow_in_order(environment, archives, read).await? {
        let rows: u64 = chunks.iter().map(|chunk| chunk.rows as u64).sum();
        let in_full = chunks
            .iter()
            .zip(&full)
            .filter(|(_, is_full)| **is_full)
            .map(|(chunk, _)| chunk.rows as u64);
        // Most rows are encoded again anyway, so they may as well be grouped again.
        if 2 * in_full.sum::<u64>() < rows {
            history.provenance.shuffle_rows(Some(rows));
            report.chunks_merged += chunks.len();
            let (schema, input) = (headers[0].schema.clone(), rows_of(environment, archives, read));
            return write_file_after(environment, schema, input, place, &options, history).await;
        }
        options.partition_by.clear();
        options.sort_by.clear();
    }
    // The writer would only cut two partitions apart again, unless both are small.
    let joins_next = |chunk: usize| match (chunks.get(chunk), chunks.get(chunk.wrapping_add(1))) {
        (Some(own), Some(next)) if !full[chunk] && !full[chunk + 1] => {
            own.key == next.key || own.rows.max(next.rows) < SMALL_PARTITION
        }
        _ => false,
    };
    let is_merged = Vec::from_iter(
        (0..chunks.len()).map(|chunk| joins_next(chunk) || joins_next(chunk.wrapping_sub(1))),
    );
    let merged = is_merged.iter().filter(|&&is_merged| is_merged).count();
    (report.chunks_merged, report.chunks_copied) =
        (report.chunks_merged + merged, report.chunks_copied + chunks.len() - merged);
    let mut steps =
        is_merged.into_iter().map(|is_merged| if is_merged { Step::Recode } else { Step::Copy });
    let part = |archive: &Archive| Part {
        archive: archive.clone(),
        steps: steps.by_ref().take(archive.description.chunks.len()).collect(),
    };
    let parts = archives.iter().map(part).collect();
    rewrite(environment, headers[0].schema.clone(), parts, place, &options, history, read).await
}
