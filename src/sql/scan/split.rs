//! Sharing a scan's chunks out among partitions.

use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileGroupPartitioner, FileScanConfig};
use datafusion::error::Result;

use super::source::{ArchiveSource, ScanFile};
use super::view::FileView;

/// An archive takes about this many times less room than the Parquet that DataFusion's
/// threshold for splitting was chosen for.
const DENSITY: u64 = 3;

/// Whether the chunk in `frame` belongs to this part of its file.
pub(super) fn holds(file: &PartitionedFile, frame: &std::ops::Range<u64>) -> bool {
    file.range.as_ref().is_none_or(|range| range.contains(frame.start as i64))
}

/// The chunks of `file` that a scan must read, as far as its filters say so far.
pub(super) fn wanted_chunks(
    source: &ArchiveSource,
    view: &FileView,
    file: &PartitionedFile,
) -> (Vec<usize>, usize) {
    let may_match = source.pruner.may_match(view);
    let own =
        view.description().chunks.iter().enumerate().filter(|(_, chunk)| holds(file, &chunk.frame));
    let wanted: Vec<usize> = own
        .clone()
        .filter(|(ordinal, chunk)| {
            let rows = source.settings.rows.clone().unwrap_or(0..u64::MAX);
            may_match[*ordinal]
                && rows.start.max(chunk.first_row) < rows.end.min(chunk.row_range().end)
        })
        .map(|(ordinal, _)| ordinal)
        .collect();
    let pruned = own.count() - wanted.len();
    (wanted, pruned)
}

/// Cuts the files into consecutive byte ranges that hold equal shares of the wanted rows.
/// DataFusion's own split is by size, and would hand all of one year to one partition.
pub(super) fn split(
    source: &ArchiveSource,
    config: &FileScanConfig,
    partitions: usize,
    least_bytes: usize,
) -> Result<Option<FileScanConfig>> {
    let mut files = Vec::new();
    let (mut total_rows, mut total_bytes) = (0, 0);
    for file in config.file_groups.iter().flat_map(FileGroup::iter) {
        let ScanFile { archive: Some(archive), keys, .. } = ScanFile::of(file)? else {
            return Ok(split_by_size(config, partitions, least_bytes));
        };
        let view =
            FileView::new(archive.clone(), keys, source.table_schema.table_schema().clone())?;
        let chunks = wanted_chunks(source, &view, file)
            .0
            .into_iter()
            .map(|ordinal| &archive.description.chunks[ordinal]);
        let chunks: Vec<_> = chunks.collect();
        total_rows += chunks.iter().map(|chunk| chunk.rows as u64).sum::<u64>();
        total_bytes += chunks.iter().map(|chunk| chunk.frame.end - chunk.frame.start).sum::<u64>();
        files.push((file, chunks));
    }
    if config.file_groups.len() != 1 || total_bytes * DENSITY < least_bytes as u64 {
        return Ok(None);
    }
    let mut groups: Vec<Vec<PartitionedFile>> = vec![Vec::new()];
    let (mut rows_before, mut share) = (0, None);
    for (file, chunks) in files {
        let (mut start, end) = file.range();
        for (position, chunk) in chunks.into_iter().enumerate() {
            let own_share = (rows_before + chunk.rows as u64 / 2) * partitions as u64 / total_rows;
            if share.replace(own_share).is_some_and(|share| share != own_share) {
                if position > 0 {
                    groups.last_mut().into_iter().for_each(|group| {
                        group.push(file.clone().with_range(start as i64, chunk.frame.start as i64))
                    });
                    start = chunk.frame.start;
                }
                groups.push(Vec::new());
            }
            rows_before += chunk.rows as u64;
        }
        let rest = if start == file.range().0 {
            file.clone()
        } else {
            file.clone().with_range(start as i64, end as i64)
        };
        groups.last_mut().into_iter().for_each(|group| group.push(rest.clone()));
    }
    let mut config = config.clone();
    config.file_groups = groups.into_iter().map(FileGroup::new).collect();
    Ok((config.file_groups.len() > 1).then_some(config))
}

/// For files whose index only the executors can read.
fn split_by_size(
    config: &FileScanConfig,
    partitions: usize,
    least_bytes: usize,
) -> Option<FileScanConfig> {
    let groups = FileGroupPartitioner::new()
        .with_target_partitions(partitions)
        .with_repartition_file_min_size(least_bytes / DENSITY as usize)
        .repartition_file_groups(&config.file_groups)?;
    let mut config = config.clone();
    config.file_groups = groups;
    Some(config)
}
