//! Putting the original together from the damaged file, its copies and its parity.

use std::ops::Range;

use bytes::Bytes;
use permafrost_format::layout::v2::find_header;
use permafrost_format::layout::{Description, Digest, Fetch, Header};
use permafrost_format::read::{read_header, read_index, read_index_before_surplus};
use permafrost_format::{Error, ErrorExt, Result};

use super::parts::{Candidate, Part, PartReader};
use super::restored::{header_of, search, unless_lost};
use super::{Reach, Restored, Source, windowed};
use crate::store::Workers;

/// The fingerprint that `repair` would restore without another copy, if the file is damaged and
/// it would succeed.
pub(in crate::file) fn digest_if_repairable(file: &Source) -> Option<Digest> {
    let lacks_parity = header_of(file).ok()?.is_some_and(|header| header.parity_pct == 0);
    if lacks_parity && without_surplus(file).ok()?.is_none() {
        return None;
    }
    let mut is_damaged = false;
    let restored = restore(std::slice::from_ref(file), None, &mut |part| {
        is_damaged |= !part.is_from_first;
        Ok(())
    });
    let (description, size) = restored.ok()?;
    (is_damaged || size < file.size()).then_some(description.digest)
}

/// The description and the original size of a file that has gained bytes after its end.
pub(in crate::file) fn without_surplus(file: &Source) -> Result<Option<(Description, u64)>> {
    let Some(header) = header_of(file)? else {
        return Ok(None);
    };
    let fetch = |range| file.read_or_zeros(range).map(Bytes::from);
    read_index_before_surplus(&header, file.size(), &fetch)
}

/// Refuses a copy that is known to be another archive. Says whether it is known which archive the
/// input is.
pub(super) fn check_identities(copies: &[Source], names: &[String]) -> Result<bool> {
    if names.is_empty() {
        return Ok(true);
    }
    let identity = |copy: &Source| {
        Ok::<_, Error>(match header_of(copy)? {
            Some(header) => Some(header.identity()),
            None => search(copy, u64::MAX, Reach::WHOLE_FILE)?.map(|found| found.file_id),
        })
    };
    let own = identity(&copies[0])?;
    let mut known = own;
    for (copy, name) in copies[1..].iter().zip(names) {
        if let Some(other) = identity(copy).map_err(|error| error.in_file(name))?
            && *known.get_or_insert(other) != other
        {
            return Err(Error::input(
                "this is another archive, and not a copy, as it also is after a rekey",
            )
            .in_file(name));
        }
    }
    check_wrappings(copies, names)?;
    Ok(own.is_some())
}

/// In 0.1.0 `rekey` kept the file id, so only the header tells such a file from its earlier self,
/// which a key that was taken away still opens.
fn check_wrappings(copies: &[Source], names: &[String]) -> Result<()> {
    let any_header = |copy: &Source| match header_of(copy)? {
        None => unless_lost(find_header(copy.size(), &|range| {
            copy.read_or_zeros(range).map(Bytes::from)
        }))
        .map(Option::flatten),
        header => Ok(header),
    };
    let headers: Vec<Option<Header>> = copies.iter().map(any_header).collect::<Result<_>>()?;
    if !headers.iter().flatten().any(Header::is_confidential) {
        return Ok(());
    }
    let digests =
        Vec::from_iter(headers.iter().map(|header| header.as_ref().map(|header| header.digest)));
    for (digest, name) in digests[1..].iter().zip(names) {
        let message = match digests[0].zip(*digest) {
            Some((own, other)) if own == other => continue,
            Some(_) => "this copy has other recipients, as after a rekey; repair without it",
            None => "with a header and its spare lost, a rekey since this copy cannot be ruled out",
        };
        return Err(Error::input(message).in_file(name));
    }
    Ok(())
}

/// Visits every part of the original in order. Returns its description and its size.
pub(super) fn restore(
    copies: &[Source],
    workers: Option<&Workers>,
    visit: &mut dyn FnMut(Part) -> Result<()>,
) -> Result<(Description, u64)> {
    let stored = describe_stored(copies).or_else(|error| without_surplus(&copies[0])?.ok_or(error));
    let mut restored = Restored::open(copies.to_vec(), Reach::WHOLE_FILE, None)?;
    let (description, size) = match stored {
        Err(error) if error.is_fault_of_file() || error.is_unreadable() => {
            let with_tail = restored.ok_or_else(|| error.clone())?.with_tail()?;
            let description = unless_lost(with_tail.describe())?.ok_or(error)?;
            let size = with_tail.size();
            restored = Some(with_tail);
            (description, size)
        }
        stored => stored?,
    };
    let reads: Vec<_> = copies.iter().map(|copy| |range: Range<u64>| copy.read(range)).collect();
    let input = windowed(copies[0].size(), &reads[0]);
    let mut candidates = vec![Candidate::Stored(&input)];
    candidates.extend(reads[1..].iter().map(|read| Candidate::Stored(read)));
    candidates.extend(restored.as_ref().map(Candidate::Restored));
    let parts = PartReader { description: &description, size, candidates: &candidates, workers };
    parts.for_each(0..size, visit)?;
    Ok((description, size))
}

/// The header of any copy with the index of any, and the size of the latter. Fails as the first
/// copy does.
fn describe_stored(copies: &[Source]) -> Result<(Description, u64)> {
    let header = first_success(copies, |copy, fetch| read_header(copy.size(), fetch))?;
    first_success(copies, |copy, fetch| {
        let is_input = std::ptr::eq(copy, &copies[0]);
        if !is_input && !is_index_usable(&header, copy)? {
            return Err(Error::damaged("its header is lost"));
        }
        Ok((read_index(&header, copy.size(), fetch)?, copy.size()))
    })
}

/// A format 1 index does not name its header, so it counts only beside that header.
fn is_index_usable(header: &Header, copy: &Source) -> Result<bool> {
    Ok(header.version.0 > 1 || header_of(copy)?.is_some())
}

fn first_success<T>(copies: &[Source], read: impl Fn(&Source, Fetch) -> Result<T>) -> Result<T> {
    let attempt = |copy: &Source| read(copy, &|range| copy.read_or_zeros(range).map(Bytes::from));
    attempt(&copies[0]).or_else(|error| {
        for copy in &copies[1..] {
            if let Some(found) = unless_lost(attempt(copy))? {
                return Ok(found);
            }
        }
        Err(error)
    })
}
