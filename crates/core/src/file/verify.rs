//! Checking every byte of a file against its digest, and its values against its index.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Scalar};
use arrow::compute::cast;
use arrow::compute::kernels::cmp::{eq, gt, lt};
use permafrost_format::layout::{
    Access, ColumnInfo, Description, Digest, Fetch, bound_type, sum_of, v2,
};
use permafrost_format::options::{ReadOptions, ReadOptionsExt};
use permafrost_format::read::{StoredChunk, SuspectFile};
use permafrost_format::{Error, ErrorExt, ErrorKind, Layer, Result, ensure_intact};
use serde::Serialize;

use super::originals::SpellingCheck;
use super::repair::{digest_if_repairable, windowed};
use super::row_tally::RowTally;
use crate::store::Object;

/// What checking one file found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct VerifyReport {
    /// The file.
    pub path: String,
    /// Whether it was checked, and nothing is wrong.
    pub ok: bool,
    /// Whether it is in cold storage, so that only its presence and its size were checked.
    pub cold: bool,
    /// The archive's fingerprint, if its index is intact.
    pub digest: Option<String>,
    /// The number of chunks, if its index is intact.
    pub n_chunks: Option<usize>,
    /// The size of the file.
    pub bytes: u64,
    /// Whether the values were decoded too.
    pub deep: bool,
    /// Whether it is damaged, and `repair` can restore all of it from its own parity.
    pub repairable: bool,
    /// All that is wrong.
    pub damage: Vec<Damage>,
}

/// One fault in a file.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Damage {
    /// Where it lies. Absent if the file as a whole could not be checked or is another one.
    pub layer: Option<Layer>,
    /// The chunk's number.
    pub chunk: Option<usize>,
    /// The columns that cannot be read in that chunk.
    pub columns: Vec<String>,
    /// The first row affected.
    pub row_start: Option<u64>,
    /// The last row affected.
    pub row_end: Option<u64>,
    /// The chunk's partition.
    pub part_key: Option<String>,
    /// What is wrong.
    pub message: String,
}

impl VerifyReport {
    pub(crate) fn unchecked(path: &str, bytes: u64, deep: bool) -> Self {
        Self {
            path: path.to_owned(),
            ok: false,
            cold: false,
            digest: None,
            n_chunks: None,
            repairable: false,
            bytes,
            deep,
            damage: Vec::new(),
        }
    }
}

impl From<&Error> for Damage {
    fn from(error: &Error) -> Self {
        let layer = error.layer().filter(|_| error.is_fault_of_file());
        Self {
            layer,
            message: error.clone().spelling_options(str::to_owned).message().to_owned(),
            ..Self::default()
        }
    }
}

#[derive(Clone)]
pub struct Inspection {
    pub deep: bool,
    pub expected_digest: Option<String>,
    pub read: ReadOptions,
    /// Told how far into the file the check has come.
    pub progress: Arc<dyn Fn(u64) + Send + Sync>,
}

/// Never fails: a file that cannot be checked is reported as not ok, so that the next one is.
pub async fn verify(object: &Object, inspection: Inspection) -> VerifyReport {
    let empty = VerifyReport::unchecked(&object.name, object.meta.size, inspection.deep);
    let mut report = empty.clone();
    let checked = object.read_blocking(move |source| {
        let read = |range| source.read(range);
        let mut has_wrong_values = false;
        let fetch = windowed(source.size(), &read);
        match check_file(&mut report, &mut has_wrong_values, &inspection, &fetch) {
            Err(error) if error.kind() == ErrorKind::Cold => {
                return Ok(VerifyReport { cold: true, ..report });
            }
            Err(error) => report.damage.push((&error).into()),
            Ok(()) => {}
        }
        report.ok = report.damage.is_empty();
        let is_expected = |digest: Digest| {
            inspection
                .expected_digest
                .as_ref()
                .is_none_or(|expected| *expected == hex::encode(digest))
        };
        report.repairable = !report.ok
            && !has_wrong_values
            && digest_if_repairable(&source).is_some_and(is_expected);
        Ok(report)
    });
    checked.await.unwrap_or_else(|error| VerifyReport { damage: vec![(&error).into()], ..empty })
}

/// Sets `has_wrong_values` for a fault under right digests, which was written so and stays.
fn check_file(
    report: &mut VerifyReport,
    has_wrong_values: &mut bool,
    inspection: &Inspection,
    fetch: Fetch,
) -> Result<()> {
    let mut faults = Vec::new();
    let file = SuspectFile::open(report.bytes, fetch, &mut faults);
    report.damage.extend(faults.drain(..).map(|fault| Damage::from(&fault)));
    let Some(mut file) = file? else {
        return Ok(());
    };
    let needs_key = inspection.deep || file.description.is_none();
    let unlocked = if needs_key { file.unlock(&inspection.read, &mut faults) } else { Ok(()) };
    *has_wrong_values |=
        !faults.is_empty() || unlocked.as_ref().is_err_and(Error::is_fault_of_file);
    report.damage.extend(faults.iter().map(Damage::from));
    let access = || unlocked.and_then(|()| file.header.access(true, || inspection.read.load_key()));
    let Some(description) = &file.description.take().map(Arc::new) else {
        // Which rows are gone is more than a check without a key was asked for.
        if file.header.is_locked() && !inspection.deep {
            return Ok(());
        }
        return report_lost_rows(report, &file, &access()?, fetch);
    };
    let digest = hex::encode(description.digest);
    if let Some(expected) =
        inspection.expected_digest.as_ref().filter(|expected| **expected != digest)
    {
        let message =
            format!("its digest is {digest}, not the expected {expected}: this is another file");
        report.damage.push(Damage { message, ..Damage::default() });
    }
    (report.digest, report.n_chunks) = (Some(digest), Some(description.chunks.len()));
    let access = inspection.deep.then(access).transpose();
    for chunk in 0..description.chunks.len() {
        report.damage.extend(check_chunk(
            description,
            chunk,
            access.as_ref().ok().and_then(Option::as_ref),
            has_wrong_values,
            fetch,
        )?);
        (inspection.progress)(description.chunks[chunk].frame.end);
    }
    for frame in &description.other_frames {
        if let Err(error) = v2::check_other_frame(description, frame, &fetch(frame.range.clone())?)
        {
            let message = format!(
                "the frame at byte {}, which holds no rows: {}",
                frame.range.start,
                error.message()
            );
            report.damage.push(Damage { layer: Some(Layer::Frame), message, ..Damage::default() });
        }
    }
    if let Some(access) = access?.filter(|_| report.damage.is_empty()) {
        let checked = SpellingCheck { description, access: &access, fetch }.run();
        *has_wrong_values |= checked.as_ref().is_err_and(Error::is_fault_of_file);
        checked.map_err(|error| error.in_layer(Layer::Frame))?;
    }
    Ok(())
}

/// Without an index, only a search for the chunks tells which of them are gone.
fn report_lost_rows(
    report: &mut VerifyReport,
    file: &SuspectFile,
    access: &Access,
    fetch: Fetch,
) -> Result<()> {
    let mut tally = RowTally::new(&file.header);
    let total = file.rescue(access, fetch, false, &mut |rescued| {
        tally.add(&rescued);
        Ok(())
    })?;
    let (lost, is_exact) = tally.lost(total);
    let message = if is_exact {
        "these rows are in no intact chunk"
    } else {
        "some or all of these rows are in no intact chunk"
    };
    report.damage.extend(lost.into_iter().map(|rows| Damage {
        layer: Some(Layer::Frame),
        row_start: Some(rows.row_start),
        row_end: rows.row_end,
        message: message.to_owned(),
        ..Damage::default()
    }));
    Ok(())
}

fn check_chunk(
    description: &Description,
    chunk: usize,
    access: Option<&Access>,
    has_wrong_values: &mut bool,
    fetch: Fetch,
) -> Result<Option<Damage>> {
    let stored = StoredChunk::indexed(description, chunk, fetch);
    let mut faults = stored.digest_faults()?;
    if let Some(access) = access.filter(|_| faults.is_empty()) {
        faults = stored.decoding_faults(access, |column, array| {
            check_against_index(&array, &description.columns[column], chunk)
        })?;
        *has_wrong_values |= !faults.is_empty();
    }
    let Some(first) = faults.first() else {
        return Ok(None);
    };
    let StoredChunk { header, info, .. } = stored;
    let name_of = |column: usize| header.schema.field(column).name().clone();
    Ok(Some(Damage {
        layer: Some(Layer::Chunk(chunk)),
        chunk: Some(chunk),
        columns: stored.columns_lost_to(&faults).into_iter().map(name_of).collect(),
        row_start: Some(info.first_row),
        row_end: info.row_range().end.checked_sub(1),
        part_key: Some(info.key.clone()).filter(|_| !header.partition_by.is_empty()),
        message: first.error.message().to_owned(),
    }))
}

fn check_against_index(array: &ArrayRef, index: &ColumnInfo, chunk: usize) -> Result<()> {
    let nulls = array.logical_null_count() as u64;
    ensure_intact!(
        index.null_counts.is_null(chunk) || index.null_counts.value(chunk) == nulls,
        "the index miscounts its nulls"
    );
    let sum = index.sums.as_ref().filter(|sums| sums.is_valid(chunk)).map(|sums| sums.value(chunk));
    ensure_intact!(sum.is_none() || sum == sum_of(array), "the index has the wrong sum");
    let (min, max) = (index.min.slice(chunk, 1), index.max.slice(chunk, 1));
    if min.logical_null_count() + max.logical_null_count() == 2 {
        return Ok(());
    }
    let values = match array.data_type() {
        arrow::datatypes::DataType::Dictionary(_, values) if **values == bound_type(values) => {
            array.clone()
        }
        other => cast(array, &bound_type(other))?,
    };
    let outside =
        lt(&values, &Scalar::new(min))?.true_count() + gt(&values, &Scalar::new(max))?.true_count();
    ensure_intact!(outside == 0, "a value lies outside the index's bounds");
    for bounds in index.exact.iter().flatten().filter(|bounds| bounds.is_valid(chunk)) {
        let is_reached = eq(&values, &Scalar::new(bounds.slice(chunk, 1)))?.true_count() > 0;
        ensure_intact!(is_reached, "a bound in the index is none of its values");
    }
    Ok(())
}
